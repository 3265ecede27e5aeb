"""The segments that a JPEG file is made of. Each starts with the byte 0xFF and a marker."""

import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

from rgbconv_cli.images.metadata import LengthUnit

START_OF_IMAGE, END_OF_IMAGE = b"\xff\xd8", b"\xff\xd9"

BASELINE_FRAME = 0xC0
FIRST_RESTART, RESTART_MARKERS = 0xD0, 8  # They are used in turn.
END = 0xD9
START_OF_SCAN = 0xDA
RESTART_INTERVAL = 0xDD
APP0, APP1, APP2, APP13 = 0xE0, 0xE1, 0xE2, 0xED

JFIF_PREFIX = b"JFIF\0"
JFIF_FORMAT = struct.Struct(">HBHH")  # The version, a unit, and the resolution across and down.
JFIF_UNITS: dict[int, LengthUnit] = {1: "inch", 2: "cm"}
XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"
PROFILE_PREFIX = b"ICC_PROFILE\0"

BLOCK_SIDE = 8
LONGEST_BODY = 65_533

# Each coding process has its own marker for the frame. Three numbers among them mean other things.
_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
# After 0xFF these bytes start no segment: a zero, a fill byte, TEM, a restart, or the file's start.
_NO_SEGMENT = frozenset({0x00, 0xFF, 0x01, *range(0xD0, 0xD9)})


class Segment(NamedTuple):
    """A segment's marker, and its bytes after the length."""

    marker: int
    body: bytes

    def as_bytes(self) -> bytes:
        return struct.pack(">BBH", 0xFF, self.marker, len(self.body) + 2) + self.body


class JpegFrame(NamedTuple):
    """What the frame's header says about the picture."""

    marker: int
    bits: int
    height: int
    width: int
    sampling: list[tuple[int, int]]  # For each channel, its blocks across and down in one unit.
    channel_ids: bytes


def frame_in(header: list[Segment]) -> JpegFrame:
    """Find and read the frame's header."""
    for marker, body in header:
        if marker in _FRAME_MARKERS:
            bits, height, width, channels = struct.unpack_from(">BHHB", body)
            # Each channel has three bytes: its id, its sampling, and its quantization table.
            described = body[6 : 6 + 3 * channels]
            sampling = [divmod(both_ways, 16) for both_ways in described[1::3]]
            return JpegFrame(marker, bits, height, width, sampling, described[::3])
    raise ValueError("it has no frame header")


def read_segment(file: IO[bytes]) -> Segment | None:
    """Read the next segment, or None if the file ends first.

    Stray bytes before the segment are passed over, as libjpeg does.
    """
    previous = b""
    while byte := file.read(1):
        if previous == b"\xff" and byte[0] not in _NO_SEGMENT:
            if byte[0] == END:
                return Segment(END, b"")
            length = max(int.from_bytes(file.read(2)) - 2, 0)
            body = file.read(length)
            return Segment(byte[0], body) if len(body) == length else None
        previous = byte
    return None


def header_segments(file: IO[bytes]) -> Iterator[Segment]:
    """Yield the segments up to the first scan's header. The file is left at that scan's data."""
    while (segment := read_segment(file)) and segment.marker != END:
        yield segment
        if segment.marker == START_OF_SCAN:
            return
    raise ValueError("it ends early")
