"""Files that appear whole or not at all."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from rgbconv_cli.errors import InputError

STDOUT = "-"
LONGEST_NAME = 255  # In bytes, on the usual file systems.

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
        raise InputError(
            f"cannot write {path}: {error.strerror or error}",
            "Free some space, or choose another place with -o.",
        ) from None


def final_name(name: str) -> str | None:
    """If `name` is that of an unfinished file, the name that it was to get."""
    match = _PART.fullmatch(name)
    return match[1] if match else None


@contextmanager
def _staged(path: str) -> Iterator[IO[bytes]]:
    folder, name = os.path.split(path)
    short = os.fsencode(name)[: LONGEST_NAME - 15].decode(errors="ignore")
    part = os.path.join(folder, f".{short}.{os.urandom(4).hex()}.part")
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
