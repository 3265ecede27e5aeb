"""The report of `diagnose`."""

from math import isfinite
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from rgbconv_cli.cli.report.console import filled_table, heading
from rgbconv_cli.options.flags import as_arguments
from rgbconv_cli.options.request import Request
from rgbconv_cli.planning.layers import INPUT
from rgbconv_cli.spelling import command_line, spell
from rgbconv_cli.words import counted, format_number, format_shape, printable

if TYPE_CHECKING:
    from rgbconv_cli.diagnosis.answer import Diagnosis, Fit, LayerError

_FEW_WRONG_VALUES = 0.02  # A smaller share of wrong values is no noise, so they are pointed out.


def print_diagnosis(console: Console, diagnosis: "Diagnosis", request: Request) -> None:
    is_input_tensor = diagnosis.layer == INPUT or not _names_a_subject(request)
    _print_heading(console, diagnosis, request, is_input_tensor)
    if diagnosis.layers:
        _print_layers(console, diagnosis)
    if diagnosis.match:
        _print_match(console, diagnosis, request)
    elif diagnosis.first_mismatch:
        _print_first_mismatch(console, diagnosis, request)
    elif diagnosis.nearest:
        _print_nearest(console, diagnosis, diagnosis.nearest, request)
    else:
        console.print("No match, and nothing is close.", style="red")
        console.print(_advice(diagnosis, is_input_tensor))
    for doubt in diagnosis.undecided:
        console.print(f"\n{doubt}", style="yellow")
    is_as_intended = diagnosis.match and not diagnosis.findings
    if diagnosis.intent_warning and not (is_as_intended or diagnosis.first_mismatch):
        console.print(f"\n{printable(diagnosis.intent_warning)}", style="yellow")


def _names_a_subject(request: Request) -> bool:
    return bool(request.kernels.kernel or request.network.network)


def _print_heading(
    console: Console, diagnosis: "Diagnosis", request: Request, is_input_tensor: bool
) -> None:
    subject = [diagnosis.kernel] if _names_a_subject(request) else []
    observed = diagnosis.observed
    if diagnosis.layers:
        observed = counted(len(diagnosis.layers), "layer")
    elif is_input_tensor:
        subject.append("input tensor")
    elif diagnosis.layer:
        subject.append(diagnosis.layer)
    if diagnosis.rounding:
        observed += f", rounded to {diagnosis.rounding}"
    heading(console, f"{diagnosis.input} → {', '.join(subject)}", f"Observed: {observed}")


def _print_layers(console: Console, diagnosis: "Diagnosis") -> None:
    layers = diagnosis.layers
    columns = {
        "Layer": [printable(layer.name) for layer in layers],
        "Max diff": [
            "" if layer.max_abs_diff is None else f"{layer.max_abs_diff:.2g}" for layer in layers
        ],
        "Error": ["" if layer.error is None else _percent(layer.error) for layer in layers],
        " ": [_layer_verdict(layer, diagnosis.first_mismatch) for layer in layers],
    }
    console.print(filled_table(columns, text=("Layer", " ")))
    console.print()


def _layer_verdict(layer: "LayerError", first_mismatch: str | None) -> str:
    if layer.error is None:
        verdict = "unexplained" if layer.name == INPUT else "has another shape"
    else:
        verdict = "agrees" if layer.agrees else "differs"
    return f"{verdict} ← first" if layer.name == first_mismatch else verdict


def _print_match(console: Console, diagnosis: "Diagnosis", request: Request) -> None:
    if not diagnosis.findings:
        verdict = "does just what rgbconv does."
    elif diagnosis.intent_warning:
        verdict = "does this:"
    else:
        verdict = "differs like this:"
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


