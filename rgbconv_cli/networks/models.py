"""Whatever can stand for a network, with the weights and the config that go with it."""

import os
import re
from dataclasses import replace

from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.kernels import library
from rgbconv_cli.networks import hub
from rgbconv_cli.networks.configs import Config, read_config
from rgbconv_cli.networks.labels import imagenet_labels
from rgbconv_cli.networks.network_file import read_network_file
from rgbconv_cli.networks.weights import refuse_other_formats
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.planning.layers import Linear


def read_network(name: str, weights: str | None = None) -> Network:
    path = _locate(name)
    if path is None:  # Weights alone, whose config may name a built-in network.
        weights = _locate_weights(weights or name)
        name = read_config(weights).architecture
        if not (path := library.built_in().get(name)):
            raise UsageError(
                f"{weights} holds weights, but no ONNX model",
                "Export it to ONNX; or name its --network, and pass this to --weights.",
            )
    if path.lower().endswith(".onnx"):
        from rgbconv_cli.networks.onnx.network import read_onnx

        if weights:
            raise UsageError("an ONNX model holds its own weights", "Leave out --weights.")
        with located(path):
            network = read_onnx(path)
        if hub.is_collection(name):
            network = replace(network, name=library.stem(os.path.normpath(name)), label=name)
        return _graph_with(network, read_config(path))
    weights = weights and _locate_weights(weights)
    network = read_network_file(path, library.label(name, path), weights)
    return (
        _layers_with(network, read_config(weights), library.is_built_in(path))
        if weights
        else network
    )


def _locate(name: str) -> str | None:
    refuse_other_formats(name)
    if name.lower().endswith((".safetensors", ".npz")):
        raise UsageError(
            f"{name} holds weights but no layers",
            "Describe the layers in a network file, and pass this file to --weights.",
        )
    if not name.startswith(hub.PREFIX) and (path := library.look_up(name)):
        return path
    if hub.is_collection(name):
        return hub.find_file(name, hub.MODELS)
    raise library.not_found(name, "network")


def _locate_weights(name: str) -> str:
    if not (path := hub.find_file(name, hub.WEIGHTS)):
        raise UsageError(f"{name} holds no .safetensors file", "Name the file, or convert it.")
    return path


def _layers_with(network: Network, config: Config, is_built_in: bool) -> Network:
    """A config beats a built-in network's own settings, but not those of someone's file."""
    named = config.architecture
    if is_built_in and named and not re.search(f"(^|_){network.name}($|_v1b)", named):
        raise UsageError(
            f"{config.files[0]} says that these weights are for {named}, not {network.name}",
            "Use that network; or, if the config is another model's, move it away.",
        )
    own, stated = network.preparation, config.preparation
    if is_built_in and stated.given:
        own = replace(own, resize=None, crop=None, mean=None, std=None)
    elif own.given & {"resize", "crop"}:
        stated = replace(stated, given=stated.given - {"resize", "crop", "resample"})
    last = network.layers[-1]
    labels = config.labels or (imagenet_labels() if is_built_in else ())
    fits = isinstance(last, Linear) and last.features == len(labels)
    return replace(
        network,
        preparation=stated.overriding(own)
        if is_built_in
        else own.overriding(stated.overriding(own)),
        classes=network.classes or (labels if fits else ()),
        notes=network.notes + config.notes,
        files=network.files + config.files,
        configs=config.files,
    )


def _graph_with(network: Network, config: Config) -> Network:
    """The graph has the last word on the size and the type of its input."""
    own, stated, dropped = network.preparation, config.preparation, set()
    if own.resize and own.resize != (stated.crop or stated.resize):
        dropped |= {"resize", "crop"}
    if own.values == "byte":
        dropped |= {"mean", "std"}
    length = network.content(network.result).length
    return replace(
        network,
        preparation=replace(stated, given=stated.given - dropped).overriding(own),
        classes=config.labels if len(config.labels) == length else (),
        notes=config.notes,
        files=network.files + config.files,
        configs=config.files,
    )
