"""PNG written in bands that threads compress independently.

The Up filter with ISA-L's fastest level takes a quarter of the time of OpenCV's writer, and
encoding is most of a large job.
"""

import struct
from typing import IO, NamedTuple

import numpy as np
from isal import isal_zlib

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.scratch import scratch
from rgbconv_cli.images.metadata import Metadata
from rgbconv_cli.images.png_chunks import SIGNATURE, chunk

_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # By samples per pixel.
_PALETTE = 3
_SUB, _UP = 1, 2
_ADLER_BASE = 65521


class Band(NamedTuple):
    deflated: bytes
    crc: int
    adler: int
    length: int


def compress_band(pixels: Array) -> Band:
    """`pixels` are rows × width × samples, uint8 or uint16."""
    pixel_bytes = pixels.shape[2] * pixels.itemsize
    stored = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">"))
    rows = stored.view(np.uint8).reshape(len(pixels), -1)
    lines = scratch("png", (len(rows), 1 + rows.shape[1]), np.uint8)
    lines[:, 0] = _UP
    np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
    # The first row looks left instead of up, so that no band needs another.
    lines[0, 0] = _SUB
    lines[0, 1:] = rows[0]
    lines[0, 1 + pixel_bytes :] -= rows[0, :-pixel_bytes]
    compressor = isal_zlib.compressobj(1, wbits=-15)
    deflated = compressor.compress(lines.data) + compressor.flush(isal_zlib.Z_SYNC_FLUSH)
    crc = isal_zlib.crc32(deflated, isal_zlib.crc32(b"IDAT"))
    return Band(deflated, crc, isal_zlib.adler32(lines.data), lines.size)


class PngWriter:
    rows_together = 1
    pack = staticmethod(compress_band)

    def __init__(
        self,
        file: IO[bytes],
        shape: tuple[int, ...],
        bits: int,
        palette: Array | None,
        profile: bytes | None,
        metadata: Metadata,
    ) -> None:
        """`shape` is height × width × samples."""
        self.file = file
        self.adler = 1
        height, width, samples = shape
        colour_type = _COLOUR_TYPES[samples] if palette is None else _PALETTE
        file.write(SIGNATURE)
        self._chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, bits, colour_type, 0, 0, 0))
        if profile:
            self._chunk(b"iCCP", b"ICC profile\0\0" + isal_zlib.compress(profile))
        if metadata.dpi:
            per_metre = (round(dots / 0.0254) for dots in metadata.dpi)
            self._chunk(b"pHYs", struct.pack(">IIB", *per_metre, 1))
        if metadata.exif:
            self._chunk(b"eXIf", metadata.exif.removeprefix(b"Exif\0\0"))
        if metadata.xmp:
            self._chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + metadata.xmp)
        if palette is not None:
            self._chunk(b"PLTE", palette.tobytes())
        self._chunk(b"IDAT", b"\x78\x01")  # The zlib header.

    def add(self, band: Band) -> None:
        self.file.write(struct.pack(">I4s", len(band.deflated), b"IDAT"))
        self.file.write(band.deflated)
        self.file.write(struct.pack(">I", band.crc))
        # The Adler-32 of two joined runs follows from theirs and the second one's length.
        low, high = self.adler & 0xFFFF, self.adler >> 16
        high += (band.adler >> 16) + band.length * (low - 1)
        low += (band.adler & 0xFFFF) - 1
        self.adler = high % _ADLER_BASE << 16 | low % _ADLER_BASE

    def finish(self) -> None:
        empty_last_block = b"\x03\x00"
        self._chunk(b"IDAT", empty_last_block + struct.pack(">I", self.adler))
        self._chunk(b"IEND", b"")

    def _chunk(self, kind: bytes, data: bytes) -> None:
        self.file.write(chunk(kind, data))
