"""Finding and reading the configs that lie beside a model."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.kernels.documents import read_document
from rgbconv_cli.kernels.fields import read_fields
from rgbconv_cli.networks.configs.preprocessing import Keys, Preprocessing
from rgbconv_cli.networks.configs.timm import timm_preprocessing
from rgbconv_cli.networks.configs.transformers import transformers_preprocessing
from rgbconv_cli.networks.labels import imagenet_labels, labels_in
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.pipeline.network import UnknownPreprocessing

# Any program may leave a config.json in a folder. One of ours has one of these keys near its start.
_MODEL_KEYS = rb'"(pretrained_cfg|crop_pct|id2label|model_type)"'
_BYTES_SEARCHED = 1 << 22
_REPAIR = "Repair it, or move it away from the model."

# The settings with which Transformers' ResNet is torchvision's ResNet-50. They are its defaults.
_RESNET50: Keys = {
    "layer_type": "bottleneck",
    "depths": [3, 4, 6, 3],
    "hidden_sizes": [256, 512, 1024, 2048],
    "embedding_size": 64,
    "hidden_act": "relu",
    "downsample_in_first_stage": False,
    "downsample_in_bottleneck": False,
}
_RESNET18 = _RESNET50 | {
    "layer_type": "basic",
    "depths": [2, 2, 2, 2],
    "hidden_sizes": [64, 128, 256, 512],
}


class ModelConfig(NamedTuple):
    """What the configs beside a model say."""

    preparation: Preparation = Preparation()
    unknown_preprocessing: UnknownPreprocessing | None = None
    labels: tuple[str, ...] = ()
    architecture: str = ""  # As timm would call it.
    files: tuple[str, ...] = ()  # Those of which rgbconv uses something.


def read_config(model_path: str) -> ModelConfig:
    """Read the model's config and its image processor's, where there are such files."""
    config = ModelConfig()
    model_type = None
    if path := _find(model_path, "config.json", containing=_MODEL_KEYS):
        with _reading(path) as document:
            config = _from_model_config(document, path)
            model_type = document.get("model_type")
    # Transformers looks in the same order.
    if path := _find(model_path, "processor_config.json", containing=rb'"image_processor"'):
        with _reading(path) as document:
            preprocessing = transformers_preprocessing(document["image_processor"], model_type)
            config = _with_preprocessing(config, preprocessing, path)
    elif path := _find(model_path, "preprocessor_config.json"):
        with _reading(path) as document:
            preprocessing = transformers_preprocessing(document, model_type)
            config = _with_preprocessing(config, preprocessing, path)
    return config


def config_of_document(document: Keys, name: str) -> ModelConfig:
    """Read a config that a model in memory carries. `name` is what reports call it."""
    try:
        return _from_model_config(document, name)
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError):
        reason = f"the model's {name} has a key that is missing or malformed"
        return ModelConfig(unknown_preprocessing=UnknownPreprocessing(reason))


def _find(model_path: str, name: str, containing: bytes = b"") -> str | None:
    """Look for a file beside the model, and above it if the model is in a folder called onnx."""
    folder = os.path.dirname(model_path)
    paths = [os.path.join(folder, name)]
    if os.path.basename(folder) == "onnx":
        paths.append(os.path.join(os.path.dirname(folder), name))
    for path in paths:
        if os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, "rb") as file:
                if re.search(containing, file.read(_BYTES_SEARCHED)):
                    return path
    return None


@contextmanager
def _reading(path: str) -> Iterator[Keys]:
    """Yield a config's keys, and blame that file for any fault in using them."""
    with located(path):
        try:
            document = read_document(path)
            if not isinstance(document, dict):
                raise UsageError("it holds no keys")
            yield document
        except UsageError as error:
            raise UsageError(error.problem, _REPAIR) from None
        except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError):
            raise UsageError("a key is missing or malformed", _REPAIR) from None


def _from_model_config(document: Keys, path: str) -> ModelConfig:
    config = ModelConfig(labels=_labels(document))
    pretrained_cfg = document.get("pretrained_cfg")
    if not pretrained_cfg and document.keys() >= {"architecture", "input_size"}:
        pretrained_cfg = document  # Older versions of timm saved it at the top level.
    if pretrained_cfg:
        classes = document.get("num_classes") or pretrained_cfg.get("num_classes")
        if not config.labels and classes == len(imagenet_labels()):  # As timm itself assumes.
            config = config._replace(labels=imagenet_labels())
        config = config._replace(architecture=str(document.get("architecture", "")))
        return _with_preprocessing(config, timm_preprocessing(pretrained_cfg), path)
    if document.get("model_type") == "resnet":
        config = config._replace(architecture=_resnet_architecture(document))
    is_used = config.labels or config.architecture
    return config._replace(files=(path,)) if is_used else config


def _with_preprocessing(
    config: ModelConfig, preprocessing: Preprocessing, path: str
) -> ModelConfig:
    options = (preprocessing.size or {}) | (preprocessing.values or {})
    preparation = Preparation.from_values(read_fields(options, Preparation.options()))
    unknown = None
    if preprocessing.obstacle:
        unknown = UnknownPreprocessing(
            f"{path}: rgbconv cannot follow {preprocessing.obstacle}",
            needs_size=preprocessing.size is None,
            needs_values=preprocessing.values is None,
        )
    return config._replace(
        preparation=replace(preparation, crop_rounds_down=preprocessing.crop_rounds_down),
        unknown_preprocessing=unknown,
        files=(*config.files, path) if options else config.files,
    )


def _resnet_architecture(document: Keys) -> str:
    """Name the ResNet that a config of Transformers describes."""
    settings = {key: document.get(key, default) for key, default in _RESNET50.items()}
    name, usual = "resnet50", _RESNET50
    if settings["layer_type"] == "basic":
        name, usual = "resnet18", _RESNET18
    differences = [f"{key} {value}" for key, value in settings.items() if value != usual[key]]
    return f"a ResNet with {' and '.join(differences)}" if differences else name


def _labels(document: Keys) -> tuple[str, ...]:
    if names := document.get("id2label"):
        # A detector's numbers may have gaps. One huge number must not make a huge list.
        length = min(max(map(int, names)) + 1, 2 * len(names))
        labels = labels_in([names.get(str(number), "") for number in range(length)])
    else:
        labels = labels_in(document.get("label_names") or [])
    are_placeholders = all(re.fullmatch(r"LABEL_\d+", label) for label in labels)
    return () if are_placeholders else labels
