"""The reports of `compare` and `diagnose`."""

from typing import TYPE_CHECKING

from rich.console import Console

from rgbconv_cli.cli.report.console import filled_table, heading
from rgbconv_cli.cli.report.results import print_files, print_guesses
from rgbconv_cli.model.words import command_line, count, dims, figure, printable
from rgbconv_cli.settings.request import Request

if TYPE_CHECKING:
    from rgbconv_cli.commands.compare import Comparison
    from rgbconv_cli.commands.diagnose.diagnosis import Diagnosis, Fit

_LISTED = 12


def print_comparison(console: Console, comparison: "Comparison") -> None:
    recipe = comparison.recipe
    right = recipe.network.preparation.channel_order.upper()
    heading(console, f"{comparison.input} → {recipe.name}: RGB against BGR")
    console.print(f"The weights are for {right}. In the other order {comparison.verdict}.\n")
    for order, guesses in comparison.top.items():
        console.print(f"From {order.upper()}", style="cyan")
        print_guesses(console, guesses, len(guesses), untrained=recipe.untrained)
        console.print()
    if comparison.filters:
        worst = comparison.filters[:_LISTED]
        columns = {
            "Map": [str(change.index) for change in worst],
            "Label": [printable(change.label) for change in worst],
            "Max diff": [figure(change.max_abs_diff) for change in worst],
            "Mean diff": [figure(change.mean_abs_diff) for change in worst],
            "Of its range": [f"{change.share:.0%}" for change in worst],
        }
        console.print(filled_table(columns, text=("Label",)))
        if len(comparison.filters) > _LISTED:
            console.print(
                f"The {_LISTED} of {len(comparison.filters)} that suffer most; --json has all.",
                style="dim",
            )
        console.print()
    print_files(console, comparison.outputs)


def print_diagnosis(console: Console, diagnosis: "Diagnosis", request: Request) -> None:
    def print_fit(fit: "Fit | Diagnosis", lead: str) -> None:
        for finding in fit.findings:
            console.print(f"  • {finding}")
        console.print(f"\n{lead}")
        command = ["rgbconv", "apply", diagnosis.input, "--kernel", str(request.kernels.kernel[0])]
        line = command_line([*command, *fit.flags, "--format", "npy"])
        console.print(f"  {printable(line)}", style="bold", soft_wrap=True)

    heading(
        console,
        f"{diagnosis.input} → {diagnosis.kernel}",
        f"Observed: {dims(diagnosis.observed_shape)}",
    )
    if diagnosis.match:
        best, others = diagnosis, diagnosis.alternatives
        verdict = (
            "The other program differs like this:"
            if best.findings
            else "The other program does just what rgbconv does."
        )
        console.print(f"Match. {verdict}", style="green")
        print_fit(best, f"This reproduces it to within {figure(best.max_abs_diff or 0)}:")
        if others:
            console.print("\nOn this image, these fit equally well:")
        for other in others:
            differing = [finding for finding in other.findings if finding not in best.findings]
            console.print(f"  • {'; '.join(differing)}")
            console.print(
                f"    {printable(command_line(other.flags))}", style="dim", soft_wrap=True
            )
    elif nearest := diagnosis.nearest:
        console.print(
            "No match. The nearest is " + ("this:" if nearest.findings else "the kernel as given."),
            style="red",
        )
        print_fit(nearest, "This computes it:")
        index, row, column = nearest.worst
        console.print(
            f"\nIt misses {nearest.wrong_share:.2%} of the values, {_where(nearest)}. The worst is "
            f"off by {figure(nearest.max_abs_diff)}, in map {index} at row {row}, column {column}."
        )
        if request.preparation.resize:
            console.print(
                "rgbconv resizes as Pillow does, and cv2.resize gives other pixels. "
                "To rule that out, save the other program's resized image and diagnose that."
            )
    else:
        console.print("No match: no stride or padding gives that shape.", style="red")
        console.print(
            f"As given, the result is {dims(diagnosis.expected_shape)}, maps first. "
            "Try --resize, --crop or --dilation, if the other program does any of those."
        )


def _where(fit: "Fit") -> str:
    if fit.only_at_edges:
        return "all where the window meets the padding: look at how the border is filled"
    where = f"in {count(len(fit.wrong_maps), 'map')}"
    if len(fit.wrong_maps) > _LISTED:
        return where
    return f"{where} ({', '.join(map(str, fit.wrong_maps))})"
