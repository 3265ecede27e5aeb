"""The former names of what animations.py holds."""

from collections.abc import Iterator
from typing import IO, NamedTuple

from rgbconv_cli.images.write.animations import Timing, join_frames

__all__ = ["Stills", "Timing", "join"]


class Stills(NamedTuple):
    files: Iterator[bytes]
    total_bytes: int


def join(format: str, stills: Stills, timing: Timing, file: IO[bytes]) -> None:
    join_frames(format, stills.files, timing, file)
