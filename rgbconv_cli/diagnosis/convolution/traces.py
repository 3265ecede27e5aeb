"""The traces that an activation or an overflow leaves in a dump's values."""

import numpy as np

from rgbconv_cli.diagnosis.ending import Ending
from rgbconv_cli.diagnosis.observed.layouts import ObservedMaps
from rgbconv_cli.planning.layers import Activation

# More zeros than this share come from a ReLU, and not from an absolute value. Whole numbers are
# zero more often by chance.
_MOST_ZEROS_AFTER_ABS = 0.05
_MOST_WHOLE_ZEROS_AFTER_ABS = 0.3
# As shares of the range: a value that is near 0, and a jump that only wrapping makes.
_SMALL_VALUE_SHARE = 0.05
_WIDE_JUMP_SHARE = 0.75
_FEWEST_TELLING_VALUES = 0.001  # A smaller share of such values hardly disturbs a plain start.
_MOSTLY_CUT_OFF = 0.85  # As a share of the values.
_ROWS_SEARCHED_FOR_JUMPS = 64


def is_mostly_cut_off(observed: ObservedMaps) -> bool:
    """Tell whether nearly all values are the smallest or the largest one."""
    values = observed.typical_values
    is_extreme = (values == values.min()) | (values == values.max())
    return bool(np.ptp(values) and is_extreme.mean() > _MOSTLY_CUT_OFF)


def looks_absolute(observed: ObservedMaps) -> bool:
    """Sums that change their sign pass through small values, but they are rarely just 0."""
    values = observed.typical_values
    most_zeros = _MOST_WHOLE_ZEROS_AFTER_ABS if observed.is_whole else _MOST_ZEROS_AFTER_ABS
    small_values = (values < _SMALL_VALUE_SHARE * values.max()).mean()
    return bool((values == 0).mean() < most_zeros and small_values > _FEWEST_TELLING_VALUES)


def looks_wrapped(observed: ObservedMaps) -> bool:
    """Where a sum wraps around, it jumps from one end of the range to the other."""
    step = max(observed.size[0] // _ROWS_SEARCHED_FOR_JUMPS, 1)
    jumps = np.abs(np.diff(observed.values[:, ::step].astype(np.float32)))
    is_wide = jumps > _WIDE_JUMP_SHARE * np.ptp(observed.typical_values)
    return bool(is_wide.sum() > _FEWEST_TELLING_VALUES * is_wide.size)


def could_give(ending: Ending, observed: ObservedMaps) -> bool:
    low, high = observed.typical_values.min(), observed.typical_values.max()
    if ending.dtype:
        limits = np.iinfo(ending.dtype)
        fits = observed.is_whole and limits.min <= low and high <= limits.max
        if ending.wraps:  # What has wrapped around lies far from 0.
            shows_the_type = max(-low, high) > limits.max / 2
        else:
            shows_the_type = low == limits.min or high == limits.max
        if not (fits and shows_the_type):
            return False
    match ending.activation:
        case Activation("relu"):
            return bool(low == 0)
        case Activation("abs"):
            return bool(low >= 0)
        case Activation("clip", (_, upper_bound)):
            return bool(high == upper_bound)
    return True
