"""Working out every value that some outputs depend on, layer by layer, as on a solution sheet."""

from collections.abc import Collection, Iterator
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from rgbconv_cli.commands.explain.filter import ConvFilter, FilterSum, conv_filters
from rgbconv_cli.commands.explain.steps import Cell, LaterStep, StepLayer, follow_back
from rgbconv_cli.engine.padding import fold
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.geometry import Pair, Shape
from rgbconv_cli.planning.layers import INPUT, Magnitude


class WorkedLayer(NamedTuple):
    """The arithmetic of some values of one layer."""

    layer: str
    source: str  # The layer that it reads.
    shape: Shape  # Of the layer's whole result.
    work: dict[Cell, FilterSum | LaterStep]


def work_back(
    run: Run, name: str, outputs: Collection[Cell], most_values: int
) -> list[WorkedLayer]:
    """Work out these outputs of a layer, and what they read in each layer before it.

    It stops at a layer that cannot be explained, or that would take the count past `most_values`.
    The stages are returned in the order in which they are computed.
    """
    stages: list[WorkedLayer] = []
    cells = sorted(outputs)
    while cells and (isinstance(run.recipe.network.layer(name), StepLayer) or run.conv(name)):
        stage, cells_read = _work_out(run, name, cells)
        stages.insert(0, stage)
        most_values -= len(cells)
        name = stage.source
        if name == INPUT:
            break
        cells = _distinct_cells(cells_read, most_values)
    return stages


def _work_out(run: Run, name: str, cells: list[Cell]) -> tuple[WorkedLayer, Iterator[Cell]]:
    """Work out some cells of one layer. Also yield the cells of its input that they read."""
    layer = run.recipe.network.layer(name)
    work: dict[Cell, FilterSum | LaterStep] = {}
    reads = []
    if isinstance(layer, StepLayer):
        for cell, (step,) in zip(cells, follow_back(run, [layer], cells), strict=True):
            work[cell] = step
            maps = range(len(step.inputs)) if isinstance(layer, Magnitude) else [cell.map]
            reads.append(_read_by_step(step, maps))
    else:
        filters = conv_filters(run, name, (cell.map for cell in cells))
        for cell in cells:
            filter_sum = filters[cell.map].explain(cell.position)
            work[cell] = filter_sum
            reads.append(_read_by_filter(filters[cell.map], filter_sum))
    stage = WorkedLayer(name, layer.sources[0], run.plan.step(name).output_shape, work)
    return stage, chain.from_iterable(reads)


def _distinct_cells(cells: Iterator[Cell], most: int) -> list[Cell]:
    """List the cells in order and each once, or none at all if there are more than `most`."""
    distinct = set()
    for cell in cells:
        distinct.add(cell)
        if len(distinct) > most:
            return []
    return sorted(distinct)


def _read_by_step(step: LaterStep, maps: Collection[int]) -> Iterator[Cell]:
    """Yield the cells that a step reads. Its padding is no cell."""
    for position in _inside(step):
        yield from (Cell(map_index, position) for map_index in maps)


def _read_by_filter(conv_filter: ConvFilter, filter_sum: FilterSum) -> Iterator[Cell]:
    """Yield the cells under a filter's window. Any padding but zeros repeats some cell."""
    border = filter_sum.conv.border
    positions = _inside(filter_sum)
    if border != "zeros":
        _, height, width = conv_filter.x.shape
        rows = fold(np.array(filter_sum.rows), height, border).tolist()
        columns = fold(np.array(filter_sum.columns), width, border).tolist()
        positions = product(rows, columns)
    for position in positions:
        yield from (Cell(map_index, position) for map_index in conv_filter.channels)


def _inside(work: FilterSum | LaterStep) -> Iterator[Pair]:
    """Yield the positions under a window that are no padding."""
    for row, column in np.ndindex(len(work.rows), len(work.columns)):
        if not work.is_padding[row, column]:
            yield work.rows[row], work.columns[column]
