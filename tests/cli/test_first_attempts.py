"""What a beginner types either works, or is answered with what to type instead."""

import shlex
import shutil

import pytest

from support import PHOTO

ANSWERS = {
    "cat.jpg -k sharpen": "rgbconv apply photo.jpg",
    "blur cat.jpg": "rgbconv apply photo.jpg",
    "kernels gaussian:2": "kernels show",
    "apply cat.jpg sharpen": "--kernel sharpen",
    "apply cat.jpg -k sharpen out.jpg": "-o out.jpg",
    "apply cat.jpg -k gaussian --sigma 2": "gaussian:2",
    "apply cat.jpg -k gaussian(2)": "mean gaussian_blur or gaussian:2",
    "apply cat.jpg -k gaussian:2+sobel": "--then sobel",
    "apply cat.jpg -k magnitude": "--then magnitude",
    "apply cat.jpg -k sobel --magnitude": "--then magnitude",
    "apply cat.jpg -k sobel --then maxpool": "--then max:2",
    "apply cat.jpg -k sobel --gray": "mean or luma",
    "apply cat.jpg -k sharpen --quality 80": "--format jpg",
}


@pytest.mark.parametrize(("line", "fix"), ANSWERS.items())
def test_the_answer_holds_the_fix(rgbconv, line, fix):
    shutil.copy(PHOTO, "cat.jpg")
    outcome = rgbconv(*shlex.split(line))
    assert outcome.status and fix in outcome.err


@pytest.mark.parametrize("text", [r"1 -2\n-3 4", "1 -2 | -3 4"])
def test_other_ways_to_end_a_row(rgbconv, text):
    assert rgbconv("kernels", "show", text, "--json").record["weights"] == [[[[1, -2], [-3, 4]]]]
