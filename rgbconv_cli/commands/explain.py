"""`explain`: the arithmetic behind one output value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.forward import applied_weights, convolve
from rgbconv_cli.engine.magnitude import Magnitudes
from rgbconv_cli.engine.maps import Array, Piece
from rgbconv_cli.engine.padding import gather
from rgbconv_cli.engine.pointwise import activate
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.errors import UsageError
from rgbconv_cli.pipeline.channel_terms import Terms, channel_terms
from rgbconv_cli.pipeline.recipe import Recipe, make_recipe
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.geometry import Pair, Sweep
from rgbconv_cli.planning.layers import Conv, Magnitude, Pointwise
from rgbconv_cli.records.record import Record, detail
from rgbconv_cli.words import channel_names, counted, format_shape


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Later(Record):
    """A step of a chain that follows the explained kernel."""

    step: str
    inputs: list[float]
    value: float


class Term(NamedTuple):
    name: str
    value: float
    size: float  # Of several channels, the sum of their sizes.
    channel: int | None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Explanation(Record):
    kernel: str
    input: str
    filter: int
    at: Pair
    channels: tuple[str, ...]
    channel_sums: list[float]
    bias: float
    total: float
    value: float  # After the activation, and after the steps in `then`.
    then: Sequence[Later] = ()
    activated: float = detail()
    outputs: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    patch: Array
    weights: Array
    is_padding: Array
    recipe: Recipe = detail()
    conv: Conv = detail()
    rows: range = detail()  # Of the input, under the window.
    columns: range = detail()

    @property
    def subject(self) -> str:
        """Such as 'sobel: map 1 (y)'."""
        layer = "" if len(self.recipe.network.layers) == 1 else f", layer {self.conv.name}"
        label = f" ({self.conv.labels[self.filter]})" if self.conv.labels else ""
        return f"{self.recipe.title}{layer}: map {self.filter}{label}"

    @property
    def products(self) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self.patch * self.weights)

    def terms(self, most: int = 4) -> list[Term]:
        """The channels that contribute most, in their own order, and then the rest as one."""
        sizes = np.nan_to_num(np.abs(self.channel_sums), posinf=0)
        shown = sorted(np.argsort(-sizes, kind="stable")[:most].tolist())
        terms = [Term(self.channels[i], self.channel_sums[i], sizes[i], i) for i in shown]
        if others := len(sizes) - len(shown):
            value = sum(self.channel_sums) - sum(term.value for term in terms)
            terms.append(Term(f"{others} others", value, np.delete(sizes, shown).sum(), None))
        return terms


def up_to_conv(recipe: Recipe, *, is_chain: bool) -> tuple[Recipe, str]:
    """The conv layer to explain, and the recipe cut down to what that needs.

    It is the named one, or a network's first. Of a chain it is the last, and the steps after it
    stay for as long as they keep each value in its place.
    """
    layers = recipe.network.layers
    convs = [layer.name for layer in layers if layer.type == "conv"]
    conv = last = recipe.shown[-1] if recipe.asked or not convs else convs[-1 if is_chain else 0]
    if recipe.shows_several or conv not in convs or not recipe.network.conv(conv):
        others = ", ".join(name for name in convs[:8] if recipe.network.conv(name))
        raise UsageError(
            "explain works on one 2-D conv layer with float weights",
            f"Name one with --layer: {others}" if others else "",
        )
    if is_chain and not recipe.asked:
        for layer in layers:
            if layer.sources == (last,) and isinstance(layer, Pointwise | Magnitude):
                last = layer.name
    return make_recipe(recipe.network, recipe.preparation, (last,), recipe.seed), conv


class Filter:
    """One filter of a conv layer, over the tensor that the layer reads."""

    def __init__(self, run: Run, layer: str, index: int, image_name: str) -> None:
        position = [one.name for one in run.layers].index(layer)
        conv, step = run.conv(layer), run.plan.steps[position]
        self.later = run.layers[position + 1 :]
        assert isinstance(conv, Conv) and step.sweep
        maps = step.output_shape[0]
        if index >= maps:
            raise UsageError(
                f"--filter {index}: there is only {counted(maps, 'map')}, counted from 0"
            )
        self.run, self.conv, self.sweep = run, conv, step.sweep
        self.index, self.image_name = index, image_name
        if run.recipe.network.reads_image(conv):
            self.x = run.tensor
            self.names = channel_names(self.x.shape[0], run.recipe.preparation.channel_order)
        else:
            self.x = Tensor(run.result(conv.sources[0]).compute(run.threads))
            source = run.plan.step(conv.sources[0]).content
            self.names = tuple(source.label(i) or f"map {i}" for i in range(source.maps))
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
                f"--at {at[0]},{at[1]} is outside the {format_shape((height, width))} output",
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
            activated=value,
            patch=patch,
            weights=self.weights,
            is_padding=padding_mask(self.sweep, rows, columns),
            recipe=self.run.recipe,
            conv=self.conv,
            rows=rows,
            columns=columns,
        )

    def terms(self) -> Terms:
        """Its whole map, channel by channel."""
        channels = range(self.channels.start, self.channels.stop)
        return channel_terms(
            self.x, channels, self.names, self.weights, self.bias, self.sweep, self.conv.border
        )

    def follow(self, explanation: Explanation) -> Explanation:
        """The same, with its value carried through the later steps."""
        if not self.later:
            return explanation
        (row, column), sums = explanation.at, convolve(self.conv, self.x, self.sweep)
        values = sums.read(Piece(range(sums.shape[0]), range(row, row + 1)))[:, 0, column]
        values, index, steps = activate(values.copy(), self.conv.activation), self.index, []
        for layer in self.later:
            if isinstance(layer, Pointwise):
                inputs = [float(values[index])]
                activate(values, layer.activation)
            else:
                inputs, index = values.tolist(), 0
                values = Magnitudes(Tensor(values[:, None, None])).compute(1).ravel()
            steps.append(Later(step=layer.name, inputs=inputs, value=float(values[index])))
        return replace(explanation, then=steps, value=steps[-1].value)


def padding_mask(sweep: Sweep, rows: range, columns: range) -> Array:
    down, across = (
        (np.array(positions) < 0) | (np.array(positions) >= axis.length)
        for positions, axis in zip((rows, columns), sweep, strict=True)
    )
    return np.logical_or.outer(down, across)
