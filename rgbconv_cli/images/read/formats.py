"""The kinds of image file: the first bytes choose the reader, and no other is tried after it."""

import re
from importlib import import_module
from typing import IO

from rgbconv_cli.errors import InputError
from rgbconv_cli.images.read import npy
from rgbconv_cli.images.read.common import SAVE_AGAIN, Film, still, unreadable

# A module, its function, and any arguments after the file. Only the one that is needed is imported.
_READERS = {
    rb"\xff\xd8\xff": ("jpeg", "read_jpeg"),
    rb"\x89PNG(?!........CgBI)": ("png", "read_png"),
    rb"RIFF....WEBP": ("pillow", "read_with_pillow", "WebP"),
    rb"GIF8": ("gif", "read_gif"),
    rb"BM": ("pillow", "read_with_pillow", "Bmp"),
    rb"qoif": ("pillow", "read_with_pillow", "Qoi"),
    rb"P[14]\s": ("pillow", "read_with_pillow", "Ppm"),
    rb"P[2356fF]\s": ("pnm", "read_pnm"),
    rb"II[*+]\0(?!....CR)|MM\0[*+]": ("tiff", "read_tiff"),
    rb"....ftyp(....){0,10}avi[fs]": ("heif", "read_avif"),
    rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)": ("heif", "read_heic"),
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


IMAGE_EXTENSIONS = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .gif .bmp .dib .tif .tiff .pnm .pbm .pgm .ppm "
    ".pfm .avif .heic .heif .hif .qoi .npy".split()
)


def open_film(file: IO[bytes], layout: str | None) -> Film:
    start = file.read(64)
    file.seek(0)
    if start.startswith(npy.MAGIC):
        return still(lambda file, check: npy.read_array_picture(file, check, layout))(file)
    for pattern, (module, function, *arguments) in _READERS.items():
        if re.match(pattern, start, re.DOTALL):
            reader = getattr(import_module(f"{__package__}.{module}"), function)
            film: Film = reader(file, *arguments)
            return film
    raise _refusal(start)


def is_readable_kind(file: IO[bytes]) -> bool:
    start = file.read(64)
    return start.startswith(npy.MAGIC) or any(re.match(one, start, re.DOTALL) for one in _READERS)


def _refusal(start: bytes) -> InputError:
    if not start:
        return InputError("the file is empty", SAVE_AGAIN)
    for pattern, kind in _REFUSED.items():
        if re.match(pattern, start, re.DOTALL):
            return unreadable(kind, f"Give it {_KINDS}.")
    return InputError("not an image of a kind that rgbconv reads", f"Give it {_KINDS}.")
