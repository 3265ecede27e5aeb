"""`--keep-metadata` on a camera's file: the tags stay as they are, apart from a few."""

import io
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
import tifffile
from PIL import Image, IptcImagePlugin, TiffImagePlugin

from rgbconv_cli import apply
from rgbconv_cli.images.metadata import Metadata
from rgbconv_cli.images.write.tiff_exif import add_exif_and_iptc

from image_files import by_pillow
from support import noise

FORMATS = ["jpg", "png", "webp", "tiff"]
CAMERA, GPS, INTEROPERABILITY, MAKER_NOTE = 0x8769, 0x8825, 0xA005, 0x927C
BYTE, TEXT, SHORT, LONG, RATIONAL, UNDEFINED, SIGNED_RATIONAL = 1, 2, 3, 4, 5, 7, 10
NUMBER_FORMATS = {SHORT: "H", LONG: "I", RATIONAL: "I", SIGNED_RATIONAL: "i"}

# Several of these have values from which their type cannot be guessed.
CAMERA_TAGS = {
    0x829A: (RATIONAL, (10, 1250)),
    0x8832: (LONG, (100,)),
    0x9000: (UNDEFINED, b"0232"),
    0x9101: (UNDEFINED, b"\1\2\3\0"),
    0x9204: (SIGNED_RATIONAL, (0, 3)),
    0x9205: (RATIONAL, (30, 10)),
    MAKER_NOTE: (UNDEFINED, b"a preview of the photo"),
    0xA000: (UNDEFINED, b"0100"),
    0xA001: (SHORT, (1,)),
    0xA002: (LONG, (16,)),
    0xA003: (LONG, (16,)),
    INTEROPERABILITY: {1: (TEXT, b"R98\0"), 2: (UNDEFINED, b"0100")},
    0xA300: (UNDEFINED, b"\3"),
    0xA301: (UNDEFINED, b"\1"),
}
GPS_TAGS = {
    27: (UNDEFINED, b"ASCII\0\0\0GPS"),
    0: (BYTE, b"\2\3\0\0"),
    1: (TEXT, b"N\0"),
    2: (RATIONAL, (48, 1, 51, 1, 3000, 100)),
}
FIRST_TAGS = {
    271: (TEXT, b"Maker\0"),
    274: (SHORT, (1,)),
    282: (RATIONAL, (3000, 10)),
    283: (RATIONAL, (3000, 10)),
    296: (SHORT, (2,)),
    531: (SHORT, (2,)),
    CAMERA: CAMERA_TAGS,
    GPS: GPS_TAGS,
}
IPTC = b"\x1c\2\0\0\2\0\4" + b"\x1c\2\x19\0\5boats" + b"\x1c\2\x78\0\x09A caption"


def tag_list(tags, order, start):
    entries, values = b"", b""
    values_start = start + 2 + 12 * len(tags) + 4
    for number, tag in sorted(tags.items()):
        offset = struct.pack(order + "I", values_start + len(values))
        if isinstance(tag, dict):
            entries += struct.pack(order + "HHI", number, LONG, 1) + offset
            values += tag_list(tag, order, values_start + len(values))
            continue
        kind, data = tag
        count = len(data) // 2 if kind in (RATIONAL, SIGNED_RATIONAL) else len(data)
        if kind in NUMBER_FORMATS:
            data = struct.pack(order + NUMBER_FORMATS[kind] * len(data), *data)
        entries += struct.pack(
            order + "HHI4s", number, kind, count, data if len(data) < 5 else offset
        )
        values += data + bytes(len(data) % 2) if len(data) > 4 else b""
    return struct.pack(order + "H", len(tags)) + entries + bytes(4) + values


def exif_block(order, tags=FIRST_TAGS):
    return (
        (b"II" if order == "<" else b"MM")
        + struct.pack(order + "HI", 42, 8)
        + tag_list(tags, order, 8)
    )


def camera_jpeg(order="<", tags=FIRST_TAGS):
    resources = b"8BIM\4\x0c\0\0" + struct.pack(">I", 11) + b"a thumbnail\0"
    resources += b"8BIM\4\4\0\0" + struct.pack(">I", len(IPTC)) + IPTC + bytes(len(IPTC) % 2)
    body = b"Photoshop 3.0\0" + resources
    segment = b"\xff\xed" + struct.pack(">H", len(body) + 2) + body
    exif = b"Exif\0\0" + exif_block(order, tags)
    Path("in.jpg").write_bytes(by_pillow(noise(16, 16, 3), "JPEG", exif=exif, extra=segment))
    return "in.jpg"


