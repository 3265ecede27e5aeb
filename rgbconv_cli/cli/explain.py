import sys

import typer

from rgbconv_cli import operations
from rgbconv_cli.cli.declare import Image, declare, examples
from rgbconv_cli.cli.report import lines
from rgbconv_cli.options import commands
from rgbconv_cli.options.request import Request


def explain(request: Request, image: Image) -> None:
    """Show the arithmetic behind one output value."""
    from rgbconv_cli.images.read.sources import Source

    explanation = operations.explain(Source(image), request)
    lines.notes(explanation.recipe.notes + explanation.notes)
    if explanation.recipe.swaps_channels:
        lines.note(explanation.recipe.swap_warning)
    stream = sys.stderr if explanation.outputs == ("-",) else sys.stdout
    if request.reporting.json:
        lines.print_json(explanation.as_dict(), stream)
        return
    from rgbconv_cli.cli.report.arithmetic import print_explanation
    from rgbconv_cli.cli.report.console import make_console

    print_explanation(make_console(stream), explanation)


def register(app: typer.Typer) -> None:
    epilog = examples(
        "explain photo.jpg --kernel green.json --at 120,170 -o slide.png",
        "explain photo.jpg -k sobel --filter 1 --stride 2 -o slide.gif",
    )
    helps = {
        "output": "Also draw a slide (.png), or animate it (.gif).",
        "layer": "A conv layer. Default: a network's first, or a chain's last.",
    }
    declare(app, "explain", explain, commands.EXPLAIN, epilog, helps)
