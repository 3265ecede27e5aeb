"""A result's resolution follows its geometry, in every format that has one."""

import struct

import pytest
import tifffile
from PIL import Image

from rgbconv_cli import apply

from image_files import png_chunks_of
from support import noise, save_image

FORMATS = ["png", "jpg", "webp", "tiff"]


def per_inch(path):
    """Read the resolution across and down, from the format's own field or else from EXIF."""
    with Image.open(path) as image:
        if image.format == "PNG" and "pHYs" in png_chunks_of(path):
            return [dots * 0.0254 for dots in struct.unpack(">IIx", png_chunks_of(path)["pHYs"])]
        if unit := image.info.get("jfif_unit"):
            return [dots * {1: 1, 2: 2.54}[unit] for dots in image.info["jfif_density"]]
        tags = image.getexif()
        return [float(tags[number]) * {2: 1, 3: 2.54}[tags[296]] for number in (282, 283)]


def result_of(source, format, **options):
    (result,) = apply(source, "box:3", output=f"out.{format}", **options)
    assert not result.error
    return result.outputs[0]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [600, 300]),
        ({"stride": 2}, [300, 150]),
        ({"stride": (1, 3)}, [200, 300]),
        ({"pool": "max:2"}, [300, 150]),
        ({"resize": (12, 96)}, [1200, 150]),
        ({"crop": 8}, [600, 300]),
        ({"stride": 8}, [75, 37.5]),
    ],
    ids=str,
)
def test_the_resolution_follows_the_geometry(format, options, expected):
    source = save_image("in.jpg", noise(24, 48, 3), dpi=(600, 300))
    assert per_inch(result_of(source, format, **options)) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("per_cm", [92_592, 400_000_000, 0.002])
def test_very_fine_and_very_coarse_pixels(format, stride, per_cm):
    tifffile.imwrite("in.tif", noise(9, 9), resolution=(per_cm, per_cm), resolutionunit=3)
    found = per_inch(result_of("in.tif", format, stride=stride))
    assert found == pytest.approx([per_cm * 2.54 / stride] * 2, rel=1e-6)


@pytest.mark.parametrize("format", FORMATS)
def test_a_jpeg_without_a_resolution_is_given_none(format):
    tags = Image.Exif()
    tags[271] = "Maker"
    with Image.open(result_of(save_image("in.jpg", noise(9, 9), exif=tags), format)) as image:
        assert not image.info.get("jfif_unit") and image.getexif().get(296, 1) == 1
        assert format != "png" or "dpi" not in image.info


def test_exif_and_xmp_follow_too():
    tags = Image.Exif()
    tags.update({282: 100, 283: 100, 296: 3})
    xmp = b'<d tiff:XResolution="100/1"><tiff:YResolution>100/1</tiff:YResolution></d>'
    source = save_image("in.jpg", noise(9, 9), exif=tags, xmp=xmp)
    with Image.open(result_of(source, "jpg", stride=2, keep_metadata=True)) as image:
        assert [image.getexif()[number] for number in (282, 283, 296)] == [50, 50, 3]
        assert image.info["xmp"] == xmp.replace(b"100/1", b"50/1")
