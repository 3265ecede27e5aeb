"""From typed layers to the document of a network file, and to the network itself."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.kernels.kernel_file import VERSION
from rgbconv_cli.layers.arguments import Entry
from rgbconv_cli.networks.network_file import read_network_document
from rgbconv_cli.networks.text.calls import KERAS, KERAS_INPUTS, Library, entries_of, library_of
from rgbconv_cli.networks.text.syntax import Call, quoted, read_calls, value_of
from rgbconv_cli.options import kinds
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.planning import limits
from rgbconv_cli.spelling import spell

_LABEL = "the typed layers"
# Every layer type has these defaults, so a saved file need not state them.
_DEFAULT_KEYS = {
    "groups": 1,
    "dilation": 1,
    "padding": "valid",
    "border": "zeros",
    "ceil_mode": False,
    "count_include_pad": True,
    "learns_weights": True,
    "learns_bias": True,
}
_ADD_THEM = "add what your model sets"
_SHAPE_ARGUMENTS = ("shape", "input_shape")


class TypedNetwork(NamedTuple):
    """Typed layers as a network, and as the file that would give the same network."""

    network: Network
    document: dict[str, Any]


def read_typed_network(text: str, weights: str | None = None) -> TypedNetwork:
    """Read layers as PyTorch or Keras spell them. `weights` may hold PyTorch's `state_dict`."""
    with located(_LABEL):
        calls, is_printout = read_calls(text)
        library = library_of(calls)
        if weights and library is KERAS:
            raise UsageError(
                f"{spell('weights')} cannot be used with Keras's layers, "
                "whose tensors have other layouts",
                "Export the model to ONNX.",
            )
        if weights:  # The layers must have the names that their tensors have.
            calls = [call._replace(label=call.position) for call in calls]
        document, places = _document(calls, library)
        checksum = zlib.crc32(json.dumps(document).encode())
        named = document | {"name": f"layers-{checksum:08x}"}
        network = read_network_document(named, "", _LABEL, weights, places)
    notes = _notes(calls, is_printout)
    return TypedNetwork(
        replace(network, title=f"typed {library.name} layers", notes=(*network.notes, *notes)),
        document,
    )


def _document(calls: Sequence[Call], library: Library) -> tuple[dict[str, Any], list[str]]:
    """Return a network file's document, and for each of its layers the call that made it."""
    document: dict[str, Any] = {"version": VERSION}
    entries: list[Entry] = []
    places = []
    for index, call in enumerate(calls):
        place = quoted(call.node)
        with located(place):
            if library is KERAS and (input_keys := _keras_input(call)):
                if index:
                    raise UsageError("only the first layer can state the input's shape")
                document |= input_keys
            if call.name not in KERAS_INPUTS:
                made = _named(entries_of(call, library), _name_of(call))
                entries += map(_plain_entry, made)
                places += [place] * len(made)
    if not entries:
        raise UsageError("no layer is given", "Write some, as in Conv2d(3, 8, 3), ReLU().")
    limits.check("layers", len(entries), limits.LAYERS)
    if entries[0]["type"] == "rescale":  # Such a model scales the pixels itself.
        document["input"] = document.get("input", {}) | {"values": "byte"}
    return document | {"layers": entries}, places


def _keras_input(call: Call) -> dict[str, Any]:
    """Return the top-level keys for an `Input(shape)`, or for a layer's `input_shape`."""
    nodes = [keyword.value for keyword in call.node.keywords if keyword.arg in _SHAPE_ARGUMENTS]
    if call.name in KERAS_INPUTS:
        nodes += call.node.args[:1]
        for keyword in call.node.keywords:
            if keyword.arg not in (*_SHAPE_ARGUMENTS, "batch_size", "name", "dtype"):
                raise UsageError(f"rgbconv does not follow the argument {keyword.arg}")
    elif not nodes:
        return {}
    shape = value_of(nodes[0]) if len(nodes) == 1 else None
    if not isinstance(shape, tuple) or len(shape) not in (2, 3):
        raise UsageError("it needs the shape of an image", "Write it as (28, 28, 1).")
    height, width, channels = (*shape, 1)[:3]
    keys: dict[str, Any] = {"channels": kinds.COUNT.read(channels, "the channels"), "input": {}}
    if (height, width) != (None, None):
        keys["input"]["resize"] = list(kinds.PAIR.read((height, width), "the height and width"))
    if channels == 1:
        keys["input"]["gray"] = "luma"
    return keys


def _name_of(call: Call) -> str:
    for keyword in call.node.keywords:
        if keyword.arg == "name":
            return kinds.TEXT.read(value_of(keyword.value) or "", "name")
    return call.label


def _named(entries: list[Entry], name: str) -> list[Entry]:
    """Give a call's name to the last of its entries, whose result is the call's."""
    if not name:
        return entries
    *earlier, last = entries
    return [
        *({"name": f"{name}.{entry['type']}", **entry} for entry in earlier),
        {"name": name, **last},
    ]


def _plain_entry(entry: Entry) -> Entry:
    """Write an entry as a person would: without defaults, and a square as one number."""
    plain = {}
    for key, value in entry.items():
        if isinstance(value, tuple):
            is_uniform = len(set(value)) == 1 and key != "shape" and value[0] is not None
            value = value[0] if is_uniform else list(value)
        if value is not None and value != _DEFAULT_KEYS.get(key):
            plain[key] = value
    return plain


def _notes(calls: Sequence[Call], is_printout: bool) -> list[str]:
    """Warn where PyTorch may do something else than the text seems to say."""
    notes = []
    has_flatten = False
    for call in calls:
        has_flatten = has_flatten or call.name == "Flatten"
        if call.name in ("Linear", "LazyLinear") and not has_flatten:
            notes.append(
                "in PyTorch, a Linear on maps works along each row; it needs a Flatten() before it"
            )
        if is_printout and call.name == "AvgPool2d":
            notes.append(
                "a printout does not show ceil_mode, count_include_pad "
                "or divisor_override of AvgPool2d; " + _ADD_THEM
            )
        if is_printout and call.name == "Upsample" and "nearest" not in quoted(call.node):
            notes.append("a printout does not show align_corners of Upsample; " + _ADD_THEM)
    return list(dict.fromkeys(notes))
