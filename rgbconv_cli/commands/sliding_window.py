"""The scene of `explain`'s animation. Of a large image, only a neighbourhood is shown."""

import numpy as np

from rgbconv_cli.commands.explain import Explanation, Filter, padding_mask
from rgbconv_cli.engine.padding import gather
from rgbconv_cli.engine.prepare import has_white
from rgbconv_cli.errors import UsageError
from rgbconv_cli.model.geometry import Axis
from rgbconv_cli.render.animation import Scene, Stop
from rgbconv_cli.render.scales import Scale
from rgbconv_cli.render.tiles import colour_pixels, weight_scale

_OUTPUTS = 8  # Along each axis.
_CELLS = 160


def scene_around(chosen: Filter, explanation: Explanation) -> Scene:
    run, sweep, conv = chosen.run, chosen.sweep, chosen.conv
    down, across = map(_nearby, sweep, explanation.at)
    rows, columns = map(_shown, sweep, (down, across))
    is_photo = run.recipe.network.reads_image(conv) and has_white(run.original)
    x = run.as_seen() if is_photo else chosen.x
    seen = gather(x, np.array(rows), np.array(columns), conv.border)
    stops = []
    for row in down:
        for column in across:
            there = chosen.explain((row, column))
            taps = (np.array(there.rows) - rows.start, np.array(there.columns) - columns.start)
            stops.append(Stop((row, column), taps, there.channel_sums, there.value))
    padding = ",".join(map(str, sweep.sides)) + (f" ({conv.border})" if any(sweep.sides) else "")
    stride = f"{sweep.rows.stride},{sweep.columns.stride}"
    return Scene(
        title=f"{run.recipe.name}: stride {stride}, padding {padding}",
        pixels=colour_pixels(seen, Scale(0, 1) if is_photo else weight_scale(np.nan_to_num(seen))),
        is_padding=padding_mask(sweep, rows, columns),
        weights=explanation.weights,
        channels=explanation.channels,
        bias=explanation.bias,
        activation=str(conv.activation or ""),
        output_size=(len(down), len(across)),
        stops=stops,
    )


def _nearby(axis: Axis, output: int) -> range:
    if axis.span > _CELLS:
        raise UsageError(f"a window {axis.span} pixels wide is too large to animate")
    most = min(_OUTPUTS, axis.outputs, (_CELLS - axis.span) // axis.stride + 1)
    first = min(max(output - most // 2, 0), axis.outputs - most)
    return range(first, first + most)


def _shown(axis: Axis, outputs: range) -> range:
    """The input under these outputs; at the far edge, also what the stride leaves unvisited."""
    reach = axis.reach(outputs)
    end = min(axis.length + axis.after, reach.start + _CELLS)
    return range(reach.start, end) if outputs.stop == axis.outputs else reach
