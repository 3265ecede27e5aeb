"""Explaining one convolution's result: the simplest hypothesis that holds on every value."""

from collections.abc import Iterator
from contextlib import suppress
from math import inf, prod
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.convolution.candidate import Candidate
from rgbconv_cli.diagnosis.convolution.full_check import FullCheck, Hypothesis
from rgbconv_cli.diagnosis.convolution.geometry_search import GeometrySearch
from rgbconv_cli.diagnosis.convolution.moves import Moves
from rgbconv_cli.diagnosis.convolution.scorer import Scorer
from rgbconv_cli.diagnosis.convolution.value_fitting import (
    EACH_MAP_RESCALED,
    LEAST_GAIN_OF_SOLVING,
    ValueFitter,
)
from rgbconv_cli.diagnosis.observed.layouts import ObservedMaps, possible_layouts
from rgbconv_cli.diagnosis.observed.mismatch import measure_mismatch
from rgbconv_cli.diagnosis.reproduction import MOST_NOISE_AFTER_RESIZE, Reproduction, Verdict
from rgbconv_cli.diagnosis.search import CLEAR_FACTOR, Budget, penalized
from rgbconv_cli.diagnosis.suspects.stride_and_padding import SHIFTED_WINDOW_COST
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect, cost_of
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError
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
_MOST_GAIN_OVER_NAMED_COLOURS = 2  # If a fitted matrix gains more, the name is wrong.
_NEARLY_EXACT = 0.02  # Two libraries that convert the colours alike may differ by this much.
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


def explain_convolution(
    baseline: Baseline, dump: Array, budget: Budget, *, reads_image: bool = True
) -> Verdict:
    """Find the suspects with which the baseline's kernel gives the dump.

    `reads_image` is False for a deeper layer, whose input is known to be right.
    """
    scorer = Scorer(baseline, budget, reads_image=reads_image)
    if not scorer.kernel_variants:
        baseline.run({})  # This raises the error that says why the weights do not suit the image.
    map_counts = {len(kernel.filters) for kernel in scorer.kernel_variants}
    moves = Moves(scorer, _likely_layouts(dump, map_counts, baseline.expected_shape()))
    search = GeometrySearch(scorer, moves)
    with np.errstate(all="ignore"), one_blas_thread():
        found = search.best_candidates()[:_MOST_CANDIDATES]
        for best in [plain for candidate in found for plain in moves.with_plain_layout(candidate)]:
            if search.error(best) > max(_HOPELESS_ERROR, scorer.rounding_error(best.observed)):
                continue
            hypotheses = _make_hypotheses(scorer, moves, search, best)
            with suppress(RgbconvError):  # What fits a sample may be impossible as a whole.
                if hypotheses and (verdict := _Confirmation(scorer, search, hypotheses).verdict()):
                    return verdict
    return []


