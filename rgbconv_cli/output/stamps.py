"""The stamp on each result, by which rgbconv knows its own files.

A stamp holds three checksums: of the input, of all else that decided the result, and of the
file's own contents. The last one is called the seal. It breaks when anyone changes the file.

A picture carries its stamp at its end, where readers of its format pass over it. Other formats
have no such place, so their stamps are kept in a hidden folder beside them.
"""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, fields, is_dataclass
from typing import IO, NamedTuple

import numpy as np
from xxhash import xxh3_64

from rgbconv_cli.images.png_chunks import chunk
from rgbconv_cli.output.atomic import STDOUT, is_stream, writing

STAMP_FOLDER = ".rgbconv"

_MARK = b"rgbconv:"
_STAMP_LENGTH = len(_MARK) + 3 * 16
_STAMP = re.compile(_MARK + rb"([0-9a-f]{16})([0-9a-f]{16})([0-9a-f]{16})")
# The bytes that end a file of each format. The stamp goes in front of them.
_ENDS = {"png": chunk(b"IEND", b""), "jpg": b"\xff\xd9", "gif": b";", "webp": b"", "tiff": b""}
_TAIL = 128  # A picture's stamp lies within this many bytes of its end.
_BLOCK = 1 << 18  # Bytes that are read at a time.


class Stamp(NamedTuple):
    """What a result was made from."""

    input: int
    settings: int


@dataclass(frozen=True)
class OutputFile:
    """One result file that is about to be written."""

    path: str
    format: str
    stamp: Stamp
    current_folder: str = ""  # What `path` is relative to.
    # False for a file that the user named, unless a later run is to look its stamp up.
    may_keep_stamp_beside: bool = True

    @property
    def full_path(self) -> str:
        return os.path.join(self.current_folder, self.path)

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """Give a file to write into. When the block ends, it is stamped and gets its name."""
        return self._stamped()

    @contextmanager
    def _stamped(self) -> Iterator[IO[bytes]]:
        with writing(self.path, self.current_folder) as file:
            yield file
            if self.format in _ENDS:
                _append_stamp(file, self.format, self.stamp)
            elif self.may_keep_stamp_beside and self.path != STDOUT:
                _keep_stamp_beside(file, self.full_path, self.stamp)


def digest_of(*values: object) -> int:
    """Make one checksum of options, layers, arrays and plain values."""
    digest = xxh3_64()

    def add(value: object) -> None:
        if isinstance(value, np.ndarray):
            add(value.shape)
            digest.update(np.ascontiguousarray(value).data)
        elif isinstance(value, bytes):
            digest.update(value)
        elif is_dataclass(value):
            add(type(value).__name__)
            for field in fields(value):
                if field.name != "given":  # Stating a default changes nothing.
                    add(getattr(value, field.name))
        else:
            digest.update(f"{value!a};".encode())

    for value in values:
        add(value)
    return digest.intdigest()


def read_stamps(path: str) -> list[Stamp]:
    """Return the stamps that hold for a file. There are none unless it is as rgbconv wrote it."""
    if not os.path.isfile(path):
        return []
    try:
        with open(path, "rb") as file:
            tail = _read_tail(file)
            length = file.tell()
            texts = [text for text in _STAMP.finditer(tail) if _is_at_the_end(text)]
            if texts:
                sealed_length = length - len(tail) + texts[0].start()
            else:
                texts, sealed_length = list(_STAMP.finditer(_stamps_beside(path))), length
            seal = _seal(file, sealed_length) if texts else None
    except OSError:
        return []
    return [Stamp(int(text[1], 16), int(text[2], 16)) for text in texts if int(text[3], 16) == seal]


def has_trace_of_stamp(path: str) -> bool:
    """Tell whether a file once had a stamp, even if its seal is broken now."""
    with open(path, "rb") as file:
        return _MARK in _read_tail(file) or bool(_stamps_beside(path))


