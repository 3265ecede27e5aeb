"""PGM, PPM and PFM."""

import re
from typing import IO

import numpy as np

from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.common import Check, several_in_a_row, still


@still
def read_pnm(file: IO[bytes], check: Check) -> Picture:
    """Read here, because OpenCV ignores the file's maximum and Pillow rounds to its own."""
    gap = rb"(?:\s|#[^\r\n]*+)++"
    header = re.match(rb"P(.)%b(\d+)%b(\d+)%b([-+.\deE]+)\s" % (gap, gap, gap), file.read(1 << 16))
    if not header:
        raise ValueError("bad PNM header")
    kind, width, height, maximum = header[1], int(header[2]), int(header[3]), float(header[4])
    channels = 3 if kind in b"36F" else 1
    check((channels, height, width))
    file.seek(header.end())
    size = height * width * channels
    if kind in b"fF":  # The sign gives the byte order, and the rows run upwards.
        floats = np.frombuffer(file.read(4 * size), "<f4" if maximum < 0 else ">f4", size)
        _refuse_more_after_it(file)
        return Picture(floats.reshape(height, width, channels)[::-1].astype(np.float32), 1)
    if not 1 <= maximum <= 65535:
        raise ValueError("bad PNM maximum")
    dtype = np.dtype(np.uint8 if maximum < 256 else np.uint16)
    if kind in b"23":
        samples = np.fromstring(re.sub(rb"#.*", b"", file.read()), np.int64, sep=" ")[:size]
    else:
        samples = np.frombuffer(file.read(dtype.itemsize * size), dtype.newbyteorder(">"))
        _refuse_more_after_it(file)
    if len(samples) < size:
        raise ValueError("the pixel data ends early")
    if samples.max() > maximum or samples.min() < 0:
        raise ValueError("a sample is above the PNM maximum")
    return Picture(samples.astype(dtype, copy=False).reshape(height, width, channels), maximum)


def _refuse_more_after_it(file: IO[bytes]) -> None:
    if re.match(rb"\s*P[1-7fF]\s", file.read(16)):
        raise several_in_a_row()
