"""The report of `compare`."""

from collections.abc import Sequence

from rich.console import Console

from rgbconv_cli.cli.report.console import filled_table, heading
from rgbconv_cli.cli.report.results import print_files, print_predictions
from rgbconv_cli.commands.compare import Comparison
from rgbconv_cli.pipeline.channel_swap import MapChange
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import format_number, printable

_MOST_LISTED_MAPS = 12  # The report then fits on one screen.


def print_comparison(console: Console, comparison: Comparison) -> None:
    """Print the verdict, and then both predictions or the maps that change most."""
    recipe = comparison.recipe
    heading(console, f"{comparison.input} → {recipe.name}: RGB against BGR")
    console.print(f"{printable(comparison.summary)}\n")
    for order, predictions in comparison.top.items():
        console.print(f"From {order.upper()}", style="cyan")
        print_predictions(console, predictions, len(predictions), untrained=recipe.untrained)
        console.print()
    if comparison.filters:
        _print_changes(console, comparison.filters)
        console.print()
    if recipe.preparation_doubt:
        console.print(f"{printable(recipe.preparation_doubt)}\n", style="yellow")
    print_files(console, comparison.outputs)


def _print_changes(console: Console, changes: Sequence[MapChange]) -> None:
    listed = changes[:_MOST_LISTED_MAPS]
    columns = {
        "Map": [str(change.index) for change in listed],
        "Label": [printable(change.label) for change in listed],
        "Max diff": [format_number(change.max_abs_diff) for change in listed],
        "Mean diff": [format_number(change.mean_abs_diff) for change in listed],
        "Of its range": [f"{change.share:.0%}" for change in listed],
    }
    console.print(filled_table(columns, text=("Label",)))
    if len(changes) > len(listed):
        console.print(
            f"These are the {len(listed)} of {len(changes)} maps that change most; "
            f"{spell('json')} has all.",
            style="dim",
        )
