"""Plain lines: JSON for scripts, and notes and errors for people. None of it needs rich."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable
from math import isfinite
from typing import Any, TextIO

from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.words import printable

_RED, _YELLOW = "31", "33"  # The terminal's codes.


def print_json(record: dict[str, Any], stream: TextIO | None = None) -> None:
    """Print a record as one line of JSON."""
    try:
        line = json.dumps(record, allow_nan=False)
    except ValueError:
        line = json.dumps(_finite(record))
    stream = stream or sys.stdout
    stream.write(line + "\n")
    stream.flush()


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not isfinite(value) else value


def note(text: str) -> None:
    _print_message("note", _YELLOW, text)


def notes(texts: Iterable[str]) -> None:
    for text in dict.fromkeys(texts):
        note(text)


def failure(text: str) -> None:
    _print_message("error", _RED, text)


def error(fault: RgbconvError) -> None:
    failure(fault.problem)
    for line in fault.fix.splitlines():
        # An indented line is a command to copy.
        print(line if line.startswith(" ") else _wrapped(f"  {printable(line)}"), file=sys.stderr)


def _print_message(word: str, colour: str, text: str) -> None:
    line = _wrapped(f"{word}: {printable(text)}")
    if sys.stderr.isatty() and _wants_colour():
        line = f"\x1b[1;{colour}m{word}:\x1b[0m{line[len(word) + 1 :]}"
    print(line, file=sys.stderr, flush=True)


def _wants_colour() -> bool:
    from rich.console import Console

    console = Console(stderr=True)
    return bool(console.color_system) and not (console.no_color or console.legacy_windows)


def _wrapped(line: str) -> str:
    """Wrap a line to the terminal's width. In a log it stays one line, for grep."""
    if not sys.stderr.isatty():
        return line
    width = shutil.get_terminal_size().columns
    return textwrap.fill(
        line, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
