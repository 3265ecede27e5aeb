"""The kernel file format."""

from typing import Any, NamedTuple

from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.loaders import library
from rgbconv_cli.loaders.documents import format_document, read_document
from rgbconv_cli.loaders.fields import (
    ARRAY_SCHEMA,
    Field,
    Fields,
    nested,
    read_array,
    read_fields,
)
from rgbconv_cli.model.layers import Activation
from rgbconv_cli.settings import kinds
from rgbconv_cli.settings.kernel import Keys
from rgbconv_cli.settings.kinds import Kind

VERSION = 1


def _version(value: object) -> int:
    version: int = kinds.COUNT.parse(value)
    if version > VERSION:
        raise UsageError(
            f"version: found {version}, but this rgbconv reads up to version {VERSION}",
            "Upgrade rgbconv.",
        )
    return version


INPUT_FIELDS: Fields = {
    "gray": Field(kinds.GRAY.or_none(), "Make the image one channel first."),
    "resize": Field(kinds.RESIZE.or_none(), "HxW, or N for the shorter side."),
    "resample": Field(kinds.RESAMPLE, "The filter for resize."),
    "crop": Field(kinds.PAIR.or_none(), "A centre crop, after resize."),
    "values": Field(kinds.VALUES, "0..1, 0..255, or the stored numbers."),
    "mean": Field(kinds.NUMBERS.or_none(), "Subtracted, in the tensor's channel order."),
    "std": Field(kinds.DIVISORS.or_none(), "Divided by, in the tensor's channel order."),
}

# What kernel files and network files share at the top level.
HEAD_FIELDS: Fields = {
    "$schema": Field(kinds.TEXT, "For editors."),
    "version": Field(
        Kind(_version, kinds.COUNT.expected, {"const": VERSION}), "The format's version."
    ),
    "name": Field(kinds.TEXT, "For tables and file names."),
    "description": Field(kinds.TEXT, "For tables and sheets."),
    "channel_order": Field(kinds.CHANNEL_ORDER, "The order that weights, mean and std are in."),
    "input": Field(nested("input", INPUT_FIELDS), "How the image is prepared."),
}

KERNEL_FIELDS: Fields = {
    **HEAD_FIELDS,
    "labels": Field(kinds.TEXTS, "One label per map."),
    "padding": Field(kinds.PADDING, "valid, same, full, N, [H, W] or [T, L, B, R]."),
    "border": Field(kinds.BORDER, "What the padding holds."),
    "stride": Field(kinds.PAIR, "N or [H, W]."),
    "dilation": Field(kinds.PAIR, "N or [H, W]."),
    "groups": Field(kinds.COUNT, "As in PyTorch."),
    "activation": Field(kinds.ACTIVATION.or_none(), "Applied after the bias."),
    "bias": Field(kinds.NUMBERS.or_none(), "One number, or one per map."),
    "scale": Field(kinds.NUMBER, "Multiplies the weights."),
    "layout": Field(kinds.LAYOUT, "chw or hwc for 3-D weights; oihw or hwio for 4-D."),
    "weights": Field(
        Kind(read_array, "nested lists", ARRAY_SCHEMA),
        "2-D: each channel alike. 3-D: one filter. 4-D: a bank.",
    ),
}


class KernelFile(NamedTuple):
    path: str
    label: str  # What errors call it.
    keys: Keys  # As in KERNEL_FIELDS; the name is always there.


def read_kernel(name: str, *, beside: str = "") -> KernelFile:
    if name.lower().endswith((".onnx", ".safetensors", ".npz", ".pt", ".pth")):
        raise UsageError(
            f"{name} is a model, not a kernel file",
            "Use --network or --weights, or extract a layer with `rgbconv kernels import`.",
        )
    path = library.find(name, beside=beside)
    label = name if path in library.built_in().values() else path
    with located(label):
        document = read_document(path)
        if document is None:
            raise UsageError("it is empty", "Write a nested list of weights, such as [[1, -1]].")
        if isinstance(document, dict) and "layers" in document:
            raise UsageError("it is a network, not a kernel", "Pass it to --network.")
        keys = read_fields(
            {"weights": document} if isinstance(document, list) else document, KERNEL_FIELDS
        )
        if "weights" not in keys:
            raise UsageError("it has no weights", "Add a `weights` key with a nested list.")
    return KernelFile(path, label, {**keys, "name": keys.get("name") or library.stem(path)})


def format_kernel(keys: Keys, *, as_yaml: bool) -> str:
    keys = {**keys, "version": VERSION}
    document = {key: _plain(keys[key]) for key in KERNEL_FIELDS if keys.get(key) is not None}
    return format_document(document, as_yaml=as_yaml)


def _plain(value: Any) -> Any:
    if isinstance(value, Activation):
        return ":".join([value.name, *map(repr, value.arguments)])
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, tuple):
        return list(value)
    if hasattr(value, "tolist"):
        # By way of text, so that float32 keeps its shortest spelling: 0.1, not 0.10000000149.
        return value.astype(str).astype(float).tolist()
    return value
