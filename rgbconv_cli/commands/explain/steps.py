"""Following one value back through the steps after a kernel: activations, pools and magnitude.

The numbers are read from the engine's own results, so they are the ones that `apply` gives.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from rgbconv_cli.commands.explain.filter import padding_mask
from rgbconv_cli.engine.maps import Array, Maps, Selected
from rgbconv_cli.engine.regions import Cropped
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Axis, Pair, Sweep, Window
from rgbconv_cli.planning.layers import INPUT, Layer, Magnitude, Pointwise, Pool
from rgbconv_cli.planning.plan import Step
from rgbconv_cli.records.record import Record, detail

# The layers that a value can be followed through.
StepLayer = Pointwise | Pool | Magnitude


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LaterStep(Record):
    """One step on the way to the explained value, with the numbers that go in and come out."""

    step: str
    at: Pair  # The position in this step's result.
    inputs: list[float]  # A pool's window row by row, the maps under a magnitude, or one value.
    value: float
    function: str = detail()  # As a formula writes it, such as max or relu.
    is_pool: bool = detail()
    rows: range = detail()  # With `columns`: where the inputs lie in the result before.
    columns: range = detail()
    window: Array = detail()  # The inputs as a matrix.
    is_padding: Array = detail()
    followed: Pair = detail()  # The cell of `window` that the step before explains.
    followed_at: Pair = detail()  # The position of that cell in the result before.


class Cell(NamedTuple):
    """The place of one value in a layer's result."""

    map: int
    position: Pair


class _Area(NamedTuple):
    rows: range
    columns: range


class _Block(NamedTuple):
    """The part of a result that the explained values depend on."""

    region: _Area
    maps: Sequence[int]
    values: Array  # These maps × the region's height × its width.

    def plane(self, map_index: int) -> Array:
        """Return the region of one map."""
        return np.asarray(self.values[self.maps.index(map_index)])

    def at(self, position: Pair) -> Array:
        """Return each map's value at a position of the whole result."""
        row, column = position
        return self.values[:, row - self.region.rows.start, column - self.region.columns.start]


def follow_back(
    run: Run, layers: Sequence[StepLayer], cells: Sequence[Cell]
) -> list[list[LaterStep]]:
    """For each cell, explain the steps that lead to it, in their order.

    A cell has a position in the last layer's result, and a map of the first layer's input.
    """
    if not layers:
        return [[] for _ in cells]
    blocks = _needed_blocks(run, layers, cells)
    sweeps = [sweep_of(run.plan.step(layer.name)) for layer in layers]
    steps_with_all_maps = _count_with_all_maps(layers)
    explained = []
    for map_index, position in cells:
        steps = []
        for index in reversed(range(len(layers))):
            cell = Cell(map_index if index < steps_with_all_maps else 0, position)
            step = _explain_step(layers[index], sweeps[index], cell, *blocks[index : index + 2])
            steps.append(step)
            position = step.followed_at
        explained.append(steps[::-1])
    return explained


def _count_with_all_maps(layers: Sequence[StepLayer]) -> int:
    """Count the steps that read the first input's maps. After a magnitude there is only map 0."""
    for index, layer in enumerate(layers):
        if isinstance(layer, Magnitude):
            return index + 1
    return len(layers)


def sweep_of(step: Step) -> Sweep:
    """Return how a step's window moves. A step that keeps each value in place has one of 1×1."""
    return step.sweep or Window((1, 1)).place(step.output_shape[1:])


