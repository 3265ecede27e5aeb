"""A worked solution as Markdown or LaTeX, to paste into a larger document."""

import re
from itertools import zip_longest

from rgbconv_cli.markup import latex_text, markdown_text
from rgbconv_cli.records.equation import Equation, formula_lines
from rgbconv_cli.records.worksheet import (
    Equations,
    Grid,
    Grids,
    Heading,
    Paragraph,
    Shares,
    TooLarge,
    Worksheet,
    WorksheetPart,
)

_LINE_LENGTH = 80  # Characters in a line of the file.
_GRID_GAP = "    "
# A line of LaTeX's article class has room for 69 digits. A matrix needs some for its brackets,
# and two for the space around each column.
_DIGITS_ACROSS_A_PAGE = 64
_DIGITS_BETWEEN_COLUMNS = 2
_ROWS_DOWN_A_PAGE = 40

_LATEX_SIGNS = {
    " × ": r" \times ",
    "×": r"{\times}",  # The braces keep a product tight, and on one line.
    ", ": r",\allowbreak ",
    "…": r"\cdots",
    "√": r"\surd",
    "²": "^2",
}


def worksheet_markdown(worksheet: Worksheet) -> str:
    """Write a worked solution as plain Markdown, which needs no extension for formulas."""
    parts = [Paragraph(worksheet.introduction), *worksheet.parts]
    blocks = [f"### {markdown_text(worksheet.title)}", *map(_markdown_part, parts)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _markdown_part(part: WorksheetPart) -> str:
    match part:
        case Heading():
            return f"#### {markdown_text(part.text)}"
        case Paragraph() | TooLarge():
            return markdown_text(part.text)
        case Grids():
            name = f"{_bold(part.channel)}\n\n" if part.channel else ""
            return f"{name}```text\n{_grids_as_text(part)}\n```"
        case Equations():
            # A formula stays on one line of the file, since a line that starts with a sign would
            # start a list. The reader's program wraps it.
            return "\n".join(f"- {_bold(label)}: {formula}" for label, formula in part.equations)
        case Shares():
            return ""


def _bold(text: str) -> str:
    return f"**{markdown_text(text.strip())}**"


def _grids_as_text(part: Grids) -> str:
    """Put matrices side by side, or one below the other if a line has no room for that."""
    columns = [[grid.title, *grid.lines()] for grid in part.grids]
    widths = [max(map(len, column)) for column in columns]
    if sum(widths) + len(_GRID_GAP) * (len(columns) - 1) > _LINE_LENGTH:
        return "\n\n".join("\n".join(column) for column in columns)
    return "\n".join(
        _GRID_GAP.join(map(str.ljust, row, widths)).rstrip()
        for row in zip_longest(*columns, fillvalue="")
    )


def worksheet_latex(worksheet: Worksheet) -> str:
    """Write a worked solution for the body of a LaTeX document. It needs no package.

    Formulas and matrices stand in running text, so LaTeX breaks them to the width of any page.
    """
    parts = [Heading(worksheet.title), Paragraph(worksheet.introduction), *worksheet.parts]
    start = r"\begingroup\raggedright\setlength{\parskip}{1ex}\setlength{\lineskip}{1ex}"
    return "\n\n".join([start, *filter(None, map(_latex_part, parts)), r"\endgroup"]) + "\n"


def _latex_part(part: WorksheetPart) -> str:
    match part:
        case Heading():
            return rf"\medskip\textbf{{{latex_text(part.text)}}}\par\nopagebreak"
        case Paragraph() | TooLarge():
            return latex_text(part.text)
        case Grids():
            if not all(map(_fits_on_a_page, part.grids)):
                return _latex_part(TooLarge())
            return "\\quad\n".join(map(_latex_grid, part.titled()))
        case Equations():
            return "\n\n".join(map(_latex_equation, part.equations))
        case Shares():
            return ""


def _fits_on_a_page(grid: Grid) -> bool:
    columns = zip(*grid.cells, strict=True)
    width = sum(max(map(len, column)) + _DIGITS_BETWEEN_COLUMNS for column in columns)
    return width <= _DIGITS_ACROSS_A_PAGE and len(grid.cells) <= _ROWS_DOWN_A_PAGE


def _latex_grid(grid: Grid) -> str:
    rows = " \\\\\n".join("  " + " & ".join(map(latex_formula, row)) for row in grid.cells)
    alignment = "r" * len(grid.cells[0])
    return (
        f"\\begin{{tabular}}[t]{{@{{}}c@{{}}}}{{}}{latex_text(grid.title)}\\\\[0.5ex]\n"
        f"$\\left[\\begin{{array}}{{{alignment}}}\n{rows}\n\\end{{array}}\\right]$\\end{{tabular}}"
    )


def _latex_equation(equation: Equation) -> str:
    lines = formula_lines(equation.formula, _LINE_LENGTH // 2)  # The commands make them longer.
    formula = latex_formula(" \n  ".join(lines))
    return f"\\hangindent=2em {latex_text(equation.label)}:\n${formula}$"


def latex_formula(formula: str) -> str:
    r"""Write a formula for LaTeX's math mode.

    >>> print(latex_formula("relu(2×(-3e-09))"))
    \mathrm{relu}(2{\times}(-3{\cdot}10^{-9}))
    """
    formula = re.sub(r"\b[a-z]\w+", lambda name: rf"\mathrm{{{name[0]}}}", formula)
    formula = re.sub(
        r"(?<=\d)e([-+]\d+)", lambda power: rf"{{\cdot}}10^{{{int(power[1])}}}", formula
    )
    formula = formula.replace("_", r"\_")
    for sign, command in _LATEX_SIGNS.items():
        formula = formula.replace(sign, command)
    return formula
