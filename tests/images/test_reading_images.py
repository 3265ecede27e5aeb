"""Every kind of input gives its true pixels, upright, or is refused with its cause."""

import struct
import subprocess
import sys
import zlib
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, PngImagePlugin

from rgbconv_cli import InputError, load_image

from image_files import (
    DATA,
    TEN_BIT_BLOCKS,
    by_pillow,
    chunk,
    decoded,
    deep_noise,
    exif,
    npy,
    one_of_each,
    png,
    retagged,
    tiff,
)
from support import PHOTO, in_new_process, noise, save_image

COLOUR, DEEP = noise(11, 13, 3), deep_noise(11, 13, 3)
EACH = one_of_each()

# What each EXIF code asks a viewer to do.
UPRIGHT = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: lambda pixels: np.rot90(pixels, -1),
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: np.rot90,
}


def read(data, **options):
    """Load height × width × channels. The name is wrong on purpose: only the content counts."""
    Path("image.gif").write_bytes(data)
    options = {"values": "raw", "alpha": "drop", **options}
    return load_image("image.gif", **options).transpose(1, 2, 0)


def assert_reads(data, colour, white=255, alpha=None):
    assert_allclose(read(data), colour, rtol=1e-6)
    opacity = 1 if alpha is None else alpha / white
    on_white = colour / white * opacity + 1 - opacity
    assert_allclose(read(data, values="unit", alpha="white"), on_white, atol=1e-6)


def assert_reads_samples(data, samples, white):
    if samples.shape[2] in (2, 4):
        assert_reads(data, samples[..., :-1], white, samples[..., -1:])
    else:
        assert_reads(data, samples, white)


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize(
    "settings", [{}, {"progressive": True}, {"subsampling": 0}, {"restart_marker_rows": 1}]
)
def test_jpeg(mode, settings):
    data = by_pillow(Image.fromarray(COLOUR).convert(mode), "JPEG", **settings)
    assert_reads(data, decoded(data, mode))


def test_jpeg_with_fill_bytes_and_a_trailer():
    data = by_pillow(COLOUR, "JPEG")
    assert_reads(data[:2] + b"\xff\xff" + data[2:] + b"a motion photo's video", decoded(data))


def test_cmyk_jpeg():
    data = by_pillow(Image.new("CMYK", (8, 8), (0, 102, 255, 51)), "JPEG", quality=100)
    assert_allclose(read(data)[0, 0], [204, 122.4, 0], atol=1)


def test_a_gain_map_is_not_a_frame(rgbconv):
    data = by_pillow(COLOUR, "MPO", save_all=True, append_images=[Image.new("L", (4, 4))])
    assert_reads(data, decoded(by_pillow(COLOUR, "JPEG")))
    assert "frames" not in rgbconv("apply", "image.gif", "-k", "identity").err


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(
    ("colour_type", "samples", "bits"),
    [(0, 1, bits) for bits in (1, 2, 4, 8, 16)]
    + [(*kind, bits) for kind in ((2, 3), (4, 2), (6, 4)) for bits in (8, 16)],
)
def test_png(colour_type, samples, bits, interlaced):
    pixels = deep_noise(11, 13, samples) >> (16 - bits)
    assert_reads_samples(png(pixels, bits, colour_type, interlaced=interlaced), pixels, 2**bits - 1)


@pytest.mark.parametrize(
    ("samples", "bits"), [(1, 1), (1, 2), (1, 4), (1, 8), (1, 16), (3, 8), (3, 16)]
)
@pytest.mark.parametrize("level", [0, 1])
def test_png_with_one_transparent_colour(samples, bits, level):
    pixels, white = deep_noise(11, 13, samples) >> (16 - bits), 2**bits - 1
    pixels[0, :2] = [[level], [1 - level]]
    data = png(pixels, bits, samples - 1, tRNS=pixels[0, 0].astype(">u2").tobytes())
    assert_reads(data, pixels, white, (pixels != level).any(2, keepdims=True) * white)


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_palette_png(bits):
    indices, palette = noise(11, 13, 1) >> (8 - bits), noise(2**bits, 3)
    colour = palette[indices[..., 0]]
    assert_reads(png(indices, bits, 3, PLTE=palette.tobytes()), colour)
    data = png(indices, bits, 3, PLTE=palette.tobytes(), tRNS=b"\x40")
    assert_reads(data, colour, alpha=np.where(indices, 255, 64))


