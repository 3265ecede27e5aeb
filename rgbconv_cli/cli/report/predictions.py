"""A classifier's answer, as a table with a bar for each probability."""

from collections.abc import Sequence

from rgbconv_cli.cli.report.console import Console, print_facts
from rgbconv_cli.cli.report.tables import filled_table
from rgbconv_cli.pipeline.prediction import NO_PREDICTION, Prediction
from rgbconv_cli.words import format_number, printable

_FULL_BAR = 16  # Characters, for a probability of 1.


def print_predictions(
    console: Console, predictions: Sequence[Prediction], length: int, *, untrained: bool
) -> None:
    """Print the largest entries of a vector that has `length` values."""
    if untrained:
        console.print(NO_PREDICTION, style="yellow")
    if length == 1:
        (only,) = predictions
        name = "Value" if only.probability is None else "Probability"
        label = f" ({only.label})" if only.label else ""
        print_facts(console, [(name, format_number(only.value) + label)])
        return
    columns = {
        "Class": [str(entry.index) for entry in predictions],
        "Label": [printable(entry.label) for entry in predictions],
        "Value": [
            "" if entry.value == entry.probability else format_number(entry.value)
            for entry in predictions
        ],
    }
    probabilities = [entry.probability for entry in predictions if entry.probability is not None]
    if all(0 <= probability <= 1 for probability in probabilities):
        columns["Probability"] = [f"{probability:.4f}" for probability in probabilities]
        columns[""] = ["█" * round(_FULL_BAR * probability) for probability in probabilities]
    console.print(filled_table(columns, text=("Label", "")))
