"""The blocks that a GIF file is made of."""

import io
import struct
from typing import NamedTuple

SIGNATURE = b"GIF89a"
EXTENSION, IMAGE, END = b"!", b",", b";"
CONTROL_LABEL, APPLICATION_LABEL = b"\xf9", b"\xff"
LOOP_APPLICATION, PROFILE_APPLICATION = b"NETSCAPE2.0", b"ICCRGBG1012"

# What happens to a frame's area when its time is over.
KEEP, WIPE, PUT_BACK = 1, 2, 3

_HAS_PALETTE, _IS_INTERLACED, _HAS_TRANSPARENCY = 0x80, 0x40, 0x01  # Flags.
_EIGHT_BIT_COLOURS = 0x70
_LONGEST_PIECE = 255


class FrameControl(NamedTuple):
    """The fields of the extension that may stand before a frame."""

    disposal: int = KEEP
    delay: int | None = None  # In hundredths of a second.
    transparent_index: int | None = None

    def as_bytes(self) -> bytes:
        flags = self.disposal << 2
        if self.transparent_index is not None:
            flags |= _HAS_TRANSPARENCY
        fields = struct.pack("<BHB", flags, self.delay or 0, self.transparent_index or 0)
        return EXTENSION + CONTROL_LABEL + _as_pieces(fields)


class GifFrame(NamedTuple):
    """One frame as it is stored: a patch of the screen."""

    left: int
    top: int
    width: int
    height: int
    palette: bytes  # Its own, or else the file's.
    is_interlaced: bool
    compressed: bytes
    control: FrameControl

    def as_bytes(self) -> bytes:
        """Write the frame with its palette, but without its control."""
        flags = _palette_flags(self.palette)
        if self.is_interlaced:
            flags |= _IS_INTERLACED
        place = struct.pack("<4HB", self.left, self.top, self.width, self.height, flags)
        return IMAGE + place + self.palette + self.compressed


class GifContents(NamedTuple):
    """All that a file holds, with its frames still compressed."""

    width: int
    height: int
    frames: list[GifFrame]
    repeats: int | None  # After the first play. 0 is for ever.
    profile: bytes | None
    following: bytes | None  # The first bytes after the end marker. None if there is no marker.


def read_gif_blocks(data: bytes) -> GifContents:
    """Take a file apart. One that ends inside a block raises a ValueError."""
    file = io.BytesIO(data)
    width, height, flags = struct.unpack("<6xHHB2x", _read_exactly(file, 13))
    shared_palette = _read_palette(file, flags)
    frames = []
    control = FrameControl()
    repeats = profile = None
    while (introducer := file.read(1)) not in (END, b""):  # Viewers pass over any stray byte.
        if introducer == IMAGE:
            frames.append(_read_frame(file, shared_palette, control))
            control = FrameControl()
        elif introducer == EXTENSION:
            label = _read_exactly(file, 1)
            body = b"".join(_read_pieces(file))
            if label == CONTROL_LABEL:
                control = _read_control(body)
            elif label == APPLICATION_LABEL and body.startswith(LOOP_APPLICATION + b"\1"):
                repeats = int.from_bytes(body.removeprefix(LOOP_APPLICATION + b"\1")[:2], "little")
            elif label == APPLICATION_LABEL and body.startswith(PROFILE_APPLICATION):
                profile = body.removeprefix(PROFILE_APPLICATION)
    following = file.read(len(SIGNATURE)) if introducer == END else None
    return GifContents(width, height, frames, repeats, profile, following)


def _read_control(body: bytes) -> FrameControl:
    flags, delay, transparent_index = struct.unpack_from("<BHB", body)
    disposal = flags >> 2 & 7
    if disposal == 4:  # An early program wrote this, and browsers follow it.
        disposal = PUT_BACK
    return FrameControl(disposal, delay, transparent_index if flags & _HAS_TRANSPARENCY else None)


def _read_frame(file: io.BytesIO, shared_palette: bytes, control: FrameControl) -> GifFrame:
    left, top, width, height, flags = struct.unpack("<4HB", _read_exactly(file, 9))
    palette = _read_palette(file, flags) or shared_palette
    start = file.tell()
    _read_exactly(file, 1)  # The size of the first codes.
    _read_pieces(file)
    length = file.tell() - start
    file.seek(start)
    is_interlaced = bool(flags & _IS_INTERLACED)
    return GifFrame(left, top, width, height, palette, is_interlaced, file.read(length), control)


def _read_palette(file: io.BytesIO, flags: int) -> bytes:
    if not flags & _HAS_PALETTE:
        return b""
    colours = 2 ** (flags % 8 + 1)
    return _read_exactly(file, 3 * colours)


def _palette_flags(palette: bytes) -> int:
    if not palette:
        return 0
    index_bits = (len(palette) // 3 - 1).bit_length()
    return _HAS_PALETTE | index_bits - 1


def _read_pieces(file: io.BytesIO) -> list[bytes]:
    """Read data that is stored in pieces, each after its length, up to a length of 0."""
    pieces = []
    while length := _read_exactly(file, 1)[0]:
        pieces.append(_read_exactly(file, length))
    return pieces


def _read_exactly(file: io.BytesIO, length: int) -> bytes:
    data = file.read(length)
    if len(data) < length:
        raise ValueError("it ends early")
    return data


def _as_pieces(data: bytes) -> bytes:
    pieces = (data[start : start + _LONGEST_PIECE] for start in range(0, len(data), _LONGEST_PIECE))
    return b"".join(bytes([len(piece)]) + piece for piece in pieces) + b"\0"


def file_header(width: int, height: int, palette: bytes = b"") -> bytes:
    """Make the start of a file."""
    flags = _EIGHT_BIT_COLOURS | _palette_flags(palette)
    return SIGNATURE + struct.pack("<HHB2x", width, height, flags) + palette


def application_block(name: bytes, data: bytes) -> bytes:
    """Make an extension that holds the number of repeats, or an ICC profile."""
    return EXTENSION + APPLICATION_LABEL + bytes([len(name)]) + name + _as_pieces(data)
