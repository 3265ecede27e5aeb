"""Read what the consoles of MATLAB and Octave print for a wide matrix, or one with pages.

    ans(:,:,1) =

       1.0e-03 *

      Columns 1 through 7

        0.1000    0.2000 ...

Each page is a slice, and the slices come first in the result. A narrow matrix with no pages needs
nothing from this file, because the grammar reads it.
"""

import re
from fractions import Fraction
from itertools import product

import numpy as np

from rgbconv_cli.typed_numbers.rows import read_row, rectangle, refuse_missing_commas
from rgbconv_cli.typed_numbers.tokens import DECIMAL, Tokens, error_at, pointing_at
from rgbconv_cli.typed_numbers.values import Doubles, TypedNumbers, exact_number, reshape, stack

_NAME = re.compile(r"\w+ =")
_SIZE_AND_TYPE = re.compile(r"\d+(?:[×x]\d+)+ [\w ]+ (?:matrix|array|vector)")
_PAGE = re.compile(r"\w*+\(:,:((?:,\d{1,6}){1,2})\) =")
_SCALE = re.compile(rf"({DECIMAL}) +\*")
_COLUMNS = re.compile(r"Columns? (\d{1,9})(?: (?:through|and) (\d{1,9}))?:?")
_MARK = re.compile(r"\(:,:,\d|Columns? 1\b(?: through| and|:? *\n)| (?:matrix|vector)\n")


def is_matlab_output(text: str) -> bool:
    """Say whether the text has a console's headings for pages, columns or the type."""
    has_word = any(word in text for word in ("(:,:,", "Column", "matrix\n", "vector\n"))
    return has_word and bool(_MARK.search(text)) and bool(re.match(r"\s*(?:\S+ =|Column)", text))


def parse_matlab_output(text: str) -> TypedNumbers:
    """Read the pages, and check that none is missing between them."""
    tokens = Tokens(text)
    tokens.skip_line_ends()
    _accept_line(tokens, _NAME)
    _accept_line(tokens, _SIZE_AND_TYPE)
    start = tokens.next.start
    pages = []
    page_indices = []
    while heading := _accept_line(tokens, _PAGE):
        # MATLAB's last index changes slowest, so it becomes the first axis.
        page_indices.append(tuple(map(int, reversed(heading[1].split(",")[1:]))))
        pages.append(_read_page(tokens))
    if not pages:
        pages.append(_read_page(tokens))
    if tokens.next.kind != "end":
        raise tokens.unexpected()
    if len(pages) == 1:
        return pages[0]

    counts = page_indices[-1]
    expected = product(*(range(1, count + 1) for count in counts))
    if any(index != next(expected, None) for index in page_indices):
        raise error_at(text, start, "a page is missing, or the pages are out of order")
    with pointing_at(text, start):
        return reshape(stack(pages), (*counts, *pages[0].values.shape))


def _accept_line(tokens: Tokens, pattern: re.Pattern[str]) -> re.Match[str] | None:
    match = tokens.accept_pattern(pattern)
    tokens.skip_line_ends()
    return match


def _read_page(tokens: Tokens) -> TypedNumbers:
    factor = Fraction(1)
    if scale := _accept_line(tokens, _SCALE):
        with pointing_at(tokens.text, scale.start()):
            factor = exact_number(scale[1])
    blocks: list[Doubles] = []
    columns_read = 0
    while heading := _accept_line(tokens, _COLUMNS):
        block = _read_block(tokens)
        height, width = block.shape
        stated = (int(heading[1]), int(heading[2] or heading[1]))
        if stated != (columns_read + 1, columns_read + width):
            raise error_at(tokens.text, heading.start(), "some columns are missing here")
        if blocks and height != len(blocks[0]):
            problem = f"these columns have {height} rows, but the first have {len(blocks[0])}"
            raise error_at(tokens.text, heading.start(), problem)
        blocks.append(block)
        columns_read += width
    if len(blocks) == 1:  # MATLAB names the columns only if they need several blocks.
        raise tokens.error(f"the columns after column {columns_read} are missing")
    return TypedNumbers(np.hstack(blocks) if blocks else _read_block(tokens), factor)


def _read_block(tokens: Tokens) -> Doubles:
    """Read the rows up to the next heading."""
    rows = []
    while tokens.next.kind == "number" or tokens.next.text in ("+", "-"):
        rows.append(read_row(tokens))
        tokens.skip_line_ends()
    if not rows:
        raise tokens.unexpected()
    refuse_missing_commas(tokens.text, rows)
    return rectangle(tokens.text, rows)
