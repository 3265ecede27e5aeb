"""A plan as facts and tables: the report of `shapes`, and the head of that of `apply`."""

from collections.abc import Sequence
from math import prod

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.table import Table

from rgbconv_cli.cli.report.console import facts, heading, table
from rgbconv_cli.commands.shapes import Shapes
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.geometry import Axis
from rgbconv_cli.planning.layers import EDGE_GAIN, Conv, Layer, Pool
from rgbconv_cli.planning.plan import Plan, Step
from rgbconv_cli.words import counted, format_number, format_shape, printable

Facts = list[tuple[str, str]]


def lone_conv(recipe: Recipe) -> Conv | None:
    """The conv of a network so small that a few lines say more about it than a table does."""
    first, *others = recipe.network.layers
    is_small = len(others) < 2 and all(isinstance(one, Pool) and one.window for one in others)
    return first if isinstance(first, Conv) and is_small and not recipe.asked else None


def input_facts(
    recipe: Recipe, plan: Plan, *, as_stored: bool = False, is_turned: bool = True
) -> Facts:
    how = recipe.preparation
    settings = [f"grey ({how.gray})" if how.gray else how.channel_order.upper()]
    if plan.input_shape[0] != 3 and not how.gray:
        settings = ["grey" if plan.input_shape[0] == 1 else "channels as stored"]
    scale = {"unit": "0..1", "byte": "0..255", "raw": "as stored"}[how.values]
    settings.append(f"values {'as stored' if as_stored else scale}")
    rows = [
        (
            "Input",
            f"{format_shape(plan.input_shape)} (channels × height × width), {', '.join(settings)}",
        )
    ]
    size = format_shape(how.resize) if isinstance(how.resize, tuple) else how.resize
    steps = [f"{how.resample} resize to {size}"] if size else []
    place = f" at {how.offset[0]},{how.offset[1]}" if how.offset else ""
    if box := how.letterbox:
        fill = ",".join(f"{one:g}" for one in box.fill)
        steps.append(f"letterbox {format_shape(box.size)}{place}, filled with {fill}")
    elif how.crop:
        steps.append(
            f"crop {format_shape(how.crop)}{place}"
            if place
            else f"centre crop {format_shape(how.crop)}"
        )
    steps += [f"axes {how.axes}"] if how.axes else []
    steps += ["linear light"] if how.linear else []
    steps += [f"alpha {how.alpha}"] if how.alpha else []
    steps += [] if is_turned else ["orientation ignored"]
    for name, numbers in (("mean", how.mean), ("std", how.std)):
        steps += [f"{name} {' '.join(f'{number:g}' for number in numbers)}"] if numbers else []
    rows += [("", "; ".join(steps))] if steps else []
    return rows + [("Config", path) for path in recipe.network.configs]


def kernel_facts(recipe: Recipe, conv: Conv, plan: Plan) -> Facts:
    step = plan.steps[0]
    assert step.sweep
    kernel = f"{format_shape(step.weight_shape)} (filters × channels × height × width)"
    if conv.per_channel and conv.filters == 1:
        kernel = f"{format_shape(conv.window.size)} (height × width), on each channel apart"
    elif conv.per_channel:
        slices = format_shape((conv.filters, *conv.window.size))
        kernel = f"{slices} (channels × height × width), kept apart"
    if conv.in_channels == 3:
        kernel += f", for {recipe.network.preparation.channel_order.upper()}"
    if step.untrained:
        kernel += ", untrained"
    if conv.flip:
        kernel += ", flipped"
    padding = ", ".join(f"{side} {amount}" for side, amount in step.sweep.sides._asdict().items())
    kinds: list[str] = [conv.window.padding] if isinstance(conv.window.padding, str) else []
    kinds += [conv.border] if any(step.sweep.sides) else []
    moves = f"{format_shape(conv.window.stride)}, dilation {format_shape(conv.window.dilation)}"
    rows = [
        ("Kernel", kernel),
        *sum_facts([conv]),
        ("Padding", f"{padding} ({', '.join(kinds)})" if kinds else padding),
        ("Stride", f"{moves}, {conv.groups} groups" if conv.groups > 1 else moves),
    ]
    then = [str(conv.activation)] if conv.activation else []
    then += [
        f"{later.type} {format_shape(axis.kernel for axis in later.sweep)}, "
        f"stride {format_shape(axis.stride for axis in later.sweep)}"
        for later in plan.steps[1:]
        if later.sweep
    ]
    if then:
        rows.append(("Then", ", ".join(then)))
    return [
        *rows,
        ("Output", f"{format_shape(plan.steps[-1].output_shape)} (maps × height × width)"),
        ("Parameters", _parameters(plan.steps)),
    ]


def sum_facts(layers: Sequence[Layer]) -> Facts:
    """What the sums of the filters that make a picture do to it."""
    convs = [layer for layer in layers if isinstance(layer, Conv) and layer.per_channel]
    words = []
    for conv in convs:
        assert conv.weights is not None
        sums = conv.weights.sum((1, 2, 3), dtype="float64").round(6).tolist()
        text = ", ".join(map(format_number, sums[:4])) + (", …" if len(sums) > 4 else "")
        if abs(sums[0]) <= EDGE_GAIN and len(sums) == 1 and conv.weights.min() < 0:
            text += ": it finds edges, and flat areas come out 0"
        elif abs(sums[0] - 1) > 0.005 and len(sums) == 1:
            effect = "inverts" if sums[0] < 0 else "brightens" if sums[0] > 1 else "darkens"
            text += f": it {effect} the picture"
            text += (
                "; --normalize makes it 1"
                if conv is layers[0]
                else f"; type it as [...] / {sums[0]:g}"
            )
        words.append(text if len(layers) == 1 else f"{conv.name}: {text}")
    return [("" if index else "Sum", text) for index, text in enumerate(words[:8])]


