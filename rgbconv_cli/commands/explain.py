"""`explain`: the arithmetic behind one output value."""

from typing import NamedTuple

import numpy as np

from rgbconv_cli.batch.names import protect
from rgbconv_cli.core.recipe import Recipe, only_recipe
from rgbconv_cli.core.run import Run, load
from rgbconv_cli.engine.cores import usable_cores
from rgbconv_cli.engine.forward import applied_weights, result_of
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.padding import gather
from rgbconv_cli.engine.pointwise import activate
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.export.atomic import writing
from rgbconv_cli.model.geometry import Axis, Pair, Sweep
from rgbconv_cli.model.layers import ALL_LAYERS, INPUT, Conv
from rgbconv_cli.model.words import channel_names, count, dims
from rgbconv_cli.settings.options import Options

_ANIMATED_OUTPUTS = 8  # Along each axis.
_ANIMATED_CELLS = 160


class Explanation(NamedTuple):
    input: str
    recipe: Recipe
    conv: Conv
    filter: int
    at: Pair
    rows: range  # Of the input, under the window.
    columns: range
    is_padding: Array
    channels: tuple[str, ...]
    patch: Array
    weights: Array
    channel_sums: list[float]
    bias: float
    total: float
    value: float  # After the activation.
    outputs: tuple[str, ...] = ()


class _Filter:
    """One filter of a conv layer, over the tensor that the layer reads."""

    def __init__(self, run: Run, index: int) -> None:
        conv, step = run.layers[-1], run.plan.steps[-1]
        assert isinstance(conv, Conv) and step.sweep
        maps = step.output_shape[0]
        if index >= maps:
            raise UsageError(
                f"--filter {index}: there is only {count(maps, 'map')}, counted from 0"
            )
        self.conv, self.sweep, self.index = conv, step.sweep, index
        self.x = run.tensor
        if conv.sources != (INPUT,):
            source = result_of(run.layers, run.plan, run.tensor, conv.sources[0], run.threads)
            self.x = Tensor(source.compute(run.threads))
        weights, biases = applied_weights(conv, maps)
        self.weights = weights[index].astype(np.float64)
        self.bias = 0.0 if biases is None else float(biases[index])
        depth = len(self.weights)
        first = index // (maps * depth // self.x.shape[0]) * depth
        self.channels = slice(first, first + depth)
        order = run.how.channel_order
        names = [f"map {channel}" for channel in range(self.x.shape[0])]
        self.names = channel_names(len(names), order) if conv.sources == (INPUT,) else tuple(names)

    def explain(self, source: str, recipe: Recipe, at: Pair) -> Explanation:
        rows, columns = (axis.taps(output) for axis, output in zip(self.sweep, at, strict=True))
        patch = gather(self.x, np.array(rows), np.array(columns), self.conv.border)[self.channels]
        with np.errstate(all="ignore"):
            sums = (patch * self.weights).sum((1, 2)).tolist()
            total = sum(sums) + self.bias
            value = float(activate(np.array([total], np.float32), self.conv.activation)[0])
        return Explanation(
            source,
            recipe,
            self.conv,
            self.index,
            at,
            rows,
            columns,
            _is_padding(self.sweep, rows, columns),
            self.names[self.channels],
            patch,
            self.weights,
            sums,
            self.bias,
            total,
            value,
        )


def _is_padding(sweep: Sweep, rows: range, columns: range) -> Array:
    down, across = (
        (np.array(positions) < 0) | (np.array(positions) >= axis.length)
        for positions, axis in zip((rows, columns), sweep, strict=True)
    )
    return np.logical_or.outer(down, across)


def explain(source: str, options: Options) -> Explanation:
    recipe = only_recipe(options)
    convs = [layer.name for layer in recipe.network.layers if isinstance(layer, Conv)]
    if not recipe.is_kernel and "layer" not in options and convs:
        recipe = Recipe(recipe.network, {**options, "layer": convs[0]}, recipe.label)
    if recipe.layer_option == ALL_LAYERS or recipe.shown[-1] not in convs:
        raise UsageError(
            "explain works on one conv layer", f"Name one with --layer: {', '.join(convs[:8])}"
        )
    path = options.get("output")
    if path:
        if not path.lower().endswith(".gif"):
            raise UsageError(f"-o {path}: the animation is a GIF", "End the name in .gif.")
        protect(path, [source, *recipe.network.files])
    picture = load(source, recipe)
    with located(source):
        run = Run(recipe, picture, usable_cores())
    chosen, at = _Filter(run, options.get("filter", 0)), options.get("at", (0, 0))
    height, width = chosen.sweep.output_size
    if at[0] >= height or at[1] >= width:
        raise UsageError(
            f"--at {at[0]},{at[1]} is outside the {dims((height, width))} output",
            f"The last position is {height - 1},{width - 1}.",
        )
    explanation = chosen.explain(source, recipe, at)
    if path:
        _animate(run, chosen, explanation, path)
    return explanation._replace(outputs=(path,) if path else ())


def _shown(axis: Axis, outputs: range) -> range:
    """The input under these outputs; at the far edge, also what the stride leaves unvisited."""
    reach = axis.reach(outputs)
    end = min(axis.length + axis.after, reach.start + _ANIMATED_CELLS)
    return range(reach.start, end) if outputs.stop == axis.outputs else reach


def _animate(run: Run, chosen: _Filter, explanation: Explanation, path: str) -> None:
    """Of a large image, only the neighbourhood of the position is shown."""
    from rgbconv_cli.render.animation import Scene, Stop, save_animation
    from rgbconv_cli.render.scales import Scale
    from rgbconv_cli.render.tiles import colour_pixels, weight_scale

    def nearby(axis: Axis, output: int) -> range:
        if axis.span > _ANIMATED_CELLS:
            raise UsageError(f"a window {axis.span} pixels wide is too large to animate")
        most = min(
            _ANIMATED_OUTPUTS, axis.outputs, (_ANIMATED_CELLS - axis.span) // axis.stride + 1
        )
        first = min(max(output - most // 2, 0), axis.outputs - most)
        return range(first, first + most)

    sweep = chosen.sweep
    down, across = nearby(sweep.rows, explanation.at[0]), nearby(sweep.columns, explanation.at[1])
    rows, columns = _shown(sweep.rows, down), _shown(sweep.columns, across)
    is_photo = chosen.conv.sources == (INPUT,) and run.picture.white
    seen = gather(
        run.as_seen() if is_photo else chosen.x,
        np.array(rows),
        np.array(columns),
        chosen.conv.border,
    )
    scale = weight_scale(np.nan_to_num(seen))
    stops = []
    for row in down:
        for column in across:
            there = chosen.explain(explanation.input, explanation.recipe, (row, column))
            taps = (np.array(there.rows) - rows.start, np.array(there.columns) - columns.start)
            stops.append(Stop((row, column), taps, there.channel_sums, there.value))
    conv = chosen.conv
    scene = Scene(
        title=f"{run.recipe.name}: stride {sweep.rows.stride},{sweep.columns.stride}, "
        f"padding {','.join(map(str, sweep.sides))}" + f" ({conv.border})" * any(sweep.sides),
        pixels=colour_pixels(seen, Scale(0, 1, scale.extent) if is_photo else scale),
        is_padding=_is_padding(sweep, rows, columns),
        weights=explanation.weights,
        channels=explanation.channels,
        bias=explanation.bias,
        activation=str(conv.activation or ""),
        output_size=(len(down), len(across)),
        stops=stops,
    )
    with writing(path) as file:
        save_animation(file, scene)
