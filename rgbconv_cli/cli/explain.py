import typer

from rgbconv_cli.cli.declare import IMAGE, KERNEL, NETWORK, Given, Image, declare, examples, without
from rgbconv_cli.cli.report import lines
from rgbconv_cli.settings.options import read_options


def explain(given: Given, image: Image) -> None:
    """Show the arithmetic behind one output value."""
    from rgbconv_cli.cli.report.records import explanation_record
    from rgbconv_cli.commands.explain import explain

    explanation = explain(image, read_options(given))
    for note in explanation.recipe.notes:
        lines.note(note)
    if explanation.recipe.swaps_channels:
        lines.note(explanation.recipe.swap_warning)
    if "json" in given:
        lines.print_json(explanation_record(explanation))
        return
    from rgbconv_cli.cli.report.arithmetic import print_explanation
    from rgbconv_cli.cli.report.console import make_console

    print_explanation(make_console(), explanation)


def register(app: typer.Typer) -> None:
    options = (
        "at",
        "filter",
        "output",
        "json",
        *without(KERNEL, "pool"),
        *IMAGE,
        *without(NETWORK, "labels"),
    )
    epilog = examples(
        "explain photo.jpg --kernel green.json --at 120,170",
        "explain photo.jpg -k sobel --filter 1 --stride 2 -o slide.gif",
    )
    helps = {
        "output": "Also animate the sliding window, as a .gif.",
        "layer": "A conv layer. Default: the first.",
    }
    declare(app, "explain", explain, options, epilog, helps)
