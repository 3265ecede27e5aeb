"""How a message writes an option: as a flag on the command line, or as an argument in Python.

A message names the option, as in `f"Add {spell('gray', 'luma')}."`, and never writes it out.
The front that the user came through chooses the spelling.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

Spelling = Literal["flags", "python"]

_spelling: ContextVar[Spelling] = ContextVar("spelling", default="flags")


def current_spelling() -> Spelling:
    return _spelling.get()


@contextmanager
def spelled_as(spelling: Spelling) -> Iterator[None]:
    """Use this spelling in every message that this thread makes inside the block."""
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)


def spell(name: str, value: object = None) -> str:
    """Write an option, with a value if one is given. A list is an option that is repeated.

    >>> print(spell("resize"), spell("gray", "luma"), spell("sheet", True), spell("at", (1, 2)))
    --resize --gray luma --sheet --at 1,2
    >>> print(spell("then", ["relu", "max:2"]))
    --then relu --then max:2
    >>> with spelled_as("python"):
    ...     print(spell("resize"), spell("gray", "luma"), spell("then", ["relu", "max:2"]))
    `resize` gray='luma' then=['relu', 'max:2']
    """
    if current_spelling() == "python":
        return f"`{name}`" if value is None else f"{name}={value!r}"
    short_flag = "-o" if name == "output" else flag(name)
    if value is None or value is True:
        return short_flag
    if isinstance(value, list):
        return " ".join(spell(name, item) for item in value)
    if isinstance(value, tuple):
        value = ",".join(map(str, value))
    return f"{short_flag} {value}"


def spell_as_place(name: str) -> str:
    """Write an option as the start of a message about its value, before the colon."""
    return name if current_spelling() == "python" else flag(name)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def command_line(arguments: Iterable[str]) -> str:
    """Join arguments into a line that can be pasted into this system's shell."""
    if os.name != "nt":
        return shlex.join(arguments)
    return " ".join(map(_quoted_for_windows, arguments))


def _quoted_for_windows(argument: str) -> str:
    """cmd and PowerShell both take double quotes, and give a meaning to commas and much else."""
    if re.fullmatch(r"[\w./\\:+-]+", argument):
        return argument
    return '"' + argument.replace('"', '""') + '"'
