"""Read typed numbers: clean the text, see which language it is in, and hand it to that reader."""

import json
import re

from rgbconv_cli.errors import UsageError
from rgbconv_cli.planning import limits
from rgbconv_cli.typed_numbers import cleaning
from rgbconv_cli.typed_numbers.grammar import parse_text
from rgbconv_cli.typed_numbers.latex import parse_latex
from rgbconv_cli.typed_numbers.matlab import is_matlab_output, parse_matlab_output
from rgbconv_cli.typed_numbers.python_syntax import is_python, parse_python
from rgbconv_cli.typed_numbers.tokens import DECIMAL
from rgbconv_cli.typed_numbers.values import TypedNumbers

# Aligned columns have several spaces before each value.
_SEPARATORS_PER_VALUE = 4


def parse_numbers(text: str, file_name: str = "") -> TypedNumbers:
    """Read the numbers of a text, or raise a UsageError that names the place and the cause.

    >>> numbers = parse_numbers("[1 2 1; 2 4 2] / 16")
    >>> numbers.values.tolist(), numbers.factor
    ([[1.0, 2.0, 1.0], [2.0, 4.0, 2.0]], Fraction(1, 16))
    """
    separators = sum(map(text.count, " \t\r\n,;&[({"))
    limits.check("values and spaces", separators, _SEPARATORS_PER_VALUE * limits.DOCUMENT_VALUES)
    text = cleaning.with_plain_characters(text)
    if r"\begin" in text:
        return parse_latex(cleaning.without_comments(text))

    # A shell passes \n on as two characters.
    text = text.replace(r"\n", "\n")
    code = cleaning.without_prompts(cleaning.without_comments(text))
    if is_matlab_output(code):
        return parse_matlab_output(code)
    code = cleaning.without_titles(code)
    if is_python(code):  # There, % and // are operators and start no comment.
        code = cleaning.without_prompts(cleaning.without_python_comments(text))
        return parse_python(cleaning.without_titles(code))
    return parse_text(code, file_name)


def read_numbers(data: bytes, file_name: str = "") -> TypedNumbers:
    """Read the numbers from the contents of a file."""
    return parse_numbers(decode_text(data), file_name)


def decode_text(data: bytes) -> str:
    """Decode UTF-8, or the UTF-16 that Excel and PowerShell save."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeError:
        raise UsageError("it is not UTF-8 text", "Save it as UTF-8.") from None


def looks_like_numbers(argument: str) -> bool:
    """Say whether an argument is meant as typed numbers, and not as a name or a path.

    It looks only at the text. Check first whether a file of that name exists.

    >>> [looks_like_numbers(text) for text in ("1 2; 3 x", "np.eye(3)", "0.5", "const k = [1]")]
    [True, True, True, True]
    >>> [looks_like_numbers(text) for text in ("3x3", "k[1].json", "my kernel", "2024 a/b.png")]
    [False, False, False, False]
    """
    text = cleaning.with_plain_characters(argument).strip()
    if "\n" in text or r"\begin" in text or text.endswith(").T"):
        return True
    if re.search(r"\.[A-Za-z]\w*$", text[-20:]):  # A file's extension.
        return False
    if not re.search(r"[\s,;:(\[{]|\\n[-+.\d]", text):
        return bool(re.fullmatch(rf"[-+]?{DECIMAL}(?:/{DECIMAL})?", text))
    starts_as_numbers = re.match(r'[-+.,;"\d(\[{\\`#%>$]|/[/*]|[\w.]+\(|(?:In|Out) ?\[', text)
    return bool(starts_as_numbers or re.search(r"= *[-+.\d(\[{]|= *[\w. ]+[(\[]", text[:200]))
