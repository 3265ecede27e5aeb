"""`--keep-metadata`, the resolution, `--quality` and GIF."""

import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, PngImagePlugin

from rgbconv_cli import apply, load_image

from support import PHOTO, noise, read_pixels, save_image

XMP = b'<x:xmpmeta><rdf:Description tiff:Orientation="6" dc:title="private"/></x:xmpmeta>'
FORMATS = ["jpg", "png", "webp", "tiff"]


def tagged_photo(format):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif.update({274: 6, 271: "Maker", 282: 300, 283: 150, 296: 2})
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (48.0, 51.0, 30.0)}
    exif[ExifTags.IFD.Exif] = {36867: "2020:01:02 03:04:05"}
    if format == "tiff":
        exif[700] = XMP
    text.add_itxt("XML:com.adobe.xmp", XMP.decode(), zip=True)
    settings = {"exif": exif.tobytes(), "xmp": XMP, "pnginfo": text, "dpi": (300, 150)}
    return save_image(f"a.{format}", noise(6, 9, 3), **settings)


def resolution(image):
    dpi = image.info.get("dpi") or [image.getexif()[tag] for tag in (282, 283)]
    return np.round([float(dots) for dots in dpi])


@pytest.mark.parametrize("source", FORMATS)
@pytest.mark.parametrize("format", FORMATS)
def test_metadata_is_kept_only_when_asked(source, format):
    photo = tagged_photo(source)
    plain = Image.open(apply(photo, "identity", output=f"plain.{format}")[0].outputs[0])
    assert ExifTags.IFD.GPSInfo not in plain.getexif()
    assert not any(word in Path(plain.filename).read_bytes() for word in (b"Maker", b"private"))
    kept = Image.open(
        apply(photo, "identity", output=f"o.{format}", keep_metadata=True)[0].outputs[0]
    )
    exif = kept.getexif()
    assert (exif[271], exif[274], exif.get_ifd(ExifTags.IFD.GPSInfo)[2]) == (
        "Maker",
        1,
        (48, 51, 30),
    )
    assert exif.get_ifd(ExifTags.IFD.Exif)[36867] == "2020:01:02 03:04:05"
    assert kept.info["xmp"] == XMP.replace(b'"6"', b'"1"')
    assert resolution(kept).tolist() == resolution(plain).tolist() == [150, 300]
    assert kept.size == (6, 9) and (np.array(kept) == np.array(plain)).all()


@pytest.mark.parametrize("depth", [16, "float"])
def test_a_deep_tiff_with_exif(depth):
    photo = tagged_photo("png")
    apply(photo, "identity", output="o.tiff", depth=depth, keep_metadata=True)
    with tifffile.TiffFile("o.tiff") as tiff:
        assert tiff.pages.first.tags["GPSTag"].value["GPSLatitudeRef"] == "N"
    np.testing.assert_allclose(load_image("o.tiff"), load_image(photo), atol=1e-6)


def test_a_plain_jpegs_resolution():
    apply(save_image("a.jpg", noise(8, 8), dpi=(600, 600)), "sharpen", output="o.png")
    assert resolution(Image.open("o.png")).tolist() == [600, 600]


@pytest.mark.parametrize("format", ["jpg", "webp"])
@pytest.mark.parametrize(
    "options", [{"kernel": "identity"}, {"kernel": "green"}, {"kernel": "sobel"}]
)
def test_quality(format, options):
    sizes = []
    for quality in (20, 80, None):
        apply(PHOTO, **options, quality=quality, output=f"o.{format}")
        sizes.append(os.path.getsize(f"o.{format}"))
    assert sizes[0] < sizes[1] < sizes[2]


@pytest.mark.parametrize(
    "flags",
    [
        "-k sharpen --quality 80",
        "-k green --keep-metadata",
        "-k sharpen --keep-metadata --format gif",
    ],
)
def test_what_would_have_no_effect_is_refused(rgbconv, flags):
    assert rgbconv("apply", PHOTO, *flags.split()).status == 2


@pytest.mark.parametrize("samples", [1, 2, 3, 4])
def test_a_gif_holds_few_colours_exactly(samples):
    pixels = noise(10, 12, samples).squeeze()
    for status in ("ok", "skipped"):
        (result,) = apply(
            save_image("a.png", pixels), "identity", output="o.gif", skip_existing=True
        )
        assert result.status == status
    expected, found = (np.array(Image.open(name).convert("RGBA")) for name in ("a.png", "o.gif"))
    seen = expected[..., 3] >= 128
    assert (found[..., 3] == 255 * seen).all() and (found[seen, :3] == expected[seen, :3]).all()


def test_a_photo_as_a_gif():
    apply(PHOTO, "identity", output="o.gif")
    assert np.abs(np.array(Image.open("o.gif").convert("RGB")) - read_pixels(PHOTO) / 1).mean() < 4


@pytest.mark.parametrize("format", FORMATS)
def test_text_beyond_ascii_is_kept(format):
    tags, owner = Image.Exif(), "© 2024 東京".encode()
    tags[33432] = owner
    Image.new("RGB", (4, 4)).save("a.jpg", exif=tags)
    (result,) = apply("a.jpg", "identity", output=f"b.{format}", keep_metadata=True)
    with open(result.outputs[0], "rb") as file:
        assert owner in file.read()


def test_a_tiff_of_several_pages_keeps_its_tags(rgbconv):
    first, second = (Image.fromarray(noise(5, 6, 3, seed=seed)) for seed in (1, 2))
    exif, plain = Image.Exif(), {270: "A stack", 305: "A program", 315: "An artist"}
    exif.update(plain)
    command = ("apply", "in.png", "-k", "sharpen", "--keep-metadata", "-o", "out.tif")
    first.save("in.png", save_all=True, append_images=[second], exif=exif)
    assert rgbconv(*command).status == 0
    with Image.open("out.tif") as image:
        assert image.n_frames == 2 and plain.items() <= dict(image.getexif()).items()
    exif.get_ifd(0x8825)[1] = "N"
    first.save("in.png", save_all=True, append_images=[second], exif=exif)
    assert rgbconv(*command).status == 0
    with tifffile.TiffFile("out.tif") as tiff:
        assert [page.tags["GPSTag"].value["GPSLatitudeRef"] for page in tiff.pages] == ["N", "N"]
