"""Coloured matrices: the report of `explain`, and a kernel's slices."""

from typing import NamedTuple

import numpy as np
from rich.columns import Columns
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from rgbconv_cli.cli.report.console import facts, heading, path_line, table
from rgbconv_cli.commands.explain import Explanation, Term
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.words import format_number, printable, written_sum

_COLOURS = {"red": "red", "green": "green", "blue": "bright_blue"}


class Matrix(NamedTuple):
    title: str
    values: Array
    channel: str
    is_padding: Array | None = None


def _laid_out(matrix: Matrix) -> tuple[Group, int]:
    """The matrix under its title, and how wide it is."""
    title, values, channel, is_padding = matrix
    cells = [[format_number(value) for value in row] for row in values.tolist()]
    if is_padding is not None:
        for row, column in np.argwhere(is_padding):
            cells[row][column] = f"({cells[row][column]})"
    width = max(len(cell) for row in cells for cell in row)
    colour = _COLOURS.get(channel, "default")
    rows = [
        Text(" ").join(Text(cell.rjust(width), "dim" if "(" in cell else colour) for cell in row)
        for row in cells
    ]
    return Group(Text(printable(title), f"bold {colour}"), *rows), len(rows[0])


def print_matrices(console: Console, matrices: list[Matrix]) -> None:
    # Laying out a million cells takes long, so first see whether even single digits would fit.
    may_fit = all(2 * one.values.shape[1] - 1 <= console.width for one in matrices)
    laid_out = list(map(_laid_out, matrices)) if may_fit else []
    if not may_fit or max(width for _, width in laid_out) > console.width:
        console.print("Too wide for this terminal: --json has the numbers.", style="dim")
    else:
        console.print(Columns([group for group, _ in laid_out], padding=(0, 3)))
    console.print()


def print_explanation(console: Console, explanation: Explanation) -> None:
    e = explanation
    window = f"The window covers rows {_positions(e.rows)} and columns {_positions(e.columns)}."
    if e.is_padding.any():
        window += f" Padding ({e.conv.border}) is in brackets."
    if e.recipe.untrained:
        window += " The weights are untrained."
    heading(console, f"{e.input} → {e.subject}, row {e.at[0]}, column {e.at[1]}", window)

    terms, products = e.terms(), e.products
    for name, value, _, index in terms:
        if index is not None:
            matrices = [
                Matrix(f"{name} patch", e.patch[index], name, e.is_padding),
                Matrix("× weights", e.weights[index], name),
                Matrix(f"= products, sum {format_number(value)}", products[index], name),
            ]
            print_matrices(console, matrices)

    values, rows = [term.value for term in terms], []
    if len(values) > 1:
        rows.append(("Channels", f"{written_sum(values)} = {format_number(sum(values))}"))
    if e.bias:
        rows.append(("Bias", f"{written_sum([sum(values), e.bias])} = {format_number(e.total)}"))
    activation = f"{e.conv.activation}({format_number(e.total)}) = " if e.conv.activation else ""
    rows.append(("Value", activation + format_number(e.activated)))
    for later in e.then:
        inputs = ", ".join(map(format_number, later.inputs[:8])) + (
            ", …" if len(later.inputs) > 8 else ""
        )
        rows.append(("Then", f"{later.step}({inputs}) = {format_number(later.value)}"))
    console.print(facts(rows))
    if len(terms) > 1:
        console.print()
        console.print(_shares(terms))
    for path in e.outputs:
        console.print()
        path_line(console, "Wrote", path)


def _shares(terms: list[Term]) -> Table:
    shares = table("Channel", "Sum", "Share", "", text_columns=(0, 3))
    for name, value, size, _ in terms:
        share = size / (sum(term.size for term in terms) or 1)
        bar = Text("█" * round(30 * share), _COLOURS.get(name, ""))
        shares.add_row(name, format_number(value), f"{share:.0%}", bar)
    return shares


def _positions(positions: range) -> str:
    step = f" in steps of {positions.step}" if positions.step > 1 else ""
    return f"{positions[0]} to {positions[-1]}{step}"
