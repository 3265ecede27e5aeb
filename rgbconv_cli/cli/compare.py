"""The `compare` command."""

import sys

import typer

from rgbconv_cli.cli.declare import Image, declare, examples
from rgbconv_cli.cli.report import lines
from rgbconv_cli.options import commands
from rgbconv_cli.options.request import Request


def compare(request: Request, image: Image) -> None:
    """Run the image as RGB and as BGR, and show the difference."""
    # These load NumPy, which the help does not need.
    from rgbconv_cli.commands.compare import run_compare
    from rgbconv_cli.images.read.sources import source_named

    comparison = run_compare(source_named(image), request, writes=True)
    lines.notes(comparison.recipe.notes + comparison.notes)
    stream = sys.stderr if comparison.outputs == ("-",) else sys.stdout
    if request.reporting.json:
        lines.print_json(comparison.as_dict(), stream)
    elif not request.reporting.quiet:
        # Scripts that ask for JSON need not wait for rich.
        from rgbconv_cli.cli.report.comparison import print_comparison
        from rgbconv_cli.cli.report.console import make_console

        print_comparison(make_console(stream), comparison)


def register(app: typer.Typer) -> None:
    epilog = examples(
        "compare photo.jpg --kernel red.json", "compare photo.jpg -k opponent -o bgr.png"
    )
    helps = {
        "format": "png (default), jpg, webp or tiff.",
        "colormap": "coolwarm (default), gray, viridis, ...",
    }
    declare(app, "compare", compare, commands.COMPARE, epilog, helps)
