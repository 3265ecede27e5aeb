"""A tensor that lies in memory in any type and order, and becomes float32 a block at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats, Maps, Piece, as_slice
from rgbconv_cli.engine.scratch import scratch

Selection = slice | Array
Conversion = Callable[[Array], Array]


class StoredRange(NamedTuple):
    low: float  # Of the finite values; for unsigned integers, 0.
    high: float
    is_finite: bool = True


def range_of(stored: Array) -> StoredRange:
    if stored.dtype == np.uint8:
        return StoredRange(0, 255)  # Near enough, and it saves a pass over the photo.
    low = 0 if stored.dtype.kind in "ub" else stored.min()
    high = stored.max()
    if np.isfinite(low) and np.isfinite(high):
        return StoredRange(float(low), float(high))
    usable = np.isfinite(stored)
    low, high = stored.min(where=usable, initial=np.inf), stored.max(where=usable, initial=-np.inf)
    return StoredRange(float(low), float(high), False) if low <= high else StoredRange(0, 0, False)


class Tensor(Maps):
    """`stored` (channels first), passed through `conversions`, times `scale`.

    The scale is kept apart so that a convolution can fold it into its weights.
    """

    def __init__(
        self,
        stored: Array,
        conversions: tuple[Conversion, ...] = (),
        scale: float = 1.0,
        *,
        has_opacity: bool = False,
    ) -> None:
        """With `has_opacity`, that is the last stored plane, which the conversions must drop."""
        self.opacity: Tensor | None = Tensor(stored, (_last_plane,)) if has_opacity else None
        self.stored = stored
        self.conversions = conversions
        self.scale = scale
        self.known_range: StoredRange | None = None
        channels = len(self.convert(stored[:, :1, :1]))
        self.shape = (channels, stored.shape[1], stored.shape[2])
        self.least_maps = channels if conversions or is_interleaved(stored) else 1

    def block(self, rows: Selection, columns: Selection, *, as_planes: bool = True) -> Array:
        """All channels, unscaled, in any real type; valid until this thread reads another."""
        if isinstance(rows, slice) or isinstance(columns, slice):
            stored = self.stored[:, rows, columns]
            return self.convert(_planar(stored) if as_planes or self.conversions else stored)
        return self.convert(self.stored[:, rows[:, None], columns])

    def fill(self, piece: Piece, out: Floats) -> None:
        out[...] = self.block(as_slice(piece.rows), slice(None))[as_slice(piece.maps)]
        if self.scale != 1:
            # Dividing gives exactly the float32 that `pixels / 255` gives elsewhere.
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
        return self.stored.dtype.kind != "f" or self.stored_range.is_finite

    @property
    def stored_range(self) -> StoredRange:
        # Python 3.11's cached_property holds a lock, on which a forked child could hang.
        if self.known_range is None:
            self.known_range = range_of(self.stored)
        return self.known_range

    @property
    def peak(self) -> float:
        """A bound on the size of the finite values."""
        low, high, _ = self.stored_range
        if not self.conversions:
            return max(-low, high) * self.scale
        # Conversions are linear in each channel, so the extremes lie at corners: here, with the
        # last stored channel (alpha, if there is one) at either end.
        corners = np.tile(np.array([low, high, low, high], np.float32), (len(self.stored), 1, 1))
        corners[-1] = [low, low, high, high]
        return float(np.abs(self.convert(corners)).max()) * self.scale

    def convert(self, block: Array) -> Array:
        for conversion in self.conversions:
            block = conversion(block)
        return block


def without_last_plane(block: Array) -> Array:
    return block[:-1]


def _last_plane(block: Array) -> Array:
    return block[-1:]


def is_interleaved(block: Array) -> bool:
    channels, item = len(block), block.itemsize
    between_channels, _, between_pixels = block.strides
    return 1 < channels <= 4 and abs(between_channels) == item and between_pixels == channels * item


def _planar(block: Array) -> Array:
    """Pull interleaved pixels apart, which OpenCV does seven times as fast as NumPy."""
    if block.size < 4096 or block.dtype not in _SPLITTABLE or not is_interleaved(block):
        return block
    import cv2

    order = slice(None, None, 1 if block.strides[0] > 0 else -1)
    planes = scratch("planar", block.shape, block.dtype)
    cv2.split(block[order].transpose(1, 2, 0), list(planes))
    return planes[order]


_SPLITTABLE = {np.dtype(kind) for kind in (np.uint8, np.uint16, np.float32)}


class PlainArray(Tensor):
    """Neither maps nor a vector. It is saved as it is, and otherwise seen as one map."""

    def __init__(self, array: Array) -> None:
        self.array = array
        rows = array.reshape(1, -1, (1, *array.shape)[-1]) if array.size else np.zeros((1, 1, 1))
        super().__init__(rows.astype(np.float32, copy=False))
