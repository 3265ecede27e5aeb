"""The command `rgbconv diagnose`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

from rgbconv_cli.cli.declare import Help, Image, declare
from rgbconv_cli.cli.report import lines
from rgbconv_cli.cli.report.console import Console
from rgbconv_cli.options import commands
from rgbconv_cli.options.request import Request
from rgbconv_cli.words import printable


def diagnose(request: Request, image: Image) -> None:
    """Find out why another program gives different numbers.

    Save that program's input tensor, and give it as --observed. With a kernel or a network, you can also give its feature maps or logits. The exit status is 1 if no cause is found.
    """  # noqa: E501
    from rgbconv_cli.diagnosis.diagnose import diagnose as find_cause
    from rgbconv_cli.images.read.sources import source_named

    with _showing_progress() as progress:
        diagnosis = find_cause(source_named(image), request, progress=progress)
    lines.notes(diagnosis.notes)
    stream = sys.stderr if diagnosis.outputs == ("-",) else sys.stdout
    if request.reporting.json:
        lines.print_json(diagnosis.as_dict(), stream)
    else:
        from rgbconv_cli.cli.report.diagnosis import print_diagnosis

        print_diagnosis(Console(stream), diagnosis, request)
    has_passed = diagnosis.agrees if request.question.check else diagnosis.match
    raise typer.Exit(0 if has_passed else 1)


@contextmanager
def _showing_progress() -> Iterator[Callable[[str], object]]:
    """Give a function that shows a line of progress, if there is a terminal to show it in."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.text import Text

    with Console(sys.stderr).rich.status("Searching") as status:
        yield lambda words: status.update(Text(f"Searching: {printable(words)}"))


def register(app: typer.Typer) -> None:
    help = Help(
        common=(
            *("observed", "check", "output", "json"),
            *("kernel", "network", "weights", "layer", "padding"),
        ),
        further=("stride", "dtype", "tolerance", "resize"),
        examples=(
            "diagnose photo.jpg --observed input.npy",
            "diagnose photo.jpg -k red.json --observed out.bin -o diff.png",
            "diagnose photo.jpg --network net.onnx --observed y.txt --check",
            "diagnose photo.jpg --network model.onnx --observed layers.npz",
        ),
        texts={
            "filters": "Use only the first N filters of the kernel.",
            "layer": "The layer that the observed numbers come from, or input.",
            "dtype": "The type of raw or hex values, such as int8 or float16, if it is in doubt.",
            "round": "How the other program should round to --dtype: even, half-up, half-away, "
            "floor or trunc.",
            "overflow": "What it should do with a value that does not fit: saturate or wrap.",
            "output": "Draw both results and their difference.",
        },
    )
    declare(app, "diagnose", diagnose, commands.DIAGNOSE, help)
