import sys

import typer

from rgbconv_cli.cli.declare import IMAGE, KERNEL, NETWORK, Given, Image, declare, examples, without
from rgbconv_cli.cli.report import lines
from rgbconv_cli.settings.options import read_options


def compare(given: Given, image: Image) -> None:
    """Run the image as RGB and as BGR, and show the difference."""
    from rgbconv_cli.cli.report.records import comparison_record
    from rgbconv_cli.commands.compare import compare

    comparison = compare(image, read_options(given))
    for note in comparison.recipe.notes:
        lines.note(note)
    stream = sys.stderr if comparison.outputs == ("-",) else sys.stdout
    if "json" in given:
        lines.print_json(comparison_record(comparison), stream)
    elif "quiet" not in given:
        from rgbconv_cli.cli.report.console import make_console
        from rgbconv_cli.cli.report.debugging import print_comparison

        print_comparison(make_console(stream), comparison)


def register(app: typer.Typer) -> None:
    output = ("output", "format", "colormap", "range", "json", "quiet")
    options = (*KERNEL, *without(IMAGE, "channel_order"), *output, *NETWORK)
    epilog = examples(
        "compare photo.jpg --kernel red.json", "compare photo.jpg -k opponent -o bgr.png"
    )
    helps = {
        "format": "png (default), jpg, webp or tiff.",
        "colormap": "coolwarm (default), gray, viridis, ...",
    }
    declare(app, "compare", compare, options, epilog, helps)
