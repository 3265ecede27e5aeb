"""Which values became black and white, in words."""

from collections.abc import Sequence

from rgbconv_cli.batch.result import MapSummary
from rgbconv_cli.model.words import figure


def drawn_range(maps: Sequence[MapSummary], *, is_grey: bool = True) -> str:
    """Empty if the values were written as computed."""
    ends = [
        (one.black, one.white) for one in maps if one.black is not None and one.white is not None
    ]
    if not ends:
        return ""
    low, high = ("black", "white") if is_grey else ("the first colour", "the last")
    if len(set(ends)) == 1:
        words = f"{figure(ends[0][0])} is {low} and {figure(ends[0][1])} is {high}"
    elif all(bottom == -top for bottom, top in ends):
        words = f"each map's own ±largest size is {low} and {high}"
    else:
        words = f"each map's own min is {low} and its max is {high}"
    share = sum(one.clipped or 0 for one in maps) / len(maps)
    clipped = "nothing" if not share else "under 0.1%" if share < 0.001 else f"{share:.1%}"
    return f"{words}; {clipped} clipped"
