"""Whether a layer's result is that of one convolution, and whether it can be exact."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.errors import UsageError
from rgbconv_cli.exact.filters import Filters, as_fraction, filters_of
from rgbconv_cli.exact.inputs import (
    WholeRange,
    comes_as_floats,
    has_lost_digits,
    whole_range,
    wide_tensor,
)
from rgbconv_cli.exact.planes import EXACT_ACTIVATIONS
from rgbconv_cli.options.kinds import FIRST_INEXACT_WHOLE
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.geometry import Sweep, Window
from rgbconv_cli.planning.layers import INPUT, Activation, Conv, Identity, Pointwise, Pool
from rgbconv_cli.planning.plan import Step
from rgbconv_cli.spelling import spell

# An average pool without a kernel, for one, is computed as if this kernel came before it.
_NO_CONVOLUTION = Conv(
    weights=np.ones((1, 1, 1, 1), np.float32), filters=1, window=Window((1, 1)), per_channel=True
)


@dataclass(frozen=True)
class PlacedPool:
    """A pool, with the way in which its window moves over this input."""

    pool: Pool
    sweep: Sweep


@dataclass(frozen=True, kw_only=True, eq=False)
class OneConvolution:
    """A convolution of the image, with the activations and pools that follow it."""

    run: Run
    x: Tensor
    conv: Conv
    conv_step: Step | None  # None if the steps run on the image itself.
    filters: Filters
    pad_value: Fraction
    steps: list[Activation | PlacedPool]

    def whole_inputs(self) -> WholeRange | str:
        """Return the range of the input if the result can be exact, or else the reason why not."""
        if not self.filters.are_whole:
            return "the weights are not whole numbers times a factor"
        if self.pad_value.denominator != 1:
            return "the pad value is not a whole number"
        for step in self.steps:
            if isinstance(step, Activation) and step.name not in EXACT_ACTIVATIONS:
                return f"{step.name} gives no fractions"
        if has_lost_digits(self.run):
            return "the input has passed through float32, which cannot hold its values"
        inputs = whole_range(self.x)
        if inputs is None:
            return "the input's values are not whole numbers"
        self._check_digits(inputs)
        return inputs

    def _check_digits(self, inputs: WholeRange) -> None:
        """Refuse numbers that are whole only because float64 has no room for their last digits."""
        largest_float = float(np.abs(self.filters.weights).max())
        if comes_as_floats(self.x):
            low, high, _ = self.x.stored_range
            largest_float = max(largest_float, inputs.largest, -low, high)
        if largest_float >= FIRST_INEXACT_WHOLE:
            raise UsageError(
                "a weight or an input value is 2^53 or more, so it may not have been read exactly",
                f"Use smaller numbers, or {spell('dtype', 'float64')}.",
            )


def as_one_convolution(run: Run, layer_name: str) -> OneConvolution | None:
    """Describe the way to a layer, unless it has other layers than such a convolution has."""
    layers = {layer.name: layer for layer in run.layers}
    conv, conv_step = _NO_CONVOLUTION, None
    steps: list[Activation | PlacedPool] = []
    while layer_name != INPUT:
        layer, step = layers[layer_name], run.plan.step(layer_name)
        if isinstance(layer, Conv) and layer.sources == (INPUT,):
            conv, conv_step = layer, step
            if layer.activation:
                steps.insert(0, layer.activation)
        elif isinstance(layer, Pointwise):
            steps.insert(0, layer.activation)
        elif isinstance(layer, Pool) and step.sweep:
            steps.insert(0, PlacedPool(layer, step.sweep))
        elif not isinstance(layer, Identity):
            return None
        (layer_name,) = layer.sources
    return OneConvolution(
        run=run,
        x=wide_tensor(run),
        conv=conv,
        conv_step=conv_step,
        filters=filters_of(conv, conv.maps_from(run.plan.input_shape[0])),
        pad_value=as_fraction(conv.pad_value),
        steps=steps,
    )
