"""Each output format and depth, read back by other libraries."""

import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms

from image_files import deep_noise, png, tiff
from support import noise, read_pixels, save_image, save_json

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


@pytest.fixture
def written(rgbconv):
    def call(source, output, *flags, kernel="identity"):
        outcome = rgbconv("apply", source, "-k", kernel, "-o", output, *flags)
        assert outcome.status == 0, outcome.err
        return output

    return call


def read_back(path):
    if path.endswith("tiff"):
        return np.atleast_3d(tifffile.imread(path))
    pixels = np.atleast_3d(cv2.imread(path, cv2.IMREAD_UNCHANGED))
    if path.endswith("png") and Path(path).read_bytes()[25] == COLOUR_TYPES[2]:
        return pixels[..., [0, 3]]
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if pixels.shape[2] > 2 else pixels


@pytest.mark.parametrize("order", ["rgb", "bgr"])
@pytest.mark.parametrize("format", ["png", "tiff"])
@pytest.mark.parametrize("samples", [1, 2, 3, 4])
@pytest.mark.parametrize("make", [noise, deep_noise])
def test_identity_gives_the_same_pixels_at_the_same_depth(written, make, samples, format, order):
    pixels = make(9, 14, samples)
    Path("a.png").write_bytes(png(pixels, 8 * pixels.itemsize, COLOUR_TYPES[samples]))
    output = written("a.png", f"b.{format}", "--padding", "same", "--channel-order", order)
    assert_array_equal(read_back(output), pixels, strict=True)


@pytest.mark.parametrize("samples", [3, 4])
def test_webp_is_lossless(written, samples):
    pixels = noise(9, 14, samples)
    pixels[0, 0, -1] = 0
    output = written(save_image("a.png", pixels), "b.webp", "--padding", "same")
    assert_array_equal(read_pixels(output), pixels)


@pytest.mark.parametrize("order", ["rgb", "bgr"])
def test_jpeg_keeps_the_colours(written, order):
    source = save_image("a.png", np.full((10, 10, 3), [200, 100, 30]))
    with Image.open(written(source, "b.JPEG", "--channel-order", order)) as image:
        assert image.format == "JPEG"
        assert_allclose(image.getpixel((4, 4)), [200, 100, 30], atol=2)


@pytest.mark.parametrize("samples", [1, 2, 3, 4])
def test_a_float_picture_stays_float_and_unclipped(written, samples):
    pixels = deep_noise(5, 6, samples).astype(np.float32) / 65535
    pixels[..., 0] = pixels[..., 0] * 10 - 5
    Path("a.tiff").write_bytes(tiff(pixels))
    assert_array_equal(read_back(written("a.tiff", "b.tiff", "--padding", "same")), pixels)


def test_depth_is_rescaled_not_clipped(written):
    Path("a.png").write_bytes(png(np.full((3, 3, 3), [1000, 30000, 65535]), 16, 2))
    assert read_back(written("a.png", "b.webp")).ravel()[:3].tolist() == [4, 117, 255]
    assert read_back(written("a.png", "b.png", "--depth", 8)).ravel()[:3].tolist() == [4, 117, 255]
    deeper = read_back(written("b.png", "c.png", "--depth", 16))
    assert deeper.ravel()[:3].tolist() == [4 * 257, 117 * 257, 65535]


def test_ten_bits_fill_the_16_bit_range(written):
    Path("a.pgm").write_bytes(b"P2 3 1 1023 0 341 1023")
    output = written("a.pgm", "b.png", "--padding", "same")
    assert read_back(output).ravel().tolist() == [0, 21845, 65535]


@pytest.mark.parametrize(
    ("output", "depth", "expected"),
    [
        ("b.png", "8", [0, 51, 255]),
        ("b.png", "16", [0, 13107, 65535]),
        ("b.webp", "8", [0, 51, 255]),
        ("b.tiff", "8", [0, 51, 255]),
        ("b.tiff", "16", [0, 13107, 65535]),
        ("b.tiff", "float", [-10, -4, 20]),
    ],
)
def test_a_feature_map_in_each_format(written, output, depth, expected):
    source = save_image("a.png", [[[0, 0, 10], [1, 0, 5], [20, 0, 0]]])
    kernel = save_json("k.json", [[[1]], [[0]], [[-1]]])
    written(source, output, "--depth", depth, "--values", "raw", kernel=kernel)
    assert read_back(output)[0, :, 0].tolist() == expected


