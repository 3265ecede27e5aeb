"""Labelled equations in the terminal. Nothing here needs NumPy."""

from collections.abc import Sequence

from rich.cells import cell_len

from rgbconv_cli.cli.report.console import Console, styled
from rgbconv_cli.records.equation import Equation, formula_lines
from rgbconv_cli.words import printable

_LABEL_GAP = 2
_WIDEST_LABEL = 30  # A longer label gets a line of its own.


def print_equations(console: Console, equations: Sequence[Equation]) -> None:
    """Print each formula after its label. A long one is broken between its terms."""
    labels = [printable(equation.label) for equation in equations]
    indent = min(max(map(cell_len, labels)), _WIDEST_LABEL) + _LABEL_GAP
    next_line = "\n" + " " * indent
    for label, equation in zip(labels, equations, strict=True):
        gap = indent - cell_len(label)
        start = styled(label, "cyan") + (" " * gap if gap >= _LABEL_GAP else next_line)
        lines = formula_lines(equation.formula, console.width - indent)
        console.print(start + next_line.join(lines), soft_wrap=True)
