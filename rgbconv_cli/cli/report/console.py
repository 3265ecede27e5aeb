"""The look that all tables share. Users' text is never read as markup."""

from collections.abc import Container, Iterable
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rgbconv_cli.words import printable

_LABEL_WIDTH = 12  # It lines a path up with the facts above it.


class _Console(Console):
    """Raises when its reader has gone, where rich would end the program by itself."""

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def make_console(stream: TextIO | None = None) -> Console:
    """Make a console that prints text as it is: no markup, emoji or highlighting."""
    return _Console(file=stream, markup=False, emoji=False, highlight=False)


def heading(console: Console, title: str, description: str = "") -> None:
    """Print a report's title, its description if it has one, and an empty line."""
    console.print(printable(title), style="bold", soft_wrap=True)
    if description:
        console.print(printable(" ".join(description.split())), style="dim")
    console.print()


def facts(rows: Iterable[tuple[str, str]]) -> Table:
    """Lay out names and their texts in two columns."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="cyan", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, text in rows:
        grid.add_row(name, printable(text))
    return grid


def table(*headers: str, text_columns: Iterable[int] = (0,)) -> Table:
    """Make an empty table. Text is aligned left and may wrap. Numbers go right and may not."""
    new_table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(headers):
        if index in text_columns:
            new_table.add_column(header, overflow="fold")
        else:
            new_table.add_column(header, justify="right", no_wrap=True)
    return new_table


def filled_table(columns: dict[str, list[str]], text: Container[str]) -> Table:
    """Make a table from its columns, without those that are empty. `text` names those of text."""
    used = {header: cells for header, cells in columns.items() if any(cells)}
    text_columns = [index for index, header in enumerate(used) if header in text]
    new_table = table(*used, text_columns=text_columns)
    for row in zip(*used.values(), strict=True):
        new_table.add_row(*row)
    return new_table


def path_line(console: Console, label: str, path: str) -> None:
    """Print a path after its label. It is never wrapped, so that it can be copied."""
    line = Text.assemble((label.ljust(_LABEL_WIDTH), "cyan"), printable(path))
    console.print(line, soft_wrap=True)