def has_unsealed_stamp(path: str) -> bool:
    """Tell whether a file ends before its stamp is complete.

    That holds for a result that was cut within its last bytes, and for every result of version
    0.2.0, whose stamps were shorter. That version stamped an array with tabs in its header.
    """
    with open(path, "rb") as file:
        first_line = file.readline(2 * _TAIL)
        tail = _read_tail(file)
    if first_line.startswith(b"\x93NUMPY"):
        return b"}\t" in first_line
    _, mark, rest = tail.rpartition(_MARK)
    if not mark:
        return False
    text = _STAMP.match(mark + rest)
    if not text:
        return len(mark + rest) < _STAMP_LENGTH
    after = text.string[text.end() :]
    is_cut = any(end.startswith(after) for end in _endings(text[0]))
    return is_cut and not _is_at_the_end(text)


def _append_stamp(file: IO[bytes], format: str, stamp: Stamp) -> None:
    """Put the stamp in front of the bytes that end a finished picture."""
    start = file.seek(-len(_ENDS[format]), os.SEEK_END)
    opening = _opening(format)
    file.write(opening)
    if format == "webp":  # Its header holds the file's length, less the first 8 bytes.
        file.seek(4)
        file.write(struct.pack("<I", start + len(opening) + _STAMP_LENGTH - 8))
    text = _as_text(stamp, _seal(file, start + len(opening)))
    file.write(text + _ending(format, text))


def _opening(format: str) -> bytes:
    """Return the start of the private chunk or the comment that holds a stamp."""
    if format == "png":
        return struct.pack(">I", _STAMP_LENGTH) + b"stMP"
    if format == "jpg":
        return b"\xff\xfe" + struct.pack(">H", _STAMP_LENGTH + 2)
    if format == "gif":
        return b"!\xfe" + bytes([_STAMP_LENGTH])
    if format == "webp":
        return b"stmp" + struct.pack("<I", _STAMP_LENGTH)
    return b""


def _ending(format: str, text: bytes) -> bytes:
    """Return all that follows the stamp in a file of this format."""
    if format == "png":
        return chunk(b"stMP", text)[-4:] + _ENDS[format]  # The chunk ends in its CRC.
    if format == "gif":
        return b"\0" + _ENDS[format]
    return _ENDS[format]


def _endings(text: bytes) -> list[bytes]:
    return [_ending(format, text) for format in _ENDS]


def _is_at_the_end(text: re.Match[bytes]) -> bool:
    return text.string[text.end() :] in _endings(text[0])


def _keep_stamp_beside(file: IO[bytes], path: str, stamp: Stamp) -> None:
    """Record the stamp of a finished file. The one before it stays, as long as that file may."""
    if is_stream(path):
        return
    text = _as_text(stamp, _seal(file, file.seek(0, os.SEEK_END)))
    earlier = [line for line in _stamps_beside(path).splitlines() if line != text]
    with writing(_place_of_stamps(path)) as record:
        record.write(b"\n".join([text, *earlier[:1]]))


def _stamps_beside(path: str) -> bytes:
    try:
        with open(_place_of_stamps(path), "rb") as record:
            return record.read(2 * _TAIL)
    except OSError:
        return b""


def _place_of_stamps(path: str) -> str:
    folder, name = os.path.split(os.path.realpath(path) if os.path.islink(path) else path)
    return os.path.join(folder, STAMP_FOLDER, f"{xxh3_64(os.fsencode(name)).hexdigest()}.stamp")


def _as_text(stamp: Stamp, seal: int) -> bytes:
    return b"%b%016x%016x%016x" % (_MARK, *stamp, seal)


def _seal(file: IO[bytes], length: int) -> int:
    """Make the checksum of a file's first `length` bytes, and leave the file just after them."""
    digest = xxh3_64()
    file.seek(0)
    for start in range(0, length, _BLOCK):
        digest.update(file.read(min(_BLOCK, length - start)))
    return digest.intdigest()


def _read_tail(file: IO[bytes]) -> bytes:
    file.seek(max(file.seek(0, os.SEEK_END) - _TAIL, 0))
    return file.read()
