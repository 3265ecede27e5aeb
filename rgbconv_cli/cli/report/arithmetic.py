"""Coloured matrices: the report of `explain`, and a kernel's slices."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from rich.columns import Columns
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from rgbconv_cli.cli.report.console import facts, heading, path_line, table
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.planning.layers import INPUT
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import format_number, printable, written_sum

if TYPE_CHECKING:
    from rgbconv_cli.commands.explain import Explanation
    from rgbconv_cli.commands.explain_filter import ChannelSum, FilterSum
    from rgbconv_cli.commands.explain_steps import LaterStep

_CHANNEL_COLOURS = {"red": "red", "green": "green", "blue": "bright_blue"}
_MOST_LISTED_INPUTS = 16  # In a formula. A pool's window is also printed whole, as a matrix.
_FULL_BAR = 30  # Characters.


class Matrix(NamedTuple):
    """Numbers to print under a title, in the colour of their channel."""

    title: str
    values: Array
    channel: str
    is_padding: Array | None = None


def print_explanation(console: Console, explanation: "Explanation") -> None:
    """Print the convolution's arithmetic, and then each later step."""
    title = f"{explanation.input} → {explanation.subject}, {_row_and_column(explanation.at)}"
    heading(console, title, _introduction(explanation))
    if explanation.filter_sum:
        _print_filter_sum(console, explanation.filter_sum)
    for index, step in enumerate(explanation.then):
        is_first = index == 0 and not explanation.filter_sum
        if not is_first:
            console.print()
        _print_step(console, step, step.step if is_first else f"Then {step.step}")
    for path in explanation.outputs:
        console.print()
        path_line(console, "Wrote", path)


def _introduction(explanation: "Explanation") -> str:
    """Say where the filter's window lies."""
    filter_sum = explanation.filter_sum
    if not filter_sum:
        return ""
    sentences = []
    if explanation.then:
        sentences.append(
            f"First comes map {explanation.filter} of the convolution, "
            f"at {_row_and_column(filter_sum.at)}."
        )
    window = f"The window covers {_rows_and_columns(filter_sum.rows, filter_sum.columns)}"
    source = filter_sum.conv.sources[0]
    sentences.append(f"{window}." if source == INPUT else f"{window} of the result of {source}.")
    if filter_sum.is_padding.any():
        sentences.append(f"Padding ({filter_sum.conv.border}) is in brackets.")
    if explanation.recipe.untrained:
        sentences.append("The weights are untrained.")
    return " ".join(sentences)


def _print_filter_sum(console: Console, filter_sum: "FilterSum") -> None:
    terms = filter_sum.terms()
    for term in terms:
        name, channel = term.name, term.channel
        if channel is None:
            continue
        products_title = f"= products, sum {format_number(term.value)}"
        matrices = [
            Matrix(f"{name} patch", filter_sum.patch[channel], name, filter_sum.is_padding),
            Matrix("× weights", filter_sum.weights[channel], name),
            Matrix(products_title, filter_sum.products[channel], name),
        ]
        print_matrices(console, matrices)

    sums = [term.value for term in terms]
    total = format_number(filter_sum.total)
    rows = []
    if len(sums) > 1:
        rows.append(("Channels", f"{written_sum(sums)} = {format_number(sum(sums))}"))
    if filter_sum.bias:
        rows.append(("Bias", f"{written_sum([sum(sums), filter_sum.bias])} = {total}"))
    value = format_number(filter_sum.activated)
    if activation := filter_sum.conv.activation:
        value = f"{activation}({total}) = {value}"
    rows.append(("Value", value))
    console.print(facts(rows))
    if len(terms) > 1:
        console.print()
        console.print(_share_table(terms))


def _share_table(terms: Sequence["ChannelSum"]) -> Table:
    """Show how much of the value each channel is responsible for."""
    shares = table("Channel", "Sum", "Share", "", text_columns=(0, 3))
    total_size = sum(term.size for term in terms)
    for term in terms:
        share = term.size / total_size if total_size else 0
        bar = Text("█" * round(_FULL_BAR * share), _CHANNEL_COLOURS.get(term.name, ""))
        shares.add_row(printable(term.name), format_number(term.value), f"{share:.0%}", bar)
    return shares


def _print_step(console: Console, step: "LaterStep", title: str) -> None:
    console.print(printable(f"{title}, at {_row_and_column(step.at)}"), style="bold")
    if step.is_pool:
        window_title = f"The window covers {_rows_and_columns(step.rows, step.columns)}."
        print_matrices(console, [Matrix(window_title, step.window, "", step.is_padding)])
    inputs = [format_number(value) for value in step.inputs[:_MOST_LISTED_INPUTS]]
    if len(step.inputs) > _MOST_LISTED_INPUTS:
        inputs.append("…")
    formula = f"{step.function}({', '.join(inputs)}) = {format_number(step.value)}"
    console.print(facts([("Value", formula)]))


def _row_and_column(position: Pair) -> str:
    row, column = position
    return f"row {row}, column {column}"


def _rows_and_columns(rows: range, columns: range) -> str:
    return f"rows {_from_to(rows)} and columns {_from_to(columns)}"


def _from_to(positions: range) -> str:
    text = f"{positions[0]} to {positions[-1]}"
    return f"{text} in steps of {positions.step}" if positions.step > 1 else text


def print_matrices(console: Console, matrices: list[Matrix]) -> None:
    """Print matrices side by side, or say that they are too wide for the terminal."""
    # Laying out a million cells takes long, so first see whether even single digits would fit.
    most_columns = max(matrix.values.shape[1] for matrix in matrices)
    fits = 2 * most_columns - 1 <= console.width
    if fits:
        laid_out = [_laid_out(matrix) for matrix in matrices]
        fits = max(width for _, width in laid_out) <= console.width
    if fits:
        console.print(Columns([lines for lines, _ in laid_out], padding=(0, 3)))
    else:
        console.print(f"Too wide for this terminal: {spell('json')} has the numbers.", style="dim")
    console.print()


def _laid_out(matrix: Matrix) -> tuple[Group, int]:
    """Return the lines of a matrix under its title, and the width of its rows."""
    cells = [[format_number(value) for value in row] for row in matrix.values.tolist()]
    if matrix.is_padding is not None:
        for row, column in np.argwhere(matrix.is_padding):
            cells[row][column] = f"({cells[row][column]})"
    cell_width = max(len(cell) for row in cells for cell in row)
    colour = _CHANNEL_COLOURS.get(matrix.channel, "default")

    def styled(cell: str) -> Text:
        is_padding = cell.startswith("(")
        return Text(cell.rjust(cell_width), "dim" if is_padding else colour)

    lines = [Text(" ").join(map(styled, row)) for row in cells]
    return Group(Text(printable(matrix.title), f"bold {colour}"), *lines), len(lines[0])
