"""JPEG written in strips that threads encode independently, and that restart markers join."""

import struct
from math import ceil
from typing import IO

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import InputError
from rgbconv_cli.images.metadata import Metadata

_BLOCK = 8  # Pixels each way, since colour is not subsampled.
_STRIP_PIXELS = 1 << 16
_LONGEST_SEGMENT = 65_533
_PROFILE = b"ICC_PROFILE\0"


class JpegWriter:
    def __init__(
        self,
        file: IO[bytes],
        shape: tuple[int, ...],
        quality: int,
        profile: bytes | None,
        metadata: Metadata,
    ) -> None:
        """`shape` is height × width × samples."""
        self.file, self.quality, (self.height, self.width, _) = file, quality, shape
        self.rows_together = _BLOCK * max(_STRIP_PIXELS // _BLOCK // max(self.width, 64), 1)
        self.strips = 0
        file.write(b"\xff\xd8" + _described(profile, metadata))

    def pack(self, pixels: Array) -> list[bytes]:
        """Each strip as a file of its own. All bands but the last hold whole strips."""
        import cv2

        settings = [cv2.IMWRITE_JPEG_QUALITY, self.quality]
        settings += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
        files = []
        for top in range(0, len(pixels), self.rows_together):
            strip = pixels[top : top + self.rows_together]
            if strip.shape[2] == 3:
                strip = cv2.cvtColor(strip, cv2.COLOR_RGB2BGR)
            files.append(cv2.imencode(".jpg", strip, settings)[1].tobytes())
        return files

    def add(self, files: list[bytes]) -> None:
        for data in files:
            segments, start = _header(data)
            if self.strips:
                self.file.write(bytes([0xFF, 0xD0 + (self.strips - 1) % 8]))
            else:
                self._write_tables(segments)
            self.file.write(memoryview(data)[start:-2])
            self.strips += 1

    def finish(self) -> None:
        self.file.write(b"\xff\xd9")

    def _write_tables(self, segments: list[tuple[int, bytes]]) -> None:
        """Those of the first strip serve all, once they give the whole height."""
        for marker, body in segments:
            if marker == 0xC0:
                body = body[:1] + struct.pack(">H", self.height) + body[3:]
            elif marker == 0xDA and self.height > self.rows_together:
                blocks = self.rows_together // _BLOCK * ceil(self.width / _BLOCK)
                self.file.write(_segment(0xDD, struct.pack(">H", blocks)))
            if marker != 0xE0:
                self.file.write(_segment(marker, body))


def _header(data: bytes) -> tuple[list[tuple[int, bytes]], int]:
    """The segments up to the start of the scan, and where that is."""
    segments: list[tuple[int, bytes]] = []
    at = 2
    while not segments or segments[-1][0] != 0xDA:
        end = at + 2 + int.from_bytes(data[at + 2 : at + 4])
        segments.append((data[at + 1], data[at + 4 : end]))
        at = end
    return segments, at


def _described(profile: bytes | None, metadata: Metadata) -> bytes:
    exif, xmp, dpi = metadata
    density = struct.pack(">B2H", bool(dpi), *(max(round(dots), 1) for dots in dpi or (1, 1)))
    segments = [_segment(0xE0, b"JFIF\0\1\1" + density + b"\0\0")]
    if exif:
        segments.append(_segment(0xE1, b"Exif\0\0" + exif.removeprefix(b"Exif\0\0")))
    if xmp:
        segments.append(_segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0" + xmp))
    room = _LONGEST_SEGMENT - len(_PROFILE) - 2
    parts = [profile[at : at + room] for at in range(0, len(profile), room)] if profile else []
    if len(parts) > 255:
        raise InputError("JPEG cannot hold its colour profile", "Use --format png.")
    for number, part in enumerate(parts, 1):
        segments.append(_segment(0xE2, _PROFILE + bytes([number, len(parts)]) + part))
    return b"".join(segments)


def _segment(marker: int, body: bytes) -> bytes:
    if len(body) > _LONGEST_SEGMENT:
        raise InputError("JPEG cannot hold its metadata: it is over 64 KB", "Use --format png.")
    return struct.pack(">2BH", 0xFF, marker, len(body) + 2) + body
