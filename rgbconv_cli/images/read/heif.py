"""AVIF and HEIC, which share a container."""

from functools import cache
from typing import IO, Any

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import InputError
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.common import Check, Film, all_bytes, described, still, straighten
from rgbconv_cli.images.read.orientation import turn_back
from rgbconv_cli.images.read.pillow import read_with_pillow
from rgbconv_cli.planning import limits

_HEADER_BYTES = 1 << 20  # The boxes that describe the picture come first.


def read_avif(file: IO[bytes]) -> Film:
    """Pillow knows the metadata and the timing, but gives only 8 bits."""
    shallow, data = read_with_pillow(file, "Avif"), all_bytes(file)
    # No library tells the depth. An av1C box has a flag for more than 8 bits, and one for 12.
    flags = [box[1] for box in data[:_HEADER_BYTES].split(b"av1C\x81")[1:] if box[1:]]
    if not any(flag & 0x40 for flag in flags):
        return shallow

    @cache
    def deep_frames() -> Array:
        import imagecodecs

        pixels = imagecodecs.avif_decode(data, numthreads=1)
        return pixels if shallow.length > 1 else pixels[None]

    def frame(number: int, check: Check) -> Picture:
        picture = shallow.frame(number, check)
        size = shallow.length * picture.pixels.size
        limits.check("values in a deep AVIF", size, limits.HELD_VALUES, "Make it shorter.")
        pixels = np.atleast_3d(deep_frames()[number])
        if pixels.dtype == np.uint8:
            return picture
        return picture._replace(pixels=pixels, white=4095 if any(f & 0x20 for f in flags) else 1023)

    return shallow._replace(frame=frame)


@still
def read_heic(file: IO[bytes], check: Check) -> Picture:
    """Its other pictures, such as the second eye of a spatial photo, are not frames."""
    try:
        import pillow_heif
    except ImportError:
        raise InputError("reading HEIC needs pillow-heif", "pip install pillow-heif") from None
    whole: Any = pillow_heif.open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    image = whole[whole.primary_index]
    check((1 if image.mode[0] in "LI" else 3, image.size[1], image.size[0]))
    # A copy, because the library frees its pixels with the image, whatever still points at them.
    pixels, orientation = np.atleast_3d(np.array(image))[:, : image.size[0]], _orientation(image)
    pixels, white = turn_back(pixels, orientation), 2 ** image.info["bit_depth"] - 1
    pixels = straighten(pixels, white) if image.premultiplied_alpha else pixels
    notes = ("its main picture is used; the others in it are not frames",) if len(whole) > 1 else ()
    return described(pixels, white, image.info)._replace(orientation=orientation, notes=notes)


def _orientation(image: Any) -> int:
    """The quarter turns and the mirror that the decoder has applied, as an EXIF code."""
    steps = [step for step in image._c_image.transformations if step[0] in ("irot", "imir")]
    turns = sum(amount // 90 for name, amount in steps if name == "irot")
    mirrors = [axis for name, axis in steps if name == "imir"]
    if not mirrors:
        return (1, 8, 3, 6)[turns % 4]
    return (4, 5, 2, 7)[(turns + 2 * mirrors[0]) % 4]
