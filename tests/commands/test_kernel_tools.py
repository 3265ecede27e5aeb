import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper, numpy_helper

from rgbconv_cli.networks.schema import json_schema

from graphs import Graph, normal, save_array
from support import ROOT, noise, read_pixels, rust_module, save_image, save_json

SHIPPED = sorted((ROOT / "kernels").iterdir())


def validator():
    return rust_module("jsonschema").Draft202012Validator(json_schema())


STATISTICS = {"mean": [0.1, 0.5, 0.9], "std": [1, 2, 3]}


@pytest.fixture
def image():
    return save_image("a.png", noise(9, 10, 3))


@pytest.fixture
def write(rgbconv):
    def call(*arguments, path="made.json"):
        outcome = rgbconv("kernels", *arguments, "-o", path)
        assert outcome.status == 0, outcome.err
        validator().validate(yaml.safe_load(Path(path).read_text("utf-8")))
        return path

    return call


@pytest.mark.parametrize(
    "attributes",
    [
        {"strides": [2, 1], "pads": [0, 1, 2, 3], "dilations": [1, 2]},
        {"auto_pad": "SAME_LOWER"},
        {"auto_pad": "SAME_UPPER", "strides": [2, 2]},
        {"group": 3},
    ],
)
@pytest.mark.parametrize("path", ["k.json", "k.yaml"])
def test_import_from_onnx_gives_onnx_runtimes_result(write, maps, attributes, path):
    graph, x = Graph([1, 3, 9, 10]), normal(3, 9, 10)
    graph.add("Conv", normal(6, 3 // attributes.get("group", 1), 2, 3), normal(6), **attributes)
    kernel = write("import", graph.save(), path=path)
    assert_allclose(maps(*save_array(x), "-k", kernel), graph.run(x), atol=1e-5)


def test_import_from_a_network_keeps_how_the_image_is_loaded(write, maps, image):
    np.savez("w.npz", **{"a.weight": normal(2, 3, 3, 3), "a.bias": normal(2)})
    layers = [{"type": "conv", "name": "a", "stride": 2, "activation": "leaky_relu:0.3"}, "flatten"]
    save_json("n.json", {"channel_order": "bgr", "input": STATISTICS, "layers": layers})
    kernel = write("import", "n.json", "--weights", "w.npz")
    expected = maps(image, "--network", "n.json", "--weights", "w.npz", "--layer", "a")
    assert_array_equal(maps(image, "-k", kernel), expected)


@pytest.mark.parametrize(
    ("names", "layer", "layout"),
    [(("c.weight", "c.bias"), "c", "oihw"), (("c/kernel", "c/bias"), "c/kernel", "hwio")],
)
def test_import_from_bare_tensors(write, maps, names, layer, layout):
    bank, bias, x = normal(4, 3, 2, 5), normal(4), normal(3, 9, 10)
    np.savez("w.npz", **{names[0]: np.einsum(f"oihw->{layout}", bank), names[1]: bias, "z": bank})
    graph = Graph([1, *x.shape])
    graph.add("Conv", bank, bias, strides=[2, 2])
    kernel = write("import", "w.npz", "--layer", layer, "--layout", layout, "--stride", "2")
    assert_allclose(maps(*save_array(x), "-k", kernel), graph.run(x), atol=1e-5)


@pytest.mark.parametrize(
    "keys",
    [
        {"weights": normal(3, 2, 4), "bias": 1, "scale": "1/3"},
        {"weights": normal(2, 4, 3), "layout": "hwc", "channel_order": "bgr"},
        {"weights": normal(2, 3, 3, 2), "bias": [1, 2], "labels": ["no", "1e3"], "padding": 1},
        {"weights": normal(2, 2, 3, 4), "layout": "hwio", "activation": "clip:0:1"},
        {"weights": normal(6, 1, 2, 2), "groups": 3, "bias": normal(6)},
    ],
)
@pytest.mark.parametrize("order", ["rgb", "bgr"])
@pytest.mark.parametrize("layout", ["oihw", "hwio"])
def test_convert_keeps_the_results(write, maps, image, keys, order, layout):
    original = save_json("k.json", {**keys, "input": STATISTICS})
    made = write("convert", original, "--channel-order", order, "--layout", layout, path="k2.yaml")
    document = yaml.safe_load(Path(made).read_text())
    assert (document["channel_order"], document["layout"]) == (order, layout)
    assert_allclose(maps(image, "-k", made), maps(image, "-k", original), atol=1e-5)


def test_convert_moves_the_numbers(rgbconv):
    kernel = save_json("k.json", {"weights": [[[1]], [[10]], [[0.1]]], "input": STATISTICS})
    made = rgbconv("kernels", "convert", kernel, "--channel-order", "bgr", "--layout", "hwc")
    document = json.loads(made.out)
    assert document["weights"] == [[[0.1, 10, 1]]]
    assert document["input"] == {"mean": [0.9, 0.5, 0.1], "std": [3, 2, 1]}


def test_convert_keeps_a_filtered_pictures_colours(rgbconv, write, image):
    kernel = save_json("k.json", {"weights": [[1, 2]], "bias": [0, 1, 2], "input": STATISTICS})
    rgbconv("apply", image, "-k", kernel, "-o", "before.png")
    made = write("convert", kernel, "--channel-order", "bgr")
    rgbconv("apply", image, "-k", made, "-o", "after.png")
    assert_array_equal(read_pixels("after.png"), read_pixels("before.png"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("import", "resnet18"), "Add --weights"),
        (("import", "focus", "--layer", "score"), "only a 2-D conv layer"),
        (("import", "w.npz"), "name one with --layer"),
        (("import", "w.npz", "--layer", "conv3"), "Did you mean conv"),
        (("import", "model.pt"), "pickle"),
        (("show", "w.npz"), "holds weights but no layers"),
        (("convert", "sobel", "--layout", "hwc"), "Use oihw or hwio"),
        (("convert", "focus"), "it is a network"),
        (("convert", "green", "-o", "green.png"), "ends in .json or .yaml"),
    ],
)
def test_refusals(rgbconv, arguments, message):
    np.savez("w.npz", **{f"conv{index}.weight": normal(1, 1, 1, 1) for index in (1, 2)})
    outcome = rgbconv("kernels", *arguments)
    assert outcome.status == 2 and message in outcome.err


def quantised_model(with_float_conv):
    """A QLinearConv named conv1, and perhaps a float Conv named conv2 after it."""
    constants = {
        "scale": np.float32(0.1),
        "zero": np.uint8(0),
        "bytes": np.ones((2, 3, 1, 1), np.uint8),
        "floats": normal(2, 2, 1, 1),
    }
    step = ["scale", "zero"]
    nodes = [
        helper.make_node("QuantizeLinear", ["x", *step], ["a"], "quantise"),
        helper.make_node("QLinearConv", ["a", *step, "bytes", *step, *step], ["b"], "conv1"),
        helper.make_node("DequantizeLinear", ["b", *step], ["c"], "dequantise"),
    ]
    if with_float_conv:
        nodes.append(helper.make_node("Conv", ["c", "floats"], ["d"], "conv2"))
    graph = helper.make_graph(
        nodes,
        "quantised",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 3, 4, 4])],
        [helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, [1, 2, 4, 4])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    Path("quantised.onnx").write_bytes(model.SerializeToString())
    return "quantised.onnx"


