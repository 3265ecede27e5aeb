"""What a worked solution says, in which order. records/worksheet.py has its parts."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from rgbconv_cli.commands.explain.filter import FilterSum
from rgbconv_cli.commands.explain.formulas import FilterArithmetic, step_formula, written
from rgbconv_cli.commands.explain.stages import WorkedLayer
from rgbconv_cli.commands.explain.steps import Cell, LaterStep
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.pipeline.channel_terms import MOST_SHOWN_CHANNELS
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.planning.layers import INPUT
from rgbconv_cli.records.equation import Equation
from rgbconv_cli.records.worksheet import (
    Equations,
    Grid,
    Grids,
    Heading,
    Paragraph,
    Share,
    Shares,
    TooLarge,
    WorksheetPart,
)
from rgbconv_cli.words import channel_names

_LONGEST_SIDE = 64  # Of a matrix that is written out. Writing a million cells would take long.
_LONGEST_SIDE_OF_THE_INPUT = 18  # A 3×3 kernel makes 16×16 outputs of that.
_MOST_LISTED_POSITIONS = 5
_NAME_OF_A_TYPED_KERNEL = r"kernel-[0-9a-f]{8}\S*"
_HOW_INPUTS_SPREAD = (
    "In a transposed convolution, each input times the kernel is added to a window of outputs."
)


def one_value_parts(
    run: Run,
    filter_sum: FilterSum | None,
    map_index: int,
    steps: Sequence[LaterStep],
    stages: Sequence[WorkedLayer],
) -> Iterator[WorksheetPart]:
    """Follow one value from its convolution through the later steps.

    The `stages` add the other values that it depends on, with one equation for each.
    """
    titles = _layer_titles(run)
    other_work = {stage.layer: stage for stage in stages}
    followed = [step.step for step in steps]
    if filter_sum:
        followed.append(filter_sum.conv.name)
    earlier = [stage for stage in stages if stage.layer not in followed]
    for index, stage in enumerate(earlier):
        yield Heading(f"{'Then' if index else 'First,'} {titles[stage.layer]}")
        yield _equations(stage, list(stage.work))

    if filter_sum:
        name = filter_sum.conv.name
        if earlier:
            yield Heading(f"Then {titles[name]}, at {row_and_column(filter_sum.at)}")
        elif steps:
            yield Heading(
                f"First, map {map_index} of {titles[name]}, at {row_and_column(filter_sum.at)}"
            )
        yield from _filter_parts(run, filter_sum)
        yield from _other_values(other_work.get(name), Cell(map_index, filter_sum.at))

    for index, step in enumerate(steps):
        is_first = index == 0 and not filter_sum and not earlier
        title = step.step if is_first else f"Then {step.step}"
        yield Heading(f"{title}, at {row_and_column(step.at)}")
        if step.is_pool:
            yield Paragraph(f"The window covers {_rows_and_columns(step.rows, step.columns)}.")
            yield _grids({"window": step.window}, is_padding=step.is_padding)
        yield Equations([Equation("Value", step_formula(step))])
        if step.function == "magnitude":  # From here on there is only one map.
            map_index = 0
        yield from _other_values(other_work.get(step.step), Cell(map_index, step.at))


def _layer_titles(run: Run) -> dict[str, str]:
    """Choose what to call each layer. A typed kernel's name is a checksum, so it gets a number."""
    titles = {step.name: step.name for step in run.plan.steps}
    typed_names = [name for name in titles if re.fullmatch(_NAME_OF_A_TYPED_KERNEL, name)]
    return titles | {name: f"kernel {number}" for number, name in enumerate(typed_names, 1)}


