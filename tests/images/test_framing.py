"""Resizing and cropping give the pixels of torchvision's transforms on a Pillow image."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from rgbconv_cli import load_image

from image_files import exif, png
from support import noise, save_image


def framed(path, **options):
    return load_image(path, values="raw", **options).transpose(1, 2, 0).squeeze()


def centre_crop(image, height, width):
    """torchvision's rule."""
    wide, high = max(width - image.width, 0), max(height - image.height, 0)
    image = ImageOps.expand(image, (wide // 2, high // 2, (wide + 1) // 2, (high + 1) // 2))
    top, left = round((image.height - height) / 2), round((image.width - width) / 2)
    return image.crop((left, top, left + width, top + height))


@pytest.mark.parametrize("shape", [(17, 23, 3), (17, 23)])
@pytest.mark.parametrize("resample", "nearest box bilinear hamming bicubic lanczos".split())
def test_resize(shape, resample):
    path = save_image("a.png", noise(*shape))
    expected = Image.fromarray(noise(*shape)).resize((31, 9), Image.Resampling[resample.upper()])
    assert_array_equal(framed(path, resize="9x31", resample=resample), expected)


@pytest.mark.parametrize(("size", "expected"), [((17, 25), (10, 14)), ((25, 17), (14, 10))])
def test_one_number_is_the_shorter_side_and_the_longer_is_rounded_down(size, expected):
    assert framed(save_image("a.png", noise(*size)), resize=10).shape == expected


@pytest.mark.parametrize("size", [(4, 4), (6, 5), (7, 9), (12, 3), (14, 15)])
def test_crop(size):
    pixels = noise(9, 12, 3)
    expected = centre_crop(Image.fromarray(pixels), *size)
    assert_array_equal(framed(save_image("a.png", pixels), crop=size), expected)


def test_the_order_is_upright_alpha_grey_resize_crop():
    image = Image.fromarray(noise(20, 30, 4))
    image.save("a.png", exif=exif(6))
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    expected = on_white.rotate(-90, expand=True).convert("L").resize((10, 15), Image.BICUBIC)
    found = framed("a.png", gray="luma", resize=10, crop=8)
    assert_allclose(found, centre_crop(expected, 8, 8), atol=1)


def test_resizing_keeps_16_bits():
    Path("a.png").write_bytes(png(np.full((8, 8, 3), [1000, 2001, 65535]), 16, 2))
    assert_array_equal(framed("a.png", resize=3), np.full((3, 3, 3), [1000, 2001, 65535]))


def test_resizing_floats_neither_rounds_nor_clips():
    np.save("a.npy", np.array([[-1.5, 0.25, 300, 301]] * 2))
    assert framed("a.npy", resize="1x2", resample="box").tolist() == [-0.625, 300.5]


@pytest.mark.parametrize("method", ["bilinear", "bicubic", "lanczos", "box", "nearest"])
@pytest.mark.parametrize(
    ("stored", "size"),
    [
        ((700, 1000, 3), (224, 224)),
        ((1100, 700, 3), (200, 250)),  # Twice as many rows as columns are removed.
        ((1101, 700, 3), (200, 250)),
        ((1100, 700, 3), (1300, 699)),
        ((1500, 1400), (90, 1401)),
        ((1500, 1400), (1500, 33)),
    ],
)
def test_a_large_photo_is_resized_exactly_as_pillow_does_it(stored, size, method):
    image = Image.fromarray(noise(*stored))
    expected = np.atleast_3d(image.resize(size[::-1], Image.Resampling[method.upper()]))
    resized = load_image(image, resize=size, resample=method, values="raw")
    assert np.array_equal(resized, expected.transpose(2, 0, 1))
