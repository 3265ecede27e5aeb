"""Blank out what surrounds the numbers: comments, prompts and titles.

They become spaces, so that everything else keeps its line and column for error messages.
"""

import re

from rgbconv_cli.typed_numbers.tokens import DECIMAL, NOT_FINITE

# Chinese and Japanese keyboards type a full-width copy of ASCII, this far above it in Unicode.
_FULL_WIDTH_OFFSET = 0xFEE0
# Web pages and word processors have their own minus signs, spaces and operators.
_PLAIN_CHARACTERS = str.maketrans(
    {chr(code + _FULL_WIDTH_OFFSET): chr(code) for code in range(ord("!"), ord("~") + 1)}
    | dict.fromkeys("−–—‐‑‒", "-")  # noqa: RUF001
    | dict.fromkeys("\xa0\u2009\u202f\u3000", " ")
    | dict.fromkeys("\ufeff\u200b", "")
    | {"·": "*", "⋅": "*", "∗": "*", "⁄": "/", "÷": "/", "\r": "\n"}  # noqa: RUF001
)

# A spreadsheet's #DIV/0! is no comment. Three backticks are the fence of a Markdown code block.
_PYTHON_COMMENT = r"#(?![^\sa-z]{2}).*|```\w*"
_ANY_COMMENT = rf"{_PYTHON_COMMENT}|%.*|//.*|/\*(?s:.*?)(?:\*/|\Z)"
_PROMPTS = re.compile(
    r"(?:\s*+(?:>>>?|(?:In|Out) ?\[\d*\]:|Parameter containing:|\"?sep=.\"?$))*+", re.M
)

_LINE = re.compile(r"\s*+(.*)")
_EMPTY_ROWS = re.compile(r'(?:\n[ ,;"\t]*+(?=\n))++')
_NUMBER = re.compile(rf"[-+]?(?:{DECIMAL}(?:f|/{DECIMAL})?|{NOT_FINITE})")
_CODE = re.compile(r"[=\[{\\]|\w\(|^\W*#")
# "Gaussian, times 1/16" is more than a title: the numbers below it would be wrong without it.
_NAMES_A_FACTOR = re.compile(
    r"(?<![\d/])1 ?/ ?\d++(?!/)|(?i:scale|factor|divi|multipl|times)\D{0,20}\d"
)


def with_plain_characters(text: str) -> str:
    """Replace typographic characters and other systems' line ends with the usual ones."""
    return text.replace("\r\n", "\n").translate(_PLAIN_CHARACTERS)


def blank(text: str) -> str:
    """Replace everything but the line ends with spaces."""
    return "\n".join(" " * len(line) for line in text.split("\n"))


def without_prompts(text: str) -> str:
    """Blank out what a console, a notebook or Excel puts before the numbers."""
    prompts = _PROMPTS.match(text)
    assert prompts
    return blank(prompts[0]) + text[prompts.end() :]


def without_python_comments(text: str) -> str:
    return re.sub(_PYTHON_COMMENT, lambda comment: blank(comment[0]), text)


def without_comments(text: str) -> str:
    """Blank out the comments of Python, MATLAB, LaTeX and C."""
    if not any(mark in text for mark in ("#", "`", "%", "//", "/*")):
        return text
    return re.sub(_ANY_COMMENT, _blank_if_comment, text)


def _blank_if_comment(match: re.Match[str]) -> str:
    """Keep `50%`, `[1, 2] // 4` and a /* that is never closed, so that the grammar refuses them."""
    comment = match[0]
    if comment.startswith("/*") and not comment.endswith("*/"):
        return comment
    if comment.startswith(("%", "//")):
        before = match.string[max(0, match.start() - 2) : match.start()]
        follows_value = re.search(r"[\d\])] ?\Z", before)
        is_in_cell = re.match(r"%[,;\t]", comment)
        if (follows_value or is_in_cell) and not re.search(r"[^\W\d]{2}", comment):
            return comment
    return blank(comment)


def without_titles(text: str) -> str:
    """Blank out the lines of words above the numbers, such as a title or column headings."""
    has_cells = any(separator in text for separator in ",;\t")
    position = 0
    while (line := _LINE.match(text, position)) and _is_title(line[1], has_cells):
        # A spreadsheet saves the empty rows below a title as separators alone.
        empty_rows = _EMPTY_ROWS.match(text, line.end())
        position = empty_rows.end() if empty_rows else line.end()
    return blank(text[:position]) + text[position:]


def _is_title(line: str, has_cells: bool) -> bool:
    """Tell a title from a first row that has a mistake in it."""
    has_words = re.match(r'"?[^\W\d]', line) or re.search(r"[^\W\d]{3}", line)
    if not has_words or _CODE.search(line) or _NAMES_A_FACTOR.search(line):
        return False
    cells = [cell.strip(' "') for cell in re.split(r"[,;\t]", line) if cell.strip(' "')]
    if len(cells) > 1 and len(set(cells)) == 1:  # A row of missing values, such as NA,NA,NA.
        return False
    if any(_NUMBER.fullmatch(cell) for cell in cells):
        return False
    words = " ".join(cells).split()
    numbers = [word for word in words if _NUMBER.fullmatch(word)]
    # Above cells, "Table 1" is a title. Above numbers between spaces, it could be a row.
    return not numbers or (has_cells and len(numbers) == 1 and ";" not in line.rstrip("; "))
