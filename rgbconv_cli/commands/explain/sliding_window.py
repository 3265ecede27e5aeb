"""What `explain`'s slide and animation show: a window that slides over its input.

The window is the filter's. Without a kernel, it is that of the first step, such as a pool.
A transposed convolution marks the inputs that reach each output, and the weights that they meet.
Of a large input, only the neighbourhood of the explained value is shown.
"""

import os
from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rgbconv_cli.commands.explain.filter import ConvFilter, FilterSum, layer_input, padding_mask
from rgbconv_cli.commands.explain.steps import LaterStep, sweep_of
from rgbconv_cli.drawing.overlay import photo_pixels, photo_scale
from rgbconv_cli.drawing.scales import Scale, quantize
from rgbconv_cli.drawing.slide import (
    Edges,
    EquationPart,
    InputGrids,
    SlideContent,
    StepCard,
    WindowPosition,
)
from rgbconv_cli.engine.convolution import Motion
from rgbconv_cli.engine.maps import Array, Selected
from rgbconv_cli.engine.padding import gather
from rgbconv_cli.engine.ranges import measure_ranges
from rgbconv_cli.engine.regions import Cropped
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.prepare import has_white
from rgbconv_cli.pipeline.channel_terms import channels_to_show
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.geometry import Axis, Border, Pair, Sweep
from rgbconv_cli.planning.layers import Magnitude
from rgbconv_cli.planning.plan import Step
from rgbconv_cli.planning.spread import SpreadAxis
from rgbconv_cli.words import format_shape

if TYPE_CHECKING:
    from rgbconv_cli.commands.explain.records import Explanation

# How many cells of the input a grid has along each axis.
_READABLE_CELLS = 7  # Their numbers are easy to read.
_WHOLE_INPUT_CELLS = 9  # Their numbers are small, but that is worth it to see all of the input.
_DRAWABLE_CELLS = 160  # Each is still two pixels wide.
_FEWEST_OUTPUTS = 2  # Along each axis. With fewer, the window would not move.
# A later input meets an earlier weight. Turned, the weights lie in the order of their inputs.
_TURNED_WEIGHTS_LABEL = "× weights, turned by 180 degrees"
_PHOTO_BOX = (400, 400)
_MOST_CARDS = 12  # More would make the slide taller than it is wide.


class _Neighbourhood(NamedTuple):
    """The outputs around the explained one, and the part of the input that they read."""

    step: Step
    motion: Motion
    output_rows: range
    output_columns: range
    input_rows: range
    input_columns: range

    def outputs(self) -> list[Pair]:
        """List the positions of the outputs, row by row."""
        return list(product(self.output_rows, self.output_columns))

    @property
    def output_size(self) -> Pair:
        return len(self.output_rows), len(self.output_columns)


def slide_content(
    run: Run, conv_filter: ConvFilter | None, explanation: "Explanation"
) -> SlideContent:
    """Collect everything that the slide of an explanation shows."""
    steps = explanation.then
    if conv_filter:
        assert explanation.conv_at
        focus = explanation.conv_at
        around = _neighbourhood(run.plan.step(conv_filter.conv.name), focus)
        output_name = "conv" if steps else "output"
        inputs, positions = _sliding_filter(run, conv_filter, around, output_name)
        weights = conv_filter.weights[conv_filter.shown_channels]
        if conv_filter.conv.is_transposed:
            weights = _turned(weights)
        facts = _filter_facts(conv_filter)
    else:
        first, *steps = steps
        focus = first.at
        around = _neighbourhood(run.plan.step(first.step), focus)
        output_name = first.function if steps else "output"
        inputs, positions = _sliding_step(run, first, explanation.filter, around, output_name)
        weights = None
        facts = _step_facts(first, sweep_of(around.step))
    if run.recipe.preparation.linear:
        facts.append("linear light")
    if run.recipe.untrained:
        facts.append("untrained")
    subtitle = f"{', '.join(facts)} → {output_name} {format_shape(around.motion.output_size)}"
    if steps:
        subtitle += f" → output {format_shape(run.plan.steps[-1].output_shape[1:])}"
    content = SlideContent(
        title=f"{os.path.basename(explanation.input)} through {explanation.subject}",
        subtitle=subtitle,
        photo=photo_pixels(run, _PHOTO_BOX),
        inputs=inputs,
        weights=weights,
        output_name=output_name,
        output_size=around.output_size,
        positions=positions,
        focus=around.outputs().index(focus),
        cards=_cards(steps),
    )
    return content._replace(weights_label=_TURNED_WEIGHTS_LABEL) if around.step.spread else content


