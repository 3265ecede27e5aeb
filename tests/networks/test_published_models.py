"""Checkpoints, configs and label files as they are published. The hub is a stand-in."""

import os
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import rgbconv_cli as api
from rgbconv_cli.networks.configs.files import read_config
from rgbconv_cli.networks.labels import read_labels

from graphs import normal
from support import PHOTO, rust_module, save_json

MEAN, STD = [0.4, 0.5, 0.6], [0.1, 0.2, 0.3]
TIMM = {"input_size": [3, 224, 224], "interpolation": "bicubic", "crop_pct": 0.95}
TIMM |= {"mean": MEAN, "std": STD}


def resnet18_tensors(classes=1000, prefix=""):
    tensors = {"fc.weight": normal(classes, 512) / 99, "fc.bias": normal(classes)}

    def conv(name, norm, *shape):
        tensors[f"{name}.weight"] = np.full(shape, 1 / np.prod(shape[1:]), np.float16)
        for key in ("weight", "bias", "running_mean", "running_var"):
            tensors[f"{norm}.{key}"] = np.ones(shape[0], np.float32)

    conv("conv1", "bn1", 64, 3, 7, 7)
    for stage, (before, width) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        for block, step in np.ndindex(2, 2):
            name, depth = f"layer{stage}.{block}", width if block or step else before
            conv(f"{name}.conv{step + 1}", f"{name}.bn{step + 1}", width, depth, 3, 3)
        if stage > 1:
            name = f"layer{stage}.0.downsample"
            conv(f"{name}.0", f"{name}.1", width, before, 1, 1)
    return {prefix + name: tensor for name, tensor in tensors.items()}


def cropped(shorter, resample):
    with Image.open(PHOTO) as photo:
        width = shorter * photo.width // photo.height
        top, left = round((shorter - 224) / 2), round((width - 224) / 2)
        pixels = np.array(photo.resize((width, shorter), resample))
    return pixels[top : top + 224, left : left + 224].transpose(2, 0, 1) / 255


def input_of(network):
    how = network.preparation
    return api.load_image(PHOTO, **how.changes())


def test_a_built_in_network_prepares_as_torchvision_does():
    mean, std = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    expected = (cropped(256, Image.BILINEAR) - mean) / std
    for name in ("resnet18", "resnet50", "vgg16", "alexnet"):
        assert_allclose(input_of(api.load_network(name)), expected, atol=1e-5)
    assert api.shapes(network="resnet50").total_params == 25_557_032


def test_from_the_hub_with_timms_config(rgbconv, monkeypatch):
    Path("cache").mkdir()
    rust_module("safetensors.numpy").save_file(resnet18_tensors(), "cache/model.safetensors")
    config = {"architecture": "resnet18", "num_classes": 1000, "pretrained_cfg": TIMM}
    save_json("cache/config.json", config)
    asked = []
    monkeypatch.setattr(
        huggingface_hub, "snapshot_download", lambda repo, **_: asked.append(repo) or "cache"
    )
    assert api.load_network("resnet18", "cache").classes[285] == "Egyptian cat" and not asked
    expected = (cropped(235, Image.BICUBIC) - np.reshape(MEAN, (3, 1, 1))) / np.reshape(
        STD, (3, 1, 1)
    )
    assert_allclose(input_of(api.load_network("resnet18", "hf://a/b")), expected, atol=1e-5)
    assert asked == ["a/b"]
    assert (
        os.path.join("cache", "config.json") in rgbconv("apply", PHOTO, "--network", "hf://a/b").out
    )
    assert (
        "no file x.npz"
        in rgbconv("shapes", "--network", "resnet18", "--weights", "hf://a/b/x.npz").err
    )
    save_json("cache/config.json", config | {"architecture": "resnetblur18"})
    with pytest.raises(api.UsageError, match="are for resnetblur18"):
        api.load_network("resnet18", "cache")


