"""JPEG. libjpeg fills in lost data with no more than a warning, which most libraries drop."""

import re
import struct
from itertools import pairwise
from typing import IO, Any, NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.common import (
    Check,
    all_bytes,
    described,
    several_in_a_row,
    still,
    unreadable,
)

try:
    import simplejpeg
except ImportError:  # It has no wheel for the newest Python.
    simplejpeg = None

_SPACES = {1: "GRAY", 3: "RGB", 4: "CMYK"}  # By the number of channels.
_LOSSES = "premature end|bad .* code|instead of RST"
_AFTER_DATA = rb"\xff[\xd0-\xd7\xd9\xda\xc4]"  # A restart, the end, or the next scan's header.
_NOISE = bytes(range(37, 250, 3))
_ARITHMETIC_FRAME = rb"\xff[\xc9\xca]\0[\x0b\x11\x14]\x08"
# The header of an 8-bit grey or colour file whose only metadata is JFIF's resolution.
_PLAIN_HEADER = rb"""(?xs)
    \xff\xd8 (?: \xff\xe0\0\x10 JFIF\0 .. (?P<resolution> .{5}) .. )?
    (?: (?!\xff[\xe0-\xef]) . )*?  \xff[\xc0\xc2]\0[\x0b\x11]\x08 (?P<frame> .{4}[\x01\x03])
    (?: (?!\xff[\xe0-\xef]) . )*?  \xff\xda\0[\x08\x0c]
"""


class _Header(NamedTuple):
    height: int
    width: int
    channels: int
    length: int  # In bytes.
    info: dict[str, Any]  # Under Pillow's keys.


@still
def read_jpeg(file: IO[bytes], check: Check) -> Picture:
    header = _plain_header(file) or _any_header(file)
    check((min(header.channels, 3), header.height, header.width))
    data = all_bytes(file)
    if not (end := re.compile(rb"\xff\xd9").search(data, header.length)):
        raise ValueError("it ends early")
    _refuse_more_after_it(header, data[end.end() : end.end() + (1 << 18)])
    pixels = _decode(data, slice(header.length, end.end()), _SPACES[header.channels])
    if header.channels == 4:
        from PIL import Image

        inks = Image.frombytes("CMYK", pixels.shape[1::-1], pixels.tobytes(), "raw", "CMYK;I")
        pixels = np.asarray(inks.convert("RGB"))
    return described(pixels, 255, header.info)


def _plain_header(file: IO[bytes]) -> _Header | None:
    """Loading Pillow would take longer than decoding a small file does."""
    if not (found := re.match(_PLAIN_HEADER, file.read(2048))):
        return None
    height, width, channels = struct.unpack(">2HB", found["frame"])
    unit, *density = struct.unpack(">B2H", found["resolution"] or bytes(5))
    per_inch = {1: 1, 2: 2.54}.get(unit)
    info = {"dpi": [dots * per_inch for dots in density]} if per_inch else {}
    return _Header(height, width, channels, found.end(), info)


def _any_header(file: IO[bytes]) -> _Header:
    from rgbconv_cli.images.read.pillow import open_with_pillow

    try:
        image = open_with_pillow("Jpeg", file)
    except SyntaxError as error:
        if str(error).startswith("cannot handle"):
            raise unreadable(f"a {str(error).split()[2]} JPEG") from None
        raise
    return _Header(image.height, image.width, image.layers, file.tell(), image.info)


def _refuse_more_after_it(header: _Header, rest: bytes) -> None:
    """A gain map or a preview is announced in the header, or is of another size."""
    is_announced = "mp" in header.info or b"Container" in header.info.get("xmp", b"")
    frame = struct.pack(">B2H", 8, header.height, header.width)
    if rest.startswith(b"\xff\xd8\xff") and frame in rest and not is_announced:
        raise several_in_a_row()


def _decode(data: bytes, scans: slice, space: str) -> Array:
    if simplejpeg:
        try:
            return np.asarray(simplejpeg.decode_jpeg(data, space))
        except ValueError as complaint:
            # It stops at the first complaint, which may be of stray bytes or unusual sampling.
            if re.search(_LOSSES, str(complaint), re.IGNORECASE):
                raise
    import imagecodecs

    pixels = imagecodecs.jpeg8_decode(data, outcolorspace=space)
    head, body = data[: scans.start], data[scans]
    restarts = [marker[1] for marker in re.findall(rb"\xff[\xd0-\xd7\xda]", body)]
    if any(0xDA not in pair and (pair[1] - pair[0]) % 8 != 1 for pair in pairwise(restarts)):
        raise ValueError("part of its data is missing")
    # Noise after whole data is passed over, but after cut data it is taken for pixels.
    padded = re.sub(_AFTER_DATA, lambda marker: _NOISE + marker[0], body)
    reads_past_its_end = re.search(_ARITHMETIC_FRAME, head)
    if not reads_past_its_end and not np.array_equal(
        pixels, imagecodecs.jpeg8_decode(head + padded, outcolorspace=space)
    ):
        raise ValueError("part of its data is missing")
    return np.atleast_3d(pixels)
