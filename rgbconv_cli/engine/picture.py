"""A decoded image, and turning it upright."""

from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array


class Picture(NamedTuple):
    pixels: Array  # Height × width × channels: grey or RGB, then alpha if there is any.
    white: float | None  # The value of full brightness. None for an array of plain numbers.
    has_alpha: bool = False
    orientation: int = 1  # The EXIF code of the turn that is still to be made.
    profile: bytes | None = None
    stored_white: float | None = None  # If the decoder widened 1, 2 or 4 bits to 8.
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

    def upright(self) -> "Picture":
        return self._replace(pixels=turn(self.pixels, self.orientation), orientation=1)


# For each EXIF code: whether to transpose, then OpenCV's code for the flip.
_TURNS = {2: (False, 1), 3: (False, -1), 4: (False, 0), 5: (True, None)}
_TURNS |= {6: (True, 1), 7: (True, -1), 8: (True, 0)}


def turn(pixels: Array, orientation: int) -> Array:
    """Copies, since the engine reads rows and a turned view would scatter them."""
    if orientation not in _TURNS:
        return pixels
    import cv2

    transpose, flip = _TURNS[orientation]
    turned = cv2.transpose(pixels) if transpose else pixels
    if flip is not None:
        turned = cv2.flip(turned, flip, turned if transpose else None)
    return np.atleast_3d(turned)


def turn_back(pixels: Array, orientation: int) -> Array:
    return turn(pixels, {6: 8, 8: 6}.get(orientation, orientation))
