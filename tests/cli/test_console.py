"""Colours, wrapping, and which reports load rich."""

import io
import subprocess
import sys

import pytest

from rgbconv_cli.cli.report.console import Console, print_facts

from support import noise, save_image, save_json


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "variables", "expected"),
    [
        (Terminal, {}, "\x1b[31m\x1b[1m[red]no\x1b[0m\n"),
        (Terminal, {"NO_COLOR": "1"}, "[red]no\n"),
        (Terminal, {"TERM": "dumb"}, "[red]no\n"),
        (io.StringIO, {}, "[red]no\n"),
        (io.StringIO, {"FORCE_COLOR": "1"}, "\x1b[31m\x1b[1m[red]no\x1b[0m\n"),
    ],
)
def test_only_a_terminal_gets_colours(monkeypatch, stream, variables, expected):
    for name, value in {"TERM": "xterm", **variables}.items():
        monkeypatch.setenv(name, value)
    console = Console(stream())
    console.print("[red]no", style="bold red")
    assert console.file.getvalue() == expected


def test_a_long_fact_is_wrapped_in_its_column_and_no_flag_is_cut(monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    console = Console(io.StringIO())
    print_facts(console, [("Sum", "it is 9, so add --channel-order bgr"), ("Padding", "x" * 25)])
    assert console.file.getvalue().splitlines() == [
        "Sum      it is 9, so add",
        "         --channel-order bgr",
        "Padding  " + "x" * 21,
        "         xxxx",
    ]


def test_wide_letters_keep_the_columns_in_line(rgbconv):
    save_json("k.json", {"weights": [[[[1]]], [[[2]]]], "labels": ["猫猫猫", "dog"]})
    lines = rgbconv("apply", save_image("a.png", noise(9, 9)), "-k", "k.json").out.splitlines()
    cat, dog = (next(line for line in lines if label in line) for label in ("猫", "dog"))
    assert cat.startswith("  0  猫猫猫  ") and dog.startswith("  1  dog     ")
    assert len(cat) + 3 == len(dog)


@pytest.mark.parametrize(
    ("command", "has_table"),
    [
        ("apply a.png -k green", False),
        ("apply a.png -k sharpen", False),
        ("shapes --filters 8", False),
        ("shapes --filters 8,16", True),
    ],
)
def test_only_a_table_loads_rich(command, has_table):
    save_image("a.png", noise(9, 9, 3))
    script = "import sys, rgbconv_cli.cli.main as cli; cli.run(sys.argv[1:]); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script, *command.split()], text=True)
    assert "Parameters" in printed or "Params" in printed
    assert ("rich.console" in printed.split()) == has_table
