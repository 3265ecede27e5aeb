"""An input: a file, stdin or an object in memory."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

import numpy as np
from xxhash import xxh3_128

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import InputError, RgbconvError
from rgbconv_cli.images.read import npy
from rgbconv_cli.images.read.common import SAVE_AGAIN, unreadable
from rgbconv_cli.images.read.formats import is_readable_kind

STDIN = "-"


class Source(NamedTuple):
    name: str  # A path or STDIN; or, with `data`, only what reports call it.
    data: Any = None  # A file's bytes, a Pillow image, or anything that makes an array.

    @property
    def path(self) -> str | None:
        return self.name if self.data is None and self.name != STDIN else None


def read_array(source: Source) -> Array:
    """Plain numbers of any shape, from a .npy file or from memory."""
    if source.data is not None and not isinstance(source.data, bytes):
        return npy.as_array(source.data)
    with opened(source) as file:
        if file.read(len(npy.MAGIC)) != npy.MAGIC:
            raise InputError("it is not a .npy file", "Save the array with numpy.save.")
        file.seek(0)
        return npy.read_array(file)


def readable_twice(source: Source) -> Source:
    """Stdin or a pipe as its bytes; anything else as it is."""
    if source.data is None and not (source.path and os.path.isfile(source.path)):
        with suppress(InputError), opened(source) as file:
            return Source(source.name, file.read())
    return source


def snapshot(source: Source) -> Source:
    """A copy of an image in memory. One that cannot be copied fails later, as an input."""
    if source.data is not None and not isinstance(source.data, bytes):
        with suppress(Exception):
            data = source.data
            return Source(source.name, data.copy() if is_pillow_image(data) else np.array(data))
    return source


def is_pillow_image(value: object) -> bool:
    pillow = sys.modules.get("PIL.Image")  # Whoever has one has imported it.
    return bool(pillow and isinstance(value, pillow.Image))


def checksum_of(file: IO[bytes]) -> bytes:
    digest = xxh3_128()
    file.seek(0)
    while block := file.read(1 << 18):
        digest.update(block)
    return digest.digest()


def holds_image(path: str) -> bool:
    try:
        with opened(Source(path)) as file:
            return is_readable_kind(file)
    except InputError:
        return False


@contextmanager
def opened(source: Source) -> Iterator[IO[bytes]]:
    """A seekable file. Whatever goes wrong while it is open becomes an InputError."""
    with decoding(), open_source(source) as file:
        yield file


@contextmanager
def open_source(source: Source) -> Iterator[IO[bytes]]:
    if source.data is not None:
        yield io.BytesIO(source.data)
        return
    with open(source.path or os.dup(sys.stdin.fileno()), "rb") as file:
        yield file if file.seekable() else io.BytesIO(file.read())


@contextmanager
def decoding() -> Iterator[None]:
    try:
        yield
    except (RgbconvError, MemoryError):
        raise
    except FileNotFoundError:
        raise InputError("no such file", "Check the name and the current folder.") from None
    except Exception as error:  # Decoders raise nearly every kind on a damaged file.
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot read it: {error.strerror}") from None
        cause = str(error).strip().splitlines() or [type(error).__name__]
        if cause[0].startswith("Unsupported"):  # Pillow's word for a sound file of a rare kind.
            raise unreadable(f"of a rare kind ({cause[0]})") from None
        raise InputError(
            f"the file is damaged or truncated ({cause[0].rstrip('.')})", SAVE_AGAIN
        ) from None
