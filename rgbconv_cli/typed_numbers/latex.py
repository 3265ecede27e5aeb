r"""Read a matrix in LaTeX.

    formula = [name "="] [["-"] | number [times]] "\begin" rows "\end" [(times | "/") number]
    rows    = number {"&" number} {"\\" number {"&" number}}
    number  = ["+" | "-"] (decimal ["/" decimal] | [digits] "\frac" "{" number "}" "{" number "}")

Commands that change only the look, such as \displaystyle and \left[, are passed over.
"""

import re
from collections import deque
from fractions import Fraction

from rgbconv_cli.errors import UsageError
from rgbconv_cli.typed_numbers.rows import EMPTY_CELL_FIX, Row, rectangle
from rgbconv_cli.typed_numbers.tables import refuse_thousands
from rgbconv_cli.typed_numbers.tokens import DECIMAL, Token, error_at, left_out_error, pointing_at
from rgbconv_cli.typed_numbers.values import TypedNumbers, bounded, exact_number, reciprocal

_MATRIX = r"(?:[pbBvV]?(?:small)?matrix\*?|array|tabular)"
_BEGIN = rf"\\begin\s*\{{{_MATRIX}\}}(?:\s*\[[lcr]\]|\s*\{{[lcr| ]+\}})?"
_DECIMAL = rf"[0-9]++(?:,|\{{,\}})[0-9]++|{DECIMAL}"
_ARGUMENT = rf"\s*+(?:[0-9]|\{{\s*+[-+]?\s*+(?:{_DECIMAL})\s*+\}})"
_TOKEN = re.compile(
    rf"""
        (?P<begin>    {_BEGIN} )
      | (?P<end>      \\end\s*\{{{_MATRIX}\}} )
      | (?P<row_end>  \\\\ (?:\[[\d.]+[a-z]+\])? | \\cr\b )
      | (?P<fraction> \\[dtc]?frac (?P<above>{_ARGUMENT}) (?P<below>{_ARGUMENT}) )
      | (?P<decimal>  {_DECIMAL} )
      | (?P<times>    \\(?:cdot|times|ast)(?![a-z]) | [*×] )
      | (?P<slash>    / | \\over(?![a-z]) | \\div(?![a-z]) )
      | (?P<ellipsis> \\[lcvd]?dots | \.\.\. )
      | (?P<look>     [\s{{}}$~]+ | \\[ ,;:!\[\]()\n] | \\[hv]?phantom\s*\{{[^{{}}]*\}}
                    | \\(?:left|right|[bB]igg?[lr]?)\s*(?:[\[\]().|]|\\[{{}}])
                    | \\(?:begin|end)\s*\{{(?:equation|displaymath|align)\*?\}}
                    | \\(?:(?:display|text|script)style|q?quad|hline)(?![a-z])
                    | \\(?:mathbf|mathrm|textbf)(?![a-z]) )
      | (?P<other>    \\?[A-Za-z]+ | . )
    """,
    re.VERBOSE,
)
# What may stand before the equals sign: a name such as \mathbf{G}_x, and no factor.
_NAME = re.compile(r"(?:[\s{$]|\\displaystyle|\\\[)*+(?![-\d])(?:(?!frac)[^=/])++=")


def parse_latex(text: str) -> TypedNumbers:
    """Read the one matrix of a formula, with its factor."""
    formula = _Formula(text, _formula_start(text))
    factor = formula.leading_factor()
    rows = formula.rows()
    factor *= formula.trailing_factor()
    if len(rows) > 1 and len(rows[0].cells) == 1 and all("," in row.cells[0] for row in rows):
        problem = "the commas are ambiguous: they may be decimal commas, or separate numbers"
        raise error_at(text, rows[0].start, problem, "Write decimals with a point, and & between.")
    refuse_thousands(text, rows)
    rows = [row._replace(cells=[cell.replace(",", ".") for cell in row.cells]) for row in rows]
    return TypedNumbers(rectangle(text, rows), bounded(factor))


def _formula_start(text: str) -> int:
    """Return the position after the name, and after the plain text that Wikipedia copies first."""
    start = 0
    plain_text, marker, _ = text.partition(r"{\displaystyle")
    if marker and "\\" not in plain_text and re.search(r"[\])]", plain_text):
        start = len(plain_text)
    matrix = re.search(_BEGIN, text)
    name = _NAME.match(text, start, matrix.start()) if matrix else None
    return name.end() if name else start


