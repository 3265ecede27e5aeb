"""One output of a kernel: its window, its products, and the im2col matrix around it."""

from math import prod

import numpy as np

from rgbconv_cli.commands.explain.filter import ConvFilter, FilterSum
from rgbconv_cli.commands.explain.sliding_window import nearby
from rgbconv_cli.engine.maps import Array, Maps, Piece
from rgbconv_cli.planning.geometry import Axis, Pair
from rgbconv_cli.planning.placement import GridAxis, Placement
from rgbconv_cli.planning.spread import SpreadAxis
from rgbconv_cli.web.encoding import (
    Json,
    as_texts,
    grey_pixels,
    number_grid,
    readable_text,
    shaded_numbers,
)
from rgbconv_cli.web.matrix import input_channel_names
from rgbconv_cli.web.page_run import PageRun
from rgbconv_cli.web.panes import MOST_NUMBERS_IN_A_CELL
from rgbconv_cli.web.state import PageState

_LONGEST_NUMBERED_SIDE = 7  # A larger window is shown as a picture.
_MOST_OUTPUTS_OF_AN_EXAMPLE = 8  # Along an axis. A worked example starts at its first output.
_MOST_IM2COL_ROWS = 150  # This is enough for a 7×7 filter of three channels.
_IM2COL_OUTPUTS_PER_AXIS = 4


def shown_filters(page_run: PageRun, state: PageState) -> list[ConvFilter]:
    """Return the chosen filter. A kernel that keeps the channels apart has one for each channel."""
    step = page_run.run.plan.steps[0]
    numbers = _shown_maps(step.output_shape[0], state, is_picture=step.content.kind == "picture")
    filters = [ConvFilter(page_run.run, step.name, number) for number in numbers]
    order = page_run.recipe.preparation.channel_order
    names = input_channel_names(page_run.photo.picture, filters[0].x.shape[0], order)
    for conv_filter in filters:
        conv_filter.names = names
    return filters


def chosen_output(state: PageState, placement: Placement) -> Pair:
    """Return the output that is pointed at: at first a small map's corner, or else the middle."""

    def along(axis: GridAxis, wanted: int | None) -> int:
        if wanted is not None:
            return min(wanted, axis.cells - 1)
        return 0 if axis.cells <= _MOST_OUTPUTS_OF_AN_EXAMPLE else axis.cells // 2

    row, column = state.at or (None, None)
    return along(placement.rows, row), along(placement.columns, column)


def value_at(maps: Maps, map_number: int, position: Pair) -> str:
    """Compute one value of a map, and write it for reading."""
    row, column = position
    with np.errstate(all="ignore"):
        values = maps.read(Piece(range(map_number, map_number + 1), range(row, row + 1)))
    return readable_text(float(values[0, 0, column]))


def describe_output(page_run: PageRun, state: PageState) -> Json:
    """Work out the chosen output of the first kernel, and follow it through the later steps."""
    filters = shown_filters(page_run, state)
    placement = page_run.run.placement(page_run.run.plan.steps[0])
    position = chosen_output(state, placement)
    sums = [conv_filter.explain(position) for conv_filter in filters]
    first = sums[0]
    description: Json = {
        "at": position,
        "placement": placement,
        "window": [
            GridAxis(taps.start, taps.step, len(taps)) for taps in (first.rows, first.columns)
        ],
        "sums": [_describe_sum(filter_sum) for filter_sum in sums],
        "border": first.conv.border if first.is_padding.any() else None,
        "later": _later_steps(page_run, state, position),
    }
    if first.conv.is_transposed:
        description["weights_met"] = list(first.kernel_rows), list(first.kernel_columns)
    if state.tab == "matrix":
        channel = min(state.channel, len(filters) - 1)
        description["matrix"] = _im2col(filters[channel], position)
        description["channel"] = channel
    return description


def _shown_maps(count: int, state: PageState, *, is_picture: bool) -> list[int]:
    if is_picture:
        return list(range(min(count, MOST_NUMBERS_IN_A_CELL)))
    return [min(state.map or 0, count - 1)]


