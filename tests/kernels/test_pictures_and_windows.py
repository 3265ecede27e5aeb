"""A picture as a kernel, and a formula on a window of a given size."""

import cv2
import numpy as np
import pytest
from PIL import Image

from rgbconv_cli import feature_maps, load_kernel
from rgbconv_cli.errors import UsageError
from rgbconv_cli.kernels.generators import GENERATORS, generate

from reference import assert_close, plain_conv
from support import noise, save_image


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("k.png", noise(3, 5)),
        ("k.png", noise(3, 5).astype(np.uint16) * 200),
        ("k.png", noise(3, 5) > 128),
        ("k.tif", noise(3, 5).astype(np.float32) - 99.5),
    ],
)
def test_a_pictures_stored_values_are_the_weights(name, stored):
    Image.fromarray(stored).save(name)
    assert np.array_equal(load_kernel(name).weights[0, 0], stored)


def test_a_measured_blur_in_three_equal_channels_is_one_slice(maps):
    blur, photo = noise(3, 3), noise(8, 8, 3)
    save_image("blur.png", np.dstack([blur, blur, blur, np.full((3, 3), 255)]))
    save_image("in.png", photo)
    weights = np.broadcast_to(blur / blur.sum(), (3, 1, 3, 3))
    expected = plain_conv(photo.transpose(2, 0, 1) / 255, weights, groups=3)
    assert_close(maps("in.png", "-k", "blur.png", "--normalize"), expected)


def test_a_colour_picture_is_one_filter():
    save_image("k.png", noise(3, 4, 3))
    assert np.array_equal(load_kernel("k.png").weights[0], noise(3, 4, 3).transpose(2, 0, 1))


@pytest.mark.parametrize(
    ("pixels", "words"), [(noise(3, 3, 4), "transparent"), (noise(1, 5000), "over the limit")]
)
def test_pictures_that_make_no_kernel(pixels, words):
    with pytest.raises(UsageError, match=words):
        load_kernel(save_image("k.png", pixels))


@pytest.mark.parametrize(("sigma", "size"), [(1, (3, 3)), (2.5, (3, 7)), (0.8, (15, 15))])
def test_a_gaussian_on_a_window_is_opencvs(sigma, size):
    image = noise(30, 30).astype(np.float32)
    found = feature_maps(image, f"gaussian:{sigma}", kernel_size=size, border="reflect")
    assert_close(found[0], cv2.GaussianBlur(image, size[::-1], sigma))


@pytest.mark.parametrize("name", [name for name in GENERATORS if name != "box"])
@pytest.mark.parametrize("size", [(3, 5), (41, 41)])
def test_every_formula_keeps_its_sum_on_a_window(name, size):
    formula = f"{name}:{GENERATORS[name].example}"
    own_name, own_weights, _ = generate(formula)
    new_name, weights, _ = generate(formula, size)
    assert (weights.shape, new_name != own_name) == (size, True)
    assert weights.sum() == pytest.approx(own_weights.sum(), abs=1e-9)


@pytest.mark.parametrize(
    ("kernel", "size", "words"),
    [("gaussian:1", 4, "no centre"), ("box:5", 3, "has its size"), ("sharpen", 3, "set the size")],
)
def test_windows_that_are_refused(kernel, size, words):
    with pytest.raises(UsageError, match=words):
        feature_maps(noise(9, 9), kernel, kernel_size=size)
