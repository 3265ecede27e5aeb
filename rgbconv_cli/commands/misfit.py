"""Finding the layer that does not fit its input, and what would fit instead.

Every kind of model is asked in the same way: its first layers are planned for some input.
"""

from bisect import bisect_left
from collections.abc import Callable
from math import prod
from typing import NamedTuple

from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.geometry import Pair, Shape
from rgbconv_cli.planning.layers import CONV_TYPES, INPUT, Layer, Unsupported
from rgbconv_cli.planning.plan import Plan, make_plan
from rgbconv_cli.words import format_shape

_JOINS = ("add", "concat")
_RESHAPES = ("reshape", "flatten")
# Sizes that line up repeat with the total stride, which is at most this in usual networks.
_FARTHEST_SIZE = 128
# No larger side is tried, since an external model may have to run on it.
_LARGEST_SIDE = 2048
# The search ends once it has planned this many layers in all.
_MOST_PLANNED_LAYERS = 60_000


class Misfit(NamedTuple):
    """The layers before the one that does not fit. An empty text leaves the layer's own words."""

    before: Plan
    problem: str = ""
    fix: str = ""
    sizes: str = ""  # A sentence on the sizes of input that would fit.


class _Trials:
    """Plans the first layers of a recipe for inputs of other sizes."""

    def __init__(self, recipe: Recipe, channels: int) -> None:
        self.recipe = recipe
        self.layers = recipe.layers
        self.channels = channels
        self.planned_layers = 0
        self.failed_joins: set[int] = set()  # The indices of those that have not lined up.

    def plan(self, count: int, size: Pair) -> Plan:
        """Plan the first `count` layers for this height and width."""
        self.planned_layers += count
        shape = (self.channels, *size)
        layers = self.recipe.network.runner.layers_for(self.layers[:count], shape) if count else ()
        return make_plan(layers, shape, self.recipe.preparation.channel_order)

    def fits(self, count: int, size: Pair) -> bool:
        try:
            self.plan(count, size)
        except RgbconvError:
            return False
        return True

    def count_fitting(self, size: Pair) -> int:
        """Count the layers before the first one that does not fit."""
        counts = range(1, len(self.layers) + 1)
        return bisect_left(counts, True, key=lambda count: not self.fits(count, size))

    def inputs_of(self, index: int, size: Pair) -> list[Shape]:
        """Return the shapes that a layer gets, or none if an earlier layer does not fit."""
        try:
            plan = self.plan(index, size)
        except RgbconvError:
            return []
        shapes = {INPUT: plan.input_shape} | {step.name: step.output_shape for step in plan.steps}
        return [shapes[source] for source in self.layers[index].sources]

    def lines_up(self, size: Pair) -> bool:
        """Tell whether all layers fit, as far as the last one that joins others."""
        if min(size) < 1 or self.planned_layers > _MOST_PLANNED_LAYERS:
            return False
        # An external model fails slowly, so the joins that are known to be delicate come first.
        for index in sorted(self.failed_joins):
            if len({shape[1:] for shape in self.inputs_of(index, size)}) != 1:
                return False
        joins = [index for index, layer in enumerate(self.layers) if _is_join(layer)]
        if self.fits(joins[-1] + 1, size):
            return True
        self.failed_joins.update({self.count_fitting(size)}.intersection(joins))
        return False


def find_misfit(recipe: Recipe, image_shape: Shape) -> Misfit | None:
    """Find the first layer that does not fit. Return None if the fault lies elsewhere."""
    network = recipe.network
    try:
        channels, height, width = recipe.preparation.tensor_shape(image_shape, network.channels)
    except RgbconvError:
        return None
    if network.input_channels not in (None, channels):
        return None
    size = (height, width)
    trials = _Trials(recipe, channels)
    index = trials.count_fitting(size)
    if index == len(recipe.layers):
        return None
    layer, before = recipe.layers[index], trials.plan(index, size)
    inputs = trials.inputs_of(index, size)
    place = f"{network.label}: layer {layer.name}"

    if isinstance(layer, Unsupported):
        return Misfit(before)
    if _is_join(layer) and len({shape[1:] for shape in inputs}) > 1:
        problem = f"{place}: its inputs differ in size: {' and '.join(map(format_shape, inputs))}"
        trials.failed_joins.add(index)
        return Misfit(before, problem, _sizes_that_line_up(trials, size))
    if (taken := _features_taken(recipe, index, inputs[0])) not in (None, prod(inputs[0])):
        assert taken
        return _linear_misfit(trials, index, before, taken)
    return Misfit(before, sizes=_least_size(trials, index, size))


