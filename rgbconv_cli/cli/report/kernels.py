"""The reports of `kernels list` and `kernels show`."""

from collections.abc import Sequence

from rich.console import Console

from rgbconv_cli.cli.report.arithmetic import Matrix, print_matrices
from rgbconv_cli.cli.report.console import facts, heading, table
from rgbconv_cli.cli.report.plans import input_facts, kernel_facts, lone_conv
from rgbconv_cli.commands.kernels import Entry, KernelView
from rgbconv_cli.words import counted, printable

_SHOWN_FILTERS = 8
_SHOWN_SLICES = 6


def print_entries(console: Console, entries: Sequence[Entry]) -> None:
    listing = table("Name", "Gives", "Size", "What it does", text_columns=(0, 1, 3))
    listing.columns[0].style, listing.columns[0].no_wrap = "cyan", True
    generated = table("Made to order", "What it does", text_columns=(0, 1))
    generated.columns[0].style, generated.columns[0].no_wrap = "cyan", True
    for entry in entries:
        description = printable(entry.description)
        if entry.path:
            listing.add_row(printable(entry.name), entry.kind, entry.size, description)
        else:
            generated.add_row(entry.usage, description)
    console.print(listing)
    console.print()
    console.print(generated)


def print_kernel(console: Console, kernel: KernelView) -> None:
    recipe, plan = kernel.sample.recipe, kernel.sample.plan
    conv = lone_conv(recipe)
    assert conv
    heading(console, recipe.name, recipe.network.description)
    rows = kernel_facts(recipe, conv, plan) + input_facts(recipe, plan)[1:]
    console.print(facts(row for row in rows if row[0] != "Output"))
    console.print()
    weights, names = kernel.weights, kernel.slices
    for index, slices in enumerate(weights[:_SHOWN_FILTERS]):
        about = [f"Filter {index}", *conv.labels[index : index + 1]]
        if conv.bias:
            about.append(f"bias {conv.bias[index % len(conv.bias)]:g}")
        if len(weights) > 1 or conv.bias:
            console.print(printable(", ".join(about)), style="cyan")
        pairs = zip(names[:_SHOWN_SLICES], slices, strict=False)
        print_matrices(console, [Matrix(name, plane, name) for name, plane in pairs])
    if len(weights) > _SHOWN_FILTERS or len(names) > _SHOWN_SLICES:
        whole = f"{counted(len(weights), 'filter')} of {counted(len(names), 'slice')}"
        console.print(
            f"That is the start of {whole}: see them with -o FILE.png or --json.", style="dim"
        )
