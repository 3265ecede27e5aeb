"""Explaining one convolution's result: the simplest hypothesis that holds on every value."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.convolution.candidate import Candidate
from rgbconv_cli.diagnosis.convolution.colour_fitting import with_fitted_colours
from rgbconv_cli.diagnosis.convolution.full_check import FullCheck, Hypothesis
from rgbconv_cli.diagnosis.convolution.geometry_search import GeometrySearch
from rgbconv_cli.diagnosis.convolution.moves import Moves
from rgbconv_cli.diagnosis.convolution.scorer import Scorer
from rgbconv_cli.diagnosis.convolution.value_fitting import EACH_MAP_RESCALED, ValueFitter
from rgbconv_cli.diagnosis.observed.layouts import ObservedMaps, possible_layouts
from rgbconv_cli.diagnosis.observed.mismatch import measure_mismatch
from rgbconv_cli.diagnosis.reproduction import MOST_NOISE_AFTER_RESIZE, Reproduction, Verdict
from rgbconv_cli.diagnosis.search import CLEAR_FACTOR, penalized
from rgbconv_cli.diagnosis.suspects.stride_and_padding import SHIFTED_WINDOW_COST
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect, cost_of
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.parallel.threads import one_blas_thread
from rgbconv_cli.planning.geometry import Shape

ORDER_DOUBT = "RGB and BGR fit alike: this image or these weights do not tell red from blue."

_HOPELESS_ERROR = 0.3  # No choice of values could bring this down to noise.
# These bound the time, and the length of the report.
_MOST_CANDIDATES = 2  # The best may have fitted its sample by chance.
_MOST_RIVALS = 12
_SMALLEST_GUESSED_SIDE = 24  # Of the images of a batch. MNIST's have 28 pixels.
_MOST_FURTHER_CHECKS = 6
_MOST_MATCHES = 4
_MOST_COLOUR_RIVALS = 2
# A candidate's error is the least that solving could reach. Well-known values that come within
# this factor of it are believed, and nothing is solved for.
_KNOWN_VALUES_MARGIN = 1.2
_MOST_EXTRA_COST = 0.45  # An alternative may have rarer faults than the best match, but not more.
# Much noise is believed only if it averages out: its drift must be below both of these.
_MOST_DRIFT_SHARE = 0.4
_MOST_DRIFT = 0.06
_MOST_NOISE_OF_A_TWIN = 0.02
_MOST_NOISE_FOR_A_RESAMPLER = 0.03  # With more, the best one may only be imitating something else.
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
    moves = Moves(scorer, _likely_layouts(dump, map_counts, baseline.expected_shape()))
    search = GeometrySearch(scorer, moves)
    with np.errstate(all="ignore"), one_blas_thread():
        for best in search.best_candidates()[:_MOST_CANDIDATES]:
            if search.error(best) > max(_HOPELESS_ERROR, scorer.rounding_error(best.observed)):
                break
            hypotheses = _make_hypotheses(scorer, moves, search, best)
            if hypotheses and (verdict := _Confirmation(scorer, search, hypotheses).verdict()):
                return verdict
    return []


def _likely_layouts(
    dump: Array, map_counts: set[int], expected: Shape | None
) -> list[ObservedMaps]:
    """Do not take a flat dump for hundreds of tiny images, of which one would fit by chance."""
    return [
        layout
        for layout in possible_layouts(dump, map_counts, expected)
        if dump.ndim > 1
        or layout.batch_index is None
        or layout.values.shape == expected
        or min(layout.size) >= _SMALLEST_GUESSED_SIDE
    ]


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
    has_colour_fault = scorer.pixel_faults.by_kind(best.pixel_faults)["colour"] is not AS_GIVEN
    if has_colour_fault or _least_known_error(tasks) > good_error:
        for rival in _with_other_colours(scorer, moves, search.simplified(best)):
            tasks += _fitting_tasks(scorer, moves, rival)
    # A matrix that was solved for would make the baseline's values seem right.
    with_named_faults = [task for task in tasks if not task.candidate.has_solved_pixels]
    least_known_error = _least_known_error(with_named_faults)
    hypotheses = []
    has_exact_fit = False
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
        if least_known_error > rounding_error and moves.is_worth_solving(candidate):
            quantised = list(fitter.quantised_fits())
            fits += quantised
            has_exact_fit |= any(values.error <= rounding_error for values in quantised)
            if least_known_error > good_error and not has_exact_fit:
                fits += fitter.solved_fits(rounding_error)
        for values in fits:
            if values.error < inf:
                cost = cost_of((*suspects, values.order, values.scaling, values.result))
                rank = penalized(max(values.error, rounding_error), cost)
                hypotheses.append(Hypothesis(candidate, values, border, rank))
    return sorted(hypotheses, key=lambda hypothesis: hypothesis.rank)


def _least_known_error(tasks: list[_FittingTask]) -> float:
    errors = (task.fitter.least_known_error for task in tasks if task.border is not _UNKNOWN_BORDER)
    return min(errors, default=inf)


def _with_other_colours(scorer: Scorer, moves: Moves, best: Candidate) -> list[Candidate]:
    """List the likeliest colour faults. They show in the values, which a candidate leaves open."""
    activations = moves.plausible_activations(best.observed)

    def error_with_known_values(candidate: Candidate) -> float:
        return min(
            scorer.fitter(candidate._replace(activation=activation), None).least_known_error
            for activation in activations
        )

    named = sorted(moves.other_pixel_faults(best, ["colour"]), key=error_with_known_values)
    without = scorer.with_pixel_fault(best, "colour", AS_GIVEN)
    others = [without, *named[:_MOST_COLOUR_RIVALS], *with_fitted_colours(scorer, best)]
    return list(dict.fromkeys(others))


def _fitting_tasks(scorer: Scorer, moves: Moves, rival: Candidate) -> Iterator[_FittingTask]:
    """Combine a candidate with each plausible activation and, if it pads, with each border."""
    is_padded = rival.geometry.is_padded
    for activation in moves.plausible_activations(rival.observed):
        candidate = rival._replace(activation=activation)
        for border in scorer.other_faults["border"] if is_padded else [AS_GIVEN]:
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

        for twin in self._search.with_twin_resampler(best.candidate):
            if nearest.mismatch.noise < _MOST_NOISE_OF_A_TWIN:
                reproduction = self._check(best._replace(candidate=twin))
                if reproduction.is_exact:
                    return [reproduction]

        # The maps that differ may not be among those that were sampled.
        some_maps_agree = len(nearest.mismatch.wrong_maps) < len(nearest.observed.values)
        if some_maps_agree and not self._scorer.baseline.is_input_only:
            values = best.values._replace(result=EACH_MAP_RESCALED, quantising=None)
            rescaled = self._check(best._replace(values=values))
            if rescaled.is_exact:
                return [rescaled]

        # Numbers that were solved for can partly imitate a smooth fault, such as a gamma.
        if best.is_solved and not nearest.noise_source and nearest.mismatch.is_smooth:
            with_known_values = [other for other in self._hypotheses if not other.is_solved]
            if not with_known_values:
                return []
            best = with_known_values[0]
            nearest = self._check(best)

        if _is_far_fetched(best.candidate, nearest):
            return []
        if nearest.is_close:
            return [nearest]
        if self._stands_out_of_noise(best, nearest):
            nearest = nearest.with_noise_left_in(FullCheck(self._scorer, best).measure)
            is_resized = self._scorer.resizes(best.candidate)
            return [nearest.unsure_of(best.candidate.resampler) if is_resized else nearest]
        return []

    def _stands_out_of_noise(self, best: Hypothesis, nearest: Reproduction) -> bool:
        """Tell whether well-known faults remove most of the error, and leave only fine noise."""
        mismatch = nearest.mismatch
        is_fine_noise = mismatch.drift <= min(_MOST_DRIFT, _MOST_DRIFT_SHARE * mismatch.noise)
        if best.is_solved or not is_fine_noise or mismatch.noise > _HOPELESS_ERROR:
            return False
        # A crop or a window that is a pixel off may be following the noise.
        candidate = best.candidate
        is_shifted = candidate.geometry.padding_suspect.cost >= SHIFTED_WINDOW_COST
        if is_shifted or candidate.framing.anchor != "centre":
            return False
        if not nearest.findings and self._scorer.resizes(candidate):  # As the user has stated.
            return mismatch.noise <= MOST_NOISE_AFTER_RESIZE
        if self._scorer.baseline.expected_shape() != nearest.observed.values.shape:
            return True  # The baseline explains nothing of a result of another size.
        baseline = self._scorer.baseline
        as_given = baseline.compute({})
        without_faults = measure_mismatch(as_given, nearest.observed, np.zeros(len(as_given)))
        return without_faults.noise > CLEAR_FACTOR * mismatch.noise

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
        check = FullCheck(self._scorer, hypothesis)
        reproduction = check.reproduce()._replace(doubts=tuple(self._doubts(hypothesis)))
        if not reproduction.is_close:
            return reproduction
        candidate, is_exact = hypothesis.candidate, reproduction.is_exact
        if not (hypothesis.is_solved and reproduction.mismatch.is_smooth):
            reproduction = reproduction.with_noise_left_in(check.measure)
        is_noisy = not is_exact and reproduction.mismatch.noise > _MOST_NOISE_FOR_A_RESAMPLER
        is_hidden = is_noisy and self._scorer.resizes(candidate)
        if is_hidden or not self._search.is_sure_of_resampler(candidate):
            return reproduction.unsure_of(candidate.resampler)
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


def _is_far_fetched(candidate: Candidate, reproduction: Reproduction) -> bool:
    """With noise to hide in, another stride or shift on another size can imitate much."""
    if candidate.framing.kind == "given":
        return False
    geometry = candidate.geometry
    if reproduction.noise_source:
        return geometry.padding_suspect.cost >= SHIFTED_WINDOW_COST
    is_noisy = reproduction.mismatch.noise > _MOST_NOISE_FOR_STRIDE_AND_RESIZE
    return is_noisy and geometry.stride_suspect is not AS_GIVEN
