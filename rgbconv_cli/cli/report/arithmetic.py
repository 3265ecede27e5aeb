"""Coloured matrices and equations: the report of `explain`, and a kernel's slices."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.columns import Columns
from rich.console import Group
from rich.table import Table
from rich.text import Text

from rgbconv_cli.cli.report.console import Console, heading, path_line
from rgbconv_cli.cli.report.equations import print_equations
from rgbconv_cli.cli.report.tables import table
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.records.worksheet import (
    Equations,
    Grid,
    Grids,
    Heading,
    Paragraph,
    Share,
    Shares,
    TooLarge,
    Worksheet,
    WorksheetPart,
)
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import format_number, printable

_CHANNEL_COLOURS = {"red": "red", "green": "green", "blue": "bright_blue"}
_FULL_BAR = 30  # Characters.


class Matrix(NamedTuple):
    """Numbers to print under a title, in the colour of their channel."""

    title: str
    values: Array
    channel: str


def print_worksheet(console: Console, worksheet: Worksheet, outputs: Sequence[str]) -> None:
    """Print a worked solution, and then the files that were written."""
    heading(console, worksheet.title, worksheet.introduction)
    is_after_heading = True
    for part in worksheet.parts:
        if not is_after_heading:
            console.print()
        _print_part(console, part)
        is_after_heading = isinstance(part, Heading)
    for path in outputs:
        console.print()
        path_line(console, "Wrote", path)


def _print_part(console: Console, part: WorksheetPart) -> None:
    match part:
        case Heading():
            console.print(printable(part.text), style="bold")
        case Paragraph():
            console.print(printable(part.text), style="dim")
        case Grids():
            _print_grids(console, part.titled(), [part.channel] * len(part.grids))
        case TooLarge():
            _print_too_large(console)
        case Equations():
            print_equations(console, part.equations)
        case Shares():
            console.print(_share_table(part.shares))


def _share_table(shares: Sequence[Share]) -> Table:
    """Show how much of the value each channel is responsible for."""
    rows = table("Channel", "Sum", "Share", "", text_columns=(0, 3))
    for channel, channel_sum, share in shares:
        bar = Text("█" * round(_FULL_BAR * share), _CHANNEL_COLOURS.get(channel, ""))
        rows.add_row(printable(channel), channel_sum, f"{share:.0%}", bar)
    return rows


def print_matrices(console: Console, matrices: list[Matrix]) -> None:
    """Print matrices side by side, or say that they are too wide for the terminal."""
    # Laying out a million cells takes long, so first see whether even single digits would fit.
    most_columns = max(matrix.values.shape[1] for matrix in matrices)
    if 2 * most_columns - 1 > console.width:
        _print_too_large(console)
    else:
        grids = [
            Grid(title, [[format_number(value) for value in row] for row in values.tolist()])
            for title, values, _ in matrices
        ]
        _print_grids(console, grids, [matrix.channel for matrix in matrices])
    console.print()


def _print_grids(console: Console, grids: Sequence[Grid], channels: Sequence[str]) -> None:
    if max(len(grid.lines()[0]) for grid in grids) > console.width:
        _print_too_large(console)
    else:
        console.print(Columns(list(map(_laid_out, grids, channels)), padding=(0, 3)))


def _print_too_large(console: Console) -> None:
    console.print(f"Too wide or too tall to show: {spell('json')} has the numbers.", style="dim")


def _laid_out(grid: Grid, channel: str) -> Group:
    """Return the lines of a matrix under its title."""
    cell_width = grid.cell_width
    colour = _CHANNEL_COLOURS.get(channel, "default")

    def styled(cell: str) -> Text:
        is_padding = cell.startswith("(")
        return Text(cell.rjust(cell_width), "dim" if is_padding else colour)

    lines = [Text(" ").join(map(styled, row)) for row in grid.cells]
    return Group(Text(printable(grid.title), f"bold {colour}"), *lines)
