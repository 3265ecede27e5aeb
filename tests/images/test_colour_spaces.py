"""A result shows the colours of its photo, in every format that can name a colour space."""

import io
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageCms

from rgbconv_cli import apply

from image_files import png, png_chunks_of
from support import noise, save_image

PHOTO = np.full((16, 16, 3), [200, 100, 50], np.uint8)
# That colour in sRGB, if its numbers mean Display P3. From the matrices of CSS Color 4.
P3_IN_SRGB = [215, 93, 31]
P3_CHROMATICITIES = struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)
DISPLAY_P3, BT2100_PQ = bytes([12, 13, 0, 1]), bytes([9, 16, 0, 1])
FORMATS = ["png", "jpg", "webp", "tiff", "gif"]


def png_with(pixels=PHOTO, **chunks):
    Path("in.png").write_bytes(png(pixels, 8, 2 if pixels.shape[2] == 3 else 0, **chunks))
    return "in.png"


def p3_heic():
    image = pillow_heif.from_bytes("RGB", (16, 16), PHOTO.tobytes())
    image.save("in.heic", quality=-1, chroma=444, color_primaries=12, transfer_characteristics=13)
    return "in.heic"


def p3_avif(frames=PHOTO):
    Path("in.avif").write_bytes(imagecodecs.avif_encode(frames, 100, primaries=12, transfer=13))
    return "in.avif"


P3_PHOTOS = {"png": lambda: png_with(cICP=DISPLAY_P3), "heic": p3_heic, "avif": p3_avif}


def result_of(source, format, kernel="identity", **options):
    (result,) = apply(source, kernel, output=f"out.{format}", **options)
    assert not result.error
    return result.outputs[0]


def profile_of(path):
    """Read the ICC profile. Pillow passes over that of a GIF."""
    if not path.endswith("gif"):
        with Image.open(path) as image:
            return image.info.get("icc_profile")
    _, _, pieces = Path(path).read_bytes().partition(b"!\xff\x0bICCRGBG1012")
    file, profile = io.BytesIO(pieces), b""
    while piece := file.read(int.from_bytes(file.read(1))):
        profile += piece
    return profile or None


def in_srgb(colour, profile):
    pixel = Image.new("L" if isinstance(colour, int) else "RGB", (1, 1), colour)
    srgb = ImageCms.createProfile("sRGB")
    converted = ImageCms.profileToProfile(pixel, io.BytesIO(profile), srgb, outputMode="RGB")
    return converted.getpixel((0, 0))


def assert_is_p3(path):
    assert_allclose(in_srgb((200, 100, 50), profile_of(path)), P3_IN_SRGB, atol=1)


@pytest.mark.parametrize(
    "chunks",
    [
        {"gAMA": struct.pack(">I", 100_000)},
        {"gAMA": struct.pack(">I", 45_455), "cHRM": P3_CHROMATICITIES},
        {"sRGB": b"\1", "gAMA": struct.pack(">I", 45_455)},
        {"cICP": BT2100_PQ},
    ],
    ids="+".join,
)
def test_a_png_keeps_its_colour_chunks(chunks):
    found = png_chunks_of(result_of(png_with(**chunks), "png"))
    assert chunks.items() <= found.items() and "iCCP" not in found


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("source", P3_PHOTOS)
def test_display_p3_by_its_code_points(source, format):
    path = result_of(P3_PHOTOS[source](), format)
    assert_is_p3(path)
    assert format != "png" or png_chunks_of(path)["cICP"] == DISPLAY_P3


@pytest.mark.parametrize("format", FORMATS[1:])
def test_chromaticities_become_a_profile(format):
    assert_is_p3(result_of(png_with(cHRM=P3_CHROMATICITIES), format))


@pytest.mark.parametrize("format", FORMATS[1:])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_gamma_becomes_a_profile(channels, format):
    linear = png_with(PHOTO[..., :channels], gAMA=struct.pack(">I", 100_000))
    profile = profile_of(result_of(linear, format))
    is_grey = channels == 1 and format in ("jpg", "tiff")
    half_the_light = 128 if is_grey else (128, 128, 128)
    assert_allclose(in_srgb(half_the_light, profile), 188, atol=1)


@pytest.mark.parametrize(
    "chunks",
    [{}, {"sRGB": b"\0"}, {"gAMA": struct.pack(">I", 45_455)}, {"cHRM": bytes(32)}],
    ids="+".join,
)
def test_srgb_and_nonsense_get_no_profile(chunks):
    assert profile_of(result_of(png_with(**chunks), "jpg")) is None


@pytest.mark.parametrize("format", ["png", "gif", "webp"])
def test_an_animation_keeps_its_colour_space(format):
    assert_is_p3(result_of(p3_avif(np.stack([PHOTO, PHOTO // 2])), format))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("drawing", ["sheet", "overlay"])
def test_a_drawing_of_the_photo_keeps_its_colour_space(drawing, format):
    photo = result_of(png_with(cICP=DISPLAY_P3), "jpg")  # Now it has only a profile.
    (result,) = apply(photo, "green", output=f"drawn.{format}", **{drawing: True})
    assert_is_p3(result.outputs[0])


def test_the_profile_of_a_gif_is_read():
    assert_is_p3(result_of(result_of(png_with(cICP=DISPLAY_P3), "gif"), "png"))


def test_a_feature_map_has_no_colour_space():
    found = png_chunks_of(result_of(png_with(cICP=DISPLAY_P3), "png", "green"))
    assert not {"cICP", "iCCP"} & set(found)


def test_a_pillow_image_brings_its_gamma():
    gamma = struct.pack(">I", 55_556)
    with Image.open(png_with(gAMA=gamma)) as image:
        assert png_chunks_of(result_of(image, "png"))["gAMA"] == gamma


def test_a_plain_avif_gives_a_plain_png():
    path = result_of(save_image("in.avif", noise(8, 8, 3)), "png")
    assert not {"cICP", "iCCP"} & set(png_chunks_of(path))