def _sliding_filter(
    run: Run, conv_filter: ConvFilter, around: _Neighbourhood, output_name: str
) -> tuple[InputGrids, list[WindowPosition]]:
    """Work out the filter's input, and its arithmetic at each output of the neighbourhood."""
    shown = conv_filter.shown_channels
    channels = [conv_filter.channels[index] for index in shown]
    border = conv_filter.conv.border
    inputs = _input_grids(run, conv_filter.x, conv_filter.names, channels, around, border)
    positions = []
    for output in around.outputs():
        filter_sum = conv_filter.explain(output)
        equation = _filter_equation(filter_sum, _cell_name(output_name, output))
        position = _window_position(run, conv_filter.x, around, output, equation)
        positions.append(_with_products(position, filter_sum))
    return inputs, positions


def _with_products(position: WindowPosition, filter_sum: FilterSum) -> WindowPosition:
    """Add the products. Those of a transposed convolution go to the places of their weights."""
    products = filter_sum.products[filter_sum.shown_channels]
    if not filter_sum.conv.is_transposed:
        return position._replace(products=products)
    is_used = np.zeros(filter_sum.kernel.shape[1:], bool)
    is_used[np.ix_(filter_sum.kernel_rows, filter_sum.kernel_columns)] = True
    is_used = _turned(is_used)
    placed = np.zeros((len(products), *is_used.shape))
    placed[:, is_used] = products.reshape(len(products), is_used.sum())
    return position._replace(products=placed, is_weight_used=is_used)


def _turned(kernel: Array) -> Array:
    return kernel[..., ::-1, ::-1]


def _filter_equation(filter_sum: FilterSum, cell_name: str) -> list[EquationPart]:
    """Write the channels' sums and the bias as an equation that ends in the output."""
    parts = [EquationPart("+", term.name, term.value) for term in filter_sum.terms()]
    if filter_sum.bias:
        parts.append(EquationPart("+", "bias", filter_sum.bias))
    activation, value = filter_sum.conv.activation, filter_sum.activated
    if activation:
        if len(parts) > 1:
            parts.append(EquationPart("=", "sum", filter_sum.total))
        return [*parts, EquationPart("→", f"{cell_name}, after {activation}", value)]
    if len(parts) > 1:
        return [*parts, EquationPart("=", cell_name, value)]
    return [EquationPart("", f"{cell_name}, the sum of the products", value)]


def _sliding_step(
    run: Run, step: LaterStep, map_index: int, around: _Neighbourhood, output_name: str
) -> tuple[InputGrids, list[WindowPosition]]:
    """Work out the input of a step without weights, and its value at each output nearby."""
    layer = run.recipe.network.layer(step.step)
    x, names = layer_input(run, layer)
    channels = [map_index]
    if isinstance(layer, Magnitude):  # It reads all the channels alike, and makes one map.
        channels = channels_to_show(x, range(len(names)), np.ones((len(names), 1, 1)))
        map_index = 0
    result = Selected(run.result(layer.name), [map_index])
    values = Cropped(result, around.output_rows, around.output_columns).compute(run.threads)
    positions = []
    for output, value in zip(around.outputs(), values.ravel().tolist(), strict=True):
        label = f"{_cell_name(output_name, output)}, the {step.function} of what is marked"
        positions.append(_window_position(run, x, around, output, [EquationPart("", label, value)]))
    return _input_grids(run, x, names, channels, around, "zeros"), positions


