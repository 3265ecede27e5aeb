"""Finding out which layer of a network each array of a dump belongs to."""

from collections.abc import Mapping
from math import isqrt
from typing import NamedTuple

from rgbconv_cli.diagnosis.baseline import IDENTITY_CONV, Baseline
from rgbconv_cli.diagnosis.network.hooked_names import HookPairing
from rgbconv_cli.diagnosis.network.tracing import baseline_of_conv
from rgbconv_cli.diagnosis.observed.layouts import could_have_shape
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError, UsageError, suggest
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import ALL_LAYERS, INPUT
from rgbconv_cli.spelling import spell

_MOST_NAMES_LISTED = 5
_LARGEST_SIDE_OF_NO_IMAGE = 16  # Three maps of this size may well be a deep layer's.


class LayerDumps(NamedTuple):
    """The arrays of a dump, under the network's own names for its layers."""

    dumps: dict[str, Array]  # In the order of the layers.
    user_names: dict[str, str]  # What the user calls each of those layers.
    notes: tuple[str, ...] = ()


def match_dumps_to_layers(
    baseline: Baseline, dumps: Mapping[str, Array], asked: tuple[str, ...]
) -> LayerDumps:
    """Name each array after its layer. If layers are asked for, keep only those."""
    network = baseline.subject
    assert isinstance(network, Network)
    wanted = [_layer_called(network, name) for name in asked if name != ALL_LAYERS]
    layers = {name: layer for name in dumps if (layer := _layer_called(network, name))}

    if len(dumps) == 1 and not layers:
        if len(wanted) > 1:
            raise UsageError(f"{spell('observed')} holds one array", f"Give {spell('layer')} once.")
        (dump,) = dumps.values()
        if wanted and wanted[0]:
            return LayerDumps({wanted[0]: dump}, {wanted[0]: asked[0]})
        layer = _layer_of_unnamed(baseline, network, dump)
        return LayerDumps({layer: dump}, {layer: layer})

    user_names = HookPairing(baseline, dumps, layers).user_names()
    all_layers = [INPUT, *(layer.name for layer in network.layers)]
    by_layer = {
        layer: dumps[user_names[layer]]
        for layer in all_layers
        if layer in user_names and (layer in wanted or not wanted)
    }
    if not by_layer:
        raise UsageError(
            f"no array in {spell('observed')} is named after a wanted layer of {network.name}",
            suggest(next(iter(dumps), ""), all_layers),
        )
    unused = [name for name in dumps if name not in user_names.values()]
    notes = []
    if unknown := [name for name in unused if name not in layers]:
        notes.append(f"{network.name} has no layer called {_listed(unknown)}; left out")
    convs = [name for name in unused if name in layers and layers[name] != INPUT]
    if folded := [name for name in convs if network.layer(layers[name]).is_folded]:
        notes.append(
            f"{network.name} has folded the batch norms into {_listed(folded)}, "
            "so only the results after them can be compared"
        )
    return LayerDumps(by_layer, user_names, tuple(notes))


def shape_of_asked_layer(baseline: Baseline, asked: tuple[str, ...]) -> Shape | None:
    """Return the intended shape of the layer that an unnamed array most likely is."""
    network = baseline.subject
    assert isinstance(network, Network)
    layer = _layer_called(network, asked[0]) if asked else None
    if layer == INPUT:
        return baseline_of_conv(baseline, INPUT, IDENTITY_CONV).expected_shape()
    return baseline.at_layer(layer or network.result).expected_shape()


def _listed(names: list[str]) -> str:
    listed = ", ".join(names[:_MOST_NAMES_LISTED])
    rest = len(names) - _MOST_NAMES_LISTED
    return f"{listed} and {rest} more" if rest > 0 else listed


def _layer_called(network: Network, name: str) -> str | None:
    if name in (INPUT, network.runner.input_name):
        return INPUT
    try:
        return network.layer(name).name
    except RgbconvError:
        return None


def _layer_of_unnamed(baseline: Baseline, network: Network, dump: Array) -> str:
    """Take an array for the network's result, unless it can only be the input."""
    if not _looks_like_an_image(dump):
        return network.result
    if network.content(network.result).kind == "vector":
        return INPUT
    shape = baseline.at_layer(network.result).expected_shape()
    return INPUT if shape and not could_have_shape(dump, shape) else network.result


def _looks_like_an_image(dump: Array) -> bool:
    shape = dump.squeeze().shape
    if len(shape) == 1:
        side = isqrt(dump.size // 3)
        return side > _LARGEST_SIDE_OF_NO_IMAGE and dump.size == 3 * side**2
    if len(shape) < 3:
        return False
    has_three_channels = 3 in (shape[-3], shape[-1])
    return has_three_channels and bool(max(shape[-3:]) > _LARGEST_SIDE_OF_NO_IMAGE)
