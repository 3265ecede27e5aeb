"""The `explain` command."""

import sys

import typer

from rgbconv_cli.cli.declare import Help, Image, declare
from rgbconv_cli.cli.report import lines
from rgbconv_cli.cli.report.console import Console
from rgbconv_cli.options import commands
from rgbconv_cli.options.request import Request


def explain(request: Request, image: Image) -> None:
    """Show step by step how an output value is computed."""
    # These load NumPy, which the help does not need.
    from rgbconv_cli.commands.explain.command import run_explain
    from rgbconv_cli.commands.explain.records import WorkedSolution
    from rgbconv_cli.images.read.sources import source_named

    record = run_explain(source_named(image), request)
    lines.notes(record.recipe.notes + record.notes)
    if record.recipe.swaps_channels:
        lines.note(record.recipe.swap_warning)
    stream = sys.stderr if record.outputs == ("-",) else sys.stdout
    if request.reporting.json:
        for explanation in record if isinstance(record, WorkedSolution) else [record]:
            keys = explanation.as_dict() | {"outputs": record.outputs, "notes": record.notes}
            lines.print_json(keys, stream)
        return
    if record.text and not record.outputs:
        sys.stdout.write(record.text)
        return
    if record.text and record.outputs == ("-",):
        return  # The report would only say the same again.
    # Scripts that ask for JSON need not wait for rich.
    from rgbconv_cli.cli.report.arithmetic import print_worksheet

    assert record.worksheet
    print_worksheet(Console(stream), record.worksheet, record.outputs)


def register(app: typer.Typer) -> None:
    help = Help(
        common=(
            "kernel",
            "at",
            "filter",
            "padding",
            "stride",
            "bias",
            "activation",
            "pool",
            "output",
        ),
        further=("then", "network", "format"),
        examples=(
            "explain '0 1 2; 3 4 5; 6 7 8' -k '0 1; 2 3' --at all -o solution.tex",
            "explain photo.jpg -k green --at 120,170 -o slide.png",
            "explain photo.jpg -k sobel --filter 1 --stride 2 -o slide.gif",
            "explain photo.jpg -k sobel --then relu --then max:2 --at 60,85",
        ),
        texts={
            "output": "Also write a slide (.png), an animation (.gif) or text (.md, .tex).",
            "format": "Print the worked solution as md or tex. With -o -, png and gif work too.",
            "layer": "The layer to explain. Default: the first conv layer of a network, "
            "or the last step of a chain.",
        },
    )
    declare(app, "explain", explain, commands.EXPLAIN, help)