def _needed_blocks(run: Run, layers: Sequence[StepLayer], cells: Sequence[Cell]) -> list[_Block]:
    """Compute the needed part of the first layer's input, and then of each layer's result."""
    rows, columns = zip(*(cell.position for cell in cells), strict=True)
    regions = [_Area(range(min(rows), max(rows) + 1), range(min(columns), max(columns) + 1))]
    for layer in reversed(layers):
        sweep = sweep_of(run.plan.step(layer.name))
        regions.insert(0, _Area(*map(_input_under, sweep, regions[0])))
    needed_maps = sorted({cell.map for cell in cells})
    needed = len(needed_maps) * sum(len(region.rows) * len(region.columns) for region in regions)
    limits.check("values behind this one", needed, limits.HELD_VALUES, "Use fewer pools.")

    source = layers[0].sources[0]
    inputs: list[Maps] = [run.tensor] if source == INPUT else []
    names = [name for name in (source, *(layer.name for layer in layers)) if name != INPUT]
    results = chain(inputs, (maps for _, maps in run.results_of(names)))
    readers: list[Layer | None] = [*layers, None]
    blocks = []
    for maps, region, reader in zip(results, regions, readers, strict=True):
        if isinstance(reader, Magnitude):
            values = Cropped(maps, *region).compute(run.threads)
            blocks.append(_Block(region, range(len(values)), values))
            needed_maps = [0]  # From here on there is only one map.
        else:
            values = Cropped(Selected(maps, needed_maps), *region).compute(run.threads)
            blocks.append(_Block(region, needed_maps, values))
    return blocks


def _input_under(axis: Axis, outputs: range) -> range:
    """Return the positions of the input, without its padding, that these outputs read."""
    reach = axis.reach(outputs)
    return range(max(reach.start, 0), min(reach.stop, axis.length))


def _explain_step(
    layer: StepLayer, sweep: Sweep, output: Cell, before: _Block, after: _Block
) -> LaterStep:
    position = output.position
    row, column = position
    counts_padding = isinstance(layer, Pool) and layer.kind == "avg" and layer.count_include_pad
    rows = _counted_taps(sweep.rows, row, counts_padding)
    columns = _counted_taps(sweep.columns, column, counts_padding)

    if isinstance(layer, Pool):
        is_padding = padding_mask(sweep, rows, columns)
        window = _pool_window(before, output.map, rows, columns, is_padding)
        # Follow the largest value of a max pool, and the first value of an average.
        cell = np.argmax(window) if layer.kind == "max" else np.argmin(is_padding)
        cell_row, cell_column = divmod(int(cell), len(columns))
        followed = cell_row, cell_column
        followed_at = rows[cell_row], columns[cell_column]
    else:
        window = before.at(position)[None]
        followed = 0, output.map
        if not isinstance(layer, Magnitude):
            window = window[:, [before.maps.index(output.map)]]
            followed = 0, 0
        is_padding = np.zeros(window.shape, bool)
        followed_at = position

    result_map = 0 if isinstance(layer, Magnitude) else output.map
    return LaterStep(
        step=layer.name,
        at=position,
        inputs=window.ravel().tolist(),
        value=float(after.at(position)[after.maps.index(result_map)]),
        function=function_name(layer),
        is_pool=isinstance(layer, Pool),
        rows=rows,
        columns=columns,
        window=window,
        is_padding=is_padding,
        followed=followed,
        followed_at=followed_at,
    )


def _counted_taps(axis: Axis, output: int, counts_padding: bool) -> range:
    """Return the positions under a window whose values count. Mostly, the padding does not."""
    counted = range(axis.length)
    if counts_padding:
        counted = range(-axis.before, axis.length + axis.after)
    taps = [tap for tap in axis.taps(output) if tap in counted]
    return range(taps[0], taps[-1] + 1, axis.dilation)


def _pool_window(
    block: _Block, map_index: int, rows: range, columns: range, is_padding: Array
) -> Array:
    """Take a pool's window from one map of a block, with zeros for the padding."""
    values = block.plane(map_index)
    values = values.take(np.array(rows) - block.region.rows.start, axis=0, mode="clip")
    values = values.take(np.array(columns) - block.region.columns.start, axis=1, mode="clip")
    return np.where(is_padding, 0, values)


def function_name(layer: StepLayer) -> str:
    """Name what a step computes, as a formula writes it."""
    if isinstance(layer, Pool):
        return "max" if layer.kind == "max" else "mean"
    if isinstance(layer, Pointwise):
        return str(layer.activation)
    return "magnitude"