def _input_grids(
    run: Run,
    x: Tensor,
    names: Sequence[str],
    channels: list[int],
    around: _Neighbourhood,
    border: Border,
) -> InputGrids:
    """Take the shown part of some channels of `x`, and shade it as the photo is shaded."""
    rows, columns = np.array(around.input_rows), np.array(around.input_columns)
    values = gather(x, rows, columns, border)[channels]
    if x is run.tensor:
        seen = run.as_seen(run.recipe.preparation.channel_order)
        # A grey photo has one channel, even where the weights see it three times.
        seen_channels = channels if seen.shape[0] > 1 else [0] * len(channels)
        shaded = gather(seen, rows, columns, border)[seen_channels]
        scale = Scale(0, 1)
        if not has_white(run.original):
            scale = photo_scale(run, measure_ranges(seen, run.threads))
    else:  # A feature map has no white of its own.
        shaded = values
        finite = values[np.isfinite(values)]
        low, high = float(finite.min(initial=0)), float(finite.max(initial=0))
        scale = Scale(low, high) if low < high else Scale(0, 1)
    return InputGrids(
        names=[names[channel] for channel in channels],
        values=values,
        brightness=np.array([quantize(np.ascontiguousarray(plane), scale) for plane in shaded]),
        is_padding=padding_mask(around.motion, around.input_rows, around.input_columns),
    )


def _window_position(
    run: Run, x: Tensor, around: _Neighbourhood, output: Pair, equation: list[EquationPart]
) -> WindowPosition:
    row, column = output
    rows = around.motion.rows.meetings(row).inputs
    columns = around.motion.columns.meetings(column).inputs
    caption = "its receptive field"
    on_photo: Edges | None = _receptive_field(run, around.step, output)
    if not (rows and columns):
        caption = "no input reaches this output"
        on_photo = None
    elif x is run.tensor:
        caption = f"rows {rows[0]} to {rows[-1]}, columns {columns[0]} to {columns[-1]}"
        _, height, width = x.shape
        on_photo = Edges(
            left=columns[0] / width,
            top=rows[0] / height,
            right=(columns[-1] + 1) / width,
            bottom=(rows[-1] + 1) / height,
        )
    return WindowPosition(
        rows=np.array(rows) - around.input_rows.start,
        columns=np.array(columns) - around.input_columns.start,
        on_photo=on_photo,
        photo_caption=caption,
        equation=equation,
    )


def _receptive_field(run: Run, step: Step, output: Pair) -> Edges:
    """Find the part of the photo behind one output, in shares of the photo's width and height."""
    row, column = output
    placement = run.placement(step)
    middle_y = placement.rows.middle(row)
    middle_x = placement.columns.middle(column)
    field_height, field_width = step.receptive_field or (1, 1)
    _, height, width = run.tensor.shape
    return Edges(
        left=(middle_x - field_width / 2) / width,
        top=(middle_y - field_height / 2) / height,
        right=(middle_x + field_width / 2) / width,
        bottom=(middle_y + field_height / 2) / height,
    )


def _cards(steps: Sequence[LaterStep]) -> list[StepCard]:
    """Make a card for each later step. Of very many, those just before the last are left out."""
    cards = []
    for step in steps:
        name = "output" if step is steps[-1] else step.function
        label = _cell_name(name, step.at)
        cards.append(StepCard(f"then {step.step}", step.window, step.followed, label, step.value))
    if len(cards) <= _MOST_CARDS:
        return cards
    last = cards[-1]._replace(title=f"step {len(cards)}: {steps[-1].step}")
    return [*cards[: _MOST_CARDS - 1], last]


def _cell_name(name: str, position: Pair) -> str:
    row, column = position
    return f"{name}[{row}, {column}]"


def _filter_facts(conv_filter: ConvFilter) -> list[str]:
    """Describe a filter's geometry, for the subtitle."""
    conv, sides = conv_filter.conv, conv_filter.motion.sides
    kernel = f"kernel {format_shape(conv_filter.weights.shape)}"
    if conv.flip:
        kernel += " (flipped)"
    amounts = [sides.top] if len(set(sides)) == 1 else sides
    padding = f"padding {','.join(map(str, amounts))}"
    if any(sides):
        padding += " (cut off)" if conv.is_transposed else f" ({conv.border})"
    facts = [
        f"input {format_shape(conv_filter.x.shape)}",
        kernel,
        padding,
        f"stride {_one_or_both(*conv.window.stride)}",
    ]
    if conv.is_transposed:
        facts.insert(0, "transposed conv")
    # The line of a transposed convolution has no room for a dilation that does nothing.
    if not conv.is_transposed or conv.window.dilation != (1, 1):
        facts.append(f"dilation {_one_or_both(*conv.window.dilation)}")
    if any(conv.output_padding):
        facts.append(f"output padding {_one_or_both(*conv.output_padding)}")
    if conv.groups > 1:
        facts.append(f"{conv.groups} groups")
    return facts