def _print_first_mismatch(console: Console, diagnosis: "Diagnosis", request: Request) -> None:
    name = printable(diagnosis.first_mismatch or "")
    console.print(
        f"No match. {name} is the first layer that differs though its input agrees.", style="red"
    )
    nearest = diagnosis.nearest
    if not (nearest and diagnosis.has_cause):
        console.print("No usual fault explains it: compare its weights, or save more layers.")
        if nearest and nearest.findings:
            console.print("\nBefore that:")
            _print_findings(console, nearest)
        return
    _print_findings(console, nearest)
    if nearest.mismatch.wrong_share:
        console.print(f"\nThat leaves noise of {_percent(nearest.noise)} there.")
    if nearest.has_flags:
        console.print("\nThis computes that layer as the other program does:")
        _print_command(console, diagnosis, request)


def _print_nearest(
    console: Console, diagnosis: "Diagnosis", nearest: "Fit", request: Request
) -> None:
    mismatch = nearest.mismatch
    resembled = "this" if nearest.findings else "what rgbconv does"
    if mismatch.only_at_edges:
        rest = "except where the window meets the padding: look at how the border is filled"
    elif mismatch.wrong_share < _FEW_WRONG_VALUES:
        maps = counted(len(mismatch.wrong_maps), "map")
        rest = f"except for {_percent(mismatch.wrong_share)} of the values, in {maps}"
    else:
        rest = f"plus noise of {_percent(nearest.noise)}. "
        rest += "That may be quantising, another decoder, or a small fault of an unknown kind"
    console.print(f"No match, but close. It is {resembled}, {rest}.", style="yellow")
    _print_findings(console, nearest)

    map_index, row, column = mismatch.worst_position
    if diagnosis.layer and map_index == row == 0:  # A vector is measured as one row of one map.
        place = f"at index {column}"
    else:
        place = f"in map {map_index} at row {row}, column {column}"
    if isfinite(mismatch.largest):
        worst = f"The worst value is off by {format_number(mismatch.largest)}, {place}; "
        worst += f"{spell('tolerance')} would allow that."
    else:
        worst = f"The value {place} is NaN or infinite on one side."
    console.print(f"\n{worst} This comes nearest:")
    _print_command(console, diagnosis, request)


def _advice(diagnosis: "Diagnosis", is_input_tensor: bool) -> str:
    """Say what to try when nothing is close."""
    check_image = "Check that it is of this very image, with no random crop, flip or colour change."
    if is_input_tensor:
        return check_image
    sentences = [check_image]
    if diagnosis.expected_shape:
        shape = format_shape(diagnosis.expected_shape)
        sentences.insert(0, f"As given, the result has the shape {shape}.")
        if diagnosis.layer:
            sentences.append(f"If it is of another layer, name that with {spell('layer')}.")
    sentences.append(
        f"Its input tensor says more: pass that to {spell('observed')}, with no kernel or network."
    )
    return " ".join(sentences)


def _print_findings(console: Console, fit: "Fit | Diagnosis") -> None:
    entries = [
        Text.assemble(printable(finding), (f"\n{fix}", "dim"))
        for finding, fix in zip(fit.findings, fit.fixes, strict=True)
    ]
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
    """Print the `apply` command that computes the best fit."""
    assert diagnosis.best
    flags = diagnosis.best.flags
    subject: dict[str, object] = {"kernel": request.kernels.kernel[:1] or "identity"}
    if diagnosis.layer == INPUT:
        flags = diagnosis.best.input_tensor_flags
    elif request.network.network:
        subject = {
            "network": request.network.network,
            "weights": request.network.weights,
            "layer": diagnosis.layer,
        }
    arguments = [diagnosis.input, *as_arguments(subject), *flags, *as_arguments({"format": "npy"})]
    line = command_line(["rgbconv", "apply", *arguments])
    console.print(f"  {printable(line)}", style="bold", soft_wrap=True)


def _percent(share: float) -> str:
    """Write a share as a percentage with two significant digits, and without an exponent."""
    if share < 1e-5:
        return "<0.001%"
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"
