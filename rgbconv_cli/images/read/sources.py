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
from rgbconv_cli.images.read.formats import NPY_SIGNATURE, is_readable_kind
from rgbconv_cli.images.read.reader import SAVE_AGAIN, unreadable

STDIN = "-"

_CHECKSUM_BLOCK_BYTES = 1 << 18


class Source(NamedTuple):
    """Where an input comes from."""

    name: str  # A path or STDIN. With `data`, it is only what reports call the input.
    data: Any = None  # A file's bytes, a Pillow image, or anything that makes an array.

    @property
    def path(self) -> str | None:
        """The file's path, unless the input is stdin or in memory."""
        return self.name if self.data is None and self.name != STDIN else None

    @property
    def is_object(self) -> bool:
        """Whether it is an image or array in memory, and not the bytes of a file."""
        return self.data is not None and not isinstance(self.data, bytes)


def read_array(source: Source) -> Array:
    """Read plain numbers of any shape, from a .npy file or from memory."""
    from rgbconv_cli.images.read import npy

    if source.is_object:
        return npy.as_array(source.data)
    with opened(source) as file:
        if file.read(len(NPY_SIGNATURE)) != NPY_SIGNATURE:
            raise InputError("it is not a .npy file", "Save the array with numpy.save.")
        file.seek(0)
        return npy.read_array(file)


def readable_twice(source: Source) -> Source:
    """Read stdin or a pipe into memory. Any other input is returned as it is."""
    if source.data is None and not (source.path and os.path.isfile(source.path)):
        with suppress(InputError), opened(source) as file:
            return Source(source.name, file.read())
    return source


def snapshot(source: Source) -> Source:
    """Copy an image in memory. If that fails, the error comes later, when the input is read."""
    if source.is_object:
        with suppress(Exception):
            if is_pillow_image(source.data):
                return Source(source.name, source.data.copy())
            # `subok` keeps the mask of a masked array.
            return Source(source.name, np.array(source.data, subok=True))
    return source


def is_pillow_image(value: object) -> bool:
    pillow = sys.modules.get("PIL.Image")  # Whoever has one has imported it.
    return bool(pillow and isinstance(value, pillow.Image))


def checksum_of(file: IO[bytes]) -> bytes:
    """Compute a checksum of a whole file."""
    digest = xxh3_128()
    file.seek(0)
    while block := file.read(_CHECKSUM_BLOCK_BYTES):
        digest.update(block)
    return digest.digest()


def holds_image(path: str) -> bool:
    """Tell whether a file starts like an image that rgbconv reads."""
    try:
        with opened(Source(path)) as file:
            return is_readable_kind(file)
    except InputError:
        return False


@contextmanager
def opened(source: Source) -> Iterator[IO[bytes]]:
    """Open an input. Whatever goes wrong while it is open becomes an InputError."""
    with decoding(), open_source(source) as file:
        yield file


@contextmanager
def open_source(source: Source) -> Iterator[IO[bytes]]:
    """Open an input as a file in which a reader can seek."""
    if source.data is not None:
        yield io.BytesIO(source.data)
        return
    with open(source.path or os.dup(sys.stdin.fileno()), "rb") as file:
        yield file if file.seekable() else io.BytesIO(file.read())


@contextmanager
def decoding() -> Iterator[None]:
    """Turn the errors of files and decoders into messages for the user."""
    try:
        yield
    except (RgbconvError, MemoryError):
        raise
    except FileNotFoundError:
        raise InputError("no such file", "Check the name and the current folder.") from None
    except Exception as error:  # Decoders raise nearly every kind on a damaged file.
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot read it: {error.strerror}") from None
        lines = str(error).strip().splitlines()
        cause = lines[0] if lines else type(error).__name__
        if cause.startswith("Unsupported"):  # Pillow's word for an undamaged file of a rare kind.
            raise unreadable(f"of a rare kind ({cause})") from None
        raise InputError(
            f"the file is damaged or truncated ({cause.rstrip('.')})", SAVE_AGAIN
        ) from None
