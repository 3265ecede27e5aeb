"""OpenCV's filters stand in for im2col on small per-channel kernels, and must agree with it."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rgbconv_cli import conv2d
from rgbconv_cli.engine import convolution
from rgbconv_cli.engine.channel_filter import ChannelFilter
from rgbconv_cli.engine.convolution import Convolution
from rgbconv_cli.engine.maps import Piece
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.planning.geometry import Sides, Window

from reference import NUMPY_MODES, assert_close, onnx_conv, plain_conv
from support import noise, read_pixels, save_image


@settings(max_examples=80)
@given(
    st.sampled_from([(1, 1), (3, 3), (2, 5), (7, 7), (1, 17), (13, 19)]),
    st.sampled_from(list(NUMPY_MODES)),
    st.tuples(*[st.integers(0, 9)] * 4),
    st.sampled_from(["u1", "u2", "f4"]),
    st.booleans(),
)
def test_against_the_engine_and_a_plain_loop(size, border, padding, dtype, has_bias):
    random, pixels = np.random.default_rng(size), noise(21, 26, 3).astype(dtype)
    kernel = np.outer(*map(random.random, size)) if max(size) > 7 else random.normal(size=size)
    weights, bias = (
        np.tile(np.float32(kernel), (3, 1, 1, 1)),
        np.float32([1, 2, 3]) if has_bias else None,
    )
    x, sweep = pixels.transpose(2, 0, 1), Window(size, padding=Sides(*padding)).place((21, 26))
    with mock.patch.object(convolution, "_SMALL_VALUES", 0):
        interleaved = Convolution(Tensor(x), weights, bias, sweep, border)
        planar = Convolution(Tensor(x.copy()), weights, bias, sweep, border)
    assert isinstance(interleaved.method, ChannelFilter)
    assert not isinstance(planar.method, ChannelFilter)
    expected = [
        plain_conv(x[[c]], weights[[c]], (c + 1) * has_bias, padding=padding, border=border)[0]
        for c in range(3)
    ]
    for result in (interleaved.compute(2), planar.compute(2)):
        assert_close(result, np.array(expected))
    assert_close(interleaved.read(Piece(range(1, 3), range(2, 7))), np.array(expected)[1:, 2:7])


@pytest.mark.parametrize("side", [5, 200])
def test_nan_spreads_under_a_weight_of_zero(side):
    x = np.ones((side, side, 3), np.float32)
    x[2, 2, 1] = np.nan
    weights = np.tile(np.float32([[0, 0, 0], [0, 1, 0], [0, 0, 0]]), (3, 1, 1, 1))
    result = conv2d(x.transpose(2, 0, 1), weights, groups=3)
    assert np.isnan(result).sum((1, 2)).tolist() == [0, 9, 0]


def test_the_ranges_and_the_clipped_shares_of_a_picture(rgbconv):
    pixels = noise(300, 2000, 3) // np.uint8([1, 2, 9])
    padded = np.pad(pixels.astype(int), [(1, 1), (1, 1), (0, 0)], "edge")
    around = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
    sums = 5 * pixels.astype(int) - around
    image = save_image("in.bmp", pixels)
    record = rgbconv("apply", image, "-k", "sharpen", "-o", "out.png", "--json").record
    np.testing.assert_array_equal(read_pixels("out.png"), sums.clip(0, 255))
    for found, plane in zip(record["maps"], sums.transpose(2, 0, 1), strict=True):
        expected = plane.min() / 255, plane.max() / 255, ((plane < 0) | (plane > 255)).mean()
        assert (found["min"], found["max"], found["clipped"]) == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize(("count", "groups", "stride"), [(5, 1, 1), (70, 1, 2), (33, 3, 1)])
def test_small_images_of_a_batch_stay_apart(count, groups, stride):
    random, batch = np.random.default_rng(0), noise(count, 30, 31, 3).transpose(0, 3, 1, 2)
    weights, bias = random.normal(size=(6, 3 // groups, 3, 3)), random.normal(size=6)
    expected = [onnx_conv(x, weights, bias, [stride] * 2, [1] * 4, groups=groups) for x in batch]
    result = conv2d(batch, weights, bias, stride=stride, padding=1, groups=groups)
    assert_close(result, np.array(expected))
