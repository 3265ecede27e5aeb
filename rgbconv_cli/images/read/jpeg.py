"""JPEG."""

import re
from typing import IO

import simplejpeg

from rgbconv_cli.engine.picture import Metadata, Picture
from rgbconv_cli.images.read.common import (
    Check,
    all_bytes,
    described,
    from_pillow,
    open_with_pillow,
    unreadable,
)

_METADATA = {0xE1, 0xE2}  # The segments that hold orientation and colour profile.


def read_jpeg(file: IO[bytes], check: Check) -> Picture:
    """Further pictures in the file, such as a phone's gain map, are not frames of the photo."""
    markers, frame = _jpeg_header(file)
    if len(frame) < 6 or frame[0] != 8 or frame[5] not in (1, 3):
        if frame and frame[0] != 8:
            raise unreadable(f"a {frame[0]}-bit JPEG")
        return from_pillow(open_with_pillow("Jpeg", file, check))
    check((frame[5], int.from_bytes(frame[1:3]), int.from_bytes(frame[3:5])))
    try:
        # The same pixels as Pillow's, in a third of the time and with no second copy.
        pixels = simplejpeg.decode_jpeg(all_bytes(file), "GRAY" if frame[5] == 1 else "RGB")
    except ValueError as complaint:
        if re.search("premature end|bad .* code|instead of RST", str(complaint), re.IGNORECASE):
            raise  # Pillow would fill what is lost with grey.
        # Stray bytes or unusual sampling, which simplejpeg is too strict for.
        return from_pillow(open_with_pillow("Jpeg", file, check))
    if markers.keys() & _METADATA:
        return described(open_with_pillow("Jpeg", file, check), pixels, 255)
    return Picture(pixels, 255, metadata=Metadata(dpi=_density(markers.get(0xE0, b""))))


def _density(jfif: bytes) -> tuple[float, float] | None:
    """Its unit is none, inches or centimetres."""
    if not jfif.startswith(b"JFIF\0") or jfif[7:8] not in (b"\1", b"\2"):
        return None
    per_inch = 1 if jfif[7] == 1 else 2.54
    return int.from_bytes(jfif[8:10]) * per_inch, int.from_bytes(jfif[10:12]) * per_inch


def _jpeg_header(file: IO[bytes]) -> tuple[dict[int, bytes], bytes]:
    """The segments before the pixels; and the frame's bits, height, width and channels."""
    markers: dict[int, bytes] = {}
    frame = b""
    file.seek(2)
    while len(head := file.read(4)) == 4 and head[0] == 0xFF and head[1] != 0xDA:
        if head[1] == 0xFF:  # A fill byte.
            file.seek(-3, 1)
            continue
        body = file.read(max(int.from_bytes(head[2:]) - 2, 0))
        markers.setdefault(head[1], body)
        if not frame and head[1] >> 4 == 0xC and head[1] not in (0xC4, 0xC8, 0xCC):
            frame = body
    return markers, frame if head[1:2] == b"\xda" else b""
