"""The most common filtering job: one small kernel on an 8-bit photo that stays an 8-bit photo.

OpenCV filters the decoded pixels where they lie, and the sums stay in grey levels (0 to 255).
That is faster than converting to 0..1 and back. A sum such as 127.5 is also exact then, so it is
rounded by the rule (to the even level) and not by chance.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from rgbconv_cli.engine.channel_filter import ChannelFilter
from rgbconv_cli.engine.convolution import Convolution, suits_opencv
from rgbconv_cli.engine.maps import Array, Derived, Floats, Maps, Piece, as_slice
from rgbconv_cli.engine.tensor import is_interleaved
from rgbconv_cli.planning.geometry import Border, Shape, Sweep

_WHITE = 255
_OPENCV_BORDERS = {
    "zeros": cv2.BORDER_CONSTANT,
    "replicate": cv2.BORDER_REPLICATE,
    "reflect": cv2.BORDER_REFLECT_101,
    "symmetric": cv2.BORDER_REFLECT,
}
# If all weights are multiples of this, and their sums fit int16, then float32 adds them exactly.
_FINEST_EXACT_WEIGHT = 1 / 256


class _PreparedFilter(NamedTuple):
    """A kernel that is ready for OpenCV, and the narrowest types that lose none of its results."""

    method: ChannelFilter
    type_of_sums: type
    type_of_pixels: type  # For sums that are only going to be clipped and rounded.


class FilteredLevels(Derived):
    """A convolution's sums in grey levels. They come interleaved, as an encoder wants them."""

    def __init__(self, source: Convolution, method: ChannelFilter, dtype: type) -> None:
        super().__init__(source)
        self.pixels = source.x.stored.transpose(1, 2, 0)
        self.unit = source.x.scale  # What one grey level is worth in the source.
        self.method = method
        self.dtype = np.dtype(dtype)
        self.least_rows = method.least_rows

    def read(self, piece: Piece) -> Any:
        down, across = self.method.sweep
        # OpenCV puts each sum under the middle of the kernel, and pads the band by itself.
        margin = down.kernel // 2
        first_row = piece.rows.start + margin - down.before
        first_column = across.kernel // 2 - across.before
        top = max(first_row - margin, 0)
        band = self.pixels[top : first_row + len(piece.rows) + margin]
        if self.dtype == np.float32 and not self.method.factors:
            band = band.astype(np.float32)  # `filter2D` is slow from bytes to floats.
        sums = self.method.filter(band, self.dtype, _OPENCV_BORDERS[self.method.border])
        sums = sums[first_row - top :, first_column:]
        return sums[: len(piece.rows), : across.outputs, as_slice(piece.maps)].transpose(2, 0, 1)

    def fill(self, piece: Piece, out: Floats) -> None:
        out[...] = self.read(piece)

    def noise(self) -> Array:
        return self.source.noise() / self.unit

    def rounding(self, piece: Piece) -> Array:
        return self.source.rounding(piece) / self.unit


def filtered_levels(maps: Maps, *, may_clip: bool) -> FilteredLevels | None:
    """Return these maps in grey levels, if they are one small kernel on an 8-bit photo.

    With `may_clip`, they may come already clipped to 0..255 and rounded.
    """
    if type(maps) is not Convolution or maps.bias is not None:
        return None
    x = maps.x
    is_plain_photo = x.stored.dtype == np.uint8 and not x.conversions
    if not is_plain_photo or not (len(x.stored) == 1 or is_interleaved(x.stored)):
        return None
    prepared = _prepare(maps.weights.tobytes(), maps.weights.shape, maps.sweep, maps.border)
    if prepared is None or maps.shape[0] != x.shape[0]:
        return None
    dtype = prepared.type_of_pixels if may_clip else prepared.type_of_sums
    return FilteredLevels(maps, prepared.method, dtype)


@lru_cache(maxsize=32)
def _prepare(
    weight_bytes: bytes, weight_shape: Shape, sweep: Sweep, border: Border
) -> _PreparedFilter | None:
    """Decide once for all photos of a size. The weights come as bytes, which can be a key."""
    weights = np.frombuffer(weight_bytes, np.float32).reshape(weight_shape)
    grouped = weights[:, None]  # Each channel is a group with one filter.
    opencv_pads_alike = border in _OPENCV_BORDERS and all(
        0 <= axis.before <= axis.kernel // 2 and axis.after <= (axis.kernel - 1) // 2
        for axis in sweep
    )
    if not opencv_pads_alike or not suits_opencv(grouped, sweep, is_interleaved=True):
        return None
    method = ChannelFilter(grouped, sweep, border)
    kernel = method.kernel
    fits_int16 = _WHITE * np.abs(kernel).sum(dtype=np.float64) <= np.iinfo(np.int16).max
    if method.factors or not fits_int16 or (kernel % _FINEST_EXACT_WEIGHT).any():
        return _PreparedFilter(method, np.float32, np.float32)
    is_whole = not (kernel % 1).any()
    return _PreparedFilter(method, np.int16 if is_whole else np.float32, np.uint8)
