"""Measuring how far a whole result is from the observed one."""

from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.ending import Ending
from rgbconv_cli.diagnosis.observed.layouts import ObservedMaps
from rgbconv_cli.engine.maps import Array, Floats

_BLOCK_SIDE = 8  # Noise averages out over a block of this many pixels each way; a fault does not.
_MOST_AVERAGED_VALUES = 500_000  # Of a larger map, some rows of blocks say enough.
_FEWEST_STEPS = 4  # Any small values would round to a dump that spans fewer steps than this.
_MOST_DRIFT_OF_NOISE = 0.6  # No more than this share of noise survives averaging.
_NEGLIGIBLE_DRIFT = 0.005
_NO_ENDING = Ending()
_WHOLE_MAP = (slice(None), slice(None))


class Mismatch(NamedTuple):
    """How far a result is from the observed one. A *wrong* value is off by more than rounding."""

    largest: float  # The difference at `worst_position`.
    worst_position: tuple[int, int, int]  # The map, the row and the column.
    wrong_share: float
    wrong_maps: tuple[int, ...]
    only_at_edges: bool  # Whether all wrong values lie where the window meets the padding.
    needs_rounding: bool  # Whether some values differ by more than float32 arithmetic explains.
    # Root mean squares away from the padding, as shares of the observed values' deviation:
    noise: float  # of the differences,
    drift: float  # and of their averages over blocks.

    @property
    def is_smooth(self) -> bool:
        """True if the differences do not average out, so that they are a fault and no noise."""
        return self.drift > max(_MOST_DRIFT_OF_NOISE * self.noise, _NEGLIGIBLE_DRIFT)


class _WorstValue(NamedTuple):
    """The fields are in the order that makes the worst of all maps the largest."""

    is_wrong: bool
    difference: float
    position: tuple[int, int, int]


def may_be_rounded(observed: ObservedMaps) -> bool:
    """Tell whether a dump holds whole numbers, and enough of them to show what was rounded."""
    return observed.is_whole and bool(np.ptp(observed.typical_values) >= _FEWEST_STEPS)


def measure_mismatch(
    sums: Floats,
    observed: ObservedMaps,
    tolerances: Array,
    ending: Ending = _NO_ENDING,
    interior: tuple[slice, slice] = _WHOLE_MAP,
) -> Mismatch:
    """Compare our sums, after their ending, with the observed maps.

    `tolerances` has one number for each map. `interior` is where no window meets the padding.
    """
    if not sums[0][interior].size:
        interior = _WHOLE_MAP
    worst_values, wrong_counts = [], []
    mean_squares = np.zeros(3)
    is_wrong_inside = needs_rounding = False
    for index, (map_sums, stored) in enumerate(zip(sums, observed.values, strict=True)):
        theirs = stored.astype(np.float32, copy=False)
        differences = _differences(map_sums, theirs, ending)
        mean_squares += _mean_squares(differences[interior], theirs[interior])
        distances = np.abs(differences, out=differences)
        tolerance = tolerances[index]
        is_wrong = distances > tolerance
        if is_wrong.any():
            needs_rounding = True
            is_wrong &= distances > tolerance + observed.precision.largest_errors(theirs)
            if ending.dtype:
                # A tiny difference in a sum can tip it over to the next whole number.
                for shift in (-tolerance, tolerance):
                    is_wrong &= ending.differences(map_sums + np.float32(shift), theirs) != 0
        worst_values.append(_worst_value(index, distances, is_wrong))
        wrong_counts.append(int(np.count_nonzero(is_wrong)))
        is_wrong_inside |= bool(is_wrong[interior].any())

    worst = max(worst_values)
    noise, drift, deviation = np.sqrt(mean_squares).tolist()
    is_identical = not noise and not any(wrong_counts)
    return Mismatch(
        largest=worst.difference,
        worst_position=worst.position,
        wrong_share=sum(wrong_counts) / sums.size,
        wrong_maps=tuple(np.flatnonzero(wrong_counts).tolist()),
        only_at_edges=any(wrong_counts) and not is_wrong_inside,
        needs_rounding=needs_rounding,
        noise=0.0 if is_identical else _share_of(deviation, noise),
        drift=_share_of(deviation, drift),
    )


def _differences(sums: Floats, theirs: Array, ending: Ending) -> Array:
    """Subtract their map from ours. NaN or infinity agrees only with the same on the other side."""
    differences = ending.differences(sums, theirs)
    if not np.isfinite(differences).all():
        both_nan = np.isnan(sums) & np.isnan(theirs)
        same_infinity = np.isinf(sums) & (sums == theirs)
        differences[both_nan | same_infinity] = 0
        differences[np.isnan(differences)] = np.inf
    return differences


def _worst_value(map_index: int, distances: Array, is_wrong: Array) -> _WorstValue:
    """Find a map's largest wrong value, or its largest difference if none is wrong."""
    has_wrong = bool(is_wrong.any())
    eligible = np.where(is_wrong, distances, 0) if has_wrong else distances
    row, column = map(int, np.unravel_index(eligible.argmax(), distances.shape))
    return _WorstValue(has_wrong, float(distances[row, column]), (map_index, row, column))


def _mean_squares(differences: Array, theirs: Array) -> list[float]:
    """Return the mean squares of the differences and of their block averages, and the variance."""
    step = differences.size // _MOST_AVERAGED_VALUES
    if step > 1 and len(differences) > _BLOCK_SIDE:
        block_rows = np.arange(len(differences)) // _BLOCK_SIDE
        rows = np.flatnonzero(block_rows % step == 0)
        differences, theirs = differences[rows], theirs[rows]
    is_finite = np.isfinite(differences)
    if not is_finite.any():
        return [0, 0, 0]
    finite_differences = np.where(is_finite, differences, 0).astype(np.float64)
    return [
        np.square(finite_differences).mean(),
        np.square(_block_averages(finite_differences)).mean(),
        theirs[is_finite].var(dtype=np.float64),
    ]


def _block_averages(values: Array) -> Array:
    height, width = values.shape
    block_height, block_width = min(height, _BLOCK_SIDE), min(width, _BLOCK_SIDE)
    rows, columns = height // block_height, width // block_width
    whole_blocks = values[: rows * block_height, : columns * block_width]
    return np.asarray(whole_blocks.reshape(rows, block_height, columns, block_width).mean((1, 3)))


def _share_of(deviation: float, error: float) -> float:
    """Beside flat maps, any error is infinitely large."""
    return error / deviation if deviation > 0 else np.inf
