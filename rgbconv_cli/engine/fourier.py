"""Large filters through the FFT, a tile at a time.

A transform spreads each value's rounding over its whole tile. That is harmless among 8-bit pixels.
Other inputs go in float64, with values of very different sizes, and NaN, kept apart.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from math import ceil, prod

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats, as_slice, split
from rgbconv_cli.engine.padding import read_padded
from rgbconv_cli.engine.scratch import scratch
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.planning.geometry import Axis, Border, Pair, Sweep

SPECTRA_BYTES = 160_000_000  # Of the filters' spectra, kept from one tile to the next.
# Values within this factor of each other leave float64 enough digits for a float32 result.
_BAND = 2.0**26
_FLOAT64_NOISE = 1e-14  # As a share of the largest sum that a tile could give.

Spectra = Callable[[int, int], Array]  # Of a filter's slices, by its group and its place there.


def _transform_length(axis: Axis) -> int:
    import cv2

    needed = (axis.outputs - 1) * axis.stride + axis.kernel
    return cv2.getOptimalDFTSize(min(max(384, 3 * axis.kernel), needed))


def _filters_kept(x: Tensor, weights: Floats, sweep: Sweep) -> int:
    values = weights.shape[2] * prod(map(_transform_length, sweep))
    return int(SPECTRA_BYTES // (values * (4 if x.is_8_bit else 8)))


def spectra_fit(x: Tensor, weights: Floats, sweep: Sweep) -> bool:
    return prod(weights.shape[:2]) <= _filters_kept(x, weights, sweep)


def _spectra(weights: Array, size: Pair, dtype: type, group: int, index: int) -> Array:
    import cv2

    slices = weights[group, index]
    spectra: Array = np.zeros((len(slices), *size), dtype)
    spectra[:, : slices.shape[1], : slices.shape[2]] = slices
    for spectrum in spectra:
        cv2.dft(spectrum, spectrum, cv2.DFT_SCALE, slices.shape[1])
    return spectra


class Fourier:
    """Channels are summed as spectra, so each channel and each map is transformed only once."""

    def __init__(self, x: Tensor, weights: Floats, sweep: Sweep, border: Border) -> None:
        self.x, self.weights, self.sweep, self.border = x, weights, sweep, border
        self.size = height, width = _transform_length(sweep.rows), _transform_length(sweep.columns)
        self.dtype: type = np.float32 if x.is_8_bit else np.float64
        kept = max(_filters_kept(x, weights, sweep), 1)
        # A larger bank goes in batches, of which two may be under way on different threads.
        self.most_filters = kept if spectra_fit(x, weights, sweep) else ceil(kept / 2)
        self.spectra = lru_cache(kept)(partial(_spectra, weights, self.size, self.dtype))
        self.least_rows = (height - sweep.rows.kernel) // sweep.rows.stride + 1
        self.tile_width = (width - sweep.columns.kernel) // sweep.columns.stride + 1

    def fill(self, groups: slice, filters: slice, rows: range, out: Floats) -> None:
        down, across = self.sweep
        depth, first = self.weights.shape[2], (groups.start, filters.start)
        channels = slice(groups.start * depth, groups.stop * depth)
        planes = scratch("tile", (len(out) * depth, *self.size), self.dtype)
        for strip in split(range(len(rows)), self.least_rows):
            for columns in split(range(out.shape[3]), self.tile_width):
                from_rows, from_columns = down.reach(rows[as_slice(strip)]), across.reach(columns)
                used = planes[:, : len(from_rows), : len(from_columns)]
                read_padded(self.x, channels, from_rows, from_columns, self.border, used)
                planes[:, len(from_rows) :] = planes[:, :, len(from_columns) :] = 0
                tile_out = out[:, :, as_slice(strip), as_slice(columns)]
                if self.x.is_8_bit:
                    for _, sums, map_out in self._sums(planes, self.spectra, first, tile_out):
                        map_out[...] = sums
                else:
                    self._fill_by_bands(planes, first, tile_out)

    def _sums(
        self, planes: Array, spectra_of: Spectra, first: Pair, out: Floats
    ) -> Iterator[tuple[Pair, Array, Floats]]:
        """For each map of `out`: its filter's place, its sums and itself. `planes` is used up."""
        import cv2

        for plane in planes:
            cv2.dft(plane, plane)
        total, term = scratch("product", (2, *self.size), self.dtype)
        for group, group_planes in enumerate(planes.reshape(len(out), -1, *self.size)):
            for index, map_out in enumerate(out[group]):
                place = (first[0] + group, first[1] + index)
                spectra = spectra_of(*place)
                cv2.mulSpectrums(group_planes[0], spectra[0], 0, total, conjB=True)
                for plane, spectrum in zip(group_planes[1:], spectra[1:], strict=True):
                    total += cv2.mulSpectrums(plane, spectrum, 0, term, conjB=True)
                cv2.dft(total, total, cv2.DFT_INVERSE | cv2.DFT_REAL_OUTPUT)
                yield place, self._at_outputs(total, map_out), map_out

    def _at_outputs(self, plane: Array, map_out: Floats) -> Array:
        strided = plane[:: self.sweep.rows.stride, :: self.sweep.columns.stride]
        return strided[: map_out.shape[0], : map_out.shape[1]]

    def _fill_by_bands(self, planes: Array, first: Pair, out: Floats) -> None:
        undefined = None
        if not np.isfinite(planes).all():
            undefined = np.where(np.isfinite(planes), 0, planes)
            np.nan_to_num(planes, copy=False, posinf=0, neginf=0)
        out[...] = 0
        for band, largest in _bands(planes):
            for place, sums, map_out in self._sums(band, self.spectra, first, out):
                # Where the window holds none of this band, its sum must be exactly 0.
                floor = _FLOAT64_NOISE * largest * float(np.abs(self.weights[place]).sum())
                np.add(map_out, sums, out=map_out, where=np.abs(sums) > floor, casting="same_kind")
        if undefined is not None:
            self._mark_undefined(undefined, first, out)

    def _mark_undefined(self, undefined: Array, first: Pair, out: Floats) -> None:
        """A sum is infinite if its window has only infinities that push one way, and else NaN."""
        import cv2

        window = (self.sweep.columns.kernel, self.sweep.rows.kernel)
        counts = []
        for planes, maps in zip(undefined.reshape(len(out), -1, *self.size), out, strict=True):
            marks = (planes != 0).sum(0, dtype=np.float64)
            count = cv2.boxFilter(marks, -1, window, anchor=(0, 0), normalize=False)
            counts.append(self._at_outputs(count, maps[0]))
            maps[:, counts[-1] > 0] = np.nan
        if np.isinf(undefined).any():
            signs = np.sign(np.nan_to_num(undefined))
            of_signs = partial(_spectra, np.sign(self.weights), self.size, self.dtype)
            for (group, _), pushes, map_out in self._sums(signs, of_signs, first, out):
                count = counts[group - first[0]]
                agree = (count > 0) & (np.abs(pushes) > count - 0.5)
                map_out[agree] = np.copysign(np.inf, pushes[agree])


def _bands(planes: Array) -> Iterator[tuple[Array, float]]:
    """Arrays that add up to `planes`, each of values of like size, with the largest of those."""
    while largest := float((sizes := np.abs(planes)).max()):
        is_small = (sizes < largest / _BAND) & (sizes > 0)
        if not is_small.any():
            yield planes, largest
            return
        yield np.where(is_small, 0, planes), largest
        planes = np.where(is_small, planes, 0)
