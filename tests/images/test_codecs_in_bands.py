"""JPEG is written, and PNG read, a band at a time. Neither may change a pixel."""

import io
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from rgbconv_cli import load_image
from rgbconv_cli.images.png_chunks import SIGNATURE, chunk, read_chunks
from rgbconv_cli.images.read.png_inflate import decode_in_bands

from support import PHOTO, noise, read_pixels, save_image


def as_pillow_would(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=95, subsampling=0)
    return read_pixels(file)


@pytest.mark.parametrize(
    "shape", [(1, 1, 3), (1203, 1001, 3), (9000, 5), (20, 9001, 3), (128, 512)]
)
def test_a_jpeg_in_strips(rgbconv, shape):
    pixels = noise(*shape)
    rgbconv("apply", save_image("in.bmp", pixels), "-k", "identity", "-o", "out.jpg")
    np.testing.assert_array_equal(read_pixels("out.jpg"), as_pillow_would(pixels))
    assert load_image("out.jpg").shape[1:] == shape[:2]  # It refuses what libjpeg warns of.


@pytest.mark.parametrize(
    "flags", ["-k sobel_x --gray luma", "-k green --colormap magma", "-k green --overlay"]
)
def test_maps_and_overlays_in_strips(rgbconv, flags):
    image = save_image("in.bmp", np.tile(read_pixels(PHOTO), (4, 3, 1)))
    for name in ("out.png", "out.jpg"):
        assert rgbconv("apply", image, *flags.split(), "-o", name).status == 0
    exact = Image.open("out.png")
    exact = np.array(exact.convert("RGB") if exact.mode == "P" else exact)
    np.testing.assert_array_equal(read_pixels("out.jpg"), as_pillow_would(exact))


def test_a_profile_of_several_segments(rgbconv):
    profile = bytes(16) + b"RGB " + noise(150_000).tobytes()
    image = save_image("in.png", noise(9, 9, 3), icc_profile=profile, dpi=(300, 150))
    rgbconv("apply", image, "-k", "sharpen", "-o", "out.jpg")
    info = Image.open("out.jpg").info
    assert (info["icc_profile"], info["dpi"]) == (profile, (300, 150))


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_a_png_in_bands(channels, dtype):
    photo = np.tile(read_pixels(PHOTO), (3, 2, 2))[..., :channels]
    pixels = photo.astype(dtype) * 251 + noise(*photo.shape) if dtype == "u2" else photo
    settings = [cv2.IMWRITE_PNG_COMPRESSION, 2, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_ALL_FILTERS]
    blue_first = pixels[..., [2, 1, 0, 3][:channels]] if channels > 1 else pixels
    data = cv2.imencode(".png", blue_first, settings)[1].tobytes()
    np.testing.assert_array_equal(decode_in_bands(list(read_chunks(data))), pixels)


@pytest.mark.parametrize("damage", ["a row short", "a bad filter", "a flipped bit"])
def test_a_large_png_with_damaged_data_is_refused(rgbconv, damage):
    lines = np.pad(noise(600, 1800), [(0, 0), (1, 0)])
    lines[400, 0] = 9 if damage == "a bad filter" else 0
    data = bytearray(zlib.compress(lines[: -1 if damage == "a row short" else None].tobytes()))
    data[len(data) // 2] ^= damage == "a flipped bit"
    header = (600).to_bytes(4) * 2 + bytes([8, 2, 0, 0, 0])
    with open("in.png", "wb") as file:
        file.write(SIGNATURE + chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b""))
    outcome = rgbconv("apply", "in.png", "-k", "sharpen")
    assert outcome.status == 1 and "damaged" in outcome.err
