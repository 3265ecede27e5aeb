"""An attempt to reproduce a dump, and when it is good enough to report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.ending import Ending
from rgbconv_cli.diagnosis.observed.layouts import ObservedMaps, layouts_with_shape
from rgbconv_cli.diagnosis.observed.mismatch import Mismatch, may_be_rounded, measure_mismatch
from rgbconv_cli.diagnosis.observed.precision import are_whole
from rgbconv_cli.diagnosis.suspects.suspect import (
    Changes,
    Suspect,
    changes_of,
    is_option_value,
)
from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.engine.pointwise import softmax

# How far two frameworks may drift apart by a deeper layer, as a share of its largest value.
DEEP_LAYER_TOLERANCE = 1e-4
# As a share of the largest value: libraries round the coordinates of a resize in their own ways.
FLOAT_RESIZE_TOLERANCE = 2e-4
# The most noise that is still "close", as shares of the observed values' standard deviation.
_MOST_NOISE = 0.035  # Enough for 8-bit quantising, or for another JPEG decoder.
MOST_NOISE_AFTER_RESIZE = 0.1  # An unknown resampling filter differs more.
_MOST_DRIFT = 0.03  # Noise averages out over blocks of pixels, and a fault does not.
_PROBABILITY_SUM_TOLERANCE = 0.01  # Rounded probabilities do not add up to exactly 1.


class Reproduction(NamedTuple):
    """Some suspects, and how far rgbconv's result with them is from the observed one."""

    suspects: tuple[Suspect, ...]
    mismatch: Mismatch
    observed: ObservedMaps
    doubts: tuple[str, ...] = ()  # What the dump cannot tell.
    has_flags: bool = True  # False if no flags of `apply` can express all of the suspects.
    noise_source: str = ""  # What is known to make the noise that is left.
    is_exact_with_noise: bool = False  # Whether all values agree if that noise is imitated.

    @classmethod
    def of(
        cls, suspects: Sequence[Suspect], mismatch: Mismatch, observed: ObservedMaps
    ) -> "Reproduction":
        has_flags = all(map(is_option_value, changes_of(suspects).values()))
        return cls(tuple(suspects), mismatch, observed, has_flags=has_flags)

    @property
    def changes(self) -> Changes:
        return changes_of(self.suspects)

    @property
    def findings(self) -> list[Suspect]:
        """The suspects that are reported in words."""
        return [suspect for suspect in self.suspects if suspect.finding]

    @property
    def is_exact(self) -> bool:
        """True if all values agree, apart from rounding."""
        return not self.mismatch.wrong_share

    @property
    def is_proven(self) -> bool:
        """True if the suspects give every value, perhaps together with a known noise."""
        return self.is_exact or self.is_exact_with_noise

    @property
    def is_within_one_step(self) -> bool:
        """True for whole numbers that are at most 1 off, as the least noise can leave them."""
        return may_be_rounded(self.observed) and self.mismatch.largest <= 1

    @property
    def has_fault(self) -> bool:
        """True if a finding does more than round or quantise."""
        return not all(suspect.is_harmless for suspect in self.findings)

    @property
    def is_solved(self) -> bool:
        """True if it has a matrix, mean or std that was solved for, and is not well known."""
        return any(suspect.is_solved for suspect in self.suspects)

    @property
    def is_close(self) -> bool:
        """True if what is left is small enough to be noise."""
        if self.is_exact or self.noise_source:
            return True
        is_resized = "resize" in self.changes or "letterbox" in self.changes
        most_noise = MOST_NOISE_AFTER_RESIZE if is_resized else _MOST_NOISE
        return self.mismatch.noise <= most_noise and self.mismatch.drift <= _MOST_DRIFT

    @property
    def excess_noise(self) -> float:
        """The noise, or 0 if rounding accounts for all of it."""
        return 0 if self.is_exact else self.mismatch.noise

    def is_within(self, tolerance: float | None) -> bool:
        return self.is_exact or self.mismatch.largest <= (tolerance or 0)

    def with_noise_left_in(
        self, measure: Callable[[tuple[Suspect, ...]], "Reproduction | None"]
    ) -> "Reproduction":
        """Measure again without imitating any noise, and name its source."""
        sources = [suspect.noise_source for suspect in self.suspects if suspect.noise_source]
        if not sources:
            return self
        noisy = measure(tuple(map(Suspect.without_noise, self.suspects)))
        if not noisy:
            return self
        doubt = f"The noise is like that of {sources[0]}."
        return noisy._replace(
            doubts=(*self.doubts, doubt), noise_source=sources[0], is_exact_with_noise=self.is_exact
        )

    def without_details(self) -> "Reproduction":
        """Leave out of the findings what much noise could have falsified."""
        return self._replace(suspects=tuple(map(Suspect.without_details, self.suspects)))

    def with_either(self, own: Sequence[str], others: Sequence[str]) -> "Reproduction":
        """Join some of the findings into one, which says that others may be true in their place."""
        either = f"{', and '.join(own)}; or {', and '.join(others)}"
        words = dict.fromkeys(own, "") | {own[0]: either}
        suspects = tuple(
            replace(suspect, finding=words[suspect.finding])
            if suspect.finding in words
            else suspect
            for suspect in self.suspects
        )
        return self._replace(suspects=suspects)

    def unsure_of(self, resampler: Suspect, finding: str = "") -> "Reproduction":
        """Keep this resampler in the flags, but report only this finding for it, or none."""
        if not resampler.finding:
            return self
        suspects = tuple(
            replace(suspect, finding=finding) if suspect is resampler else suspect
            for suspect in self.suspects
        )
        doubt = "Several ways of resampling fit alike; the flags have one of them."
        return self._replace(suspects=suspects, doubts=(*self.doubts, doubt))


