"""The evidence of `diagnose`, as rows of a report."""

from math import isfinite, prod
from typing import TYPE_CHECKING

from rgbconv_cli.words import counted, format_number, format_shape

if TYPE_CHECKING:
    from rgbconv_cli.diagnosis.evidence import Evidence, WorstValue

_ALL_ON_ONE_SIDE = 0.9999  # The mean difference, as a share of the differences' mean size.


def evidence_rows(evidence: "Evidence") -> list[tuple[str, str]]:
    """Say how many values differ, by how much and where."""
    ranges = f"{_range(evidence.observed_range)}; expected {_range(evidence.expected_range)}"
    if evidence.differing is None:
        shapes = f"{_shape(evidence.observed_shape)}; expected {_shape(evidence.expected_shape)}"
        return [("Shape", shapes), ("Range", ranges)]
    count = f"{evidence.differing:,} of {counted(evidence.values, 'value')}"
    if not evidence.worst:
        return [("Differ", count)]
    rows = [("Differ", f"{count} ({percent(evidence.differing / evidence.values)})")]
    if evidence.differing > 1 and evidence.max_abs_diff is not None:
        rows.append(("By", _sizes(evidence)))
    if evidence.where:
        rows.append(("Where", "; ".join(evidence.where)))
    rows.append(("Worst", _worst(evidence.worst, evidence)))
    if _range(evidence.observed_range) != _range(evidence.expected_range):
        rows.append(("Range", ranges))
    return rows


def percent(share: float) -> str:
    """Write a share as a percentage with two significant digits, and without an exponent."""
    if share < 1e-5:
        return "<0.001%"
    if 0.99 < share < 1:
        return ">99%"
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def _sizes(evidence: "Evidence") -> str:
    largest, usual = evidence.max_abs_diff or 0, evidence.mean_abs_diff or 0
    words = f"{format_number(usual)} on average, and at most {format_number(largest)}"
    if format_number(usual) == format_number(largest):
        words = format_number(largest)
    mean = evidence.mean_diff or 0
    if abs(mean) > _ALL_ON_ONE_SIDE * usual:
        return f"{words}; always too {'high' if mean > 0 else 'low'}"
    return words


def _worst(worst: "WorstValue", evidence: "Evidence") -> str:
    if len(worst.position) == 1:
        place = f"at index {worst.position[0]}"
    else:
        map_index, row, column = worst.position
        place = f"at row {row}, column {column}"
        if evidence.map_names:
            place = f"in {evidence.map_names[map_index]} {place}"
        elif len(evidence.expected) > 1:
            place = f"in map {map_index} {place}"
    return f"{_number(worst.observed)} instead of {_number(worst.expected)}, {place}"


def _number(value: float) -> str:
    return format_number(value) if isfinite(value) else str(value)


def _range(bounds: tuple[float, float] | None) -> str:
    return " to ".join(map(format_number, bounds)) if bounds else "no finite value"


def _shape(shape: tuple[int, ...]) -> str:
    values = counted(prod(shape), "value")
    return f"{format_shape(shape)} ({values})" if len(shape) > 1 else values
