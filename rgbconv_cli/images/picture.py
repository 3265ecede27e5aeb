"""A decoded image."""

from typing import NamedTuple

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.metadata import Metadata


class Picture(NamedTuple):
    pixels: Array  # Height × width × channels: grey or RGB, then alpha if there is any.
    white: float | None  # The value of full brightness. None for an array of plain numbers.
    has_alpha: bool = False
    orientation: int = 1  # The EXIF code of the turn from the stored pixels to the upright ones.
    profile: bytes | None = None
    stored_white: float | None = None  # If the decoder widened 1, 2 or 4 bits to 8.
    metadata: Metadata = Metadata()
    notes: tuple[str, ...] = ()
    duration: float | None = None  # Of a frame, in milliseconds.
    starts_with_rgb: bool = False  # If further bands, such as infrared, follow.
    # The stored type of a picture that marks cells as missing. Those are NaN, among floats.
    type_with_gaps: str = ""

    @property
    def shape(self) -> tuple[int, int, int]:
        """Colour channels × height × width."""
        height, width, planes = self.pixels.shape
        return planes - 1 if self.has_alpha else planes, height, width

    @property
    def has_gaps(self) -> bool:
        return bool(self.type_with_gaps)

    @property
    def stored_type(self) -> str:
        return self.type_with_gaps or self.pixels.dtype.name

    @property
    def depth(self) -> str:
        # Asking a type for its name is slow.
        is_float = (
            self.stored_type.startswith("float") if self.has_gaps else self.pixels.dtype.kind == "f"
        )
        if is_float or self.white is None:
            return "float"
        return "8" if self.white <= 255 else "16"

    def only_rgb(self) -> "Picture":
        note = f"of its {self.shape[0]} bands, only red, green and blue are used"
        pixels = self.pixels[..., [0, 1, 2, -1]] if self.has_alpha else self.pixels[..., :3]
        return self._replace(pixels=pixels, starts_with_rgb=False, notes=(*self.notes, note))