class _Formula:
    """The tokens of a formula that are still to be read."""

    def __init__(self, text: str, start: int) -> None:
        self.text = text
        self.tokens = deque(
            Token(match.lastgroup or "", match[0], match.start(), match.end())
            for match in _TOKEN.finditer(text, start)
            if match.lastgroup != "look"
        )
        self.tokens.append(Token("no_more", "", len(text), len(text)))

    def leading_factor(self) -> Fraction:
        self._accept("(")
        factor = Fraction(-1 if self._sign() == "-" else 1)
        if self.tokens[0].kind in ("decimal", "fraction"):
            factor *= self._factor()
            self._accept(")")
            self._accept("times")
        self._accept("[", "(")
        return factor

    def trailing_factor(self) -> Fraction:
        self._accept("]", ")")
        factor = Fraction(1)
        start = self.tokens[0].start
        if self._accept("slash"):
            divisor = self._factor()
            with pointing_at(self.text, start):
                factor = reciprocal(divisor)
        elif self._accept("times") or self.tokens[0].kind == "fraction":
            factor = self._factor()
        self._accept(".", ",")  # The formula may end a sentence.
        if self.tokens[0].kind != "no_more":
            raise self._unexpected()
        return factor

    def rows(self) -> list[Row]:
        if not self._accept("begin"):
            raise self._unexpected()
        rows: list[Row] = []
        while not rows or not self._accept("end"):
            start = self.tokens[0].start
            cells = [self._number()]
            while self._accept("&"):
                cells.append(self._number())
            rows.append(Row(cells, self.text[start : self.tokens[0].start], start))
            if not self._accept("row_end") and self.tokens[0].kind != "end":
                raise self._unexpected()
        return rows

    def _accept(self, *kinds_or_symbols: str) -> bool:
        token = self.tokens[0]
        is_symbol = token.kind == "other" and len(token.text) == 1
        if (token.text if is_symbol else token.kind) not in kinds_or_symbols:
            return False
        self.tokens.popleft()
        return True

    def _sign(self) -> str:
        if self._accept("-"):
            return "-"
        self._accept("+")
        return ""

    def _factor(self) -> Fraction:
        start = self.tokens[0].start
        numerator, _, denominator = self._number().replace(",", ".").partition("/")
        with pointing_at(self.text, start):
            return exact_number(numerator) * reciprocal(exact_number(denominator or "1"))

    def _number(self) -> str:
        """Read a number, and return it spelled as a cell: -0,5 or 3/2."""
        sign = self._sign()
        token = self.tokens[0]
        if token.text == "&" or token.kind in ("row_end", "end"):
            raise error_at(self.text, token.start, "a cell is empty", EMPTY_CELL_FIX)
        if token.kind not in ("decimal", "fraction"):
            raise self._unexpected()
        self.tokens.popleft()
        if token.kind == "fraction":
            value = self._fraction(token)
        elif token.text.isdigit() and self.tokens[0].kind == "fraction":
            value = self._mixed_number(token, self.tokens.popleft())
        elif self._accept("slash"):
            if self.tokens[0].kind != "decimal":
                raise self._unexpected()
            value = self._quotient(token.text, self.tokens.popleft().text, token.start)
        else:
            return sign + token.text.replace("{,}", ",")
        return str(-value if sign else value)

    def _mixed_number(self, whole: Token, fraction: Token) -> Fraction:
        r"""Read 1\frac{1}{2} as one and a half. Any other fraction after a number is in doubt."""
        part = self._fraction(fraction)
        if not 0 < part < 1:
            problem = "a number before this fraction is ambiguous: it may be added or multiplied"
            raise error_at(self.text, whole.start, problem, "Write one fraction.")
        return self._quotient(whole.text, "1", whole.start) + part

    def _fraction(self, token: Token) -> Fraction:
        match = _TOKEN.match(token.text)
        assert match
        return self._quotient(match["above"], match["below"], token.start)

    def _quotient(self, above: str, below: str, start: int) -> Fraction:
        with pointing_at(self.text, start):
            numerator, denominator = (
                exact_number(re.sub(r"[\s{}]", "", part).replace(",", "."))
                for part in (above, below)
            )
            return bounded(numerator * reciprocal(denominator))

    def _unexpected(self) -> UsageError:
        token = self.tokens[0]
        if token.kind == "ellipsis":
            return left_out_error(self.text, token.start)
        if token.kind == "no_more":
            problem = r"the matrix is not closed with \end"
        elif token.kind == "begin":
            problem = "a second matrix starts here, and only one can be read"
        elif token.kind in ("decimal", "fraction"):
            problem = f"'{token.text[:40]}' follows a number or the matrix with nothing between"
        else:
            problem = f"'{token.text[:40]}' is not a number"
        return error_at(self.text, token.start, problem)
