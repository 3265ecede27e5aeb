"""Explaining one convolution's result: the simplest hypothesis that holds on every value."""

from contextlib import suppress
from math import prod

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.convolution.confirmation import HOPELESS_ERROR, Confirmation
from rgbconv_cli.diagnosis.convolution.geometry_search import GeometrySearch
from rgbconv_cli.diagnosis.convolution.hypotheses import make_hypotheses
from rgbconv_cli.diagnosis.convolution.moves import Moves
from rgbconv_cli.diagnosis.convolution.scorer import Scorer
from rgbconv_cli.diagnosis.convolution.sparse_noise import (
    explain_by_noise_alone,
    is_too_sparse_to_sample,
)
from rgbconv_cli.diagnosis.observed.layouts import ObservedMaps, possible_layouts
from rgbconv_cli.diagnosis.reproduction import Verdict
from rgbconv_cli.diagnosis.search import Budget
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.parallel.threads import one_blas_thread
from rgbconv_cli.planning.geometry import Shape

_MOST_CANDIDATES = 2  # The best may have fitted its sample by chance.
_SMALLEST_GUESSED_SIDE = 24  # Of the images of a batch. MNIST's have 28 pixels.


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
        hypotheses = make_hypotheses(scorer, moves, search, best)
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
