"""Values become the pixels that exact fractions give."""

from fractions import Fraction

import numpy as np
import pytest

from rgbconv_cli.drawing.scales import Scale, quantize

SCALES = [(0, 1), (0, 255), (-3.5, 7), (1e6, 1e6 + 64), (0, 1e-33), (-3e38, 3e38), (-1e28, 1e28)]


@pytest.mark.parametrize("depth", [8, 16])
@pytest.mark.parametrize(("low", "high"), SCALES)
def test_each_value_gets_the_nearest_level(low, high, depth):
    values = np.random.default_rng(0).uniform(low, high, 500).astype(np.float32)
    white = 2**depth - 1
    span = Fraction(high) - Fraction(low)
    exact = [float((Fraction(float(value)) - Fraction(low)) * white / span) for value in values]
    assert np.abs(quantize(values, Scale(low, high), str(depth)) - np.array(exact)).max() < 0.52


@pytest.mark.parametrize(("low", "high"), SCALES)
def test_values_beyond_the_scale_are_clipped_and_nan_is_black(low, high):
    values = np.float32([-np.inf, -3.3e38, np.nan, 3.3e38, np.inf])
    assert quantize(values, Scale(low, high)).tolist() == [0, 0, 0, 255, 255]
