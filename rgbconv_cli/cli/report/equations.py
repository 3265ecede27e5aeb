"""Labelled equations in the terminal. Nothing here needs NumPy."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from rgbconv_cli.records.equation import Equation, formula_lines
from rgbconv_cli.words import printable

_LABEL_GAP = 2
_WIDEST_LABEL = 30  # A longer label gets a line of its own.


def print_equations(console: Console, equations: Sequence[Equation]) -> None:
    """Print each formula after its label. A long one is broken between its terms."""
    labels = [printable(equation.label) for equation in equations]
    indent = min(max(map(cell_len, labels)), _WIDEST_LABEL) + _LABEL_GAP
    text = Text()
    for label, equation in zip(labels, equations, strict=True):
        gap = indent - cell_len(label)
        text.append(label, "cyan")
        text.append(" " * gap if gap >= _LABEL_GAP else "\n" + " " * indent)
        lines = formula_lines(equation.formula, console.width - indent)
        text.append(("\n" + " " * indent).join(lines) + "\n")
    console.print(text, end="", soft_wrap=True)
