"""Users' text and matrices as CSV, plain text, Markdown and LaTeX. Nothing here needs NumPy."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal

from rgbconv_cli.words import printable

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # A spreadsheet would run such a cell.

_MOST_COLUMNS_IN_BMATRIX = 10  # This is a limit of amsmath.
_LATEX_SPELLINGS = {
    **{letter: "\\" + letter for letter in "#$%&_{}"},
    **{letter: "{" + letter + "}" for letter in "[]*"},  # After \\ they would be its options.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': "''",
    "×": r"\ensuremath{\times}",
    "→": r"\ensuremath{\rightarrow}",
    "−": r"\ensuremath{-}",
    "±": r"\ensuremath{\pm}",
    "·": r"\ensuremath{\cdot}",
    "°": r"\ensuremath{^\circ}",
    "σ": r"\ensuremath{\sigma}",
    "…": r"\ldots{}",
    "ß": r"\ss{}",
}
# Unicode's combining accents: grave, acute, circumflex, tilde, diaeresis, ring, caron and cedilla.
_LATEX_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True)
)
_LATEX_NOT_FINITE = {"nan": r"\mathrm{NaN}", "inf": r"\infty", "-inf": r"-\infty"}


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from running a cell as a formula. The csv module does the quoting.

    >>> spreadsheet_text("=1+1"), spreadsheet_text("edges")
    ("'=1+1", 'edges')
    """
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text


def markdown_text(text: str) -> str:
    r"""Escape a text so that Markdown shows it as it is, in a line or in a table's cell.

    >>> print(markdown_text("a|b <i>*c*"))
    a\|b \<i\>\*c\*
    """
    return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", printable(text))


def latex_text(text: str) -> str:
    r"""Escape a text for LaTeX. A letter that plain pdflatex lacks is written as its code.

    >>> print(latex_text("50% of é_猫"))
    50\% of \'{e}\_U+732B
    """
    return "".join(map(_latex_letter, unicodedata.normalize("NFC", printable(text))))


def _latex_letter(letter: str) -> str:
    if letter in _LATEX_SPELLINGS or letter.isascii():
        return _LATEX_SPELLINGS.get(letter, letter)
    parts = unicodedata.normalize("NFD", letter)
    base, accent = parts[0], parts[1:]
    if base.isascii() and accent in _LATEX_ACCENTS:
        return f"\\{_LATEX_ACCENTS[accent]}{{{base}}}"
    return f"U+{ord(letter):04X}"


def latex_number(number: str) -> str:
    """Spell a number for a formula, where 1e-05 would show as 1e − 05.

    >>> latex_number("1e-05"), latex_number("-2.5")
    ('0.00001', '-2.5')
    """
    if re.fullmatch(r"-?[\d.]+e[-+]?\d+", number):
        return format(Decimal(number), "f")
    return _LATEX_NOT_FINITE.get(number, number)


class MatrixLayout:
    """How a format writes a matrix, a row at a time. This base class gives plain text."""

    separator = " "

    def heading(self, text: str) -> str:
        """Write a title. Here it is a comment, which `numpy.loadtxt` passes over."""
        return f"# {printable(text)}\n"

    def opening(self, columns: int) -> str:
        return ""

    def row(self, cells: Iterable[str]) -> str:
        return self.separator.join(cells) + "\n"

    def closing(self, columns: int) -> str:
        return ""

    def matrix(self, rows: Sequence[Sequence[str]]) -> str:
        """Write a whole matrix whose numbers are spelled already."""
        columns = len(rows[0])
        return self.opening(columns) + "".join(map(self.row, rows)) + self.closing(columns)


class _CsvLayout(MatrixLayout):
    separator = ","

    def heading(self, text: str) -> str:
        """Write a comment that stays one cell, so that no part of it can start a formula."""
        return super().heading(re.sub(r'[,;"] ?', " ", text))


class _MarkdownLayout(MatrixLayout):
    def heading(self, text: str) -> str:
        return f"**{markdown_text(text.strip())}**\n\n"

    def opening(self, columns: int) -> str:
        """Write an empty header, without which Markdown sees no table."""
        return "|" + "   |" * columns + "\n|" + "--:|" * columns + "\n"

    def row(self, cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |\n"


class _LatexLayout(MatrixLayout):
    def heading(self, text: str) -> str:
        return latex_text(text) + "\n"

    def opening(self, columns: int) -> str:
        return f"\\[\n{_latex_environment(columns)[0]}\n"

    def row(self, cells: Iterable[str]) -> str:
        return " & ".join(map(latex_number, cells)) + " \\\\\n"

    def closing(self, columns: int) -> str:
        return f"{_latex_environment(columns)[1]}\n\\]\n"


def _latex_environment(columns: int) -> tuple[str, str]:
    """Return what stands before and after the rows of a matrix."""
    if columns <= _MOST_COLUMNS_IN_BMATRIX:
        return r"\begin{bmatrix}", r"\end{bmatrix}"
    return r"\left[\begin{array}{" + "r" * columns + "}", r"\end{array}\right]"


MATRIX_LAYOUTS = {
    "csv": _CsvLayout(),
    "txt": MatrixLayout(),
    "md": _MarkdownLayout(),
    "tex": _LatexLayout(),
}
