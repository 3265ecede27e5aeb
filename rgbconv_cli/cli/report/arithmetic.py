"""Coloured matrices: the report of `explain`, and a kernel's slices."""

import numpy as np
from rich.columns import Columns
from rich.console import Console, Group
from rich.text import Text

from rgbconv_cli.cli.report.console import facts, heading, path_line, table
from rgbconv_cli.commands.explain import Explanation
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.model.words import figure, printable, written_sum

_COLOURS = {"red": "red", "green": "green", "blue": "bright_blue"}
_SHOWN_CHANNELS = 4


def matrix(
    title: str, values: Array, channel: str, is_padding: Array | None = None
) -> tuple[Group, int]:
    """The matrix under its title, and how wide it is."""
    cells = [[figure(value) for value in row] for row in values.tolist()]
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


def print_matrices(console: Console, matrices: list[tuple[Group, int]]) -> None:
    if max(width for _, width in matrices) > console.width:
        console.print("Too wide for this terminal: --json has the numbers.", style="dim")
    else:
        console.print(Columns([group for group, _ in matrices], padding=(0, 3)))
    console.print()


def print_explanation(console: Console, explanation: Explanation) -> None:
    e = explanation
    label = f" ({e.conv.labels[e.filter]})" if e.conv.labels else ""
    layer = "" if len(e.recipe.network.layers) == 1 else f", layer {e.conv.name}"
    window = f"The window covers rows {_positions(e.rows)} and columns {_positions(e.columns)}."
    if e.is_padding.any():
        window += f" Padding ({e.conv.border}) is in brackets."
    if e.recipe.untrained:
        window += " The weights are untrained."
    place = f"map {e.filter}{label}, row {e.at[0]}, column {e.at[1]}"
    heading(console, f"{e.input} → {e.recipe.name}{layer}: {place}", window)

    sizes = np.nan_to_num(np.abs(e.channel_sums), posinf=0)
    shown = sorted(np.argsort(-sizes, kind="stable")[:_SHOWN_CHANNELS].tolist())
    for index in shown:
        name = e.channels[index]
        with np.errstate(all="ignore"):
            products = e.patch[index] * e.weights[index]
        print_matrices(
            console,
            [
                matrix(f"{name} patch", e.patch[index], name, e.is_padding),
                matrix("× weights", e.weights[index], name),
                matrix(f"= products, sum {figure(e.channel_sums[index])}", products, name),
            ],
        )

    terms = [e.channel_sums[index] for index in shown]
    names = [e.channels[index] for index in shown]
    shares = [sizes[index] for index in shown]
    if others := len(sizes) - len(shown):
        terms.append(sum(e.channel_sums) - sum(terms))
        names.append(f"{others} others")
        shares.append(sizes.sum() - sum(shares))
    rows = [("Channels", f"{written_sum(terms)} = {figure(sum(terms))}")]
    rows.append(
        (
            "Bias",
            f"{written_sum([sum(terms), e.bias])} = {figure(e.total)}"
            if e.conv.has_bias
            else "none",
        )
    )
    value = f"{e.conv.activation}({figure(e.total)}) = " if e.conv.activation else ""
    rows.append(("Value", value + figure(e.activated)))
    for later in e.then:
        inputs = ", ".join(map(figure, later.inputs[:8])) + (", …" if len(later.inputs) > 8 else "")
        rows.append(("Then", f"{later.step}({inputs}) = {figure(later.value)}"))
    console.print(facts(rows))
    console.print()
    response = table("Channel", "Sum", "Share", "", text_columns=(0, 3))
    for name, term, size in zip(names, terms, shares, strict=True):
        share = size / (sizes.sum() or 1)
        response.add_row(
            name,
            figure(term),
            f"{share:.0%}",
            Text("█" * round(30 * share), _COLOURS.get(name, "")),
        )
    console.print(response)
    for path in e.outputs:
        console.print()
        path_line(console, "Wrote", path)


def _positions(positions: range) -> str:
    step = f" in steps of {positions.step}" if positions.step > 1 else ""
    return f"{positions[0]} to {positions[-1]}{step}"
