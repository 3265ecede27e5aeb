"""Where the pixels of a result lie on its input.

Overlays, slides, the page, a picture's resolution and a raster's map coordinates all follow this.
"""

from math import ceil, floor
from typing import NamedTuple


class GridAxis(NamedTuple):
    """A result's rows or columns, as equal cells on the input. Input pixel i covers i to i + 1.

    Each cell is centred on the middle of its window. So a 3×3 kernel without padding starts at 1,
    and with a stride of 2 it starts at 0.5 and has a step of 2.
    """

    start: float  # Where the first cell begins.
    step: float  # The length of each cell.
    cells: int

    def middle(self, cell: int) -> float:
        return self.start + (cell + 0.5) * self.step

    def cells_between(self, first: float, last: float) -> range:
        """Find the cells in that stretch of the input, or else the nearest cell."""
        start = min(max(floor((first - self.start) / self.step), 0), self.cells - 1)
        stop = min(max(ceil((last - self.start) / self.step), start + 1), self.cells)
        return range(start, stop)

    def cut_to(self, cells: range) -> "GridAxis":
        return GridAxis(self.start + cells.start * self.step, self.step, len(cells))

    def on(self, source: "GridAxis") -> "GridAxis":
        """Given where the input lies on an earlier input, place these cells on that one."""
        start = source.start + self.start * source.step
        return GridAxis(start, self.step * source.step, self.cells)


class Placement(NamedTuple):
    rows: GridAxis
    columns: GridAxis

    def on(self, source: "Placement") -> "Placement":
        return Placement(self.rows.on(source.rows), self.columns.on(source.columns))
