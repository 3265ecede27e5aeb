"""The chunks that a PNG file is made of."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from isal import isal_zlib

SIGNATURE = b"\x89PNG\r\n\x1a\n"


class Chunk(NamedTuple):
    kind: bytes
    body: memoryview
    whole: memoryview  # With its length, kind and checksum.


def read_chunks(data: bytes) -> Iterator[Chunk]:
    """Up to the end chunk. Decoders overlook bad checksums and a lost end."""
    at, kind, view = len(SIGNATURE), b"", memoryview(data)
    while kind != b"IEND":
        kind, end = data[at + 4 : at + 8], at + 12 + int.from_bytes(data[at : at + 4])
        if kind != b"IEND" and end > len(data):
            raise ValueError("it ends early")
        checksum = int.from_bytes(view[end - 4 : end])
        if kind != b"IEND" and isal_zlib.crc32(view[at + 4 : end - 4]) != checksum:
            raise ValueError(f"bad checksum in a {kind.decode('ascii', 'replace')} chunk")
        yield Chunk(kind, view[at + 8 : end - 4], view[at:end])
        at = end


def chunk(kind: bytes, body: bytes) -> bytes:
    checksum = isal_zlib.crc32(body, isal_zlib.crc32(kind))
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", checksum)
