"""The evidence: how many values differ, by how much and where. It needs no explanation of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.observed.layouts import ObservedMaps, possible_layouts
from rgbconv_cli.diagnosis.observed.places import Place, find_places
from rgbconv_cli.diagnosis.observed.precision import are_whole
from rgbconv_cli.diagnosis.reproduction import align
from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.records.record import Record, detail

_MOST_SLACK_FOR_WHOLE_NUMBERS = 0.25  # Whole numbers that differ by 1 are never equal.
# Where noise touches every value, a place is sought for the differences that are this many times
# as large as the median one.
_LARGE_OVER_MEDIAN = 20
_LEAST_GAP_ABOVE_NOISE = 2
_MEDIAN_SAMPLE = 100_000
_ROUGHNESS_SIDE = 200  # A corner of this size shows whether a layout is right.
# Noise touches many values, all over the result, and has no value far above its usual size.
LEAST_SHARE_FOR_NOISE = 0.02
_LEAST_PLACE_FOR_NOISE = 0.5
_MOST_PEAK_OF_NOISE = 40


class Slack(NamedTuple):
    """How far apart two values may be and still count as equal."""

    share_of_largest: float
    tolerance: float = 0  # The user's.


class WorstValue(NamedTuple):
    position: tuple[int, ...]  # The map, the row and the column; or the index in a vector.
    expected: float
    observed: float


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evidence(Record):
    """How the observed values differ from rgbconv's. With two shapes, no value is compared."""

    expected_shape: Shape
    observed_shape: Shape
    expected_range: tuple[float, float] | None  # Of the finite values.
    observed_range: tuple[float, float] | None
    values: int
    differing: int | None = None
    # These three are of the differing values that are finite, as observed minus expected.
    max_abs_diff: float | None = None
    mean_abs_diff: float | None = None
    mean_diff: float | None = None
    worst_position: tuple[int, ...] | None = None
    where: tuple[str, ...] = ()
    worst: WorstValue | None = detail()
    looks_like_noise: bool = detail(False)
    # Maps × height × width. A vector is one row of one map.
    expected: Array = detail()
    observed: Array = detail()
    differs: Array | None = detail()
    map_names: Sequence[str] = detail(())

    @property
    def is_mostly_equal(self) -> bool:
        """True if most values are right, so that the image and the reading must be right too."""
        return self.differing is not None and 2 * self.differing < self.values


def gather_evidence(
    expected: Floats,
    dump: Array,
    slack: Slack,
    known_layout: ObservedMaps | None = None,
    map_names: Sequence[str] = (),
) -> Evidence:
    """Compare a dump with our maps. `known_layout` is how the search has read the dump."""
    is_vector = expected[0].size == 1
    expected_shape = expected.shape[:1] if is_vector else expected.shape
    observed = known_layout
    if is_vector or not observed or observed.values.shape != expected.shape:
        aligned = align(expected, dump)
        # A flat dump of twice the size is no batch, unless the search has found an image in it.
        is_doubtful = aligned and aligned.observed.batch_index is not None and dump.ndim < 2
        if not aligned or (is_doubtful and not (known_layout and is_vector)):
            return _of_two_shapes(expected, dump, known_layout, map_names)
        expected, observed = aligned.ours, aligned.observed

    with np.errstate(all="ignore"):
        theirs = observed.values
        differences = np.subtract(theirs, expected, dtype=np.result_type(theirs, np.float32))
        distances = np.abs(differences)
        differs = ~(distances <= _allowed_differences(expected, observed, slack))
        if not np.isfinite(distances).all():
            differs &= ~((theirs == expected) | (np.isnan(theirs) & np.isnan(expected)))
        measured = differences[differs & np.isfinite(distances)]
        places = find_places(differs, expected, map_names)
        large_places = []
        if measured.size and not places:
            large_places = find_places(_outliers(distances, measured), expected, map_names)

    count = int(np.count_nonzero(differs))
    worst = _worst_value(expected, theirs, distances, differs) if count else None
    if worst and is_vector:
        worst = worst._replace(position=worst.position[-1:])
    is_measured = bool(measured.size) or not count
    sizes, divisor = np.abs(measured), max(measured.size, 1)
    return Evidence(
        expected_shape=expected_shape,
        observed_shape=expected_shape,
        expected_range=_range_of(expected),
        observed_range=_range_of(theirs),
        values=differs.size,
        differing=count,
        max_abs_diff=float(sizes.max(initial=0)) if is_measured else None,
        mean_abs_diff=float(sizes.sum(dtype=float) / divisor) if is_measured else None,
        mean_diff=float(measured.sum(dtype=float) / divisor) if is_measured else None,
        worst_position=worst.position if worst else None,
        where=(
            *(f"only {place.words}" for place in places),
            *(f"the large ones only {place.words}" for place in large_places),
        ),
        worst=worst,
        looks_like_noise=len(measured) == count
        and _looks_like_noise(sizes, differs.size, places, large_places),
        expected=expected,
        observed=theirs,
        differs=differs,
        map_names=map_names,
    )


