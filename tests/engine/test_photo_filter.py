"""An 8-bit photo is filtered in grey levels, and must give the rounded exact sums."""

import itertools
from pathlib import Path

import numpy as np
import pytest

from rgbconv_cli import apply
from rgbconv_cli.engine.convolution import Convolution
from rgbconv_cli.engine.maps import Piece
from rgbconv_cli.engine.photo_filter import filtered_levels
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.planning.geometry import Sides, Window

from reference import NUMPY_MODES
from support import noise, read_pixels, save_image

SHARPEN = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]])
BINOMIAL = np.outer([1, 2, 1], [1, 2, 1]) / 16


def exact_sums(pixels, kernel, sides, border):
    top, left, bottom, right = sides
    padded = np.pad(pixels, [(top, bottom), (left, right), (0, 0)], NUMPY_MODES[border])
    windows = np.lib.stride_tricks.sliding_window_view(padded, kernel.shape, (0, 1))
    return (windows * kernel.astype(np.float64)).sum((3, 4))


@pytest.mark.parametrize("border", ["zeros", "replicate", "reflect", "symmetric"])
@pytest.mark.parametrize("size", [(1, 1), (3, 3), (2, 5), (4, 4), (7, 6)])
@pytest.mark.parametrize("channels", [1, 3])
def test_every_row_for_every_padding_that_opencv_can_give(border, size, channels):
    kernel = np.random.default_rng(0).integers(-2, 3, size).astype(np.float32)
    weights = np.tile(kernel, (channels, 1, 1, 1))
    pixels = noise(9, 8, channels)
    limits = (size[0] // 2, size[1] // 2, (size[0] - 1) // 2, (size[1] - 1) // 2)
    for sides in itertools.product(*({0, limit} for limit in limits)):
        sweep = Window(size, padding=Sides(*sides)).place(pixels.shape[:2])
        conv = Convolution(Tensor(pixels.transpose(2, 0, 1)), weights, None, sweep, border)
        expected = exact_sums(pixels, kernel, sides, border).transpose(2, 0, 1)
        for may_clip, wanted in ((False, expected), (True, expected.clip(0, 255))):
            levels = filtered_levels(conv, may_clip=may_clip)
            rows = [range(row, row + 1) for row in range(expected.shape[1])]
            pieces = [levels.read(Piece(range(channels), row)) for row in rows]
            assert np.array_equal(np.concatenate(pieces, axis=1), wanted)


@pytest.mark.parametrize("kernel", [SHARPEN, BINOMIAL, 200 * SHARPEN - 199 * BINOMIAL])
def test_halves_go_to_the_even_level_and_the_report_changes_no_byte(rgbconv, kernel):
    pixels = noise(700, 500, 3)
    save_image("photo.png", pixels)
    np.save("kernel.npy", kernel)
    flags = ("apply", "photo.png", "-k", "kernel.npy", "--padding", "1", "--border", "replicate")
    rgbconv(*flags, "--range", "0:1", "-o", "quiet.png", "--quiet")
    (record,) = rgbconv(*flags, "--range", "0:1", "-o", "measured.png", "--json").records

    sums = exact_sums(pixels, kernel, (1, 1, 1, 1), "replicate")
    assert np.array_equal(read_pixels("quiet.png"), np.rint(sums).clip(0, 255))
    assert Path("quiet.png").read_bytes() == Path("measured.png").read_bytes()
    for summary, channel in zip(record["maps"], sums.transpose(2, 0, 1), strict=True):
        assert summary["min"] == pytest.approx(channel.min() / 255)
        assert summary["max"] == pytest.approx(channel.max() / 255)
        assert summary["clipped"] == pytest.approx(((channel < 0) | (channel > 255)).mean())
        assert (summary["black"], summary["white"]) == (0, 1)


def test_a_flat_photo_is_reported_as_constant():
    save_image("photo.png", np.full((20, 20, 3), 51, np.uint8))
    (result,) = apply("photo.png", "gaussian:2", output="flat.png")
    assert [summary.constant for summary in result.maps] == [True] * 3
    assert (read_pixels("flat.png") == 51).all()
