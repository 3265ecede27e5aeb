"""Layers that join the results of several others."""

from collections.abc import Sequence
from typing import ClassVar

from rgbconv_cli.engine.concatenation import Concatenated
from rgbconv_cli.engine.maps import Maps
from rgbconv_cli.engine.pointwise import Summed
from rgbconv_cli.errors import UsageError
from rgbconv_cli.layers.keys import LayerType
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import (
    Content,
    Effect,
    Layer,
)
from rgbconv_cli.planning.plan import Step
from rgbconv_cli.words import format_shape


class Add(Layer):
    """The sum of several layers' results, as in a residual block."""

    is_local = True

    def content(self, *inputs: Content) -> Content:
        for term in inputs:
            if term.kind != "picture":
                return term
        return inputs[0]._replace(
            gain=sum(term.gain for term in inputs),
            is_shifted=any(term.is_shifted for term in inputs),
        )

    def effect(self, *inputs: Shape) -> Effect:
        shape = inputs[0]
        if len(set(inputs)) > 1:
            raise UsageError(
                f"its inputs differ in shape: {' and '.join(map(format_shape, inputs))}",
                "Use padding 'same' on the longer path, or a 1×1 conv on the shorter.",
            )
        return Effect(shape)

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        total = Summed(inputs)
        if inputs[0].opacity:
            from rgbconv_cli.engine.transparency import least_opacity

            total.opacity = least_opacity(list(inputs))
        return total


class Concat(Layer):
    """The maps of its sources side by side, or their vectors end to end."""

    is_local = True
    # This is far more maps than a layer may have. A few concats of concats could make billions.
    _MOST_LABELS: ClassVar[int] = 100_000

    def content(self, *inputs: Content) -> Content:
        if inputs[0].kind == "vector":
            return Content("vector")
        maps = sum(part.maps for part in inputs)
        if maps > self._MOST_LABELS:
            return Content("maps", maps)
        labels = []
        for source, part in zip(self.sources, inputs, strict=True):
            for index in range(part.maps):
                default_label = f"{source} {index}" if part.maps > 1 else source
                labels.append(part.label(index) or default_label)
        return Content("maps", maps, tuple(labels))

    def effect(self, *inputs: Shape) -> Effect:
        if len({shape[1:] for shape in inputs}) > 1:
            raise UsageError(
                f"its inputs differ in size: {' and '.join(map(format_shape, inputs))}",
                "Use padding 'same' and the same strides on every path.",
            )
        return Effect((sum(shape[0] for shape in inputs), *inputs[0][1:]))

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        return Concatenated(inputs)


TYPES = {
    "add": LayerType(lambda _: Add(), joins=True),
    "concat": LayerType(lambda _: Concat(), joins=True),
}
