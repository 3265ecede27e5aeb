"""The formats that Pillow decodes, and images that it holds already."""

import os
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import IO, Any

import numpy as np

from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.common import Check, Film, all_bytes, described, several_in_a_row
from rgbconv_cli.planning import limits

_GREY_MODES = ("1", "L", "LA", "La", "I", "I;16", "I;16B", "F")

_limit_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_limit_lock.acquire,
        after_in_parent=_limit_lock.release,
        after_in_child=_limit_lock.release,
    )


def open_with_pillow(plugin: str, file: IO[bytes]) -> Any:
    """Only this plugin is loaded, which saves time and never starts Ghostscript."""
    file.seek(0)
    return getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")(file)


def _check_size(image: Any, check: Check) -> None:
    check((1 if image.mode in _GREY_MODES else 3, image.height, image.width))


def read_with_pillow(file: IO[bytes], plugin: str) -> Film:
    _refuse_more_after_it(plugin, file)
    image = open_with_pillow(plugin, file)
    return film_of(image, image.info.get("loop", 0))


def film_of(image: Any, plays: int) -> Film:
    with _pillows_limit_raised(image):
        length = getattr(image, "n_frames", 1)

    def frame(number: int, check: Check) -> Picture:
        _check_size(image, check)
        with _pillows_limit_raised(image):
            while image.tell() < number:  # Each frame is drawn over the one before.
                image.seek(image.tell() + 1)
                _check_size(image, check)  # A GIF can grow.
            image.seek(number)
            return from_pillow(image)

    return Film(frame, length, plays)


def _refuse_more_after_it(plugin: str, file: IO[bytes]) -> None:
    if plugin in ("Bmp", "WebP"):  # They state their length.
        start = file.read(12)
        (length,) = struct.unpack_from("<I", start, 2 if plugin == "Bmp" else 4)
        file.seek(length if plugin == "Bmp" else length + 8)
        following = file.read(12)
        if length and following[:2] + following[8:] == start[:2] + start[8:]:
            raise several_in_a_row()
    elif plugin in ("Qoi", "Ppm"):
        data = all_bytes(file)
        if len(data) > 10 and data.count(data[:8]) > 1:
            raise several_in_a_row()


def from_pillow(image: Any) -> Picture:
    image.load()
    mode = "L" if image.mode in _GREY_MODES else "RGB"
    mode += "A" if image.has_transparency_data else ""
    converted = image if image.mode == mode else image.convert(mode)
    return described(np.atleast_3d(np.asarray(converted)), 255, image.info)


def from_any_pillow(image: Any, check: Check) -> Picture:
    """A caller's image, which may also hold more than 8 bits."""
    _check_size(image, check)
    if not image.mode.startswith(("I", "F")):
        return from_pillow(image)
    pixels = np.atleast_3d(np.asarray(image))
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    if image.mode == "I" and image.format == "PPM":  # Pillow holds a 16-bit PGM in 32 bits.
        pixels = pixels.astype(np.uint16)
    return described(
        pixels, {"int32": None, "float32": 1}.get(pixels.dtype.name, 65535), image.info
    )


def load_whole(image: Any) -> Picture:
    with _pillows_limit_raised(image):
        return from_pillow(image)


@contextmanager
def _pillows_limit_raised(image: Any) -> Iterator[None]:
    """Pillow's guard would refuse a 200 MP image that is within our limit.

    It belongs to the whole process, so it is raised only while such an image loads.
    """
    from PIL import Image

    with _limit_lock:
        limit = Image.MAX_IMAGE_PIXELS
        if limit is not None and limit < image.width * image.height:
            Image.MAX_IMAGE_PIXELS = limits.IMAGE_PIXELS
            try:
                yield
            finally:
                Image.MAX_IMAGE_PIXELS = limit
            return
    yield
