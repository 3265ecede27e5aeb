"""What a search ends in, and when that is good enough to say."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf, log
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.observed import Gap, Observed, measure, readings_as
from rgbconv_cli.diagnosis.suspects import Flags, Suspect, flags_of
from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.engine.pointwise import softmax

SECONDS = 30  # The longest that one search goes on.
DEEP = 1e-4  # Of a deeper layer's largest value: how far two frameworks' rounding may drift apart.
CLEARLY = 1.5  # Without a finding, the error must be this many times as large.
_MOST_NOISE, _MOST_RESAMPLING_NOISE, _MOST_DRIFT = 0.035, 0.1, 0.03


def rank(error: float, cost: float) -> float:
    """Lower is better: each fault has to earn its place."""
    return log(max(error, 1e-30)) + cost * log(CLEARLY)


class Explained(NamedTuple):
    suspects: tuple[Suspect, ...]
    gap: Gap
    observed: Observed
    doubts: tuple[str, ...] = ()
    has_flags: bool = True  # Whether the suspects' flags say all of it.

    @property
    def flags(self) -> Flags:
        return flags_of(self.suspects)

    @property
    def findings(self) -> list[Suspect]:
        return [suspect for suspect in self.suspects if suspect.words]

    def unsure_of(self, resampling: Suspect) -> "Explained":
        """It stays in the flags, but is no finding."""
        unnamed = (replace(one, words="") if one is resampling else one for one in self.suspects)
        doubt = "Several ways of resampling fit alike; the flags have one of them."
        return self._replace(suspects=tuple(unnamed), doubts=(*self.doubts, doubt))

    @property
    def is_exact(self) -> bool:
        return not self.gap.wrong_share

    def is_within(self, tolerance: float | None) -> bool:
        return self.is_exact or self.gap.largest <= (tolerance or 0)

    @property
    def is_close(self) -> bool:
        is_resized = any("resize" in one.flags or "letterbox" in one.flags for one in self.suspects)
        most = _MOST_RESAMPLING_NOISE if is_resized else _MOST_NOISE
        return self.is_exact or (self.gap.noise <= most and self.gap.drift <= _MOST_DRIFT)


# Those that are exact, simplest first; or one that is close; or none.
Verdict = Sequence[Explained]


def nearest_reading(ours: Floats, dump: Array) -> tuple[float, Floats, Observed | None]:
    """The error, and both sides in a form to be measured. A vector is one row of one map."""
    found = readings_as(dump.astype(np.result_type(dump, np.float32), copy=False), ours.shape)
    if ours[0].size == 1:
        ours = ours.reshape(1, 1, -1)
        found = [Observed(one.values.reshape(1, 1, -1), one.index, False) for one in found]
        if found and _holds_probabilities(found[0].values) and not _holds_probabilities(ours):
            ours = softmax(ours, 2)
    errors = [
        np.linalg.norm(one.values - ours) / np.linalg.norm(one.values - one.values.mean())
        for one in found
    ]
    errors = np.nan_to_num(errors, nan=inf, posinf=inf).tolist()
    return (min(errors), ours, found[np.argmin(errors)]) if found else (inf, ours, None)


def _holds_probabilities(vector: Array) -> bool:
    return bool(vector.min() >= 0 and abs(vector.sum(dtype=np.float64) - 1) < 0.01)


def compared(ours: Floats, dump: Array, found: Sequence[Suspect] = ()) -> Explained | None:
    """None if the shapes differ."""
    _, seen, observed = nearest_reading(ours, dump)
    if not observed:
        return None
    slack = DEEP * np.abs(seen).max(where=np.isfinite(seen), initial=0)
    is_squashed = seen.size == len(ours) and not np.array_equal(
        seen.ravel(), ours.ravel(), equal_nan=True
    )
    doubts = ("These are probabilities, and were compared after a softmax.",) if is_squashed else ()
    return Explained(
        tuple(found), measure(seen, observed, np.full(len(seen), slack)), observed, doubts
    )
