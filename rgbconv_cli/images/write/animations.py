"""Joining finished stills into one file of many frames, with one still in memory at a time.

Pillow's writers would hold them all, and merge neighbours that look alike.
"""

import io
import struct
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import count
from typing import IO, NamedTuple

from numpy.lib import format as npy

from rgbconv_cli.errors import UsageError
from rgbconv_cli.images import gif_blocks as gif
from rgbconv_cli.images import png_chunks as png
from rgbconv_cli.images.png_chunks import chunk
from rgbconv_cli.markup import MATRIX_LAYOUTS, MatrixLayout
from rgbconv_cli.spelling import spell

_LARGEST_16_BITS, _LARGEST_24_BITS = 2**16 - 1, 2**24 - 1
_LARGEST_WEBP = 2**32 - 256  # Bytes. This leaves room for the stamp.
_WEBP_HEADER_LENGTH = 12
_WEBP_IS_ANIMATED, _WEBP_HAS_ALPHA = 0x02, 0x10  # Flags of the file.
_WEBP_DO_NOT_BLEND = b"\2"  # A flag of a frame.


class Timing(NamedTuple):
    """How an animation is played."""

    durations: Sequence[float]  # Of each frame, in milliseconds.
    plays: int  # 0 is for ever.
    has_cover: bool = False  # Whether the first frame is only for viewers that do not animate.


def join_frames(format: str, stills: Iterator[bytes], timing: Timing, file: IO[bytes]) -> None:
    """Write one file of all the stills, which are files of that format. TIFF has its own way."""
    if timing.has_cover and format in ("gif", "webp"):  # They have no place for a cover.
        next(stills)
        timing = Timing(timing.durations[1:], timing.plays)
    if format in _JOINERS:
        _JOINERS[format](stills, timing, file)
    else:
        _join_text(MATRIX_LAYOUTS[format], stills, file)


def _whole_ticks(durations: Sequence[float], tick: float) -> Iterator[int]:
    """Round durations to ticks. It is each frame's end that is rounded, so no error adds up.

    >>> list(_whole_ticks([1000 / 60] * 6, tick=10))
    [2, 1, 2, 2, 1, 2]
    """
    end_time = 0.0
    ticks_so_far = 0
    for duration in durations:
        end_time += duration
        ticks = round(end_time / tick) - ticks_so_far
        ticks_so_far += ticks
        yield ticks


def _check_alike(first: object, other: object) -> None:
    if first != other:
        raise UsageError(
            "its frames differ in size or kind, which only a TIFF can hold",
            f"Add {spell('format', 'tiff')}, or put {{frame}} in {spell('name')}, "
            f"or take one frame, as with {spell('frame', 0)}.",
        )


def _join_png(stills: Iterator[bytes], timing: Timing, file: IO[bytes]) -> None:
    file.write(png.SIGNATURE)
    sequence_numbers = count()
    first_header = None
    for still, duration in zip(stills, timing.durations, strict=True):
        chunks = list(png.read_chunks(still))
        header = png.read_header(chunks[0].body)
        is_first = first_header is None
        if is_first:
            first_header = header
            file.writelines(whole for kind, _, whole in chunks if kind not in (b"IDAT", b"IEND"))
            frames = len(timing.durations) - timing.has_cover
            file.write(chunk(b"acTL", struct.pack(">II", frames, timing.plays)))
        _check_alike(first_header, header)
        if not (is_first and timing.has_cover):
            # The zeros put the frame at the top left, where it replaces the one before.
            fields = next(sequence_numbers), header.width, header.height, *_png_delay(duration)
            file.write(chunk(b"fcTL", struct.pack(">3I8x2H2x", *fields)))
        compressed_rows = b"".join(body for kind, body, _ in chunks if kind == b"IDAT")
        if is_first:
            file.write(chunk(b"IDAT", compressed_rows))
        else:
            file.write(chunk(b"fdAT", struct.pack(">I", next(sequence_numbers)) + compressed_rows))
    file.write(chunk(b"IEND", b""))


def _png_delay(duration: float) -> tuple[int, int]:
    """Write milliseconds as a fraction of seconds, with 16 bits above and below the line.

    >>> _png_delay(1000 / 60), _png_delay(70)
    ((1, 60), (7, 100))
    """
    seconds = min(duration / 1000, _LARGEST_16_BITS)
    largest_denominator = int(_LARGEST_16_BITS / max(seconds, 1))
    return Fraction(seconds).limit_denominator(largest_denominator).as_integer_ratio()


