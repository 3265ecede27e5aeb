"""The report of `diagnose`."""

from typing import TYPE_CHECKING

from rich.table import Table
from rich.text import Text

from rgbconv_cli.cli.report.console import Console, heading, path_line, print_facts
from rgbconv_cli.cli.report.evidence import evidence_rows, percent
from rgbconv_cli.cli.report.layer_table import LayerRow, print_layer_table
from rgbconv_cli.options.flags import as_arguments
from rgbconv_cli.options.request import Request
from rgbconv_cli.planning.layers import INPUT
from rgbconv_cli.spelling import command_line, spell
from rgbconv_cli.words import counted, format_number, printable

if TYPE_CHECKING:
    from rgbconv_cli.diagnosis.answer import Diagnosis, Fit, LayerError
    from rgbconv_cli.diagnosis.evidence import Evidence

_NOTES_ON_KINDS = {
    "fact": "Nothing states whether that is intended.",
    "quantisation": "That is no fault: it only rounds what is intended.",
}


def print_diagnosis(console: Console, diagnosis: "Diagnosis", request: Request) -> None:
    """Print the verdict with its findings, then the evidence, and then what to do next."""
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
        _print_nothing_close(console, diagnosis, is_input_tensor)
    for doubt in diagnosis.undecided:
        console.print(f"\n{doubt}", style="yellow")
    if diagnosis.intent_warning and not (diagnosis.agrees or diagnosis.first_mismatch):
        console.print(f"\n{printable(diagnosis.intent_warning)}", style="yellow")
    for path in diagnosis.outputs:
        console.print()
        path_line(console, "Picture", path)
    if request.question.check:
        _print_check(console, diagnosis)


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
    observed += f", {diagnosis.read_as}"
    if diagnosis.rounding and diagnosis.rounding not in diagnosis.read_as:
        observed += f", rounded to {diagnosis.rounding}"
    heading(console, f"{diagnosis.input} → {', '.join(subject)}", f"Observed: {observed}")


def _print_layers(console: Console, diagnosis: "Diagnosis") -> None:
    rows = [
        LayerRow(
            layer.name,
            layer.max_abs_diff,
            layer.error,
            _layer_verdict(layer, diagnosis.first_mismatch),
        )
        for layer in diagnosis.layers
    ]
    print_layer_table(console, rows)


def _layer_verdict(layer: "LayerError", first_mismatch: str | None) -> str:
    if layer.error is None:
        verdict = "unexplained" if layer.name == INPUT else "has another shape"
    else:
        verdict = "agrees" if layer.agrees else "differs"
    return f"{verdict} ← first" if layer.name == first_mismatch else verdict


def _print_match(console: Console, diagnosis: "Diagnosis", request: Request) -> None:
    if not diagnosis.findings:
        verdict = "does just what rgbconv does."
    elif "fault" in diagnosis.kinds:
        verdict = "differs like this:"
    else:
        verdict = "does this:"
    console.print(f"Match. The other program {verdict}", style="green")
    _print_findings(console, diagnosis)
    if not diagnosis.layers:
        _print_evidence(console, _against(diagnosis), diagnosis.evidence)
    if diagnosis.has_flags:
        within = format_number(diagnosis.max_abs_diff or 0)
        accuracy = f"to within {within}" if diagnosis.max_abs_diff else "exactly"
        console.print(f"\nThis reproduces it {accuracy}:")
        _print_command(console, diagnosis, request)
    else:
        console.print("\nThat explains every value, but no flags of apply reproduce it.")
    _print_alternatives(console, diagnosis)


def _print_alternatives(console: Console, diagnosis: "Diagnosis") -> None:
    others = [other for other in diagnosis.alternatives if other.findings != diagnosis.findings]
    if others:
        console.print("\nOn this image, these fit equally well:")
    for other in others:
        differing = [finding for finding in other.findings if finding not in diagnosis.findings]
        words = "; ".join(differing or other.findings) or "it does just what rgbconv does"
        console.print(_bullets([Text(printable(words))]))
        if other.has_flags:
            flags = printable(command_line(other.flags))
            console.print(f"    {flags}", style="dim", soft_wrap=True)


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
        _print_evidence(console, f"In {name}:", diagnosis.evidence)
        return
    _print_findings(console, nearest)
    _print_evidence(console, f"In {name}:", diagnosis.evidence)
    if nearest.mismatch.wrong_share:
        console.print(f"\nThat leaves noise of {percent(nearest.noise)} there.")
    if nearest.has_flags:
        console.print("\nThis computes that layer as the other program does:")
        _print_command(console, diagnosis, request)


