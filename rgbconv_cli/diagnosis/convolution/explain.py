"""Explaining one convolution's result: the simplest hypothesis that holds on every value."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.convolution.candidate import Candidate
from rgbconv_cli.diagnosis.convolution.full_check import FullCheck, Hypothesis
from rgbconv_cli.diagnosis.convolution.geometry_search import GeometrySearch
from rgbconv_cli.diagnosis.convolution.moves import Moves
from rgbconv_cli.diagnosis.convolution.scorer import Scorer
from rgbconv_cli.diagnosis.convolution.value_fitting import EACH_MAP_RESCALED, ValueFitter
from rgbconv_cli.diagnosis.observed.layouts import possible_layouts
from rgbconv_cli.diagnosis.reproduction import Reproduction, Verdict
from rgbconv_cli.diagnosis.search import CLEAR_FACTOR, penalized
from rgbconv_cli.diagnosis.suspects.kernel import border_suspects
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect, cost_of
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.parallel.threads import one_blas_thread

ORDER_DOUBT = "RGB and BGR fit alike: this image or these weights do not tell red from blue."

_HOPELESS_ERROR = 0.3  # No choice of values could bring this down to noise.
# These bound the time, and the length of the report.
_MOST_RIVALS = 12
_MOST_FURTHER_CHECKS = 6
_MOST_MATCHES = 4
# A candidate's error is the least that solving could reach. Well-known values that come within
# this factor of it are believed, and nothing is solved for.
_KNOWN_VALUES_MARGIN = 1.2
_MOST_EXTRA_COST = 0.45  # An alternative may have rarer faults than the best match, but not more.
# What is left is a smooth fault, and no noise, if its drift is above both of these.
_SMOOTH_DRIFT_SHARE_OF_NOISE = 0.6
_SMOOTH_DRIFT = 0.005
_MOST_NOISE_FOR_STRIDE_AND_RESIZE = 0.01
_ZERO_SUM_SHARE = 1e-6  # Of the largest weight: a smaller sum of weights is only rounding.
# The port fills the padding in a way that has no name. With this, the edges are left out.
_UNKNOWN_BORDER = Suspect(cost=2)


def explain_convolution(baseline: Baseline, dump: Array, *, reads_image: bool = True) -> Verdict:
    """Find the suspects with which the baseline's kernel gives the dump.

    `reads_image` is False for a deeper layer, whose input is known to be right.
    """
    scorer = Scorer(baseline, reads_image=reads_image)
    if not scorer.kernel_variants:
        baseline.run({})  # This raises the error that says why the weights do not suit the image.
    map_counts = {len(kernel.filters) for kernel in scorer.kernel_variants}
    moves = Moves(scorer, possible_layouts(dump, map_counts, baseline.expected_shape()))
    search = GeometrySearch(scorer, moves)
    with np.errstate(all="ignore"), one_blas_thread():
        best = search.best_candidate()
        if not best:
            return []
        if search.error(best) > max(_HOPELESS_ERROR, scorer.rounding_error(best.observed)):
            return []
        hypotheses = _make_hypotheses(scorer, moves, search, best)
        return _Confirmation(scorer, search, hypotheses).verdict() if hypotheses else []


class _FittingTask(NamedTuple):
    candidate: Candidate
    border: Suspect
    fitter: ValueFitter


def _make_hypotheses(
    scorer: Scorer, moves: Moves, search: GeometrySearch, best: Candidate
) -> list[Hypothesis]:
    """Fit values to the best candidate and its rivals. The best hypothesis comes first."""
    rounding_error = scorer.rounding_error(best.observed)
    tasks = [
        task
        for rival in search.rivals(best)[:_MOST_RIVALS]
        for task in _fitting_tasks(scorer, moves, rival)
    ]
    good_error = max(rounding_error, _KNOWN_VALUES_MARGIN * search.error(best))
    known_values_will_do = any(
        task.fitter.least_known_error <= good_error
        for task in tasks
        if task.border is not _UNKNOWN_BORDER
    )
    hypotheses = []
    for candidate, border, fitter in tasks:
        suspects = (
            *scorer.picture_suspects(candidate),
            candidate.axes,
            *candidate.kernel.arrangement,
            *candidate.geometry.suspects,
            candidate.activation,
            border,
        )
        fits = list(fitter.known_fits(rounding_error))
        if not known_values_will_do:
            fits += fitter.solved_fits(rounding_error)
        for values in fits:
            if values.error < inf:
                cost = cost_of((*suspects, values.order, values.scaling, values.result))
                rank = penalized(max(values.error, rounding_error), cost)
                hypotheses.append(Hypothesis(candidate, values, border, rank))
    return sorted(hypotheses, key=lambda hypothesis: hypothesis.rank)


def _fitting_tasks(scorer: Scorer, moves: Moves, rival: Candidate) -> Iterator[_FittingTask]:
    """Combine a candidate with each plausible activation and, if it pads, with each border."""
    is_padded = rival.geometry.is_padded
    for activation in moves.plausible_activations(rival.observed):
        candidate = rival._replace(activation=activation)
        for border in border_suspects(scorer.conv) if is_padded else [AS_GIVEN]:
            fitter = scorer.fitter(candidate, border.changes.get("border", scorer.conv.border))
            yield _FittingTask(candidate, border, fitter)
        if is_padded:
            without_edges = scorer.fitter(candidate, None)
            if without_edges.has_enough_values:
                yield _FittingTask(candidate, _UNKNOWN_BORDER, without_edges)


class _Confirmation:
    """A wrong hypothesis can fit a few positions, so the best ones are run on the whole image."""

    def __init__(
        self, scorer: Scorer, search: GeometrySearch, hypotheses: list[Hypothesis]
    ) -> None:
        self._scorer = scorer
        self._search = search
        self._hypotheses = hypotheses

    def verdict(self) -> Verdict:
        best = self._hypotheses[0]
        nearest = self._check(best)
        if matches := self._matches(nearest):
            return matches

        # The maps that differ may not be among those that were sampled.
        some_maps_agree = len(nearest.mismatch.wrong_maps) < len(nearest.observed.values)
        if some_maps_agree and not self._scorer.baseline.is_input_only:
            values = best.values._replace(result=EACH_MAP_RESCALED)
            rescaled = self._check(best._replace(values=values))
            if rescaled.is_exact:
                return [rescaled]

        # Numbers that were solved for can partly imitate a smooth fault, such as a gamma.
        if best.values.is_solved and _leaves_a_smooth_fault(nearest):
            with_known_values = [other for other in self._hypotheses if not other.values.is_solved]
            if not with_known_values:
                return []
            best = with_known_values[0]
            nearest = self._check(best)

        is_believable = nearest.is_close and not _is_far_fetched(best.candidate, nearest)
        return [nearest] if is_believable else []

    def _matches(self, of_best: Reproduction) -> list[Reproduction]:
        """List the exact reproductions that are as simple as the first, each with its own flags."""
        best, *others = self._hypotheses
        rounding_error = self._scorer.rounding_error(best.candidate.observed)
        exact_on_sample = [other for other in others if other.values.error <= rounding_error]
        worst_equal_rank = best.rank + penalized(1, _MOST_EXTRA_COST)
        matches = [of_best] if of_best.is_exact else []
        for hypothesis in exact_on_sample[:_MOST_FURTHER_CHECKS]:
            if len(matches) == _MOST_MATCHES or (matches and hypothesis.rank > worst_equal_rank):
                break
            reproduction = self._check(hypothesis)
            is_new = all(reproduction.changes != match.changes for match in matches)
            if reproduction.is_exact and is_new:
                matches.append(reproduction)
        return matches

    def _check(self, hypothesis: Hypothesis) -> Reproduction:
        reproduction = FullCheck(self._scorer, hypothesis).reproduce()
        reproduction = reproduction._replace(doubts=tuple(self._doubts(hypothesis)))
        if reproduction.is_close and not self._search.is_sure_of_resampler(hypothesis.candidate):
            return reproduction.unsure_of(hypothesis.candidate.resampler)
        return reproduction

    def _doubts(self, hypothesis: Hypothesis) -> Iterator[str]:
        """Yield what this image and these weights cannot tell."""
        candidate, values = hypothesis.candidate, hypothesis.values
        if values.doubt:
            yield values.doubt
        limit = CLEAR_FACTOR * max(values.error, self._scorer.rounding_error(candidate.observed))
        other_order_fits = any(
            other.candidate == candidate
            and other.values.order is not values.order
            and other.values.error <= limit
            for other in self._hypotheses
        )
        if other_order_fits and candidate.kernel.grey is AS_GIVEN:
            yield ORDER_DOUBT
        filters = candidate.kernel.filters
        largest_sum = np.abs(filters.sum(axis=(2, 3))).max()
        add_up_to_zero = largest_sum <= _ZERO_SUM_SHARE * np.abs(filters).max()
        if add_up_to_zero and self._scorer.reads_image and not candidate.geometry.is_padded:
            yield "These weights add up to 0, so they say nothing about a mean."


def _leaves_a_smooth_fault(reproduction: Reproduction) -> bool:
    mismatch = reproduction.mismatch
    return mismatch.drift > max(_SMOOTH_DRIFT_SHARE_OF_NOISE * mismatch.noise, _SMOOTH_DRIFT)


def _is_far_fetched(candidate: Candidate, reproduction: Reproduction) -> bool:
    """With noise to hide in, another stride on another size can imitate nearly anything."""
    return (
        candidate.geometry.stride_suspect is not AS_GIVEN
        and candidate.framing.kind != "given"
        and reproduction.mismatch.noise > _MOST_NOISE_FOR_STRIDE_AND_RESIZE
    )
