"""Files that appear whole or not at all."""

import errno
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from rgbconv_cli.errors import InputError

STDOUT = "-"
LONGEST_NAME = 255  # In bytes, on the usual file systems.
LONGEST_IN_PART = LONGEST_NAME - len("..01234567.part")

_PART = re.compile(r"\.(.+)\.[0-9a-f]{8}\.part", re.DOTALL)


@contextmanager
def writing(path: str, folder: str = "") -> Iterator[IO[bytes]]:
    """A seekable file that takes the name `path`, relative to `folder`, once all went well."""
    try:
        with _spooled() if path == STDOUT else _staged(os.path.join(folder, path)) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        if path == STDOUT:
            raise InputError(f"cannot write to stdout: {error.strerror or error}") from None
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        raise InputError(
            f"cannot write {path}: {error.strerror or error}",
            "Free some space, then add --skip-existing." if is_full else "Try another -o.",
        ) from None


def fitted(name: str, room: int) -> str:
    """`name` in at most `room` bytes: a checksum replaces the end of a longer one.

    >>> fitted("cat.jpg", 12), fitted("caterpillar.jpg", 12)[:4]
    ('cat.jpg', 'cat~')
    """
    encoded = os.fsencode(name)
    if len(encoded) <= room:
        return name
    return f"{encoded[: room - 9].decode(errors='ignore')}~{zlib.crc32(encoded):08x}"


def sweep(folder: str, is_ours: Callable[[str], object]) -> None:
    """Remove unfinished files. `is_ours` sees each final name, fitted to LONGEST_IN_PART."""
    with suppress(OSError), os.scandir(folder or os.curdir) as entries:
        for entry in entries:
            if (match := _PART.fullmatch(entry.name)) and is_ours(match[1]):
                with suppress(OSError):
                    os.unlink(entry)


@contextmanager
def _staged(path: str) -> Iterator[IO[bytes]]:
    folder, name = os.path.split(path)
    part = os.path.join(folder, f".{fitted(name, LONGEST_IN_PART)}.{os.urandom(4).hex()}.part")
    if folder and not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
    try:
        with open(part, "xb") as file:
            yield file
        os.replace(part, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(part)
        raise


@contextmanager
def _spooled() -> Iterator[IO[bytes]]:
    import shutil
    import tempfile

    with tempfile.TemporaryFile() as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.buffer.flush()
