"""What a filtered picture takes over from its source, beside the pixels."""

import re
from typing import Any

from rgbconv_cli.errors import InputError
from rgbconv_cli.images.metadata import Metadata
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.common import DESCRIPTIVE_TAGS, ORIENTATION_TAG, keeping_text
from rgbconv_cli.planning.placement import Placement

_X_RESOLUTION, _Y_RESOLUTION, _RESOLUTION_UNIT = 282, 283, 296
_EXIF, _WIDTH, _HEIGHT = 0x8769, 0xA002, 0xA003


def carried_over(
    picture: Picture, size: tuple[int, int], placement: Placement | None, *, keeps_all: bool
) -> Metadata:
    """The resolution; and with `keeps_all`, EXIF and XMP that suit an upright picture of `size`."""
    exif, xmp, dpi = picture.metadata
    if exif and not dpi:
        dpi = _stated_resolution(exif)
    if dpi and not all(0.5 <= dots < 65_535 for dots in dpi):  # JPEG holds no more.
        dpi = None
    if dpi and picture.orientation > 4:
        dpi = dpi[1], dpi[0]
    if not keeps_all:
        return Metadata(dpi=dpi)
    xmp = xmp and re.sub(rb"""(tiff:Orientation(?:\s*=\s*["']|>\s*))\d""", rb"\g<1>1", xmp)
    try:
        return Metadata(exif and _upright(exif, size, dpi), xmp, dpi)
    except Exception as error:  # Pillow raises nearly every kind on broken tags.
        raise InputError(
            f"its EXIF data is damaged ({error})", "Leave out --keep-metadata."
        ) from None


def exif_tags(metadata: Metadata) -> Any:
    """For a format in which the resolution, too, is a tag."""
    tags = keeping_text(_parsed(metadata.exif))
    _set_resolution(tags, metadata.dpi)
    return tags


def _parsed(exif: bytes | None) -> Any:
    from PIL import Image

    tags = Image.Exif()
    if exif:
        tags.load(exif)
    return tags


def _stated_resolution(exif: bytes) -> tuple[float, float] | None:
    try:
        tags = _parsed(exif)
        per_inch = {2: 1, 3: 2.54}[tags.get(_RESOLUTION_UNIT, 2)]
        return float(tags[_X_RESOLUTION]) * per_inch, float(tags[_Y_RESOLUTION]) * per_inch
    except Exception:  # It has none, or none that can be read.
        return None


def _upright(exif: bytes, size: tuple[int, int], dpi: tuple[float, float] | None) -> bytes:
    """The thumbnail goes too: it would show the picture unfiltered."""
    tags = _parsed(exif)
    for tag in set(tags) - DESCRIPTIVE_TAGS:
        del tags[tag]
    tags[ORIENTATION_TAG] = 1
    _set_resolution(tags, dpi)
    if _EXIF in tags:
        tags.get_ifd(_EXIF).update({_HEIGHT: size[0], _WIDTH: size[1]})
    return bytes(keeping_text(tags).tobytes())


def _set_resolution(tags: Any, dpi: tuple[float, float] | None) -> None:
    if dpi:
        tags.update({_X_RESOLUTION: dpi[0], _Y_RESOLUTION: dpi[1], _RESOLUTION_UNIT: 2})
