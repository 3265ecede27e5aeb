"""The `compare` command."""

import sys

import typer

from rgbconv_cli.cli.declare import Help, Image, declare
from rgbconv_cli.cli.report import lines
from rgbconv_cli.cli.report.console import Console
from rgbconv_cli.options import commands
from rgbconv_cli.options.request import Request


def compare(request: Request, image: Image) -> None:
    """Compare the results for RGB and BGR input, or the results of two models."""
    if request.question.against is not None:
        _compare_models(request, image)
        return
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

        print_comparison(Console(stream), comparison)


def _compare_models(request: Request, image: str) -> None:
    from rgbconv_cli.commands.compare_models import compare_models
    from rgbconv_cli.images.read.sources import source_named

    comparison = compare_models(source_named(image), request)
    lines.notes(comparison.notes)
    if request.reporting.json:
        lines.print_json(comparison.as_dict(), sys.stdout)
    elif not request.reporting.quiet:
        from rgbconv_cli.cli.report.comparison import print_model_comparison

        print_model_comparison(Console(), comparison)


def register(app: typer.Typer) -> None:
    help = Help(
        common=("kernel", "network", "against", "layer", "output", "json"),
        further=("weights", "resize", "colormap"),
        examples=(
            "# What changes if the image is loaded as BGR?",
            "compare photo.jpg -k opponent -o bgr.png",
            "compare photo.jpg --network model.onnx",
            "# How close is a quantised model to the original, layer by layer?",
            "compare photo.jpg --network model.onnx --against int8.onnx",
        ),
        texts={
            "output": "Draw both results and their difference in this picture file.",
            "format": "The format of the picture: png (default), jpg, webp or tiff.",
            "colormap": "The colours of the maps, such as coolwarm (default), gray or viridis.",
        },
    )
    declare(app, "compare", compare, commands.COMPARE, help)
