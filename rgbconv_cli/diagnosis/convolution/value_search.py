"""Finding the faults that show in the values, and hardly in the geometry.

The geometry is rated with any mean and std. That hides a limited range, or bytes that are all read
as signed. So the best candidate is varied once more, and is now rated with well-known values.
"""

from collections.abc import Sequence
from functools import partial
from math import inf

from rgbconv_cli.diagnosis.convolution.candidate import Candidate
from rgbconv_cli.diagnosis.convolution.moves import Moves
from rgbconv_cli.diagnosis.convolution.scorer import Scorer
from rgbconv_cli.diagnosis.search import Move, Search, penalized
from rgbconv_cli.diagnosis.suspects.catalogue import COLOUR_KINDS
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect

# These bound the time.
_MOST_ACTIVATIONS = 3
_MOST_RESULTS = 8
_MOST_OF_LEAST_ERROR = 3
# One of two faults may help only a little, so simplicity counts in full only at the end.
_COST_DIVISOR = 4


class ValueSearch:
    """Says which faults in the pixels the `Search` tries once the geometry is known."""

    def __init__(self, scorer: Scorer, moves: Moves, activations: Sequence[Suspect]) -> None:
        """`activations` has the likeliest first. A candidate is rated with the best of them."""
        self._scorer = scorer
        self._moves = moves
        self._activations = list(dict.fromkeys(activations))[:_MOST_ACTIVATIONS]
        self._search: Search[Candidate] = Search(
            self._error,
            is_exact=lambda candidate, error: error <= scorer.rounding_error(candidate.observed),
            cost=lambda candidate: candidate.cost / _COST_DIVISOR,
            budget=scorer.budget,
        )

    def best_candidates(self, starts: Sequence[Candidate]) -> list[Candidate]:
        """List the best explanations, each with the noise that suits it best.

        The best one without a colour fault is always among them, and so is a fitted matrix.
        """
        search, moves = self._search, self._moves
        starts = list(map(self._as_start, [*starts, *map(moves.without_colour_faults, starts)]))
        for start in search.ranked(starts):
            if search.is_exact(self._climb(start)):
                break
        plain = search.best_of(map(moves.without_colour_faults, [*starts, *self._best_named()]))
        plain = search.climb(plain, [moves.other_noises, moves.other_yuv_noises])

        # Of two colour faults, neither may help alone. A fitted matrix points to such a pair.
        fitted = moves.with_fitted_colours(plain._replace(activation=self._activations[0]))
        pairs = [other for other in fitted if not other.has_solved_pixels]
        if self._scorer.has_colour_fault(self._best_named()[0]):
            pairs += moves.two_colour_faults(plain)
        if pairs:
            self._climb(search.best_of(map(self._as_start, pairs)))

        # BGR in a buffer of BGRA gives the same bytes as a buffer of RGBA alone.
        in_order = self._scorer.with_pixel_fault(self._best_named()[0], "colour", AS_GIVEN)
        search.ranked(moves.similar_pixel_faults(in_order))

        solved = [other for other in fitted if other.has_solved_pixels]
        solved += [nearby for other in solved for nearby in moves.nearby_matrices(other)]
        # Quantising hides most of what the right noise gains. With it, all values may be exact.
        least_wrong = sorted(search.errors, key=search.error)[:_MOST_OF_LEAST_ERROR]
        named = [plain, *self._best_named(), *least_wrong]
        named = [other for other in named if search.error(other) < inf]
        return list(dict.fromkeys([*named, *solved]))

    def _climb(self, start: Candidate) -> Candidate:
        moves = self._moves
        steps: list[Move[Candidate]] = [
            partial(moves.other_pixel_faults, kinds=["sign", *COLOUR_KINDS]),
            moves.nearby_pixel_faults,
            moves.similar_pixel_faults,
            moves.other_noises,
        ]
        return self._search.climb(start, steps)

    def _as_start(self, candidate: Candidate) -> Candidate:
        """Keep only faults with names. The error does not depend on the candidate's activation."""
        if candidate.has_solved_pixels:
            candidate = self._moves.without_colour_faults(candidate)
        return candidate._replace(activation=AS_GIVEN)

    def _best_named(self) -> list[Candidate]:
        """List the best candidates so far. Of those with the same findings, only one is kept."""
        ranks = {
            candidate: penalized(error, candidate.cost)
            for candidate, error in self._search.errors.items()
        }
        by_findings: dict[object, Candidate] = {}
        for candidate in sorted(ranks, key=ranks.__getitem__):
            findings = tuple(suspect.finding for suspect in candidate.pixel_faults)
            by_findings.setdefault((findings, candidate.resampler, candidate.kernel), candidate)
        return list(by_findings.values())[:_MOST_RESULTS]

    def _error(self, candidate: Candidate) -> float:
        if not self._scorer.framing_settings(candidate):
            return inf
        others = (candidate._replace(activation=activation) for activation in self._activations)
        rounding_error = self._scorer.rounding_error(candidate.observed)
        fitters = (self._scorer.fitter(other, None) for other in others)
        return min(fitter.least_penalized_error(rounding_error) for fitter in fitters)
