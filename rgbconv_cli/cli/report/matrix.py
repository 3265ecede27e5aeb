"""The report of `apply` on a matrix: the numbers first, and then how they came about."""

from collections.abc import Iterator, Sequence
from math import ceil

import numpy as np

from rgbconv_cli.cli.report.console import Console, print_facts
from rgbconv_cli.cli.report.plans import Facts, input_facts, kernel_facts, lone_conv
from rgbconv_cli.commands.apply.result import Details, Result
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.output.text import spell_rows
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.layers import Conv, Pointwise, Pool
from rgbconv_cli.planning.plan import Plan
from rgbconv_cli.results.printed import PrintedLayer
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted, format_shape, printable

_SHOWN_DIGITS = 6  # Float32 has about seven, and the last of them is rounding error.
_MOST_LISTED_BIASES = 8


def print_values(console: Console, layers: Sequence[PrintedLayer]) -> None:
    """Print each layer's values, under its name if there are several."""
    for position, layer in enumerate(layers):
        lines = [""] if position else []
        if len(layers) > 1:
            lines.append(f"layer {printable(layer.name)}")
        if layer.text:
            lines.append(layer.text.removesuffix("\n"))
        else:
            lines += _lines_of_maps(layer.values, layer.headings, console.width)
        console.print("\n".join(lines), soft_wrap=True)


def _lines_of_maps(values: Array, headings: Sequence[str], line_width: int) -> Iterator[str]:
    """Lay maps out one below the other. A vector is one row."""
    if values.ndim != 3:
        values = values.reshape(1, -1, values.shape[-1] if values.ndim else 1)
    for position, plane in enumerate(values):
        if position:
            yield ""
        if headings:
            yield printable(headings[position])
        yield from lines_of_matrix(_shown_rows(plane), line_width)


def lines_of_matrix(rows: list[list[str]], line_width: int) -> Iterator[str]:
    """Align the columns. If they do not fit on a line, they come in blocks, as in MATLAB."""
    cell_width = max(len(cell) for row in rows for cell in row)
    columns = len(rows[0])
    blocks = ceil(columns / max((line_width + 1) // (cell_width + 1), 1))
    columns_in_block = ceil(columns / blocks)
    for first in range(0, columns, columns_in_block):
        last = min(first + columns_in_block, columns) - 1
        if first:
            yield ""
        if blocks > 1:
            yield f"columns {first} to {last}" if last > first else f"column {first}"
        for row in rows:
            yield " ".join(cell.rjust(cell_width) for cell in row[first : last + 1])


def _shown_rows(plane: Array) -> list[list[str]]:
    return [list(map(_shortened, row)) for row in spell_rows(plane)]


def _shortened(number: str) -> str:
    """Round a long fraction. No digit before the point is ever lost.

    >>> [_shortened(number) for number in ("0.33333334", "1234567.5", "16777216")]
    ['0.333333', '1234567.5', '16777216']
    """
    whole_part, point, _ = number.lstrip("-").partition(".")
    if not point or len(whole_part) >= _SHOWN_DIGITS:
        return number
    return f"{float(number):.{_SHOWN_DIGITS}g}"


def print_matrix_facts(console: Console, recipe: Recipe, result: Result) -> None:
    """Say what was done to a matrix, so that a reader can check it against an exercise."""
    details = result.details
    assert details
    plan, conv = details.plan, lone_conv(recipe)
    rows = _input_facts(recipe, details)
    steps = _kernel_facts(recipe, conv, plan) if conv else _facts_of_pool(recipe, plan)
    print_facts(console, rows + steps)
    if not steps:
        from rgbconv_cli.cli.report.plan_table import print_layers

        console.print()
        print_layers(console, plan)
    if any(_is_shown_rounded(layer.values) for layer in result.printed):
        console.print(
            f"\nFractions are shown to {_SHOWN_DIGITS} digits; {spell('format', 'csv')} has all.",
            style="dim",
        )


def _is_shown_rounded(values: Array) -> bool:
    fractions = np.unique(values[values != np.rint(values)])
    return any(_shortened(number) != number for number in spell_rows(fractions[np.newaxis])[0])


def _input_facts(recipe: Recipe, details: Details) -> Facts:
    channels, height, width = details.image_shape
    text = f"{height}×{width} (height × width)"
    if channels > 1:
        text = f"{format_shape(details.image_shape)} (channels × height × width)"
    entering_channels = details.plan.input_shape[0]
    if entering_channels > channels:
        text += f", repeated for each of {counted(entering_channels, 'channel')}"
    elif entering_channels < channels:
        text += f", mixed into one channel ({recipe.preparation.gray})"
    elif channels == 3 and recipe.preparation.channel_order == "bgr":
        text += ", with its channels reversed (BGR)"
    _, *preprocessing = input_facts(recipe, details.plan)
    return [("Input", text), *preprocessing]


def _kernel_facts(recipe: Recipe, conv: Conv, plan: Plan) -> Facts:
    """List a lone conv's facts, without the weights' sum: that tells what it does to a photo."""
    rows: Facts = []
    for name, text in kernel_facts(recipe, conv, plan):
        if name == "Kernel":
            rows += _weights_facts(conv, plan)
        elif name != "Sum":
            rows.append((name, text))
    return rows


def _weights_facts(conv: Conv, plan: Plan) -> Facts:
    step, channels = plan.steps[0], plan.input_shape[0]
    text = f"{format_shape(step.weight_shape)} (filters × channels × height × width)"
    if conv.per_channel:
        text = f"{format_shape(conv.window.size)} (height × width)"
    if step.untrained:
        text += ", random"
    rows = [("Kernel", text)]
    if conv.per_channel and channels > 1:
        rows.append(("", f"on each of {channels} channels apart; the results are not added"))
        if conv.filters == 1:
            rows.append(("", f"to add them, give a kernel of {channels} slices: [[[...]], ...]"))
    if conv.is_transposed:
        rows.append(("", "a transposed convolution" + (", flipped" if conv.flip else "")))
    elif conv.flip:
        rows.append(("", "flipped, which is true convolution"))
    elif conv.window.size != (1, 1):
        rows.append(("", f"not flipped, as in a CNN; {spell('flip', True)} gives true convolution"))
    if conv.bias and not step.untrained:
        biases = [f"{bias:.{_SHOWN_DIGITS}g}" for bias in conv.bias[:_MOST_LISTED_BIASES]]
        if len(conv.bias) > len(biases):
            biases.append("…")
        rows.append(("Bias", ", ".join(biases)))
    return rows


def _facts_of_pool(recipe: Recipe, plan: Plan) -> Facts:
    """Describe an activation and a pool that stand alone. Other networks have no such facts."""
    rows: Facts = []
    for layer, step in zip(recipe.layers, plan.steps, strict=True):
        if isinstance(layer, Pointwise):
            rows.append(("Activation", str(layer.activation)))
        elif isinstance(layer, Pool) and step.sweep:
            size = format_shape(axis.kernel for axis in step.sweep)
            stride = format_shape(axis.stride for axis in step.sweep)
            rows.append(("Pool", f"{layer.kind} of {size}, stride {stride}"))
            if any(step.sweep.sides):
                sides = step.sweep.sides._asdict().items()
                rows.append(("Padding", ", ".join(f"{side} {amount}" for side, amount in sides)))
        else:
            return []
    shape = format_shape(plan.steps[-1].output_shape)
    return [*rows, ("Output", f"{shape} (maps × height × width)")]
