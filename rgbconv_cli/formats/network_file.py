"""The network file format."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import UsageError, located, suggest
from rgbconv_cli.formats import library
from rgbconv_cli.formats.documents import parse_json, read_bounded, read_document
from rgbconv_cli.formats.fields import ARRAY_SCHEMA, Field, Fields, read_array, read_fields
from rgbconv_cli.formats.kernel_file import HEAD_FIELDS, KERNEL_FIELDS, read_kernel
from rgbconv_cli.formats.tensors import TensorFile, refuse_pickle
from rgbconv_cli.model import layers, limits, values
from rgbconv_cli.model.geometry import Window
from rgbconv_cli.model.kernel import Keys, make_conv
from rgbconv_cli.model.layers import ACTIVATIONS, Activation, Layer
from rgbconv_cli.model.network import Network, connect
from rgbconv_cli.model.preparation import Preparation
from rgbconv_cli.model.values import Kind
from rgbconv_cli.model.words import dims


def _numbers_or_name(value: Any) -> Any:
    """A tuple of numbers, a switch, or the name of a tensor."""
    if isinstance(value, str) and value.lower() == "none":
        return False
    for kind in (values.SWITCH, values.NUMBERS):
        try:
            return kind.parse(value)
        except ValueError:
            continue
    if not isinstance(value, str):
        raise ValueError
    return value


_WEIGHTS = Field(
    Kind(
        lambda value: value if isinstance(value, str) else read_array(value),
        "nested lists",
        {"anyOf": [ARRAY_SCHEMA, {"type": "string"}]},
    ),
    "Nested lists, or the name of a tensor.",
)
_VECTOR = Kind(
    _numbers_or_name,
    "numbers, the name of a tensor, true or false",
    {"anyOf": [values.NUMBERS.schema, {"type": "boolean"}]},
)
_BIAS = Field(_VECTOR, "Numbers, the name of a tensor, or true or false.")
_POOL: Fields = {
    "size": Field(values.PAIR, "N or [H, W]; 2 by default."),
    "stride": Field(values.PAIR, "N or [H, W]; the size by default."),
    "padding": KERNEL_FIELDS["padding"],
    "dilation": KERNEL_FIELDS["dilation"],
    "ceil_mode": Field(values.SWITCH, "Keep a last window that hangs over the edge."),
}
COMMON_FIELDS: Fields = {
    "type": Field(values.TEXT, "The kind of layer."),
    "name": Field(values.TEXT, "For --layer and for `from`."),
    "from": Field(values.TEXTS, "The earlier layers that it reads; by default the one before."),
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
    eps = keys.get("eps", 1e-5)
    if min(vectors.get("var", (1,))) + eps <= 0:
        raise UsageError("var plus eps must be above 0")
    return layers.BatchNorm(
        weights=None if weights is None else weights.astype("float32").ravel(),
        bias=vectors.get("bias"),
        mean=vectors.get("mean"),
        variance=vectors.get("var"),
        eps=eps,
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
            "kernel": Field(values.TEXT, "A kernel file, whose keys this layer's keys override."),
            "filters": Field(values.COUNT, "How many maps it makes."),
            "kernel_size": Field(values.PAIR, "N or [H, W]; 3 by default."),
            "in_channels": Field(values.COUNT, "How many channels it must be given."),
        },
    ),
    "linear": LayerType(
        _linear,
        {
            "weights": _WEIGHTS,
            "bias": _BIAS,
            "features": Field(values.COUNT, "How many values it makes."),
            "in_features": Field(values.COUNT, "How many values it must be given."),
        },
    ),
    "batchnorm": LayerType(
        _batchnorm,
        {
            "weights": _WEIGHTS,
            "bias": _BIAS,
            "mean": Field(_VECTOR, "The running mean."),
            "var": Field(_VECTOR, "The running variance."),
            "eps": Field(values.NUMBER, "Added to the variance; 1e-5 by default."),
        },
    ),
    "maxpool": LayerType(_pool, _POOL),
    "avgpool": LayerType(
        _pool, {**_POOL, "count_include_pad": Field(values.SWITCH, "Average over padding too.")}
    ),
    "global_maxpool": LayerType(_pool, {}),
    "global_avgpool": LayerType(_pool, {}),
    **{name: LayerType(_pointwise, {}) for name in ACTIVATIONS},
    "leaky_relu": LayerType(_pointwise, {"slope": Field(values.NUMBER, "0.01 by default.")}),
    "clip": LayerType(
        _pointwise,
        {
            "min": Field(values.NUMBER, "0 by default."),
            "max": Field(values.NUMBER, "255 by default."),
        },
    ),
    "softmax": LayerType(lambda keys: layers.Softmax(), {}),
    "flatten": LayerType(
        lambda keys: layers.Flatten(order=keys.get("order", "chw")),
        {"order": Field(values.choice("chw", "hwc"), "chw as in PyTorch, or hwc as in Keras.")},
    ),
    "add": LayerType(lambda keys: layers.Add(), {}),
}

NETWORK_FIELDS: Fields = {
    **HEAD_FIELDS,
    "weights": Field(values.TEXT, "A .safetensors or .npz file, relative to this one."),
    "labels": Field(values.TEXTS, "One name per entry of a vector result."),
    "layers": Field(Kind(lambda entries: entries, "a list", {}), "The layers, in order."),
}


def read_network(name: str, weights_path: str | None = None) -> Network:
    refuse_pickle(name)
    if name.lower().endswith((".safetensors", ".npz")):
        raise UsageError(
            f"{name} holds weights but no layers",
            "Describe the layers in a network file, and pass this file to --weights.",
        )
    path = library.find(name)
    if path.lower().endswith(".onnx"):
        from rgbconv_cli.formats.onnx_graph import read_onnx

        if weights_path:
            raise UsageError("an ONNX model holds its own weights", "Leave out --weights.")
        with located(path):
            return read_onnx(path)
    with located(name if path in library.built_in().values() else path):
        document = read_document(path)
        if not isinstance(document, dict) or "layers" not in document:
            raise UsageError("it has no `layers`", "If it is a kernel, pass it to --kernel.")
        return _NetworkReader(path, read_fields(document, NETWORK_FIELDS), weights_path).read()


def read_labels(path: str) -> tuple[str, ...]:
    """Class names: one to a line, or a JSON list."""
    with located(path):
        data = read_bounded(path)
        if path.lower().endswith(".json"):
            return tuple(values.TEXTS.read(parse_json(data), "labels"))
        try:
            text = data.decode("utf-8-sig")
        except UnicodeError:
            raise UsageError("it is not UTF-8 text", "Save it as UTF-8.") from None
        return tuple(line.strip() for line in text.rstrip().splitlines())


class _NetworkReader:
    def __init__(self, path: str, head: dict[str, Any], weights_path: str | None) -> None:
        self.path, self.head, self.folder = path, head, os.path.dirname(path)
        if not weights_path and "weights" in head:
            weights_path = os.path.join(self.folder, head["weights"])
        self.tensors = TensorFile(weights_path) if weights_path else None
        self.files = [path, weights_path] if weights_path else [path]
        self.settings = self._image_settings(head)

    def read(self) -> Network:
        entries = self.head.get("layers")
        if not isinstance(entries, list) or not entries:
            raise UsageError("layers: expected a list of layers, such as [{type: relu}]")
        limits.check("layers", len(entries), limits.LAYERS)
        built = []
        for index, entry in enumerate(entries):
            with located(f"layers[{index}]"):
                built.append(self._layer(entry, is_first=index == 0))
        if self.tensors and not self.tensors.used:
            raise UsageError(
                f"no layer uses a tensor of {self.tensors.path}",
                f"Name them in the layers' `weights`. {suggest('', self.tensors.shapes, listed=8)}",
            )
        return Network(
            name=self.head.get("name") or library.stem(self.path),
            layers=connect(built),
            description=self.head.get("description", ""),
            preparation=Preparation(**self.settings),
            classes=self.head.get("labels", ()),
            files=tuple(self.files),
        )

    def _layer(self, entry: object, *, is_first: bool) -> Layer:
        entry = {"type": entry} if isinstance(entry, str) else entry
        if not isinstance(entry, dict) or not isinstance(entry.get("type"), str):
            raise UsageError("expected a mapping with a type, such as {type: relu}")
        kind = entry["type"].strip().lower()
        if kind not in LAYER_TYPES:
            raise UsageError(f"unknown type '{entry['type']}'", suggest(kind, LAYER_TYPES))
        keys = read_fields(entry, LAYER_TYPES[kind].fields | COMMON_FIELDS) | {"type": kind}
        name = keys.get("name", "")
        if isinstance(keys.get("weights"), str):
            name = name or keys["weights"].removesuffix(".weight")
        if "kernel" in keys:
            kernel = read_kernel(keys["kernel"], beside=self.folder)
            self.files.append(kernel.path)
            keys = {**kernel.keys, **keys}
        self._adopt(self._image_settings(keys), is_first)
        if "weights" in LAYER_TYPES[kind].fields:
            keys = self._with_tensors(keys, name)

        sources = keys.get("from", ())
        if kind == "add":
            if not sources:
                raise UsageError("an add layer needs `from`", "Name the layer to add, or several.")
            sources = sources if len(sources) > 1 else ("", *sources)
        elif len(sources) > 1:
            raise UsageError(f"from: a {kind} layer reads one layer", "Join them with an add.")
        return replace(LAYER_TYPES[kind].build(keys), name=name, sources=sources)

    @staticmethod
    def _image_settings(keys: Keys) -> dict[str, Any]:
        order = {"channel_order": keys["channel_order"]} if "channel_order" in keys else {}
        return {**keys.get("input", {}), **order}

    def _adopt(self, settings: Keys, is_first: bool) -> None:
        """A kernel that declares how to load the image has the same say as a first layer."""
        for key, value in settings.items():
            if is_first:
                self.settings.setdefault(key, value)
            if self.settings.get(key, Preparation._field_defaults[key]) != value:
                raise UsageError(
                    f"{key}: this layer asks for {value}, but the network's image is not loaded so",
                    "Make the top level agree, or take the key out of the layer.",
                )

    def _with_tensors(self, keys: dict[str, Any], name: str) -> dict[str, Any]:
        """Put tensors in place of their names, finding the rest by PyTorch's naming."""
        tensors = self.tensors
        if tensors and "weights" not in keys and f"{name}.weight" in tensors:
            keys["weights"] = f"{name}.weight"
        named = keys.get("weights")
        if tensors and isinstance(named, str) and named.endswith("weight"):
            prefix = named.removesuffix("weight")
            if keys.get("bias") is True or ("bias" not in keys and f"{prefix}bias" in tensors):
                keys["bias"] = f"{prefix}bias"
            if keys["type"] == "batchnorm":
                keys = {"mean": f"{prefix}running_mean", "var": f"{prefix}running_var", **keys}
        has_shape = keys["type"] == "batchnorm" or "filters" in keys or "features" in keys
        for key in ("weights", "bias", "mean", "var"):
            if not isinstance(keys.get(key), str):
                continue
            if tensors:
                tensor: Array = tensors[keys[key]]
                keys[key] = tensor if key == "weights" else tuple(tensor.ravel().tolist())
            elif has_shape:
                # Weightless, and so untrained.
                keys = {k: v for k, v in keys.items() if k not in (key, "layout", "scale")}
            else:
                raise UsageError(
                    f"{key}: '{keys[key]}' names a tensor, but there is no weights file",
                    "Add --weights FILE, or write the numbers as a list.",
                )
        return keys
