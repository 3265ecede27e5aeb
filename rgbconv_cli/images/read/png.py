"""PNG of every colour type and depth."""

import io
import re
import zlib
from typing import IO

import numpy as np
from isal import isal_zlib

from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.images.read.common import (
    Check,
    all_bytes,
    decode_deep,
    described,
    from_pillow,
    open_with_pillow,
)

_EXIF_TEXT = (b"Raw profile type exif\0", b"exif\0")  # Where older programs keep the orientation.
_XMP_TEXT = b"XML:com.adobe.xmp\0"
_LARGEST_UNPACKED = 64 << 20


def read_png(file: IO[bytes], check: Check) -> Picture:
    header = file.read(26)
    if header[12:16] == b"IHDR" and len(header) == 26:  # Before a huge file is read in.
        channels = 3 if header[25] & 2 else 1
        check((channels, int.from_bytes(header[20:24]), int.from_bytes(header[16:20])))
    data, profile, xmp = _without_bulky_chunks(all_bytes(file))
    picture = _decode(data, check)
    return picture._replace(profile=profile, metadata=picture.metadata._replace(xmp=xmp))


def _without_bulky_chunks(data: bytes) -> tuple[bytes, bytes | None, bytes | None]:
    """The file without its text, and apart from it, its colour profile and its XMP.

    Editors leave megabytes of history there, and Pillow's limit on that is the whole process's.
    """
    kept, profile, xmp, start, at, view = [], None, None, 0, 8, memoryview(data)
    while (kind := data[at + 4 : at + 8]) != b"IEND":
        end = at + 12 + int.from_bytes(data[at : at + 4])
        if end > len(data):
            raise ValueError("it ends early")
        # Decoding alone overlooks bad checksums and a lost end.
        if isal_zlib.crc32(view[at + 4 : end - 4]) != int.from_bytes(view[end - 4 : end]):
            raise ValueError(f"bad checksum in a {kind.decode('ascii', 'replace')} chunk")
        is_text = kind in (b"tEXt", b"zTXt", b"iTXt") and not data.startswith(_EXIF_TEXT, at + 8)
        if kind == b"iCCP":
            profile = _unpacked(data[at + 8 : end - 4].partition(b"\0")[2][1:])
        elif kind == b"iTXt" and data.startswith(_XMP_TEXT, at + 8):
            rest = data[at + 8 + len(_XMP_TEXT) : end - 4]  # A flag, a method and two names first.
            text = rest[2:].split(b"\0", 2)[-1]
            xmp = _unpacked(text) if rest.startswith(b"\1") else text
        if is_text or kind == b"iCCP":
            kept.append(data[start:at])
            start = end
        at = end
    return b"".join([*kept, data[start:]]), profile, xmp


def _unpacked(packed: bytes) -> bytes | None:
    try:
        return zlib.decompressobj().decompress(packed, _LARGEST_UNPACKED)
    except zlib.error:  # Viewers show a picture with broken metadata.
        return None


def _decode(data: bytes, check: Check) -> Picture:
    file = io.BytesIO(data)
    image = open_with_pillow("Png", file, check)
    bits, colour_type = data[24:26]
    key = image.info.get("transparency")
    if bits < 8 and colour_type == 0:
        # Pillow widens the pixels to 8 bits, but not always the transparent value.
        white = 2**bits - 1
        if key is not None and key <= white:
            image.info["transparency"] = key * 255 // white
        return from_pillow(image)._replace(stored_white=white)
    if bits <= 8:
        return from_pillow(image)
    if image.is_animated or "loop" in image.info:
        # OpenCV garbles 16-bit animations. Without this chunk, the file is its first picture.
        start = data.index(b"acTL") - 4
        data = data[:start] + data[start + 20 :]
    pixels = decode_deep(data, np.uint16)
    if colour_type == 4:
        pixels = pixels[..., [0, -1]]
    elif colour_type == 0 and key is not None:
        pixels = np.dstack([pixels[..., :1], (pixels[..., :1] != key) * np.uint16(65535)])
    # Pillow decodes the whole image to look for late metadata, so ask only if there is some.
    return described(image, pixels, 65535, may_turn=bool(re.search(b"eXIf|[tzi][ET]Xt", data)))
