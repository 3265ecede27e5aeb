"""Decoding the command's photo on a second core, while the first core is still importing.

Python imports on one core, and the command's imports take as long as decoding a large photo.
So the command begins to decode before it has even read its options. The result is the same:
the reader that `take` returns gives the picture, or the error, that any reader would give.
"""

import io
import os
import threading
from contextlib import suppress
from importlib import import_module
from typing import IO

from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.formats import Check, FrameReader, is_picture_file, open_reader
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Shape


class _Decoder(threading.Thread):
    """Decodes the one frame of a file."""

    def __init__(self, reader: FrameReader) -> None:
        super().__init__(daemon=True)
        self._reader = reader
        self._has_read_header = threading.Event()
        self._shape: Shape | None = None
        self._outcome: Picture | Exception | None = None

    def run(self) -> None:
        try:
            self._outcome = self._reader.read_frame(0, self._check_header)
        except Exception as error:
            self._outcome = error
        finally:
            self._has_read_header.set()

    def _check_header(self, shape: Shape) -> None:
        limits.check_image(shape, frames=1)
        self._shape = shape
        self._has_read_header.set()

    def read_frame(self, number: int, check: Check) -> Picture:
        """Wait for the picture. One that is too large for the job is refused without waiting."""
        self._has_read_header.wait()
        if self._shape:
            check(self._shape)
        self.join()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        picture, self._outcome = self._outcome, None  # Only the caller keeps it in memory.
        return picture or self._reader.read_frame(number, check)


_opened: dict[str, tuple[IO[bytes], FrameReader]] = {}  # By the file's full path.
_decoders: list[_Decoder] = []


def begin(path: str) -> None:
    """Open a file, and start to decode it if it is a still picture."""
    with suppress(Exception):  # The job opens such a file again, and reports its fault.
        with open(path, "rb") as file:
            if not is_picture_file(file):
                return
            file.seek(0)
            data = file.read()
        reader = open_reader(io.BytesIO(data), None)
        if reader.length == 1:
            decoder = _Decoder(reader)
            decoder.start()
            _decoders.append(decoder)
            reader = reader._replace(read_frame=decoder.read_frame)
            if hasattr(os, "register_at_fork"):  # A forked worker would lack the thread.
                os.register_at_fork(before=decoder.join)
        _opened[_full_path(path)] = io.BytesIO(data), reader


def take(path: str | None) -> tuple[IO[bytes], FrameReader] | None:
    """Return a file's contents and its reader, if `begin` has opened it. That works once."""
    return _opened.pop(_full_path(path), None) if _opened and path else None


def import_meanwhile(module: str) -> None:
    """Import a module that the job may need later, if it has to wait for the decoder anyway."""
    if any(decoder.is_alive() for decoder in _decoders):
        import_module(module)


def _full_path(path: str) -> str:
    return os.path.join(os.getcwd(), path)
