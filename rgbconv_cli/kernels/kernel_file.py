"""The kernel file format."""

import reprlib
from typing import Any

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import UsageError
from rgbconv_cli.kernels.documents import format_document
from rgbconv_cli.kernels.fields import ARRAY_SCHEMA, nested, read_array, read_fields
from rgbconv_cli.options import kinds
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.options.kernel import ConvSpec, KernelSpec
from rgbconv_cli.options.kinds import Kind
from rgbconv_cli.options.settings import Option, Options, Parsed
from rgbconv_cli.planning.layers import Activation
from rgbconv_cli.spelling import spell

VERSION = 1
_HOW_TO_WRITE_WEIGHTS = 'A valid kernel file is {"weights": [[0,-1,0],[-1,5,-1],[0,-1,0]]}.'


def _weights(rows: object) -> Array:
    try:
        return read_array(rows)
    except UsageError as error:
        raise UsageError(error.problem, f"{error.fix}\n{_HOW_TO_WRITE_WEIGHTS}".strip()) from None


def _version(value: object) -> int:
    version = kinds.COUNT.parse(value)
    if version > VERSION:
        raise UsageError(
            f"version: found {version}, but this rgbconv reads up to version {VERSION}",
            "Upgrade rgbconv.",
        )
    return version


INPUT_KEYS = Preparation.options("gray", "resize", "resample", "crop", "values", "mean", "std")

# What kernel files and network files share at the top level.
HEAD_KEYS: Options = {
    "$schema": Option(kinds.TEXT, "For editors."),
    "version": Option(
        Kind(_version, kinds.COUNT.expected, {"const": VERSION}), "The format's version."
    ),
    "name": Option(kinds.TEXT, "For tables and file names."),
    "description": Option(kinds.TEXT, "For tables and sheets."),
    "channel_order": Option(kinds.CHANNEL_ORDER, "The order that weights, mean and std are in."),
    "input": Option(nested("input", INPUT_KEYS), "How the image is prepared."),
}

KERNEL_KEYS: Options = {
    **HEAD_KEYS,
    **ConvSpec.options("labels", "padding", "border", "stride", "dilation", "groups"),
    **ConvSpec.options("conv_transpose", "output_padding"),
    **ConvSpec.options("activation", "bias", "scale", "layout"),
    "weights": Option(
        Kind(_weights, "nested lists", ARRAY_SCHEMA),
        "2-D: each channel alike. 3-D: one filter. 4-D: a bank.",
    ),
}


def preparation_of(keys: Parsed) -> Preparation:
    """Return the preparation that a file's keys `input` and `channel_order` ask for."""
    return Preparation.from_values({**keys, **keys.get("input", {})})


def kernel_keys(document: object) -> Parsed:
    """Read the keys of a parsed kernel file. A bare list counts as the weights."""
    if document is None:
        raise UsageError("it is empty", _HOW_TO_WRITE_WEIGHTS)
    if isinstance(document, dict) and "layers" in document:
        raise UsageError(
            "it is a network, not a kernel", f"Pass it as in {spell('network', 'layers.yaml')}."
        )
    if isinstance(document, list):
        document = {"weights": document}
    if not isinstance(document, dict):
        raise UsageError(
            f"found {reprlib.repr(document)}, expected a mapping of keys to values",
            _HOW_TO_WRITE_WEIGHTS,
        )
    keys = read_fields(document, KERNEL_KEYS)
    if "weights" not in keys:
        raise UsageError("it has no weights", _HOW_TO_WRITE_WEIGHTS)
    return keys


def format_kernel(kernel: KernelSpec, *, as_yaml: bool) -> str:
    """Write the text of a kernel file, as JSON or as YAML."""
    conv, preparation = kernel.conv, kernel.preparation
    input_keys = {key: value for key, value in preparation.changes().items() if key in INPUT_KEYS}
    keys = {
        **{name: getattr(conv, name) for name in conv.given},
        **conv.changes(),
        "version": VERSION,
        "name": kernel.name,
        "description": kernel.description or None,
        "channel_order": preparation.channel_order,
        "input": input_keys or None,
        "weights": conv.weights,
    }
    document = {key: _plain(keys[key]) for key in KERNEL_KEYS if keys.get(key) is not None}
    return format_document(document, as_yaml=as_yaml)


def _plain(value: Any) -> Any:
    """Convert a value to the lists, mappings, numbers and texts that a file can hold."""
    if isinstance(value, Activation):
        return value.spelled_out()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return list(map(_plain, value))
    if type(value) is kinds.WrittenNumber:
        return float(value)
    if hasattr(value, "tolist"):
        # Going through text keeps a float32's shortest spelling: 0.1, not 0.10000000149.
        return value.astype(str).astype(float).tolist()
    return value
