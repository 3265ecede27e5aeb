"""The look that all tables share. Users' text is never read as markup."""

from collections.abc import Container, Iterable
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rgbconv_cli.words import printable


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def make_console(stream: TextIO | None = None) -> Console:
    return _Console(file=stream, markup=False, emoji=False, highlight=False)


def heading(console: Console, title: str, description: str = "") -> None:
    console.print(printable(title), style="bold", soft_wrap=True)
    if description:
        console.print(printable(" ".join(description.split())), style="dim")
    console.print()


def facts(rows: Iterable[tuple[str, str]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="cyan", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, text in rows:
        grid.add_row(name, printable(text))
    return grid


def table(*headers: str, text_columns: Iterable[int] = (0,)) -> Table:
    """Text goes left and may wrap; numbers go right and may not."""
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(headers):
        if index in text_columns:
            made.add_column(header, overflow="fold")
        else:
            made.add_column(header, justify="right", no_wrap=True)
    return made


def filled_table(columns: dict[str, list[str]], text: Container[str]) -> Table:
    """A table from its columns, without those that are empty."""
    used = {header: cells for header, cells in columns.items() if any(cells)}
    made = table(*used, text_columns=[index for index, header in enumerate(used) if header in text])
    for row in zip(*used.values(), strict=True):
        made.add_row(*row)
    return made


def path_line(console: Console, label: str, path: str) -> None:
    """Never wrapped, so that it can be copied."""
    console.print(Text.assemble((f"{label:<12}", "cyan"), printable(path)), soft_wrap=True)
