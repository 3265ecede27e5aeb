"""What a PNG's chunks say about its picture.

A damaged chunk is passed over, since viewers show such a picture all the same.
"""

import struct
import zlib
from contextlib import suppress

from rgbconv_cli.images import exif, photoshop
from rgbconv_cli.images import png_chunks as png
from rgbconv_cli.images.metadata import (
    CodePoints,
    ColourSpace,
    Metadata,
    Resolution,
    stated_resolution,
)
from rgbconv_cli.images.png_chunks import Chunk

_DAMAGE = (ValueError, zlib.error, struct.error)
_LARGEST_UNPACKED = 64 << 20  # Bytes of one chunk. A small one could unpack to gigabytes.
_METRES_PER_INCH = 0.0254
_LOWEST_USUAL_DPI = 10  # Below this, a match with a whole number is more likely to be chance.
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_COLOUR_CHUNKS = (b"cICP", b"sRGB", b"gAMA", b"cHRM")
# The field of `Metadata` for each keyword of a text chunk.
_FIELDS = {
    png.XMP_KEYWORD: "xmp",
    b"exif": "exif",
    b"Raw profile type exif": "exif",
    png.IPTC_KEYWORD: "iptc",
}


def profile_in(chunks: list[Chunk]) -> bytes | None:
    """Find the ICC profile."""
    for kind, body, _ in chunks:
        if kind == b"iCCP":
            with suppress(*_DAMAGE):
                _, after_name = bytes(body).split(b"\0", 1)
                return _unpacked(after_name[1:])
    return None


def metadata_in(chunks: list[Chunk]) -> Metadata:
    """Find the EXIF, XMP, IPTC, resolution and colour space."""
    found: dict[str, bytes] = {}
    resolution = None
    colour_space = ColourSpace()
    for kind, body, _ in chunks:
        if kind == b"IDAT":
            continue
        with suppress(*_DAMAGE):
            if kind == b"eXIf":
                found["exif"] = bytes(body)
            elif kind == b"pHYs":
                across, down, unit = struct.unpack(">IIB", body)
                if unit == png.PER_METRE:
                    resolution = _resolution(across, down)
            elif kind in _COLOUR_CHUNKS:
                colour_space = _with_colour_chunk(colour_space, kind, body)
            elif kind in _TEXT_CHUNKS:
                keyword, rest = bytes(body).split(b"\0", 1)
                if keyword in _FIELDS and _FIELDS[keyword] not in found:
                    found[_FIELDS[keyword]] = _text(kind, keyword, rest)
    iptc = found.get("iptc", b"")
    return Metadata(
        exif=found.get("exif", b"").removeprefix(exif.PREFIX) or None,
        xmp=found.get("xmp"),
        resolution=resolution,
        # Some programs store the records alone, and others put them into Photoshop's block.
        iptc=iptc if iptc.startswith(b"\x1c") else photoshop.iptc_in(iptc),
        colour_space=colour_space,
    )


def _resolution(across: int, down: int) -> Resolution | None:
    """Convert pixels per metre. Most files mean whole pixels per inch, such as 11,811 for 300."""
    per_inch = [round(pixels * _METRES_PER_INCH) for pixels in (across, down)]
    is_whole = [round(pixels / _METRES_PER_INCH) for pixels in per_inch] == [across, down]
    if is_whole and min(per_inch) >= _LOWEST_USUAL_DPI:
        return stated_resolution(per_inch[0], per_inch[1], "inch")
    return stated_resolution(across / 100, down / 100, "cm")


def _with_colour_chunk(known: ColourSpace, kind: bytes, body: memoryview) -> ColourSpace:
    if kind == b"cICP":
        primaries, transfer, _, is_full_range = struct.unpack("BBB?", body)
        return known._replace(code_points=CodePoints(primaries, transfer, is_full_range))
    if kind == b"sRGB":
        (intent,) = struct.unpack("B", body)
        return known._replace(srgb_intent=intent)
    if kind == b"gAMA":
        (gamma,) = struct.unpack(">I", body)
        return known._replace(gamma=gamma / png.FRACTION_UNIT or None)
    coordinates = struct.unpack(">8I", body)
    return known._replace(chromaticities=tuple(value / png.FRACTION_UNIT for value in coordinates))


def _text(kind: bytes, keyword: bytes, after_keyword: bytes) -> bytes:
    """Read the text of a tEXt, zTXt or iTXt chunk."""
    if kind == b"tEXt":
        text = after_keyword
    elif kind == b"zTXt":  # The method of compression comes first.
        text = _unpacked(after_keyword[1:])
    else:  # A flag for compression, its method, a language and a translated keyword come first.
        _, _, text = after_keyword[2:].split(b"\0", 2)
        if after_keyword.startswith(b"\1"):
            text = _unpacked(text)
    if keyword.startswith(b"Raw profile"):  # ImageMagick's form: a name, a length, and hex digits.
        _, _, *lines = text.split()
        return bytes.fromhex(b"".join(lines).decode())
    return text


def _unpacked(compressed: bytes) -> bytes:
    return zlib.decompressobj().decompress(compressed, _LARGEST_UNPACKED)
