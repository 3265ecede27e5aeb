"""One output of an ONNX node as a layer, and what it costs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod

from rgbconv_cli.networks.external.layer import ExternalLayer
from rgbconv_cli.networks.onnx.operators import CONVS, PRODUCTS
from rgbconv_cli.planning.geometry import Shape


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NodeLayer(ExternalLayer):
    """An external layer that knows its place in the graph."""

    operator: str
    value: str  # The graph's name for its output.
    # For a convolution or a matrix product: the graph's names for the two tensors it multiplies.
    factors: tuple[str, ...] = ()
    summed_axis: int = -1  # For a matrix product: the axis of the first factor that it sums over.

    def with_shapes(self, shapes: Mapping[str, Shape]) -> "NodeLayer":
        """Fill in what depends on the input, given the shapes of its value and its factors."""
        stored_shape = shapes[self.value]
        outputs = prod(self.axes.shape(stored_shape))
        mult_adds = self._multiplications(outputs, shapes)
        if self.biases and self.operator != "Concat":
            mult_adds += outputs
        return replace(self, stored_shape=stored_shape, mult_adds=mult_adds)

    def _multiplications(self, outputs: int, shapes: Mapping[str, Shape]) -> int:
        if not self.factors:
            return outputs if self.weight_shape else 0
        input_shape, weight_shape = (shapes[name] for name in self.factors)
        if self.operator in CONVS:
            return outputs * prod(weight_shape[1:])
        if self.operator in PRODUCTS:
            return outputs * (input_shape[self.summed_axis] if input_shape else 1)
        # In a transposed convolution, each place of the input meets every weight.
        return prod(input_shape[2:]) * prod(weight_shape)
