"""The stamp in each result, which says what made it and that it is whole.

A stamp is a checksum of the input, the recipe, the settings and the file's own length. It appears
with the file, on any machine, and nothing can be read back out of it.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from typing import IO

import numpy as np
from xxhash import xxh3_64, xxh3_128

from rgbconv_cli.images.png_chunks import chunk
from rgbconv_cli.output.atomic import writing

_MARK = b"rgbconv:"
_ENDS = {"png": chunk(b"IEND", b""), "jpg": b"\xff\xd9", "gif": b";", "webp": b"", "tiff": b""}
_NEAR = 256  # Bytes at either end of a file, among which its stamp lies.


def digest_of(*values: object) -> bytes:
    """A checksum of settings, layers and their weights."""
    digest = xxh3_128()

    def take(value: object) -> None:
        if isinstance(value, np.ndarray):
            take(value.shape)
            digest.update(np.ascontiguousarray(value).data)
        elif isinstance(value, bytes):
            digest.update(value)
        elif is_dataclass(value):
            take(type(value).__name__)
            for item in fields(value):
                if item.name != "given":  # Stating a default changes nothing.
                    take(getattr(value, item.name))
        else:
            digest.update(f"{value!a};".encode())

    for value in values:
        take(value)
    return digest.digest()


@contextmanager
def stamped(path: str, format: str, origin: bytes, folder: str = "") -> Iterator[IO[bytes]]:
    with writing(path, folder) as file:
        yield file
        _stamp(file, format, origin)


def _stamp(file: IO[bytes], format: str, origin: bytes) -> None:
    """Add the stamp to a finished file, where readers of its format pass over it."""
    length = file.seek(0, os.SEEK_END)
    if format == "npy":
        file.seek(0)
        start, end = _blanks(file.read(_NEAR))
        file.seek(start)
        file.write(_as_blanks(origin, length)[: end - start])
        return
    start = file.seek(length - len(_ENDS[format]))
    length = start + len(_wrapped(format, _as_text(origin, 0)))
    file.write(_wrapped(format, _as_text(origin, length)))
    if format == "webp":
        file.seek(4)
        file.write(struct.pack("<I", length - 8))


def has_stamp(path: str, origin: bytes | None = None) -> bool:
    """Whether a file is whole and of this origin; without one, whether it is a result at all."""
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb", buffering=0) as file:
            head, length = file.read(_NEAR), file.seek(0, os.SEEK_END)
            file.seek(max(length - _NEAR, 0))
            tail = file.read()
    except OSError:
        return False
    if not head.startswith(b"\x93NUMPY"):
        return (_as_text(origin, length) if origin else _MARK) in tail
    start, end = _blanks(head)
    found = head[start:end]
    return b"\t" in found and (not origin or _as_blanks(origin, length).startswith(found))


def _checksum(origin: bytes, length: int) -> int:
    return xxh3_64(origin, seed=length).intdigest()


def _as_text(origin: bytes, length: int) -> bytes:
    return b"%b%016x" % (_MARK, _checksum(origin, length))


def _wrapped(format: str, text: bytes) -> bytes:
    """In a private chunk or a comment, and followed by the format's own end."""
    if format == "png":
        text = chunk(b"stMP", text)
    elif format == "jpg":
        text = b"\xff\xfe" + struct.pack(">H", len(text) + 2) + text
    elif format == "gif":
        text = b"!\xfe" + bytes([len(text)]) + text + b"\0"
    elif format == "webp":
        text = b"stmp" + struct.pack("<I", len(text)) + text
    return text + _ENDS[format]


def _as_blanks(origin: bytes, length: int) -> bytes:
    """A .npy header has no room for a remark, but its padding may be spaces and tabs."""
    return f"1{_checksum(origin, length):064b}".replace("0", " ").replace("1", "\t").encode()


def _blanks(head: bytes) -> tuple[int, int]:
    """Where the padding of a .npy header lies, up to a stamp's length."""
    start = head.find(b"}", 10) + 1
    return start, min(head.find(b"\n", start), start + 65)
