"""One output of a kernel: its window, its products, and the im2col matrix around it."""

from collections.abc import Sequence
from math import prod

import numpy as np

from rgbconv_cli.commands.explain_filter import ConvFilter, FilterSum
from rgbconv_cli.commands.sliding_window import nearby
from rgbconv_cli.engine.maps import Maps, Piece
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.planning.placement import GridAxis
from rgbconv_cli.web.drawing import Answer, figures, grey_pixels, grid, shades
from rgbconv_cli.web.scene import Scene
from rgbconv_cli.web.state import State
from rgbconv_cli.words import format_number

_LONGEST_NUMBERED = 7
_SMALL = 8  # Outputs along an axis.
_MOST_TAPS = 150
_COLUMNS_EACH_WAY = 4


def first_conv(scene: Scene, state: State) -> list[ConvFilter]:
    """The chosen filter; or, of a kernel that keeps the channels apart, one for each."""
    run, step = scene.run, scene.run.plan.steps[0]
    count = step.output_shape[0]
    chosen = (
        range(count)[:3] if step.content.kind == "picture" else [min(state.map or 0, count - 1)]
    )
    return [ConvFilter(run, step.name, index) for index in chosen]


def position(state: State, tracks: Sequence[GridAxis]) -> Pair:
    """At first, a small result's corner or a large one's middle."""
    wanted = state.at or [0 if track.cells <= _SMALL else track.cells // 2 for track in tracks]
    return min(wanted[0], tracks[0].cells - 1), min(wanted[1], tracks[1].cells - 1)


def value_at(maps: Maps, number: int, at: Pair) -> str:
    with np.errstate(all="ignore"):
        row = maps.read(Piece(range(number, number + 1), range(at[0], at[0] + 1)))
    return format_number(float(row[0, 0, at[1]]))


def kernel_point(scene: Scene, state: State) -> Answer:
    filters, tracks = first_conv(scene, state), scene.run.placement(scene.run.plan.steps[0])
    at = position(state, tracks)
    explanations = [one.explain(at) for one in filters]
    first = explanations[0]
    answer = {
        "at": at,
        "tracks": tracks,
        "window": [
            GridAxis(taps.start, taps.step, len(taps)) for taps in (first.rows, first.columns)
        ],
        "sums": list(map(_sum, explanations)),
        "border": first.conv.border if first.is_padding.any() else None,
        "later": _later(
            scene, state, [track.middle(i) for track, i in zip(tracks, at, strict=True)]
        ),
    }
    if state.tab == "matrix":
        answer["matrix"] = _im2col(filters[0], at)
    return answer


def _sum(filter_sum: FilterSum) -> Answer:
    terms, products = filter_sum.terms(), filter_sum.products
    rows = []
    for name, value, _, channel in terms:
        row: Answer = {"name": name, "sum": format_number(value)}
        if channel is not None:
            row["patch"] = grid(
                filter_sum.patch[channel], filter_sum.patch, _LONGEST_NUMBERED, grey_pixels
            )
            row["weights"] = grid(
                filter_sum.weights[channel], filter_sum.weights, _LONGEST_NUMBERED
            )
            row["products"] = grid(products[channel], products, _LONGEST_NUMBERED)
        rows.append(row)
    return {
        "terms": rows,
        "is_padding": filter_sum.is_padding.tolist()
        if max(filter_sum.is_padding.shape) <= _LONGEST_NUMBERED
        else [],
        "bias": format_number(filter_sum.bias) if filter_sum.conv.has_bias else None,
        "total": format_number(filter_sum.total),
        "activation": filter_sum.conv.activation and str(filter_sum.conv.activation),
        "value": format_number(filter_sum.activated),
    }


def _later(scene: Scene, state: State, place: list[float]) -> Answer | None:
    """What a pool or the steps of a chain make of the result at that place of the input."""
    if len(steps := scene.run.plan.steps) == 1:
        return None
    row, column = (
        track.cells_between(middle, middle)[0]
        for track, middle in zip(scene.run.placement(scene.step), place, strict=True)
    )
    count = scene.maps.shape[0]
    numbers = range(count)[:3] if scene.kind == "picture" else [min(state.map or 0, count - 1)]
    return {
        "steps": [step.name if scene.request.kernels.then else step.type for step in steps[1:]],
        "values": [value_at(scene.maps, number, (row, column)) for number in numbers],
    }


def _im2col(chosen: ConvFilter, at: Pair) -> Answer | None:
    """A column for each output, or for those around `at` where there are many."""
    if chosen.weights.size > _MOST_TAPS:
        return None
    down, across = (
        nearby(axis.outputs, output, _COLUMNS_EACH_WAY)
        for axis, output in zip(chosen.sweep, at, strict=True)
    )
    columns = [chosen.explain((row, column)) for row in down for column in across]
    matrix = np.stack([one.patch.ravel() for one in columns], 1)
    is_padding = np.stack(
        [np.broadcast_to(e.is_padding, e.patch.shape).ravel() for e in columns], 1
    )
    weights, totals = chosen.weights.ravel(), np.array([one.total for one in columns])
    return {
        "outputs": prod(chosen.sweep.output_size),
        "columns": [one.at for one in columns],
        "rows": [(columns[0].channels[c], y, x) for c, y, x in np.ndindex(chosen.weights.shape)],
        "weights": {"texts": figures(weights), "shades": shades(weights, weights)},
        "texts": figures(matrix),
        "is_padding": is_padding.tolist(),
        "bias": format_number(chosen.bias) if chosen.conv.has_bias else None,
        "totals": {"texts": figures(totals), "shades": shades(totals, totals)},
    }
