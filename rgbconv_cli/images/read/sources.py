"""An input: a file, stdin, typed numbers or an object in memory."""

import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

import numpy as np
from xxhash import xxh3_64

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import InputError, RgbconvError
from rgbconv_cli.images.read.formats import (
    MATRIX_EXTENSIONS,
    NPY_SIGNATURE,
    SAVE_AGAIN,
    is_readable_kind,
    starts_like_numbers,
    unreadable,
)

STDIN = "-"

_CHECKSUM_BLOCK_BYTES = 1 << 18
# A typed matrix has one of these. So `2024` and the pattern `[0-9]*` always stand for files.
_MARK_OF_A_MATRIX = r"[\s,;&]|\[\[|\\n"
_EXTENSION = r"\.[A-Za-z]\w{1,20}\Z"  # NumPy's `.T` is shorter.


class Source(NamedTuple):
    """Where an input comes from."""

    name: str  # A path or STDIN. With `data`, it is only what reports call the input.
    data: Any = None  # A file's bytes, typed text, a Pillow image, or what makes an array.

    @property
    def path(self) -> str | None:
        """The file's path, unless the input is stdin or in memory."""
        return self.name if self.data is None and self.name != STDIN else None

    @property
    def size(self) -> int:
        """The file's length in bytes. It is 0 if there is no such file."""
        try:
            return os.path.getsize(self.path) if self.path else 0
        except OSError:
            return 0

    @property
    def is_object(self) -> bool:
        """Whether it is an image or array in memory, and not the bytes of a file."""
        return self.data is not None and not isinstance(self.data, bytes | str)

    @property
    def is_typed(self) -> bool:
        """Whether the user typed its numbers. `data` is then that text."""
        return isinstance(self.data, str)

    @property
    def is_matrix(self) -> bool:
        """Whether it is plain numbers and no photo. Stdin must have been read to tell."""
        if self.is_object:
            return _is_matrix_in_memory(self.data)
        if self.is_typed or self.name.lower().endswith(MATRIX_EXTENSIONS):
            return True
        return self.data is not None and starts_like_numbers(io.BytesIO(self.data))


def source_named(argument: str, name: str = "matrix") -> Source:
    """Make the input that an argument stands for. A file of that name comes before a matrix."""
    may_be_typed = re.search(_MARK_OF_A_MATRIX, argument) and not re.search(_EXTENSION, argument)
    if not may_be_typed or os.path.lexists(argument):
        return Source(argument)
    from rgbconv_cli.typed_numbers import looks_like_numbers

    return Source(name, argument) if looks_like_numbers(argument) else Source(argument)


def sources_named(arguments: Iterable[str]) -> list[Source]:
    """Make the inputs of a command line. Typed ones are called matrix, matrix2 and so on."""
    sources = []
    typed = 0
    for argument in arguments:
        sources.append(source_named(argument, f"matrix{typed + 1}" if typed else "matrix"))
        typed += sources[-1].is_typed
    return sources


def _is_matrix_in_memory(value: object) -> bool:
    """Lists and integer arrays are matrices, but uint8 and uint16 are the types of photos."""
    if isinstance(value, list | tuple):
        while isinstance(value, list | tuple) and value:
            value = value[0]
        return not isinstance(value, np.ndarray | np.uint8 | np.uint16)
    type_name = str(getattr(value, "dtype", "")).removeprefix("torch.")
    return type_name.startswith("int") or type_name in ("uint32", "uint64")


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


def checksum_of(file: IO[bytes]) -> int:
    """Compute a checksum of a whole file."""
    digest = xxh3_64()
    file.seek(0)
    while block := file.read(_CHECKSUM_BLOCK_BYTES):
        digest.update(block)
    return digest.intdigest()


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


def open_source(source: Source) -> IO[bytes]:
    """Open an input as a file in which a reader can seek."""
    if source.data is not None:
        return io.BytesIO(source.data.encode(errors="replace") if source.is_typed else source.data)
    file = open(source.path or os.dup(sys.stdin.fileno()), "rb")  # noqa: SIM115
    if file.seekable():
        return file
    with file:
        return io.BytesIO(file.read())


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
