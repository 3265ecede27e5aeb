"""PNG, written in bands that threads compress independently.

The Up filter with ISA-L's level 1 takes a quarter of the time of OpenCV's writer, and encoding is
most of a large job. Level 0 would be 7% faster, but its files are 12% larger.
"""

import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
from isal import isal_zlib

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.scratch import scratch
from rgbconv_cli.images import photoshop
from rgbconv_cli.images import png_chunks as png
from rgbconv_cli.images.metadata import ColourSpace, Metadata
from rgbconv_cli.images.png_chunks import chunk
from rgbconv_cli.images.write.metadata import as_whole_numbers, exif_with_resolution
from rgbconv_cli.images.write.pictures import Canvas

_COLOUR_TYPES = {1: png.GREY, 2: png.GREY_AND_ALPHA, 3: png.RGB, 4: png.RGB_AND_ALPHA}
_SUB, _UP = 1, 2  # The row filters that subtract the pixel to the left, or the one above.
_ZLIB_HEADER, _EMPTY_LAST_BLOCK = b"\x78\x01", b"\x03\x00"
_WITHOUT_ZLIB_HEADER = -15  # As `wbits`.
_ADLER_MODULUS = 65521
_LARGEST_NUMBER = 2**31 - 1


class CompressedBand(NamedTuple):
    """A band's part of the file's one zlib stream."""

    deflated: bytes
    crc: int  # Of its chunk.
    adler: int  # The checksum and the length of its rows before compression.
    length: int


class PngWriter:
    """Writes each band as a chunk of its own."""

    rows_together = 1

    def __init__(self, file: IO[bytes], canvas: Canvas) -> None:
        self.file = file
        self._adler = 1
        height, width, samples = canvas.shape
        colour_type = _COLOUR_TYPES[samples] if canvas.palette is None else png.PALETTE
        file.write(png.SIGNATURE)
        file.write(png.PngHeader(width, height, int(canvas.depth), colour_type).as_chunk())
        file.writelines(_colour_chunks(canvas.profile, canvas.metadata.colour_space))
        file.writelines(_metadata_chunks(canvas.metadata))
        if canvas.palette is not None:
            file.write(chunk(b"PLTE", canvas.palette.tobytes()))
        file.write(chunk(b"IDAT", _ZLIB_HEADER))

    def pack(self, pixels: Array) -> CompressedBand:
        """Filter and compress rows × width × samples, of uint8 or uint16."""
        pixel_bytes = pixels.shape[2] * pixels.itemsize
        big_endian = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">"))
        rows = big_endian.view(np.uint8).reshape(len(pixels), -1)
        # Each filtered row starts with one byte that names its filter.
        filtered = scratch("png", (len(rows), 1 + rows.shape[1]), np.uint8)
        filtered[1:, 0] = _UP
        np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
        # The first row looks left instead of up, so that no band needs another.
        filtered[0, 0] = _SUB
        filtered[0, 1:] = rows[0]
        filtered[0, 1 + pixel_bytes :] -= rows[0, :-pixel_bytes]
        compressor = isal_zlib.compressobj(1, wbits=_WITHOUT_ZLIB_HEADER)
        deflated = compressor.compress(filtered.data) + compressor.flush(isal_zlib.Z_SYNC_FLUSH)
        crc = isal_zlib.crc32(deflated, isal_zlib.crc32(b"IDAT"))
        return CompressedBand(deflated, crc, isal_zlib.adler32(filtered.data), filtered.size)

    def add(self, band: CompressedBand) -> None:
        self.file.write(struct.pack(">I4s", len(band.deflated), b"IDAT"))
        self.file.write(band.deflated)
        self.file.write(struct.pack(">I", band.crc))
        self._adler = _joined_adler(self._adler, band.adler, band.length)

    def finish(self) -> None:
        self.file.write(chunk(b"IDAT", _EMPTY_LAST_BLOCK + struct.pack(">I", self._adler)))
        self.file.write(chunk(b"IEND", b""))


def _joined_adler(first: int, second: int, second_length: int) -> int:
    """Compute the Adler-32 checksum of two runs of bytes from the checksum of each."""
    first_high, first_low = divmod(first, 2**16)
    second_high, second_low = divmod(second, 2**16)
    low = (first_low + second_low - 1) % _ADLER_MODULUS
    high = (first_high + second_high + second_length * (first_low - 1)) % _ADLER_MODULUS
    return high * 2**16 + low


def _colour_chunks(profile: bytes | None, colour_space: ColourSpace) -> Iterator[bytes]:
    if colour_space.code_points:
        primaries, transfer, is_full_range = colour_space.code_points
        yield chunk(b"cICP", bytes([primaries, transfer, 0, is_full_range]))  # 0 means RGB.
    if profile:
        yield chunk(b"iCCP", b"ICC profile\0\0" + isal_zlib.compress(profile))
    elif colour_space.srgb_intent is not None:  # A file may not have both.
        yield chunk(b"sRGB", bytes([colour_space.srgb_intent]))
    if colour_space.gamma:
        yield chunk(b"gAMA", _as_fraction(colour_space.gamma))
    if colour_space.chromaticities:
        yield chunk(b"cHRM", b"".join(map(_as_fraction, colour_space.chromaticities)))


def _as_fraction(number: float) -> bytes:
    return struct.pack(">I", round(number * png.FRACTION_UNIT))


def _metadata_chunks(metadata: Metadata) -> Iterator[bytes]:
    exif_block = metadata.exif
    if metadata.resolution:
        across, down, _ = metadata.resolution.per("cm")
        if per_metre := as_whole_numbers(100 * across, 100 * down, _LARGEST_NUMBER):
            yield chunk(b"pHYs", struct.pack(">IIB", *per_metre, png.PER_METRE))
        else:
            exif_block = exif_with_resolution(metadata)
    if exif_block:
        yield chunk(b"eXIf", exif_block)
    if metadata.xmp:  # The zeros say that it is not compressed, and has no language.
        yield chunk(b"iTXt", png.XMP_KEYWORD + bytes(5) + metadata.xmp)
    if metadata.iptc:  # In ImageMagick's form: a name, a length, and hex digits.
        block = photoshop.iptc_block(metadata.iptc)
        text = f"\niptc\n{len(block):8}\n{block.hex()}\n"
        yield chunk(b"tEXt", png.IPTC_KEYWORD + b"\0" + text.encode())
