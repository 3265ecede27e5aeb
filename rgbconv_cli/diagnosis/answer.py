"""The records that `diagnose` returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from rgbconv_cli.diagnosis.evidence import Evidence
from rgbconv_cli.diagnosis.intent import FindingKind
from rgbconv_cli.diagnosis.observed.mismatch import Mismatch
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.records.record import Record, detail


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(Record):
    """One explanation of the observed numbers, measured on the whole image."""

    flags: list[str]  # What to add to `apply IMAGE` and its kernel, or its network and layer.
    findings: tuple[str, ...]
    fixes: tuple[str, ...]  # One for each finding.
    kinds: tuple[FindingKind, ...]  # One for each finding.
    max_abs_diff: float
    noise: float  # The root mean square of what is left, over the values' standard deviation.
    has_flags: bool  # False if the flags leave a finding out.
    mismatch: Mismatch = detail()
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
    agrees: bool  # Whether the port does what is intended, apart from noise and quantisation.
    match: bool  # Whether the findings explain every value.
    flags: list[str]  # This field and the next five describe the simplest match.
    has_flags: bool
    findings: tuple[str, ...]
    fixes: tuple[str, ...]
    kinds: tuple[FindingKind, ...]
    max_abs_diff: float | None
    alternatives: Sequence[Fit]
    nearest: Fit | None
    evidence: Evidence | None  # Against what is intended. See `conclude` for when it is None.
    unexplained: Evidence | None  # Against `nearest`, if that has findings.
    read_as: str  # The kind of file and the type of its values.
    undecided: tuple[str, ...]
    rounding: str | None
    batch_index: int | None
    first_mismatch: str | None
    layers: Sequence[LayerError]
    outputs: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    argument: str = detail()  # The input as a command takes it: its path, or the typed numbers.
    is_matrix: bool = detail()  # True if the input is plain numbers and no photo.
    best: Fit | None = detail()  # The simplest match, or else `nearest`.
    has_cause: bool = detail()  # Whether the last finding explains the first mismatch.
    observed: str = detail()  # The dump's shape and layout, in words.
    intent_warning: str = detail()  # Says that no intent is known, so findings may be no faults.

    def draw(self) -> Array:
        """Draw expected, observed and their difference, as height × width × 3 bytes."""
        from rgbconv_cli.diagnosis.picture import draw_evidence  # Most calls draw nothing.

        named = {"Expected": self.evidence, "With the findings": self.unexplained}
        comparisons = {name: evidence for name, evidence in named.items() if evidence}
        title = ", ".join(
            filter(None, [f"{self.input} → {self.kernel}", self.first_mismatch or self.layer])
        )
        findings = self.best.findings if self.best else ()
        return draw_evidence(
            title, "; ".join(findings) or f"Observed: {self.observed}", comparisons
        )

    def _pictures(self) -> list[Array]:
        return [self.draw()] if self.evidence else []
