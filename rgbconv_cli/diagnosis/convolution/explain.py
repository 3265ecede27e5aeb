"""Explaining one convolution's result: the simplest hypothesis that holds on every value."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from math import inf, prod
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.convolution.candidate import Candidate
from rgbconv_cli.diagnosis.convolution.confirmation import (
    HOPELESS_ERROR,
    KNOWN_VALUES_MARGIN,
    UNKNOWN_BORDER,
    Confirmation,
)
from rgbconv_cli.diagnosis.convolution.full_check import Hypothesis
from rgbconv_cli.diagnosis.convolution.geometry_search import GeometrySearch
from rgbconv_cli.diagnosis.convolution.moves import Moves
from rgbconv_cli.diagnosis.convolution.scorer import Scorer
from rgbconv_cli.diagnosis.convolution.sparse_noise import (
    explain_by_noise_alone,
    is_too_sparse_to_sample,
)
from rgbconv_cli.diagnosis.convolution.value_fitting import ValueFitter
from rgbconv_cli.diagnosis.convolution.value_search import ValueSearch
from rgbconv_cli.diagnosis.observed.layouts import ObservedMaps, possible_layouts
from rgbconv_cli.diagnosis.reproduction import Verdict
from rgbconv_cli.diagnosis.search import Budget, penalized
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect, cost_of
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.parallel.threads import one_blas_thread
from rgbconv_cli.planning.geometry import Shape

# These bound the time.
_MOST_CANDIDATES = 2  # The best may have fitted its sample by chance.
_MOST_RIVALS = 12
_SMALLEST_GUESSED_SIDE = 24  # Of the images of a batch. MNIST's have 28 pixels.
_MOST_PAIRS_FOR_COLOUR_RIVALS = 12  # Of an activation and a border.
_MOST_TASKS = 200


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
    expected_shape = baseline.expected_shape()
    moves = Moves(scorer, _likely_layouts(dump, map_counts, expected_shape))
    with np.errstate(all="ignore"), one_blas_thread():
        verdict = _search(scorer, moves)
    layouts = [layout for layout in moves.layouts if layout.values.shape == expected_shape]
    if layouts and is_too_sparse_to_sample(verdict, layouts[0]):
        return explain_by_noise_alone(scorer, dump) or verdict
    return verdict


def _search(scorer: Scorer, moves: Moves) -> Verdict:
    search = GeometrySearch(scorer, moves)
    found = search.best_candidates()[:_MOST_CANDIDATES]
    for best in [plain for candidate in found for plain in moves.with_plain_layout(candidate)]:
        if search.error(best) > max(HOPELESS_ERROR, scorer.rounding_error(best.observed)):
            continue
        hypotheses = _make_hypotheses(scorer, moves, search, best)
        with suppress(RgbconvError):  # What fits a sample may be impossible as a whole.
            if hypotheses and (verdict := Confirmation(scorer, search, hypotheses).verdict()):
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
        for task in _fitting_tasks(scorer, rival, _activations_and_borders(scorer, moves, rival))
    ]
    good_error = max(rounding_error, KNOWN_VALUES_MARGIN * search.error(best))
    has_colour_fault = scorer.has_colour_fault(best)
    # Under noise, swapped U and V look much like BGR, and a limited range like CLIP's std.
    may_be_imitated = search.error(best) > rounding_error and any(
        task.fitter.prefers_other_values for task in tasks[:1]
    )
    if has_colour_fault or may_be_imitated or _least_known_error(tasks) > good_error:
        ranked = sorted(tasks, key=partial(_rank, scorer))
        best_pairs = dict.fromkeys((task.candidate.activation, task.border) for task in ranked)
        pairs = list(best_pairs)[:_MOST_PAIRS_FOR_COLOUR_RIVALS]
        activations = list(dict.fromkeys(activation for activation, _ in pairs))[:3]
        starts = [*(task.candidate for task in ranked[:1]), best, search.simplified(best)]
        starts = [
            moves.without_colour_faults(start) if start.has_solved_pixels else start
            for start in starts
        ]
        starts = [start._replace(activation=best.activation) for start in starts]
        for rival in ValueSearch(scorer, moves, activations).best_candidates(starts):
            tasks += _fitting_tasks(scorer, rival, pairs)
    # A matrix that was solved for would make the baseline's values seem right.
    with_named_faults = [task for task in tasks if not task.candidate.has_solved_pixels]
    least_known_error = _least_known_error(with_named_faults)
    hypotheses = []
    has_exact_fit = False
    for candidate, border, fitter in _likeliest(scorer, tasks):
        suspects = _suspects_of(scorer, candidate, border)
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
                cost = cost_of(
                    (*suspects, values.order, values.scaling, values.bias, values.result)
                )
                rank = penalized(max(values.error, rounding_error), cost)
                hypotheses.append(Hypothesis(candidate, values, border, rank))
    return sorted(hypotheses, key=lambda hypothesis: hypothesis.rank)


def _suspects_of(scorer: Scorer, candidate: Candidate, border: Suspect) -> tuple[Suspect, ...]:
    return (
        *scorer.picture_suspects(candidate),
        candidate.axes,
        *candidate.kernel.arrangement,
        *candidate.geometry.suspects,
        candidate.activation,
        border,
    )


def _rank(scorer: Scorer, task: _FittingTask) -> float:
    cost = cost_of(_suspects_of(scorer, task.candidate, task.border))
    return penalized(task.fitter.least_error_with_quantising, cost)


def _likeliest(scorer: Scorer, tasks: list[_FittingTask]) -> list[_FittingTask]:
    """Keep the best tasks, in their order. A noisy dump of bytes may have thousands."""
    if len(tasks) <= _MOST_TASKS:
        return tasks
    best = set(sorted(tasks, key=partial(_rank, scorer))[:_MOST_TASKS])
    return [task for task in tasks if task in best]


def _least_known_error(tasks: list[_FittingTask]) -> float:
    errors = (task.fitter.least_known_error for task in tasks if task.border is not UNKNOWN_BORDER)
    return min(errors, default=inf)


def _activations_and_borders(
    scorer: Scorer, moves: Moves, rival: Candidate
) -> list[tuple[Suspect, Suspect]]:
    """Pair each plausible activation with each border. Without padding, there is only one."""
    borders = [AS_GIVEN]
    if rival.geometry.is_padded:
        borders = [*scorer.other_faults["border"], UNKNOWN_BORDER]
    return list(product(moves.plausible_activations(rival.observed), borders))


def _fitting_tasks(
    scorer: Scorer, rival: Candidate, activations_and_borders: list[tuple[Suspect, Suspect]]
) -> Iterator[_FittingTask]:
    for activation, border in activations_and_borders:
        candidate = rival._replace(activation=activation)
        if border is not UNKNOWN_BORDER:
            fitter = scorer.fitter(candidate, border.changes.get("border", scorer.conv.border))
            yield _FittingTask(candidate, border, fitter)
        elif (without_edges := scorer.fitter(candidate, None)).has_enough_values:
            yield _FittingTask(candidate, border, without_edges)