def test_png_with_megabytes_of_metadata():
    assert_reads(png(COLOUR, 8, 2, zTXt=b"history\0\0" + zlib.compress(b"x" * 3_000_000)), COLOUR)


def test_16_bit_animated_png_is_its_first_picture():
    control = struct.pack(">5I2H2B", 0, 13, 11, 0, 0, 1, 1, 0, 0)
    assert_reads(png(DEEP, 16, 2, acTL=struct.pack(">II", 1, 0), fcTL=control), DEEP, 65535)


@pytest.mark.parametrize(
    ("format", "samples", "settings"),
    [
        ("WEBP", 3, {"lossless": True}),
        ("WEBP", 4, {"lossless": True, "exact": True}),
        ("BMP", 1, {}),
        ("BMP", 3, {}),
        ("QOI", 4, {}),
        ("TIFF", 3, {"compression": "tiff_lzw"}),
        ("TIFF", 2, {"compression": "tiff_lzw"}),
        ("TIFF", 4, {"compression": "packbits"}),
    ],
)
def test_lossless_formats(format, samples, settings):
    pixels = noise(11, 13, samples)
    assert_reads_samples(by_pillow(pixels.squeeze(), format, **settings), pixels, 255)


@pytest.mark.parametrize("format", ["WEBP", "AVIF"])
def test_lossy_formats(format):
    data = by_pillow(Image.new("RGBA", (16, 16), (200, 100, 50, 128)), format, quality=100)
    assert_allclose(read(data)[5, 5], [200, 100, 50], atol=2)
    assert_allclose(read(data, alpha="black")[5, 5], [100, 50, 25], atol=2)


@pytest.mark.parametrize("format", ["GIF", "BMP", "TIFF"])
def test_palettes_give_colours_not_indices(format):
    indices, palette = noise(11, 13) % 16, noise(16, 3)
    image = Image.fromarray(indices)
    image.putpalette(palette.tobytes())
    assert_reads(by_pillow(image, format), palette[indices])
    if format == "GIF":
        data = by_pillow(image, format, transparency=3)
        assert_reads(data, palette[indices], alpha=(indices != 3)[..., None] * 255)


@pytest.mark.parametrize("name", ["rgba10.avif", "rgba10.heic"])
def test_ten_bits(name):
    pixels = TEN_BIT_BLOCKS.repeat(8, 0).repeat(8, 1)
    assert_reads_samples((DATA / name).read_bytes(), pixels, 1023)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float16", "float32", "float64"])
@pytest.mark.parametrize("samples", [1, 2, 3, 4])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"planar": True},
        {"compression": "zlib", "tile": (16, 16), "byteorder": ">"},
        {"compression": "lzma"},
        {"compression": "zstd", "planar": True},
        {"compression": "lzw", "planar": True, "predictor": True},
        {"bigtiff": True, "byteorder": ">"},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_tiff(dtype, samples, settings):
    white = {"uint8": 255, "uint16": 65535}.get(dtype, 1)
    pixels = (deep_noise(11, 13, samples) / 65535 * white).astype(dtype)
    assert_reads_samples(tiff(pixels, **settings), pixels.astype(float), white)


def test_16_bit_lzw_tiff():
    assert_reads(cv2.imencode(".tif", DEEP[..., ::-1])[1].tobytes(), DEEP, 65535)


def test_float_tiff_is_not_clipped():
    pixels = np.array([[[-3.5], [1e6]]], np.float32)
    assert_array_equal(read(tiff(pixels), values="unit"), pixels)


