"""Damaged network files and ONNX graphs end in a result or a clear error."""

import copy
import random
from pathlib import Path

import numpy as np
import pytest
from onnx import helper, numpy_helper

from rgbconv_cli.layers.catalog import LAYER_TYPES
from rgbconv_cli.layers.keys import COMMON_KEYS
from rgbconv_cli.networks.onnx.operators import CONVS, IN_PLACE, POOLS

from graphs import normal, random_graph, save_array
from support import noise, save_image, save_json

LAYERS = [
    {"type": "conv", "weights": "c.weight", "padding": "same", "name": "a"},
    {"type": "batchnorm", "mean": [0, 1, 2], "var": [1, 2, 3]},
    {"type": "add", "from": ["input", "a"]},
    {"type": "conv", "kernel": "box_blur"},
    {"type": "maxpool", "size": 2},
    {"type": "conv", "filters": 2, "kernel_size": 1},
    {"type": "avgpool", "size": 2, "ceil_mode": True},
    {"type": "flatten"},
    {"type": "linear", "features": 2},
    {"type": "softmax"},
]
VALUES = [
    *(0, 1, 2, 3, 7, -1, 0.5, 1e38, 10**15, True, False, None),
    *("", "a", "input", "all", "same", "full", "none", "hwio", "bgr", "reflect", "relu", "sobel"),
    *("c.weight", "c.bias", "scalar", "../[b]\n", "\0", "\udcff"),
    *([], {}, [1, 2], [3, 0, 0, 1], [[1]], [[[1]]] * 3, ["a", "a"], ["x", "y", "z"], [None]),
    *({"gray": "luma"}, {"resize": 1}, {"mean": [1, 2]}),
]
ATTRIBUTES = (
    "axis axes alpha beta auto_pad ceil_mode dilations epsilon group keepdims kernel_shape min "
    "pads strides to transB value"
).split()
SETTINGS = [0, 1, 2, -1, 9, 10**15, 0.5, np.nan, "VALID", [1], [2, 2], [0, 5], [3] * 4, [0.5] * 2]
OTHER_OPERATORS = "Shape Constant Gather Concat Cast Transpose Dropout Elu".split()
ENDINGS = [(), (), ("--json",), ("--layer", "all"), ("--format", "npy"), ("--sheet",)]


def damaged_network(seed):
    chance = random.Random(seed)
    layers = copy.deepcopy(LAYERS[: chance.randint(1, len(LAYERS))])
    document = {"weights": "w.npz", "layers": layers}
    for _ in range(chance.choice([1, 1, 2, 3])):
        layer, kind = chance.choice(layers), chance.choice(list(LAYER_TYPES))
        if (dice := chance.random()) < 0.2:
            layers.insert(chance.randint(0, len(layers)), {"type": kind})
        elif dice < 0.3:
            key = chance.choice(["weights", "labels", "input", "name", "channel_order", "layers"])
            document[key] = chance.choice(VALUES)
        else:
            keys = [*LAYER_TYPES[layer["type"]].keys, *COMMON_KEYS.keys() - {"type"}]
            layer[chance.choice(sorted(keys))] = chance.choice(VALUES)
    np.savez("w.npz", scalar=1.0, **{"c.weight": normal(3, 3, 3, 3), "c.bias": normal(3)})
    return (save_image("a.png", noise(12, 12, 3)),), save_json("net.json", document)


def damaged_graph(seed):
    chance = random.Random(seed)
    graph, image = random_graph(seed)
    for _ in range(chance.choice([0, 1, 1, 2])):
        node = chance.choice(graph.nodes)
        if (dice := chance.random()) < 0.4:
            setting = helper.make_attribute(chance.choice(ATTRIBUTES), chance.choice(SETTINGS))
            node.attribute.append(setting)
        elif dice < 0.6:
            node.op_type = chance.choice(sorted({*CONVS, *IN_PLACE, *POOLS, *OTHER_OPERATORS}))
        elif dice < 0.75:
            other = chance.choice(["", "x", "c0", "c1", "v0", "v1"])
            node.input[chance.randrange(len(node.input))] = other
        elif dice < 0.9:
            tensor = chance.choice(graph.constants)
            shape = chance.choices([0, 1, 1, 2, 3], k=chance.randint(0, 5))
            array = np.ones(shape, chance.choice(["f4", "f2", "i8", "?", "c8"]))
            tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
        else:
            graph.shape = chance.choices([1, 3, 9, -1, "n", 10**12], k=chance.randint(0, 5))
    data = bytearray(graph.model().SerializeToString())
    for _ in range(chance.choice([0, 0, 1, 3])):
        data[chance.randrange(len(data))] = chance.randrange(256)
    Path("model.onnx").write_bytes(data)
    return save_array(image), "model.onnx"


def statuses(rgbconv, damage, seed):
    image, network = damage(seed)
    for command in (("shapes",), ("apply", *image, *ENDINGS[seed % len(ENDINGS)])):
        outcome = rgbconv(*command, "--network", network)
        assert "unexpected " not in outcome.out + outcome.err, (seed, outcome)
        assert outcome.status == 0 or (outcome.status in (1, 2) and outcome.err), (seed, outcome)
        yield outcome.status


@pytest.mark.parametrize("damage", [damaged_network, damaged_graph])
def test_damage_ends_in_a_result_or_an_error(rgbconv, damage):
    seen = [status for seed in range(100) for status in statuses(rgbconv, damage, seed)]
    assert seen.count(0) > 20 and seen.count(2) > 20
