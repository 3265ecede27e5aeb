"""Solving for the 3×3 matrix and the offsets by which a port mixes the colours."""

from collections.abc import Iterator

import numpy as np

from rgbconv_cli.diagnosis.convolution.candidate import Candidate
from rgbconv_cli.diagnosis.convolution.least_squares import FEWEST_VALUES, has_one_solution, solve
from rgbconv_cli.diagnosis.convolution.scorer import Scorer
from rgbconv_cli.diagnosis.suspects.colours import fitted_colour_suspect, similar_pairs
from rgbconv_cli.engine.maps import Array

_IDENTITY = np.eye(3, 4)
_UNKNOWNS = _IDENTITY.size
# Each of these matrices has only one of the twelve numbers: a factor of 1, or an offset of 100.
_BASIS = np.eye(_UNKNOWNS).reshape(-1, 3, 4) * [1, 1, 1, 100]
_LEAST_FACTOR = 0.2  # A matrix without a larger one erases the photo, and then any photo fits.
_MOST_FACTOR = 10  # One with a larger factor stands for a std or a scale.
_GAIN_OF_QUANTISING = 3  # Whole numbers are quantised if one scale and shift helps so much.
# A port clips what leaves 0..255. If more than this share does, the result is not meant as bytes.
_MOST_CLIPPED_SHARE = 0.3
_CLIPPING_TEST_STEP = 8  # Every eighth row and column tells that share.
_MOST_CORRECTIONS = 20
_NEGLIGIBLE_CORRECTION = 5e-4  # The finding shows three decimals.


def with_fitted_colours(scorer: Scorer, candidate: Candidate) -> list[Candidate]:
    """List the candidate with the matrix that fits best, and with known faults that resemble it.

    The sums are linear in the matrix, so one run with each number alone tells its effect.
    """
    has_colours = len(scorer.pixel_faults["colour"]) > 1 and candidate.kernel.channels == 3
    if not has_colours or scorer.ending(candidate.activation).folds:
        return []
    terms = scorer.terms(candidate, "zeros")
    (their_sums, is_known), bias = scorer.sums_and_bias(candidate)
    used = is_known & terms.is_inside & terms.is_photo
    if used.sum() < _UNKNOWNS * FEWEST_VALUES:
        return []

    def with_matrix(matrix: Array, *, clips: bool = True) -> Candidate:
        suspect = fitted_colour_suspect(matrix, clips=clips)
        return scorer.with_pixel_fault(candidate, "colour", suspect)

    def sums_with(matrix: Array) -> Array:
        return np.asarray((scorer.sums_as_given(with_matrix(matrix)) + bias)[used])

    on_black = sums_with(np.zeros_like(_IDENTITY))
    effects = np.array([sums_with(matrix) - on_black for matrix in _BASIS]).T
    if not has_one_solution(effects):
        return []

    def fit(target: Array, features: Array) -> Iterator[Candidate]:
        """Solve for the matrix. If it clips, correct it by what is left, while that helps."""

        def matrix_that_adds(sums: Array) -> Array:
            return np.tensordot(solve(features, sums)[:_UNKNOWNS], _BASIS, 1)

        matrix = matrix_that_adds(target - on_black)
        if not _LEAST_FACTOR < np.abs(matrix[:, :3]).max() < _MOST_FACTOR:
            return
        yield with_matrix(matrix, clips=False)
        if 0 < _share_beyond_bytes(matrix, scorer.baseline.picture.pixels) < _MOST_CLIPPED_SHARE:
            for _ in range(_MOST_CORRECTIONS):
                correction = matrix_that_adds(target - sums_with(matrix))
                matrix = matrix + correction
                if np.abs(correction[:, :3]).max() < _NEGLIGIBLE_CORRECTION:
                    break
            yield with_matrix(matrix)
        for conversion, order in similar_pairs(matrix, scorer.baseline):
            converted = scorer.with_pixel_fault(candidate, "yuv", conversion)
            yield scorer.with_pixel_fault(converted, "colour", order)

    numbers = their_sums[used]
    fitted = list(fit(numbers, effects))
    if scorer.is_rounded(candidate.observed):
        # A scale and a zero point must not end up in the matrix.
        plain = sums_with(_IDENTITY)
        values = (numbers - numbers.mean()) * plain.std() / numbers.std() + plain.mean()
        if _GAIN_OF_QUANTISING * np.linalg.norm(values - plain) < np.linalg.norm(numbers - plain):
            if scorer.baseline.is_input_only:  # The offsets can stand for a zero point.
                return [*fit(values, effects), *fitted]
            return list(fit(values, np.column_stack([effects, np.ones_like(values)])))
    return fitted


def _share_beyond_bytes(matrix: Array, pixels: Array) -> float:
    mixed = pixels[::_CLIPPING_TEST_STEP, ::_CLIPPING_TEST_STEP] @ matrix[:, :3].T + matrix[:, 3]
    return float(np.mean((mixed < -1) | (mixed > 256)))