@pytest.mark.parametrize(("pixels", "white"), [(COLOUR, 255), (DEEP, 65535), (COLOUR > 99, 1)])
def test_white_is_zero_tiff(pixels, white):
    assert_reads(tiff(pixels[..., :1], photometric="miniswhite"), white - pixels[..., :1], white)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_premultiplied_tiff(dtype):
    fifth = np.iinfo(dtype).max // 5
    data = tiff(np.full((2, 2, 4), [10, 20, 30, fifth], dtype), extrasamples=["assocalpha"])
    assert_array_equal(read(data)[0, 0], [50, 100, 150])


@pytest.mark.parametrize("pixels", [noise(4, 5, 4), deep_noise(4, 5, 4)])
def test_an_unspecified_tiff_sample_is_not_alpha(pixels):
    data = tiff(pixels, extrasamples=["unspecified"])
    assert_reads(data, pixels, np.iinfo(pixels.dtype).max)


@pytest.mark.parametrize("maximum", [1, 100, 255, 1023, 65535])
@pytest.mark.parametrize(("kind", "samples"), [(2, 1), (3, 3), (5, 1), (6, 3)])
def test_pnm(kind, samples, maximum):
    pixels = deep_noise(3, 5, samples).astype(int) % (maximum + 1)
    text = " ".join(map(str, pixels.ravel())).encode()
    body = text if kind < 4 else pixels.astype("u1" if maximum < 256 else ">u2").tobytes()
    assert_reads(b"P%d\n# a comment\n5 3\n%d\n" % (kind, maximum) + body, pixels, maximum)


def test_pbm_has_black_as_one():
    for data in (b"P1\n3 1\n1 0 1\n", b"P4\n3 1\n\xa0"):
        assert read(data, values="unit").ravel().tolist() == [0, 1, 0]


@pytest.mark.parametrize(("scale", "dtype"), [(b"-1.0", "<f4"), (b"1.0", ">f4")])
def test_pfm_rows_run_upwards(scale, dtype):
    data = b"Pf\n1 2\n%b\n" % scale + np.array([0.25, 7], dtype).tobytes()
    assert read(data).ravel().tolist() == [7, 0.25]


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), (">u2", 65535), ("f2", 1), ("f8", 1)])
def test_npy(dtype, white):
    planes = COLOUR.transpose(2, 0, 1).astype(dtype)
    for array in (planes, np.asfortranarray(planes), planes[None]):
        assert_allclose(read(npy(array), values="unit"), COLOUR / white, rtol=1e-6)
    assert_array_equal(read(npy(planes[0])), COLOUR[..., :1])


def test_npy_that_looks_channels_last():
    with pytest.raises(InputError, match="input_layout='hwc'"):
        read(npy(COLOUR))
    assert_array_equal(read(npy(COLOUR), input_layout="hwc"), COLOUR)
    assert read(npy(COLOUR), input_layout="chw").shape == (13, 3, 11)


def test_npy_of_other_integers_is_used_as_stored():
    for values in ("raw", "unit"):
        assert read(npy(np.array([[-5, 300]])), values=values).ravel().tolist() == [-5, 300]


def turned_ten_bit_avif(code):
    if not cv2.haveImageWriter(".avif"):
        pytest.skip("OpenCV writes no AVIF on Windows, so the file cannot be made")
    pixels = DEEP >> 6
    settings = [cv2.IMWRITE_AVIF_DEPTH, 10, cv2.IMWRITE_AVIF_SPEED, 10]
    tags = [np.frombuffer(exif(code)[6:], np.uint8)]
    _, data = cv2.imencodeWithMetadata(".avif", pixels, [cv2.IMAGE_METADATA_EXIF], tags, settings)
    return data.tobytes()