# The exact reproductions, simplest first. Without any, it is one that is close, or it is empty.
Verdict = Sequence[Reproduction]


class AlignedResults(NamedTuple):
    """Our result and the observed one, both as maps × height × width."""

    ours: Floats
    observed: ObservedMaps
    error: float  # The size of their difference, over the observed values' deviation.
    took_softmax: bool

    def as_reproduction(self, suspects: Sequence[Suspect]) -> Reproduction:
        largest = np.abs(self.ours).max(where=np.isfinite(self.ours), initial=0)
        tolerances = np.full(len(self.ours), DEEP_LAYER_TOLERANCE * largest)
        ending = Ending(dtype="int64") if may_be_rounded(self.observed) else Ending()
        mismatch = measure_mismatch(self.ours, self.observed, tolerances, ending)
        if ending.dtype:
            mismatch = mismatch._replace(needs_rounding=not are_whole(self.ours))
        doubts = []
        if self.took_softmax:
            doubts.append("These are probabilities, and were compared after a softmax.")
        return Reproduction.of(suspects, mismatch, self.observed)._replace(doubts=tuple(doubts))


def align(ours: Floats, dump: Array) -> AlignedResults | None:
    """Lay the dump out in the way that is nearest to our result. None if it has another shape."""
    floats = dump.astype(np.result_type(dump, np.float32), copy=False)
    layouts = layouts_with_shape(floats, ours.shape)
    if not layouts:
        return None
    took_softmax = False
    if ours[0].size == 1:  # A vector is measured as one row of one map.
        ours = ours.reshape(1, 1, -1)
        layouts = [
            ObservedMaps(layout.values.reshape(1, 1, -1), layout.batch_index) for layout in layouts
        ]
        took_softmax = _holds_probabilities(layouts[0].values) and not _holds_probabilities(ours)
        if took_softmax:
            ours = softmax(ours, 2)
    errors = [_relative_error(ours, layout.values) for layout in layouts]
    return AlignedResults(ours, layouts[np.argmin(errors)], min(errors), took_softmax)


def compare_with_dump(
    ours: Floats, dump: Array, suspects: Sequence[Suspect] = ()
) -> Reproduction | None:
    """Measure the result that these suspects gave. None if the dump has another shape."""
    aligned = align(ours, dump)
    return aligned.as_reproduction(suspects) if aligned else None


def _relative_error(ours: Array, theirs: Array) -> float:
    with np.errstate(all="ignore"):  # A flat dump has no deviation to divide by.
        error = np.linalg.norm(theirs - ours) / np.linalg.norm(theirs - theirs.mean())
    return float(error) if np.isfinite(error) else np.inf


def _holds_probabilities(vector: Array) -> bool:
    total = vector.sum(dtype=np.float64)
    return bool(vector.min() >= 0 and abs(total - 1) < _PROBABILITY_SUM_TOLERANCE)
