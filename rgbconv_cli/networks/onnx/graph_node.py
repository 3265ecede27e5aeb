"""A layer of an ONNX model. The runtime computes it, so only its description is here."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from rgbconv_cli.planning.geometry import Shape, Window
from rgbconv_cli.planning.layers import Content, Effect, Reach, Weighted


class Axes(NamedTuple):
    """How a graph's tensor becomes maps × height × width, a vector, or a plain array."""

    has_batch: bool = True
    order: tuple[int, ...] = ()  # Where the maps, the height and the width lie among the rest.

    def shape(self, stored: Shape) -> Shape:
        rest = stored[1:] if self.has_batch else stored
        rest = (1,) * (len(self.order) - len(rest)) + rest  # A lone map may have no axis of maps.
        return tuple(rest[axis] for axis in self.order) if self.order else rest or (1,)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GraphNode(Weighted):
    operation: str
    value: str  # The graph's name for its output.
    result: Content
    axes: Axes = Axes()
    weight_shape: Shape = ()
    biases: int = 0
    window: Window | None = None
    reach: Reach = "near"
    taps: int = 0  # If it enlarges its input: how many of those values one of its own is made of.
    # Multiply-adds for each of its values; or the tensor whose last axis gives their number.
    terms: int | str = 0
    # Of the graph's tensors, once the input is known.
    stored_shapes: Mapping[str, Shape] | None = None

    @property
    def type(self) -> str:
        return self.operation

    @property
    def untrained(self) -> bool:
        return False

    def content(self, *inputs: Content) -> Content:
        return self.result

    def effect(self, *inputs: Shape) -> Effect:
        assert self.stored_shapes
        shape, terms = self.axes.shape(self.stored_shapes[self.value]), self.terms
        if isinstance(terms, str):
            terms = (1, *self.stored_shapes.get(terms, ()))[-1]
        sweep = None
        if self.window and len(inputs[0]) == len(shape) == 3:
            sweep = self.window.place(inputs[0][1:])
        mult_adds = prod(shape) * terms
        return Effect(
            shape, self.weight_shape, self.biases, mult_adds, sweep, self.reach, self.taps
        )