def turned_heic(code):
    """Change the sample's turn and mirror. A box that is not wanted does nothing, or is renamed."""
    turns = {3: 2, 5: 3, 6: 3, 7: 3, 8: 1}.get(code, 0)
    mirror = {2: b"imir\1", 4: b"imir\0", 5: b"imir\1", 7: b"imir\0"}.get(code, b"free\0")
    return EACH["heic"].replace(b"irot\3", b"irot%c" % turns).replace(b"imir\0", mirror)


TURNED = {
    "jpeg": lambda code: by_pillow(COLOUR, "JPEG", exif=exif(code)),
    "cmyk jpeg": lambda code: by_pillow(
        Image.fromarray(COLOUR).convert("CMYK"), "JPEG", exif=exif(code)
    ),
    "png": lambda code: png(COLOUR, 8, 2, eXIf=exif(code)[6:]),
    "16-bit png": lambda code: png(DEEP, 16, 2, eXIf=exif(code)[6:]),
    "16-bit png, tag last": lambda code: (
        png(DEEP, 16, 2)[:-12] + chunk(b"eXIf", exif(code)[6:]) + chunk(b"IEND", b"")
    ),
    "webp": lambda code: by_pillow(COLOUR, "WEBP", exif=exif(code)),
    "avif": lambda code: by_pillow(COLOUR, "AVIF", exif=exif(code), speed=10),
    "10-bit avif": turned_ten_bit_avif,
    "heic": turned_heic,
    "tiff": lambda code: tiff(COLOUR, orientation=code),
    "grey tiff": lambda code: tiff(COLOUR[..., :1], orientation=code),
    "deflate tiff": lambda code: tiff(COLOUR, orientation=code, compression="zlib"),
    "16-bit tiff": lambda code: tiff(DEEP, orientation=code),
    "float tiff": lambda code: tiff(DEEP.astype(np.float32), orientation=code),
    "planar tiff": lambda code: tiff(DEEP, orientation=code, planar=True),
}


@pytest.mark.parametrize("kind", TURNED)
def test_orientation(kind):
    stored = read(TURNED[kind](1))
    for code, upright in UPRIGHT.items():
        data = TURNED[kind](code)
        assert_array_equal(read(data), upright(stored), f"orientation {code}")
        assert_array_equal(read(data, ignore_orientation=True), stored, f"orientation {code}")


