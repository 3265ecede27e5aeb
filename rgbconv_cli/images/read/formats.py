"""The kinds of image file, and what the reader of each gives back.

A file's first bytes choose its reader, and no other is tried.
"""

import io
import re
from collections.abc import Callable
from importlib import import_module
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


NPY_SIGNATURE = b"\x93NUMPY"
IMAGE_EXTENSIONS = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .gif .bmp .dib .tif .tiff .pnm .pbm .pgm .ppm "
    ".pfm .avif .heic .heif .hif .qoi .npy".split()
)
MATRIX_EXTENSIONS = (".csv", ".tsv", ".txt", ".json")

_SIGNATURE_BYTES = 64  # Enough to tell every kind below.


class _Reader(NamedTuple):
    """Where a format's reader is. Only the one that a file needs is imported."""

    module: str
    function: str
    arguments: tuple[str, ...] = ()  # They follow the file.
    is_compressed: bool = False  # True if the format always takes long to decode.


# Both tables go by a regular expression for the first bytes.
_READERS = {
    rb"\xff\xd8\xff": _Reader("jpeg", "read_jpeg", is_compressed=True),
    rb"\x89PNG(?!........CgBI)": _Reader("png", "read_png", is_compressed=True),
    rb"RIFF....WEBP": _Reader("pillow", "read_with_pillow", ("WebP",), is_compressed=True),
    rb"GIF8": _Reader("gif", "read_gif"),
    rb"BM": _Reader("pillow", "read_with_pillow", ("Bmp",)),
    rb"qoif": _Reader("pillow", "read_with_pillow", ("Qoi",)),
    rb"P[14]\s": _Reader("pillow", "read_with_pillow", ("Ppm",)),
    rb"P[2356fF]\s": _Reader("pnm", "read_pnm"),
    rb"II[*+]\0(?!....CR)|MM\0[*+]": _Reader("tiff", "read_tiff"),
    rb"....ftyp(....){0,10}avi[fs]": _Reader("heif", "read_avif", is_compressed=True),
    rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)": _Reader("heif", "read_heic", is_compressed=True),
}
_REFUSED_KINDS = {
    rb"II\*\0....CR|IIR[OS]|MMOR|IIU\0|FUJIFILM|FOVb|....ftypcrx ": "a camera raw file",
    rb"\xff\x0a|....JXL ": "JPEG XL",
    rb"....jP  |\xff\x4f\xff\x51": "JPEG 2000",
    rb"\x89PNG........CgBI": "a PNG in Xcode's private form",
    rb"8BPS": "a Photoshop document",
    rb"\0\0\x01\0[^\0]": "an icon file",
    rb"v/1\x01|#\?R": "an HDR radiance file",
    rb"P7\s": "PAM",
    rb"%PDF|%!PS": "a PDF or PostScript document",
    rb"\s*<": "HTML, SVG or other markup",
    rb"PK\x03\x04": "a zip or .npz archive",
    rb"version https://git-lfs": "a Git LFS pointer",
}
_GIVE_A_KNOWN_KIND = (
    "Give it JPEG, PNG, WebP, GIF, BMP, TIFF, PNM, AVIF, HEIC, QOI or .npy, "
    "or numbers in a .csv, .tsv, .txt or .json file."
)
# Text that starts with a number, a bracket, a comment, `array(` or `x =`. No image starts so.
_START_OF_NUMBERS = rb"(\xef\xbb\xbf)?\s*([-+.\d\[({\\]|# |[\w.]+ ?[(=])[^\0]*"


def open_reader(file: IO[bytes], array_layout: str | None) -> FrameReader:
    """Start the reader that a file's first bytes ask for, or refuse the file."""
    start = file.read(_SIGNATURE_BYTES)
    file.seek(0)
    if start.startswith(NPY_SIGNATURE):
        from rgbconv_cli.images.read.npy import read_npy

        return read_npy(file, array_layout)
    reader = _reader_for(start)
    if reader is None:
        raise _refusal(start)
    read = getattr(import_module(f"{__package__}.{reader.module}"), reader.function)
    frames: FrameReader = read(file, *reader.arguments)
    return frames


def is_readable_kind(file: IO[bytes]) -> bool:
    """Tell from its first bytes whether rgbconv has a reader for a file."""
    start = file.read(_SIGNATURE_BYTES)
    return start.startswith(NPY_SIGNATURE) or _reader_for(start) is not None


def is_compressed_photo(file: IO[bytes]) -> bool:
    """Tell from its first bytes whether decoding a file takes much longer than reading it."""
    reader = _reader_for(file.read(_SIGNATURE_BYTES))
    return reader is not None and reader.is_compressed


def starts_like_numbers(file: IO[bytes]) -> bool:
    """Tell from its first bytes whether an input that has no name is a text of numbers."""
    start = file.read(_SIGNATURE_BYTES)
    file.seek(0)
    return bool(re.fullmatch(_START_OF_NUMBERS, start)) and not _reader_for(start)


def _reader_for(start: bytes) -> _Reader | None:
    for pattern, reader in _READERS.items():
        if re.match(pattern, start, re.DOTALL):
            return reader
    return None


def _refusal(start: bytes) -> InputError:
    if not start:
        return InputError("the file is empty", SAVE_AGAIN)
    for pattern, kind in _REFUSED_KINDS.items():
        if re.match(pattern, start, re.DOTALL):
            return unreadable(kind, _GIVE_A_KNOWN_KIND)
    return InputError("not an image of a kind that rgbconv reads", _GIVE_A_KNOWN_KIND)
