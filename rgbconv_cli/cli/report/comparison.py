"""The report of `compare`."""

from typing import TYPE_CHECKING

from rich.console import Console

from rgbconv_cli.cli.report.console import filled_table, heading
from rgbconv_cli.cli.report.results import print_files, print_predictions
from rgbconv_cli.words import format_number, printable

if TYPE_CHECKING:
    from rgbconv_cli.commands.compare import Comparison

_LISTED = 12


def print_comparison(console: Console, comparison: "Comparison") -> None:
    recipe = comparison.recipe
    right = recipe.network.preparation.channel_order.upper()
    heading(console, f"{comparison.input} → {recipe.name}: RGB against BGR")
    console.print(f"The weights are for {right}. In the other order {comparison.verdict}.\n")
    for order, guesses in comparison.top.items():
        console.print(f"From {order.upper()}", style="cyan")
        print_predictions(console, guesses, len(guesses), untrained=recipe.untrained)
        console.print()
    if comparison.filters:
        worst = comparison.filters[:_LISTED]
        columns = {
            "Map": [str(change.index) for change in worst],
            "Label": [printable(change.label) for change in worst],
            "Max diff": [format_number(change.max_abs_diff) for change in worst],
            "Mean diff": [format_number(change.mean_abs_diff) for change in worst],
            "Of its range": [f"{change.share:.0%}" for change in worst],
        }
        console.print(filled_table(columns, text=("Label",)))
        if len(comparison.filters) > _LISTED:
            console.print(
                f"The {_LISTED} of {len(comparison.filters)} that suffer most; --json has all.",
                style="dim",
            )
        console.print()
    if recipe.preparation_doubt:
        console.print(f"{printable(recipe.preparation_doubt)}\n", style="yellow")
    print_files(console, comparison.outputs)
