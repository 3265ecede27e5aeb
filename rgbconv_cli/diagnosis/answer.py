"""The records that `diagnose` returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from rgbconv_cli.diagnosis.observed.mismatch import Mismatch
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.records.record import Record, detail


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(Record):
    """One explanation of the observed numbers, measured on the whole image."""

    flags: list[str]  # What to add to `apply IMAGE` and its kernel, or its network and layer.
    findings: tuple[str, ...]
    fixes: tuple[str, ...]  # One for each finding.
    max_abs_diff: float
    noise: float  # The root mean square of what is left, over the values' standard deviation.
    mismatch: Mismatch = detail()
    has_flags: bool = detail()  # False if the flags leave a finding out.
    input_tensor_flags: list[str] = detail()  # The flags for the identity kernel.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LayerError(Record):
    """How far one saved layer is from rgbconv's. The numbers are None if the shapes differ."""

    name: str
    agrees: bool
    max_abs_diff: float | None
    error: float | None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Diagnosis(Record):
    """Why another program gets other numbers."""

    input: str
    kernel: str
    layer: str | None
    match: bool
    flags: list[str]  # This field and the next three describe the simplest match.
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
    best: Fit | None = detail()  # The simplest match, or else `nearest`.
    has_cause: bool = detail()  # Whether the last finding explains the first mismatch.
    observed: str = detail()  # The dump's shape and layout, in words.
    intent_warning: str = detail()  # Says that no intent is known, so findings may be no faults.
    expected_shape: Shape | None = detail()  # rgbconv's shape, if the dump does not have it.
