"""What a file says about its picture, beside the pixels."""

from typing import NamedTuple


class Metadata(NamedTuple):
    exif: bytes | None = None
    xmp: bytes | None = None
    dpi: tuple[float, float] | None = None  # Across and down, as stored.
