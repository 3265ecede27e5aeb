"""PNG of every colour type and depth."""

import io
from typing import IO

import imagecodecs
import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images import png_chunks as png
from rgbconv_cli.images.exif import orientation_in
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.png_chunks import Chunk, PngHeader
from rgbconv_cli.images.read.formats import (
    Check,
    FrameReader,
    all_bytes,
    several_in_a_row,
    unreadable,
)
from rgbconv_cli.images.read.library_logs import complaints_of
from rgbconv_cli.images.read.png_inflate import decode_in_bands
from rgbconv_cli.images.read.png_metadata import metadata_in, profile_in

_HEADER_KIND, _HEADER_BODY = slice(12, 16), slice(16, 29)  # Their places in the file.
# A decoder gets only these. Editors leave megabytes of history in others, more than it allows.
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")
_LONGEST_SIDE_IN_LIBPNG = 1_000_000


def read_png(file: IO[bytes]) -> FrameReader:
    """Open a still or animated PNG."""
    start = file.read(_HEADER_BODY.stop)
    if start[_HEADER_KIND] != b"IHDR" or len(start) < _HEADER_BODY.stop:
        raise ValueError("it has no header")
    header = png.read_header(start[_HEADER_BODY])
    colours = 1 if header.colour_type in (png.GREY, png.GREY_AND_ALPHA) else 3
    shape = (colours, header.height, header.width)
    if _is_animated(file):
        return _open_animation(_checked_chunks(file), header, shape)

    def read_frame(number: int, check: Check) -> Picture:
        check(shape)  # Before a huge file is read in.
        chunks = _checked_chunks(file)
        pixels = decode_in_bands(chunks)
        if pixels is None:
            kept = (chunk.whole for chunk in chunks if chunk.kind in _PIXEL_CHUNKS)
            pixels = _decode(b"".join([png.SIGNATURE, *kept, png.chunk(b"IEND", b"")]))
        return _as_picture(pixels, header, chunks)

    return FrameReader(read_frame)


def _open_animation(
    chunks: list[Chunk], header: PngHeader, shape: tuple[int, int, int]
) -> FrameReader:
    from rgbconv_cli.images.read.png_animation import PngAnimation

    animation = PngAnimation(chunks, _decode)
    without_pixels = _as_picture(np.empty((0, 0, 0)), header, chunks)

    def read_frame(number: int, check: Check) -> Picture:
        check(shape)
        pixels = animation.pixels_of(number)
        duration = animation.frames[number].duration
        return without_pixels._replace(
            pixels=pixels, has_alpha=_has_alpha(pixels), duration=duration
        )

    return FrameReader(read_frame, len(animation.frames), animation.plays, animation.has_cover)


def _is_animated(file: IO[bytes]) -> bool:
    """Look for the chunk that announces an animation. It comes before the pixels."""
    file.seek(len(png.SIGNATURE))
    while True:
        length = int.from_bytes(file.read(4))
        kind = file.read(4)
        if kind in (b"acTL", b"IDAT", b""):
            return kind == b"acTL"
        file.seek(length + 4, io.SEEK_CUR)  # Past the body and the checksum.


def _checked_chunks(file: IO[bytes]) -> list[Chunk]:
    data = all_bytes(file)
    chunks = list(png.read_chunks(data))
    end = len(png.SIGNATURE) + sum(len(chunk.whole) for chunk in chunks)
    if data.startswith(png.SIGNATURE, end):
        raise several_in_a_row()
    return chunks


def _decode(data: bytes) -> Array:
    """Decode a whole file to height × width × channels."""
    header = png.read_header(data[_HEADER_BODY])
    if max(header.width, header.height) <= _LONGEST_SIDE_IN_LIBPNG:
        with complaints_of("imagecodecs"):
            return np.atleast_3d(imagecodecs.png_decode(data))
    if header.bits == 16:
        raise unreadable("a 16-bit PNG over a million pixels long", "Save it as a TIFF.")
    from rgbconv_cli.images.read.pillow import load_whole, open_with_pillow

    return load_whole(open_with_pillow("Png", io.BytesIO(data))).pixels


def _as_picture(pixels: Array, header: PngHeader, chunks: list[Chunk]) -> Picture:
    metadata = metadata_in(chunks)
    is_widened = header.bits < 8 and header.colour_type == png.GREY
    return Picture(
        pixels,
        65535 if header.bits == 16 else 255,
        has_alpha=_has_alpha(pixels),
        orientation=orientation_in(metadata.exif),
        profile=profile_in(chunks),
        stored_white=2**header.bits - 1 if is_widened else None,
        metadata=metadata,
    )


def _has_alpha(pixels: Array) -> bool:
    return pixels.shape[2] in (2, 4)