def _likely_layouts(
    dump: Array, map_counts: set[int], expected: Shape | None
) -> list[ObservedMaps]:
    """Do not take a flat dump for a batch of parts, of which one would fit by chance."""
    has_expected_size = expected and dump.size == prod(expected)
    return [
        layout
        for layout in possible_layouts(dump, map_counts, expected)
        if not layout.was_flat
        or layout.batch_index is None
        or layout.values.shape == expected
        or (min(layout.size) >= _SMALLEST_GUESSED_SIDE and not has_expected_size)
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
        for rival in _with_other_colours(scorer, moves, search, best):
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
            # A matrix and values that are both solved for could imitate almost anything.
            may_solve = not (has_exact_fit or candidate.has_solved_pixels)
            if may_solve and least_known_error > good_error:
                fits += fitter.solved_fits(rounding_error)
        must_be_exact = scorer.may_undo_layout(candidate)
        for values in fits:
            if values.error < (rounding_error if must_be_exact else inf):
                cost = cost_of((*suspects, values.order, values.scaling, values.result))
                rank = penalized(max(values.error, rounding_error), cost)
                hypotheses.append(Hypothesis(candidate, values, border, rank))
    return sorted(hypotheses, key=lambda hypothesis: hypothesis.rank)


def _least_known_error(tasks: list[_FittingTask]) -> float:
    errors = (task.fitter.least_known_error for task in tasks if task.border is not _UNKNOWN_BORDER)
    return min(errors, default=inf)


def _with_other_colours(
    scorer: Scorer, moves: Moves, search: GeometrySearch, best: Candidate
) -> list[Candidate]:
    """List the likeliest colour faults. They show in the values, which a candidate leaves open.

    So does the noise of RGB565, which may darken the photo or not.
    """
    activations = moves.plausible_activations(best.observed)

    def error_with_known_values(candidate: Candidate) -> float:
        return min(
            scorer.fitter(other, None).least_error_with_quantising
            for other in (candidate._replace(activation=activation) for activation in activations)
        )

    simplest = search.simplified(best)
    noise = scorer.pixel_faults.by_kind(best.pixel_faults)["noise"]
    plain = scorer.with_pixel_fault(simplest, "colour", AS_GIVEN)
    others = [plain]
    for noisy in moves.with_twin_noises(scorer.with_pixel_fault(plain, "noise", noise)):
        named = [
            other
            for similar in search.with_similar_faults(noisy)
            for other in moves.other_pixel_faults(similar, ["colour"])
        ]
        named.sort(key=error_with_known_values)
        for other in [*named[:_MOST_COLOUR_RIVALS], *moves.with_fitted_colours(noisy)]:
            others += [other, *moves.with_colours_after_resize(other)]
        others.append(noisy)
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

        return self._approximate_verdict(nearest)

    def _approximate_verdict(self, of_best: Reproduction) -> Verdict:
        """Take the first hypothesis that leaves only noise. A later one must fit clearly better."""
        error_to_beat, may_solve = inf, True
        for hypothesis in self._hypotheses:
            if hypothesis.values.error >= error_to_beat or (hypothesis.is_solved and not may_solve):
                continue
            nearest = of_best if hypothesis is self._hypotheses[0] else self._check(hypothesis)
            if hypothesis.is_solved and not self._is_solution_convincing(hypothesis, nearest):
                may_solve = False
                continue
            if _is_far_fetched(hypothesis.candidate, nearest):
                break
            if not self._has_wrong_colours(hypothesis):
                if nearest.is_close:
                    return [nearest]
                if self._stands_out_of_noise(hypothesis, nearest):
                    nearest = nearest.with_noise_left_in(
                        FullCheck(self._scorer, hypothesis).measure
                    )
                    if self._scorer.resizes(hypothesis.candidate):
                        nearest = nearest.unsure_of(hypothesis.candidate.resampler)
                    return [nearest]
            if hypothesis.values.error <= _NEARLY_EXACT:  # It has fitted its sample by chance.
                break
            error_to_beat = hypothesis.values.error / CLEAR_FACTOR
        return []

    def _is_solution_convincing(self, solved: Hypothesis, nearest: Reproduction) -> bool:
        """Numbers that were solved for can imitate a part of anything: a gamma, or some noise."""
        if nearest.mismatch.is_smooth and not nearest.noise_source:
            return False
        least_error = LEAST_GAIN_OF_SOLVING * solved.values.error
        if nearest.noise_source:  # They must do more than improve the imitation of that noise.
            least_error = max(least_error, nearest.mismatch.drift)
        return all(
            other.values.error > least_error
            for other in self._hypotheses
            if not other.is_solved and other.border is not _UNKNOWN_BORDER
        )

    def _has_wrong_colours(self, hypothesis: Hypothesis) -> bool:
        """Tell whether a colour fault that has a name only resembles the port's own matrix."""
        colour = self._scorer.pixel_faults.by_kind(hypothesis.candidate.pixel_faults)["colour"]
        is_nearly_exact = hypothesis.values.error <= _NEARLY_EXACT
        if colour is AS_GIVEN or colour.is_solved or is_nearly_exact:
            return False
        return any(
            _MOST_GAIN_OVER_NAMED_COLOURS * other.values.error < hypothesis.values.error
            for other in self._hypotheses
            if other.candidate.has_solved_pixels
        )

    def _stands_out_of_noise(self, best: Hypothesis, nearest: Reproduction) -> bool:
        """Tell whether the faults remove most of the error, and leave only noise."""
        mismatch = nearest.mismatch
        if mismatch.drift > _MOST_DRIFT or mismatch.noise > _HOPELESS_ERROR:
            return False
        is_fine_noise = mismatch.drift <= _MOST_DRIFT_SHARE * mismatch.noise
        if not (is_fine_noise or self._is_as_good_as_solved(best, nearest)):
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

    def _is_as_good_as_solved(self, hypothesis: Hypothesis, nearest: Reproduction) -> bool:
        """Faults with names are confirmed if no matrix, mean or std does better than they do."""
        if hypothesis.is_solved or hypothesis.candidate.framing.kind != "given":
            return False
        least_error = min(other.values.error for other in self._hypotheses)
        least_error = min(least_error, self._search.error(hypothesis.candidate))
        is_small = nearest.mismatch.noise <= MOST_NOISE_AFTER_RESIZE
        return is_small and hypothesis.values.error <= _KNOWN_VALUES_MARGIN * least_error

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
