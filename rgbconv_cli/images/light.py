"""Converting between sRGB's values and linear light. Both run from 0 to the same white."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from rgbconv_cli.engine.maps import Array, Derived, Floats, Maps, Piece, as_slice

# sRGB (IEC 61966-2-1) is a straight line near black, and a power curve from there on.
_SLOPE = 12.92
_EXPONENT = 2.4
_OFFSET = 0.055
_LINE_ENDS_IN_SRGB = 0.04045
_LINE_ENDS_IN_LIGHT = 0.0031308


def to_linear(white: float, values: Array) -> Floats:
    """Decode sRGB values to linear light."""
    import cv2

    if values.dtype == np.uint8:
        rows = values.reshape(-1, values.shape[-1])
        light = cv2.LUT(rows, _decoding_table(white, 2**8))
        return np.asarray(light, np.float32).reshape(values.shape)
    if values.dtype == np.uint16:
        return _decoding_table(white, 2**16).take(values)
    shares = values.astype(np.float32) / np.float32(white)
    on_curve = ((np.maximum(shares, 0) + _OFFSET) / (1 + _OFFSET)) ** _EXPONENT
    light = np.where(shares <= _LINE_ENDS_IN_SRGB, shares / _SLOPE, on_curve)
    return np.asarray(light * white, np.float32)


def to_srgb(white: float, values: Floats) -> Floats:
    """Encode linear light as sRGB, in place. Below 0 the line goes on, above white the curve."""
    import cv2

    on_line = values * np.float32(_SLOPE)
    is_on_line = values <= _LINE_ENDS_IN_LIGHT * white
    # Without AVX-512, NumPy's power takes four times as long as OpenCV's.
    powers = cv2.pow(np.abs(values).reshape(len(values), -1), 1 / _EXPONENT).reshape(values.shape)
    gain = (1 + _OFFSET) * white ** (1 - 1 / _EXPONENT)
    np.multiply(powers, np.float32(gain), out=values)
    values -= np.float32(_OFFSET * white)
    np.copyto(values, on_line, where=is_on_line)
    return values


@lru_cache(4)
def _decoding_table(white: float, levels: int) -> Floats:
    return to_linear(white, np.arange(levels, dtype=np.float32))


class Encoded(Derived):
    """A picture that was filtered in linear light, as sRGB again."""

    def __init__(self, source: Maps, shades: Sequence[tuple[float, float]]) -> None:
        """Wrap the filtered maps. `shades` are each channel's black and white."""
        super().__init__(source)
        self.shades = shades

    def fill(self, piece: Piece, out: Floats) -> None:
        self.source.fill(piece, out)
        for plane, (black, white) in zip(out, self.shades[as_slice(piece.maps)], strict=True):
            plane -= black
            to_srgb(white - black, plane)
            plane += black