def _filter_parts(run: Run, filter_sum: FilterSum) -> Iterator[WorksheetPart]:
    """Show each channel's patch, weights and products, and then add them up."""
    arithmetic = FilterArithmetic(filter_sum)
    about = _about_the_spread if filter_sum.conv.is_transposed else _about_the_window
    source = filter_sum.conv.sources[0]
    of_source = "" if source == INPUT else f" of the result of {_layer_titles(run)[source]}"
    yield Paragraph(about(filter_sum, of_source) + _about_the_weights(arithmetic))
    for channel in arithmetic.channels if filter_sum.patch.size else ():
        matrices = {
            "patch": channel.patch,
            "× weights": channel.weights,
            f"= products, sum {written(channel.sum)}": channel.products,
        }
        name = channel.name if filter_sum.input_channels > 1 else ""
        part = _grids(matrices, name, filter_sum.is_padding)
        yield part
        if isinstance(part, TooLarge):
            break
    yield Equations(arithmetic.equations())
    if len(filter_sum.channels) > 1 and not run.original.is_matrix:
        yield _shares(arithmetic)


def _about_the_window(filter_sum: FilterSum, of_source: str) -> str:
    text = f"The window covers {_rows_and_columns(filter_sum.rows, filter_sum.columns)}{of_source}."
    if filter_sum.is_padding.any():
        text += f" Padding ({filter_sum.conv.border}) is in brackets in the patch."
    return text


def _about_the_spread(filter_sum: FilterSum, of_source: str) -> str:
    """Tell which inputs reach an output of a transposed convolution, and by which weights."""
    text = f"{_HOW_INPUTS_SPREAD} "
    if not filter_sum.patch.size:
        return f"{text}No input reaches this one."
    inputs = _rows_and_columns(filter_sum.rows, filter_sum.columns)
    kernel_rows = _in_order("row", filter_sum.kernel_rows)
    kernel_columns = _in_order("column", filter_sum.kernel_columns)
    text += f"This one is reached from {inputs}{of_source or ' of the input'}"
    return f"{text}. In that order, they meet the kernel's {kernel_rows} and its {kernel_columns}."


def _in_order(noun: str, positions: range) -> str:
    """List positions one by one, and leave out the middle of a long list."""
    numbers = list(map(str, positions))
    if len(numbers) > _MOST_LISTED_POSITIONS:
        numbers = [*numbers[:2], "…", numbers[-1]]
    return f"{noun}s {', '.join(numbers)}" if len(numbers) > 1 else f"{noun} {numbers[0]}"


def _about_the_weights(arithmetic: FilterArithmetic) -> str:
    text = ""
    if arithmetic.filter_sum.conv.flip:
        text += " The weights are shown flipped, as they are applied."
    if arithmetic.factor != 1:
        text += f" The kernel's factor {arithmetic.factor} is applied after the sum."
    return text


def _shares(arithmetic: FilterArithmetic) -> Shares:
    """List each channel's sum as the equations have it, which is before the kernel's factor."""
    terms = arithmetic.filter_sum.terms()
    total_size = sum(term.size for term in terms) or 1
    return Shares(
        [
            Share(term.name, written(term_sum), term.size / total_size)
            for term, term_sum in zip(terms, arithmetic.term_sums, strict=True)
        ]
    )


def _other_values(stage: WorkedLayer | None, shown: Cell) -> Iterator[WorksheetPart]:
    """Work out the other values of a layer that the next step reads."""
    if stage and (cells := [cell for cell in stage.work if cell != shown]):
        yield Paragraph("The next step also reads these values.")
        yield _equations(stage, cells)


def all_values_parts(run: Run, stages: Sequence[WorkedLayer]) -> Iterator[WorksheetPart]:
    """Work through the layers in turn: a map's weights, an equation for each value, the map."""
    titles = _layer_titles(run)
    if (source := stages[0].source) != INPUT:
        yield Paragraph(f"The work starts from the result of {titles[source]}.")
    else:
        yield from _input_parts(run)
    for stage in stages:
        for map_index, group in groupby(stage.work, key=lambda cell: cell.map):
            cells = list(group)
            if stage.shape[0] > 1:
                yield Heading(f"{titles[stage.layer]}, map {map_index}")
            elif len(stages) > 1:
                yield Heading(titles[stage.layer])
            if isinstance(first := stage.work[cells[0]], FilterSum):
                yield from _weights_parts(FilterArithmetic(first))
            yield _equations(stage, cells, name_maps=False)
            _, height, width = stage.shape
            if len(cells) == height * width:
                values = np.array([_value(stage.work[cell]) for cell in cells])
                yield _grids({"result": values.reshape(height, width)})


