"""The layer types of a network file: the keys of each, and the layer that they make.

Before a layer is built, the names of tensors are replaced by the tensors themselves.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import UsageError
from rgbconv_cli.kernels.building import build_conv
from rgbconv_cli.kernels.fields import ARRAY_SCHEMA, read_array
from rgbconv_cli.kernels.kernel_file import KERNEL_KEYS
from rgbconv_cli.options import kinds
from rgbconv_cli.options.kernel import ConvSpec, Geometry
from rgbconv_cli.options.kinds import Kind
from rgbconv_cli.options.settings import Option, Options, Parsed, Settings, option, switch
from rgbconv_cli.planning import layers
from rgbconv_cli.planning.geometry import Pair, Window
from rgbconv_cli.planning.layers import ACTIVATIONS, Activation, Layer
from rgbconv_cli.words import format_shape

Numbers = tuple[float, ...]


def _numbers_or_name(value: Any) -> Any:
    """Read a list of numbers, or the name of a tensor."""
    try:
        return kinds.NUMBERS.parse(value)
    except ValueError:
        if isinstance(value, str):
            return value
        raise


def _bias(value: Any) -> Any:
    """Read true, false or none, a list of numbers, or the name of a tensor."""
    try:
        return kinds.SWITCH.or_none().parse(value) or False
    except ValueError:
        return _numbers_or_name(value)


_WEIGHTS: Kind[Any] = Kind(
    lambda value: value if isinstance(value, str) else read_array(value),
    "nested lists",
    {"anyOf": [ARRAY_SCHEMA, {"type": "string"}]},
)
_VECTOR = Kind(_numbers_or_name, "numbers, or the name of a tensor", kinds.NUMBERS.schema)
_BIAS = Kind(
    _bias,
    "numbers, the name of a tensor, true or false",
    {"anyOf": [kinds.NUMBERS.schema, {"type": "boolean"}]},
)
COMMON_KEYS: Options = {
    "type": Option(kinds.TEXT, "The kind of layer."),
    "name": Option(kinds.TEXT, "For --layer and for `from`."),
    "from": Option(kinds.TEXTS, "The earlier layers that it reads; by default the one before."),
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WeightKeys(Settings):
    """The keys of every layer that has weights."""

    weights: Array | None = option(_WEIGHTS, None, "Nested lists, or the name of a tensor.")
    bias: Numbers | None = option(_BIAS, None, "Numbers, the name of a tensor, or true or false.")
    has_bias: bool = False  # True also for a bias whose numbers are not given.


def _conv(keys: Parsed) -> Layer:
    spec = ConvSpec.from_values(keys)
    if spec.weights is None and "filters" not in spec.given:
        raise UsageError("a conv needs `filters`, `weights` or `kernel`")
    return build_conv(spec)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LinearKeys(WeightKeys):
    """The keys of a linear layer."""

    features: int | None = option(kinds.COUNT, None, "How many values it makes.")
    in_features: int | None = option(kinds.COUNT, None, "How many values it must be given.")

    def build(self) -> Layer:
        """Make the layer, and check that its sizes agree with its weights."""
        weights = self.weights
        features = self.features
        in_features = self.in_features
        if weights is not None:
            weights = weights.astype("float32", copy=False)
            if weights.ndim == 1:  # The weights of a single output.
                weights = weights[None]
            features = features or len(weights)
            in_features = in_features or weights.shape[-1]
            if weights.shape != (features, in_features):
                raise UsageError(
                    f"weights: found {format_shape(weights.shape)}, "
                    f"expected {format_shape((features, in_features))}",
                    "Write them as outputs × inputs.",
                )
        if features is None:
            raise UsageError("a linear layer needs `features` or `weights`")
        if self.bias and len(self.bias) not in (1, features):
            raise UsageError(f"bias: found {len(self.bias)} numbers, expected 1 or {features}")
        # An untrained layer has a bias unless the file says otherwise, as in PyTorch.
        has_default_bias = weights is None and "bias" not in self.given
        return layers.Linear(
            features=features,
            in_features=in_features,
            weights=weights,
            bias=self.bias,
            has_bias=bool(self.bias) or self.has_bias or has_default_bias,
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BatchNormKeys(WeightKeys):
    """The keys of a batch norm."""

    mean: Numbers | None = option(_VECTOR, None, "The running mean.")
    var: Numbers | None = option(_VECTOR, None, "The running variance.")
    eps: float = option(kinds.NUMBER, 1e-5, "Added to the variance; 1e-5 by default.")

    def build(self) -> Layer:
        """Make the layer."""
        weights = None if self.weights is None else self.weights.astype("float32").ravel()
        return layers.BatchNorm(
            weights=weights, bias=self.bias, mean=self.mean, variance=self.var, eps=self.eps
        )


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
        return layers.Pool(kind=kind, window=window, count_include_pad=self.count_include_pad)


def _pointwise(name: str, keys: Parsed) -> Layer:
    """Make an activation layer. The keys of its type are its arguments, in order."""
    defaults = zip(LAYER_TYPES[name].keys, ACTIVATIONS[name], strict=True)
    arguments = tuple(keys.get(key, default) for key, default in defaults)
    return layers.Pointwise(activation=Activation(name, arguments))


class LayerType(NamedTuple):
    """The keys that one type of layer takes, and the function that makes it from them."""

    build: Callable[[Parsed], Layer]
    keys: Options = {}  # noqa: RUF012
    joins: bool = False  # Whether it reads several layers.


_POOL_KEYS = PoolKeys.options("size", "stride", "padding", "dilation", "ceil_mode")
LAYER_TYPES = {
    "conv": LayerType(
        _conv,
        {
            **KERNEL_KEYS,
            **WeightKeys.options(),
            "kernel": Option(
                kinds.TEXT, "A kernel, as for --kernel, whose keys this layer's keys override."
            ),
            **ConvSpec.options("filters", "kernel_size", "in_channels"),
        },
    ),
    "linear": LayerType(lambda keys: LinearKeys.from_values(keys).build(), LinearKeys.options()),
    "batchnorm": LayerType(
        lambda keys: BatchNormKeys.from_values(keys).build(), BatchNormKeys.options()
    ),
    "maxpool": LayerType(lambda keys: PoolKeys.from_values(keys).build("max"), _POOL_KEYS),
    "avgpool": LayerType(
        lambda keys: PoolKeys.from_values(keys).build("avg"),
        _POOL_KEYS | PoolKeys.options("count_include_pad"),
    ),
    "global_maxpool": LayerType(lambda _: layers.Pool(kind="max", window=None)),
    "global_avgpool": LayerType(lambda _: layers.Pool(kind="avg", window=None)),
    **{name: LayerType(partial(_pointwise, name)) for name in ACTIVATIONS},
    "leaky_relu": LayerType(
        partial(_pointwise, "leaky_relu"), {"slope": Option(kinds.NUMBER, "0.01 by default.")}
    ),
    "clip": LayerType(
        partial(_pointwise, "clip"),
        {
            "min": Option(kinds.NUMBER, "0 by default."),
            "max": Option(kinds.NUMBER, "255 by default."),
        },
    ),
    "magnitude": LayerType(lambda _: layers.Magnitude()),
    "softmax": LayerType(lambda _: layers.Softmax()),
    "flatten": LayerType(
        lambda keys: layers.Flatten(order=keys.get("order", "chw")),
        {"order": Option(kinds.choice("chw", "hwc"), "chw as in PyTorch, or hwc as in Keras.")},
    ),
    "add": LayerType(lambda _: layers.Add(), joins=True),
    "concat": LayerType(lambda _: layers.Concat(), joins=True),
}
