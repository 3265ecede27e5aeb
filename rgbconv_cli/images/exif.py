"""EXIF tags, read and written with the types that they have in the file.

An EXIF block is a TIFF file without pixels: a header, and lists of numbered tags. A few tags point
to further lists. Pillow's `Exif` is not used, because it guesses each type anew when it writes,
and it also takes an orientation from XMP, which no viewer does.
"""

import io
import struct
from collections.abc import Container
from typing import IO, Any, NamedTuple

from rgbconv_cli.images.metadata import LengthUnit, Resolution, stated_resolution

PREFIX = b"Exif\0\0"  # It stands before the block in a JPEG, and in some other files.

ORIENTATION = 274
X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 282, 283, 296
RESOLUTION_TAGS = (X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT)
UNIT_CODES: dict[LengthUnit, int] = {"inch": 2, "cm": 3}
CAMERA_LIST, GPS_LIST, INTEROPERABILITY_LIST = 0x8769, 0x8825, 0xA005
IPTC = 33723
YCBCR_TAGS = (529, 531, 532)  # A camera's JPEG has these. In a TIFF they would change the pixels.
ALL_TAGS = range(2**16)

# The tags of the first list that tell about the photo, and not about how its pixels are stored.
DESCRIPTIVE_TAGS = frozenset(
    {
        *(269, 270, 285, 315, 33432),  # Names, description, artist and copyright.
        *(11, 271, 272, 305, 306, 316),  # The camera, programs, date and computer.
        *(301, 318, 319),  # Transfer function, white point and primaries.
        *(18246, 18249, 50341),  # Ratings, and settings for printing.
        *range(0x9C9B, 0x9CA0),  # Windows' title, comment, author, keywords and subject.
        *(CAMERA_LIST, GPS_LIST),
    }
)

SHORT, LONG, RATIONAL, UNDEFINED, LONG8 = 3, 4, 5, 7, 16
# The `struct` format of one value of each type. Text and plain bytes are "s".
_VALUE_FORMATS = {
    1: "s",
    2: "s",
    SHORT: "H",
    LONG: "I",
    RATIONAL: "II",
    6: "b",
    UNDEFINED: "s",
    8: "h",
    9: "i",
    10: "ii",
    11: "f",
    12: "d",
    13: "I",
    LONG8: "Q",
    17: "q",
    18: "Q",
    129: "s",
}
_POINTER_TYPES = (13, 18)
_LISTS_IN_FIRST_LIST = (CAMERA_LIST, GPS_LIST)
_LISTS_IN_CAMERA_LIST = (INTEROPERABILITY_LIST,)
# A maker note can hold a preview of the unfiltered photo, and its offsets break when it is moved.
# The second tag is Windows' record of how far the note has been moved.
_MAKER_NOTE_TAGS = (0x927C, 0xEA1D)
_USER_COMMENT, _IN_UTF16 = 0x9286, b"UNICODE\0"
_UNITS = {code: unit for unit, code in UNIT_CODES.items()}
_LARGEST_LONG = 2**32 - 1


class Tag(NamedTuple):
    """A tag's type and values. A rational is two numbers: the numerator, then the denominator."""

    type: int
    values: bytes | tuple[Any, ...]


TagList = dict[int, "Tag | TagList"]


class TiffLayout(NamedTuple):
    """How a TIFF file or an EXIF block writes its numbers."""

    byte_order: str  # "<" or ">", as for `struct`.
    is_big: bool = False  # BigTIFF has offsets of 8 bytes.

    @property
    def offset(self) -> struct.Struct:
        """The form of a position in the file."""
        return struct.Struct(self.byte_order + ("Q" if self.is_big else "I"))

    @property
    def list_length(self) -> struct.Struct:
        """The form of the number that starts a list."""
        return struct.Struct(self.byte_order + ("Q" if self.is_big else "H"))

    @property
    def entry(self) -> struct.Struct:
        """The form of a tag in a list: its number, type, count, and values or their offset."""
        return struct.Struct(self.byte_order + ("HHQ8s" if self.is_big else "HHI4s"))


