"""The properties of the main picture in an AVIF or HEIC file.

The libraries apply or use them, but have no public way to tell the turn, the depth of an AVIF, or
its colour space. The file is a tree of boxes, each with a length and a kind of four letters.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

_VERSION_AND_FLAGS = 4  # Bytes at the start of some kinds of box.
# The way to the description of an animation's frames, and the bytes before each box's children.
_TO_SAMPLE_ENTRY = {b"moov": 0, b"trak": 0, b"mdia": 0, b"minf": 0, b"stbl": 0, b"stsd": 8}
_TO_SAMPLE_ENTRY[b"av01"] = 78


class Box(NamedTuple):
    """A box's kind, and its bytes after that."""

    kind: bytes
    body: memoryview


def main_properties(data: bytes) -> list[Box]:
    """List the main picture's properties, in the order in which they apply."""
    meta = _child(memoryview(data), b"meta")[_VERSION_AND_FLAGS:]
    main_item = int.from_bytes(_child(meta, b"pitm")[_VERSION_AND_FLAGS:])
    item_properties = _child(meta, b"iprp")
    properties = list(_boxes(_child(item_properties, b"ipco")))
    return [
        properties[number - 1]
        for box in _boxes(item_properties)
        if box.kind == b"ipma"
        for number in _property_numbers(box.body, main_item)
        if 1 <= number <= len(properties)
    ]


def all_properties(data: bytes) -> list[Box]:
    """List the properties of all still pictures, such as the tiles of the main one."""
    meta = _child(memoryview(data), b"meta")[_VERSION_AND_FLAGS:]
    return list(_boxes(_child(_child(meta, b"iprp"), b"ipco")))


def track_properties(data: bytes) -> list[Box]:
    """List the properties of an AVIF animation's frames."""
    contents = memoryview(data)
    for kind, bytes_before_children in _TO_SAMPLE_ENTRY.items():
        contents = _child(contents, kind)[bytes_before_children:]
    return list(_boxes(contents))


def _property_numbers(associations: memoryview, wanted_item: int) -> Iterator[int]:
    """Yield the numbers, counted from 1, that an `ipma` box gives to one item."""
    version, flags, items = struct.unpack_from(">B2xBI", associations)
    item_size = 4 if version else 2
    number_size = 2 if flags & 1 else 1
    essential_bit = 1 << (8 * number_size - 1)
    position = 8
    for _ in range(items):
        item = int.from_bytes(associations[position : position + item_size])
        count = associations[position + item_size]
        position += item_size + 1
        for _ in range(count):
            if item == wanted_item:
                number = int.from_bytes(associations[position : position + number_size])
                yield number % essential_bit
            position += number_size


def _child(contents: memoryview, kind: bytes) -> memoryview:
    """Return the body of the first box of a kind, which is empty if there is none."""
    return next((box.body for box in _boxes(contents) if box.kind == kind), memoryview(b""))


def _boxes(contents: memoryview) -> Iterator[Box]:
    while len(contents) >= 8:
        length, kind = struct.unpack_from(">I4s", contents)
        body_start = 8
        if length == 1:  # A length of 64 bits follows.
            length = int.from_bytes(contents[8:16])
            body_start = 16
        elif length == 0:  # It is the last box.
            length = len(contents)
        if length < body_start:
            return
        yield Box(kind, contents[body_start:length])
        contents = contents[length:]
