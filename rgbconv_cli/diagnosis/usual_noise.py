"""How much a camera's usual noise changes a result. That depends on the photo and the weights.

In a flat photo, the same noise is a far larger share of the values' deviation. And a flat area's
U and V are all rounded the same way, so that this noise does not average out there.
"""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.ending import Ending
from rgbconv_cli.diagnosis.observed.layouts import ObservedMaps
from rgbconv_cli.diagnosis.observed.mismatch import Mismatch, measure_mismatch
from rgbconv_cli.diagnosis.search import CLEAR_FACTOR
from rgbconv_cli.diagnosis.suspects.suspect import Changes, Suspect
from rgbconv_cli.errors import RgbconvError


def effect_of_noise(baseline: Baseline, changes: Changes, noise: Suspect) -> Mismatch | None:
    """Measure what this noise does to the result of these changes. None if it cannot occur."""
    if not baseline.has_rgb_bytes:
        return None
    with suppress(RgbconvError):
        plain = ObservedMaps(baseline.compute(changes))
        noisy = baseline.compute({**noise.changes, **changes})
        # Of two values that wrap around, the largest and the smallest are neighbours.
        ending = Ending.of({**baseline.stated, **changes, "activation": None}, None)
        return measure_mismatch(noisy, plain, np.zeros(len(noisy)), ending)
    return None


def could_be_noise(
    mismatch: Mismatch, baseline: Baseline, changes: Changes, noises: Iterable[Suspect]
) -> bool:
    """Tell whether one of these noises would leave about as large a mismatch."""
    effects = (effect_of_noise(baseline, changes, noise) for noise in noises)
    return any(
        mismatch.noise <= CLEAR_FACTOR * effect.noise
        and mismatch.drift <= CLEAR_FACTOR * effect.drift
        for effect in effects
        if effect
    )
