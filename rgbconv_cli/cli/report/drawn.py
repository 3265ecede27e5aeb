"""Saying which values became black and white."""

from collections.abc import Sequence

from rgbconv_cli.results.layer_result import MapSummary
from rgbconv_cli.words import format_number

_SMALLEST_SHOWN_SHARE = 0.001


def describe_scales(maps: Sequence[MapSummary], *, is_grey: bool, is_picture: bool) -> str:
    """Describe the maps' scales. The text is empty if the values were written as computed."""
    scales = _distinct_scales(maps)
    if not scales:
        return ""
    if len(scales) == 1:
        low, high = map(format_number, scales.pop())
        words = f"{low} is black and {high} is white" if is_grey else f"colours for {low} to {high}"
    elif is_picture:
        words = "each channel from the photo's black to its white"
    elif all(low == -high for low, high in scales):
        words = "each map on its own scale, with 0 in the middle"
    elif any(summary.clipped for summary in maps):
        words = "each map on its own scale (see --json)"
    elif is_grey:
        words = "each map from its min (black) to its max"
    else:
        words = "each map from min to max"
    return f"{words}; {_describe_clipping(maps)}"


def describe_scales_briefly(maps: Sequence[MapSummary]) -> str:
    scales = _distinct_scales(maps)
    if not scales:
        return ""
    if len(scales) > 1:
        return "each on its own scale"
    low, high = map(format_number, scales.pop())
    return f"{low}..{high}, {_describe_clipping(maps)}"


def _distinct_scales(maps: Sequence[MapSummary]) -> set[tuple[float, float]]:
    return {
        (summary.black, summary.white)
        for summary in maps
        if summary.black is not None and summary.white is not None
    }


def _describe_clipping(maps: Sequence[MapSummary]) -> str:
    share = sum(summary.clipped or 0 for summary in maps) / len(maps)
    if share == 0:
        return "nothing clipped"
    if share < _SMALLEST_SHOWN_SHARE:
        return f"under {_SMALLEST_SHOWN_SHARE:.1%} clipped"
    return f"{share:.1%} clipped"