@pytest.mark.parametrize("flags", [(), ("--layer", "conv1")])
@pytest.mark.parametrize("with_float_conv", [False, True])
def test_import_says_why_a_quantised_conv_is_no_kernel(rgbconv, flags, with_float_conv):
    outcome = rgbconv("kernels", "import", quantised_model(with_float_conv), *flags)
    problem, fix = outcome.err.splitlines()
    assert outcome.status == 2 and "conv1" in problem and "QLinearConv" in problem
    assert "conv1" not in fix and ("conv2" in fix) == with_float_conv


def test_convert_does_not_overwrite_its_source(rgbconv):
    kernel = save_json("k.json", [[1]])
    assert rgbconv("kernels", "convert", kernel, "-o", kernel).status
    assert Path(kernel).read_text() == "[[1]]"


def test_list_has_the_library_and_the_local_folder(rgbconv):
    Path("kernels").mkdir()
    save_json("kernels/mine.json", {"weights": normal(2, 3, 1, 5), "description": "[red]Mine"})
    Path("kernels/broken.yaml").write_text("[")
    entries = {entry["name"]: entry for entry in rgbconv("kernels", "list", "--json").records}
    files = {name for name, entry in entries.items() if entry["path"]}
    assert files == {"mine", "broken", *(path.stem for path in SHIPPED)}
    assert (entries["mine"]["kind"], entries["mine"]["size"]) == ("bank", "2×3×1×5")
    assert [name for name in entries if entries[name]["kind"] == "unreadable"] == ["broken"]
    assert "[red]Mine" in rgbconv("kernels", "list").out


def test_show_prints_and_draws_the_weights(rgbconv):
    kernel = save_json("k.json", {"weights": [[[11, 22, 33]]], "layout": "hwc"})
    record = rgbconv("kernels", "show", kernel, "--json").record
    assert record["weights"] == [[[[11]], [[22]], [[33]]]]
    words = rgbconv("kernels", "show", kernel).out.split()
    assert {"red", "green", "blue", "11", "22", "33"} <= set(words)
    assert rgbconv("kernels", "show", kernel, "-o", "k.png").status == 0
    assert np.ptp(read_pixels("k.png")) > 0


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.name)
def test_a_shipped_file_fits_the_schema_and_can_be_shown(rgbconv, path):
    validator().validate(yaml.safe_load(path.read_text("utf-8")))
    outcome = rgbconv("kernels", "show", path.stem)
    assert outcome.status == 0 and path.stem in outcome.out


def test_the_printed_schema_is_one(rgbconv):
    schema = json.loads(rgbconv("kernels", "schema").out)
    validator().check_schema(schema)
    assert schema == json_schema()


@pytest.mark.parametrize(
    "document",
    [
        {"weights": [[1]], "strid": 2},
        {"weights": [["x"]]},
        {"layers": ["maxpol"]},
        {"layers": [{"type": "relu", "filters": 2}]},
        {"layers": [{"type": "conv", "filters": 0}]},
    ],
)
def test_the_schema_rejects_mistakes(document):
    assert not validator().is_valid(document)
