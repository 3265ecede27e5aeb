"""Write tests/data/processors.json: configs, and what Transformers and timm make of one image.

Run it with both libraries installed. The tests need neither. Of each tensor, it keeps the shape
and a grid of values that includes the corners.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

DATA = Path(__file__).parent.parent / "data/processors.json"
MEAN_AND_STD = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.1, 0.2, 0.3]}
SHORTER = {"size": {"shortest_edge": 36}}
OBLONG = {"size": {"height": 35, "width": 46}}
CROP = {"do_center_crop": True, "crop_size": {"height": 29, "width": 31}}
PROCESSORS = (
    "Beit Bit Blip CLIP ConvNext DeiT Detr DPT EfficientNet Levit MobileNetV1 MobileNetV2 "
    "MobileViT PoolFormer Segformer Siglip ViT Yolos"
).split()
# Every processor is tried with each of these.
COMMON = {
    "defaults": {},
    "one number": {"size": 40, "crop_size": 33},
    "nulls": dict.fromkeys(["do_resize", "do_center_crop", "do_rescale", "do_normalize"]),
    "shorter side": SHORTER | CROP | MEAN_AND_STD | {"resample": 2, "do_normalize": True},
    "oblong": OBLONG | CROP | {"do_rescale": False, "do_normalize": False, "resample": 3},
    "no crop": OBLONG | {"do_center_crop": False, "rescale_factor": 0.01, "do_pad": True},
    "no resize": CROP | {"do_resize": False},
}
SPECIAL = {
    "Beit": {"labels": {"do_reduce_labels": True, "reduce_labels": True}},
    "CLIP": {"square": {"size": 40, "crop_size": 33, "default_to_square": True}},
    "ConvNext": {"crop_pct": SHORTER | {"crop_pct": 0.8}, "large": {"crop_pct": None}},
    "Detr": {"annotations": {"return_segmentation_masks": True, "max_size": 1333}},
    "DPT": {
        "aspect ratio": {"keep_aspect_ratio": True, "ensure_multiple_of": 14},
        "padded": OBLONG | {"do_pad": True, "size_divisor": 32},
    },
    "EfficientNet": {
        "offset": MEAN_AND_STD | {"rescale_offset": True, "rescale_factor": 1 / 127.5},
        "no top": MEAN_AND_STD | {"include_top": False, "resample": 0},
    },
    "MobileViT": {
        "rgb": {"do_flip_channel_order": False},
        "old key": {"do_flip_channels": True, "size": 40, "crop_size": 33},
    },
    "PoolFormer": {
        "square": {"size": {"height": 40, "width": 40}, "crop_pct": 0.8} | CROP,
        "no crop_pct": SHORTER | CROP | {"crop_pct": None},
    },
    "ViT": {
        "lanczos": {"resample": 1, "size": [30, 40]},
        "no effect": {
            "processor_class": "ViTProcessor",
            "_processor_class": "ViTProcessor",
            "_valid_processor_keys": ["images"],
            "transformers_version": "4.40.0",
            "device": "cpu",
            "disable_grouping": True,
            "return_tensors": "pt",
        },
        "one mean": {"image_mean": 0.3, "image_std": 0.7},
        "pad_size": OBLONG | {"do_pad": True, "pad_size": {"height": 64, "width": 64}},
        "longer side": {"size": {"shortest_edge": 40, "longest_edge": 50}},
    },
}
TIMM = {
    "defaults": {"num_classes": 3},
    "centre": {"input_size": [3, 33, 33], "crop_pct": 0.95, "interpolation": "bilinear"},
    "squash": {"input_size": [3, 30, 41], "crop_mode": "squash", "mean": [0, 0, 0], "std": [1] * 3},
    "oblong": {"input_size": [3, 30, 41], "crop_pct": None},
    "border": {"input_size": [3, 32, 32], "crop_mode": "border"},
}


def sample_image():
    """Return noise, in which a shift of one pixel shows. It is grey enough never to be clipped."""
    rows, columns, channels = np.indices((53, 74, 3))
    return (64 + (rows * 37 + columns**2 * 11 + channels * rows * 53) % 128).astype(np.uint8)


def grid_of(tensor):
    rows, columns = (np.linspace(0, side - 1, 3).astype(int) for side in tensor.shape[1:])
    return np.asarray(tensor)[:, rows[:, None], columns]


def transformers_cases():
    """Yield each case's name and its files."""
    import transformers

    for name in PROCESSORS:
        class_name = f"{name}ImageProcessor"
        for variant, keys in (COMMON | SPECIAL.get(name, {})).items():
            config = {"image_processor_type": class_name} | keys
            yield f"{name}, {variant}", {"preprocessor_config.json": config}
    for name in (*PROCESSORS, "Owlv2", "Swin2SR"):
        saved = json.loads(getattr(transformers, f"{name}ImageProcessor")().to_json_string())
        yield f"{name}, as saved", {"preprocessor_config.json": saved}
    for model_type in ("vit", "resnet", "convnext", "levit"):
        files = {"config.json": {"model_type": model_type}}
        yield f"model type {model_type}", files | {"preprocessor_config.json": {"size": 40}}
    old = {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 40}
    yield "feature extractor", {"preprocessor_config.json": old}
    fast = {"image_processor_type": "ViTImageProcessorFast", "data_format": "channels_first"}
    yield "fast", {"preprocessor_config.json": fast}
    inner = {"image_processor_type": "CLIPImageProcessor"} | SHORTER | CROP
    nested = {"processor_config.json": {"image_processor": inner}}
    yield "nested", nested
    yield "nested beats old", nested | {"preprocessor_config.json": old}


def main():
    import timm
    import transformers
    from PIL import Image

    image = Image.fromarray(sample_image())
    cases = {}

    def add(name, files, tensor):
        values = [float(f"{value:.6g}") for value in grid_of(tensor).ravel()]
        cases[name] = {"files": files, "shape": list(tensor.shape), "values": values}

    for name, files in transformers_cases():
        with tempfile.TemporaryDirectory() as folder:
            for file, document in files.items():
                Path(folder, file).write_text(json.dumps(document))
            try:
                processor = transformers.AutoImageProcessor.from_pretrained(folder)
                add(name, files, processor(image, return_tensors="pt")["pixel_values"][0].numpy())
            except (ValueError, TypeError, AttributeError) as error:
                print(f"Transformers itself refuses {name}: {str(error)[:80]}")
    for name, config in TIMM.items():
        settings = timm.data.resolve_data_config(pretrained_cfg=config)
        files = {"config.json": {"pretrained_cfg": config}}
        add(f"timm, {name}", files, timm.data.create_transform(**settings)(image).numpy())

    lines = [f"{json.dumps(name)}: {json.dumps(case)}" for name, case in cases.items()]
    DATA.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"Made with Transformers {transformers.__version__} and timm {timm.__version__}.")


if __name__ == "__main__":
    main()
