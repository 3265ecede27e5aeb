"""The transposed convolution, as ordinary convolutions whose results are interleaved.

By definition, each input adds its own multiple of the kernel to a window of the output. The
textbooks compute that by putting zeros between the inputs and convolving. With a stride of 8, only
one product in 64 would then be of any use.

Here no zeros are put in. With a stride of 2, the even outputs meet only the even taps, and the odd
outputs only the odd taps. So each of these phases is an ordinary convolution of the input, with a
stride of 1 and with its own taps in reverse order.
"""

from collections import defaultdict
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.convolution import Convolution, WeightedSums
from rgbconv_cli.engine.maps import Array, Floats, Maps, Piece, as_slice, split
from rgbconv_cli.engine.padding import inside
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.planning.geometry import Axis, Sweep
from rgbconv_cli.planning.spread import Spread, SpreadAxis

# A phase is computed in strips of this many values, which stay in the cache until they are placed.
_STRIP_VALUES = 1 << 18
# For fewer values than this, making a slice takes longer than adding them one by one.
_LEAST_VALUES_IN_A_SLICE = 512
# A piece should give each phase the rows that it asks for, but with a large stride that would take
# too much memory. So a piece asks for no more values of each map than this.
_MOST_VALUES_FOR_LEAST_ROWS = 1 << 21
# The phases of a result with no more values than this are small enough to be kept once computed.
_SMALL_RESULT_VALUES = 1 << 22


class _Phases(NamedTuple):
    """Phases along one axis that have equally many taps, so that one convolution gives them all."""

    taps: Array  # Phases × taps in a phase, in the order in which a convolution applies them.
    axis: Axis  # How that convolution moves over the input.
    starts: Array  # For each phase, the output on which its first sum lands.
    stride: int  # Each further sum lands this many outputs further on.

    def landings(self, phase: int) -> range:
        """Find the output for each sum of a phase. Some may lie in the padding that is cut off."""
        start = int(self.starts[phase])
        return range(start, start + self.axis.outputs * self.stride, self.stride)


class _PhaseConvolution(NamedTuple):
    """One convolution: one phase of the rows, and several phases of the columns."""

    rows: range  # The output row for each row of the sums.
    columns: _Phases
    sums: Convolution  # For each filter, it has one map for each phase of the columns.


