"""Which values became black and white, in words."""

from collections.abc import Sequence

from rgbconv_cli.commands.apply.result import MapSummary
from rgbconv_cli.words import format_number


def drawn_range(maps: Sequence[MapSummary], *, is_grey: bool, is_picture: bool) -> str:
    """Empty if the values were written as computed."""
    ends = _ends(maps)
    if not ends:
        return ""
    if len(ends) == 1:
        low, high = map(format_number, ends.pop())
        words = f"{low} is black and {high} is white" if is_grey else f"colours for {low} to {high}"
    elif is_picture:
        words = "each channel from the photo's black to its white"
    elif all(low == -high for low, high in ends):
        words = "each map on its own scale, with 0 in the middle"
    elif any(one.clipped for one in maps):
        words = "each map on its own scale (see --json)"
    else:
        words = (
            "each map from its min (black) to its max" if is_grey else "each map from min to max"
        )
    return f"{words}; {_clipped(maps)}"


def drawn_briefly(maps: Sequence[MapSummary]) -> str:
    ends = _ends(maps)
    if len(ends) != 1:
        return "each on its own scale" if ends else ""
    return f"{'..'.join(map(format_number, ends.pop()))}, {_clipped(maps)}"


def _ends(maps: Sequence[MapSummary]) -> set[tuple[float, float]]:
    return {(m.black, m.white) for m in maps if m.black is not None and m.white is not None}


def _clipped(maps: Sequence[MapSummary]) -> str:
    share = sum(one.clipped or 0 for one in maps) / len(maps)
    amount = "nothing" if not share else "under 0.1%" if share < 0.001 else f"{share:.1%}"
    return f"{amount} clipped"