class TagReader:
    """Reads the lists of a TIFF file or an EXIF block. Damage raises a ValueError."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._file_length = file.seek(0, io.SEEK_END)
        # Tags can share their values, so a small file could ask for any amount of memory.
        self._bytes_allowed = 4 * self._file_length
        header = self._read(0, 4)
        if header[:2] not in (b"II", b"MM"):
            raise ValueError("it has no byte order")
        self.layout = TiffLayout("<" if header.startswith(b"II") else ">", b"+" in header)

    def offset_at(self, position: int) -> int:
        """Read the offset that is stored at this position."""
        return int(self.layout.offset.unpack(self._read(position, self.layout.offset.size))[0])

    def first_list(self) -> int:
        """Find where the first list starts."""
        return self.offset_at(self.layout.offset.size)

    def entries(self, start: int) -> dict[int, bytes]:
        """Read a list's entries as they are stored, by tag number."""
        length_size = self.layout.list_length.size
        (length,) = self.layout.list_length.unpack(self._read(start, length_size))
        if length > len(ALL_TAGS):
            raise ValueError("a list of tags is too long")
        entry = self.layout.entry
        # Viewers use what there is of a list that is cut short.
        length = min(length, (self._file_length - start - length_size) // entry.size)
        stored = self._read(start + length_size, length * entry.size)
        return {fields[0]: entry.pack(*fields) for fields in entry.iter_unpack(stored)}

    def tags(self, start: int, wanted: Container[int]) -> TagList:
        """Read the wanted tags of a first list, with all that they point to but a maker note."""
        return self._list(start, wanted, _LISTS_IN_FIRST_LIST)

    def _list(self, start: int, wanted: Container[int], inner_lists: Container[int]) -> TagList:
        tags: TagList = {}
        for number, entry in self.entries(start).items():
            if number not in wanted or number in _MAKER_NOTE_TAGS:
                continue
            tag = self._tag(entry)
            if tag is None:
                continue
            if number not in inner_lists:
                if tag.type not in _POINTER_TYPES:  # In a copy it would point at nothing.
                    tags[number] = tag
            elif inner_start := _first_whole_number(tag):
                further = _LISTS_IN_CAMERA_LIST if number == CAMERA_LIST else ()
                tags[number] = self._list(inner_start, ALL_TAGS, further)
        return tags

    def _tag(self, entry: bytes) -> Tag | None:
        """Read one tag's values. The standard says to pass over a tag of an unknown type."""
        number, tag_type, count, stored = self.layout.entry.unpack(entry)
        if tag_type not in _VALUE_FORMATS:
            return None
        value_format = _VALUE_FORMATS[tag_type]
        size = count * struct.calcsize("<" + value_format)
        if size > len(stored):
            stored = self._read(self.layout.offset.unpack(stored)[0], size)
        if number == IPTC:  # Photoshop calls these bytes LONG, and never swaps them.
            return Tag(UNDEFINED, stored[:size])
        if value_format == "s":
            return Tag(tag_type, _in_byte_order(number, stored[:size], self.layout))
        all_values = f"{self.layout.byte_order}{count * len(value_format)}{value_format[0]}"
        return Tag(tag_type, struct.unpack_from(all_values, stored))

    def _read(self, position: int, size: int) -> bytes:
        self._bytes_allowed -= size
        if not 0 <= position <= self._file_length - size or self._bytes_allowed < 0:
            raise ValueError("a tag points outside it")
        self._file.seek(position)
        return self._file.read(size)


def _first_whole_number(tag: "Tag | TagList | None") -> int | None:
    if isinstance(tag, Tag) and tag.values and isinstance(tag.values[0], int):
        return tag.values[0]
    return None


def _in_byte_order(number: int, data: bytes, layout: TiffLayout) -> bytes:
    """Swap a UTF-16 comment between little-endian, as a `Tag` holds it, and a file's order."""
    if number != _USER_COMMENT or layout.byte_order == "<" or not data.startswith(_IN_UTF16):
        return data
    swapped = bytearray(data)
    start, end = len(_IN_UTF16), len(data) // 2 * 2
    swapped[start:end:2] = data[start + 1 : end : 2]
    swapped[start + 1 : end : 2] = data[start:end:2]
    return bytes(swapped)


def read_block(block: bytes, wanted: Container[int]) -> TagList:
    """Read the wanted tags of an EXIF block. The thumbnail's list is never read."""
    reader = TagReader(io.BytesIO(block))
    return reader.tags(reader.first_list(), wanted)


def write_block(tags: TagList, byte_order: str = "<") -> bytes:
    """Make an EXIF block of these tags."""
    layout = TiffLayout(byte_order)
    signature = b"II*\0" if byte_order == "<" else b"MM\0*"
    start = len(signature) + layout.offset.size
    return signature + layout.offset.pack(start) + pack_list(tags, layout, start)


def byte_order_of(block: bytes) -> str:
    """Tell the byte order of an EXIF block, as `struct` writes it."""
    return ">" if block.startswith(b"MM") else "<"


def pack_list(
    tags: TagList,
    layout: TiffLayout,
    start: int,
    stored_entries: dict[int, bytes] | None = None,
    next_list: int = 0,
) -> bytes:
    """Write a list, followed by its long values, for the position `start` of a file.

    `stored_entries` are tags whose values are in the file already. They overrule `tags`.
    """
    entries = dict(stored_entries or {})
    length = len(entries.keys() | tags.keys())
    list_size = layout.list_length.size + length * layout.entry.size + layout.offset.size
    long_values = bytearray()
    for number in sorted(tags.keys() - entries.keys()):
        tag = tags[number]
        position = start + list_size + len(long_values)
        if isinstance(tag, dict):
            long_values += pack_list(tag, layout, position)
            tag = Tag(LONG8 if layout.is_big else LONG, (position,))
        count, stored = _pack_values(number, tag, layout)
        if len(stored) > layout.offset.size:
            long_values += stored + bytes(len(stored) % 2)  # Each value starts at an even place.
            stored = layout.offset.pack(position)
        entries[number] = layout.entry.pack(number, tag.type, count, stored)
    in_order = b"".join(entries[number] for number in sorted(entries))
    return layout.list_length.pack(length) + in_order + layout.offset.pack(next_list) + long_values


def _pack_values(number: int, tag: Tag, layout: TiffLayout) -> tuple[int, bytes]:
    """Return a tag's count of values, and their bytes."""
    value_format = _VALUE_FORMATS[tag.type]
    if isinstance(tag.values, bytes):
        count = len(tag.values) // struct.calcsize("<" + value_format)
        return count, _in_byte_order(number, tag.values, layout)
    all_values = f"{layout.byte_order}{len(tag.values)}{value_format[0]}"
    return len(tag.values) // len(value_format), struct.pack(all_values, *tag.values)


def orientation_in(block: bytes | None) -> int:
    """Find a block's orientation code. Viewers show a photo with damaged EXIF as it is stored."""
    if not block:
        return 1
    try:
        tags = read_block(block, [ORIENTATION])
    except ValueError:
        return 1
    return known_orientation(_first_whole_number(tags.get(ORIENTATION)))


def known_orientation(code: Any) -> int:
    """Return an orientation code from 1 to 8. Any other value means that there is no turn."""
    return int(code) if code in range(1, 9) else 1


def resolution_in(tags: TagList) -> Resolution | None:
    """Find the resolution that these tags state, if they do."""
    unit_code = _first_whole_number(tags.get(RESOLUTION_UNIT))
    unit: LengthUnit | None = "inch" if unit_code is None else _UNITS.get(unit_code)
    return stated_resolution(_ratio(tags.get(X_RESOLUTION)), _ratio(tags.get(Y_RESOLUTION)), unit)


def _ratio(tag: "Tag | TagList | None") -> float:
    """Return a tag's one number, or 0 if it has none."""
    if not isinstance(tag, Tag) or isinstance(tag.values, bytes):
        return 0
    match tag.values:
        case (numerator, denominator) if denominator:
            return float(numerator / denominator)
        case (number,):
            return float(number)
    return 0


def resolution_tags(resolution: Resolution | None) -> TagList:
    """Make the tags that state a resolution."""
    if resolution is None:
        return {}
    across, down, unit = resolution
    return {
        X_RESOLUTION: Tag(RATIONAL, as_rational(across)),
        Y_RESOLUTION: Tag(RATIONAL, as_rational(down)),
        RESOLUTION_UNIT: Tag(SHORT, (UNIT_CODES[unit],)),
    }


def as_rational(number: float) -> tuple[int, int]:
    """Find the nearest numerator and denominator of 32 bits each.

    >>> as_rational(37.5), as_rational(235183.68)
    ((75, 2), (5879592, 25))
    """
    from fractions import Fraction  # It loads `decimal`, which most runs do not need.

    largest_denominator = max(int(_LARGEST_LONG / (number + 1)), 1)
    return Fraction(number).limit_denominator(largest_denominator).as_integer_ratio()
