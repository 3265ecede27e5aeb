"""What the methods for large convolutions have in common. Each works on one tile at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from rgbconv_cli.engine.maps import Floats, Piece, as_slice, split
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.planning.geometry import Axis, Pair, Sweep

# A piece is made tall enough to give each phase a full tile, but for no more phases than this.
MOST_PHASES_IN_A_PIECE = 16


class Region(NamedTuple):
    """The outputs that a method is asked for."""

    groups: slice
    filters: slice  # The same ones in each group.
    rows: range
    columns: range

    def channels(self, depth: int) -> slice:
        """Find the input channels that its groups read, if each group has `depth` of them."""
        return slice(self.groups.start * depth, self.groups.stop * depth)


class Method(ABC):
    """A way to convolve large inputs, prepared for one bank of filters and one input shape.

    Its weights are groups × filters in a group × depth × height × width. The depth is the number
    of channels in a group.
    """

    least_rows: int  # Fewer rows at a time would repeat much work.
    most_filters: int  # No more filters than these can share their work.
    # True if an output's rounding error also depends on the pixels outside its window.
    spreads_rounding = False

    @abstractmethod
    def fill(self, x: Tensor, region: Region, out: Floats) -> None:
        """Compute a region into `out`, which is groups × filters × rows × columns."""

    def read(self, x: Tensor, piece: Piece) -> Floats | None:
        """Return a piece in the method's own memory layout, if that saves a copy."""
        return None

    def can_take(self, x: Tensor) -> bool:
        """False if this input has values, such as NaN, that the method would get wrong."""
        return True

    def for_one_image(self) -> "Method":
        """Return the method, with room for whatever it keeps only while it works on one image."""
        return self


class OutputTile(NamedTuple):
    """Outputs that are computed together, and the input positions that they read."""

    input_rows: range
    input_columns: range
    out: Floats


def tiles(sweep: Sweep, region: Region, tile_size: Pair, out: Floats) -> Iterator[OutputTile]:
    """Cut a region into tiles of at most `tile_size` outputs, each of one phase (see `Axis`).

    The pixels that a dilation skips are left out of a tile. So whoever computes it sees no
    dilation, and a stride of `stride_in_phase`.
    """
    height, width = tile_size
    column_parts = list(phase_parts(sweep.columns, region.columns, width))
    for rows, input_rows in phase_parts(sweep.rows, region.rows, height):
        for columns, input_columns in column_parts:
            yield OutputTile(input_rows, input_columns, out[:, :, rows, columns])


def phase_parts(axis: Axis, outputs: range, most: int) -> Iterator[tuple[slice, range]]:
    """Split outputs into parts of one phase. Yield each part's place, and what it reads."""
    for phase in range(min(axis.phases, len(outputs))):
        for part in split(range(phase, len(outputs), axis.phases), most):
            yield as_slice(part), axis.phase_reach(outputs[as_slice(part)])
