"""The image processors of Transformers.

The same key means different things to different processors. So rgbconv follows only the
processors and keys in this file, and a test holds each against the library's own tensor.
"""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from rgbconv_cli.networks.configs.preprocessing import (
    CannotFollowError,
    Keys,
    Preprocessing,
    normalisation,
)
from rgbconv_cli.planning.geometry import Pair

ConfigSize = int | Pair  # The length of the shorter side, or the height and the width.

_RESAMPLING_BY_NUMBER = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}  # Pillow's.
_CONVNEXT_SQUASHES_FROM = 384
_LEVIT_ENLARGEMENT = 256 / 224

# The keys of every processor, each with its usual default.
_COMMON_DEFAULTS: Keys = {
    "do_resize": True,
    "size": None,
    "default_to_square": True,  # Whether a size of one number is both the height and the width.
    "resample": 3,
    "do_center_crop": False,
    "crop_size": None,
    "do_rescale": True,
    "rescale_factor": 1 / 255,
    "do_normalize": True,
    "image_mean": [0.5, 0.5, 0.5],
    "image_std": [0.5, 0.5, 0.5],
}
# These name the processor, or are about labels and batches. They leave one image as it is.
_KEYS_WITHOUT_EFFECT = set(
    "image_processor_type feature_extractor_type processor_class _processor_class "
    "_valid_processor_keys transformers_version do_convert_rgb do_reduce_labels reduce_labels "
    "format do_convert_annotations return_segmentation_masks device disable_grouping "
    "return_tensors do_pad".split()
)


def _resize_then_crop(config: Keys) -> Keys:
    """Resize to `size` and crop to `crop_size`, as most processors do."""
    return {"resize": _resize(config), "crop": _crop(config)}


def _resize_only(config: Keys) -> Keys:
    return {"resize": _resize(config), "crop": None}


def _convnext_size(config: Keys) -> Keys:
    size = _resize(config)
    if size is None:
        return _resize_then_crop(config)
    if not isinstance(size, int) or config["do_center_crop"]:
        raise CannotFollowError("this size together with this crop")
    if size >= _CONVNEXT_SQUASHES_FROM:
        return {"resize": (size, size), "crop": None}
    return {"resize": int(size / config["crop_pct"]), "crop": (size, size)}


def _levit_size(config: Keys) -> Keys:
    size = _resize(config)
    if isinstance(size, int):
        size = int(_LEVIT_ENLARGEMENT * size)
    return {"resize": size, "crop": _crop(config)}


def _poolformer_size(config: Keys) -> Keys:
    size = _resize(config)
    if config["crop_pct"] is None:
        return _resize_then_crop(config)
    if isinstance(size, tuple):
        height, width = (int(side / config["crop_pct"]) for side in size)
        size = height if size[0] == size[1] else (height, width)
    elif size:
        size = int(size / config["crop_pct"])
    return {"resize": size, "crop": _crop(config)}


def _dpt_size(config: Keys) -> Keys:
    if config["keep_aspect_ratio"] or config["ensure_multiple_of"] != 1:
        raise CannotFollowError("keep_aspect_ratio or ensure_multiple_of")
    if config.get("do_pad") and config["size_divisor"]:
        raise CannotFollowError("size_divisor")
    return _resize_then_crop(config)


def _detector_size(config: Keys) -> Keys:
    raise CannotFollowError("a detector's limit on the longer side")


def _rescale_then_normalise(config: Keys) -> Keys:
    """Multiply 0..255 by `rescale_factor`, subtract the mean and divide by the std."""
    means, stds = _mean_and_std(config)
    return _on_unit_values(config, means, stds)


def _efficientnet_values(config: Keys) -> Keys:
    means, stds = _mean_and_std(config)
    if config["do_rescale"] and config["rescale_offset"]:  # It subtracts 1 after rescaling.
        means = [mean + 1 for mean in means]
    if config["include_top"]:  # It divides by the std once more.
        again = _per_channel(config["image_std"])
        stds = [std * std for std in again] if config["do_normalize"] else again
    return _on_unit_values(config, means, stds)


def _mobilevit_values(config: Keys) -> Keys:
    """Rescale, and put blue first. This processor never uses a mean or a std."""
    if config["do_flip_channels"] not in (None, config["do_flip_channel_order"]):
        raise CannotFollowError("do_flip_channels")  # Only old versions of the library read it.
    order = "bgr" if config["do_flip_channel_order"] else "rgb"
    return _on_unit_values(config, [0], [1]) | {"channel_order": order}


class _Processor(NamedTuple):
    defaults: Keys  # For its own keys, and where it differs from the common defaults.
    size: Callable[[Keys], Keys] = _resize_then_crop
    values: Callable[[Keys], Keys] = _rescale_then_normalise


_IMAGENET: Keys = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
_OPENAI: Keys = {
    "image_mean": [0.48145466, 0.4578275, 0.40821073],
    "image_std": [0.26862954, 0.26130258, 0.27577711],
}
_BILINEAR: Keys = {"resample": 2}
_CROPS: Keys = {"do_center_crop": True, "crop_size": 224}
_BY_SHORTER_SIDE: Keys = {"default_to_square": False, "size": 224}
_MOBILENET = _Processor(_BY_SHORTER_SIDE | _CROPS | _BILINEAR | {"size": 256})
_CLIP = _Processor(_BY_SHORTER_SIDE | _CROPS | _OPENAI)
_DETECTOR = _Processor(_IMAGENET | _BILINEAR | {"max_size": None}, _detector_size)

