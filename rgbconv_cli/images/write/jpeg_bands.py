"""JPEG, written in strips that threads encode independently. Restart markers join the strips."""

import io
import struct
from collections.abc import Iterator
from math import ceil
from typing import IO

import cv2

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import InputError
from rgbconv_cli.images import exif, photoshop
from rgbconv_cli.images import jpeg_segments as jpeg
from rgbconv_cli.images.jpeg_segments import BLOCK_SIDE, Segment
from rgbconv_cli.images.metadata import Metadata, Resolution
from rgbconv_cli.images.write.metadata import as_whole_numbers, exif_with_resolution
from rgbconv_cli.images.write.pictures import Canvas
from rgbconv_cli.spelling import spell

_DEFAULT_QUALITY = 95
_STRIP_PIXELS = 1 << 16
_NARROWEST_COUNTED = 64  # This keeps the strips of a narrow picture to 1,024 rows.
_JFIF_VERSION = 0x0101
_LARGEST_JFIF_NUMBER = 65_535
_MOST_PROFILE_PARTS = 255


class JpegWriter:
    """Writes a baseline JPEG whose colour is not subsampled."""

    def __init__(self, file: IO[bytes], canvas: Canvas) -> None:
        self._file = file
        self._height, self._width, _ = canvas.shape
        self._settings = [
            *(cv2.IMWRITE_JPEG_QUALITY, canvas.quality or _DEFAULT_QUALITY),
            *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
        ]
        strip_rows = _STRIP_PIXELS // max(self._width, _NARROWEST_COUNTED)
        self.rows_together = BLOCK_SIDE * max(strip_rows // BLOCK_SIDE, 1)
        self._strips_written = 0
        self._header_length = 0  # It is the same for every strip, since they share their tables.

        file.write(jpeg.START_OF_IMAGE)
        for segment in [*_metadata_segments(canvas.metadata), *_profile_segments(canvas.profile)]:
            if len(segment.body) > jpeg.LONGEST_BODY:
                raise _too_large("its metadata: it is over 64 KB")
            file.write(segment.as_bytes())

    def pack(self, pixels: Array) -> list[bytes]:
        """Encode each strip of a band as a file of its own."""
        strip_files = []
        for top in range(0, len(pixels), self.rows_together):
            strip = pixels[top : top + self.rows_together]
            if strip.shape[2] == 3:
                strip = cv2.cvtColor(strip, cv2.COLOR_RGB2BGR)
            _, encoded = cv2.imencode(".jpg", strip, self._settings)
            strip_files.append(encoded.tobytes())
        return strip_files

    def add(self, strip_files: list[bytes]) -> None:
        for data in strip_files:
            if self._strips_written == 0:
                strip_file = io.BytesIO(data)
                self._write_tables(list(jpeg.header_segments(strip_file)))
                self._header_length = strip_file.tell()
            else:
                restart_number = (self._strips_written - 1) % jpeg.RESTART_MARKERS
                self._file.write(bytes([0xFF, jpeg.FIRST_RESTART + restart_number]))
            self._file.write(memoryview(data)[self._header_length : -len(jpeg.END_OF_IMAGE)])
            self._strips_written += 1

    def finish(self) -> None:
        self._file.write(jpeg.END_OF_IMAGE)

    def _write_tables(self, header: list[Segment]) -> None:
        """Write the first strip's header, changed so that it serves the whole picture."""
        for marker, body in header:
            if marker == jpeg.BASELINE_FRAME:  # The height follows one byte for the bits.
                body = body[:1] + struct.pack(">H", self._height) + body[3:]
            elif marker == jpeg.START_OF_SCAN and self._height > self.rows_together:
                blocks = self.rows_together // BLOCK_SIDE * ceil(self._width / BLOCK_SIDE)
                interval = Segment(jpeg.RESTART_INTERVAL, struct.pack(">H", blocks))
                self._file.write(interval.as_bytes())
            if marker != jpeg.APP0:
                self._file.write(Segment(marker, body).as_bytes())


def _metadata_segments(metadata: Metadata) -> Iterator[Segment]:
    jfif_resolution = _jfif_resolution(metadata.resolution)
    fields = jpeg.JFIF_FORMAT.pack(_JFIF_VERSION, *(jfif_resolution or (0, 1, 1)))
    yield Segment(jpeg.APP0, jpeg.JFIF_PREFIX + fields + b"\0\0")  # It has no thumbnail.
    exif_block = metadata.exif if jfif_resolution else exif_with_resolution(metadata)
    if exif_block:
        yield Segment(jpeg.APP1, exif.PREFIX + exif_block)
    if metadata.xmp:
        yield Segment(jpeg.APP1, jpeg.XMP_PREFIX + metadata.xmp)
    if metadata.iptc:
        yield Segment(jpeg.APP13, photoshop.JPEG_PREFIX + photoshop.iptc_block(metadata.iptc))


def _jfif_resolution(resolution: Resolution | None) -> tuple[int, int, int] | None:
    """Find a unit in which JFIF holds a resolution. Return its code, and the two numbers."""
    if resolution is None:
        return None
    rounded_fit = None
    for code, unit in jpeg.JFIF_UNITS.items():
        across, down, _ = resolution.per(unit)
        rounded = as_whole_numbers(across, down, _LARGEST_JFIF_NUMBER)
        if rounded is None:
            continue
        if rounded == (across, down):
            return code, *rounded
        rounded_fit = rounded_fit or (code, *rounded)
    return rounded_fit


def _profile_segments(profile: bytes | None) -> Iterator[Segment]:
    """Cut a profile into parts. Each starts with its number and the number of parts."""
    if not profile:
        return
    part_length = jpeg.LONGEST_BODY - len(jpeg.PROFILE_PREFIX) - 2
    starts = range(0, len(profile), part_length)
    if len(starts) > _MOST_PROFILE_PARTS:
        raise _too_large("its colour profile")
    for number, start in enumerate(starts, 1):
        part = profile[start : start + part_length]
        yield Segment(jpeg.APP2, jpeg.PROFILE_PREFIX + bytes([number, len(starts)]) + part)


def _too_large(what: str) -> InputError:
    return InputError(f"JPEG cannot hold {what}", f"Use {spell('format', 'png')}.")
