"""Read the numbers of a dump in order, for a caller that knows their shape from elsewhere.

Programs break their lines anywhere, so brackets and line ends mean nothing here.
"""

import re

import numpy as np

from rgbconv_cli.errors import UsageError
from rgbconv_cli.typed_numbers import cleaning
from rgbconv_cli.typed_numbers.tokens import DECIMAL, NOT_FINITE, Tokens
from rgbconv_cli.typed_numbers.values import Doubles

# What NumPy, PyTorch and TensorFlow print around the numbers.
_WRAPPING = re.compile(
    r"array\(|tensor\(|tf\.Tensor\(|shape=\([\d, ]*+\)"
    r"|dtype=[\w.'<>]++|device='[\w:]++'|grad_fn=<\w++>|requires_grad=\w++"
)
# A long text is split piece by piece, since each word takes some 60 bytes as a string.
TEXT_PIECE = re.compile(r"(?s).{1,1000000}\S*+")
_SEPARATORS_TO_SPACES = str.maketrans(dict.fromkeys("[]{}(),;", " "))
_LEADING_NUMBERS = re.compile(rf"(?:\s*+[-+]?+(?:{DECIMAL}|{NOT_FINITE})(?!\S))*+\s*+")


def parse_flat_numbers(text: str) -> Doubles:
    r"""Return all numbers of a text as a 1-D array, or raise a UsageError with the place.

    >>> parse_flat_numbers("tensor([[1.5, nan],\n [3]], device='cuda:0')").tolist()
    [1.5, nan, 3.0]
    """
    text = cleaning.with_plain_characters(text)
    text = cleaning.without_prompts(cleaning.without_comments(text))
    if "(" in text:
        text = _WRAPPING.sub(lambda wrapping: cleaning.blank(wrapping[0]), text)
    text = text.translate(_SEPARATORS_TO_SPACES)
    try:
        pieces = [np.array(piece[0].split(), np.float64) for piece in TEXT_PIECE.finditer(text)]
    except ValueError:
        raise _first_mistake(text) from None
    if "_" in text:  # NumPy would read 1_2 as 12.
        raise _first_mistake(text)
    values = np.concatenate([np.empty(0), *pieces])
    if not values.size:
        raise UsageError("it holds no numbers")
    return values


def _first_mistake(text: str) -> UsageError:
    numbers = _LEADING_NUMBERS.match(text)
    assert numbers
    tokens = Tokens(text, numbers.end())
    if tokens.next.kind == "number":  # Such as the 1 of 1x2.
        tokens.take()
    return tokens.unexpected(numbers.end())
