"""The report of `diagnose`."""

from math import isfinite
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from rgbconv_cli.cli.report.console import filled_table, heading
from rgbconv_cli.options.request import Request
from rgbconv_cli.planning.layers import INPUT
from rgbconv_cli.spelling import command_line
from rgbconv_cli.words import counted, format_number, format_shape, printable

if TYPE_CHECKING:
    from rgbconv_cli.diagnosis.answer import Diagnosis, Fit

_LISTED = 12
_FEW = 0.02  # A smaller share of wrong values is no noise: they are pointed out.


def print_diagnosis(console: Console, diagnosis: "Diagnosis", request: Request) -> None:
    is_input = diagnosis.layer == INPUT or not request.names_weights
    subject = [diagnosis.kernel] if request.names_weights else []
    if is_input and not diagnosis.layers:
        subject.append("input tensor")
    elif diagnosis.layer and not diagnosis.layers:
        subject.append(diagnosis.layer)
    observed = counted(len(diagnosis.layers), "layer") if diagnosis.layers else diagnosis.observed
    if diagnosis.rounding:
        observed += f", rounded to {diagnosis.rounding}"
    heading(console, f"{diagnosis.input} → {', '.join(subject)}", f"Observed: {observed}")
    if diagnosis.layers:
        _print_layers(console, diagnosis)
    if diagnosis.match:
        _print_match(console, diagnosis, request)
    elif diagnosis.first_mismatch:
        _print_mismatch(console, diagnosis, request)
    elif diagnosis.nearest:
        _print_nearest(console, diagnosis, diagnosis.nearest, request)
    else:
        console.print("No match, and nothing is close.", style="red")
        console.print(_advice(diagnosis, is_input))
    for doubt in diagnosis.undecided:
        console.print(f"\n{doubt}", style="yellow")
    is_as_given = diagnosis.match and not diagnosis.findings
    if diagnosis.doubt and not (is_as_given or diagnosis.first_mismatch):
        console.print(f"\n{printable(diagnosis.doubt)}", style="yellow")


def _print_layers(console: Console, diagnosis: "Diagnosis") -> None:
    rows = diagnosis.layers
    verdicts = ["agrees" if one.agrees else "differs" for one in rows]
    for index, one in enumerate(rows):
        if one.error is None:
            verdicts[index] = "unexplained" if one.name == INPUT else "has another shape"
        if one.name == diagnosis.first_mismatch:
            verdicts[index] += " ← first"
    columns = {
        "Layer": [printable(one.name) for one in rows],
        "Max diff": ["" if one.max_abs_diff is None else f"{one.max_abs_diff:.2g}" for one in rows],
        "Error": ["" if one.error is None else _share(one.error) for one in rows],
        " ": verdicts,
    }
    console.print(filled_table(columns, text=("Layer", " ")))
    console.print()


def _print_match(console: Console, diagnosis: "Diagnosis", request: Request) -> None:
    verdict = "does just what rgbconv does."
    if diagnosis.findings:
        verdict = "does this:" if diagnosis.doubt else "differs like this:"
    console.print(f"Match. The other program {verdict}", style="green")
    _print_findings(console, diagnosis)
    console.print(f"\nThis reproduces it to within {format_number(diagnosis.max_abs_diff or 0)}:")
    _print_command(console, diagnosis, request)
    if diagnosis.alternatives:
        console.print("\nOn this image, these fit equally well:")
    for other in diagnosis.alternatives:
        differing = [finding for finding in other.findings if finding not in diagnosis.findings]
        console.print(_bullets([Text(printable("; ".join(differing) or "fewer of those"))]))
        console.print(f"    {printable(command_line(other.flags))}", style="dim", soft_wrap=True)


def _print_mismatch(console: Console, diagnosis: "Diagnosis", request: Request) -> None:
    name, nearest = printable(diagnosis.first_mismatch or ""), diagnosis.nearest
    console.print(
        f"No match. {name} is the first layer that differs though its input agrees.", style="red"
    )
    if not (nearest and diagnosis.has_cause):
        console.print("No usual fault explains it: compare its weights, or save more layers.")
        if nearest and nearest.findings:
            console.print("\nBefore that:")
            _print_findings(console, nearest)
        return
    _print_findings(console, nearest)
    if nearest.gap.wrong_share:
        console.print(f"\nThat leaves noise of {_share(nearest.noise)} there.")
    if nearest.has_flags:
        console.print("\nThis computes that layer as the other program does:")
        _print_command(console, diagnosis, request)


def _print_nearest(
    console: Console, diagnosis: "Diagnosis", nearest: "Fit", request: Request
) -> None:
    gap = nearest.gap
    what = "this" if nearest.findings else "what rgbconv does"
    if gap.only_at_edges:
        rest = "except where the window meets the padding: look at how the border is filled"
    elif gap.wrong_share < _FEW:
        maps = counted(len(gap.wrong_maps), "map")
        rest = f"except for {_share(gap.wrong_share)} of the values, in {maps}"
    else:
        rest = f"plus noise of {_share(nearest.noise)}. "
        rest += "That may be quantising, another decoder, or a small fault of an unknown kind"
    console.print(f"No match, but close. It is {what}, {rest}.", style="yellow")
    _print_findings(console, nearest)
    index, row, column = gap.worst
    is_vector = bool(diagnosis.layer) and index == row == 0
    place = f"at index {column}" if is_vector else f"in map {index} at row {row}, column {column}"
    if isfinite(gap.largest):
        worst = f"The worst value is off by {format_number(gap.largest)}, {place}; "
        worst += "--tolerance would allow that."
    else:
        worst = f"The value {place} is NaN or infinite on one side."
    console.print(f"\n{worst} This comes nearest:")
    _print_command(console, diagnosis, request)


def _advice(diagnosis: "Diagnosis", is_input: bool) -> str:
    advice = "Check that it is of this very image, with no random crop, flip or colour change."
    if diagnosis.expected_shape and not is_input:
        advice = (
            f"As given, the result has the shape {format_shape(diagnosis.expected_shape)}. {advice}"
        )
        advice += " If it is of another layer, name that with --layer." if diagnosis.layer else ""
    if not is_input:
        advice += " Its input tensor says more: pass that to --observed, with no kernel or network."
    return advice


def _print_findings(console: Console, fit: "Fit | Diagnosis") -> None:
    pairs = zip(fit.findings, fit.fixes, strict=True)
    entries = [Text.assemble(printable(words), (f"\n{fix}", "dim")) for words, fix in pairs]
    if entries:
        console.print(_bullets(entries))


def _bullets(entries: list[Text]) -> Table:
    grid = Table.grid()
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for entry in entries:
        grid.add_row("  • ", entry)
    return grid


def _print_command(console: Console, diagnosis: "Diagnosis", request: Request) -> None:
    assert diagnosis.best
    kernels, flags = request.kernels.kernel, diagnosis.best.flags
    subject = ["--kernel", str(kernels[0]) if kernels else "identity"]
    if diagnosis.layer == INPUT:
        flags = diagnosis.best.tensor_flags
    elif network := request.network.network:
        weights = ["--weights", request.network.weights] if request.network.weights else []
        subject = ["--network", network, *weights, "--layer", diagnosis.layer or ""]
    line = command_line(["rgbconv", "apply", diagnosis.input, *subject, *flags, "--format", "npy"])
    console.print(f"  {printable(line)}", style="bold", soft_wrap=True)


def _share(share: float) -> str:
    if share < 1e-5:
        return "<0.001%"
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"
