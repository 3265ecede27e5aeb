"""Finding out which layer of a network each array of a dump belongs to."""

from collections.abc import Mapping
from math import isqrt
from typing import NamedTuple

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.observed.layouts import could_have_shape
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError, UsageError, suggest
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.planning.layers import ALL_LAYERS, INPUT
from rgbconv_cli.spelling import spell

_MOST_NAMES_LISTED = 8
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
    user_names = {layer: name for name in dumps if (layer := _layer_called(network, name))}

    if len(dumps) == 1 and not user_names:
        if len(wanted) > 1:
            raise UsageError(f"{spell('observed')} holds one array", f"Give {spell('layer')} once.")
        (dump,) = dumps.values()
        if wanted and wanted[0]:
            return LayerDumps({wanted[0]: dump}, {wanted[0]: asked[0]})
        layer = _layer_of_unnamed(baseline, network, dump)
        return LayerDumps({layer: dump}, {layer: layer})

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
    notes = []
    if unknown := [name for name in dumps if not _layer_called(network, name)]:
        listed = ", ".join(unknown[:_MOST_NAMES_LISTED])
        notes.append(f"{network.name} has no layer called {listed}; left out")
    return LayerDumps(by_layer, user_names, tuple(notes))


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