def _print_nearest(
    console: Console, diagnosis: "Diagnosis", nearest: "Fit", request: Request
) -> None:
    resembled = "this" if nearest.findings else "what rgbconv does"
    if diagnosis.unexplained and not nearest.findings:
        resembled += " with another resampling"
    left_over = diagnosis.unexplained or diagnosis.evidence
    if nearest.mismatch.only_at_edges:
        rest = "except where the window meets the padding: look at how the border is filled"
    elif diagnosis.agrees:
        rest = f"plus noise of {percent(nearest.noise)}, as from quantising or another decoder"
    elif left_over and not left_over.looks_like_noise:
        rest = "except for some values"
    else:
        rest = f"plus noise of {percent(nearest.noise)}. "
        rest += "That may be quantising, another decoder, or a small fault of an unknown kind"
    console.print(f"No match, but close. It is {resembled}, {rest}.", style="yellow")
    _print_findings(console, nearest)
    _print_evidence(console, _against(diagnosis), diagnosis.evidence)
    _print_evidence(console, "What the findings leave unexplained:", diagnosis.unexplained)
    if nearest.has_flags:
        console.print("\nThis comes nearest:")
        _print_command(console, diagnosis, request)


def _print_nothing_close(console: Console, diagnosis: "Diagnosis", is_input_tensor: bool) -> None:
    evidence = diagnosis.evidence
    if len(diagnosis.layers) > 1 and all(layer.agrees for layer in diagnosis.layers[1:]):
        verdict = "No match. The layers agree on the port's own input, but nothing explains that."
    else:
        verdict = "No match, and nothing is close."
    console.print(verdict, style="red")
    _print_evidence(console, _against(diagnosis), evidence)

    advice = []
    if evidence and (evidence.where or evidence.is_mostly_equal):
        advice.append("Look at the code that computes those values.")
    elif diagnosis.is_matrix:
        advice.append("To see how a value is worked out, give the same input to rgbconv explain.")
    else:
        advice.append("Check that it is of this very input, with no random crop or colour change.")
        if diagnosis.layer and not is_input_tensor:
            advice.append(f"If it is of another layer, name that with {spell('layer')}.")
        if not is_input_tensor:
            advice.append(
                f"Its input tensor says more: pass that to {spell('observed')}, "
                "with no kernel or network."
            )
    if evidence and not diagnosis.outputs:
        advice.append(f"To see the difference, add {spell('output', 'difference.png')}.")
    console.print(f"\n{' '.join(advice)}")


def _against(diagnosis: "Diagnosis") -> str:
    """Say what the evidence was measured against."""
    if diagnosis.layers:
        return "In the layer that fits worst:" if diagnosis.best else "In the first layer:"
    return (
        "Against rgbconv's defaults:" if diagnosis.intent_warning else "Against what is intended:"
    )


def _print_evidence(console: Console, title: str, evidence: "Evidence | None") -> None:
    if evidence and evidence.differing != 0:
        console.print(f"\n{title}")
        print_facts(console, ((f"  {name}", text) for name, text in evidence_rows(evidence)))


def _print_check(console: Console, diagnosis: "Diagnosis") -> None:
    if diagnosis.agrees:
        console.print("\nCheck passed: it agrees with what is intended.", style="bold green")
        return
    kinds = diagnosis.best.kinds if diagnosis.best else ()
    reason = "it differs from what is intended"
    if "fact" in kinds and "fault" not in kinds:
        reason = "nothing states that this is intended. If it is, give its flags"
    elif diagnosis.best and "fault" not in kinds and not diagnosis.unexplained:
        reason = "the difference does not average out as noise does"
    console.print(f"\nCheck failed: {reason}.", style="bold red")


def _print_findings(console: Console, fit: "Fit | Diagnosis") -> None:
    """List the findings. Only a fault comes with a fix."""
    entries = []
    for finding, fix, kind in zip(fit.findings, fit.fixes, fit.kinds, strict=True):
        entry = Text(printable(finding))
        if kind == "fault":
            entry.append(f"\n{printable(fix)}", "dim")
        elif kind == "quantisation" or "fault" in fit.kinds:
            entry.append(f"\n{_NOTES_ON_KINDS[kind]}", "dim")
        entries.append(entry)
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
    output = as_arguments({"format": "npy"})
    arguments = [diagnosis.argument, *as_arguments(subject), *flags, *output]
    line = command_line(["rgbconv", "apply", *arguments])
    console.print(f"  {printable(line)}", style="bold", soft_wrap=True)
