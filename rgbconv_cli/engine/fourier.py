"""Large kernels through the fast Fourier transform (FFT), a tile at a time.

The transform of a convolution is the product of the transforms (the spectra) of the image and the
kernel. So the work hardly depends on the kernel's size.

A transform spreads each value's rounding error over its whole tile. That is harmless among 8-bit
pixels. Other inputs are transformed in float64. Their NaNs are handled apart, and so are values of
very different sizes, so that a bright star does not drown the dark sky around it.
"""

from collections.abc import Callable, Iterator
from copy import copy
from functools import lru_cache, partial
from math import ceil, prod

import cv2
import numpy as np

from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.engine.method import MOST_PHASES_IN_A_PIECE, Method, Region, tiles
from rgbconv_cli.engine.padding import read_padded
from rgbconv_cli.engine.scratch import scratch
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.planning.geometry import Axis, Border, Pair, Sweep

# The memory in which the filters' spectra are kept from one tile to the next.
SPECTRA_BYTES = 160_000_000
# A tile of this side stays in the cache. Its edge is as wide as the kernel and gives no outputs,
# so a tile is also at least this many kernels long.
_TILE_SIDE = 384
_TILE_SIDE_IN_KERNELS = 3
# If values lie within this factor of each other, float64 leaves enough digits for float32 sums.
_SIMILAR_SIZE = 2.0**26
# The rounding error of a float64 transform, as a share of the largest sum that a tile could give.
_FLOAT64_NOISE = 1e-14

# Gives the spectra of a filter's slices, from its group and its index in that group.
SpectraOfFilter = Callable[[int, int], Array]