def _is_join(layer: Layer) -> bool:
    return layer.type in _JOINS and len(layer.sources) > 1


def _sizes_that_line_up(trials: _Trials, size: Pair) -> str:
    """Name the nearest smaller and the nearest larger input at which the skip connections fit."""
    height, width = size
    sides = _nearest(height, lambda side: trials.lines_up((side, side)))
    if not sides:
        return ""
    if height == width:
        sizes = [(side, side) for side in sides]
    else:  # Each axis is searched while the other has a length that fits.
        heights = _nearest(height, lambda side: trials.lines_up((side, sides[0]))) or sides
        widths = _nearest(width, lambda side: trials.lines_up((sides[0], side))) or sides
        sizes = sorted({(heights[0], widths[0]), (heights[-1], widths[-1])})
    listed = " and ".join(map(format_shape, sizes))
    if len(sizes) == 1:
        return f"The nearest input size at which the skip connections line up is {listed}."
    return f"The nearest input sizes at which the skip connections line up are {listed}."


def _nearest(length: int, fits: Callable[[int], bool]) -> list[int]:
    """Find the nearest lengths that fit, below and above. One that fits itself stands alone."""
    if fits(length):
        return [length]
    smaller = range(length - 1, max(length - _FARTHEST_SIZE, 0), -1)
    larger = range(length + 1, length + _FARTHEST_SIZE)
    found = [next(filter(fits, lengths), 0) for lengths in (smaller, larger)]
    return [other for other in found if other]


def _features_taken(recipe: Recipe, index: int, input_shape: Shape) -> int | None:
    """Return the length of the vector that a linear layer takes, if this is one or feeds one.

    An exporter may write that length into the reshape before the linear layer, which fails first.
    """
    layer = recipe.layers[index]
    if layer.type in _RESHAPES:
        layer = next((later for later in recipe.layers if layer.name in later.sources), layer)
    elif prod(input_shape) != input_shape[0]:  # It lacks a flatten, and says so itself.
        return None
    if layer.type != "linear":
        return None
    if not recipe.network.runner.is_external:
        return getattr(layer, "in_features", None)
    outputs = recipe.network.content(layer.name).length
    return prod(getattr(layer, "weight_shape", ())) // outputs if outputs else None


def _linear_misfit(trials: _Trials, index: int, before: Plan, taken: int) -> Misfit:
    """Say how many inputs a linear layer needs, and which size of input would give it its own."""

    def features_at(side: int) -> int:
        return sum(map(prod, trials.inputs_of(index, (side, side))[:1]))

    layer = trials.layers[index]
    _, height, width = before.input_shape
    given = prod(trials.inputs_of(index, (height, width))[0])
    sizes = ""
    side = _shortest_side(lambda side: features_at(side) >= taken)
    if side and features_at(side) == taken:
        sizes = f"The smallest input that gives it {taken:,} is {side}×{side}."
    network = trials.recipe.network
    if not network.runner.is_external:
        return Misfit(before, sizes=sizes)
    place = f"{network.label}: layer {layer.name}"
    problem = f"{place}: the linear layer takes {taken:,} inputs, but it gets {given:,}"
    return Misfit(before, problem, f"It needs in_features={given}.", sizes)


def _least_size(trials: _Trials, index: int, size: Pair) -> str:
    """Name the smallest input for which a window finds room, if this one was too small."""
    if trials.layers[index].type not in (*CONV_TYPES, "maxpool", "avgpool") or index == 0:
        return ""
    side = _shortest_side(lambda side: trials.fits(index + 1, (side, side)))
    if not side or side <= min(size):
        return ""
    return f"The smallest input that fits this layer is {side}×{side}."


def _shortest_side(is_enough: Callable[[int], bool]) -> int | None:
    """Find the shortest side of a square input that is large enough. Small ones are tried first."""
    longest = 1
    while not is_enough(longest):
        longest *= 2
        if longest > _LARGEST_SIDE:
            return None
    return bisect_left(range(longest), True, lo=longest // 2 + 1, key=is_enough)
