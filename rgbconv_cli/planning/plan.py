"""A network's shapes, parameters and receptive fields for one input shape."""

from collections.abc import Sequence
from math import ceil, prod
from typing import NamedTuple

from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.planning.geometry import Axis, Pair, Shape, Sweep
from rgbconv_cli.planning.layers import INPUT, Content, Effect, Layer, Unsupported, Weighted
from rgbconv_cli.planning.placement import GridAxis, Placement
from rgbconv_cli.words import channel_names, format_shape


class Step(NamedTuple):
    name: str
    type: str
    output_shape: Shape
    weight_shape: Shape
    weights: int  # With `biases`: those that no earlier layer has too.
    biases: int
    mult_adds: int
    receptive_field: Pair | None
    placement: Placement | None  # Where its values lie on the input, if that is known.
    sweep: Sweep | None
    untrained: bool
    content: Content
    is_hidden: bool
    is_folded: bool

    @property
    def params(self) -> int:
        return self.weights + self.biases


class Plan(NamedTuple):
    input_shape: Shape
    steps: tuple[Step, ...]

    @property
    def total_params(self) -> int:
        return sum(step.params for step in self.steps)

    @property
    def total_mult_adds(self) -> int:
        return sum(step.mult_adds for step in self.steps)

    def step(self, name: str) -> Step:
        return next(step for step in self.steps if step.name == name)


class _Field(NamedTuple):
    """How a layer's values see the image along one axis."""

    size: float  # Image pixels behind one value.
    jump: float  # Image pixels from one value to the next.
    positions: int
    centre: float = 0  # Of the first value, in half pixels.

    def through(self, axis: Axis) -> "_Field":
        size = self.size + (axis.span - 1) * self.jump
        centre = self.centre + (axis.span - 1 - 2 * axis.before) * self.jump
        return _Field(size, self.jump * axis.stride, axis.outputs, centre)

    def grid(self) -> GridAxis:
        return GridAxis((self.centre + 1 - self.jump) / 2, self.jump, self.positions)

    def merged(self) -> "_Field":
        reach = (self.positions - 1) * self.jump
        return _Field(self.size + reach, self.jump, 1, self.centre + reach)

    def stretched(self, positions: int, taps: int) -> "_Field":
        jump = self.jump * self.positions / max(positions, 1)
        size = self.size + (taps - 1) * self.jump
        return _Field(size, jump, positions, self.centre - self.jump + jump)

    def padded(self, positions: int) -> "_Field":
        centre = self.centre - (positions - self.positions) * self.jump
        return self._replace(positions=positions, centre=centre)


def _fields(
    inputs: list[list[_Field] | None], effect: Effect, content: Content
) -> list[_Field] | None:
    """Along the height and the width; None where that cannot be known."""
    if effect.reach == "unknown" or None in inputs:
        return None
    fields = []
    for axis, along in enumerate(zip(*filter(None, inputs), strict=True)):
        # Where maps are joined, the one with the most positions says where they lie.
        field = max(along, key=lambda one: (one.positions, one.size))
        field = field._replace(size=max(one.size for one in along))
        if effect.sweep:
            field = field.through(effect.sweep[axis])
        elif effect.reach == "whole":
            field = field.merged()
        elif content.is_drawn:
            positions = effect.shape[1 + axis]
            field = (
                field.stretched(positions, effect.taps) if effect.taps else field.padded(positions)
            )
        fields.append(field)
    return fields


def infer_contents(layers: Sequence[Layer], channels: int, order: str) -> dict[str, Content]:
    contents = {INPUT: Content("picture", channels, channel_names(channels, order))}
    for layer in layers:
        contents[layer.name] = layer.content(*(contents[source] for source in layer.sources))
    return contents


def make_plan(layers: Sequence[Layer], input_shape: Shape, order: str = "rgb") -> Plan:
    contents = infer_contents(layers, input_shape[0], order)
    counted: set[str] = set()
    shapes = {INPUT: input_shape}
    fields: dict[str, list[_Field] | None] = {
        INPUT: [_Field(1, 1, length) for length in input_shape[1:]]
    }
    steps = []
    for layer in layers:
        effect = _effect(layer, shapes)
        field = _fields([fields[one] for one in layer.sources], effect, contents[layer.name])
        shapes[layer.name], fields[layer.name] = effect.shape, field
        weights, biases = prod(effect.weight_shape or (0,)), effect.biases
        if isinstance(layer, Weighted):
            weights = 0 if layer.weights_tensor in counted else weights
            biases = 0 if layer.bias_tensor in counted else biases
            counted.update(filter(None, (layer.weights_tensor, layer.bias_tensor)))
        steps.append(
            Step(
                name=layer.name,
                type=layer.type,
                output_shape=effect.shape,
                weight_shape=effect.weight_shape,
                weights=weights,
                biases=biases,
                mult_adds=effect.mult_adds,
                receptive_field=(ceil(field[0].size), ceil(field[1].size)) if field else None,
                placement=Placement(field[0].grid(), field[1].grid()) if field else None,
                sweep=effect.sweep,
                untrained=layer.untrained,
                content=contents[layer.name],
                is_hidden=layer.is_hidden,
                is_folded=layer.is_folded,
            )
        )
    return Plan(input_shape, tuple(steps))


def _effect(layer: Layer, shapes: dict[str, Shape]) -> Effect:
    try:
        return layer.effect(*(shapes[source] for source in layer.sources))
    except RgbconvError as error:
        problem = f"layer {layer.name}: {error.problem}"
        if len(shapes) > 1 and not isinstance(layer, Unsupported):
            trail = [f"{name} {format_shape(shape)}" for name, shape in shapes.items()]
            trail = trail if len(trail) < 16 else [trail[0], "…", *trail[-12:]]
            problem += f". The sizes up to it: {' → '.join(trail)}"
        raise type(error)(problem, error.fix) from None
