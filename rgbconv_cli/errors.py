"""The errors that users see: what is wrong, and how to put it right."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class RgbconvError(Exception):
    """Something that rgbconv was given is wrong. `fix` says how to put it right."""

    exit_status = 1

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(problem, fix)
        self.problem = problem
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.problem}. {self.fix}" if self.fix else self.problem


class InputError(RgbconvError):
    """One input could not be read, convolved or written."""


class UsageError(RgbconvError, ValueError):
    """An option, a kernel or a network is wrong."""

    exit_status = 2


class LimitError(UsageError):
    """The work asked for is past a stated limit."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` in front of any error raised inside."""
    try:
        yield
    except RgbconvError as error:
        raise type(error)(f"{place}: {error.problem}", error.fix) from None


def suggest(name: str, known: Iterable[str], *, listed: int = 24) -> str:
    """Offer the names nearest to a wrong one.

    >>> suggest("paddng", ["padding", "stride"])
    'Did you mean padding?'
    >>> suggest("x", ["padding", "stride"])
    'Choose from padding, stride.'
    """
    from difflib import get_close_matches

    names = list(known)
    if near := get_close_matches(name[:200].lower(), names):
        return f"Did you mean {' or '.join(near)}?"
    more = f" and {len(names) - listed} more" if len(names) > listed else ""
    return f"Choose from {', '.join(names[:listed])}{more}." if names else ""
