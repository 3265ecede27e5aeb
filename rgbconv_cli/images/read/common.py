"""What all readers share."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import InputError
from rgbconv_cli.images.metadata import Metadata
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.planning.geometry import Shape

# Is shown the stored channels × height × width before any pixel is decoded.
Check = Callable[[Shape], None]

ORIENTATION_TAG, NO_DATA_TAG = 274, 42113
# Those of a TIFF's or an EXIF block's first tags that tell of the photo, not of how it is stored:
# names, dates and ratings; the camera's and GPS's own lists; Windows' title, comment and keywords.
DESCRIPTIVE_TAGS = {269, 270, 271, 272, 305, 306, 315, 316, 18246, 18249, 33432}
DESCRIPTIVE_TAGS |= {0x8769, 0x8825, *range(0x9C9B, 0x9CA0)}
SAVE_AGAIN = "Save or copy it again."
CONVERT = "Convert it to an RGB or grey PNG or TIFF first."


class Film(NamedTuple):
    """A file's frames or pages, each decoded on request. A still has one."""

    frame: Callable[[int, Check], Picture]
    length: int = 1
    plays: int = 0  # 0 is for ever.
    has_cover: bool = False  # Whether frame 0 is only for viewers that do not animate.


def still(read: Callable[[IO[bytes], Check], Picture]) -> Callable[[IO[bytes]], Film]:
    """Makes a reader of films from one of a single picture."""

    def from_the_start(file: IO[bytes], check: Check) -> Picture:
        file.seek(0)
        return read(file, check)

    return lambda file: Film(lambda _, check: from_the_start(file, check))


def unreadable(kind: str, fix: str = CONVERT) -> InputError:
    return InputError(f"it is {kind}, which rgbconv does not read", fix)


def several_in_a_row() -> InputError:
    return InputError(
        "it holds several image files, one after another",
        "Save each apart, or make them one animation (ffmpeg -f apng).",
    )


def all_bytes(file: IO[bytes]) -> bytes:
    length = file.seek(0, 2)  # Without a length, a buffered file copies it all twice.
    file.seek(0)
    return file.read(length)


def described(pixels: Array, white: int | None, info: Mapping[str, Any]) -> Picture:
    """`info` has Pillow's keys."""
    return Picture(
        pixels,
        white,
        has_alpha=pixels.shape[2] in (2, 4),
        orientation=_orientation(info.get("exif")),
        profile=info.get("icc_profile"),
        metadata=metadata_of(info),
        duration=info.get("duration"),
    )


def metadata_of(info: Mapping[str, Any]) -> Metadata:
    exif, xmp, dpi = (info.get(key) or None for key in Metadata._fields)
    try:
        dpi = dpi and (float(dpi[0]), float(dpi[1]))
    except (TypeError, ValueError, ZeroDivisionError):
        dpi = None
    return Metadata(exif, xmp if isinstance(xmp, bytes) else None, dpi)


def _orientation(exif: bytes | None) -> int:
    """Not by way of `getexif`, which also obeys XMP, as no viewer does."""
    if not exif:
        return 1
    from PIL import Image

    try:
        tags = Image.Exif()
        tags.load(exif)
        return known_orientation(tags.get(ORIENTATION_TAG))
    except Exception:  # Viewers show a photo with broken metadata as it is stored.
        return 1


def keeping_text(tags: Any) -> Any:
    """Pillow reads EXIF text as Latin-1, and would write question marks for all but ASCII."""
    for group in (tags, *(tags.get_ifd(tag) for tag in (0x8769, 0x8825) if tag in tags)):
        for tag, value in list(group.items()):
            if isinstance(value, str) and not value.isascii():
                group[tag] = value.encode("latin-1")
    return tags


def known_orientation(code: Any) -> int:
    return int(code) if code in range(1, 9) else 1


def straighten(pixels: Array, white: float) -> Array:
    """Undo premultiplied alpha."""
    colour, alpha = pixels[..., :-1].astype(np.float32), pixels[..., -1:]
    np.divide(colour * white, alpha, out=colour, where=alpha > 0)
    if pixels.dtype.kind != "f":
        colour = np.rint(colour).clip(0, white)
    return np.dstack([colour.astype(pixels.dtype), alpha])


@contextmanager
def complaints_of(library: str) -> Iterator[list[str]]:
    """Collect what a library logs on this thread: on stderr it would lack the file's name."""
    import logging

    complaints: list[str] = []
    ours = threading.get_ident()

    def is_of_another_thread(record: logging.LogRecord) -> bool:
        if record.thread == ours:
            complaints.append(record.getMessage())
        return record.thread != ours

    logging.getLogger(library).addFilter(is_of_another_thread)
    try:
        yield complaints
    finally:
        logging.getLogger(library).removeFilter(is_of_another_thread)