def _describe_sum(filter_sum: FilterSum) -> Json:
    """Describe each term as patch × weights = products, and then their total."""
    patch, weights, products = filter_sum.patch, filter_sum.weights, filter_sum.products
    side = _LONGEST_NUMBERED_SIDE
    terms = []
    for term in filter_sum.terms():
        described: Json = {"name": term.name, "sum": readable_text(term.value)}
        if term.channel is not None and patch.size:
            described["patch"] = number_grid(patch[term.channel], patch, side, grey_pixels)
            described["weights"] = number_grid(weights[term.channel], weights, side)
            described["products"] = number_grid(products[term.channel], products, side)
        terms.append(described)
    conv, is_padding = filter_sum.conv, filter_sum.is_padding
    return {
        "terms": terms,
        "is_padding": is_padding.tolist() if max(is_padding.shape) <= side else [],
        "bias": readable_text(filter_sum.bias) if conv.has_bias else None,
        "total": readable_text(filter_sum.total),
        "activation": str(conv.activation) if conv.activation else None,
        "value": readable_text(filter_sum.activated),
    }


def _later_steps(page_run: PageRun, state: PageState, position: Pair) -> Json | None:
    """Follow an output through a pool or a chain, to a value of the result that depends on it."""
    _, *steps = page_run.run.plan.steps
    if not steps:
        return None
    names = []
    for step in steps:
        names.append(step.name if page_run.request.kernels.then else step.type)
        if step.motion:
            row, column = map(_output_reading, step.motion, position)
            if row is None or column is None:
                return {"steps": names, "at": None, "values": []}
            position = row, column
    maps = page_run.maps
    numbers = _shown_maps(maps.shape[0], state, is_picture=not page_run.has_feature_maps)
    return {
        "steps": names,
        "at": position,
        "placement": page_run.run.placement(page_run.step),
        "values": [value_at(maps, number, position) for number in numbers],
    }


def _output_reading(axis: Axis | SpreadAxis, position: int) -> int | None:
    """Find the output whose window holds this input nearest to its middle, if any holds it."""
    middle_tap = (axis.kernel - 1) / 2
    for tap in sorted(range(axis.kernel), key=lambda tap: abs(tap - middle_tap)):
        if isinstance(axis, SpreadAxis):
            output, remainder = axis.landing(position, tap), 0
        else:
            output, remainder = divmod(position + axis.before - tap * axis.dilation, axis.stride)
        if remainder == 0 and 0 <= output < axis.outputs:
            return output
    return None


def _im2col(conv_filter: ConvFilter, position: Pair) -> Json | None:
    """Unroll each window into a column. Of many outputs, only those near `position` are shown."""
    if conv_filter.weights.size > _MOST_IM2COL_ROWS:
        return None
    rows, columns = (
        nearby(outputs, output, _IM2COL_OUTPUTS_PER_AXIS)
        for outputs, output in zip(conv_filter.motion.output_size, position, strict=True)
    )
    sums = [conv_filter.explain((row, column)) for row in rows for column in columns]
    windows, paddings = zip(*map(_under_every_weight, sums), strict=True)
    patches = np.stack([window.ravel() for window in windows], axis=1)
    masks = np.stack([is_padding.ravel() for is_padding in paddings], axis=1)
    totals = np.array([filter_sum.total for filter_sum in sums])
    activated = np.array([filter_sum.activated for filter_sum in sums])
    weights, conv = conv_filter.weights, conv_filter.conv
    names = sums[0].channels
    return {
        "outputs": prod(conv_filter.motion.output_size),
        "columns": [filter_sum.at for filter_sum in sums],
        "rows": [(names[channel], *tap) for channel, *tap in np.ndindex(weights.shape)],
        "weights": shaded_numbers(weights.ravel(), weights),
        "texts": as_texts(patches),
        "is_padding": np.tile(masks, (len(names), 1)).tolist(),
        "bias": readable_text(conv_filter.bias) if conv.has_bias else None,
        "totals": shaded_numbers(totals, totals),
        "activation": str(conv.activation) if conv.activation else None,
        "activated": shaded_numbers(activated, activated),
    }


def _under_every_weight(filter_sum: FilterSum) -> tuple[Array, Array]:
    """Return the value that each weight meets, and a mask of those that are no input.

    In a transposed convolution, some weights meet no input. They get a 0.
    """
    rows, columns = np.ix_(filter_sum.kernel_rows, filter_sum.kernel_columns)
    window = np.zeros(filter_sum.kernel.shape)
    window[:, rows, columns] = filter_sum.patch
    is_padding = np.ones(window.shape[1:], bool)
    is_padding[rows, columns] = filter_sum.is_padding
    return window, is_padding
