"""Turning a mean and std that were solved for into the numbers that somebody has typed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.suspects.scaling import Scaling

_MOST_TYPED_DIGITS = 8
_LEAST_TYPED_STD = 0.02  # People type a std near 0.25 or near 60, and nothing far from both.
_MOST_TYPED_STD = 600


class _TypedForm(NamedTuple):
    """A way in which somebody may have typed a mean and std."""

    values: str
    to_typed: float  # From the numbers for 0..1 to those that were typed.
    to_setting: float  # From those to the numbers for `values`.


_TYPED_FORMS = [
    _TypedForm("unit", 1, 1),
    _TypedForm("byte", 255, 1),
    _TypedForm("unit", 1 / 255, 255),  # Typed for 0..1, but the image is divided by 255 twice.
]


def shorten_scaling(exact: Scaling, is_good_enough: Callable[[Scaling], bool]) -> Scaling:
    """Round a mean and std for 0..1 to as few digits as will do, as somebody has typed them."""
    mean, std = np.array(exact.mean), np.array(exact.std)
    forms = [
        form
        for form in _TYPED_FORMS
        if _LEAST_TYPED_STD < std.mean() * form.to_typed < _MOST_TYPED_STD
    ]
    for digits in range(1, _MOST_TYPED_DIGITS + 1):
        for form in forms or _TYPED_FORMS[:1]:
            exponent = int(np.floor(np.log10(std.max() * form.to_typed)))
            decimals = digits - 1 - exponent
            short_mean = (mean * form.to_typed).round(decimals) * form.to_setting
            short_std = (std * form.to_typed).round(decimals) * form.to_setting
            scaling = Scaling(form.values, tuple(short_mean.tolist()), tuple(short_std.tolist()))
            if short_std.min() > 0 and is_good_enough(scaling):
                return scaling
    return exact