def _step_facts(step: LaterStep, sweep: Sweep) -> list[str]:
    """Describe the geometry of a step without weights, for the subtitle."""
    facts = [f"input {format_shape(axis.length for axis in sweep)}"]
    if step.is_pool:
        facts.append(f"window {format_shape(axis.kernel for axis in sweep)}")
        facts.append(f"stride {_one_or_both(sweep.rows.stride, sweep.columns.stride)}")
    return facts


def _one_or_both(down: int, across: int) -> str:
    return str(down) if down == across else format_shape((down, across))


def _neighbourhood(step: Step, output: Pair) -> _Neighbourhood:
    row, column = output
    if step.spread:
        output_rows, input_rows = _spread_to_show(step.spread.rows, row)
        output_columns, input_columns = _spread_to_show(step.spread.columns, column)
        return _Neighbourhood(
            step, step.spread, output_rows, output_columns, input_rows, input_columns
        )
    sweep = sweep_of(step)
    output_rows = _outputs_to_show(sweep.rows, row)
    output_columns = _outputs_to_show(sweep.columns, column)
    input_rows = _inputs_to_show(sweep.rows, output_rows)
    input_columns = _inputs_to_show(sweep.columns, output_columns)
    return _Neighbourhood(step, sweep, output_rows, output_columns, input_rows, input_columns)


def _outputs_to_show(axis: Axis, output: int) -> range:
    """Choose as many outputs around one as leave the numbers of their input readable."""
    if axis.span > _DRAWABLE_CELLS:
        raise UsageError(f"a window {axis.span} pixels wide is too large to draw")
    if axis.before + axis.length + axis.after <= _WHOLE_INPUT_CELLS:
        return range(axis.outputs)
    readable = (_READABLE_CELLS - axis.span) // axis.stride + 1
    drawable = (_DRAWABLE_CELLS - axis.span) // axis.stride + 1
    return nearby(axis.outputs, output, min(max(readable, _FEWEST_OUTPUTS), drawable))


def _spread_to_show(axis: SpreadAxis, output: int) -> tuple[range, range]:
    """Choose the outputs of a transposed convolution around one, and the inputs that reach them."""
    if axis.span > _DRAWABLE_CELLS:
        raise UsageError(f"a window {axis.span} pixels wide is too large to draw")
    most_outputs = axis.outputs if axis.outputs <= _WHOLE_INPUT_CELLS else _READABLE_CELLS
    outputs = nearby(axis.outputs, output, most_outputs)
    if axis.length <= _READABLE_CELLS:
        return outputs, range(axis.length)
    while len(outputs) > _FEWEST_OUTPUTS and len(axis.inputs_near(outputs)) > _READABLE_CELLS:
        outputs = nearby(axis.outputs, output, len(outputs) - 1)
    return outputs, axis.inputs_near(outputs)


def nearby(outputs: int, output: int, most: int) -> range:
    """Choose up to `most` of so many outputs, with `output` as near their middle as it can be.

    >>> nearby(10, 5, 4), nearby(10, 9, 4), nearby(2, 0, 4)
    (range(3, 7), range(6, 10), range(0, 2))
    """
    first = max(min(output - most // 2, outputs - most), 0)
    return range(first, min(first + most, outputs))


def _inputs_to_show(axis: Axis, outputs: range) -> range:
    """Return the input under these outputs. At the far edge, add what the stride leaves out."""
    reach = axis.reach(outputs)
    if outputs.stop < axis.outputs:
        return reach
    end = min(axis.length + axis.after, reach.start + _DRAWABLE_CELLS)
    return range(reach.start, max(end, reach.stop))
