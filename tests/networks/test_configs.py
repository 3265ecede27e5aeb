"""Configs give the tensor that Transformers or timm gives, or a refusal that asks for options."""

import json
from pathlib import Path

import numpy as np
import pytest
from make_processor_tensors import DATA, grid_of, sample_image
from numpy.testing import assert_allclose

import rgbconv_cli as api
from rgbconv_cli.networks.configs.transformers import PROCESSORS

from graphs import Graph
from support import save_image, save_json

CASES = json.loads(DATA.read_text())
NEED_EVERYTHING = {"Owlv2, as saved", "Swin2SR, as saved", "ViT, pad_size", "model type levit"}
NEED_A_SIZE = {
    *(name for name in CASES if name.startswith(("Detr", "Yolos"))),
    *("ConvNext, shorter side", "DPT, aspect ratio", "DPT, padded", "ViT, longer side"),
    *("timm, oblong", "timm, border"),
}
FOLLOWED = sorted(CASES.keys() - NEED_EVERYTHING - NEED_A_SIZE)


def model_with(files, shape=(1, 3, "height", "width")):
    """Save a model that returns its input, beside these configs."""
    for name, document in files.items():
        save_json(name, document)
    graph = Graph(shape)
    graph.add("Identity")
    return save_image("a.png", sample_image()), "--network", graph.save()


def assert_is_the_librarys(tensor, case):
    """torchvision resizes bytes with coarser weights than Pillow, so some are a level apart."""
    assert list(tensor.shape) == case["shape"]
    errors = abs(grid_of(tensor).ravel() - case["values"])
    one_level = np.ptp(tensor, axis=(1, 2)).max() / 64
    assert errors.max() <= one_level and np.median(errors) <= one_level / 100


@pytest.mark.parametrize("name", FOLLOWED)
def test_a_config_gives_the_librarys_tensor(maps, name):
    assert_is_the_librarys(maps(*model_with(CASES[name]["files"])), CASES[name])


def test_every_processor_that_is_followed_is_tested():
    assert all(f"{name}, as saved" in CASES for name in PROCESSORS)


@pytest.mark.parametrize("name", sorted(NEED_A_SIZE))
def test_a_size_that_cannot_be_followed_is_asked_for(rgbconv, name):
    arguments = model_with(CASES[name]["files"])
    refused = rgbconv("apply", *arguments, "--mean", "0.5")
    assert refused.status == 2 and "config.json: rgbconv cannot follow" in refused.err
    assert "--resize" in refused.err and "--mean" not in refused.err
    accepted = rgbconv("apply", *arguments, "--resize", "40")
    assert accepted.status == 0 and "follows your options" in accepted.err


@pytest.mark.parametrize("name", ["Detr, as saved", "Yolos, as saved", "Detr, defaults"])
def test_the_values_are_followed_beside_a_stated_size(maps, name):
    _, height, width = CASES[name]["shape"]
    size = ("--resize", f"{height}x{width}", "--resample", "bilinear")
    assert_is_the_librarys(maps(*model_with(CASES[name]["files"]), *size), CASES[name])


@pytest.mark.parametrize("name", sorted(NEED_EVERYTHING))
def test_an_unknown_processor_or_key_stops_until_options_say_all(rgbconv, maps, name):
    arguments = model_with(CASES[name]["files"], shape=(1, 3, 53, 74))
    size, values = ("--resize", "53x74"), ("--mean", "0.5", "--std", "0.25")
    for given, missing in [((), "--resize"), (values, "--resize"), (size, "--mean")]:
        refused = rgbconv("apply", *arguments, *given)
        assert refused.status == 2 and missing in refused.err
    expected = (sample_image().transpose(2, 0, 1) / 255 - 0.5) / 0.25
    assert_allclose(maps(*arguments, *size, *values), expected, atol=1e-5)
    assert rgbconv("shapes", *arguments[1:]).status == 0


def test_python_is_asked_for_arguments():
    image, _, model = model_with(CASES["Owlv2, as saved"]["files"])
    with pytest.raises(api.UsageError, match=r"Owlv2ImageProcessor.*resize='224x224'.*mean=0.5"):
        api.feature_maps(image, network=model)


def test_an_unknown_config_beside_weights_stops_a_network_file_too(rgbconv):
    image, *_ = model_with(CASES["Owlv2, as saved"]["files"])
    np.savez("w.npz", **{"conv1.weight": np.ones((64, 3, 7, 7))})
    network = save_json("n.json", {"layers": [{"type": "conv", "name": "conv1"}]})
    assert "--mean" in rgbconv("apply", image, "--network", network, "--weights", "w.npz").err


def test_labels_alone_do_not_pass_for_preprocessing(rgbconv):
    arguments = model_with({"config.json": {"id2label": {"0": "cat"}}})
    assert "does not record" in rgbconv("apply", *arguments).out


def test_a_config_without_a_mean_still_states_its_values(rgbconv):
    arguments = model_with(CASES["timm, squash"]["files"])
    assert "does not record" not in rgbconv("apply", *arguments).out


def test_a_fixed_size_beats_the_config_with_a_note(rgbconv):
    arguments = model_with(CASES["nested"]["files"], shape=(1, 3, 8, 9))
    outcome = rgbconv("apply", *arguments, "-o", "x.npy")
    assert "fixed size" in outcome.err and np.load("x.npy").shape == (3, 8, 9)


@pytest.mark.parametrize("text", ["[]", '{"size": "big"}', '{"rescale_factor": 0}', "{"])
def test_a_damaged_config_is_named(rgbconv, text):
    arguments = model_with({})
    Path("preprocessor_config.json").write_text(text)
    outcome = rgbconv("apply", *arguments)
    assert outcome.status == 2 and "preprocessor_config.json: " in outcome.err
