"""Scales that leave out a map's most extreme values, as `--range 2%` asks."""

from typing import TYPE_CHECKING

import numpy as np

from rgbconv_cli.drawing.colormaps import colormap
from rgbconv_cli.drawing.scales import Scale, merge_ranges, stretched_scale
from rgbconv_cli.engine.maps import Array, split
from rgbconv_cli.engine.ranges import ComputedOnce, ValueRange
from rgbconv_cli.engine.scratch import aligned
from rgbconv_cli.engine.statistics import percentiles
from rgbconv_cli.options.output import Output

if TYPE_CHECKING:
    from rgbconv_cli.results.kinds import DrawnResult

MOST_SORTED_VALUES = 30_000_000

_NARROWEST_SCALE = 1e-30


def percentile_scales(result: "DrawnResult") -> list[Scale]:
    """Find the scale of each map. Maps that are stretched together get the same one."""
    count, height, width = result.maps.shape
    if not count:
        return []
    group_size = len(result.scale_groups()[0])
    threads, opacity = result.run.threads, result.maps.opacity
    scales: list[Scale] = []
    for batch in split(range(count), count if group_size > 1 else _most_maps(height * width)):
        held = ComputedOnce(result.maps, batch, aligned((len(batch), height, width)), threads)
        if opacity and len(result.scale_groups()) == 1:  # Hidden colour has no say.
            held.values[:, opacity.compute(threads)[0] <= 0] = np.nan
        for start in range(0, len(batch), group_size):
            group = slice(start, start + group_size)
            whole_range = merge_ranges(held.value_ranges[group])
            scales += [
                scale_between_percentiles(held.values[group], whole_range, result.output)
            ] * group_size
    return scales


def scale_between_percentiles(values: Array, whole_range: ValueRange, output: Output) -> Scale:
    assert output.percent is not None
    low, high = percentiles(values, output.percent)
    is_diverging = colormap(output.colormap).diverging
    if is_diverging:
        low, high = -max(-low, high), max(-low, high)
    # In a map that is nearly all one value, only the extremes are left to go by.
    if whole_range.constant or high - low <= max(whole_range.noise, _NARROWEST_SCALE):
        return stretched_scale(whole_range, is_diverging)
    return Scale(low, high)


def _most_maps(pixels: int) -> int:
    return MOST_SORTED_VALUES // pixels
