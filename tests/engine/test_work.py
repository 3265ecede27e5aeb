"""An awkward shape or a long chain costs what its work costs. Work is counted, never timed."""

from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from scipy import ndimage

from rgbconv_cli import conv2d, feature_maps
from rgbconv_cli.engine import channel_filter, convolution, fourier, maps, separable, tiled_im2col
from rgbconv_cli.engine.convolution import Convolution
from rgbconv_cli.engine.pooling import Pooled
from rgbconv_cli.parallel import threads

from graphs import normal
from reference import NUMPY_MODES, assert_close, plain_conv
from support import noise, read_pixels, save_image


@contextmanager
def counting_tiles():
    """Count the tiles that the methods read, and the values in them."""
    work = SimpleNamespace(tiles=[], modules=set())
    with ExitStack() as stack:
        for module in (channel_filter, fourier, separable, tiled_im2col):

            def read(*arguments, module=module, read_padded=module.read_padded):
                work.tiles.append(arguments[-1].size)
                work.modules.add(module)
                read_padded(*arguments)

            stack.enter_context(mock.patch.object(module, "read_padded", read))
        yield work


def large_kernel(side, is_separable):
    random = np.random.default_rng(0)
    if is_separable:
        return np.outer(random.random(side), random.random(side))[None, None]
    return random.standard_normal((1, 1, side, side))


@pytest.mark.parametrize("is_separable", [True, False])
@pytest.mark.parametrize("dilation", [2, 3, (1, 4)])
def test_a_dilated_large_kernel_costs_about_what_a_plain_one_does(is_separable, dilation):
    x, weights = noise(1, 900, 1200), large_kernel(61, is_separable)
    with counting_tiles() as plain:
        conv2d(x, weights, padding="same")
    with counting_tiles() as dilated:
        conv2d(x, weights, padding="same", dilation=dilation)
    assert dilated.modules == plain.modules == {separable if is_separable else fourier}
    assert sum(dilated.tiles) < 1.5 * sum(plain.tiles)


@pytest.mark.parametrize("is_separable", [True, False])
@pytest.mark.parametrize(
    ("stride", "dilation", "border", "dtype"),
    [
        ((1, 1), (2, 2), "zeros", "u1"),
        ((1, 1), (3, 1), "reflect", "f4"),
        ((1, 1), (1, 5), "replicate", "u1"),
        ((2, 2), (2, 4), "circular", "u2"),
        ((1, 2), (2, 3), "symmetric", "u1"),
    ],
)
def test_a_dilated_large_kernel_equals_a_plain_loop(is_separable, stride, dilation, border, dtype):
    x = noise(211, 330, 2).astype(dtype).transpose(2, 0, 1)
    weights = large_kernel(15, is_separable).repeat(2, axis=0)
    options = {"stride": stride, "dilation": dilation, "padding": (9, 4, 20, 31), "groups": 2}
    with counting_tiles() as work:
        result = conv2d(x, weights, border=border, **options)
    assert tiled_im2col not in work.modules
    assert_close(result, plain_conv(x, weights, border=border, **options))


@pytest.mark.parametrize("kernel", ["gaussian:5", "disk:9", "sharpen", "edges"])
@pytest.mark.parametrize("width", [1, 4, 20])
def test_a_narrow_image_costs_about_what_a_wide_one_does(kernel, width):
    pixels = noise(40_000, width, 3)
    with counting_tiles() as tall:
        feature_maps(pixels, kernel, input_layout="hwc")
    with counting_tiles() as wide:
        feature_maps(pixels.swapaxes(0, 1).copy(), kernel, input_layout="hwc")
    assert len(tall.tiles) <= 2 * len(wide.tiles) + 8
    assert sum(tall.tiles) < 1.5 * sum(wide.tiles)


@pytest.mark.parametrize("border", NUMPY_MODES)
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((4, 3, 3, 5), {"stride": (2, 1)}),
        ((3, 1, 9, 2), {"groups": 3, "dilation": (2, 3)}),
        ((1, 3, 15, 14), {}),
    ],
)
def test_a_narrow_image_equals_a_plain_loop(border, shape, options):
    x, weights, bias = noise(9000, 5, 3).transpose(2, 0, 1), normal(*shape), normal(shape[0])
    options = {"padding": (3, 7, 2, 6), "border": border, **options}
    assert_close(conv2d(x, weights, bias, **options), plain_conv(x, weights, bias, **options))


def values_computed(rgbconv, source, step, count):
    computed = []
    with ExitStack() as stack:
        for owner in (Pooled, Convolution):

            def fill(self, piece, out, original=owner.fill):
                computed.append(out.size)
                original(self, piece, out)

            stack.enter_context(mock.patch.object(owner, "fill", fill))
        steps = [word for _ in range(count) for word in ("--then", *step)]
        outcome = rgbconv("apply", source, "-k", "identity", *steps, "-o", "out.png")
    assert outcome.status == 0, outcome.err
    return sum(computed)


@pytest.mark.parametrize(
    "step", [["max:3:1"], ["avg:3:1"], ["box:3"], ["sharpen"], ["max:2:1", "--then", "relu"]]
)
@pytest.mark.parametrize("source", ["transparent.png", "gaps.npy"])
def test_a_chain_on_a_picture_with_holes_takes_linear_work(rgbconv, source, step):
    save_image("transparent.png", noise(200, 300, 4))
    cells = np.float32(noise(200, 300))
    cells[90, 90] = np.nan
    np.save("gaps.npy", cells)
    assert values_computed(rgbconv, source, step, 30) < 12 * values_computed(
        rgbconv, source, step, 3
    )


def test_a_chain_of_pools_on_a_transparent_picture_is_one_wider_pool(rgbconv):
    pixels = noise(30, 40, 4)
    pixels[noise(30, 40, seed=1) < 250, 3] = 0
    steps = ["--then", "max:3:1"] * 3
    rgbconv("apply", save_image("a.png", pixels), "-k", "identity", *steps, "-o", "b.png")
    visible = pixels * (pixels[..., 3:] > 0)
    expected = ndimage.maximum_filter(visible, 7, axes=(0, 1))[3:-3, 3:-3]
    np.testing.assert_array_equal(read_pixels("b.png"), expected)


@pytest.mark.parametrize("side", [6, 32, 64])
def test_a_small_input_takes_the_textbook_way_without_threads(side):
    x, weights = noise(3, side, side), normal(8, 3, 3, 3)
    with (
        counting_tiles() as work,
        mock.patch.object(maps, "for_each") as for_each,
        mock.patch.object(threads, "one_blas_thread") as limit,
    ):
        assert_close(conv2d(x, weights), plain_conv(x, weights))
        assert not for_each.called and not limit.called
    with counting_tiles() as applied:
        result = feature_maps(x, weights, input_layout="chw", values="byte")
    assert_close(result, plain_conv(x, weights))
    assert not work.tiles and not applied.tiles


def test_the_method_is_chosen_once_for_a_bank_and_a_shape():
    weights = normal(2, 3, 3, 3)
    with mock.patch.object(convolution, "choose_method", wraps=convolution.choose_method) as choose:
        for seed in range(3):
            conv2d(noise(3, 201, 203, seed=seed), weights)
        assert choose.call_count == 1
        weights[0, 0, 0, 0] += 1
        x = noise(3, 201, 203)
        assert_close(conv2d(x, weights), plain_conv(x, weights))
        assert choose.call_count == 2
