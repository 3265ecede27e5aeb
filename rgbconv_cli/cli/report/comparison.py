"""The report of `compare`."""

from collections.abc import Sequence

from rgbconv_cli.cli.report.console import Console, heading
from rgbconv_cli.cli.report.layer_table import LayerRow, print_layer_table
from rgbconv_cli.cli.report.predictions import print_predictions
from rgbconv_cli.cli.report.results import print_files
from rgbconv_cli.cli.report.tables import filled_table
from rgbconv_cli.commands.compare import Comparison
from rgbconv_cli.commands.compare_models import ModelComparison, PairedLayer
from rgbconv_cli.pipeline.channel_swap import MapChange
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import format_number, printable

_MOST_LISTED_MAPS = 12  # The report then fits on one screen.
_MOST_UNPAIRED_NAMES = 6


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


def print_model_comparison(console: Console, comparison: ModelComparison) -> None:
    """Print each pair of layers, the layers without a partner, both predictions and the verdict."""
    recipes = {"network": comparison.recipe, "against": comparison.against_recipe}
    labels = {role: recipe.network.label for role, recipe in recipes.items()}
    if labels["network"] == labels["against"]:
        labels = {"network": "the first model", "against": "the second model"}
    heading(console, f"{comparison.input} → {labels['network']} against {labels['against']}")
    if comparison.layers:
        print_layer_table(console, [_layer_row(layer) for layer in comparison.layers])
    for role, names in comparison.unpaired.items():
        if names:
            listed = ", ".join(names[:_MOST_UNPAIRED_NAMES])
            if len(names) > _MOST_UNPAIRED_NAMES:
                listed += f" and {len(names) - _MOST_UNPAIRED_NAMES} more ({spell('json')} has all)"
            console.print(printable(f"Not paired in {labels[role]}: {listed}") + "\n", style="dim")
    for role, predictions in comparison.top.items():
        console.print(printable(f"From {labels[role]}"), style="cyan")
        untrained = recipes[role].untrained
        print_predictions(console, predictions, len(predictions), untrained=untrained)
        console.print()
    if comparison.recipe.preparation_doubt:
        console.print(f"{printable(comparison.recipe.preparation_doubt)}\n", style="yellow")
    console.print(printable(comparison.summary), style="green" if comparison.match else "")


def _layer_row(layer: PairedLayer) -> LayerRow:
    return LayerRow(
        name=layer.name,
        max_abs_diff=layer.max_abs_diff,
        error=None,  # The SQNR says the same, and the names need the room.
        verdict="agrees" if layer.agrees else "differs",
        cosine=layer.cosine,
        sqnr_db=layer.sqnr_db,
        counterpart="" if layer.against == layer.name else layer.against,
    )