def _outliers(distances: Array, differences: Array) -> Array:
    """Mark the distances that stand far above the noise, and are not only its largest values."""
    sample = differences[:: max(differences.size // _MEDIAN_SAMPLE, 1)]
    limit = _LARGE_OVER_MEDIAN * np.median(np.abs(sample))
    is_large: Array = distances > limit
    if is_large.any() and np.median(distances[is_large]) > _LEAST_GAP_ABOVE_NOISE * limit:
        return is_large
    return np.zeros_like(is_large)


def _of_two_shapes(
    expected: Floats, dump: Array, known_layout: ObservedMaps | None, map_names: Sequence[str]
) -> Evidence:
    is_vector = expected[0].size == 1
    layout = known_layout
    if not layout and not is_vector:
        layout = min(possible_layouts(dump, [len(expected)]), key=_roughness, default=None)
    if layout:
        observed = layout.values
    else:
        plane_size = (1, 1, *dump.squeeze().shape)[-2:]
        observed = dump.reshape(-1, *plane_size)
    return Evidence(
        expected_shape=expected.shape[:1] if is_vector else expected.shape,
        observed_shape=observed.shape if known_layout else dump.shape,
        expected_range=_range_of(expected),
        observed_range=_range_of(dump),
        values=dump.size,
        expected=expected.reshape(1, 1, -1) if is_vector else expected,
        observed=observed,
        map_names=map_names,
    )


def _roughness(layout: ObservedMaps) -> float:
    """Measure how far values are from their neighbours. In the right layout they are near."""
    corner = layout.values[0, :_ROUGHNESS_SIDE, :_ROUGHNESS_SIDE].astype(np.float64)
    with np.errstate(all="ignore"):
        steps = [np.abs(np.diff(corner, axis=axis)) for axis in (0, 1)]
        return float(sum(np.nansum(step) / max(step.size, 1) for step in steps))


def _allowed_differences(expected: Array, observed: ObservedMaps, slack: Slack) -> Array:
    largest = np.abs(expected).max(where=np.isfinite(expected), initial=0)
    allowed = np.asarray(slack.share_of_largest * largest)
    if observed.is_whole and are_whole(expected):
        allowed = np.minimum(allowed, _MOST_SLACK_FOR_WHOLE_NUMBERS)
    elif observed.precision.absolute or observed.precision.relative:
        allowed = allowed + observed.precision.largest_errors(observed.values.astype(np.float32))
    return np.asarray(np.maximum(allowed, slack.tolerance))


def _worst_value(expected: Array, observed: Array, distances: Array, differs: Array) -> WorstValue:
    """Find the largest difference. For `argmax`, a NaN is larger than any number."""
    position = np.unravel_index(np.where(differs, distances, -1).argmax(), distances.shape)
    return WorstValue(
        tuple(map(int, position)), float(expected[position]), float(observed[position])
    )


def _range_of(values: Array) -> tuple[float, float] | None:
    is_finite = np.isfinite(values)
    finite = values if is_finite.all() else values[is_finite]
    return (float(finite.min()), float(finite.max())) if finite.size else None


def _looks_like_noise(
    distances: Array, value_count: int, places: list[Place], large_places: list[Place]
) -> bool:
    if len(distances) < max(LEAST_SHARE_FOR_NOISE * value_count, 1):
        return False
    if any(place.is_border for place in [*places, *large_places]):
        return False
    if any(place.share < _LEAST_PLACE_FOR_NOISE for place in places):
        return False
    with np.errstate(over="ignore"):
        usual_size = sqrt(np.square(distances).sum(dtype=float) / value_count)
    return bool(distances.max() <= _MOST_PEAK_OF_NOISE * usual_size)