def _join_gif(stills: Iterator[bytes], timing: Timing, file: IO[bytes]) -> None:
    """Write a GIF in which each frame has its own palette."""
    first_size = None
    for still, delay in zip(stills, _whole_ticks(timing.durations, tick=10), strict=True):
        contents = gif.read_gif_blocks(still)
        (frame,) = contents.frames
        size = contents.width, contents.height
        if first_size is None:
            first_size = size
            file.write(gif.file_header(*size, frame.palette))
            if timing.plays != 1:
                repeats = min(max(timing.plays - 1, 0), _LARGEST_16_BITS)
                file.write(
                    gif.application_block(gif.LOOP_APPLICATION, struct.pack("<BH", 1, repeats))
                )
            if contents.profile:
                file.write(gif.application_block(gif.PROFILE_APPLICATION, contents.profile))
        _check_alike(first_size, size)
        transparent_index = frame.control.transparent_index
        # A frame must not show through the transparent pixels of the next one.
        disposal = gif.KEEP if transparent_index is None else gif.WIPE
        control = gif.FrameControl(disposal, min(delay, _LARGEST_16_BITS), transparent_index)
        file.write(control.as_bytes() + frame.as_bytes())
    file.write(gif.END)


def _join_webp(stills: Iterator[bytes], timing: Timing, file: IO[bytes]) -> None:
    from PIL.WebPImagePlugin import WebPImageFile

    first_size = b""
    first_chunks: dict[bytes, bytes] = {}
    for still, duration in zip(stills, _whole_ticks(timing.durations, tick=1), strict=True):
        chunks = _webp_chunks(still)
        width, height = WebPImageFile(io.BytesIO(still)).size
        size = _in_24_bits(width - 1) + _in_24_bits(height - 1)
        if not first_size:
            first_size = size
            first_chunks = chunks
            flags = chunks.get(b"VP8X", b"\0")[0] | _WEBP_IS_ANIMATED | _WEBP_HAS_ALPHA
            file.write(b"RIFF....WEBP")  # The length is filled in at the end.
            file.write(_webp_chunk(b"VP8X", struct.pack("<I", flags) + size))
            file.write(_copies_of(chunks, b"ICCP"))
            plays = min(timing.plays, _LARGEST_16_BITS)
            file.write(_webp_chunk(b"ANIM", struct.pack("<4xH", plays)))
        _check_alike(first_size, size)
        top_left = _in_24_bits(0) * 2
        delay = _in_24_bits(min(duration, _LARGEST_24_BITS))
        pixels = _copies_of(chunks, b"ALPH", b"VP8 ", b"VP8L")
        file.write(_webp_chunk(b"ANMF", top_left + size + delay + _WEBP_DO_NOT_BLEND + pixels))
    file.write(_copies_of(first_chunks, b"EXIF", b"XMP "))
    length = file.tell()
    if length > _LARGEST_WEBP:
        raise UsageError("a WebP file holds at most 4 GB", f"Add {spell('format', 'png')}.")
    file.seek(len(b"RIFF"))
    file.write(struct.pack("<I", length - len(b"RIFF....")))


def _webp_chunks(data: bytes) -> dict[bytes, bytes]:
    """Read the body of each chunk, by its kind."""
    chunks = {}
    start = _WEBP_HEADER_LENGTH
    while start < len(data):
        kind, length = struct.unpack_from("<4sI", data, start)
        body_start = start + 8
        chunks[kind] = data[body_start : body_start + length]
        start = body_start + length + length % 2
    return chunks


def _webp_chunk(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


def _copies_of(chunks: dict[bytes, bytes], *kinds: bytes) -> bytes:
    return b"".join(_webp_chunk(kind, chunks[kind]) for kind in kinds if kind in chunks)


def _in_24_bits(number: int) -> bytes:
    return number.to_bytes(3, "little")


def _join_npy(stills: Iterator[bytes], timing: Timing, file: IO[bytes]) -> None:
    """Write one array, with the frames along a new first axis."""
    first_shape = None
    for still in stills:
        still_file = io.BytesIO(still)
        npy.read_magic(still_file)
        shape, _, dtype = npy.read_array_header_1_0(still_file)
        if first_shape is None:
            first_shape = shape
            whole_shape = (len(timing.durations), *shape)
            header = {"descr": dtype.str, "fortran_order": False, "shape": whole_shape}
            npy.write_array_header_1_0(file, header)
        _check_alike(first_shape, shape)
        file.write(memoryview(still)[still_file.tell() :])


def _join_text(layout: MatrixLayout, stills: Iterator[bytes], file: IO[bytes]) -> None:
    """Write the frames one below the other, each under its number."""
    for number, still in enumerate(stills):
        if number:
            file.write(b"\n")
        file.write(layout.heading(f"frame {number}").encode())
        file.write(still)


def _join_values(stills: Iterator[bytes], timing: Timing, file: IO[bytes]) -> None:
    """Write the frames of a format that holds only values, one after another."""
    file.writelines(stills)


_JOINERS: dict[str, Callable[[Iterator[bytes], Timing, IO[bytes]], None]] = {
    "png": _join_png,
    "gif": _join_gif,
    "webp": _join_webp,
    "npy": _join_npy,
    "bin": _join_values,
    "hex": _join_values,
}
