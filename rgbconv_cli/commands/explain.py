"""`explain`: the arithmetic behind one output value."""

import numpy as np

from rgbconv_cli.core.recipe import Recipe, make_recipe
from rgbconv_cli.core.records import Record, detail
from rgbconv_cli.core.run import Run
from rgbconv_cli.engine.forward import applied_weights
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.engine.padding import gather
from rgbconv_cli.engine.pointwise import activate
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.errors import UsageError
from rgbconv_cli.model.geometry import Pair, Sweep
from rgbconv_cli.model.layers import INPUT, Conv
from rgbconv_cli.model.words import channel_names, count, dims


class Explanation(Record):
    kernel: str
    input: str
    filter: int
    at: Pair
    channels: tuple[str, ...]
    channel_sums: list[float]
    bias: float
    total: float
    value: float  # After the activation.
    outputs: tuple[str, ...] = ()
    patch: Array
    weights: Array
    is_padding: Array
    recipe: Recipe = detail()
    conv: Conv = detail()
    rows: range = detail()  # Of the input, under the window.
    columns: range = detail()


def up_to_conv(recipe: Recipe) -> Recipe:
    """The recipe, ending at the conv layer that it names or else at its first."""
    convs = [layer.name for layer in recipe.network.layers if isinstance(layer, Conv)]
    if not recipe.asked and convs:
        recipe = make_recipe(recipe.network, recipe.preparation, (convs[0],), recipe.seed)
    if recipe.shows_several or recipe.shown[-1] not in convs:
        raise UsageError(
            "explain works on one conv layer", f"Name one with --layer: {', '.join(convs[:8])}"
        )
    return recipe


class Filter:
    """One filter of a run's last layer, over the tensor that the layer reads."""

    def __init__(self, run: Run, index: int, image_name: str) -> None:
        conv, step = run.layers[-1], run.plan.steps[-1]
        assert isinstance(conv, Conv) and step.sweep
        maps = step.output_shape[0]
        if index >= maps:
            raise UsageError(
                f"--filter {index}: there is only {count(maps, 'map')}, counted from 0"
            )
        self.run, self.conv, self.sweep = run, conv, step.sweep
        self.index, self.image_name = index, image_name
        if conv.sources == (INPUT,):
            self.x = run.tensor
            self.names = channel_names(self.x.shape[0], run.recipe.preparation.channel_order)
        else:
            self.x = Tensor(run.result(conv.sources[0]).compute(run.threads))
            self.names = tuple(f"map {channel}" for channel in range(self.x.shape[0]))
        weights, biases = applied_weights(conv, maps)
        self.weights = weights[index].astype(np.float64)
        self.bias = 0.0 if biases is None else float(biases[index])
        depth = len(self.weights)
        filters_per_group = maps * depth // self.x.shape[0]
        first = index // filters_per_group * depth
        self.channels = slice(first, first + depth)

    def explain(self, at: Pair) -> Explanation:
        height, width = self.sweep.output_size
        if at[0] >= height or at[1] >= width:
            raise UsageError(
                f"--at {at[0]},{at[1]} is outside the {dims((height, width))} output",
                f"The last position is {height - 1},{width - 1}.",
            )
        rows, columns = (axis.taps(output) for axis, output in zip(self.sweep, at, strict=True))
        patch = gather(self.x, np.array(rows), np.array(columns), self.conv.border)[self.channels]
        with np.errstate(all="ignore"):
            sums = (patch * self.weights).sum((1, 2)).tolist()
            total = sum(sums) + self.bias
            value = float(activate(np.array([total], np.float32), self.conv.activation)[0])
        return Explanation(
            kernel=self.run.recipe.name,
            input=self.image_name,
            filter=self.index,
            at=at,
            channels=self.names[self.channels],
            channel_sums=sums,
            bias=self.bias,
            total=total,
            value=value,
            patch=patch,
            weights=self.weights,
            is_padding=padding_mask(self.sweep, rows, columns),
            recipe=self.run.recipe,
            conv=self.conv,
            rows=rows,
            columns=columns,
        )


def padding_mask(sweep: Sweep, rows: range, columns: range) -> Array:
    down, across = (
        (np.array(positions) < 0) | (np.array(positions) >= axis.length)
        for positions, axis in zip((rows, columns), sweep, strict=True)
    )
    return np.logical_or.outer(down, across)
