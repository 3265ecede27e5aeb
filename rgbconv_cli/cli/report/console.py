"""The look that all tables share. Users' text is never read as markup."""

from collections.abc import Iterable
from typing import TextIO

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


def path_line(console: Console, label: str, path: str) -> None:
    """Print a path after its label. It is never wrapped, so that it can be copied."""
    line = Text.assemble((label.ljust(_LABEL_WIDTH), "cyan"), printable(path))
    console.print(line, soft_wrap=True)
