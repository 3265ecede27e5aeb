"""The FFT and the separable passes on awkward values, and work that grows with the job alone."""

from unittest import mock

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage, signal

from rgbconv_cli import conv2d
from rgbconv_cli.engine import convolution, fourier, tiled_im2col
from rgbconv_cli.engine.pooling import Pooled

from graphs import normal, save_array
from reference import assert_close, plain_conv
from support import noise, save_json

DISC = (np.hypot(*np.ogrid[-7:8, -7:8]) <= 7) / 149
BOX = np.full((15, 15), 1 / 225)


def spy(owner, name):
    return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


@pytest.mark.parametrize("kernel", [DISC, BOX], ids=["disc", "box"])
@pytest.mark.parametrize(
    ("light", "shade", "dtype"),
    [(1e4, 1e-3, "f4"), (1e30, 1e-20, "f4"), (-3e36, 5, "f8"), (1e9, 0, "f4"), (65535, 1, "u2")],
)
def test_the_shade_keeps_its_digits_beside_the_light(kernel, light, shade, dtype):
    x = np.full((1, 120, 130), shade, dtype)
    x[:, :40, :70] = light
    assert_allclose(conv2d(x, kernel[None, None]), plain_conv(x, kernel[None, None]), rtol=1e-5)


@pytest.mark.parametrize("kernel", [DISC, BOX, normal(15, 15)], ids=["disc", "box", "signed"])
@pytest.mark.parametrize(("groups", "stride"), [(1, (1, 1)), (2, (1, 1)), (1, (1, 2))])
def test_nan_and_infinity_reach_what_they_would_in_a_plain_loop(kernel, groups, stride):
    x = normal(2, 90, 500)
    x[0, 20, 20], x[1, 50, 60], x[1, 55, 65], x[0, 40, 380] = np.nan, np.inf, -np.inf, np.inf
    weights = np.broadcast_to(kernel, (2, 2 // groups, 15, 15))
    with np.errstate(invalid="ignore"):
        expected = plain_conv(x, weights, stride=stride, groups=groups)
    assert_allclose(conv2d(x, weights, stride=stride, groups=groups), expected, atol=1e-4)


@pytest.mark.parametrize("hot", [1000, 1e25, np.nan])
def test_a_hot_pixel_costs_only_its_own_tiles(hot):
    x, weights = 1 + np.abs(normal(1, 1500, 1500)), normal(1, 1, 41, 41)
    with spy(fourier.Fourier, "_sums") as calm:
        conv2d(x, weights)
    x[0, 700, 700] = hot
    with (
        spy(fourier.Fourier, "_sums") as transforms,
        spy(tiled_im2col.TiledIm2col, "fill") as direct,
    ):
        conv2d(x, weights)
    assert 16 <= transforms.call_count <= calm.call_count + 4 and not direct.called


def test_a_bank_past_the_memory_bound_costs_about_the_same_per_filter(monkeypatch):
    x, weights = noise(3, 800, 800), normal(24, 3, 15, 15)
    with mock.patch.object(cv2, "dft", wraps=cv2.dft) as within:
        expected = conv2d(x, weights)
    monkeypatch.setattr(convolution, "_MOST_REMEMBERED_WEIGHTS", 0)
    monkeypatch.setattr(fourier, "SPECTRA_BYTES", 16 * 3 * 384 * 384 * 4)
    with mock.patch.object(cv2, "dft", wraps=cv2.dft) as past:
        assert_close(conv2d(x, weights), expected)
    assert within.call_count < past.call_count < 2 * within.call_count


@pytest.mark.parametrize("pools", [4, 24, 60])
def test_a_chain_of_pools_takes_linear_work(maps, pools):
    x = normal(24, 260, 600)
    layers = [{"type": "maxpool", "size": 3, "stride": 1, "padding": 1}] * pools
    rows, fill = [], Pooled.fill

    def counted(self, piece, out):
        rows.append(len(piece.maps) * len(piece.rows))
        fill(self, piece, out)

    with mock.patch.object(Pooled, "fill", counted):
        result = maps(*save_array(x), "--network", save_json("n.json", {"layers": layers}))
    assert (result == ndimage.maximum_filter(x, 2 * pools + 1, mode="nearest", axes=(1, 2))).all()
    assert sum(rows) < 1.6 * pools * 24 * 260


@pytest.mark.parametrize("size", [(7, 9), (1, 40), (40, 3)])
@pytest.mark.parametrize("is_separable", [True, False])
def test_a_vast_kernel_on_a_thumbnail(size, is_separable):
    random = np.random.default_rng(0)
    x, row = random.random(size, np.float32), random.random(101, np.float32)
    kernel = np.outer(row, row[::-1]) if is_separable else random.random((101, 101), np.float32)
    found = conv2d(x[None], kernel[None, None], padding="same", border="replicate")
    expected = signal.correlate2d(np.pad(x.astype(float), 50, "edge"), kernel, "valid")
    assert_allclose(found[0], expected, rtol=1e-5)
