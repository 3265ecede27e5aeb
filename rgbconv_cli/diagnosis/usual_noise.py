"""How much a camera's usual noise changes a result. That depends on the photo and the weights.

In a flat photo, the same noise is a far larger share of the values' deviation. And a flat area's
U and V are all rounded the same way, so that this noise does not average out there.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.observed.layouts import ObservedMaps
from rgbconv_cli.diagnosis.observed.mismatch import measure_mismatch
from rgbconv_cli.diagnosis.search import CLEAR_FACTOR
from rgbconv_cli.diagnosis.suspects.suspect import Changes
from rgbconv_cli.diagnosis.suspects.yuv import yuv_noise
from rgbconv_cli.errors import RgbconvError


class NoiseLimits(NamedTuple):
    """The largest `noise` and `drift` of a `Mismatch` that a camera may have caused."""

    noise: float = 0
    drift: float = 0


def limits_of_usual_noise(baseline: Baseline, changes: Changes) -> NoiseLimits:
    """Measure what a round trip through YUV does to the result of these changes."""
    if not baseline.has_plain_bytes or baseline.picture.shape[0] != 3:
        return NoiseLimits()
    with suppress(RgbconvError):
        plain = ObservedMaps(baseline.compute(changes))
        noisy = baseline.compute({**changes, **yuv_noise().changes})
        mismatch = measure_mismatch(noisy, plain, np.zeros(len(noisy)))
        return NoiseLimits(CLEAR_FACTOR * mismatch.noise, CLEAR_FACTOR * mismatch.drift)
    return NoiseLimits()
