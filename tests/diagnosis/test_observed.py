"""The layouts and the rounding of a dump, and its distance from a result."""

import cv2
import numpy as np
import pytest

from rgbconv_cli.diagnosis.observed.dump import Expectation
from rgbconv_cli.diagnosis.observed.dumps import read_dump
from rgbconv_cli.diagnosis.observed.layouts import ObservedMaps, possible_layouts
from rgbconv_cli.diagnosis.observed.mismatch import measure_mismatch
from rgbconv_cli.diagnosis.observed.precision import detect_precision
from rgbconv_cli.images.read.sources import Source

from support import PHOTO, read_pixels

VALUES = np.random.default_rng(0).standard_normal(2000) * 7
MAPS = np.random.default_rng(1).standard_normal((2, 32, 32), np.float32)


@pytest.mark.parametrize(
    ("rounded", "name"),
    [
        (VALUES.astype(np.float16), "float16"),
        ([float(f"{value:.2f}") for value in VALUES], "2 decimals"),
        ([float(f"{value:.3e}") for value in VALUES], "4 significant digits"),
    ],
)
def test_a_rounding_is_named_and_bounds_its_errors(rounded, name):
    rounded = np.float64(rounded)
    precision = detect_precision(rounded)
    assert precision.name == name
    assert (np.abs(rounded - VALUES) <= precision.largest_errors(rounded)).all()


def test_floats_and_whole_numbers_are_allowed_no_error():
    assert detect_precision(np.float64(np.float32(VALUES))).name == ""
    whole = VALUES.round()
    assert not detect_precision(whole).largest_errors(whole).any()


@pytest.mark.parametrize("is_channels_last", [False, True])
def test_the_shape_of_a_flat_image_is_found(is_channels_last):
    pixels = cv2.resize(read_pixels(PHOTO), (60, 44), interpolation=cv2.INTER_AREA)
    planes = pixels.transpose(2, 0, 1)
    flat = (pixels if is_channels_last else planes).ravel()
    (right,) = [
        layout for layout in possible_layouts(flat, [3]) if np.array_equal(layout.values, planes)
    ]
    assert right.is_channels_last == is_channels_last


def test_text_may_hold_nan_and_infinity():
    text = Source("observed", b"tensor([[0.1, nan],\n [-inf, inf]])")
    dump = read_dump(text, Expectation())[-1]
    np.testing.assert_array_equal(dump.arrays[""], [0.1, np.nan, -np.inf, np.inf])


def mismatch_of(theirs, ours=MAPS, **settings):
    return measure_mismatch(ours, ObservedMaps(theirs), np.full(2, 1e-5), **settings)


def test_one_wrong_value_is_located():
    theirs = MAPS.copy()
    theirs[1, 0, 7] += 2
    mismatch = mismatch_of(theirs, interior=(slice(1, 31), slice(1, 31)))
    assert (mismatch.worst_position, mismatch.wrong_maps) == ((1, 0, 7), (1,))
    assert mismatch.largest == pytest.approx(2)
    assert mismatch.wrong_share == 1 / MAPS.size and mismatch.only_at_edges


def test_noise_averages_out_over_blocks_and_a_shift_does_not():
    noisy = mismatch_of(MAPS + np.random.default_rng(2).normal(0, 0.1, MAPS.shape))
    shifted = mismatch_of(MAPS + 0.1)
    assert (noisy.noise, shifted.noise) == pytest.approx((0.1, 0.1), rel=0.1)
    assert (noisy.drift, shifted.drift) == pytest.approx((0.1 / 8, 0.1), rel=0.3)


def test_nan_agrees_only_with_nan():
    with_nan = MAPS.copy()
    with_nan[0, 3, 3] = np.nan
    assert mismatch_of(with_nan, ours=with_nan).wrong_share == 0
    assert mismatch_of(with_nan).largest == np.inf
