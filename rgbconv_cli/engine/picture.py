"""A decoded image."""

from typing import NamedTuple

from rgbconv_cli.engine.maps import Array


class Metadata(NamedTuple):
    exif: bytes | None = None
    xmp: bytes | None = None
    dpi: tuple[float, float] | None = None  # Across and down, as stored.


class Picture(NamedTuple):
    pixels: Array  # Height × width × channels: grey or RGB, then alpha if there is any.
    white: float | None  # The value of full brightness. None for an array of plain numbers.
    has_alpha: bool = False
    orientation: int = 1  # The EXIF code of the turn from the stored pixels to the upright ones.
    profile: bytes | None = None
    stored_white: float | None = None  # If the decoder widened 1, 2 or 4 bits to 8.
    metadata: Metadata = Metadata()
    notes: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, int, int]:
        """Colour channels × height × width."""
        height, width, planes = self.pixels.shape
        return planes - self.has_alpha, height, width

    @property
    def depth(self) -> str:
        if self.pixels.dtype.kind == "f" or self.white is None:
            return "float"
        return "8" if self.white <= 255 else "16"
