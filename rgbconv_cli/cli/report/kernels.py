"""The reports of `kernels list` and `kernels show`."""

import sys
from collections.abc import Sequence

from rich.table import Table

from rgbconv_cli.cli.report.arithmetic import Matrix, print_matrices
from rgbconv_cli.cli.report.console import Console, heading, path_line, print_facts
from rgbconv_cli.cli.report.lines import print_json
from rgbconv_cli.cli.report.plans import input_facts, kernel_facts, lone_conv
from rgbconv_cli.cli.report.shapes import print_shapes
from rgbconv_cli.cli.report.tables import table
from rgbconv_cli.commands.kernels.listing import ListedKernel, WeightsReport
from rgbconv_cli.commands.shapes import Shapes
from rgbconv_cli.output.atomic import STDOUT
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted, printable

# More than this would not fit on a screen or two.
_SHOWN_FILTERS = 8
_SHOWN_SLICES = 6


def print_entries(console: Console, entries: Sequence[ListedKernel]) -> None:
    """Print one table of the files and one of the generators."""
    files = table("Name", "Gives", "Size", "What it does", text_columns=(0, 1, 3))
    generators = table("Made to order", "What it does", text_columns=(0, 1))
    for entry in entries:
        description = printable(entry.description)
        if entry.path:
            files.add_row(printable(entry.name), entry.kind, entry.size, description)
        else:
            generators.add_row(entry.usage, description)
    console.print(_with_names_marked(files))
    console.print()
    console.print(_with_names_marked(generators))


def _with_names_marked(listing: Table) -> Table:
    names = listing.columns[0]
    names.style = "cyan"
    names.no_wrap = True
    return listing


def print_network(shapes: Shapes, *, as_json: bool) -> None:
    """Print a network's layers."""
    if as_json:
        head = {"name": shapes.kernel, "description": shapes.recipe.network.description}
        print_json(head | shapes.as_dict() | {"outputs": []})
    else:
        print_shapes(Console(), [shapes])


def print_weights(report: WeightsReport, *, as_json: bool) -> None:
    """Print a kernel's weights, or the path of their picture if they were drawn."""
    stream = sys.stderr if STDOUT in report.outputs else sys.stdout
    if as_json:
        print_json(report.as_dict(), stream)
    elif report.outputs:
        path_line(Console(stream), "Wrote", report.outputs[0])
    else:
        console = Console()
        _print_facts(console, report)
        console.print()
        _print_filters(console, report)


def _print_facts(console: Console, report: WeightsReport) -> None:
    recipe, plan = report.sample.recipe, report.sample.plan
    conv = lone_conv(recipe)
    assert conv
    heading(console, report.name, report.description)
    rows = kernel_facts(recipe, conv, plan) + input_facts(recipe, plan)
    # These two rows describe the sample image, which the user knows nothing of.
    print_facts(
        console, ((title, text) for title, text in rows if title not in ("Input", "Output"))
    )


def _print_filters(console: Console, report: WeightsReport) -> None:
    filters, slice_names = len(report.weights), report.slice_names
    for index, slices in enumerate(report.weights[:_SHOWN_FILTERS]):
        if filters > 1 or report.bias:
            console.print(printable(_filter_heading(report, index)), style="cyan")
        named_slices = zip(slice_names[:_SHOWN_SLICES], slices, strict=False)
        print_matrices(console, [Matrix(name, weights, name) for name, weights in named_slices])
    if filters > _SHOWN_FILTERS or len(slice_names) > _SHOWN_SLICES:
        console.print(
            f"That is the start of {counted(filters, 'filter')} of "
            f"{counted(len(slice_names), 'slice')}: "
            f"see them with {spell('output', 'kernel.png')} or {spell('json')}.",
            style="dim",
        )


def _filter_heading(report: WeightsReport, index: int) -> str:
    parts = [f"Filter {index}"]
    if report.labels:
        parts.append(report.labels[index])
    if report.bias:
        bias = report.bias[index] if len(report.bias) > 1 else report.bias[0]
        parts.append(f"bias {bias:g}")
    return ", ".join(parts)
