"""The records that `diagnose` returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from rgbconv_cli.diagnosis.observed import Gap
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.records.record import Record, detail


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(Record):
    """An explanation, measured on the whole image."""

    flags: list[str]  # What to add to `apply IMAGE` and its kernel, or its network and layer.
    findings: tuple[str, ...]
    fixes: tuple[str, ...]
    max_abs_diff: float
    noise: float  # The root mean square of what is left, over the values' deviation.
    gap: Gap = detail()
    has_flags: bool = detail()
    tensor_flags: list[str] = detail()  # For `-k identity`: with a network's own preparation.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LayerError(Record):
    name: str
    agrees: bool
    max_abs_diff: float | None  # None where the shapes differ.
    error: float | None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Diagnosis(Record):
    input: str
    kernel: str
    layer: str | None
    match: bool
    flags: list[str]  # These four are those of the simplest match.
    findings: tuple[str, ...]
    fixes: tuple[str, ...]
    max_abs_diff: float | None
    alternatives: Sequence[Fit]
    nearest: Fit | None
    undecided: tuple[str, ...]
    rounding: str | None
    batch_index: int | None
    first_mismatch: str | None
    layers: Sequence[LayerError]
    notes: tuple[str, ...] = ()
    best: Fit | None = detail()
    has_cause: bool = detail()  # Whether the last finding is about the first mismatch.
    observed: str = detail()  # Its shape and layout, in words.
    doubt: str = detail()  # Why the findings may be right steps, and no faults.
    expected_shape: Shape = detail()  # As given, if the observed one is another.
