"""Values that lie in memory in any type and order, and become float32 a block at a time.

A photo stays as its decoder left it: 8-bit, and interleaved (RGBRGB...). It is never copied whole.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats, Maps, Piece, as_slice
from rgbconv_cli.engine.scratch import scratch

Selection = slice | Array  # Some rows or some columns.
# Changes a block of channels × height × width pixel by pixel, for example from RGB to grey.
Conversion = Callable[[Array], Array]

_MOST_INTERLEAVED_CHANNELS = 4
# For a block of fewer values than this, calling OpenCV takes longer than NumPy's copy.
_LEAST_VALUES_TO_SPLIT = 4096
_SPLITTABLE_TYPES = {np.dtype(np.uint8), np.dtype(np.uint16), np.dtype(np.float32)}


class StoredRange(NamedTuple):
    """Bounds on the finite values of an array."""

    low: float  # For unsigned integers, this is always 0.
    high: float
    is_finite: bool = True  # False if there is a NaN or an infinity.


def range_of(stored: Array) -> StoredRange:
    """Find bounds on the finite values of an array."""
    if stored.dtype == np.uint8:
        return StoredRange(0, 255)  # This is near enough, and it saves a pass over the photo.
    low = 0 if stored.dtype.kind in "ub" else stored.min()
    high = stored.max()
    if np.isfinite(low) and np.isfinite(high):
        return StoredRange(float(low), float(high))
    is_finite = np.isfinite(stored)
    if not is_finite.any():
        return StoredRange(0, 0, is_finite=False)
    low = stored.min(where=is_finite, initial=np.inf)
    high = stored.max(where=is_finite, initial=-np.inf)
    return StoredRange(float(low), float(high), is_finite=False)


class Tensor(Maps):
    """Maps in memory: `stored` (channels first), passed through `conversions`, times `scale`.

    The scale is kept apart so that a convolution can multiply its weights by it instead.
    """

    def __init__(
        self,
        stored: Array,
        conversions: tuple[Conversion, ...] = (),
        scale: float = 1.0,
        *,
        has_opacity: bool = False,
    ) -> None:
        """With `has_opacity`, the last stored plane is the opacity. A conversion must drop it."""
        self.opacity: Tensor | None = Tensor(stored, (_last_plane,)) if has_opacity else None
        self.stored = stored
        self.conversions = conversions
        self.scale = scale
        self.known_range: StoredRange | None = None
        channels = len(self.convert(stored[:, :1, :1]) if conversions else stored)
        self.shape = (channels, stored.shape[1], stored.shape[2])
        self.least_maps = channels if conversions or is_interleaved(stored) else 1

    def block(self, rows: Selection, columns: Selection, *, as_planes: bool = True) -> Array:
        """Read some rows and columns of all channels, unscaled and in any real type.

        The block is valid until this thread reads another. Without `as_planes`, its channels may
        stay interleaved.
        """
        if isinstance(rows, slice) or isinstance(columns, slice):
            stored = self.stored[:, rows, columns]
            # For a plain copy, OpenCV saves less time than it takes to import.
            if self.conversions or (as_planes and "cv2" in sys.modules):
                stored = _planar(stored)
            return self.convert(stored)
        return self.convert(self.stored[:, rows[:, None], columns])

    def fill(self, piece: Piece, out: Floats) -> None:
        out[...] = self.block(as_slice(piece.rows), slice(None))[as_slice(piece.maps)]
        if self.scale != 1:
            # Dividing gives exactly the float32 that `pixels / 255` gives in other programs.
            out /= np.float32(1 / self.scale)

    def read(self, piece: Piece) -> Floats:
        if self.stored.dtype == np.float32 and not self.conversions and self.scale == 1:
            return self.stored[as_slice(piece.maps), as_slice(piece.rows)]
        return super().read(piece)

    @property
    def is_8_bit(self) -> bool:
        return self.stored.itemsize == 1

    @property
    def is_finite(self) -> bool:
        """True if it has no NaN and no infinity."""
        return self.stored.dtype.kind != "f" or self.stored_range.is_finite

    @property
    def stored_range(self) -> StoredRange:
        # In Python 3.11, `cached_property` holds a lock, on which a forked child could hang.
        if self.known_range is None:
            self.known_range = range_of(self.stored)
        return self.known_range

    @property
    def peak(self) -> float:
        """A bound on the absolute value of every finite value."""
        low, high, _ = self.stored_range
        if not self.conversions:
            return max(-low, high) * self.scale
        corners = extreme_pixels(len(self.stored), low, high)
        return float(np.abs(self.convert(corners)).max()) * self.scale

    def convert(self, block: Array) -> Array:
        """Pass a block of stored values through the conversions."""
        for conversion in self.conversions:
            block = conversion(block)
        return block


def extreme_pixels(channels: int, low: float, high: float) -> Floats:
    """Make the four pixels at which a conversion, being linear in each channel, has its extremes.

    They are the darkest and the brightest, each with the last channel (alpha) at both ends.
    """
    corners = np.tile(np.array([low, high, low, high], np.float32), (channels, 1, 1))
    corners[-1] = [low, low, high, high]
    return corners


def without_last_plane(block: Array) -> Array:
    """Drop the opacity from a block."""
    return block[:-1]


def _last_plane(block: Array) -> Array:
    return block[-1:]


def is_interleaved(block: Array) -> bool:
    """True if the channels of each pixel lie side by side in memory, as in a decoded photo."""
    channels = len(block)
    channel_step, _, pixel_step = block.strides
    return (
        1 < channels <= _MOST_INTERLEAVED_CHANNELS
        and abs(channel_step) == block.itemsize
        and pixel_step == channels * block.itemsize
    )


def _planar(block: Array) -> Array:
    """Pull interleaved pixels apart into planes. OpenCV does that much faster than NumPy."""
    is_worthwhile = block.size >= _LEAST_VALUES_TO_SPLIT and is_interleaved(block)
    if not is_worthwhile or block.dtype not in _SPLITTABLE_TYPES:
        return block
    import cv2

    # A BGR view of RGB pixels runs backwards through memory, and OpenCV cannot.
    forwards = slice(None, None, 1 if block.strides[0] > 0 else -1)
    planes = scratch("planar", block.shape, block.dtype)
    cv2.split(block[forwards].transpose(1, 2, 0), list(planes))
    return planes[forwards]


class PlainArray(Tensor):
    """A result that is neither maps nor a vector. It is saved as it is, and shown as one map."""

    def __init__(self, array: Array) -> None:
        self.array = array
        width = array.shape[-1] if array.ndim else 1
        as_map = array.reshape(1, -1, width) if array.size else np.zeros((1, 1, 1))
        super().__init__(as_map.astype(np.float32, copy=False))


class ModelMaps(Tensor):
    """Float32 maps that a model has just made. Nothing else holds them, so they need no copy."""


class RearrangedMaps(ModelMaps):
    """Maps that a model holds in another shape, as tokens for example. `array` has that shape."""

    def __init__(self, maps: Array, array: Array) -> None:
        super().__init__(maps)
        self.array = array
