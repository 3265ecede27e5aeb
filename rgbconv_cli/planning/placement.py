"""Where the pixels of a result lie on its input.

Overlays, slides, the page, a picture's resolution and a raster's map coordinates all follow this.
"""

from collections.abc import Callable, Sequence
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

    def middle(self, cell: float) -> float:
        """Find the middle of a cell on the input."""
        return self.start + (cell + 0.5) * self.step

    def cells_between(self, first: float, last: float) -> range:
        """Find the cells in that stretch of the input, or else the nearest cell."""
        start = min(max(floor((first - self.start) / self.step), 0), self.cells - 1)
        stop = min(max(ceil((last - self.start) / self.step), start + 1), self.cells)
        return range(start, stop)

    def cut_to(self, cells: range) -> "GridAxis":
        """Keep only these cells."""
        return GridAxis(self.start + cells.start * self.step, self.step, len(cells))

    def on(self, source: "GridAxis") -> "GridAxis":
        """Given where the input lies on an earlier input, place these cells on that one."""
        start = source.start + self.start * source.step
        return GridAxis(start, self.step * source.step, self.cells)


class Placement(NamedTuple):
    """Where a result's rows and columns lie on the input."""

    rows: GridAxis
    columns: GridAxis

    def on(self, source: "Placement") -> "Placement":
        """Given where the input lies on an earlier input, place this result on that one."""
        return Placement(self.rows.on(source.rows), self.columns.on(source.columns))


class AxisLinks(NamedTuple):
    """Which inputs each output of one layer reads, along the height or the width.

    The pattern repeats: `output_step` outputs further on, it lies `input_step` inputs further on.
    A stride of 2 has an input step of 2, and a layer that doubles its input an output step of 2.
    """

    inputs_of: Callable[[int], Sequence[int]]  # For an output, its inputs in rising order.
    outputs: int
    first_centre: float  # The input that lies under the middle of output 0.
    input_step: int = 1
    output_step: int = 1
