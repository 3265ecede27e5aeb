"""AVIF and HEIC, which share a container."""

import re
from typing import IO

import numpy as np

from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.images.read.common import (
    FIRST_FRAME,
    Check,
    all_bytes,
    decode_deep,
    described,
    from_pillow,
    metadata_of,
    open_with_pillow,
    straighten,
    unreadable,
)
from rgbconv_cli.images.read.orientation import turn_back

_HEADER_BYTES = 1 << 20  # The boxes that describe the picture come first.


def read_avif(file: IO[bytes], check: Check) -> Picture:
    image = open_with_pillow("Avif", file, check)
    data = all_bytes(file)
    # The third byte of an av1C box has flags for more than 8 bits, for 12, and for grey.
    flags = [box[1][0] for box in re.finditer(rb"av1C\x81.(.)", data[:_HEADER_BYTES], re.DOTALL)]
    if not any(flag & 0x40 for flag in flags):
        return from_pillow(image)
    if image.has_transparency_data and all(flag & 0x10 for flag in flags):
        raise unreadable("a grey AVIF with alpha and more than 8 bits")
    pixels = decode_deep(data, None)
    deepest = 4095 if any(flag & 0x20 for flag in flags) else 1023
    return described(image, pixels, 255 if pixels.dtype == np.uint8 else deepest)


def read_heic(file: IO[bytes], check: Check) -> Picture:
    import pi_heif

    header = file.read(_HEADER_BYTES)
    _check_item_names(header)
    orientation = _container_orientation(header)
    file.seek(0)
    image = pi_heif.open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    check((1 if image.mode[0] in "LI" else 3, image.size[1], image.size[0]))
    # A copy, because the library frees its pixels with the image, whatever still points at them.
    pixels = np.atleast_3d(np.array(image))[:, : image.size[0]]
    pixels = turn_back(pixels, orientation)  # The decoder has turned it.
    white = 2 ** image.info["bit_depth"] - 1
    return Picture(
        straighten(pixels, white) if image.premultiplied_alpha else pixels,
        white,
        has_alpha=pixels.shape[2] in (2, 4),
        orientation=orientation,
        profile=image.info.get("icc_profile"),
        metadata=metadata_of(image.info),
        notes=FIRST_FRAME if len(image) > 1 else (),
    )


def _check_item_names(header: bytes) -> None:
    """pi-heif ends the whole process if an item's type is not UTF-8."""
    for box in re.finditer(rb"\0\0(..)infe(?:\x02.{7}|\x03.{9})", header, re.DOTALL):
        header[box.end() : box.start() + int.from_bytes(box[1])].decode()


def _container_orientation(header: bytes) -> int:
    """HEIC's quarter turns to the left and its mirror, as an EXIF code. Its EXIF has no say."""
    turned, mirrored = (
        re.search(rb"\0\0\0\x09%b(.)" % box, header, re.DOTALL) for box in (b"irot", b"imir")
    )
    turns = turned[1][0] if turned else 0
    if not mirrored:
        return (1, 8, 3, 6)[turns % 4]
    return (4, 5, 2, 7)[(turns + 2 * mirrored[1][0]) % 4]
