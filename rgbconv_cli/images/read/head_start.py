"""Decoding a photo on a second core, while the first core imports modules or loads a model.

The command's imports take as long as decoding a large photo, so it begins to decode before it has
even read its options. The result is the same: the reader that `take` returns gives the picture, or
the error, that any reader would give.
"""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from typing import IO

from rgbconv_cli import tuning
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.formats import (
    Check,
    FrameReader,
    all_bytes,
    is_compressed_photo,
    open_reader,
)
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Shape


class _Decoder(threading.Thread):
    """Reads a file, and decodes it if it is a still picture."""

    def __init__(self, path: str) -> None:
        super().__init__(daemon=True)
        self.path = _full_path(path)
        self.data = b""
        self._reader: FrameReader | None = None
        self._has_read_header = threading.Event()
        self._shape: Shape | None = None
        self._outcome: Picture | Exception | None = None

    def run(self) -> None:
        try:
            with open(self.path, "rb") as file:
                if not is_compressed_photo(file):
                    return
                self.data = all_bytes(file)
            self._reader = open_reader(io.BytesIO(self.data), None)
            if self._reader.length == 1:
                self._outcome = self._reader.read_frame(0, self._check_header)
        except Exception as error:
            self._outcome = error
        finally:
            self._has_read_header.set()

    def reader(self) -> FrameReader | None:
        """Return the file's reader. Without one, the job opens the file and meets any fault."""
        self._has_read_header.wait()
        return self._reader and self._reader._replace(read_frame=self._read_frame)

    def _check_header(self, shape: Shape) -> None:
        limits.check_image(shape, frames=1)
        self._shape = shape
        self._has_read_header.set()

    def _read_frame(self, number: int, check: Check) -> Picture:
        """Wait for the picture. One that is too large for the job is refused without waiting."""
        assert self._reader
        if self._shape:
            check(self._shape)
        self.join()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        picture, self._outcome = self._outcome, None  # Only the caller keeps it in memory.
        return picture or self._reader.read_frame(number, check)


# The decoder that this thread has started, until a job takes it.
_waiting: ContextVar[_Decoder | None] = ContextVar("head_start", default=None)


def begin(path: str) -> None:
    """Start to decode a file on another thread. Any fault is left for the job to report."""
    with suppress(OSError):
        decoder = _Decoder(path)
        decoder.start()
        _waiting.set(decoder)


@contextmanager
def decoding_meanwhile(path: str | None) -> Iterator[None]:
    """Give a file a head start for as long as the block lasts, if it is large enough to gain."""
    try:
        if path and tuning.gains_from_head_start(path):
            begin(path)
        if decoder := _waiting.get():
            decoder.reader()  # Up to its header the decoder runs Python, so it must go first.
        yield
    finally:
        _waiting.set(None)


def take(path: str | None) -> tuple[IO[bytes], FrameReader] | None:
    """Return a file's contents and its reader, if it has had a head start. That works once."""
    decoder = _waiting.get()
    if not (decoder and path and decoder.path == _full_path(path)):
        return None
    _waiting.set(None)
    reader = decoder.reader()
    return (io.BytesIO(decoder.data), reader) if reader else None


def import_meanwhile(module: str) -> None:
    """Import a module that the job needs later, if it has to wait for the decoder anyway."""
    if (decoder := _waiting.get()) and decoder.is_alive():
        import_module(module)


def _full_path(path: str) -> str:
    return os.path.join(os.getcwd(), path)


def _finish_before_fork() -> None:
    """Wait for the decoder, because a forked worker would lack its thread."""
    if decoder := _waiting.get():
        decoder.join()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_finish_before_fork)