def test_npy_is_float32_with_maps_first(maps):
    pixels = noise(4, 5, 3)
    result = maps(save_image("a.png", pixels), "-k", save_json("k.json", [[-1]]), "--values", "raw")
    assert_array_equal(result, -pixels.transpose(2, 0, 1).astype(np.float32), strict=True)


def test_a_png_of_many_bands_is_one_valid_stream(written):
    pixels = noise(1200, 700, 3)
    data = Path(written(save_image("a.bmp", pixels), "b.png", "--padding", "same")).read_bytes()
    start, parts = 8, []
    while start < len(data):
        size, kind = struct.unpack_from(">I4s", data, start)
        body_end = start + 8 + size
        body, checksum = data[start + 8 : body_end], data[body_end : body_end + 4]
        assert zlib.crc32(kind + body) == int.from_bytes(checksum)
        if kind == b"IDAT":
            parts.append(body)
        start = body_end + 4
    assert len(parts) > 3
    assert len(zlib.decompress(b"".join(parts))) == 1200 * (1 + 700 * 3)
    assert_array_equal(read_pixels("b.png"), pixels)


@pytest.mark.parametrize("source", ["a.jpg", "a.png", "a.webp", "a.avif"])
@pytest.mark.parametrize("output", ["b.png", "b.jpg", "b.webp", "b.tiff"])
def test_the_profile_is_kept_and_other_metadata_is_not(written, source, output):
    tags = Image.Exif()
    tags.update({271: "Secret maker", 274: 6, 0x8825: {1: "N", 2: (52.0, 1.0, 2.0)}})
    save_image(source, noise(8, 12, 3), icc_profile=PROFILE, exif=tags, xmp=b"<x>Secret</x>")
    with Image.open(written(source, output, "--padding", "same")) as image:
        assert image.info["icc_profile"] == PROFILE
        assert not {271, 274, 0x8825} & set(image.getexif())
        assert image.size == (8, 12)
    assert b"Secret" not in Path(output).read_bytes()


def test_the_profile_of_a_16_bit_picture_is_kept(written):
    Path("a.tiff").write_bytes(tiff(deep_noise(4, 4, 3), iccprofile=PROFILE))
    written(written("a.tiff", "b.png", "--padding", "same"), "c.tiff")
    with Image.open("c.tiff") as image:
        assert image.info["icc_profile"] == PROFILE


@pytest.mark.parametrize("flags", [("--gray", "luma"), ("-k", "green")])
def test_a_profile_that_no_longer_fits_is_dropped(rgbconv, flags):
    save_image("a.png", noise(8, 8, 3), icc_profile=PROFILE)
    kernel = () if "-k" in flags else ("-k", "identity")
    assert rgbconv("apply", "a.png", *kernel, *flags, "-o", "b.png").status == 0
    with Image.open("b.png") as image:
        assert image.mode == "L" and "icc_profile" not in image.info


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--format jpg --depth 16", "jpg cannot hold"),
        ("--format webp --depth 16", "webp cannot hold"),
        ("--format png --depth float", "png cannot hold"),
        ("--format npy --depth 8", "npy cannot hold"),
        ("--format npy --colormap magma", "floats are written as computed"),
        ("--format tiff --depth float --range 0:1", "floats are written as computed"),
        ("--depth 16 --colormap magma", "8 bits"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_before_any_work(rgbconv, flags, cause):
    Path("a.png").write_bytes(b"never read")
    outcome = rgbconv("apply", "a.png", "-k", "green", *flags.split())
    assert outcome.status == 2 and cause in outcome.err
    assert not Path("rgbconv-out").exists()


@pytest.mark.parametrize("kernel", [[[1]], [[[1]]]])
@pytest.mark.parametrize(("output", "longest"), [("b.webp", 16_383), ("b.jpg", 65_500)])
def test_a_format_s_longest_side(rgbconv, output, longest, kernel):
    command = ("apply", "a.png", "-k", save_json("k.json", kernel), "-o", output)
    save_image("a.png", noise(1, longest))
    assert rgbconv(*command).status == 0
    save_image("a.png", noise(1, longest + 1))
    outcome = rgbconv(*command)
    assert outcome.status and f"at most {longest:,} pixels" in outcome.err
    assert read_pixels(output).shape[1] == longest
