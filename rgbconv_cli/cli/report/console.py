"""What reports are printed on. Users' text is never read as markup.

Loading rich takes an eighth of an everyday job's time. So sentences and lists of facts are printed
through typer, and rich is loaded only by a report that has a table or a picture for it to draw.
"""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

import typer

from rgbconv_cli.words import printable

if TYPE_CHECKING:
    import rich.console

_LABEL_WIDTH = 12  # It lines a path up with the facts above it.
_GAP_AFTER_NAMES = 2


class Console:
    """A stream with a width, and with colours if it is a terminal."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self.file = stream or sys.stdout
        self.width = shutil.get_terminal_size().columns
        is_terminal = self.file.isatty() and os.environ.get("TERM") != "dumb"
        wants_colour = is_terminal or os.environ.get("FORCE_COLOR")
        self.has_colour = bool(wants_colour) and not os.environ.get("NO_COLOR")

    def print(
        self, text: "rich.console.RenderableType" = "", style: str = "", *, soft_wrap: bool = False
    ) -> None:
        """Print a text, or anything that rich draws. With `soft_wrap`, no line is broken."""
        if not isinstance(text, str):
            self.rich.print(text, soft_wrap=soft_wrap)
            return
        if not soft_wrap:
            text = "\n".join(wrapped(line, self.width) for line in text.split("\n"))
        typer.echo(styled(text, style), self.file, color=self.has_colour)

    @cached_property
    def rich(self) -> "rich.console.Console":
        """rich's own console for the same stream."""
        from rgbconv_cli.cli.report.tables import RichConsole

        return RichConsole(file=self.file, markup=False, emoji=False, highlight=False)


def styled(text: str, style: str) -> str:
    """Add the terminal's codes for a style such as "dim", "cyan" or "bold red"."""
    words = style.split()
    if not words or not text:
        return text
    colour = next((word for word in words if word not in ("bold", "dim")), None)
    return typer.style(text, colour, bold="bold" in words or None, dim="dim" in words or None)


def wrapped(line: str, width: int) -> str:
    """Break a long line at its spaces. A flag is not broken at its hyphens."""
    return textwrap.fill(line, max(width, 1), break_on_hyphens=False)


def heading(console: Console, title: str, description: str = "") -> None:
    """Print a report's title, its description if it has one, and an empty line."""
    console.print(printable(title), style="bold", soft_wrap=True)
    if description:
        console.print(printable(" ".join(description.split())), style="dim")
    console.print()


def print_facts(console: Console, rows: Iterable[tuple[str, str]]) -> None:
    """Print names and their texts in two columns."""
    rows = list(rows)
    indent = max((len(name) for name, _ in rows), default=0) + _GAP_AFTER_NAMES
    for name, text in rows:
        lines = wrapped(printable(text), console.width - indent).replace("\n", "\n" + " " * indent)
        console.print(styled(name.ljust(indent), "cyan") + lines, soft_wrap=True)


def path_line(console: Console, label: str, path: str) -> None:
    """Print a path after its label. It is never wrapped, so that it can be copied."""
    console.print(styled(label.ljust(_LABEL_WIDTH), "cyan") + printable(path), soft_wrap=True)
