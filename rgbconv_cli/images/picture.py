"""A decoded image, and how its pixels are turned upright."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.metadata import Metadata

if TYPE_CHECKING:
    from rgbconv_cli.images.georeference import Georeference
    from rgbconv_cli.images.stack import Stack


class Gaps(NamedTuple):
    """How a file marked its missing cells. In the picture they are NaN, among floats."""

    stored_type: str
    no_data: float = np.nan  # The stored value that stood for a missing cell.


class Picture(NamedTuple):
    """One frame of an input: its pixels, and what they mean."""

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
    gaps: Gaps | None = None  # If cells can be missing.
    georeference: "Georeference | None" = None  # The map coordinates of a GeoTIFF.
    stack: "Stack | None" = None  # The axes and the scale of a microscope's TIFF.
    is_matrix: bool = False  # True for typed numbers, which are no photo and have no colours.

    @property
    def shape(self) -> tuple[int, int, int]:
        """Colour channels × height × width."""
        height, width, samples = self.pixels.shape
        channels = samples - 1 if self.has_alpha else samples
        return channels, height, width

    @property
    def has_gaps(self) -> bool:
        return self.gaps is not None

    @property
    def is_stored_as_floats(self) -> bool:
        if self.gaps:
            return self.gaps.stored_type.startswith("float")
        return self.pixels.dtype.kind == "f"

    @property
    def depth(self) -> str:
        """Name the depth of a picture file that holds these values: 8, 16 or float."""
        if self.is_stored_as_floats or self.white is None:
            return "float"
        return "8" if self.white <= 255 else "16"

    def only_rgb(self) -> "Picture":
        """Leave out the bands that follow red, green and blue, and say so in a note."""
        note = f"of its {self.shape[0]} bands, only red, green and blue are used"
        pixels = self.pixels[..., [0, 1, 2, -1]] if self.has_alpha else self.pixels[..., :3]
        return self._replace(pixels=pixels, starts_with_rgb=False, notes=(*self.notes, note))

    def with_gaps(self, is_missing: Array, no_data: float = np.nan) -> "Picture":
        """Make the cells NaN where `is_missing` is true. Alpha stays as it is."""
        values = self.pixels.astype(np.float32)
        np.copyto(values[..., : self.shape[0]], np.nan, where=is_missing)
        return self._replace(pixels=values, gaps=Gaps(self.pixels.dtype.name, no_data))


class _Turn(NamedTuple):
    transposes: bool
    flipped_axes: tuple[int, ...]  # After transposing.


# By EXIF's orientation code. 1 is upright already.
_TURNS = {
    2: _Turn(False, (1,)),
    3: _Turn(False, (0, 1)),
    4: _Turn(False, (0,)),
    5: _Turn(True, ()),
    6: _Turn(True, (1,)),
    7: _Turn(True, (0, 1)),
    8: _Turn(True, (0,)),
}
# The orientation code for each value of the option `orient`. The angles are clockwise.
ORIENT_CODES = {None: 1, "mirror": 2, "upside-down": 4, "90": 6, "180": 3, "270": 8}
_OPENCV_FLIP_CODES = {(0,): 0, (1,): 1, (0, 1): -1}


def turn(pixels: Array, orientation: int) -> Array:
    """Turn stored pixels upright.

    This copies them, because the engine reads rows and a turned view would scatter those.
    """
    if orientation not in _TURNS:
        return pixels
    transposes, flipped_axes = _TURNS[orientation]
    suits_opencv = pixels.shape[2] <= 4 and pixels.dtype.name in ("uint8", "uint16", "float32")
    if not suits_opencv:
        return np.flip(pixels.swapaxes(0, 1) if transposes else pixels, flipped_axes).copy()
    import cv2

    turned = cv2.transpose(pixels) if transposes else pixels
    if flipped_axes:
        # A transposed copy may be flipped in place.
        turned = cv2.flip(turned, _OPENCV_FLIP_CODES[flipped_axes], turned if transposes else None)
    return np.atleast_3d(turned)


def combined_orientation(first: int, second: int) -> int:
    """Find the code of the one turn that does the same as these two.

    >>> combined_orientation(ORIENT_CODES["90"], ORIENT_CODES["180"]) == ORIENT_CODES["270"]
    True
    """
    corners = np.arange(4).reshape(2, 2, 1)
    turned = turn(turn(corners, first), second)
    return next(code for code in range(1, 9) if np.array_equal(turn(corners, code), turned))


def turn_back(pixels: Array, orientation: int) -> Array:
    """Undo `turn`. The two quarter turns undo each other, and every other turn undoes itself."""
    return turn(pixels, {6: 8, 8: 6}.get(orientation, orientation))


def as_stored(upright: Picture) -> Picture:
    """Give a picture the pixels that it had before it was turned upright."""
    return upright._replace(pixels=turn_back(upright.pixels, upright.orientation))
