"""AVIF and HEIC, which share the container HEIF."""

import struct
from functools import cache
from typing import IO, Any

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import InputError
from rgbconv_cli.images.picture import Picture, turn_back
from rgbconv_cli.images.read.alpha import unpremultiply
from rgbconv_cli.images.read.formats import Check, FrameReader, all_bytes, single_frame
from rgbconv_cli.images.read.heif_boxes import (
    Box,
    all_properties,
    main_properties,
    track_properties,
)
from rgbconv_cli.images.read.pillow import nclx_colour_space, picture_with_info, read_with_pillow
from rgbconv_cli.planning import limits

_OVER_8_BITS, _HAS_12_BITS = 0x40, 0x20  # Flags in the third byte of an av1C box.
# The EXIF code for 0, 1, 2 and 3 quarter turns to the left; and for those after a mirror that
# swaps left and right.
_TURNED = (1, 8, 3, 6)
_MIRRORED_AND_TURNED = (2, 5, 4, 7)


def read_avif(file: IO[bytes]) -> FrameReader:
    """Open an AVIF. Pillow knows the metadata and the timing, but gives only 8 bits."""
    by_pillow = read_with_pillow(file, "Avif")
    data = all_bytes(file)
    properties = track_properties(data) or main_properties(data)
    # A picture that is made of tiles leaves its depth to them.
    bits = _avif_bits(properties) or _avif_bits(all_properties(data)) or 8

    @cache
    def deep_frames() -> Array:
        import imagecodecs

        pixels = imagecodecs.avif_decode(data, numthreads=1)
        return pixels if by_pillow.length > 1 else pixels[None]

    def read_frame(number: int, check: Check) -> Picture:
        picture = _with_colour_space(by_pillow.read_frame(number, check), properties)
        if bits == 8:
            return picture
        values = by_pillow.length * picture.pixels.size
        limits.check("values in a deep AVIF", values, limits.HELD_VALUES, "Make it shorter.")
        pixels = np.atleast_3d(deep_frames()[number])
        if pixels.dtype == np.uint8:  # The deep picture was another one, such as a gain map.
            return picture
        return picture._replace(pixels=pixels, white=2**bits - 1)

    return by_pillow._replace(read_frame=read_frame)


@single_frame
def read_heic(file: IO[bytes], check: Check) -> Picture:
    """Read a HEIC's main picture. Others, such as a spatial photo's second eye, are not frames."""
    try:
        import pillow_heif
    except ImportError:
        raise InputError("reading HEIC needs pillow-heif", "pip install pillow-heif") from None
    data = all_bytes(file)
    images: Any = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    image = images[images.primary_index]
    width, height = image.size
    check((1 if image.mode.startswith(("L", "I")) else 3, height, width))

    # This copies, because the library frees its pixels with the image. Its rows may be padded.
    pixels = np.atleast_3d(np.array(image))[:, :width]
    orientation = _orientation(main_properties(data))
    pixels = turn_back(pixels, orientation)  # The library has turned them upright.
    white = 2 ** image.info["bit_depth"] - 1
    if image.premultiplied_alpha:
        pixels = unpremultiply(pixels, white)
    picture = picture_with_info(pixels, white, image.info)._replace(orientation=orientation)
    if len(images) > 1:
        note = "its main picture is used; the others in it are not frames"
        return picture._replace(notes=(note,))
    return picture


def _avif_bits(properties: list[Box]) -> int | None:
    depths = []
    for box in properties:
        if box.kind == b"av1C":
            flags = box.body[2]
            if not flags & _OVER_8_BITS:
                depths.append(8)
            else:
                depths.append(12 if flags & _HAS_12_BITS else 10)
    return max(depths, default=None)


def _with_colour_space(picture: Picture, properties: list[Box]) -> Picture:
    """Add the colour space of an `nclx` property, unless an ICC profile overrules it."""
    for box in properties:
        if box.kind == b"colr" and bytes(box.body[:4]) == b"nclx" and not picture.profile:
            colour_space = nclx_colour_space(*struct.unpack_from(">4xHH", box.body))
            return picture._replace(metadata=picture.metadata._replace(colour_space=colour_space))
    return picture


def _orientation(properties: list[Box]) -> int:
    """Combine the turns and mirrors into one EXIF code."""
    is_mirrored = False
    quarter_turns = 0
    for box in properties:
        if box.kind == b"irot":
            quarter_turns += box.body[0] % 4
        elif box.kind == b"imir":
            # A mirror after some turns is the same as a mirror first, and the opposite turns.
            is_mirrored = not is_mirrored
            quarter_turns = -quarter_turns
            swaps_top_and_bottom = box.body[0] % 2 == 0
            if swaps_top_and_bottom:
                quarter_turns += 2
    codes = _MIRRORED_AND_TURNED if is_mirrored else _TURNED
    return codes[quarter_turns % 4]