class Fourier(Method):
    """Multiply each tile's spectra by each filter's, add up the channels, and transform back.

    The channels are added as spectra, so each channel and each map is transformed only once.
    """

    def __init__(self, weights: Floats, sweep: Sweep, border: Border, *, in_float64: bool) -> None:
        self.weights = weights
        self.sweep = sweep
        self.border = border
        self.dtype: type = np.float64 if in_float64 else np.float32
        self.spreads_rounding = not in_float64

        down, across = sweep
        height = _transform_length(down)
        width = _transform_length(across)
        self.transform_size = (height, width)
        tile_height = (height - down.kernel) // down.stride_in_phase + 1
        tile_width = (width - across.kernel) // across.stride_in_phase + 1
        self.tile_size = (tile_height, tile_width)
        self.least_rows = tile_height * min(down.phases, MOST_PHASES_IN_A_PIECE)

        bytes_per_filter = weights.shape[2] * height * width * np.dtype(self.dtype).itemsize
        filters_that_fit = SPECTRA_BYTES // bytes_per_filter
        self.keeps_all_spectra = prod(weights.shape[:2]) <= filters_that_fit
        self.filters_kept = max(filters_that_fit, 1)
        # A larger bank goes in batches, of which two may be under way on different threads.
        batches_at_once = 1 if self.keeps_all_spectra else 2
        self.most_filters = ceil(self.filters_kept / batches_at_once)
        self.spectra: SpectraOfFilter = partial(_spectra, weights, self.transform_size, self.dtype)

    def for_one_image(self) -> Method:
        # The spectra are too large to be kept after the image is done.
        method = copy(self)
        method.spectra = lru_cache(self.filters_kept)(self.spectra)
        return method

    def fill(self, x: Tensor, region: Region, out: Floats) -> None:
        depth = self.weights.shape[2]
        channels = region.channels(depth)
        planes = scratch("tile", (len(out) * depth, *self.transform_size), self.dtype)
        for tile in tiles(self.sweep, region, self.tile_size, out):
            used = planes[:, : len(tile.input_rows), : len(tile.input_columns)]
            read_padded(x, channels, tile.input_rows, tile.input_columns, self.border, used)
            planes[:, len(tile.input_rows) :] = 0
            planes[:, :, len(tile.input_columns) :] = 0
            if self.dtype is np.float64:
                self._fill_carefully(planes, region, tile.out)
                continue
            for place, sums in self._sums(planes, self.spectra, region, tile.out):
                tile.out[place] = sums

    def _sums(
        self, planes: Array, spectra_of: SpectraOfFilter, region: Region, out: Floats
    ) -> Iterator[tuple[Pair, Array]]:
        """Yield the place in `out` and the sums of each map. This overwrites `planes`."""
        for plane in planes:
            cv2.dft(plane, plane)
        total, term = scratch("product", (2, *self.transform_size), self.dtype)
        for group, channels in enumerate(self._by_group(planes)):
            for index in range(out.shape[1]):
                spectra = spectra_of(region.groups.start + group, region.filters.start + index)
                # The complex conjugate makes it a cross-correlation: the kernel is not flipped.
                cv2.mulSpectrums(channels[0], spectra[0], 0, total, conjB=True)
                for channel, spectrum in zip(channels[1:], spectra[1:], strict=True):
                    total += cv2.mulSpectrums(channel, spectrum, 0, term, conjB=True)
                cv2.dft(total, total, cv2.DFT_INVERSE | cv2.DFT_REAL_OUTPUT)
                yield (group, index), self._at_outputs(total, out)

    def _by_group(self, planes: Array) -> Array:
        return planes.reshape(-1, self.weights.shape[2], *self.transform_size)

    def _at_outputs(self, plane: Array, out: Floats) -> Array:
        """Pick the positions of the outputs from a plane that has a sum at every position."""
        down, across = self.sweep
        height, width = out.shape[2:]
        return plane[:: down.stride_in_phase, :: across.stride_in_phase][:height, :width]

    def _fill_carefully(self, planes: Array, region: Region, out: Floats) -> None:
        """Compute a tile so that no value, however large, affects outputs outside its windows."""
        non_finite = None
        if not np.isfinite(planes).all():
            non_finite = np.where(np.isfinite(planes), 0, planes)
            np.nan_to_num(planes, copy=False, posinf=0, neginf=0)
        weights = self.weights[region.groups, region.filters]
        out[...] = 0
        for part, largest in _parts_of_similar_size(planes):
            for place, sums in self._sums(part, self.spectra, region, out):
                # Where a window holds no value of this part, its sum must be exactly 0.
                noise = _FLOAT64_NOISE * largest * float(np.abs(weights[place]).sum())
                is_real = np.abs(sums) > noise
                np.add(out[place], sums, out=out[place], where=is_real, casting="same_kind")
        if non_finite is not None:
            self._mark_non_finite(non_finite, region, out)

    def _mark_non_finite(self, non_finite: Array, region: Region, out: Floats) -> None:
        """Set the sums whose windows hold a NaN or an infinity.

        Such a sum is NaN, unless all those terms are infinite and have the same sign.
        """
        window = (self.sweep.columns.kernel, self.sweep.rows.kernel)
        counts = []  # For each group, the number of such terms in each window.
        for channels, maps in zip(self._by_group(non_finite), out, strict=True):
            marks = (channels != 0).sum(0, dtype=np.float64)
            count = cv2.boxFilter(marks, -1, window, anchor=(0, 0), normalize=False)
            counts.append(self._at_outputs(count, out))
            maps[:, counts[-1] > 0] = np.nan
        if not np.isinf(non_finite).any():
            return
        # Convolving the signs adds 1 for each term of +inf, and -1 for each term of -inf.
        signs = np.sign(np.nan_to_num(non_finite))
        sign_spectra = partial(_spectra, np.sign(self.weights), self.transform_size, self.dtype)
        for (group, index), sign_sums in self._sums(signs, sign_spectra, region, out):
            all_agree = (counts[group] > 0) & (np.rint(np.abs(sign_sums)) >= counts[group])
            out[group, index][all_agree] = np.copysign(np.inf, sign_sums[all_agree])


def _transform_length(axis: Axis) -> int:
    """Choose the length of a tile along one axis, among those that the FFT is fast for."""
    whole_phase = (axis.outputs_in_phase - 1) * axis.stride_in_phase + axis.kernel
    preferred = max(_TILE_SIDE, _TILE_SIDE_IN_KERNELS * axis.kernel)
    return cv2.getOptimalDFTSize(min(preferred, whole_phase))


def _spectra(weights: Array, size: Pair, dtype: type, group: int, index: int) -> Array:
    """Transform each slice of one filter, padded with zeros to the size of a tile."""
    slices = weights[group, index]
    depth, height, width = slices.shape
    spectra: Array = np.zeros((depth, *size), dtype)
    spectra[:, :height, :width] = slices
    for spectrum in spectra:
        cv2.dft(spectrum, spectrum, cv2.DFT_SCALE, height)
    return spectra


def _parts_of_similar_size(planes: Array) -> Iterator[tuple[Array, float]]:
    """Split `planes` into arrays that add up to it. Yield each with its largest absolute value."""
    while True:
        sizes = np.abs(planes)
        largest = float(sizes.max())
        if not largest:
            return
        is_small = (sizes < largest / _SIMILAR_SIZE) & (sizes > 0)
        if not is_small.any():
            yield planes, largest
            return
        yield np.where(is_small, 0, planes), largest
        planes = np.where(is_small, planes, 0)