def test_a_wrapped_checkpoint_with_its_own_head():
    np.savez("plain.npz", **resnet18_tensors(7))
    np.savez("wrapped.npz", **resnet18_tensors(7, "module.model."))
    save_json("config.json", {"theme": "dark"})
    plain, wrapped = (
        api.apply(PHOTO, network="resnet18", weights=name)[0]
        for name in ("plain.npz", "wrapped.npz")
    )
    assert len(plain.values) == 7 and wrapped.values == plain.values
    assert not wrapped.top[0].label and not wrapped.configs


@pytest.mark.parametrize(
    ("config", "resize", "crop"),
    [
        ({"size": 224}, (224, 224), None),
        ({"size": {"height": 20, "width": 30}}, (20, 30), None),
        (
            {"size": {"shortest_edge": 256}, "do_center_crop": True, "crop_size": 224},
            256,
            (224, 224),
        ),
        (
            {"size": 224, "crop_pct": 0.875, "feature_extractor_type": "ConvNextFeatureExtractor"},
            256,
            (224, 224),
        ),
    ],
)
def test_the_sizes_of_transformers(config, resize, crop):
    save_json(
        "preprocessor_config.json", config | {"image_mean": MEAN, "image_std": STD, "resample": 3}
    )
    how = read_config("model.onnx").preparation
    assert (how.resize, how.crop, how.resample) == (resize, crop, "bicubic")
    assert (how.mean, how.std) == (pytest.approx(MEAN), pytest.approx(STD))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "cat\r\nred fox\r\n"),
        ("a.txt", "n02123045 cat\nn02119022 red fox\n"),
        ("a.txt", "0: cat\n1: red fox\n"),
        ("a.csv", "1,red fox\n0,cat\n"),
        ("a.txt", "{0: 'cat',\n 1: \"red fox\"}"),
        ("a.json", '{"1": ["n02119022", "red fox"], "0": ["n02123045", "cat"]}'),
        ("a.json", '{"id2label": {"0": "cat", "1": "red fox"}, "depths": [3]}'),
        ("a.json", '{"red fox": 1, "cat": 0}'),
        ("a.json", '{"label2id": {"red fox": 1, "cat": 0}}'),
        ("a.txt", "['cat', 'red fox']"),
        ("a.yaml", "path: data\nnames:\n  0: cat\n  1: red fox\n"),
    ],
)
def test_label_files(name, text):
    Path(name).write_bytes(text.encode())
    assert read_labels(name) == ("cat", "red fox")


def test_a_sound_config_gives_what_rgbconv_can_follow():
    how = {"size": {"longest_edge": 64}, "image_mean": 0.5, "image_std": 0.25, "resample": None}
    save_json("preprocessor_config.json", how)
    save_json("config.json", {"id2label": {"1": "cat", "3": "fox"}})
    config = read_config("model.onnx")
    how = config.preparation
    assert (how.resize, how.mean, how.std) == (None, (0.5,), (0.25,))
    assert config.labels == ("", "cat", "", "fox")
    assert config.unknown_preprocessing.needs_size and not config.unknown_preprocessing.needs_values


def test_names_that_start_with_numbers_stay_whole():
    Path("a.txt").write_text("30 km/h\n50 km/h\n")
    assert read_labels("a.txt") == ("30 km/h", "50 km/h")


def test_tensorflows_background_class_is_left_out(rgbconv):
    Path("a.txt").write_text("background\nsharp\n")
    record = rgbconv("apply", PHOTO, "--network", "focus", "--labels", "a.txt", "--json").record
    assert record["top"][0]["label"] == "sharp"


@pytest.mark.parametrize("name", ["m.keras", "m.h5", "m.tflite"])
def test_other_frameworks_get_the_line_that_exports(rgbconv, name):
    line = rgbconv("shapes", "--network", name).err.splitlines()[-1]
    assert line.startswith("  python ") and "model.onnx" in line and line.endswith(name)
