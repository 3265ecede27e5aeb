"""Cut a text into numbers, words and symbols, and say where in it an error is."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from rgbconv_cli.errors import UsageError

# ++, *+ and ?+ never give back what they have matched, so that matching takes linear time.
DECIMAL = r"(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?+"
NOT_FINITE = r"(?i:nan|inf(?:inity)?)\b"

_TOKEN = re.compile(
    rf"""[ \t]*+(?:
        (?P<ellipsis> \.\.\.+ | […⋯⋮⋱] )
      | (?P<number>   {DECIMAL} (?:[fF]\b)? (?!\.\.) | {NOT_FINITE} )  # C writes 0.5f.
      | (?P<word>     [^\W\d_]++ )
      | (?P<symbol>   \.[*/'] | << | . )                               # MATLAB writes ./ and .*
      | (?P<end>      \Z )
    )""",
    re.VERBOSE | re.DOTALL,
)
_SPACE = re.compile(r"\s*+")
# What a message quotes: the text up to the next separator.
_PIECE = re.compile(r"[^\s,;\[\]{}]{1,40}|.", re.DOTALL)


class Token(NamedTuple):
    kind: str  # The name of a group in _TOKEN. The end of a line is a symbol.
    text: str
    start: int
    end: int


class Tokens:
    """A position in a text, and the token that stands there."""

    def __init__(self, text: str, position: int = 0) -> None:
        self.text = text
        self.move_to(position)

    def move_to(self, position: int) -> None:
        """Make `next` the first token at or after this position."""
        match = _TOKEN.match(self.text, position)
        assert match and match.lastgroup
        kind = match.lastgroup
        self.position = position
        self.next = Token(kind, match[kind], match.start(kind), match.end())

    def take(self) -> Token:
        """Return the next token, and move past it."""
        token = self.next
        self.move_to(token.end)
        return token

    def accept(self, *texts: str) -> bool:
        """Move past the next token if it is one of these, and say whether it was."""
        if self.next.text not in texts:
            return False
        self.take()
        return True

    def accept_pattern(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Move past several tokens at once, if they match the pattern."""
        match = pattern.match(self.text, self.next.start)
        if match:
            self.move_to(match.end())
        return match

    def skip_line_ends(self) -> None:
        if self.next.text == "\n":
            self.accept_pattern(_SPACE)

    @cached_property
    def is_one_line(self) -> bool:
        return "\n" not in self.text.strip()

    def follows_space(self) -> bool:
        return self.next.start > self.position

    def error(self, problem: str, fix: str = "") -> UsageError:
        """Make an error that points at the next token."""
        return error_at(self.text, self.next.start, problem, fix)

    def unexpected(self, start: int | None = None) -> UsageError:
        """Make the error for a token that the grammar has no use for. Quote from `start` on."""
        if self.next.kind == "ellipsis" or self.text.startswith("..", self.next.end):
            return left_out_error(self.text, self.next.start)
        start = self.next.start if start is None else start
        piece = _PIECE.match(self.text, start)
        if not piece or piece[0] == "\n":
            return self.error("a number is missing")
        if piece[0] in ")]}":
            return self.error(f"the closing bracket {piece[0]} has no opening one")
        if self.next.kind == "number" and start == self.next.start:
            return self.error(f"'{piece[0]}' is outside the brackets", "Move it in, or remove it.")
        fix = "Separate numbers with spaces, and rows with ;"
        return error_at(self.text, start, f"'{piece[0]}' is not a number", fix)


def place_of(text: str, position: int) -> str:
    r"""Name a position as an editor does.

    >>> place_of("1 2\n3 x", 6)
    'line 2, column 3'
    """
    line = text.count("\n", 0, position) + 1
    column = position - text.rfind("\n", 0, position)
    return f"line {line}, column {column}"


def error_at(text: str, position: int, problem: str, fix: str = "") -> UsageError:
    return UsageError(f"{place_of(text, position)}: {problem}", fix)


def left_out_error(text: str, position: int) -> UsageError:
    return error_at(text, position, "part of it is left out (...)", "Print it with array.tolist().")


@contextmanager
def pointing_at(text: str, position: int) -> Iterator[None]:
    """Put this position in front of an error raised inside. It is worked out only on an error."""
    try:
        yield
    except UsageError as error:
        raise type(error)(f"{place_of(text, position)}: {error.problem}", error.fix) from None
