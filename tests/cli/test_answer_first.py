"""The report on a photo that a deep network has classified."""

from support import PHOTO


def test_the_answer_comes_first_and_the_report_fits_on_a_screen(rgbconv):
    printed = rgbconv("apply", PHOTO, "--network", "resnet18").out
    assert printed.index("Class") < printed.index("Input")
    assert len(printed.splitlines()) < 30
