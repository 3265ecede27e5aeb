"""`--round` and `--overflow` state the integers that a port should compute."""

from itertools import product

import numpy as np
import pytest
from scipy import ndimage

import rgbconv_cli

from devices import assert_findings, through_jpeg
from support import PHOTO, read_pixels

KERNEL = "[-1 0 3; -4 1 4; -1 0 2]/4"
WEIGHTS = np.array([[-1, 0, 3], [-4, 1, 4], [-1, 0, 2]])
SUMS = ndimage.correlate(np.int32(read_pixels(PHOTO)), WEIGHTS[..., None])[1:-1, 1:-1]
ROUNDED = {"floor": SUMS >> 2, "half-up": (SUMS + 2) >> 2, "even": np.int32(np.rint(SUMS / 4))}
WORDS = {"floor": "rounds down", "half-up": "halves up", "even": "to the even one"}
WORDS |= {"saturate": "saturates|clips", "wrap": "wraps"}
ARITHMETICS = list(product(ROUNDED, ["saturate", "wrap"]))


def port(rounding, overflow, dtype):
    limits = np.iinfo(dtype)
    values = ROUNDED[rounding]
    return (values if overflow == "wrap" else values.clip(limits.min, limits.max)).astype(dtype)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("actual", ARITHMETICS)
@pytest.mark.parametrize("intended", [("half-up", "saturate"), ("floor", "wrap")])
def test_only_what_differs_from_them_is_found(rgbconv, intended, actual, dtype):
    observed = port(*actual, dtype)
    flags = {"dtype": dtype, "round": intended[0], "overflow": intended[1], "per_channel": True}
    diagnosis = rgbconv_cli.diagnose(PHOTO, KERNEL, observed, **flags)
    differing = [WORDS[step] for step in reversed(actual) if step not in intended]
    assert_findings(diagnosis, *differing)
    assert diagnosis.match and diagnosis.agrees == (actual == intended)
    assert set(diagnosis.kinds) <= {"fault"}
    assert diagnosis.evidence.differing == np.count_nonzero(observed != port(*intended, dtype))
    rgbconv("apply", PHOTO, "-k", KERNEL, *diagnosis.flags, "-o", "ours.npy")
    np.testing.assert_array_equal(np.load("ours.npy"), observed.transpose(2, 0, 1))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"kernel": KERNEL}, "without an integer type"), ({"dtype": "uint8"}, "without `kernel`")],
)
def test_they_need_a_kernel_and_a_type(options, message):
    with pytest.raises(rgbconv_cli.UsageError, match=message):
        rgbconv_cli.diagnose(PHOTO, observed=ROUNDED["floor"], round="floor", **options)


def test_a_division_by_9_says_nothing_about_halves():
    sums = ndimage.correlate(np.int32(read_pixels(PHOTO)), np.ones((3, 3, 1)))[1:-1, 1:-1]
    flags = {"dtype": "uint8", "round": "floor", "per_channel": True}
    observed = np.uint8((sums + 4) // 9)
    diagnosis = rgbconv_cli.diagnose(PHOTO, "[1 1 1; 1 1 1; 1 1 1]/9", observed, **flags)
    assert_findings(diagnosis, "rounds to the nearest whole number$")


def test_saturating_only_at_0_is_not_taken_for_relu():
    sobel = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
    sums = ndimage.correlate(np.int32(read_pixels(PHOTO)), sobel[..., None])[1:-1, 1:-1]
    flags = {"dtype": "uint8", "round": "floor", "overflow": "wrap", "per_channel": True}
    observed = np.uint8((sums >> 2).clip(0, 255))
    diagnosis = rgbconv_cli.diagnose(PHOTO, "[-1 0 1; -2 0 2; -1 0 1]/4", observed, **flags)
    assert_findings(diagnosis, "saturates the result to uint8")


@pytest.mark.parametrize("divisor", [128, 100])
@pytest.mark.parametrize("side", [24, 200])
def test_rare_halves_of_large_sums_show_the_rounding(divisor, side):
    weights = np.random.default_rng(1).integers(-127, 128, (4, 3, 3, 3))
    rgb = read_pixels(PHOTO)[:side, :side]
    windows = np.lib.stride_tricks.sliding_window_view(np.int64(rgb), (3, 3), (0, 1))
    sums = np.einsum("hwcij,mcij->mhw", windows, weights)
    half_up, even = np.int16((sums + divisor // 2) // divisor), np.int16(np.rint(sums / divisor))
    assert (half_up != even).any()
    flags = {"scale": f"1/{divisor}", "dtype": "int16", "round": "even", "input_layout": "hwc"}
    assert rgbconv_cli.diagnose(rgb, weights, even, **flags).agrees
    diagnosis = rgbconv_cli.diagnose(rgb, weights, half_up, **flags)
    assert_findings(diagnosis, "rounds halves (up|away)")
    assert diagnosis.match and not diagnosis.agrees


@pytest.mark.parametrize("overflow", ["saturate", "wrap"])
@pytest.mark.parametrize(("bits", "words"), [(1, "1 bit too few"), (4, "2 bits too many")])
def test_another_shift(overflow, bits, words):
    values = SUMS >> bits
    observed = (values if overflow == "wrap" else values.clip(0, 255)).astype(np.uint8)
    flags = {"dtype": "uint8", "round": "floor", "overflow": overflow, "per_channel": True}
    diagnosis = rgbconv_cli.diagnose(PHOTO, KERNEL, observed, **flags)
    assert_findings(diagnosis, f"{4 / 2**bits:g} times as large")
    assert diagnosis.match and words in diagnosis.fixes[0]


def test_a_scale_of_its_own_is_a_fault():
    flags = {"dtype": "int16", "round": "even", "per_channel": True}
    diagnosis = rgbconv_cli.diagnose(PHOTO, KERNEL, np.int16(np.rint(SUMS / 5.37)), **flags)
    assert diagnosis.kinds == ("fault",) and not diagnosis.agrees


@pytest.mark.parametrize(("bits", "agrees"), [(2, True), (5, False)])
def test_jpeg_noise_in_a_nearly_black_result(bits, agrees):
    spots = np.array([[-1, -1, -1], [-1, 6, -1], [-1, -1, -1]])
    sums = ndimage.correlate(np.int32(through_jpeg(read_pixels(PHOTO))), spots[..., None])
    observed = np.uint8((sums[1:-1, 1:-1] >> bits).clip(0, 255))
    flags = {"scale": "1/4", "dtype": "uint8", "round": "floor", "per_channel": True}
    assert rgbconv_cli.diagnose(PHOTO, spots, observed, **flags).agrees == agrees
