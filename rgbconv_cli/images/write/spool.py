"""Collecting the frames of each result file, which is written once all of them are there.

Each frame is first written as a still: a complete file of that frame alone.
"""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import IO, NamedTuple

from rgbconv_cli.errors import InputError
from rgbconv_cli.images.read.frames import Frames
from rgbconv_cli.images.write.animations import Timing, join_frames

Opener = Callable[[], AbstractContextManager[IO[bytes]]]

_BYTES_IN_MEMORY = 4 << 20  # A temporary file moves to the disk when it grows past this.


class _Span(NamedTuple):
    start: int
    length: int


class _SpooledResult(NamedTuple):
    format: str
    stills: list[_Span]


class FrameSpool:
    """Keeps the stills of all results in one temporary file, as only so many files can be open."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._results: dict[Opener, _SpooledResult] = {}

    @contextmanager
    def still_for(self, format: str, open_result: Opener) -> Iterator[IO[bytes]]:
        """Open a file for the next frame of a result."""
        with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY) as still:
            yield still
            start = self._file.seek(0, io.SEEK_END)
            still.seek(0)
            shutil.copyfileobj(still, self._file)
            result = self._results.setdefault(open_result, _SpooledResult(format, []))
            result.stills.append(_Span(start, self._file.tell() - start))

    def write_results(self, frames: Frames, durations: Sequence[float]) -> None:
        """Join the stills of each result. `durations` are those of the frames, in milliseconds."""
        timing = Timing(durations, frames.plays, frames.has_cover)
        for open_result, result in self._results.items():
            with open_result() as file:
                if result.format == "tiff":
                    self._write_tiff(result.stills, frames, file)
                else:
                    join_frames(result.format, map(self._read, result.stills), timing, file)

    def _write_tiff(self, stills: list[_Span], frames: Frames, file: IO[bytes]) -> None:
        from rgbconv_cli.images.write.tiff_pages import join_pages

        readers = [partial(self._read, still) for still in stills]
        join_pages(readers, sum(still.length for still in stills), frames.stacks, file)

    def _read(self, still: _Span) -> bytes:
        self._file.seek(still.start)
        return self._file.read(still.length)


@contextmanager
def open_spool() -> Iterator[FrameSpool]:
    """Make a spool, whose temporary file is removed at the end."""
    try:
        with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY) as file:
            yield FrameSpool(file)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"cannot keep its frames in the temporary folder: {error.strerror}",
            "Set TMPDIR to a folder with more room.",
        ) from None
