"""The `explain` command."""

import sys

import typer

from rgbconv_cli.cli.declare import Image, declare, examples
from rgbconv_cli.cli.report import lines
from rgbconv_cli.options import commands
from rgbconv_cli.options.request import Request


def explain(request: Request, image: Image) -> None:
    """Show the arithmetic behind one output value."""
    # These load NumPy, which the help does not need.
    from rgbconv_cli.commands.explain import run_explain
    from rgbconv_cli.images.read.sources import source_named

    explanation = run_explain(source_named(image), request)
    lines.notes(explanation.recipe.notes + explanation.notes)
    if explanation.recipe.swaps_channels:
        lines.note(explanation.recipe.swap_warning)
    stream = sys.stderr if explanation.outputs == ("-",) else sys.stdout
    if request.reporting.json:
        lines.print_json(explanation.as_dict(), stream)
        return
    # Scripts that ask for JSON need not wait for rich.
    from rgbconv_cli.cli.report.arithmetic import print_explanation
    from rgbconv_cli.cli.report.console import make_console

    print_explanation(make_console(stream), explanation)


def register(app: typer.Typer) -> None:
    epilog = examples(
        "explain photo.jpg --kernel green.json --at 120,170 -o slide.png",
        "explain photo.jpg -k sobel --filter 1 --stride 2 -o slide.gif",
        "explain photo.jpg -k sobel --then relu --then max:2 --at 60,85",
    )
    helps = {
        "output": "Also draw a slide (.png), or animate it (.gif).",
        "layer": "The layer to explain. Default: a network's first conv, or a chain's end.",
    }
    declare(app, "explain", explain, commands.EXPLAIN, epilog, helps)
