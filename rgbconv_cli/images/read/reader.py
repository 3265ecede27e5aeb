"""What the reader of each format gives back, and the refusals that all readers share."""

import io
from collections.abc import Callable
from typing import IO, NamedTuple

from rgbconv_cli.errors import InputError
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.planning.geometry import Shape

# A reader calls this with the stored channels × height × width, before it decodes any pixel.
# It raises an error if the picture is too large.
Check = Callable[[Shape], None]

SAVE_AGAIN = "Save or copy it again."
_CONVERT = "Convert it to an RGB or grey PNG or TIFF first."


class FrameReader(NamedTuple):
    """A file's frames or pages, each decoded when it is asked for. A still picture has one."""

    read_frame: Callable[[int, Check], Picture]
    length: int = 1
    plays: int = 0  # How often an animation is played. 0 is for ever.
    has_cover: bool = False  # Whether frame 0 is only for viewers that do not animate.


def single_frame(read: Callable[[IO[bytes], Check], Picture]) -> Callable[[IO[bytes]], FrameReader]:
    """Turn a function that reads one picture into one that opens a file of one frame."""

    def open_file(file: IO[bytes]) -> FrameReader:
        def read_frame(number: int, check: Check) -> Picture:
            file.seek(0)
            return read(file, check)

        return FrameReader(read_frame)

    return open_file


def all_bytes(file: IO[bytes]) -> bytes:
    """Read a whole file. A buffered file would copy it twice if it were not told the length."""
    length = file.seek(0, io.SEEK_END)
    file.seek(0)
    return file.read(length)


def unreadable(kind: str, fix: str = _CONVERT) -> InputError:
    """Make the error for a sound file of a kind that is not read."""
    return InputError(f"it is {kind}, which rgbconv does not read", fix)


def several_in_a_row() -> InputError:
    """Make the error for a stream of several files, of which a decoder would read only one."""
    return InputError(
        "it holds several image files, one after another",
        "Save each in its own file, or make them one animation (ffmpeg -f apng).",
    )