class TransposedSums(WeightedSums):
    """The maps that `weights` (filters × channels in a group × height × width) spread `x` into."""

    def __init__(
        self,
        x: Tensor,
        weights: Floats,
        bias: Floats | None,
        spread: Spread,
        *,
        is_precise: bool = False,
    ) -> None:
        """`is_precise` is passed on to the convolutions."""
        self.x = x
        self.weights = weights
        self.bias = bias
        self.spread = spread
        self.shape = (len(weights), *spread.output_size)
        input_pixels = prod(x.shape[1:])
        self.mult_adds_per_value = ceil(weights[0].size * input_pixels / prod(spread.output_size))

        # The rows' phases stay apart, since a piece of a few rows needs only a few of them.
        row_phases = [_phases(spread.rows, [taps]) for taps in _phase_taps(spread.rows)]
        column_phases = [_phases(spread.columns, alike) for alike in _by_tap_count(spread.columns)]
        self.parts = [
            self._part(rows, columns, is_precise)
            for rows in row_phases
            for columns in column_phases
            if rows.axis.outputs > 0 and columns.axis.outputs > 0
        ]
        self.spreads_rounding = any(part.sums.spreads_rounding for part in self.parts)
        self.least_maps = len(weights)
        least_rows_of_sums = max((part.sums.least_rows for part in self.parts), default=1)
        rows_that_fit = max(_MOST_VALUES_FOR_LEAST_ROWS // self.shape[2], least_rows_of_sums)
        self.least_rows = min(least_rows_of_sums * spread.rows.stride, rows_that_fit)

    def _part(self, rows: _Phases, columns: _Phases, is_precise: bool) -> _PhaseConvolution:
        """Prepare the convolution for one phase of the rows and these phases of the columns."""
        (row_taps,) = rows.taps
        # The axes are [filter, channel, tap row, phase, tap column].
        taps = self.weights[:, :, row_taps][..., columns.taps]
        filters = np.concatenate(taps.transpose(0, 3, 1, 2, 4))
        sums = Convolution(
            self.x,
            filters,
            None,
            Sweep(rows.axis, columns.axis),
            "zeros",
            is_precise=is_precise,
            may_be_kept=prod(self.shape) <= _SMALL_RESULT_VALUES,
        )
        return _PhaseConvolution(rows.landings(0), columns, sums)

    def fill(self, piece: Piece, out: Floats) -> None:
        out[...] = 0 if self.bias is None else self.bias[as_slice(piece.maps), None, None]
        for part in self.parts:
            rows_in_piece = _shifted(part.rows, -piece.rows.start)
            needed_rows = range(len(part.rows))[inside(rows_in_piece, len(piece.rows))]
            if not needed_rows:
                continue
            phase_count = len(part.columns.starts)
            maps = range(piece.maps.start * phase_count, piece.maps.stop * phase_count)
            width = part.columns.axis.outputs
            most_rows = max(part.sums.least_rows, _STRIP_VALUES // (len(maps) * width))
            for strip in split(needed_rows, most_rows):
                sums = part.sums.read(Piece(maps, strip))
                by_phase = sums.reshape(len(piece.maps), phase_count, len(strip), width)
                out_rows = out[:, as_slice(rows_in_piece[as_slice(strip)])]
                _add_interleaved(by_phase, part.columns, out_rows)

    def with_terms(self, x: Tensor, weights: Floats, bias: Floats | None) -> Maps:
        return TransposedSums(x, weights, bias, self.spread)


def _phase_taps(axis: SpreadAxis) -> list[range]:
    """List the taps of each phase. A phase that is longer than the input is cut into several.

    Its convolution would otherwise spend most of its time on the zeros around the input.
    """
    most_taps = ceil(axis.length / axis.input_step)
    return [taps for phase in axis.phases() for taps in split(phase, most_taps)]


def _by_tap_count(axis: SpreadAxis) -> list[list[range]]:
    """Sort the phases into lists of those that have equally many taps."""
    lists = defaultdict(list)
    for taps in _phase_taps(axis):
        lists[len(taps)].append(taps)
    return list(lists.values())


def _phases(axis: SpreadAxis, phase_taps: list[range]) -> _Phases:
    """Work out the convolution for phases that have equally many taps."""
    tap_count = len(phase_taps[0])
    dilation = axis.input_step if tap_count > 1 else 1
    # With full padding, sum number n lands where the phase's first tap carries input number n.
    full_padding = (tap_count - 1) * dilation
    # Leave out the sums that land only in the padding that is cut off.
    starts = [axis.landing(0, taps[0]) for taps in phase_taps]
    first_sum = len(range(max(starts), 0, axis.stride))
    end_of_sums = len(range(min(starts), axis.outputs, axis.stride))
    end_of_sums = min(end_of_sums, axis.length + full_padding)
    convolution_axis = Axis(
        length=axis.length,
        kernel=tap_count,
        stride=1,
        dilation=dilation,
        before=full_padding - first_sum,
        after=end_of_sums - axis.length,
        outputs=end_of_sums - first_sum,
    )
    return _Phases(
        taps=np.array([taps[::-1] for taps in phase_taps]),
        axis=convolution_axis,
        starts=np.array([axis.landing(first_sum, taps[0]) for taps in phase_taps]),
        stride=axis.stride,
    )


def _add_interleaved(sums: Floats, columns: _Phases, out: Floats) -> None:
    """Add sums (maps × phases × rows × columns) to the columns of `out` on which they land."""
    map_count, phase_count, row_count, sums_in_row = sums.shape
    width = out.shape[2]
    # Both loops do the same. The first is the faster one, unless it has very many short turns.
    values_in_phase = map_count * row_count * sums_in_row
    if values_in_phase >= _LEAST_VALUES_IN_A_SLICE or phase_count <= map_count * row_count:
        for phase in range(phase_count):
            landings = columns.landings(phase)
            kept = inside(landings, width)
            if landings[kept]:
                out[..., as_slice(landings[kept])] += sums[:, phase, :, kept]
    else:
        places = np.add.outer(columns.starts, np.arange(sums_in_row) * columns.stride)
        is_kept = (places >= 0) & (places < width)
        for map_index, row in np.ndindex(map_count, row_count):
            np.add.at(out[map_index, row], places[is_kept], sums[map_index, :, row][is_kept])


def _shifted(positions: range, distance: int) -> range:
    return range(positions.start + distance, positions.stop + distance, positions.step)