def _parameters(steps: Sequence[Step]) -> str:
    weights, biases = sum(step.weights for step in steps), sum(step.biases for step in steps)
    return (
        f"{counted(weights, 'weight')} + {counted(biases, 'bias', 'biases')} = {weights + biases:,}"
    )


def _mult_adds(conv: Step) -> str:
    """Textbooks count only the products; torchinfo counts adding the bias too."""
    if not conv.biases:
        return f"{conv.mult_adds:,}"
    additions = prod(conv.output_shape)
    return f"{conv.mult_adds - additions:,} + {additions:,} for the bias = {conv.mult_adds:,}"


def print_layers(console: Console, plan: Plan) -> None:
    rows = [_layer_row(step) for step in plan.steps if not step.is_hidden]
    total = ("Total", "", "", f"{plan.total_params:,}", f"{plan.total_mult_adds:,}", "")
    headers = ("Layer", "Type", "Output\nC×H×W", "Params", "Mult-adds", "Field\nH×W")
    titles = [header.splitlines()[0] for header in headers]
    widths = [max(map(len, column)) for column in zip(titles, *rows, total, strict=True)]
    room = console.width - sum(width + 2 for width in widths[1:])
    # A name is for copying, so one that does not fit gets a line of its own, above its numbers.
    layers, long_names = table(*headers, text_columns=(0, 1)), []
    for name, *cells in rows:
        if cell_len(name) > room:
            long_names.append(name)
            layers.add_row()
            name = ""
        layers.add_row(name, *cells)
    layers.add_row(*total, style="bold")
    for line in console.render_lines(layers, pad=False):
        if long_names and not any(segment.text.strip() for segment in line):
            console.print(long_names.pop(0), soft_wrap=True)
        else:
            console.print(Segments([*line, Segment.line()]))
    legend = "Field is the receptive field in input pixels, padding included."
    if any(step.untrained for step in plan.steps):
        legend += " * is untrained."
    if any(step.is_folded for step in plan.steps):
        legend += " +bn has a batch norm folded into its weights."
    console.print(legend, style="dim")


def _layer_row(step: Step) -> tuple[str, ...]:
    mark = "*" if step.untrained else "+bn" if step.is_folded else ""
    return (
        printable(step.name),
        step.type.replace("global_", "global ") + mark,
        format_shape(step.output_shape),
        f"{step.params:,}" if step.params else "",
        f"{step.mult_adds:,}" if step.mult_adds else "",
        format_shape(step.receptive_field or ()),
    )


def print_shapes(console: Console, records: Sequence[Shapes]) -> None:
    plans = [(record.recipe, record.plan) for record in records]
    recipe, plan = plans[0]
    conv = lone_conv(recipe)
    if not conv:
        heading(console, recipe.name, recipe.network.description)
        console.print(facts([*input_facts(recipe, plan), ("Parameters", _parameters(plan.steps))]))
        console.print()
        print_layers(console, plan)
        return
    rows = input_facts(recipe, plan)
    if len(plans) == 1:
        rows += kernel_facts(recipe, conv, plan)
        rows.append(("Mult-adds", _mult_adds(plan.steps[0])))
        field = format_shape(plan.steps[-1].receptive_field or ())
        rows.append(("Field", f"{field} (receptive field, height × width)"))
    elif len({tuple(step.sweep for step in plan.steps) for _, plan in plans}) == 1:
        rows += [
            row
            for row in kernel_facts(recipe, conv, plan)
            if row[0] in ("Padding", "Stride", "Then")
        ]
    console.print(facts(rows))
    if len(plans) > 1:
        console.print()
        console.print(_sweep_table(plans))
    console.print(
        "\nsize = floor((input + padding - dilation × (kernel - 1) - 1) / stride) + 1", style="dim"
    )
    sweeps = dict.fromkeys(step.sweep for _, plan in plans for step in plan.steps if step.sweep)
    for sweep in sweeps:
        console.print(facts([("Height", _formula(sweep.rows)), ("Width", _formula(sweep.columns))]))


def _formula(axis: Axis) -> str:
    return (
        f"floor(({axis.length} + {axis.before} + {axis.after} - {axis.dilation} × "
        f"({axis.kernel} - 1) - 1) / {axis.stride}) + 1 = {axis.outputs}"
    )


def _sweep_table(plans: Sequence[tuple[Recipe, Plan]]) -> Table:
    headers = (
        "Kernel\nF×C×H×W",
        "Output\nC×H×W",
        "Weights",
        "Biases",
        "Params",
        "Mult-adds",
        "Field\nH×W",
    )
    sweep = table(*headers)
    for recipe, plan in plans:
        conv, last = plan.steps[0], plan.steps[-1]
        name = "" if conv.untrained else f"{printable(recipe.name)} "
        numbers = (conv.weights, conv.biases, plan.total_params, plan.total_mult_adds)
        sweep.add_row(
            name + format_shape(conv.weight_shape),
            format_shape(last.output_shape),
            *(f"{number:,}" for number in numbers),
            format_shape(last.receptive_field or ()),
        )
    return sweep
