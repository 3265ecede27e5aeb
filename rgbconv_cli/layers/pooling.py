"""Pools. The class `Pool` is in planning/layers.py."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import gcd, prod
from typing import Annotated, Any, Literal

import numpy as np

from rgbconv_cli.engine.maps import Array, Maps
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.errors import UsageError
from rgbconv_cli.layers.arguments import (
    Calls,
    DataFormat,
    DefaultOnly,
    Entry,
    KerasPadding,
    Margin,
    OptionalSize,
    Size,
    Switch,
)
from rgbconv_cli.layers.keys import LayerType
from rgbconv_cli.options import kinds
from rgbconv_cli.options.kernel import Geometry
from rgbconv_cli.options.kinds import Kind
from rgbconv_cli.options.settings import Option, option, switch
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Pair, Shape, Window
from rgbconv_cli.planning.layers import Effect, Layer, Pool
from rgbconv_cli.planning.placement import AxisLinks
from rgbconv_cli.planning.plan import Step


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PoolKeys(Geometry):
    """The keys of a max pool or an average pool."""

    size: Pair = option(kinds.PAIR, (2, 2), "N or [H, W]; 2 by default.")
    stride: Pair = option(kinds.PAIR, (2, 2), "N or [H, W]; the size by default.")
    ceil_mode: bool = switch("Keep a last window that hangs over the edge.")
    count_include_pad: bool = option(kinds.SWITCH, True, "Average over padding too.")

    def build(self, kind: Literal["max", "avg"]) -> Layer:
        """Make the layer. Its stride is its size, unless the file gives one."""
        stride = self.stride if "stride" in self.given else self.size
        window = Window(self.size, stride, self.dilation, self.padding, self.ceil_mode)
        return Pool(kind=kind, window=window, count_include_pad=self.count_include_pad)


OutputSize = tuple[int | None, int | None]  # None keeps the length of the input.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AdaptivePool(Layer):
    """A pool that chooses its windows so that its output has a given size."""

    kind: Literal["max", "avg"]
    size: OutputSize

    @property
    def type(self) -> str:
        return f"adaptive_{self.kind}pool"

    def effect(self, *inputs: Shape) -> Effect:
        (shape,) = inputs
        self._need_maps(shape)
        channels, height, width = shape
        rows = _adaptive_links(height, self.size[0] or height)
        columns = _adaptive_links(width, self.size[1] or width)
        return Effect((channels, rows.outputs, columns.outputs), links=(rows, columns))

    def run(self, inputs: Sequence[Maps], step: Step) -> Maps:
        limits.check(f"values from layer {self.name}", prod(step.output_shape), limits.HELD_VALUES)
        values: Array = inputs[0].compute(1)
        # The axis that shrinks more goes first, so that the values in between are few.
        for axis in sorted((1, 2), key=lambda axis: step.output_shape[axis] / values.shape[axis]):
            pooled = self._pool_last_axis(values.swapaxes(axis, 2), step.output_shape[axis])
            values = pooled.swapaxes(axis, 2)
        return Tensor(values.astype(np.float32, order="C"))

    def _pool_last_axis(self, values: Array, outputs: int) -> Array:
        starts, stops = _adaptive_window(np.arange(outputs), values.shape[2], outputs)
        # `reduceat` reduces from each bound to the next, and needs a value at the last bound too.
        bounds = np.column_stack([starts, stops]).ravel()
        padded = np.pad(values, ((0, 0), (0, 0), (0, 1)))
        if self.kind == "max":
            return np.maximum.reduceat(padded, bounds, axis=2)[..., ::2]
        sums = np.add.reduceat(padded, bounds, axis=2, dtype=np.float64)[..., ::2]
        return np.asarray(sums / (stops - starts))


def _adaptive_window(output: Any, inputs: int, outputs: int) -> tuple[Any, Any]:
    """Find where the window of an output, or of an array of them, starts and stops.

    >>> [_adaptive_window(output, 5, 3) for output in range(3)]
    [(0, 2), (1, 4), (3, 5)]
    """
    return output * inputs // outputs, ((output + 1) * inputs + outputs - 1) // outputs


def _adaptive_links(inputs: int, outputs: int) -> AxisLinks:
    repeats = gcd(inputs, outputs)
    return AxisLinks(
        lambda output: range(*_adaptive_window(output, inputs, outputs)),
        outputs,
        first_centre=(inputs / outputs - 1) / 2,
        input_step=inputs // repeats,
        output_step=outputs // repeats,
    )


def _output_size(value: object) -> OutputSize:
    if not isinstance(value, list | tuple) or None not in value:
        return kinds.PAIR.parse(value)
    height, width = (None if side is None else kinds.COUNT.parse(side) for side in value)
    return height, width


_OUTPUT_SIZE = Kind(
    _output_size,
    kinds.PAIR.expected,
    {"anyOf": [kinds.PAIR.schema, {"type": "array", "items": {"type": ["integer", "null"]}}]},
)
_ADAPTIVE_KEYS = {
    "size": Option(_OUTPUT_SIZE, "The size of the output: N or [H, W]; 1 by default.")
}
_POOL_KEYS = PoolKeys.options("size", "stride", "padding", "dilation", "ceil_mode")
TYPES = {
    "maxpool": LayerType(lambda keys: PoolKeys.from_values(keys).build("max"), _POOL_KEYS),
    "avgpool": LayerType(
        lambda keys: PoolKeys.from_values(keys).build("avg"),
        _POOL_KEYS | PoolKeys.options("count_include_pad"),
    ),
    "global_maxpool": LayerType(lambda _: Pool(kind="max", window=None)),
    "global_avgpool": LayerType(lambda _: Pool(kind="avg", window=None)),
    "adaptive_maxpool": LayerType(
        lambda keys: AdaptivePool(kind="max", size=keys.get("size", (1, 1))), _ADAPTIVE_KEYS
    ),
    "adaptive_avgpool": LayerType(
        lambda keys: AdaptivePool(kind="avg", size=keys.get("size", (1, 1))), _ADAPTIVE_KEYS
    ),
}


def _torch_window(size: Pair, stride: Pair | None, padding: Pair) -> Entry:
    if any(2 * margin > side for margin, side in zip(padding, size, strict=True)):
        raise UsageError("PyTorch pads a pool by at most half of its size", "Use less padding.")
    return {"size": size, "stride": stride, "padding": padding}


def _torch_max_pool(
    kernel_size: Size,
    stride: OptionalSize = None,
    padding: Margin = (0, 0),
    dilation: Size = (1, 1),
    return_indices: DefaultOnly = False,
    ceil_mode: Switch = False,
) -> list[Entry]:
    window = _torch_window(kernel_size, stride, padding)
    return [{"type": "maxpool", **window, "dilation": dilation, "ceil_mode": ceil_mode}]


def _torch_avg_pool(
    kernel_size: Size,
    stride: OptionalSize = None,
    padding: Margin = (0, 0),
    ceil_mode: Switch = False,
    count_include_pad: Switch = True,
    divisor_override: DefaultOnly = None,
) -> list[Entry]:
    pool = {"type": "avgpool", **_torch_window(kernel_size, stride, padding)}
    return [pool | {"ceil_mode": ceil_mode, "count_include_pad": count_include_pad}]


def _torch_adaptive_pool(
    kind: str, output_size: Annotated[OutputSize, _OUTPUT_SIZE], return_indices: DefaultOnly = False
) -> list[Entry]:
    return [{"type": f"adaptive_{kind}pool", "size": output_size}]


PYTORCH: Calls = {
    "MaxPool2d": _torch_max_pool,
    "AvgPool2d": _torch_avg_pool,
    "AdaptiveMaxPool2d": partial(_torch_adaptive_pool, "max"),
    "AdaptiveAvgPool2d": partial(_torch_adaptive_pool, "avg"),
}


def _keras_pool(
    kind: str,
    pool_size: Size = (2, 2),
    strides: OptionalSize = None,
    padding: KerasPadding = "valid",
    data_format: DataFormat = None,
) -> list[Entry]:
    pool: Entry = {"type": f"{kind}pool", "size": pool_size, "stride": strides, "padding": padding}
    if kind == "avg" and padding == "same":
        pool["count_include_pad"] = False
    return [pool]


def _keras_global_pool(
    kind: str, data_format: DataFormat = None, keepdims: Switch = False
) -> list[Entry]:
    pool = {"type": f"global_{kind}pool"}
    return [pool] if keepdims else [pool, {"type": "flatten"}]


KERAS: Calls = {
    "MaxPooling2D": partial(_keras_pool, "max"),
    "MaxPool2D": partial(_keras_pool, "max"),
    "AveragePooling2D": partial(_keras_pool, "avg"),
    "AvgPool2D": partial(_keras_pool, "avg"),
    "GlobalMaxPooling2D": partial(_keras_global_pool, "max"),
    "GlobalMaxPool2D": partial(_keras_global_pool, "max"),
    "GlobalAveragePooling2D": partial(_keras_global_pool, "avg"),
    "GlobalAvgPool2D": partial(_keras_global_pool, "avg"),
}
