"""Between sRGB's values and linear light. Both run from 0 to the same white."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from rgbconv_cli.engine.maps import Array, Derived, Floats, Maps, Piece, as_slice


def to_linear(white: float, values: Array) -> Floats:
    import cv2

    if values.dtype == np.uint8:
        rows = values.reshape(-1, values.shape[-1])
        return np.asarray(cv2.LUT(rows, _table(white, 1)), np.float32).reshape(values.shape)
    if values.dtype == np.uint16:
        return _table(white, values.itemsize).take(values)
    shares = values.astype(np.float32) / np.float32(white)
    curved = ((np.maximum(shares, 0) + 0.055) / 1.055) ** 2.4
    return np.asarray(np.where(shares <= 0.04045, shares / 12.92, curved) * white, np.float32)


def to_srgb(white: float, values: Floats) -> Floats:
    """In place. Below 0 the straight part goes on, and above white the curve."""
    import cv2

    dark = values * np.float32(12.92)
    is_dark = values <= 0.0031308 * white
    # Without AVX-512, NumPy's power takes four times as long.
    curved = cv2.pow(np.abs(values).reshape(len(values), -1), 1 / 2.4).reshape(values.shape)
    np.multiply(curved, np.float32(1.055 * white ** (1 - 1 / 2.4)), out=values)
    values -= np.float32(0.055 * white)
    np.copyto(values, dark, where=is_dark)
    return values


@lru_cache(4)
def _table(white: float, size: int) -> Floats:
    return to_linear(white, np.arange(256**size, dtype=np.float32))


class Encoded(Derived):
    """A picture that was filtered in linear light, as sRGB again."""

    def __init__(self, source: Maps, shades: Sequence[tuple[float, float]]) -> None:
        """`shades` are each channel's black and white."""
        super().__init__(source)
        self.shades = shades

    def fill(self, piece: Piece, out: Floats) -> None:
        self.source.fill(piece, out)
        for plane, (black, white) in zip(out, self.shades[as_slice(piece.maps)], strict=True):
            plane -= black
            to_srgb(white - black, plane)
            plane += black
