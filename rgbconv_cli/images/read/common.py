"""Asking Pillow and OpenCV for pixels, as every reader does."""

import os
import threading
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import IO, Any

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.picture import Metadata, Picture
from rgbconv_cli.errors import InputError
from rgbconv_cli.model.geometry import Shape

Check = Callable[[Shape], None]
Reader = Callable[[IO[bytes], Check], Picture]

ORIENTATION_TAG = 274
# Those of a TIFF's or an EXIF block's first tags that tell of the photo, not of how it is stored:
# names, dates and ratings; the camera's and GPS's own lists; Windows' title, comment and keywords.
DESCRIPTIVE_TAGS = {269, 270, 271, 272, 305, 306, 315, 316, 18246, 18249, 33432}
DESCRIPTIVE_TAGS |= {0x8769, 0x8825, *range(0x9C9B, 0x9CA0)}
_GREY_MODES = ("1", "L", "LA", "La", "I", "I;16", "I;16B", "F")
FIRST_FRAME = ("it has several frames; the first is used",)
SAVE_AGAIN = "Save or copy it again."
CONVERT = "Convert it to an RGB or grey PNG or TIFF first."

_limit_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_limit_lock.acquire,
        after_in_parent=_limit_lock.release,
        after_in_child=_limit_lock.release,
    )


def unreadable(kind: str, fix: str = CONVERT) -> InputError:
    return InputError(f"it is {kind}, which rgbconv does not read", fix)


def read_with_pillow(plugin: str) -> Reader:
    return lambda file, check: from_pillow(open_with_pillow(plugin, file, check))


def open_with_pillow(plugin: str, file: IO[bytes], check: Check) -> Any:
    """Only this plugin is loaded, which saves time and never starts Ghostscript."""

    file.seek(0)
    image = getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")(file)
    check((1 if image.mode in _GREY_MODES else 3, image.height, image.width))
    return image


def from_pillow(image: Any) -> Picture:
    _load(image)
    mode = "L" if image.mode in _GREY_MODES else "RGB"
    mode += "A" if image.has_transparency_data else ""
    converted = image if image.mode == mode else image.convert(mode)
    return described(image, np.atleast_3d(np.asarray(converted)), 255)


def from_any_pillow(image: Any, check: Check) -> Picture:
    """A caller's image, which may also hold more than 8 bits."""
    check((1 if image.mode in _GREY_MODES else 3, image.height, image.width))
    if not image.mode.startswith(("I", "F")):
        return from_pillow(image)._replace(notes=())
    pixels = np.atleast_3d(np.asarray(image))
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    if image.mode == "I" and image.format == "PPM":  # Pillow holds a 16-bit PGM in 32 bits.
        pixels = pixels.astype(np.uint16)
    white = {"int32": None, "float32": 1}.get(pixels.dtype.name, 65535)
    return described(image, pixels, white)._replace(notes=())


def _load(image: Any) -> None:
    """Pillow's guard would refuse a 200 MP TIFF or GIF that has just passed ours.

    Its limit belongs to the whole process, so it is raised only while one of those loads.
    """
    from PIL import Image

    if image.format in ("TIFF", "GIF"):
        with _limit_lock:
            limit, pixels = Image.MAX_IMAGE_PIXELS, image.width * image.height
            if limit is not None and limit < pixels:
                Image.MAX_IMAGE_PIXELS = pixels
                try:
                    image.load()
                finally:
                    Image.MAX_IMAGE_PIXELS = limit
    image.load()


def described(image: Any, pixels: Array, white: int | None, *, may_turn: bool = True) -> Picture:
    return Picture(
        pixels,
        white,
        has_alpha=pixels.shape[2] in (2, 4),
        orientation=_orientation(image) if may_turn else 1,
        profile=image.info.get("icc_profile"),
        metadata=metadata_of(image.info),
        notes=FIRST_FRAME if getattr(image, "is_animated", False) else (),
    )


def metadata_of(info: Mapping[str, Any]) -> Metadata:
    exif, xmp, dpi = (info.get(key) or None for key in Metadata._fields)
    try:
        dpi = dpi and (float(dpi[0]), float(dpi[1]))
    except (TypeError, ValueError, ZeroDivisionError):
        dpi = None
    return Metadata(exif, xmp if isinstance(xmp, bytes) else None, dpi)


def _orientation(image: Any) -> int:
    try:
        code = image.getexif().get(ORIENTATION_TAG)
    except Exception:  # Viewers show a photo with broken metadata as it is stored.
        return 1
    return known_orientation(code)


def known_orientation(code: Any) -> int:
    return int(code) if code in range(1, 9) else 1


def all_bytes(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()


def decode_deep(data: bytes, dtype: Any) -> Array:
    import cv2

    decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if decoded is None:
        raise ValueError("the pixel data ends early or cannot be decoded")
    pixels = np.atleast_3d(decoded)
    if dtype is not None and pixels.dtype != dtype:
        raise InputError("it cannot be decoded at its full depth", CONVERT)
    if pixels.shape[2] < 3:
        return pixels
    if pixels.dtype == np.float64:
        pixels = pixels.astype(np.float32)
    swap = cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA
    return cv2.cvtColor(pixels, swap, pixels)


def straighten(pixels: Array, white: float) -> Array:
    """Undo premultiplied alpha."""
    colour, alpha = pixels[..., :-1].astype(np.float32), pixels[..., -1:]
    np.divide(colour * white, alpha, out=colour, where=alpha > 0)
    if pixels.dtype.kind != "f":
        colour = np.rint(colour).clip(0, white)
    return np.dstack([colour.astype(pixels.dtype), alpha])
