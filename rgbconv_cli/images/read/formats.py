"""Reading any input: the first bytes choose the reader, and no other is tried after it."""

import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import prod
from typing import IO

from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.errors import InputError, RgbconvError
from rgbconv_cli.images import npy
from rgbconv_cli.images.read import heif, jpeg, png, pnm, tiff
from rgbconv_cli.images.read.common import Reader, read_with_pillow, unreadable
from rgbconv_cli.model import limits
from rgbconv_cli.model.geometry import Shape

_READERS: dict[bytes, Reader] = {
    rb"\xff\xd8\xff": jpeg.read_jpeg,
    rb"\x89PNG(?!........CgBI)": png.read_png,
    rb"RIFF....WEBP": read_with_pillow("WebP"),
    rb"GIF8": read_with_pillow("Gif"),
    rb"BM": read_with_pillow("Bmp"),
    rb"qoif": read_with_pillow("Qoi"),
    rb"P[14]\s": read_with_pillow("Ppm"),
    rb"P[2356fF]\s": pnm.read_pnm,
    rb"II[*+]\0(?!....CR)|MM\0[*+]": tiff.read_tiff,
    rb"....ftyp(....){0,10}avi[fs]": heif.read_avif,
    rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)": heif.read_heic,
}
_REFUSED = {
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
_KINDS = "JPEG, PNG, WebP, GIF, BMP, TIFF, PNM, AVIF, HEIC, QOI or .npy"


def read_picture(
    path: str, layout: str | None = None, check: Callable[[Shape], None] | None = None
) -> Picture:
    """`check` sees the stored channels × height × width before any pixel is decoded."""

    def check_header(shape: Shape) -> None:
        if min(shape) < 1:
            raise InputError("the image has no pixels")
        if prod(shape[1:]) > limits.IMAGE_PIXELS:
            raise InputError(
                f"the image is {shape[1]:,}×{shape[2]:,}, "
                f"which is over the limit of {limits.IMAGE_PIXELS:,} pixels",
                "Reduce it or cut it into tiles first.",
            )
        if check:
            check(shape)

    with opened(path) as file:
        start = file.read(64)
        file.seek(0)
        if start.startswith(npy.MAGIC):
            return npy.read_array_picture(file, check_header, layout)
        return _reader_for(start)(file, check_header)


def is_readable_kind(path: str) -> bool:
    try:
        with opened(path) as file:
            start = file.read(64)
            return start.startswith(npy.MAGIC) or bool(_reader_for(start))
    except InputError:
        return False


@contextmanager
def opened(path: str) -> Iterator[IO[bytes]]:
    """A seekable file, or standard input for `-`. Whatever goes wrong becomes an InputError."""
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            yield file if file.seekable() else io.BytesIO(file.read())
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
            f"the file is damaged or truncated ({cause[0].rstrip('.')})", "Save or copy it again."
        ) from None


def _reader_for(start: bytes) -> Reader:
    if not start:
        raise InputError("the file is empty", "Save or copy it again.")
    for pattern, reader in _READERS.items():
        if re.match(pattern, start, re.DOTALL):
            return reader
    for pattern, kind in _REFUSED.items():
        if re.match(pattern, start, re.DOTALL):
            raise unreadable(kind, f"Give it {_KINDS}.")
    raise InputError("not an image of a kind that rgbconv reads", f"Give it {_KINDS}.")
