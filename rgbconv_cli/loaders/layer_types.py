"""The layer types of a network file: the keys of each, and the layer that they make."""

from collections.abc import Callable
from typing import Any, NamedTuple

from rgbconv_cli.errors import UsageError
from rgbconv_cli.loaders.fields import ARRAY_SCHEMA, Field, Fields, read_array
from rgbconv_cli.loaders.kernel_file import KERNEL_FIELDS
from rgbconv_cli.model import layers
from rgbconv_cli.model.geometry import Window
from rgbconv_cli.model.layers import ACTIVATIONS, Activation, Layer
from rgbconv_cli.model.words import dims
from rgbconv_cli.settings import kinds
from rgbconv_cli.settings.kernel import Keys, make_conv
from rgbconv_cli.settings.kinds import Kind


def _numbers_or_name(value: Any) -> Any:
    """A tuple of numbers, or the name of a tensor."""
    try:
        return kinds.NUMBERS.parse(value)
    except ValueError:
        if isinstance(value, str):
            return value
        raise


def _bias(value: Any) -> Any:
    try:
        return kinds.SWITCH.or_none().parse(value) or False
    except ValueError:
        return _numbers_or_name(value)


_WEIGHTS = Field(
    Kind(
        lambda value: value if isinstance(value, str) else read_array(value),
        "nested lists",
        {"anyOf": [ARRAY_SCHEMA, {"type": "string"}]},
    ),
    "Nested lists, or the name of a tensor.",
)
_VECTOR = Kind(_numbers_or_name, "numbers, or the name of a tensor", kinds.NUMBERS.schema)
_BIAS = Field(
    Kind(
        _bias,
        "numbers, the name of a tensor, true or false",
        {"anyOf": [kinds.NUMBERS.schema, {"type": "boolean"}]},
    ),
    "Numbers, the name of a tensor, or true or false.",
)
_POOL: Fields = {
    "size": Field(kinds.PAIR, "N or [H, W]; 2 by default."),
    "stride": Field(kinds.PAIR, "N or [H, W]; the size by default."),
    "padding": KERNEL_FIELDS["padding"],
    "dilation": KERNEL_FIELDS["dilation"],
    "ceil_mode": Field(kinds.SWITCH, "Keep a last window that hangs over the edge."),
}
COMMON_FIELDS: Fields = {
    "type": Field(kinds.TEXT, "The kind of layer."),
    "name": Field(kinds.TEXT, "For --layer and for `from`."),
    "from": Field(kinds.TEXTS, "The earlier layers that it reads; by default the one before."),
}


def _conv(keys: Keys) -> Layer:
    if "weights" not in keys and "filters" not in keys:
        raise UsageError("a conv needs `filters`, `weights` or `kernel`")
    return make_conv(keys)


def _linear(keys: Keys) -> Layer:
    weights, bias = keys.get("weights"), keys.get("bias", "weights" not in keys)
    features, width = keys.get("features"), keys.get("in_features")
    if weights is not None:
        weights = weights.astype("float32", copy=False).reshape(
            (1, *weights.shape)[-max(weights.ndim, 2) :]
        )
        expected = (features or len(weights), width or weights.shape[-1])
        if weights.shape != expected:
            raise UsageError(
                f"weights: found {dims(weights.shape)}, expected {dims(expected)}",
                "Write them as outputs × inputs.",
            )
        features, width = expected
    if features is None:
        raise UsageError("a linear layer needs `features` or `weights`")
    biases = bias if isinstance(bias, tuple) else None
    if biases and len(biases) not in (1, features):
        raise UsageError(f"bias: found {len(biases)} numbers, expected 1 or {features}")
    return layers.Linear(
        features=features, in_features=width, weights=weights, bias=biases, has_bias=bool(bias)
    )


def _batchnorm(keys: Keys) -> Layer:
    weights = keys.get("weights")
    vectors = {
        key: keys[key] for key in ("bias", "mean", "var") if isinstance(keys.get(key), tuple)
    }
    return layers.BatchNorm(
        weights=None if weights is None else weights.astype("float32").ravel(),
        bias=vectors.get("bias"),
        mean=vectors.get("mean"),
        variance=vectors.get("var"),
        eps=keys.get("eps", 1e-5),
    )


def _pool(keys: Keys) -> Layer:
    size = keys.get("size", (2, 2))
    window = Window(
        size,
        keys.get("stride", size),
        keys.get("dilation", (1, 1)),
        keys.get("padding", "valid"),
        keys.get("ceil_mode", False),
    )
    return layers.Pool(
        kind="max" if "max" in keys["type"] else "avg",
        window=None if "global" in keys["type"] else window,
        count_include_pad=keys.get("count_include_pad", True),
    )


def _pointwise(keys: Keys) -> Layer:
    given = zip(LAYER_TYPES[keys["type"]].fields, ACTIVATIONS[keys["type"]], strict=True)
    arguments = tuple(keys.get(key, default) for key, default in given)
    return layers.Pointwise(activation=Activation(keys["type"], arguments))


class LayerType(NamedTuple):
    build: Callable[[Keys], Layer]
    fields: Fields


LAYER_TYPES = {
    "conv": LayerType(
        _conv,
        {
            **KERNEL_FIELDS,
            "weights": _WEIGHTS,
            "bias": _BIAS,
            "kernel": Field(kinds.TEXT, "A kernel file, whose keys this layer's keys override."),
            "filters": Field(kinds.COUNT, "How many maps it makes."),
            "kernel_size": Field(kinds.PAIR, "N or [H, W]; 3 by default."),
            "in_channels": Field(kinds.COUNT, "How many channels it must be given."),
        },
    ),
    "linear": LayerType(
        _linear,
        {
            "weights": _WEIGHTS,
            "bias": _BIAS,
            "features": Field(kinds.COUNT, "How many values it makes."),
            "in_features": Field(kinds.COUNT, "How many values it must be given."),
        },
    ),
    "batchnorm": LayerType(
        _batchnorm,
        {
            "weights": _WEIGHTS,
            "bias": _BIAS,
            "mean": Field(_VECTOR, "The running mean."),
            "var": Field(_VECTOR, "The running variance."),
            "eps": Field(kinds.NUMBER, "Added to the variance; 1e-5 by default."),
        },
    ),
    "maxpool": LayerType(_pool, _POOL),
    "avgpool": LayerType(
        _pool, {**_POOL, "count_include_pad": Field(kinds.SWITCH, "Average over padding too.")}
    ),
    "global_maxpool": LayerType(_pool, {}),
    "global_avgpool": LayerType(_pool, {}),
    **{name: LayerType(_pointwise, {}) for name in ACTIVATIONS},
    "leaky_relu": LayerType(_pointwise, {"slope": Field(kinds.NUMBER, "0.01 by default.")}),
    "clip": LayerType(
        _pointwise,
        {
            "min": Field(kinds.NUMBER, "0 by default."),
            "max": Field(kinds.NUMBER, "255 by default."),
        },
    ),
    "softmax": LayerType(lambda keys: layers.Softmax(), {}),
    "flatten": LayerType(
        lambda keys: layers.Flatten(order=keys.get("order", "chw")),
        {"order": Field(kinds.choice("chw", "hwc"), "chw as in PyTorch, or hwc as in Keras.")},
    ),
    "add": LayerType(lambda keys: layers.Add(), {}),
}
