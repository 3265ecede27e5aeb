"""Loading whatever can stand for a network, with the weights and the config that go with it."""

import os
import re
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.kernels import library
from rgbconv_cli.layers.linear import Linear
from rgbconv_cli.networks import hub
from rgbconv_cli.networks.configs.files import ModelConfig, read_config
from rgbconv_cli.networks.labels import imagenet_labels
from rgbconv_cli.networks.network_file import read_network_file
from rgbconv_cli.networks.text.recognition import called_names
from rgbconv_cli.networks.weights import refuse_other_formats
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.spelling import spell

_SIZE_OPTIONS = {"resize", "crop", "resample"}
_VALUE_OPTIONS = {"values", "mean", "std"}


def read_network(name: str, weights: str | None = None) -> Network:
    """Load a network from a file, a folder, the hub, the built-in library or typed layers."""
    if called_names(name):
        return _read_typed(name, weights)
    path = _locate(name)
    if path is None:  # There are only weights, whose config may name a built-in network.
        weights = _locate_weights(weights or name)
        name = read_config(weights).architecture
        path = library.built_in().get(name)
        if not path:
            raise UsageError(
                f"{weights} holds weights, but no ONNX model",
                f"Export it to ONNX; or name its {spell('network')}, "
                f"and pass this to {spell('weights')}.",
            )
    if path.lower().endswith(".onnx"):
        if weights:
            raise UsageError(
                "an ONNX model holds its own weights", f"Leave out {spell('weights')}."
            )
        return external_model_with_config(_read_onnx(name, path), read_config(path))

    label = library.label(name, path)
    if not weights:
        return read_network_file(path, label, None)
    weights = _locate_weights(weights)
    config = read_config(weights)
    network = read_network_file(path, label, weights)
    if library.is_built_in(path):
        return _built_in_with_config(network, config)
    return _network_file_with_config(network, config)


def _read_typed(text: str, weights: str | None) -> Network:
    from rgbconv_cli.networks.text.network import read_typed_network

    if not weights:
        return read_typed_network(text).network
    weights = _locate_weights(weights)
    network = read_typed_network(text, weights).network
    return _network_file_with_config(network, read_config(weights))


def _locate(name: str) -> str | None:
    """Find a network's file. A folder or a repository without an ONNX model gives None."""
    refuse_other_formats(name)
    if name.lower().endswith((".safetensors", ".npz")):
        raise UsageError(
            f"{name} holds weights but no layers",
            f"Describe the layers in a network file, and pass this file to {spell('weights')}.",
        )
    if not name.startswith(hub.PREFIX) and (path := library.look_up(name)):
        return path
    if hub.is_collection(name):
        return hub.find_file(name, hub.MODELS)
    raise library.not_found(name, "network")


def _locate_weights(name: str) -> str:
    path = hub.find_file(name, hub.WEIGHTS)
    if not path:
        raise UsageError(f"{name} holds no .safetensors file", "Name the file, or convert it.")
    return path


def _read_onnx(name: str, path: str) -> Network:
    """Read the ONNX model at `path`, which the user called `name`."""
    is_on_hub = name.startswith(hub.PREFIX)
    with located(path):
        if not (find_spec("onnx") and find_spec("onnxruntime")):
            raise UsageError(
                "reading ONNX needs the onnx extra", "Add it with: pip install onnx onnxruntime"
            )
        from rgbconv_cli.networks.onnx.network import read_onnx

        network = read_onnx(path, partial(hub.download_beside, name, path) if is_on_hub else None)
    if is_on_hub:
        address = hub.parse_address(name)
        return replace(network, name=library.stem(address.file or address.repo), label=name)
    if os.path.isdir(name):
        return replace(network, name=library.stem(os.path.normpath(name)), label=name)
    return network


def _built_in_with_config(network: Network, config: ModelConfig) -> Network:
    """Apply a config to a built-in network. It takes the place of the network's own settings."""
    # timm adds the origin of some weights to the name, as in gluon_resnet50_v1b.
    same_architecture = f"(^|_){network.name}($|_v1b)"
    if config.architecture and not re.search(same_architecture, config.architecture):
        raise UsageError(
            f"{config.files[0]} says that these weights are for {config.architecture}, "
            f"not {network.name}",
            "Use that network; or, if the config is another model's, move it away.",
        )
    has_preprocessing = config.preparation.given or config.unknown_preprocessing
    preparation = config.preparation if has_preprocessing else network.preparation
    return _with_config(network, config, preparation, config.labels or imagenet_labels())


def _network_file_with_config(network: Network, config: ModelConfig) -> Network:
    """Apply a config to a user's network file. What that file states beats the config."""
    from_config = config.preparation
    if network.preparation.given & {"resize", "crop"}:
        from_config = _without(from_config, _SIZE_OPTIONS)
    return _with_config(network, config, network.preparation.overriding(from_config), config.labels)


def external_model_with_config(network: Network, config: ModelConfig) -> Network:
    """Apply a config to a model. What the model declares about its input beats the config."""
    declared = network.preparation
    from_config = config.preparation
    if declared.states_values:
        from_config = _without(from_config, _VALUE_OPTIONS)
    size_in_config = from_config.crop or from_config.resize
    if declared.resize and declared.resize != size_in_config:
        if size_in_config:
            note = (
                f"the model's input has a fixed size, so the size in {config.files[-1]} is unused"
            )
            network = replace(network, notes=(*network.notes, note))
        from_config = replace(_without(from_config, {"resize", "crop"}), resize=declared.resize)
    return _with_config(network, config, declared.overriding(from_config), config.labels)


def _with_config(
    network: Network, config: ModelConfig, preparation: Preparation, labels: tuple[str, ...]
) -> Network:
    """Set the preparation, and the labels if there is one for each entry of the result."""
    can_be_labelled = network.runner.is_external or isinstance(network.layers[-1], Linear)
    labels_fit = can_be_labelled and network.content(network.result).length == len(labels)
    return replace(
        network,
        preparation=preparation,
        unknown_preprocessing=config.unknown_preprocessing or network.unknown_preprocessing,
        classes=network.classes or (labels if labels_fit else ()),
        files=network.files + config.files,
        configs=config.files,
    )


def _without(preparation: Preparation, options: set[str]) -> Preparation:
    """Set these options back to their defaults, as if they had never been stated."""
    defaults = {name: getattr(Preparation, name) for name in options}
    if "crop" in options:
        defaults["crop_rounds_down"] = False
    return replace(preparation, given=preparation.given - options, **defaults)