def kept(source, format):
    (result,) = apply(source, "identity", padding="same", keep_metadata=True, output=f"o.{format}")
    assert not result.error
    return result.outputs[0]


def stored_tags(path):
    """Read each tag's type and value with Pillow, by the list that it is in and its number."""
    data = Path(path).read_bytes()
    if not path.endswith("tiff"):
        with Image.open(path) as image:
            data = image.info["exif"].removeprefix(b"Exif\0\0")
    file, found = io.BytesIO(data), {}

    def read_list(name, start):
        tags = TiffImagePlugin.ImageFileDirectory_v2(data[:8])
        file.seek(start or tags.next)
        tags.load(file)
        for number, value in tags.items():
            if number in (CAMERA, GPS, INTEROPERABILITY):
                read_list(number, value)
            else:
                found[name, number] = tags.tagtype[number], repr(value)

    read_list("first", None)
    return found


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("order", "<>")
def test_tags_keep_their_types_and_values(order, format):
    expected = stored_tags(camera_jpeg(order))
    del expected[CAMERA, MAKER_NOTE]
    path = kept("in.jpg", format)
    if format == "tiff":  # Some tags are only for JPEG, and a TIFF has more of its own.
        for_jpeg = {531, 0x9101, 0xA002, 0xA003}
        expected = {
            (name, number): tag
            for (name, number), tag in expected.items()
            if number not in for_jpeg and name != INTEROPERABILITY
        }
        assert expected.items() <= stored_tags(path).items()
    else:
        assert stored_tags(path) == expected
    assert not any(word in Path(path).read_bytes() for word in (b"preview", b"thumbnail"))


@pytest.mark.skipif(not shutil.which("exiftool"), reason="exiftool is not installed")
@pytest.mark.parametrize("format", ["jpg", "tiff"])
def test_exiftool_finds_no_fault(format):
    command = ["exiftool", "-validate", "-warning", "-a", "-s3", kept(camera_jpeg(">"), format)]
    assert subprocess.check_output(command, text=True).strip() == "OK"


@pytest.mark.parametrize("format", ["jpg", "png", "tiff"])
def test_iptc_stays_only_when_asked(format):
    (plain,) = apply(camera_jpeg(), "identity", output=f"plain.{format}")
    assert not any(word in Path(plain.outputs[0]).read_bytes() for word in (b"boats", b"iptc"))
    Path(kept("in.jpg", format)).rename("between")
    with Image.open(kept("between", "jpg")) as image:
        records = IptcImagePlugin.getiptcinfo(image)
    assert (records[2, 25], records[2, 120]) == (b"boats", b"A caption")


def test_a_comment_in_utf16_follows_the_byte_order():
    comment = (UNDEFINED, b"UNICODE\0" + "東京".encode("utf-16-be"))
    source = camera_jpeg(">", {CAMERA: {0x9286: comment}})
    assert "東京".encode("utf-16-be") in Path(kept(source, "jpg")).read_bytes()
    assert "東京".encode("utf-16-le") in Path(kept(source, "tiff")).read_bytes()


@pytest.mark.parametrize("is_big", [False, True])
@pytest.mark.parametrize("order", "<>")
def test_each_page_of_any_tiff_gets_its_own_tags(is_big, order):
    pages = noise(3, 5, 7)
    tifffile.imwrite("a.tif", pages, bigtiff=is_big, byteorder=order, photometric="minisblack")
    metadata = [Metadata(exif_block("<")), Metadata(), Metadata(exif_block(">"), iptc=IPTC)]
    with open("a.tif", "r+b") as file:
        add_exif_and_iptc(file, metadata)
    with tifffile.TiffFile("a.tif") as tiff:
        assert (tiff.asarray() == pages).all()
    with tifffile.TiffFile("a.tif") as tiff:
        assert [page.tags.valueof("Make") for page in tiff.pages] == ["Maker", None, "Maker"]
        assert tiff.pages[2].tags["ExifTag"].value["ExposureTime"] == (10, 1250)


def test_damaged_exif_is_refused_only_if_it_is_to_be_kept():
    exif = b"Exif\0\0" + exif_block("<")[:-40]
    Path("in.jpg").write_bytes(by_pillow(noise(8, 8, 3), "JPEG", exif=exif))
    assert not apply("in.jpg", "identity")[0].error
    error = apply("in.jpg", "identity", keep_metadata=True, output="o.jpg")[0].error
    assert "EXIF data is damaged" in error and "`keep_metadata`" in error
