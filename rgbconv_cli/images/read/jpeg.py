"""JPEG. libjpeg fills in lost data with no more than a warning, which most libraries drop."""

import re
from itertools import pairwise
from typing import IO, Any

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.images.read.common import (
    Check,
    all_bytes,
    described,
    several_in_a_row,
    unreadable,
)
from rgbconv_cli.images.read.pillow import check_size, from_pillow, open_with_pillow

try:
    import simplejpeg
except ImportError:  # It has no wheel for the newest Python.
    simplejpeg = None

_SPACES = {"L": "GRAY", "RGB": "RGB", "CMYK": "CMYK"}
_LOSSES = "premature end|bad .* code|instead of RST"
_AFTER_DATA = rb"\xff[\xd0-\xd7\xd9\xda\xc4]"  # A restart, the end, or the next scan's header.
_NOISE = bytes(range(37, 250, 3))


def read_jpeg(file: IO[bytes], check: Check) -> Picture:
    try:
        image = open_with_pillow("Jpeg", file)
    except SyntaxError as error:
        if str(error).startswith("cannot handle"):
            raise unreadable(f"a {str(error).split()[2]} JPEG") from None
        raise
    check_size(image, check)
    start, data = file.tell(), all_bytes(file)
    if not (end := re.compile(rb"\xff\xd9").search(data, start)):
        raise ValueError("it ends early")
    _refuse_more_after_it(image, data[end.end() : end.end() + (1 << 18)])
    pixels = _decode(data, slice(start, end.end()), _SPACES[image.mode])
    if image.mode != "CMYK":
        return described(pixels, 255, image.info)
    from PIL import Image

    inks = Image.frombytes("CMYK", image.size, pixels.tobytes(), "raw", "CMYK;I")
    return described(from_pillow(inks).pixels, 255, image.info)


def _refuse_more_after_it(image: Any, rest: bytes) -> None:
    """A gain map or a preview is announced in the header, or is of another size."""
    is_announced = "mp" in image.info or b"Container" in image.info.get("xmp", b"")
    size = image.height.to_bytes(2) + image.width.to_bytes(2)
    if rest.startswith(b"\xff\xd8\xff") and b"\x08" + size in rest and not is_announced:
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
    is_arithmetic = re.search(
        rb"\xff[\xc9\xca]\0[\x0b\x11\x14]\x08", head
    )  # It reads past its end.
    if not is_arithmetic and not np.array_equal(
        pixels, imagecodecs.jpeg8_decode(head + padded, outcolorspace=space)
    ):
        raise ValueError("part of its data is missing")
    return np.atleast_3d(pixels)
