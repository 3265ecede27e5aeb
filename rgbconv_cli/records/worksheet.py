"""A worked solution as a list of parts, which the terminal and each text format lay out."""

from collections.abc import Sequence
from typing import NamedTuple


class Heading(NamedTuple):
    """The title of one step of the solution."""

    text: str


class Paragraph(NamedTuple):
    """Some sentences."""

    text: str


class Grid(NamedTuple):
    """A matrix of written numbers under a title. A cell of the padding is in brackets."""

    title: str
    cells: Sequence[Sequence[str]]

    @property
    def cell_width(self) -> int:
        return max(len(cell) for row in self.cells for cell in row)

    def lines(self) -> list[str]:
        """Write each row, with the numbers aligned right."""
        width = self.cell_width
        return [" ".join(cell.rjust(width) for cell in row) for row in self.cells]


class Grids(NamedTuple):
    """Matrices that stand side by side. `channel` is the name of their channel, if it has one."""

    grids: Sequence[Grid]
    channel: str = ""

    def titled(self) -> list[Grid]:
        """Return the matrices, with the channel's name at the start of the first title."""
        first, *others = self.grids
        return [first._replace(title=f"{self.channel} {first.title}".strip()), *others]


class TooLarge(NamedTuple):
    """Stands in for matrices that no page has room for."""

    text: str = "These numbers are too many to show as a matrix."


class Equation(NamedTuple):
    """A formula such as `0×0 + 1×(-1) = -1`, which may be broken at any of its spaces.

    Only the label may hold a user's text.
    """

    label: str
    formula: str


class Equations(NamedTuple):
    """Equations that stand one below the other."""

    equations: Sequence[Equation]


class Share(NamedTuple):
    """How much one channel contributes to a value."""

    channel: str
    sum: str
    share: float  # From 0 to 1.


class Shares(NamedTuple):
    """Each channel's share of a value. It is no part of the arithmetic."""

    shares: Sequence[Share]


Part = Heading | Paragraph | Grids | TooLarge | Equations | Shares


class Worksheet(NamedTuple):
    """A worked solution."""

    title: str
    introduction: str
    parts: Sequence[Part]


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
