import subprocess
import sys

import pytest

from support import PHOTO, read_pixels, save_image


def test_64_filters(rgbconv):
    record = rgbconv("shapes", "--filters", 64, "--json").record
    (layer,) = record["layers"]
    assert record["total_params"] == layer["params"] == 1792
    assert (layer["type"], layer["output_shape"], layer["mult_adds"]) == (
        "conv",
        [64, 222, 222],
        88_316_928,
    )
    report = rgbconv("shapes", "--filters", 64).out
    assert "1,728 weights + 64 biases = 1,792" in report
    assert "floor((224 + 0 + 0 - 1 × (3 - 1) - 1) / 1) + 1 = 222" in report


def test_a_sweep(rgbconv):
    records = rgbconv("shapes", "--filters", "1,8,16,32,64", "--json").records
    assert [record["total_params"] for record in records] == [28, 224, 448, 896, 1792]
    assert "88,316,928" in rgbconv("shapes", "--filters", "1,64").out


@pytest.mark.parametrize(
    ("flags", "shape", "params", "field"),
    [
        ("--filters 16 --channels 8 --padding same", [16, 224, 224], 1168, [3, 3]),
        ("--filters 1 --input 28x28 --no-bias", [1, 26, 26], 27, [3, 3]),
        ("--filters 1 --input 5x5 --stride 2", [1, 2, 2], 28, [3, 3]),
        ("--filters 8 --input 4x4x3 --pool max:2", [8, 1, 1], 224, [4, 4]),
        ("--filters 2 --input 1x9x20 --kernel-size 2,5 --dilation 3,2", [2, 6, 12], 22, [4, 9]),
        ("--filters 6 --groups 3 --input 7x7 --stride 3 --padding same", [6, 3, 3], 60, [3, 3]),
        ("--kernel green", [1, 222, 222], 27, [3, 3]),
        ("--kernel sharpen", [3, 224, 224], 9, [3, 3]),
        ("--kernel edges --filters 3 --bias 1", [3, 224, 224], 84, [3, 3]),
    ],
)
def test_known_shapes(rgbconv, flags, shape, params, field):
    record = rgbconv("shapes", *flags.split(), "--json").record
    last = record["layers"][-1]
    assert (last["output_shape"], record["total_params"], last["receptive_field"]) == (
        shape,
        params,
        field,
    )


def test_an_image_gives_the_shape_that_apply_writes(rgbconv, maps):
    flags = ("-k", "sobel", "--resize", 100, "--stride", "2,3")
    assert rgbconv("shapes", "--input", PHOTO, *flags, "--json").record["output_shape"] == list(
        maps(PHOTO, *flags).shape
    )


@pytest.mark.parametrize("size", ["8x9x10", "3x8x3", "2x3x8x8", "0x5", "2x2"])
def test_refuses_a_size_that_is_unclear_or_too_small(rgbconv, size):
    outcome = rgbconv("shapes", "--filters", 1, "--input", size)
    assert (outcome.status, outcome.out) == (2, "")


def test_needs_no_array_library():
    script = (
        "import sys; from rgbconv_cli.cli.main import run;"
        "run(['shapes', '--filters', '64']); sys.exit('numpy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_a_pool_needs_no_convolution(rgbconv):
    flags = ("--input", "112x112", "--channels", 64, "--pool", "max:3:2")
    record = rgbconv("shapes", *flags, "--json").record
    assert (record["output_shape"], record["total_params"]) == ([64, 55, 55], 0)


def test_a_sweep_of_chains_prints_each(rgbconv):
    report = rgbconv("shapes", "--filters", "8,16", "--then", "relu").out
    assert "8×222×222" in report and "16×222×222" in report


@pytest.mark.parametrize(
    ("flags", "words", "grey"),
    [
        (["[[1,-1]]"], "it finds edges, and flat areas come out 0", 0),
        (["[[1,-1]]", "--bias", 0.5], "it finds edges, and flat areas come out as the bias", 128),
        (["[[0.02,0.02]]"], "so it is stretched", 255),
        (["[[0.25,0.25]]", "--bias", 0.6], "the bias is added", 203),
        (["[[1,1]]"], "it brightens the picture", 200),
    ],
)
def test_what_the_report_says_of_a_sum_agrees_with_the_picture(rgbconv, flags, words, grey):
    image = save_image("in.png", [[100, 100, 100, 100, 50, 50]] * 2)
    report = rgbconv("apply", image, "-k", *flags, "-o", "out.png").out
    assert words in " ".join(report.split())
    assert int(read_pixels("out.png")[0, 1]) == pytest.approx(grey, abs=1)
