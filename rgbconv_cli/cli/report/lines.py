"""Plain lines: JSON for scripts, and notes and errors for people."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable
from math import isfinite
from typing import Any, TextIO

from rgbconv_cli.cli.report.console import Console, styled
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.words import printable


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
    _print_message("note", "yellow", text)


def notes(texts: Iterable[str]) -> None:
    for text in dict.fromkeys(texts):
        note(text)


def failure(text: str) -> None:
    _print_message("error", "red", text)


def error(fault: RgbconvError) -> None:
    failure(fault.problem)
    for line in fault.fix.splitlines():
        # An indented line is a command to copy.
        print(line if line.startswith(" ") else _wrapped(f"  {printable(line)}"), file=sys.stderr)


def _print_message(word: str, colour: str, text: str) -> None:
    label = f"{word}:"
    rest = _wrapped(f"{label} {printable(text)}").removeprefix(label)
    Console(sys.stderr).print(styled(label, f"bold {colour}") + rest, soft_wrap=True)


def _wrapped(line: str) -> str:
    """Wrap a line to the terminal's width. In a log it stays one line, for grep."""
    if not sys.stderr.isatty():
        return line
    width = shutil.get_terminal_size().columns
    return textwrap.fill(
        line, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
