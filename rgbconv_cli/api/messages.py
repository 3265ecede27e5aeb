"""Messages are written for the command line. Here their flags become Python arguments."""

import re
from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import ParamSpec, TypeVar

from rgbconv_cli.errors import RgbconvError, UsageError
from rgbconv_cli.options.kinds import SWITCH
from rgbconv_cli.options.request import OPTIONS
from rgbconv_cli.spelling import flag, spelled_as

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_NAMES = {flag(name): name for name in OPTIONS} | {"-o": "output"}
# A flag that stands as a word of its own, unlike one inside a file's name; then perhaps a value.
_FLAG = re.compile(
    rf"(?<![^\s(])({'|'.join(_NAMES)})(?![\w/-]|\.\w)(?: ((?!--)[^\s;]*[^\s;:.,)]))?"
)


def in_python(message: str) -> str:
    """
    >>> in_python("Add --gray luma, or --sheet. --stride: found 0 in my--sheet.png")
    "Add gray='luma', or sheet=True. stride: found 0 in my--sheet.png"
    """

    def argument(match: re.Match[str]) -> str:
        name, word = _NAMES[match[1]], match[2] or ""
        kind = OPTIONS[name].kind
        if word[:1].isdigit() or word.isupper():
            return f"{name}={word}"
        is_path = kind is not SWITCH and bool(set(word) & set("./\\"))
        if word in kind.choices or (name, word) == ("layer", "all") or is_path:
            return f"{name}={word!r}"
        if message.startswith(":", match.end(1)):  # It is the place of the fault.
            return name
        return f"{name}={'True' if kind is SWITCH else ''} {word}".rstrip()

    return _FLAG.sub(argument, message)


def speaks_python(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        try:
            with spelled_as("python"):
                return function(*args, **kwargs)
        except RgbconvError as error:
            raise type(error)(in_python(error.problem), in_python(error.fix)) from None
        except TypeError:
            try:
                signature(function).bind(*args, **kwargs)
            except TypeError as misfit:
                raise UsageError(f"{function.__name__}(): {misfit}") from None
            raise

    return call
