"""The formats that Pillow decodes, and images that it holds already."""

import os
import struct
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import IO, Any

import numpy as np
from PIL import Image

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images import exif
from rgbconv_cli.images.metadata import (
    CodePoints,
    ColourSpace,
    Metadata,
    Resolution,
    stated_resolution,
)
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.formats import Check, FrameReader, all_bytes, several_in_a_row
from rgbconv_cli.planning import limits

_GREY_MODES = ("1", "L", "LA", "La", "I", "I;16", "I;16B", "F")
_IPTC_RESOURCE = 0x0404
_UNSPECIFIED = 2  # As a code point.
_SRGB = CodePoints(primaries=1, transfer=13)

_limit_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_limit_lock.acquire,
        after_in_parent=_limit_lock.release,
        after_in_child=_limit_lock.release,
    )


def open_with_pillow(plugin: str, file: IO[bytes]) -> Any:
    """Open a file with one plugin. Loading no other saves time, and never starts Ghostscript."""
    file.seek(0)
    image_class = getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")
    return image_class(file)


def read_with_pillow(file: IO[bytes], plugin: str) -> FrameReader:
    """Open a still or animated file of the format that this plugin reads."""
    _refuse_another_file(plugin, file)
    image = open_with_pillow(plugin, file)
    end_times: dict[int, float] = {}

    def read_frame(number: int, check: Check) -> Picture:
        _check_size(image, check)
        with _pillows_limit_raised(image):
            image.seek(number)
            picture = _as_8_bit_picture(image)
        if "timestamp" not in image.info or picture.duration is None:
            return picture
        # Pillow rounds each duration to milliseconds. Measured from end to end, they do not drift.
        end_times[number] = image.info["timestamp"] + picture.duration
        start_time = end_times.get(number - 1, image.info["timestamp"])
        return picture._replace(duration=max(end_times[number] - start_time, 0))

    return FrameReader(read_frame, getattr(image, "n_frames", 1), image.info.get("loop", 0))


def from_any_pillow(image: Any, check: Check) -> Picture:
    """Take the pixels of a caller's image, which may also hold more than 8 bits."""
    _check_size(image, check)
    if not image.mode.startswith(("I", "F")):
        return _as_8_bit_picture(image)
    pixels = np.atleast_3d(np.asarray(image))
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    if image.mode == "I" and image.format == "PPM":  # Pillow holds a 16-bit PGM in 32 bits.
        pixels = pixels.astype(np.uint16)
    white = {"int32": None, "float32": 1}.get(pixels.dtype.name, 65535)
    return picture_with_info(pixels, white, image.info)


def load_whole(image: Any) -> Picture:
    """Decode an opened image whose size has been checked."""
    with _pillows_limit_raised(image):
        return _as_8_bit_picture(image)


def picture_with_info(pixels: Array, white: int | None, info: Mapping[str, Any]) -> Picture:
    """Make a picture with the metadata in the `info` of a Pillow or pillow-heif image."""
    xmp = info.get("xmp")
    metadata = Metadata(
        exif=(info.get("exif") or b"").removeprefix(exif.PREFIX) or None,
        xmp=xmp if isinstance(xmp, bytes) else None,
        resolution=_resolution(info),
        iptc=info.get("photoshop", {}).get(_IPTC_RESOURCE),
        colour_space=_colour_space(info),
    )
    return Picture(
        pixels,
        white,
        has_alpha=pixels.shape[2] in (2, 4),
        orientation=exif.orientation_in(metadata.exif),
        profile=info.get("icc_profile"),
        metadata=metadata,
        duration=info.get("duration"),
    )


def nclx_colour_space(primaries: int, transfer: int) -> ColourSpace:
    """Describe the colours of a decoded HEIC or AVIF. Viewers take what is unspecified as sRGB."""
    code_points = CodePoints(
        _SRGB.primaries if primaries == _UNSPECIFIED else primaries,
        _SRGB.transfer if transfer == _UNSPECIFIED else transfer,
    )
    if code_points == _SRGB or max(primaries, transfer) > 255:  # No higher number has a meaning.
        return ColourSpace()
    return ColourSpace(code_points)


def _colour_space(info: Mapping[str, Any]) -> ColourSpace:
    if nclx := info.get("nclx_profile"):
        return nclx_colour_space(nclx["color_primaries"], nclx["transfer_characteristics"])
    chromaticities = info.get("chromaticity", ())
    return ColourSpace(
        srgb_intent=info.get("srgb"),
        gamma=info.get("gamma") or None,
        chromaticities=tuple(chromaticities) if len(chromaticities) == 8 else None,
    )


def _resolution(info: Mapping[str, Any]) -> Resolution | None:
    try:
        across, down = info["dpi"]
        return stated_resolution(float(across), float(down), "inch")
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return None


def _as_8_bit_picture(image: Any) -> Picture:
    image.load()
    mode = "L" if image.mode in _GREY_MODES else "RGB"
    if image.has_transparency_data:
        mode += "A"
    converted = image if image.mode == mode else image.convert(mode)
    return picture_with_info(np.atleast_3d(np.asarray(converted)), 255, image.info)


def _check_size(image: Any, check: Check) -> None:
    check((1 if image.mode in _GREY_MODES else 3, image.height, image.width))


def _refuse_another_file(plugin: str, file: IO[bytes]) -> None:
    """Refuse a stream in which a second file of the same kind follows the first."""
    if plugin in ("Bmp", "WebP"):  # These state their length, and start with two fixed parts.
        start = file.read(12)
        if plugin == "Bmp":
            (length,) = struct.unpack_from("<I", start, 2)
        else:
            length = 8 + struct.unpack_from("<I", start, 4)[0]
        file.seek(length)
        following = file.read(12)
        if length and following[:2] == start[:2] and following[8:] == start[8:]:
            raise several_in_a_row()
    elif plugin in ("Qoi", "Ppm"):  # The second file would have the same header.
        data = all_bytes(file)
        if data.count(data[:8]) > 1:
            raise several_in_a_row()


@contextmanager
def _pillows_limit_raised(image: Any) -> Iterator[None]:
    """Let Pillow load an image that is past its own limit, but within rgbconv's.

    That limit belongs to the whole process, so it is raised only while such an image loads.
    """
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
