"""From a module to a network."""

import os
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from torch import nn

from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.networks.configs.files import ModelConfig, config_of_document, read_config
from rgbconv_cli.networks.models import external_model_with_config
from rgbconv_cli.networks.pytorch.evaluation import modules_in, refuse_without_values, settings_of
from rgbconv_cli.networks.pytorch.runner import ModuleRunner, Trial
from rgbconv_cli.networks.pytorch.trial_sizes import trial_sizes
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.options.request import Request
from rgbconv_cli.pipeline.cache import Cache
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.runner import NativeRunner
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import format_shape


class _Known(NamedTuple):
    """What an earlier call has learned of a model. Nothing here keeps that model alive."""

    structure: list[object]
    settings: list[object]  # These are only held, so that no new value takes one's identity.
    network: Network  # Without its runner.
    first_trial: Trial
    trials: Cache


_known: "WeakKeyDictionary[nn.Module, _Known]" = WeakKeyDictionary()


def read_module(model: nn.Module, request: Request, weights_path: str | None = None) -> Network:
    """Make a network of a module. The request tells which sizes of image are worth a trial."""
    model = getattr(model, "_orig_mod", model)  # Hooks do not work in a compiled model.
    known = _known.get(model)
    if known and known.structure == _structure_of(model):
        return known.network.run_by(ModuleRunner(model, known.first_trial, known.trials))

    with located(type(model).__name__):
        refuse_without_values(model)
        config = _config_of(model, weights_path)
        trial = _first_trial(model, request, config)
    runner = ModuleRunner(model, trial)
    network = external_model_with_config(_network_of(runner), config)
    # A model without parameters may take any number of channels, so it is tried anew each time.
    if network.total_params:
        _known[model] = _Known(
            structure=_structure_of(model),  # The trial may have filled a cache of the model's.
            settings=[settings_of(module) for module in model.modules()],
            network=network.run_by(NativeRunner()),
            first_trial=trial,
            trials=runner.trials,
        )
    return network


def _structure_of(model: nn.Module) -> list[object]:
    """List all that decides a model's layers, so that a later change to the model is noticed.

    The weights are not among that, because each run uses the model itself.
    """
    structure: list[object] = [repr(getattr(model, "pretrained_cfg", None)), _labels_of(model)]
    for module in modules_in(model):
        # Identities are compared, because reading every attribute takes a tenth of a small run.
        structure += map(id, vars(module).values())
        structure += module._modules.keys()  # The names of its parts.
        structure += type(module), len(module._forward_hooks) + len(module._forward_pre_hooks)
        for tensor in module._parameters.values():
            if type(tensor) is nn.Parameter:
                structure.append(tensor.shape)
    return structure


def _labels_of(model: nn.Module) -> dict[int, str]:
    """Return the class names of a model from Transformers."""
    return dict(getattr(getattr(model, "config", None), "id2label", None) or {})


def _config_of(model: nn.Module, weights_path: str | None) -> ModelConfig:
    """Find a model's preprocessing and labels: beside its weights, or else in the model itself."""
    folder = getattr(model, "name_or_path", "")  # Where Transformers has loaded it from.
    if not weights_path and isinstance(folder, str) and os.path.isdir(folder):
        weights_path = os.path.join(folder, "model.safetensors")
    if weights_path:
        config = read_config(weights_path)
        if config.files or config.unknown_preprocessing:
            return config
    document = {
        "pretrained_cfg": getattr(model, "pretrained_cfg", None),
        "num_classes": getattr(model, "num_classes", None),
        "id2label": {str(number): label for number, label in _labels_of(model).items()},
    }
    return config_of_document(
        document, "pretrained_cfg" if document["pretrained_cfg"] else "config"
    )


def _first_trial(model: nn.Module, request: Request, config: ModelConfig) -> Trial:
    """Find an input on which the model runs. A module does not say which it takes."""
    failed: dict[Shape, str] = {}
    for shape in _trial_shapes(model, request, config):
        if shape in failed:
            continue
        trial = Trial(model, shape, rewrites={})
        if not trial.failure:
            return trial
        failed[shape] = trial.failure
    shape, failure = next(iter(failed.items()))
    raise UsageError(
        f"it fails on an input of {format_shape(shape)} with {failure}",
        f"If it was made for 96×96, for example, add {spell('resize', '96x96')}. "
        "If it takes more than one tensor, wrap it in a module that supplies the others.",
    )


def _trial_shapes(model: nn.Module, request: Request, config: ModelConfig) -> Iterator[Shape]:
    first_conv = next((module for module in model.modules() if isinstance(module, nn.Conv2d)), None)
    known_channels = [first_conv.in_channels] if first_conv else []
    preparation = request.preparation.overriding(config.preparation)
    for channels, *size in trial_sizes(request, preparation):
        for trial_channels in (*known_channels, channels, 3, 1):
            yield (trial_channels, *size)


def _network_of(runner: ModuleRunner) -> Network:
    model, trial = runner.model, runner.first_trial
    description = trial.description
    class_name = type(model).__name__
    if not description.outputs:
        raise UsageError(f"{class_name} returns no tensor that depends on the image")
    channels = trial.shape[0]
    return Network(
        name=class_name,
        label=class_name,
        layers=tuple(description.layers.values()),
        preparation=Preparation.from_values({"gray": "luma"} if channels == 1 else {}),
        runner=runner,
        input_channels=channels,
        outputs=description.outputs,
        aliases=description.aliases,
        total_params=sum(parameter.numel() for parameter in model.parameters()),
    )
