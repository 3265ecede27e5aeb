"""A worked solution as a list of parts, which the terminal and each text format lay out."""

from collections.abc import Sequence
from typing import NamedTuple

from rgbconv_cli.records.equation import Equation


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


WorksheetPart = Heading | Paragraph | Grids | TooLarge | Equations | Shares


class Worksheet(NamedTuple):
    """A worked solution."""

    title: str
    introduction: str
    parts: Sequence[WorksheetPart]
