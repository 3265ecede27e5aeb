"""The report of `shapes`."""

from collections.abc import Sequence
from math import prod

from rgbconv_cli.cli.report.console import Console, heading, print_facts
from rgbconv_cli.cli.report.plans import (
    geometry_facts,
    input_facts,
    kernel_facts,
    lone_conv,
    parameters_fact,
)
from rgbconv_cli.cli.report.shape_rows import Bytes, cell_text, kernel_table
from rgbconv_cli.cli.report.size_formula import print_kernel_formulas, print_network_formulas
from rgbconv_cli.commands.shapes import Shapes
from rgbconv_cli.planning.layers import Conv
from rgbconv_cli.planning.plan import Step
from rgbconv_cli.words import format_shape


def print_shapes(console: Console, records: Sequence[Shapes]) -> None:
    """Print one kernel as facts, several side by side, and a network or a chain layer by layer."""
    conv = lone_conv(records[0].recipe)
    is_cut_short = len(records[0].plan.steps) < len(records[0].recipe.layers)
    if not conv or is_cut_short:
        for index, record in enumerate(records):
            if index:
                console.print()
            _print_network(console, record)
        return
    if len(records) == 1:
        _print_kernel(console, records[0], conv)
    else:
        _print_kernels(console, records, conv)
    print_kernel_formulas(console, [record.plan for record in records])


def _print_network(console: Console, record: Shapes) -> None:
    from rgbconv_cli.cli.report.plan_table import print_layers

    recipe, plan = record.recipe, record.plan
    heading(console, recipe.title, recipe.network.description)
    print_facts(console, [*input_facts(recipe, plan), parameters_fact(plan)])
    console.print()
    print_layers(console, plan)
    print_network_formulas(console, plan)


def _print_kernel(console: Console, record: Shapes, conv: Conv) -> None:
    recipe, plan = record.recipe, record.plan
    field = format_shape(plan.steps[-1].receptive_field or ())
    rows = [
        *input_facts(recipe, plan),
        *kernel_facts(recipe, conv, plan),
        ("Mult-adds", _mult_adds(plan.steps[0])),
        ("Memory", f"{cell_text(Bytes(plan.steps[-1].bytes))} (the output in float32)"),
        ("Field", f"{field} (receptive field, height × width)"),
    ]
    print_facts(console, rows)


def _mult_adds(conv: Step) -> str:
    """Write both counts: textbooks count only the products, and torchinfo also adds the bias."""
    if not conv.biases:
        return f"{conv.mult_adds:,}"
    additions = prod(conv.output_shape)
    return f"{conv.mult_adds - additions:,} + {additions:,} for the bias = {conv.mult_adds:,}"


def _print_kernels(console: Console, records: Sequence[Shapes], first_conv: Conv) -> None:
    """Print what several kernels have in common, and then a row for each."""
    from rgbconv_cli.cli.report.tables import table

    first = records[0]
    rows = input_facts(first.recipe, first.plan)
    geometries = {tuple(step.motion for step in record.plan.steps) for record in records}
    if len(geometries) == 1:
        rows += geometry_facts(first_conv, first.plan)
    print_facts(console, rows)
    console.print()
    cells = kernel_table(records)
    kernels = table(*cells.headers)
    for row in cells.rows:
        kernels.add_row(*map(cell_text, row))
    console.print(kernels)
