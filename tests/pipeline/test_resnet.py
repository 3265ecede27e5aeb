"""ResNet-18 with its published weights. Opt in with `pytest -m download`.

data/chelsea224.png is scikit-image's chelsea.png (Stefan van der Walt, CC0), resized with Pillow's
bicubic filter. data/resnet18_logits.npy is what benchmarks/peers/resnet_pytorch.py makes of it
under PyTorch 2.13. The weights, timm/resnet18.a1_in1k, are Apache-2.0.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from graphs import Graph
from support import ROOT, rust_module

pytestmark = pytest.mark.download

CAT = ROOT / "tests/data/chelsea224.png"
LOGITS = ROOT / "tests/data/resnet18_logits.npy"
SQUASHED = ("--resize", "224x224")
STATISTICS = ("--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225")


@pytest.fixture(scope="module")
def weights():
    hub = pytest.importorskip("huggingface_hub")
    return hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")


def resnet_graph(tensors):
    graph = Graph(["batch", 3, 224, 224])

    def conv(name, norm, stride, source=None):
        bank = tensors[f"{name}.weight"]
        graph.add("Conv", bank, source=source, strides=[stride] * 2, pads=[bank.shape[2] // 2] * 4)
        keys = ("weight", "bias", "running_mean", "running_var")
        return graph.add("BatchNormalization", *(tensors[f"{norm}.{key}"] for key in keys))

    conv("conv1", "bn1", 2)
    graph.add("Relu")
    graph.add("MaxPool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{stage}.{index}" for stage in (1, 2, 3, 4) for index in (0, 1)):
        start = shortcut = graph.last
        shrinks = f"{block}.downsample.0.weight" in tensors
        if shrinks:
            shortcut = conv(f"{block}.downsample.0", f"{block}.downsample.1", 2)
        conv(f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1, start)
        graph.add("Relu")
        conv(f"{block}.conv2", f"{block}.bn2", 1)
        graph.add("Add", shortcut)
        graph.add("Relu")
    graph.add("GlobalAveragePool")
    graph.add("Flatten")
    graph.add("Gemm", tensors["fc.weight"], tensors["fc.bias"], transB=1)
    return graph


def test_logits_from_the_shipped_description(maps, weights):
    logits = maps(CAT, "--network", "resnet18", "--weights", weights, *SQUASHED)
    assert_allclose(logits, np.load(LOGITS), rtol=0, atol=1e-3)


def test_logits_from_an_onnx_graph(maps, weights):
    graph = resnet_graph(rust_module("safetensors.numpy").load_file(weights))
    assert_allclose(maps(CAT, "--network", graph.save(), *STATISTICS), np.load(LOGITS), atol=1e-3)


def test_from_a_name_to_an_answer(rgbconv):
    record = rgbconv("apply", CAT, "--network", "hf://timm/resnet18.a1_in1k", "--json").record
    assert record["top"][0]["label"] == "Egyptian cat" and record["configs"]


@pytest.mark.parametrize(("order", "probability"), [("rgb", 0.9926), ("bgr", 0.8387)])
def test_the_cat_is_less_certain_with_red_and_blue_swapped(rgbconv, weights, order, probability):
    flags = ("--weights", weights, "--channel-order", order, "--json", *SQUASHED)
    record = rgbconv("apply", CAT, "--network", "resnet18", *flags).record
    assert (record["total_params"], record["untrained"]) == (11_689_512, False)
    assert record["top"][0]["index"] == 285
    assert record["top"][0]["probability"] == pytest.approx(probability, abs=1e-4)


def test_the_first_layer_has_five_dead_filters(rgbconv, weights):
    rgbconv("kernels", "import", "resnet18", "--weights", weights, "-o", "conv1.json")
    record = rgbconv("apply", CAT, "-k", "conv1.json", "-o", "maps.npy", "--json").record
    assert record["output_shape"] == [64, 112, 112]
    assert [i for i, map_ in enumerate(record["maps"]) if map_["constant"]] == [11, 39, 47, 52, 60]
