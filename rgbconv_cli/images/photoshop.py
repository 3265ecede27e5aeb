"""Photoshop's resource blocks, in which JPEG and PNG files keep their IPTC records."""

import struct

JPEG_PREFIX = b"Photoshop 3.0\0"

_SIGNATURE = b"8BIM"
_IPTC_BLOCK = _SIGNATURE + b"\x04\x04"


def iptc_in(blocks: bytes) -> bytes | None:
    """Find the IPTC records. Other blocks, which can hold a thumbnail, are left behind."""
    position = 0
    while blocks.startswith(_SIGNATURE, position):
        # A block has a signature, a number, a name and a length. Name and data end at even places.
        name_start = position + len(_IPTC_BLOCK)
        name_size = 1 + int.from_bytes(blocks[name_start : name_start + 1])
        length_start = name_start + name_size + name_size % 2
        data_start = length_start + 4
        length = int.from_bytes(blocks[length_start:data_start])
        if blocks.startswith(_IPTC_BLOCK, position):
            return blocks[data_start : data_start + length] or None
        position = data_start + length + length % 2
    return None


def iptc_block(iptc: bytes) -> bytes:
    """Put IPTC records into a block without a name."""
    return _IPTC_BLOCK + b"\0\0" + struct.pack(">I", len(iptc)) + iptc + bytes(len(iptc) % 2)
