"""What a search ends in, and when that is good enough to say."""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

from rgbconv_cli.commands.diagnose.observed import Gap, Observed
from rgbconv_cli.commands.diagnose.suspects import Flags, Suspect, flags_of

CLEARLY = 1.5  # Without a finding, the error must be this many times as large.
_MOST_NOISE, _MOST_DRIFT = 0.1, 0.03
UNSURE_RESAMPLING = "No resampling fits clearly best; the flags have the nearest."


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

    @property
    def is_exact(self) -> bool:
        return not self.gap.wrong_share

    @property
    def is_close(self) -> bool:
        return self.is_exact or (self.gap.noise <= _MOST_NOISE and self.gap.drift <= _MOST_DRIFT)


Verdict = Sequence[
    Explained
]  # Those that are exact, simplest first; or one that is close; or none.
