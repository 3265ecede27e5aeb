"""`compare --against` with a module on one side or on both."""

import copy

import onnx
import pytest

import rgbconv_cli as api

from torch_models import (
    ChannelsLast,
    LeNet,
    ResNet,
    Transformer,
    UNet,
    export,
    hooked,
    image,
    torch,
    trained,
)

PIXELS = image(3, 20, 24)


@pytest.mark.parametrize("make", [ResNet, UNet, ChannelsLast, Transformer])
def test_a_correct_export_shows_no_difference(make):
    model = trained(make())
    path = export(model, PIXELS)
    for first, second in [(model, path), (path, model)]:
        comparison = api.compare(PIXELS, network=first, against=second)
        assert comparison.match and len(comparison.layers) >= 3, comparison.summary


@pytest.mark.parametrize("has_names", [True, False])
def test_a_folded_conv_goes_with_the_batch_norm(has_names):
    model = trained(ResNet())
    graph = onnx.load(export(model, PIXELS))
    for node in [] if has_names else graph.graph.node:
        node.name = ""
    onnx.save(graph, "model.onnx")
    comparison = api.compare(PIXELS, network=model, against="model.onnx")
    assert comparison.match
    assert {"bn1", "layer1.1.bn2", "layer1.1.relu_1", "fc"} <= {x.name for x in comparison.layers}
    assert all("conv" in name for name in comparison.unpaired["network"])
    assert comparison.top["network"][0].index == comparison.top["against"][0].index


def test_a_faulty_export_differs_from_the_fault_on():
    model = trained(ResNet())
    faulty = copy.deepcopy(model)
    faulty.layer1[1].bn1.eps = 0.1
    comparison = api.compare(PIXELS, network=model, against=export(faulty, PIXELS))
    first = next(layer for layer in comparison.layers if not layer.agrees)
    gaps = hooked(model, PIXELS)[first.name][0] - hooked(faulty, PIXELS)[first.name][0]
    assert first.name == "layer1.1.bn1" and not comparison.match
    assert first.max_abs_diff == pytest.approx(abs(gaps).max(), rel=1e-3)


def test_a_module_takes_the_size_that_its_export_declares():
    model = trained(LeNet())
    path = export(model, PIXELS[:1])
    assert api.compare(image(3, 50, 70), network=model, against=path).match


def test_a_blocks_name_in_an_export_stands_for_its_result():
    model = trained(ResNet())
    found = api.feature_maps(PIXELS, network=export(model, PIXELS), layer="layer1.0")
    assert abs(found - hooked(model, PIXELS)["layer1.0"][0]).max() < 1e-4


def test_a_model_in_half_precision_shows_its_noise():
    model = trained(ResNet())
    comparison = api.compare(PIXELS, network=model, against=copy.deepcopy(model).to(torch.bfloat16))
    assert not comparison.unpaired["network"]
    assert all(25 < layer.sqnr_db < 70 for layer in comparison.layers)
