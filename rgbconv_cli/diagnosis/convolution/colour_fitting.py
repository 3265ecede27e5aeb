"""Solving for the 3×3 matrix and the offsets by which a port mixes the colours."""

import numpy as np

from rgbconv_cli.diagnosis.convolution.candidate import Candidate
from rgbconv_cli.diagnosis.convolution.least_squares import FEWEST_VALUES, has_one_solution, solve
from rgbconv_cli.diagnosis.convolution.scorer import Scorer
from rgbconv_cli.diagnosis.suspects.colours import channel_order_suspect, fitted_colour_suspect
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN

# In these three orders, each channel of the tensor gets each colour of the photo once.
_ROTATIONS = (AS_GIVEN, channel_order_suspect("GBR"), channel_order_suspect("BRG"))
_UNKNOWNS = 12


def with_fitted_colours(scorer: Scorer, candidate: Candidate) -> list[Candidate]:
    """List the candidate with the matrix that fits best, if the sampled outputs tell one."""
    suspects = scorer.value_suspects(candidate.kernel.channels)
    has_colours = len(scorer.pixel_faults["colour"]) > 1 and candidate.kernel.channels == 3
    if not has_colours or scorer.ending(candidate.activation).folds:
        return []
    rotated = [scorer.with_pixel_fault(candidate, "colour", order) for order in _ROTATIONS]
    terms = [scorer.terms(other, "zeros") for other in rotated]
    sums, is_known = scorer.sums_without_bias(candidate)
    used = is_known & terms[0].is_inside & terms[0].is_photo
    features = np.concatenate([*(term.of_pixels[0] for term in terms), terms[0].of_ones])
    features = features[:, used].T
    if len(features) < _UNKNOWNS * FEWEST_VALUES or not has_one_solution(features):
        return []

    *by_rotation, fitted_offsets = solve(features, sums[used]).reshape(4, 3)
    channels = np.arange(3)
    matrix = np.zeros((3, 4))
    for rotation, factors in enumerate(by_rotation):
        matrix[channels, (channels + rotation) % 3] = factors
    # The baseline's own order, mean and std follow the matrix, so they are taken out of it.
    gains, offsets = suspects.coefficients[0].reshape(2, 3)
    matrix[:, 3] = 255 * (fitted_offsets - offsets)
    matrix /= gains[:, None]
    if scorer.given.channel_order == "bgr":
        matrix = matrix[::-1].copy()
    return [scorer.with_pixel_fault(candidate, "colour", fitted_colour_suspect(matrix))]
