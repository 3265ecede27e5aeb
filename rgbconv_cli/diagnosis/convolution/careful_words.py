"""Saying no more than the noise allows, if a hypothesis does not give every value."""

from collections.abc import Sequence

from rgbconv_cli.diagnosis.convolution.full_check import Hypothesis
from rgbconv_cli.diagnosis.reproduction import Reproduction
from rgbconv_cli.diagnosis.search import CLEAR_FACTOR, penalized

MOST_EXTRA_COST = 0.45  # An alternative may have rarer faults than the best one, but not more.


def in_careful_words(
    nearest: Reproduction, best: Hypothesis, hypotheses: Sequence[Hypothesis]
) -> Reproduction:
    """Drop the details that a rival puts in doubt. If it fits equally well, name both faults."""
    if nearest.is_proven:
        return nearest
    rivals = [
        other
        for other in hypotheses
        if not other.is_solved
        and other.rank <= best.rank + penalized(CLEAR_FACTOR, 0)
        and not set(_findings(best)) <= set(_findings(other))
    ]
    # A fitted matrix can turn RGBA into BGRA, so beside it the order of the bytes is unknown.
    if not (rivals or best.candidate.has_solved_pixels):
        return nearest
    nearest = nearest.without_details()

    own = _findings(best, has_details=False)
    for other in rivals:
        theirs = _findings(other, has_details=False)
        only_own = [finding for finding in own if finding not in theirs]
        only_theirs = [finding for finding in theirs if finding not in own]
        # The rough words for a scaling already allow for a similar one.
        scalings = [_words_for_scaling(best)], [_words_for_scaling(other)]
        is_equal = best.rank <= other.rank <= best.rank + penalized(1, MOST_EXTRA_COST)
        if is_equal and only_own and only_theirs and (only_own, only_theirs) != scalings:
            return nearest.with_either(only_own, only_theirs)
    return nearest


def _words_for_scaling(hypothesis: Hypothesis) -> str:
    return hypothesis.values.scaling.without_details().finding


def _findings(hypothesis: Hypothesis, *, has_details: bool = True) -> list[str]:
    """List what a hypothesis says about the pixels, their order and their scaling."""
    candidate, values = hypothesis.candidate, hypothesis.values
    suspects = [*candidate.pixel_faults, candidate.kernel.grey, values.order, values.scaling]
    if not has_details:
        suspects = [suspect.without_details() for suspect in suspects]
    return [suspect.finding for suspect in suspects if suspect.finding]