def test_heic_colours():
    red = np.array([[0, 50, 100], [150, 200, 250]])
    stored = read(EACH["heic"], ignore_orientation=True)
    assert_array_equal(stored[::8, ::8], np.dstack([red, red // 2, 255 - red]))


@pytest.mark.parametrize("kind", ["jpeg", "png", "tiff", "16-bit tiff", "planar tiff"])
@pytest.mark.parametrize("code", [0, 9])
def test_a_meaningless_orientation_is_ignored(rgbconv, kind, code):
    assert_array_equal(read(TURNED[kind](code)), read(TURNED[kind](1)))
    shapes = rgbconv("shapes", "--input", "image.gif", "-k", "green", "--json")
    assert shapes.record["layers"][0]["output_shape"] == [1, 9, 11]


def test_the_orientation_is_found_in_a_list_of_tags_that_is_cut_short():
    announces_nine_tags = b"Exif\0\0II*\0" + struct.pack("<IHHHII", 8, 9, 274, 3, 1, 6)
    assert read(by_pillow(COLOUR, "JPEG", exif=announces_nine_tags)).shape == (13, 11, 3)


def test_broken_exif_leaves_the_photo_as_stored():
    data = by_pillow(COLOUR, "JPEG", exif=b"Exif\0\0not a TIFF header")
    assert_reads(data, decoded(by_pillow(COLOUR, "JPEG")))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", EACH)
def test_truncated_files_are_refused(kind):
    data = EACH[kind]
    assert read(data).size
    for share in (0.3, 0.6, 0.9):
        with pytest.raises(InputError, match="truncated"):
            read(data[: int(len(data) * share)])


def test_a_jpeg_with_a_hole_is_refused_but_one_with_stray_bytes_is_read():
    data = Path(PHOTO).read_bytes()
    with pytest.raises(InputError, match="damaged"):
        read(data[: len(data) // 2] + data[-2:])
    assert (read(data[:-2] + bytes(40) + data[-2:]) == read(data)).all()


def test_a_png_with_a_wrong_checksum_is_refused():
    data = bytearray(png(COLOUR, 8, 2))
    data[-13] ^= 1
    with pytest.raises(InputError, match="damaged"):
        read(data)


def test_a_heic_with_a_garbled_item_type_does_not_crash():
    Path("a.heic").write_bytes(EACH["heic"].replace(b"Exif", b"\x9dxif", 1))
    assert in_new_process("apply", "a.heic", "-k", "green").returncode in (0, 1)


def test_decoders_keep_their_own_complaints_to_themselves():
    names = [kind for kind in EACH if kind.endswith(("tiff", "png", "jpeg"))]
    for name in names:
        Path(name).write_bytes(EACH[name][:150])
    run = in_new_process("apply", *names, "-k", "green", "--quiet", text=True)
    assert run.returncode == 1
    unindented = [line for line in run.stderr.splitlines() if not line.startswith(" ")]
    assert [line for line in unindented if not line.startswith("error: ")] == []


REFUSED = {
    "empty": b"",
    "not an image": b"hello, world",
    "camera raw file": tiff(COLOUR, extratags=[(50706, "B", 4, (1, 4, 0, 0))]),
    "a camera raw": b"II*\0\x10\0\0\0CR\x02\0",
    "JPEG XL": b"\xff\x0a\0\0",
    "JPEG 2000": b"\0\0\0\x0cjP  \r\n\x87\n",
    "PDF": b"%PDF-1.7",
    "SVG": b"<svg/>",
    "Git LFS": b"version https://git-lfs.github.com/spec/v1",
    "Xcode": b"\x89PNG\r\n\x1a\n" + chunk(b"CgBI", b"\0" * 4) + EACH["png"][8:],
    "12-bit JPEG": by_pillow(COLOUR, "JPEG").replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c"),
    "rare kind .Unsupported BMP compression": EACH["bmp"][:30] + b"\4" + EACH["bmp"][31:],
    "CIELAB": tiff(COLOUR, photometric="cielab"),
    "complex numbers": tiff(DEEP.astype(np.complex64)),
    "compression JBIG": retagged(tiff(COLOUR), Compression=34661),
    "above the PNM maximum": b"P2 1 1 9 10",
    "no pixels": b"P5 0 4 255\n",
    "holds object": npy(np.array([[{}]])),
    "holds complex": npy(np.ones((2, 2), complex)),
    "Give one image": npy(np.ones((2, 3, 4, 4))),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_other_kinds_are_refused_with_their_cause(cause):
    with pytest.raises(InputError, match=cause):
        read(REFUSED[cause])


def cut(data):
    """Remove half of the last scan, but let the file end properly."""
    scan = data.rindex(b"\xff\xda")
    return data[: (scan + len(data)) // 2] + data[-2:]


def with_stray_bytes(data):
    return data.replace(b"\xff\xdb", b"\1\2\xff\xdb", 1)


@pytest.mark.parametrize("has_strict_decoder", [True, False])
@pytest.mark.parametrize("stray", [bytes, with_stray_bytes])
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("settings", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_is_refused_only_if_data_is_lost(
    monkeypatch, has_strict_decoder, stray, mode, settings
):
    if not has_strict_decoder:
        monkeypatch.setattr("rgbconv_cli.images.read.jpeg.simplejpeg", None)
    data = by_pillow(Image.fromarray(noise(90, 70, 3)).convert(mode), "JPEG", **settings)
    assert_array_equal(read(stray(data)), decoded(data, "L" if mode == "L" else "RGB"))
    with pytest.raises(InputError, match="damaged"):
        read(stray(cut(data)))


def test_a_jpeg_that_lost_whole_restart_intervals_is_refused():
    data = by_pillow(noise(90, 70, 3), "JPEG", restart_marker_rows=1)
    with pytest.raises(InputError, match="damaged"):
        read(with_stray_bytes(data[: data.index(b"\xff\xd1")] + data[data.index(b"\xff\xd3") :]))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "PPM", "BMP", "WEBP", "QOI", "GIF", "TIFF"])
def test_files_piped_one_after_another_are_refused(format):
    with pytest.raises(InputError, match="one after another"):
        read(by_pillow(COLOUR, format) + by_pillow(COLOUR[::-1], format))


def test_a_tiff_colour_map_of_8_bits():
    table = np.zeros((3, 256), np.uint16)
    table[:, 1] = 10, 120, 250
    data = tiff(np.ones((2, 2, 1), np.uint8), photometric="palette", colormap=table)
    assert read(data)[0, 0].tolist() == [10, 120, 250]


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_cmyk_tiff_with_alpha(dtype):
    white = np.iinfo(dtype).max
    inks = np.full((2, 2, 5), np.array([0, 2, 5, 1, 3]) * (white // 5), dtype)
    data = tiff(inks, photometric="separated", extrasamples=[2])
    assert_allclose(read(data)[0, 0] / white, [0.8, 0.48, 0], atol=0.003)


@pytest.mark.parametrize(("mode", "compression"), [("1", "group4"), ("YCbCr", "tiff_lzw")])
def test_tiff_of_scanners(mode, compression):
    data = by_pillow(Image.fromarray(COLOUR).convert(mode), "TIFF", compression=compression)
    expected = decoded(data, "L" if mode == "1" else "RGB")
    assert_array_equal(read(data, values="byte"), expected)


def test_deep_grey_avif_with_alpha():
    pixels = TEN_BIT_BLOCKS[..., [0, 3]].repeat(8, 0).repeat(8, 1)
    assert_reads_samples((DATA / "grey_alpha10.avif").read_bytes(), pixels, 1023)


def test_grey_avif_of_limited_range():
    levels = np.array([[64, 502, 940]], np.uint16).repeat(16, 0).repeat(16, 1)
    data = imagecodecs.avif_encode(levels, 100, bitspersample=10)
    flag = data.index(b"nclx") + 10
    limited = data[:flag] + b"\0" + data[flag + 1 :]
    assert_allclose(read(limited, values="unit")[0, ::16, 0], [0, 0.5, 1], atol=0.002)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_xmp_does_not_turn_a_picture(format):
    xmp, text = b'<rdf:Description tiff:Orientation="6"/>', PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp.decode())
    data = by_pillow(COLOUR, format, xmp=xmp, pnginfo=text, tiffinfo={700: xmp})
    assert xmp in data and read(data).shape == COLOUR.shape


def test_a_deep_png_with_a_huge_text_chunk():
    assert_reads(png(DEEP, 16, 2, tEXt=b"history\0" + b"x" * 9_000_000), DEEP, 65535)


def test_a_png_over_a_million_pixels_wide():
    assert read(png(np.ones((1, 1_000_001, 1), np.uint8), 8, 0)).sum() == 1_000_001


@pytest.mark.parametrize(("name", "unneeded"), [("a.jpg", "imagecodecs"), ("a.png", "simplejpeg")])
def test_a_plain_file_loads_only_its_own_decoder(name, unneeded):
    script = "import sys, rgbconv_cli.cli.main as cli; cli.run(sys.argv[1:]); print(*sys.modules)"
    arguments = ["apply", save_image(name, COLOUR, dpi=(300, 150)), "-k", "sharpen", "-o", "b.png"]
    loaded = subprocess.check_output([sys.executable, "-c", script, *arguments, "-q"], text=True)
    assert Path("b.png").exists()
    assert not {"PIL", "tifffile", "pillow_heif", unneeded} & set(loaded.split())
    other_writers = ("write.jpeg_bands", "write.tiff_bands", "write.webp_and_gif", "write.icc")
    assert not any(writer in loaded for writer in other_writers)
