"""Where an input's frames wait, as finished stills, until each result file is made from them."""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import IO

from rgbconv_cli.errors import InputError
from rgbconv_cli.images.read.frames import Frames
from rgbconv_cli.images.write.films import Stills, Timing, join
from rgbconv_cli.images.write.tiff_pages import join_pages

Opener = Callable[[], AbstractContextManager[IO[bytes]]]

_IN_MEMORY = 4 << 20


class Reel:
    """One temporary file serves all results, of which there may be more than can be open."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._spans: dict[Opener, list[tuple[int, int]]] = {}
        self._formats: dict[Opener, str] = {}

    @contextmanager
    def still_for(self, format: str, result: Opener) -> Iterator[IO[bytes]]:
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as still:
            yield still
            start = self._spool.seek(0, io.SEEK_END)
            still.seek(0)
            shutil.copyfileobj(still, self._spool)
            self._formats[result] = format
            self._spans.setdefault(result, []).append((start, self._spool.tell() - start))

    def write_results(self, frames: Frames, durations: Sequence[float]) -> None:
        """Join the stills of each result. `durations` are the frames', in milliseconds."""
        timing = Timing(durations, frames.plays, frames.has_cover)
        for result, spans in self._spans.items():
            stills = Stills(map(self._read, spans), sum(length for _, length in spans))
            with result() as file:
                if self._formats[result] == "tiff":
                    join_pages(stills.files, stills.total_bytes, file)
                else:
                    join(self._formats[result], stills, timing, file)

    def _read(self, span: tuple[int, int]) -> bytes:
        self._spool.seek(span[0])
        return self._spool.read(span[1])


@contextmanager
def new_reel() -> Iterator[Reel]:
    try:
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as spool:
            yield Reel(spool)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"cannot keep its frames in the temporary folder: {error.strerror}",
            "Set TMPDIR to a folder with more room.",
        ) from None
