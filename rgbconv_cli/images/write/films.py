"""Joining finished stills into one file of many frames, with one still in memory at a time.

Pillow's writers would hold them all, and merge neighbours that look alike.
"""

import io
import struct
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import IO, NamedTuple

from numpy.lib import format as npy

from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.png_chunks import SIGNATURE, chunk, read_chunks


class Timing(NamedTuple):
    durations: Sequence[float]  # Of each frame, in milliseconds.
    plays: int  # 0 is for ever.
    has_cover: bool = False  # Whether the first frame is only for viewers that do not animate.


class Stills(NamedTuple):
    files: Iterator[bytes]
    total_bytes: int


def join(format: str, stills: Stills, timing: Timing, file: IO[bytes]) -> None:
    if timing.has_cover and format in ("gif", "webp"):  # They have no place for one.
        next(stills.files)
        timing = Timing(timing.durations[1:], timing.plays)
    _JOINERS[format](stills, timing, file)


def _check_alike(first: object, other: object) -> None:
    if first != other:
        raise UsageError(
            "its frames differ in size or kind, which only a TIFF can hold",
            "Add --format tiff, or put {frame} in --name, or take one with --frame N.",
        )


def _join_png(stills: Stills, timing: Timing, file: IO[bytes]) -> None:
    file.write(SIGNATURE)
    sequence, first_header = count(), b""
    for number, (still, duration) in enumerate(zip(stills.files, timing.durations, strict=True)):
        chunks = list(read_chunks(still))
        header, data = bytes(chunks[0].body), [one.body for one in chunks if one.kind == b"IDAT"]
        if not number:
            first_header = header
            file.writelines(one.whole for one in chunks if one.kind not in (b"IDAT", b"IEND"))
            length = len(timing.durations) - timing.has_cover
            file.write(chunk(b"acTL", struct.pack(">II", length, timing.plays)))
        _check_alike(first_header, header)
        per_second = 1000 if duration < 65_535 else 1
        delay = min(round(duration * per_second / 1000), 65_535)
        if number or not timing.has_cover:
            control = struct.pack(">I8s8x2H2x", next(sequence), header[:8], delay, per_second)
            file.write(chunk(b"fcTL", control))
        if number:
            file.write(chunk(b"fdAT", b"".join([struct.pack(">I", next(sequence)), *data])))
        else:
            file.write(chunk(b"IDAT", b"".join(data)))
    file.write(chunk(b"IEND", b""))


def _join_gif(stills: Stills, timing: Timing, file: IO[bytes]) -> None:
    """Each still's colour table becomes its frame's own."""
    first_size = b""
    for still, duration in zip(stills.files, timing.durations, strict=True):
        size, table_bits = still[6:10], still[10] & 7
        end = 13 + (6 << table_bits)
        table, rest = still[13:end], still[end:-1]
        if not first_size:
            first_size = size
            file.write(still[:end])
            if timing.plays != 1:
                repeats = struct.pack("<H", min(max(timing.plays - 1, 0), 65_535))
                file.write(b"!\xff\x0bNETSCAPE2.0\x03\x01" + repeats + b"\0")
        _check_alike(first_size, size)
        flags, clear = 1 << 2, 0  # It stays until the next covers it.
        if rest.startswith(b"!\xf9"):
            flags, clear, rest = 2 << 2 | 1, rest[6], rest[8:]  # Transparent, and then wiped.
        delay = min(round(duration / 10), 65_535)
        file.write(b"!\xf9\x04" + struct.pack("<BHBx", flags, delay, clear))
        file.write(rest[:9] + bytes([rest[9] | 0x80 | table_bits]) + table + rest[10:])
    file.write(b";")


def _join_webp(stills: Stills, timing: Timing, file: IO[bytes]) -> None:
    from PIL.WebPImagePlugin import WebPImageFile

    first_size, first = b"", {}
    for still, duration in zip(stills.files, timing.durations, strict=True):
        parts = dict(_riff_chunks(still))
        size = b"".join(_three(side - 1) for side in WebPImageFile(io.BytesIO(still)).size)
        if not first_size:
            first_size, first = size, parts
            flags = first.get(b"VP8X", b"\0")[0] | 0x12  # Animated, and perhaps transparent.
            file.write(b"RIFF....WEBP" + _riff(b"VP8X", bytes([flags, 0, 0, 0]) + size))
            file.write(_riff(b"ICCP", first.get(b"ICCP")))
            file.write(_riff(b"ANIM", struct.pack("<4xH", min(timing.plays, 65_535))))
        _check_alike(first_size, size)
        pixels = (_riff(kind, parts.get(kind)) for kind in (b"ALPH", b"VP8 ", b"VP8L"))
        place = bytes(6) + size + _three(min(round(duration), 2**24 - 1)) + b"\2"  # Not blended.
        file.write(_riff(b"ANMF", b"".join([place, *pixels])))
    file.writelines(_riff(kind, first.get(kind)) for kind in (b"EXIF", b"XMP "))
    if (length := file.tell()) > 2**32 - 256:
        raise UsageError("a WebP file holds at most 4 GB", "Add --format png.")
    file.seek(4)
    file.write(struct.pack("<I", length - 8))


def _riff_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 12
    while at < len(data):
        kind, length = struct.unpack_from("<4sI", data, at)
        yield kind, data[at + 8 : at + 8 + length]
        at += 8 + length + length % 2


def _riff(kind: bytes, body: bytes | None) -> bytes:
    return kind + struct.pack("<I", len(body)) + body + bytes(len(body) % 2) if body else b""


def _three(number: int) -> bytes:
    return number.to_bytes(3, "little")


def _join_npy(stills: Stills, timing: Timing, file: IO[bytes]) -> None:
    first_shape = None
    for still in stills.files:
        start = io.BytesIO(still)
        npy.read_magic(start)
        shape, _, dtype = npy.read_array_header_1_0(start)
        if first_shape is None:
            first_shape, whole = shape, (len(timing.durations), *shape)
            header = {"descr": dtype.str, "fortran_order": False, "shape": whole}
            npy.write_array_header_1_0(file, header)
        _check_alike(first_shape, shape)
        file.write(memoryview(still)[start.tell() :])


_JOINERS: dict[str, Callable[[Stills, Timing, IO[bytes]], None]] = {
    "png": _join_png,
    "gif": _join_gif,
    "webp": _join_webp,
    "npy": _join_npy,
}
