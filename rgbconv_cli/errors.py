"""The errors that users see: what is wrong, and how to put it right."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# A second name is offered only if it is nearly as like the wrong name as the best one is.
_NEARLY_AS_ALIKE = 0.85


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

    >>> suggest("paddng", ["padding", "output_padding", "stride"])
    'Did you mean padding?'
    >>> suggest("x", ["padding", "stride"])
    'Choose from padding, stride.'
    """
    from difflib import SequenceMatcher, get_close_matches

    names = list(known)
    wrong_name = name[:200].lower()
    if near := get_close_matches(wrong_name, names):
        best_likeness = SequenceMatcher(None, near[0], wrong_name).ratio()
        near = get_close_matches(wrong_name, near, cutoff=best_likeness * _NEARLY_AS_ALIKE)
        return f"Did you mean {' or '.join(near)}?"
    more = f" and {len(names) - listed} more" if len(names) > listed else ""
    return f"Choose from {', '.join(names[:listed])}{more}." if names else ""
