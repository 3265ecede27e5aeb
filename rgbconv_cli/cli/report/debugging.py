"""The reports of `compare` and `diagnose`."""

import os
import shlex
import subprocess
from typing import TYPE_CHECKING

from rich.console import Console

from rgbconv_cli.cli.report.console import filled_table, heading
from rgbconv_cli.cli.report.results import print_files, print_guesses
from rgbconv_cli.model.words import count, dims, figure, printable

if TYPE_CHECKING:
    from rgbconv_cli.commands.compare import Comparison
    from rgbconv_cli.commands.diagnose.diagnosis import Diagnosis, Fit

_LISTED = 12


def print_comparison(console: Console, comparison: "Comparison") -> None:
    recipe = comparison.recipe
    right = recipe.network.preparation.channel_order.upper()
    heading(console, f"{comparison.input} → {recipe.name}: RGB against BGR")
    console.print(f"The weights are for {right}. In the other order {comparison.verdict}.\n")
    for order, guesses in comparison.guesses.items():
        console.print(f"From {order.upper()}", style="cyan")
        print_guesses(console, guesses, len(guesses), untrained=bool(recipe.untrained))
        console.print()
    if comparison.changes:
        worst = comparison.changes[:_LISTED]
        columns = {
            "Map": [str(change.position) for change in worst],
            "Label": [printable(change.label) for change in worst],
            "Max diff": [figure(change.max_abs_diff) for change in worst],
            "Mean diff": [figure(change.mean_abs_diff) for change in worst],
            "Of its range": [f"{change.share:.0%}" for change in worst],
        }
        console.print(filled_table(columns, text=("Label",)))
        if len(comparison.changes) > _LISTED:
            console.print(
                f"The {_LISTED} of {len(comparison.changes)} that suffer most; --json has all.",
                style="dim",
            )
        console.print()
    print_files(console, comparison.outputs)


def print_diagnosis(console: Console, diagnosis: "Diagnosis") -> None:
    heading(
        console,
        f"{diagnosis.input} → {diagnosis.kernel}",
        f"Observed: {dims(diagnosis.observed_shape)}",
    )
    if diagnosis.matches:
        best, *others = diagnosis.matches
        verdict = (
            "The other program differs like this:"
            if best.findings
            else "The other program does just what rgbconv does."
        )
        console.print(f"Match. {verdict}", style="green")
        _print_fit(
            console, diagnosis, best, f"This reproduces it to within {figure(best.largest_error)}:"
        )
        if others:
            console.print("\nOn this image, these fit equally well:")
        for other in others:
            differing = [finding for finding in other.findings if finding not in best.findings]
            console.print(f"  • {'; '.join(differing)}")
            console.print(
                f"    {printable(_quoted(diagnosis.arguments(other)))}", style="dim", soft_wrap=True
            )
    elif nearest := diagnosis.nearest:
        console.print(
            "No match. The nearest is " + ("this:" if nearest.findings else "the kernel as given."),
            style="red",
        )
        _print_fit(console, diagnosis, nearest, "This computes it:")
        index, row, column = nearest.worst
        console.print(
            f"\nIt misses {nearest.wrong_share:.2%} of the values, {_where(nearest)}. The worst is "
            f"off by {figure(nearest.largest_error)}, in map {index} at row {row}, column {column}."
        )
        if "resize" in diagnosis.given:
            console.print(
                "rgbconv resizes as Pillow does, and cv2.resize gives other pixels. "
                "To rule that out, save the other program's resized image and diagnose that."
            )
    else:
        console.print("No match: no stride or padding gives that shape.", style="red")
        console.print(
            f"As given, the result is {dims(diagnosis.expected_shape or ())}, maps first. "
            "Try --resize, --crop or --dilation, if the other program does any of those."
        )


def _print_fit(console: Console, diagnosis: "Diagnosis", fit: "Fit", lead: str) -> None:
    for finding in fit.findings:
        console.print(f"  • {finding}")
    console.print(f"\n{lead}")
    command = ["rgbconv", "apply", diagnosis.input, "--kernel", diagnosis.given["kernel"][0]]
    line = _quoted([*command, *diagnosis.arguments(fit), "--format", "npy"])
    console.print(f"  {printable(line)}", style="bold", soft_wrap=True)


def _where(fit: "Fit") -> str:
    if fit.only_at_edges:
        return "all where the window meets the padding: look at how the border is filled"
    listed = ", ".join(map(str, fit.wrong_maps[:_LISTED]))
    return f"in {count(len(fit.wrong_maps), 'map')}" + f" ({listed})" * (
        len(fit.wrong_maps) <= _LISTED
    )


def _quoted(arguments: list[str]) -> str:
    return subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)
