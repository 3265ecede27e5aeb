"""What lies behind a transparent picture, and filtering one so that it stays transparent."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import correlate

from image_files import png
from support import noise, read_pixels, save_image, save_json

BOX = np.full((3, 3), 1 / 9)


@pytest.fixture
def filtered(rgbconv):
    def call(pixels, kernel, *flags, output="b.png"):
        outcome = rgbconv("apply", save_image("a.png", pixels), "-k", kernel, *flags, "-o", output)
        assert outcome.status == 0, outcome.err
        return tifffile.imread(output) if output.endswith("tiff") else read_pixels(output)

    return call


def cut_out(hidden):
    """Noise on the left, and `hidden` under full transparency on the right."""
    pixels = np.dstack([noise(12, 16, 3), np.full((12, 16), 255, np.uint8)])
    pixels[:, 8:] = [*hidden, 0]
    return pixels


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ((), [206, 208, 210]),
        (("--alpha", "white"), [206, 208, 210]),
        (("--alpha", "black"), [2, 4, 6]),
        (("--alpha", "drop"), [10, 20, 30]),
    ],
)
def test_alpha_when_channels_are_summed(maps, flags, expected):
    source = save_image("a.png", [[[10, 20, 30, 51]]])
    kernel = save_json("k.json", np.eye(3).reshape(3, 3, 1, 1))
    assert_allclose(maps(source, "-k", kernel, "--values", "raw", *flags).ravel(), expected, 1e-6)


def test_grey_with_alpha_under_a_colour_kernel(maps):
    kernel = save_json("k.json", np.ones((3, 1, 1)))
    result = maps(save_image("a.png", [[[10, 51]]]), "-k", kernel, "--values", "raw")
    assert result.item() == pytest.approx(3 * 206)


@pytest.mark.parametrize(("alpha", "shown"), [("white", 255), ("black", 0), ("drop", 77)])
def test_an_explicit_alpha_flattens_a_filtered_picture(filtered, alpha, shown):
    result = filtered(cut_out([77] * 3), "identity", "--alpha", alpha, "--padding", "same")
    assert result[0, -1].tolist() == [shown] * 3


def test_jpeg_has_white_behind(filtered):
    result = filtered(cut_out([0] * 3), "identity", "--padding", "same", output="b.jpg")
    assert result[0, -1].tolist() == [255] * 3


@pytest.mark.parametrize("kernel", ["box_blur", "sharpen", "sobel_x", "emboss"])
@pytest.mark.parametrize(
    "flags", ["", "--resize 9", "--pool max:2", "--stride 2 --padding full", "--gray luma"]
)
def test_hidden_colour_has_no_say(filtered, kernel, flags):
    green, pink = (
        filtered(cut_out(hidden), kernel, *flags.split()) for hidden in ([0, 255, 0], [255, 0, 255])
    )
    assert green[..., -1].max() == 255 and green[..., -1].min() == 0
    assert_array_equal(green, pink)


def test_hidden_colour_has_no_say_in_a_16_bit_resize(rgbconv):
    pixels = np.array([[[1000, 65535], [65535, 0]]] * 2)
    Path("a.png").write_bytes(png(pixels, 16, 4))
    flags = ("--resize", 1, "--resample", "box", "-o", "b.tiff")
    assert rgbconv("apply", "a.png", "-k", save_json("k.json", [[1]]), *flags).status == 0
    assert tifffile.imread("b.tiff").ravel().tolist() == [1000, 32768]


def test_a_blur_is_the_premultiplied_one(filtered):
    pixels = noise(9, 10, 4)
    colour, alpha = pixels[..., :3] / 255, pixels[..., 3:] / 255
    box = BOX[..., None]
    expected = correlate(colour * alpha, box, "valid") / correlate(alpha, box, "valid")
    result = filtered(pixels, save_json("k.json", BOX), "--depth", "float", output="b.tiff")
    assert_allclose(result[..., :3], expected, atol=1e-5)
    assert_allclose(result[..., 3:], correlate(alpha, box, "valid"), atol=1e-6)


@pytest.mark.parametrize("kernel", ["box_blur", "sobel_x"])
@pytest.mark.parametrize(("opacity", "padding"), [(255, "same"), (100, "valid")])
def test_even_opacity_changes_nothing(filtered, kernel, opacity, padding):
    colour = noise(9, 10, 3)
    flags = ("--depth", "float", "--padding", padding, "--bias", 0.5)
    plain = filtered(colour, kernel, *flags, output="b.tiff")
    result = filtered(
        np.dstack([colour, np.full((9, 10), opacity)]), kernel, *flags, output="b.tiff"
    )
    assert_allclose(result[..., :3], plain, atol=1e-5)


def test_an_edge_kernel_keeps_the_picture_visible(filtered):
    pixels = cut_out([0] * 3)
    result = filtered(pixels, "sobel_x", "--padding", "same")
    assert_array_equal(result[..., 3], pixels[..., 3])
    assert np.ptp(result[:, :8, :3]) > 200


def test_under_a_signed_kernel_opacity_follows_the_middle_of_the_window(filtered):
    pixels = noise(12, 13, 4)
    flags = ("--stride", 2, "--dilation", 2, "--padding", "valid")
    result = filtered(pixels, save_json("k.json", BOX - np.eye(3) / 6), *flags)
    assert_array_equal(result[..., 3], pixels[2:-2:2, 2:-2:2, 3])


def test_a_wholly_transparent_picture_has_no_nan(filtered):
    result = filtered(np.zeros((5, 5, 4)), "sobel_x", "--depth", "float", output="b.tiff")
    assert not result.any()


@pytest.mark.parametrize("kernel", [[[0.5, 0.5]], [[1, 1]]])
def test_a_blur_softens_the_outline(filtered, kernel):
    result = filtered([[[255, 0, 0, 255], [0, 255, 0, 0]]], save_json("k.json", kernel))
    assert result.tolist() == [[[255, 0, 0, 128]]]


@pytest.mark.parametrize("side", [5, 21])
def test_a_logo_blurs_without_a_frame_or_a_fringe(filtered, side):
    logo = np.zeros((90, 90, 4))
    logo[30:60, 30:60] = [200, 100, 0, 255]
    disc = np.hypot(*(np.indices((side, side)) - side // 2)) <= side // 2
    result = filtered(logo, save_json("k.json", disc / disc.sum()), "--padding", "same")
    assert_allclose(result[..., 3], correlate(logo[..., 3], disc / disc.sum(), "same"), atol=0.51)
    assert np.unique(result[result[..., 3] > 0][:, :3], axis=0).tolist() == [[200, 100, 0]]


@pytest.mark.parametrize(("pool", "expected"), [("avg:4", [90, 128]), ("max:4", [90, 255])])
def test_a_pool_sees_only_what_is_visible(filtered, pool, expected):
    pixels = np.tile([[90, 255], [90, 255], [255, 0], [0, 0]], (4, 1, 1))
    assert filtered(pixels, "identity", "--pool", pool).tolist() == [[expected]]


@pytest.mark.parametrize("kernel", ["gaussian_blur", "sharpen", "sobel_x"])
def test_a_kernel_and_its_network_give_the_same_picture(rgbconv, filtered, kernel):
    expected = filtered(noise(20, 30, 4), kernel, "--pool", "avg:2")
    network = save_json("n.json", {"layers": [{"type": "conv", "kernel": kernel}, "avgpool"]})
    assert rgbconv("apply", "a.png", "--network", network, "-o", "c.png").status == 0
    assert_array_equal(read_pixels("c.png"), expected)


def test_two_blurs_in_a_network_are_one_wider_blur(rgbconv, filtered):
    expected = filtered(noise(20, 30, 4), save_json("k.json", correlate(BOX, BOX)))
    network = save_json("n.json", {"layers": [{"type": "conv", "weights": BOX}] * 2})
    assert rgbconv("apply", "a.png", "--network", network, "-o", "c.png").status == 0
    assert_allclose(read_pixels("c.png"), expected, atol=1)
