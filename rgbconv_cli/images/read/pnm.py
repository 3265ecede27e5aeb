"""PGM, PPM and PFM. OpenCV ignores such a file's maximum, and Pillow rounds to its own."""

import re
from math import prod
from typing import IO

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.formats import Check, several_in_a_row, single_frame

_GAP = rb"(?:\s|#[^\r\n]*+)++"  # Spaces and comments.
_HEADER = _GAP.join(
    [rb"P(?P<kind>.)", rb"(?P<width>\d+)", rb"(?P<height>\d+)", rb"(?P<maximum>[-+.\deE]+)\s"]
)
_LONGEST_HEADER = 1 << 16
_COLOUR_KINDS, _TEXT_KINDS, _FLOAT_KINDS = b"36F", b"23", b"fF"


@single_frame
def read_pnm(file: IO[bytes], check: Check) -> Picture:
    """Read a picture, with the file's own maximum as its white."""
    header = re.match(_HEADER, file.read(_LONGEST_HEADER))
    if not header:
        raise ValueError("bad PNM header")
    height, width = int(header["height"]), int(header["width"])
    channels = 3 if header["kind"] in _COLOUR_KINDS else 1
    check((channels, height, width))
    shape = (height, width, channels)
    maximum = float(header["maximum"])
    file.seek(header.end())

    if header["kind"] in _FLOAT_KINDS:  # The sign gives the byte order, and the rows run upwards.
        floats = _binary_samples(file, np.dtype("<f4" if maximum < 0 else ">f4"), prod(shape))
        return Picture(_in_shape(floats, shape)[::-1].astype(np.float32), 1)

    if not 1 <= maximum <= 65535:
        raise ValueError("bad PNM maximum")
    dtype = np.dtype(np.uint8 if maximum < 256 else np.uint16)
    if header["kind"] in _TEXT_KINDS:
        without_comments = re.sub(rb"#.*", b"", file.read())
        samples = np.fromstring(without_comments, np.int64, sep=" ")
    else:
        samples = _binary_samples(file, dtype.newbyteorder(">"), prod(shape))
    pixels = _in_shape(samples, shape)
    if pixels.max() > maximum or pixels.min() < 0:
        raise ValueError("a sample is above the PNM maximum")
    return Picture(pixels.astype(dtype, copy=False), maximum)


def _binary_samples(file: IO[bytes], dtype: np.dtype[np.generic], count: int) -> Array:
    samples = np.frombuffer(file.read(dtype.itemsize * count), dtype)
    if re.match(rb"\s*P[1-7fF]\s", file.read(16)):
        raise several_in_a_row()
    return samples


def _in_shape(samples: Array, shape: tuple[int, int, int]) -> Array:
    if len(samples) < prod(shape):
        raise ValueError("the pixel data ends early")
    return samples[: prod(shape)].reshape(shape)
