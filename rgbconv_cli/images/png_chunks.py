"""The chunks that a PNG file is made of."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from isal import isal_zlib

SIGNATURE = b"\x89PNG\r\n\x1a\n"

GREY, RGB, PALETTE, GREY_AND_ALPHA, RGB_AND_ALPHA = 0, 2, 3, 4, 6  # The colour types.
FRACTION_UNIT = 100_000  # gAMA and cHRM store their numbers times this.
PER_METRE = 1  # The unit of pHYs.
XMP_KEYWORD = b"XML:com.adobe.xmp"
IPTC_KEYWORD = b"Raw profile type iptc"

_HEADER_FORMAT = struct.Struct(">IIBBBBB")


class Chunk(NamedTuple):
    """One chunk, as views into its file's bytes."""

    kind: bytes
    body: memoryview
    whole: memoryview  # With its length, kind and checksum.


class PngHeader(NamedTuple):
    """The fields of the first chunk, IHDR."""

    width: int
    height: int
    bits: int
    colour_type: int
    compression: int = 0
    filtering: int = 0
    interlacing: int = 0

    def as_chunk(self) -> bytes:
        return chunk(b"IHDR", _HEADER_FORMAT.pack(*self))


def read_header(body: bytes | memoryview) -> PngHeader:
    """Read the body of an IHDR chunk."""
    return PngHeader(*_HEADER_FORMAT.unpack_from(body))


def read_chunks(data: bytes) -> Iterator[Chunk]:
    """Yield a file's chunks up to the last one.

    A bad checksum or a lost end raises a ValueError here, because decoders overlook both.
    """
    view = memoryview(data)
    start = len(SIGNATURE)
    while True:
        kind_start, body_start = start + 4, start + 8
        kind = data[kind_start:body_start]
        body_end = body_start + int.from_bytes(data[start:kind_start])
        end = body_end + 4
        if kind == b"IEND":
            yield Chunk(kind, view[body_start:body_end], view[start:end])
            return
        if end > len(data):
            raise ValueError("it ends early")
        if isal_zlib.crc32(view[kind_start:body_end]) != int.from_bytes(view[body_end:end]):
            raise ValueError(f"bad checksum in a {kind.decode('ascii', 'replace')} chunk")
        yield Chunk(kind, view[body_start:body_end], view[start:end])
        start = end


def chunk(kind: bytes, body: bytes) -> bytes:
    """Make a chunk, with its length and checksum."""
    checksum = isal_zlib.crc32(body, isal_zlib.crc32(kind))
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", checksum)


def small_png(header: PngHeader, compressed_rows: bytes, palette_chunks: bytes = b"") -> bytes:
    """Make a file of a frame or a band, so that a decoder can read that part alone."""
    pixel_chunk = chunk(b"IDAT", compressed_rows)
    return b"".join(
        [SIGNATURE, header.as_chunk(), palette_chunks, pixel_chunk, chunk(b"IEND", b"")]
    )