PROCESSORS = {
    "Beit": _Processor({"size": 224, "crop_size": 224}),
    "Bit": _CLIP,
    "Blip": _Processor(_OPENAI | {"size": 384}),
    "CLIP": _CLIP,
    "ConvNext": _Processor(_BY_SHORTER_SIDE | {"size": 384, "crop_pct": 0.875}, _convnext_size),
    "DeiT": _Processor(_CROPS | {"size": 256}),
    "Detr": _DETECTOR,
    "DPT": _Processor(
        {"size": 384, "keep_aspect_ratio": False, "ensure_multiple_of": 1, "size_divisor": None},
        _dpt_size,
    ),
    "EfficientNet": _Processor(
        {"size": 346, "crop_size": 289, "rescale_offset": False, "include_top": True},
        values=_efficientnet_values,
    ),
    "Levit": _Processor(_BY_SHORTER_SIDE | _CROPS | _IMAGENET, _levit_size),
    "MobileNetV1": _MOBILENET,
    "MobileNetV2": _MOBILENET,
    "MobileViT": _Processor(
        _BY_SHORTER_SIDE
        | _CROPS
        | {"crop_size": 256, "do_flip_channel_order": True, "do_flip_channels": None},
        values=_mobilevit_values,
    ),
    "PoolFormer": _Processor(
        _BY_SHORTER_SIDE | _CROPS | _IMAGENET | {"crop_pct": 0.9}, _poolformer_size
    ),
    "Segformer": _Processor(_IMAGENET | _BILINEAR | {"size": 512}, _resize_only),
    "Siglip": _Processor({"size": {"height": 224, "width": 224}, "default_to_square": False}),
    "ViT": _Processor(_BILINEAR | {"size": 224}),
    "Yolos": _DETECTOR,
}
# An old config names no processor. Then the `model_type` of config.json decides.
_PROCESSOR_OF_MODEL = {"vit": "ViT", "resnet": "ConvNext", "convnext": "ConvNext"}
# A config that names neither does only the steps that it has keys for.
_UNNAMED = _Processor(_BILINEAR | {"image_mean": 0, "image_std": 1})


def transformers_preprocessing(document: Keys, model_type: str | None) -> Preprocessing:
    """Translate an image processor's config into options."""
    try:
        processor = _find_processor(document, model_type)
        defaults = _COMMON_DEFAULTS | processor.defaults
        _check_keys(document, defaults)
        config = defaults | document  # A null is no default: it turns a step off.
        values = processor.values(config)
    except CannotFollowError as error:
        return Preprocessing(None, None, str(error))
    try:
        size = processor.size(config) | {"resample": _resampling(config)}
        if processor is _UNNAMED and size["crop"] and isinstance(config["size"], int):
            raise CannotFollowError("a size of one number, which names no processor to read it")
    except CannotFollowError as error:
        return Preprocessing(None, values, str(error))
    return Preprocessing(size, values, crop_rounds_down=bool(size["crop"]))


def _find_processor(config: Keys, model_type: str | None) -> _Processor:
    if class_name := config.get("image_processor_type") or config.get("feature_extractor_type"):
        name = re.sub(r"(ImageProcessor(Fast|Pil)?|FeatureExtractor)$", "", class_name)
        if name not in PROCESSORS:
            raise CannotFollowError(f"the processor {class_name}")
        return PROCESSORS[name]
    if not model_type:
        return _UNNAMED
    if model_type not in _PROCESSOR_OF_MODEL:
        raise CannotFollowError(f"the processor of the model type {model_type}")
    return PROCESSORS[_PROCESSOR_OF_MODEL[model_type]]


def _check_keys(document: Keys, defaults: Keys) -> None:
    for key, value in document.items():
        if value is None:
            continue
        is_usual_layout = (key, value) == ("data_format", "channels_first")
        if not (key in defaults or key in _KEYS_WITHOUT_EFFECT or is_usual_layout):
            raise CannotFollowError(f"the key {key}")


def _resize(config: Keys) -> ConfigSize | None:
    if not config["do_resize"] or config["size"] is None:
        return None
    return _read_size(config["size"], is_square=config["default_to_square"])


def _crop(config: Keys) -> Pair | None:
    if not config["do_center_crop"]:
        return None
    size = _read_size(config["crop_size"], is_square=True)
    if isinstance(size, int):
        raise CannotFollowError("a crop by the shorter side")
    return size


def _read_size(size: Any, *, is_square: bool) -> ConfigSize:
    """Read a number, a pair, or a mapping such as {"shortest_edge": 224}."""
    if isinstance(size, int):
        return (size, size) if is_square else size
    if not isinstance(size, dict):
        height, width = size
        return height, width
    sides = {key: length for key, length in size.items() if length is not None}
    if sides.keys() == {"height", "width"}:
        return sides["height"], sides["width"]
    if sides.keys() == {"shortest_edge"}:
        return int(sides["shortest_edge"])
    raise CannotFollowError(f"the size {json.dumps(sides)}")


def _resampling(config: Keys) -> str:
    if config["resample"] not in _RESAMPLING_BY_NUMBER:
        raise CannotFollowError(f"the resampling method {config['resample']}")
    return _RESAMPLING_BY_NUMBER[config["resample"]]


def _mean_and_std(config: Keys) -> tuple[list[float], list[float]]:
    if not config["do_normalize"]:
        return [0], [1]
    return _per_channel(config["image_mean"]), _per_channel(config["image_std"])


def _on_unit_values(config: Keys, means: list[float], stds: list[float]) -> Keys:
    """Restate a mean and a std that follow the processor's rescaling for values of 0..1."""
    scale = 255 * config["rescale_factor"] if config["do_rescale"] else 255
    return normalisation([mean / scale for mean in means], [std / scale for std in stds])


def _per_channel(numbers: Any) -> list[float]:
    return numbers if isinstance(numbers, list) else [numbers]
