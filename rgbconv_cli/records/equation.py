"""An equation with a label, and where its lines may break."""

from typing import NamedTuple


class Equation(NamedTuple):
    """A formula such as `0×0 + 1×(-1) = -1`, which may be broken at any of its spaces.

    Only the label may hold a user's text.
    """

    label: str
    formula: str


def formula_lines(formula: str, width: int) -> list[str]:
    """Break a formula into lines. A line starts with a sign, or follows a comma.

    If one line is not enough, each sum in brackets starts a line, since it is one channel's.

    >>> formula_lines("0×0 + 1×1 + 3×2 + 4×3 = 19", 12)
    ['0×0 + 1×1', '+ 3×2 + 4×3', '= 19']
    """
    marked = formula.replace(", ", ",\n")
    for sign in "+-=":
        marked = marked.replace(f" {sign} ", f"\n{sign} ")
    first, *terms = marked.splitlines()
    lines = [first]
    for term in terms:
        starts_a_sum = term.startswith("+ (") and term.count("(") > term.count(")")
        has_room = len(lines[-1]) + 1 + len(term) <= width
        if len(formula) <= width or (has_room and not starts_a_sum):
            lines[-1] += f" {term}"
        else:
            lines.append(term)
    return lines
