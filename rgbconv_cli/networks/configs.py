"""The preprocessing and the labels that timm and Transformers save beside a model."""

import os
import re
from math import floor
from typing import Any, NamedTuple

from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.kernels.documents import read_document
from rgbconv_cli.kernels.fields import read_fields
from rgbconv_cli.networks.hub import CONFIGS
from rgbconv_cli.networks.labels import imagenet_labels, labels_in
from rgbconv_cli.options.image import Preparation

# In the order of Pillow's numbers.
_RESAMPLING = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")
_TRACES = rb'"(pretrained_cfg|id2label|image_mean|image_processor_type|feature_extractor_type)"'

_REPAIR = "Repair it, or move it away from the model."
_OTHER_SIZING = "other"  # Such as by the longer side, with padding.

Keys = dict[str, Any]


class Config(NamedTuple):
    preparation: Preparation = Preparation()
    labels: tuple[str, ...] = ()
    architecture: str = ""
    files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def read_config(model_path: str) -> Config:
    folder = os.path.dirname(model_path)
    folders = [folder, os.path.dirname(folder)] if os.path.basename(folder) == "onnx" else [folder]
    config = Config()
    for name in CONFIGS:
        path = next(filter(_is_config, (os.path.join(one, name) for one in folders)), None)
        if not path:
            continue
        with located(path):
            try:
                config = _with(config, read_document(path), path)
            except UsageError as error:
                raise UsageError(error.problem, _REPAIR) from None
            except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError):
                raise UsageError("a key is missing or malformed", _REPAIR) from None
    return config


def _is_config(path: str) -> bool:
    """Any program may have left a config.json there."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return bool(re.search(_TRACES, file.read(1 << 22)))


def _with(config: Config, document: Keys, path: str) -> Config:
    config, keys = config._replace(files=(*config.files, path)), {}
    if timm := document.get("pretrained_cfg"):
        keys = _from_timm(timm)
        config = config._replace(architecture=document.get("architecture", ""))
        if (document.get("num_classes") or timm.get("num_classes")) == 1000:
            config = config._replace(labels=imagenet_labels())  # As timm itself assumes.
    elif "id2label" not in document:
        keys = _from_transformers({key: one for key, one in document.items() if one is not None})
    if keys.get("resize") == _OTHER_SIZING:
        keys |= {"resize": None, "crop": None}
        note = f"{path} sizes images in a way that rgbconv does not follow; --resize sets a size"
        config = config._replace(notes=(*config.notes, note))
    if keys:
        config = config._replace(
            preparation=Preparation.from_values(read_fields(keys, Preparation.options()))
        )
    return config._replace(labels=_labels(document) or config.labels)


def _labels(document: Keys) -> tuple[str, ...]:
    """A detector's numbers may have gaps, and LABEL_0 stands for no name."""
    if names := document.get("id2label"):
        length = min(max(map(int, names)) + 1, 2 * len(names))
        labels = labels_in([names.get(str(number), "") for number in range(length)])
    else:
        labels = labels_in(document.get("label_names") or [])
    return () if all(re.fullmatch(r"LABEL_\d+", label) for label in labels) else labels


def _from_timm(config: Keys) -> Keys:
    size = config["input_size"][-2:]
    height, width = (floor(side / config.get("crop_pct", 0.875)) for side in size)
    modes = {"center": height if height == width else (height, width), "squash": (height, width)}
    return {
        "resize": modes.get(config.get("crop_mode") or "center", _OTHER_SIZING),
        "crop": size,
        "resample": config.get("interpolation", "bilinear"),
        "mean": config.get("mean"),
        "std": config.get("std"),
    }


def _from_transformers(config: Keys) -> Keys:
    kind = str(config.get("image_processor_type") or config.get("feature_extractor_type"))
    resize = _size(config.get("size")) if config.get("do_resize", True) else None
    crop = _size(config.get("crop_size")) if config.get("do_center_crop") else None
    if kind.startswith("ConvNext") and isinstance(resize, int):  # ResNet and RegNet use it too.
        share = config.get("crop_pct") or 0.875
        resize, crop = (int(resize / share), resize) if resize < 384 else ((resize, resize), None)
    elif isinstance(config.get("size"), int) and resize and not crop and "max_size" not in config:
        resize = (config["size"], config["size"])
    keys = {"resize": resize, "crop": crop, "resample": _RESAMPLING[config.get("resample", 2)]}
    if config.get("do_flip_channel_order") or config.get("do_flip_channels"):
        keys["channel_order"] = "bgr"
    # Its scale is folded into the mean and the std, which apply to 0..1.
    scale = 255 * (config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1)
    means, stds = [0.0], [1.0]
    if config.get("do_normalize", True) and "image_mean" in config:
        means, stds = (_per_channel(config[key]) for key in ("image_mean", "image_std"))
    shift = 1 if config.get("rescale_offset") else 0
    mean, std = [(one + shift) / scale for one in means], [one / scale for one in stds]
    return keys | ({"mean": mean, "std": std} if any(mean) or set(std) != {1} else {})


def _size(size: Any) -> Any:
    if not isinstance(size, dict):
        return size
    if size.get("height"):
        return size["height"], size["width"]
    return size.get("shortest_edge") or _OTHER_SIZING


def _per_channel(numbers: Any) -> list[float]:
    return numbers if isinstance(numbers, list) else [numbers]
