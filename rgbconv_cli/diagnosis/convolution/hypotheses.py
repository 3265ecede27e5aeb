"""Turning the best candidate and its rivals into hypotheses, by fitting their values."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from math import hypot, inf
from typing import NamedTuple

from rgbconv_cli.diagnosis.convolution.candidate import Candidate
from rgbconv_cli.diagnosis.convolution.confirmation import KNOWN_VALUES_MARGIN, UNKNOWN_BORDER
from rgbconv_cli.diagnosis.convolution.full_check import Hypothesis
from rgbconv_cli.diagnosis.convolution.geometry_search import GeometrySearch
from rgbconv_cli.diagnosis.convolution.moves import Moves
from rgbconv_cli.diagnosis.convolution.scorer import Scorer
from rgbconv_cli.diagnosis.convolution.value_fitting import ValueFitter
from rgbconv_cli.diagnosis.convolution.value_search import ValueSearch
from rgbconv_cli.diagnosis.search import penalized
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect, cost_of

# These bound the time.
_MOST_RIVALS = 12
_MOST_PAIRS_FOR_FURTHER_RIVALS = 12  # Of an activation and a border.
_MOST_TASKS = 200
# The bias of noise is at most so many of the 255 levels, and at most so many times the noise.
_MOST_LEVELS_OF_BIAS = 2
_MOST_BIAS_OVER_NOISE = 3
_SHARE_OF_NOISE_COST = 0.5


class _FittingTask(NamedTuple):
    candidate: Candidate
    border: Suspect
    fitter: ValueFitter


def make_hypotheses(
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
    # Under noise, swapped U and V look much like BGR, and a limited range like CLIP's std.
    may_be_imitated = search.error(best) > rounding_error and any(
        task.fitter.prefers_other_values for task in tasks[:1]
    )
    is_in_doubt = may_be_imitated or _least_known_error(tasks) > good_error
    if tasks and (is_in_doubt or scorer.has_colour_fault(best)):
        known = {(task.candidate, task.border) for task in tasks}
        further = _tasks_of_value_search(scorer, moves, search, best, tasks)
        tasks += [task for task in further if (task.candidate, task.border) not in known]
    hypotheses = _fitted(scorer, moves, tasks, rounding_error, good_error)
    return sorted(hypotheses, key=lambda hypothesis: hypothesis.rank)


def _tasks_of_value_search(
    scorer: Scorer, moves: Moves, search: GeometrySearch, best: Candidate, tasks: list[_FittingTask]
) -> Iterator[_FittingTask]:
    """Seek further rivals with the activations and borders that have fitted best so far."""
    ranked = sorted(tasks, key=partial(_rank, scorer))
    best_pairs = dict.fromkeys((task.candidate.activation, task.border) for task in ranked)
    pairs = list(best_pairs)[:_MOST_PAIRS_FOR_FURTHER_RIVALS]
    starts = [ranked[0].candidate, best, *search.with_similar_faults(search.simplified(best))]
    value_search = ValueSearch(scorer, moves, [activation for activation, _ in pairs])
    for rival in value_search.best_candidates(starts):
        yield from _fitting_tasks(scorer, rival, pairs)


def _fitted(
    scorer: Scorer,
    moves: Moves,
    tasks: list[_FittingTask],
    rounding_error: float,
    good_error: float,
) -> Iterator[Hypothesis]:
    """Yield the well-known values. Others are solved for if none reaches `good_error`."""
    # A matrix that was solved for would make the baseline's values seem right.
    with_named_faults = [task for task in tasks if not task.candidate.has_solved_pixels]
    least_known_error = _least_known_error(with_named_faults)
    # One allowance holds for all, or it would favour some of them.
    best_named = min(with_named_faults, key=partial(_rank, scorer), default=None)
    error_of_one_level = best_named.fitter.error_of_one_level if best_named else 0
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
            if values.order is not AS_GIVEN and scorer.mixes_channels(candidate):
                continue  # Two changes of the channel order are reported as a single one.
            if values.error < (rounding_error if must_be_exact else inf):
                of_values = (values.order, values.scaling, values.bias, values.result)
                cost = _cost_beside_cautious_error((*suspects, *of_values))
                error = cautious_error(values.error, rounding_error, error_of_one_level)
                yield Hypothesis(candidate, values, border, error, penalized(error, cost))


def cautious_error(error: float, rounding_error: float, error_of_one_level: float) -> float:
    """Add to an error what noise could have hidden, so that a small gain counts for little.

    Noise that is not imitated may darken or tint the photo by a level or two, and a wrong finding
    may make up for that. If the error is tiny, there is no such noise.

    >>> round(cautious_error(0.04, 0, 0.02) / cautious_error(0.02, 0, 0.02), 2)
    1.26
    >>> round(cautious_error(0.4, 0, 0.02) / cautious_error(0.2, 0, 0.02), 2)
    1.97
    """
    if error <= rounding_error:
        return rounding_error
    return hypot(
        error, min(_MOST_LEVELS_OF_BIAS * error_of_one_level, _MOST_BIAS_OVER_NOISE * error)
    )


def _cost_beside_cautious_error(suspects: Sequence[Suspect]) -> float:
    """Add up the costs. Noise cannot be a wrong finding, so only a share of its cost counts."""
    of_faults = cost_of(map(Suspect.without_noise, suspects))
    return of_faults + _SHARE_OF_NOISE_COST * (cost_of(suspects) - of_faults)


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