def _input_parts(run: Run) -> Iterator[WorksheetPart]:
    """Show the input, if it is as small as that of an exercise."""
    channel_count, *size = run.plan.input_shape
    if channel_count > MOST_SHOWN_CHANNELS or max(size) > _LONGEST_SIDE_OF_THE_INPUT:
        return
    names = channel_names(channel_count, run.recipe.preparation.channel_order)
    for name, values in zip(names, run.tensor.compute(1), strict=True):
        yield _grids({"input": values}, name if channel_count > 1 else "")


def _weights_parts(arithmetic: FilterArithmetic) -> Iterator[WorksheetPart]:
    text = "Each product is an input value times a weight."
    if arithmetic.filter_sum.conv.is_transposed:
        text = f"{_HOW_INPUTS_SPREAD} {text}"
    if len(arithmetic.channels) > 1:
        names = [term.name for term in arithmetic.filter_sum.terms()]
        text += f" The channels are added in this order: {', '.join(names)}."
    if bias := arithmetic.filter_sum.bias:
        text += f" The bias is {written(bias)}."
    yield Paragraph(text + _about_the_weights(arithmetic))
    shown = arithmetic.filter_sum.shown_channels
    if len(shown) == 1:
        yield _grids({"weights": arithmetic.kernel[shown[0]]})
    else:
        yield _grids({f"weights, slice {index}": arithmetic.kernel[index] for index in shown})


def _equations(stage: WorkedLayer, cells: Sequence[Cell], *, name_maps: bool = True) -> Equations:
    """Write one equation for each cell, with its position as the label."""
    has_several_maps = name_maps and len({cell.map for cell in stage.work}) > 1
    equations = []
    for cell in cells:
        row, column = cell.position
        label = f"map {cell.map}, " if has_several_maps else ""
        work = stage.work[cell]
        if isinstance(work, FilterSum):
            formula = FilterArithmetic(work).formula()
        else:
            formula = step_formula(work)
        equations.append(Equation(f"{label}({row}, {column})", formula))
    return Equations(equations)


def _value(work: FilterSum | LaterStep) -> float:
    return FilterArithmetic(work).value if isinstance(work, FilterSum) else work.value


def _grids(
    matrices: dict[str, Array], channel: str = "", is_padding: Array | None = None
) -> Grids | TooLarge:
    """Write out matrices by their titles. `is_padding` belongs to the first of them."""
    if any(max(matrix.shape) > _LONGEST_SIDE for matrix in matrices.values()):
        return TooLarge()
    cells = [_written_cells(matrix) for matrix in matrices.values()]
    if is_padding is not None:
        first = cells[0]
        for row, column in np.argwhere(is_padding):
            first[row][column] = f"({first[row][column]})"
    return Grids(list(map(Grid, matrices, cells)), channel)


def _written_cells(matrix: Array) -> list[list[str]]:
    """Write each value. Among numbers with four decimals 0.4 becomes 0.4000, to line up."""
    cells = [[written(value) for value in row] for row in matrix.tolist()]
    if not any(re.search(r"\.\d{4}$", cell) for row in cells for cell in row):
        return cells
    return [
        [f"{float(cell):.4f}" if re.fullmatch(r"-?\d{1,3}\.\d+", cell) else cell for cell in row]
        for row in cells
    ]


def row_and_column(position: Pair) -> str:
    """Write a position in words."""
    row, column = position
    return f"row {row}, column {column}"


def _rows_and_columns(rows: range, columns: range) -> str:
    return f"{_from_to('row', rows)} and {_from_to('column', columns)}"


def _from_to(noun: str, positions: range) -> str:
    if len(positions) == 1:
        return f"{noun} {positions[0]}"
    text = f"{noun}s {positions[0]} to {positions[-1]}"
    return f"{text} in steps of {positions.step}" if positions.step > 1 else text
