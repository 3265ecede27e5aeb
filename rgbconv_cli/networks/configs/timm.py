"""timm's `pretrained_cfg`, as its `create_transform` follows it for evaluation."""

from math import floor

from rgbconv_cli.networks.configs.preprocessing import Keys, Preprocessing, normalisation

# What timm takes for a key that is missing. No other key changes the image.
_DEFAULTS: Keys = {
    "input_size": (3, 224, 224),
    "interpolation": "bicubic",
    "crop_pct": 0.875,
    "crop_mode": "center",
    "mean": (0.485, 0.456, 0.406),
    "std": (0.229, 0.224, 0.225),
}


def timm_preprocessing(pretrained_cfg: Keys) -> Preprocessing:
    """Translate timm's settings into options."""
    config = {key: pretrained_cfg.get(key) or default for key, default in _DEFAULTS.items()}
    values = normalisation(config["mean"], config["std"])
    crop = config["input_size"][-2:]
    height, width = (floor(side / config["crop_pct"]) for side in crop)
    size = {"crop": crop, "resample": config["interpolation"]}
    if config["crop_mode"] == "squash":
        return Preprocessing(size | {"resize": (height, width)}, values)
    if config["crop_mode"] != "center":
        return Preprocessing(None, values, f"the crop_mode {config['crop_mode']}")
    if height != width:
        return Preprocessing(None, values, "a centre crop that is not square")
    return Preprocessing(size | {"resize": height}, values)
