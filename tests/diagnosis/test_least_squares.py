"""The linear terms of a convolution, and what is solved from them."""

import numpy as np
import pytest
from scipy.special import expit

from rgbconv_cli.diagnosis.convolution.full_check import plainest_fill
from rgbconv_cli.diagnosis.convolution.least_squares import (
    fit_lines,
    undo_ending,
    unexplained_share,
)
from rgbconv_cli.diagnosis.convolution.picture_cache import FramedPixels
from rgbconv_cli.diagnosis.convolution.sampling import (
    filters_as_columns,
    linear_terms,
    sample_outputs,
    window_taps,
)
from rgbconv_cli.diagnosis.convolution.typed_scaling import shorten_scaling
from rgbconv_cli.diagnosis.ending import Ending
from rgbconv_cli.diagnosis.observed.layouts import ObservedMaps
from rgbconv_cli.diagnosis.suspects.scaling import Scaling
from rgbconv_cli.planning.geometry import Sides, Window
from rgbconv_cli.planning.layers import Activation

from reference import onnx_conv
from support import noise

PIXELS = noise(50, 60, 3)
FILTERS = np.random.default_rng(0).standard_normal((4, 3, 3, 3), np.float32)
GAINS, OFFSETS = np.array([2.0, 3.0, 5.0]), np.array([-1.0, 0.5, 0.25])


def sampled_and_terms(rgb_or_bgr):
    """The port convolves these pixels; the terms are always those of PIXELS."""
    x = (rgb_or_bgr / 255 * GAINS + OFFSETS).transpose(2, 0, 1)
    sampled = sample_outputs(ObservedMaps(onnx_conv(x, FILTERS, None, (2, 2), [1] * 4)), 160)
    sweep = Window((3, 3), (2, 2), padding=Sides(1, 1, 1, 1)).place((50, 60))
    taps = window_taps(sampled, sweep, 3, 3, None, "zeros")
    columns = filters_as_columns(FILTERS, 3, sampled.maps)
    return sampled, linear_terms(FramedPixels(PIXELS, 255), taps, columns, None)


@pytest.mark.parametrize(("order", "pixels"), [(0, PIXELS), (1, PIXELS[..., ::-1])])
def test_the_terms_add_up_to_the_convolution(order, pixels):
    sampled, terms = sampled_and_terms(pixels)
    sums = np.tensordot(GAINS, terms.of_pixels[order], 1) + np.tensordot(OFFSETS, terms.of_ones, 1)
    np.testing.assert_allclose(sums, sampled.values, atol=1e-4)
    assert terms.is_inside.any() and not terms.is_inside.all()


@pytest.mark.parametrize(("pixels", "share"), [(PIXELS[..., ::-1], 0), (PIXELS[::-1], 1)])
def test_other_colours_are_explained_and_other_pixels_are_not(pixels, share):
    sampled, terms = sampled_and_terms(pixels)
    recovered = undo_ending(sampled.values.clip(0), Ending(), may_be_clipped=True)
    assert unexplained_share(terms, recovered) == pytest.approx(share, rel=0.05, abs=1e-5)


@pytest.mark.parametrize(
    ("activation", "function"),
    [
        (Activation("sigmoid"), expit),
        (Activation("tanh"), np.tanh),
        (Activation("leaky_relu", (0.1,)), lambda sums: np.maximum(sums, sums / 10)),
        (Activation("clip", (-2, 2)), lambda sums: sums.clip(-2, 2)),
    ],
)
def test_an_activation_is_undone_where_it_can_be(activation, function):
    sums = np.random.default_rng(1).uniform(-5, 5, (2, 100))
    recovered, is_known = undo_ending(function(sums), Ending(activation), may_be_clipped=True)
    assert is_known[np.abs(sums) < 2].all()
    np.testing.assert_allclose(recovered[is_known], sums[is_known], rtol=1e-9)


def test_each_maps_line_is_that_of_polyfit():
    x, y, chance = np.random.default_rng(2).random((3, 4, 50))
    used = chance < 0.7
    lines = [np.polyfit(x[index, mask], y[index, mask], 1) for index, mask in enumerate(used)]
    np.testing.assert_allclose(np.hstack(fit_lines(x, y, used)), lines)


def test_a_solved_mean_and_std_come_out_as_they_were_typed():
    exact = Scaling("unit", (120.0002 / 255,), (57.9999 / 255,))

    def is_good_enough(scaling):
        white = 255 if scaling.values == "byte" else 1
        numbers = np.array([scaling.mean, scaling.std]) / white
        return np.allclose(numbers, [exact.mean, exact.std], atol=2e-6, rtol=0)

    assert shorten_scaling(exact, is_good_enough) == Scaling("byte", (120,), (58,))


@pytest.mark.parametrize("fill", [(114,), (104, 117, 123)])
def test_a_fill_is_grey_and_whole_if_that_will_do(fill):
    random = np.random.default_rng(3)
    effects = random.standard_normal((500, 3))
    residual = effects @ np.resize(fill, 3) + random.normal(0, 0.5, 500)
    assert plainest_fill(effects, residual, uncertainty=0.3) == fill
