"""Graphs that ONNX Runtime runs, though they are unusual, and what rgbconv says of them."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto, helper, numpy_helper

import rgbconv_cli as api
from rgbconv_cli.planning import limits

from graphs import Graph, normal, random_graph, run_model
from support import noise, save_image

IMAGE, BANK = normal(3, 8, 8), normal(4, 3, 3, 3)
node = helper.make_node


def assert_runs_as_the_runtime_does(model, image=IMAGE):
    onnx.save(model, "m.onnx")
    result = api.feature_maps(image, network="m.onnx")
    assert_allclose(result, run_model(model, image), rtol=1e-4, atol=1e-5)
    assert api.feature_maps(image, network="m.onnx", layer="all")


def steps_of(graph):
    plan = api.shapes(network=graph.save()).plan
    return [step for step in plan.steps if not step.is_hidden]


@pytest.mark.parametrize("seed", range(8))
def test_nodes_in_any_order(seed):
    graph, image = random_graph(seed)
    np.random.default_rng(seed).shuffle(graph.nodes)
    assert_runs_as_the_runtime_does(graph.model(), image)


def test_nodes_in_a_circle_are_refused():
    graph = Graph([1, 3, 8, 8])
    graph.add("Add", "v1")
    graph.add("Relu")
    with pytest.raises(api.UsageError, match="in a circle"):
        api.load_network(graph.save())


@pytest.mark.parametrize("first", ["MaxPool", "Gelu", "Relu"])
def test_a_sequence_of_tensors(first):
    """ONNX infers no shape after a pool in ceil mode, and no type after the runtime's own Gelu."""
    graph = Graph([1, 3, 8, 8])
    settings = {
        "MaxPool": {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1},
        "Gelu": {"domain": "com.microsoft"},
    }
    graph.add(first, **settings.get(first, {}))
    graph.add("SplitToSequence", axis=1)
    graph.add("SequenceErase", np.int64(0))
    graph.add("Identity")
    graph.add("ConcatFromSequence", axis=1)
    graph.add("Conv", normal(4, 2, 3, 3))
    assert_runs_as_the_runtime_does(graph.model())


def test_an_operator_that_only_the_runtime_knows():
    graph = Graph([1, 3, 8, 8])
    graph.add("SimplifiedLayerNormalization", normal(8), axis=-1, epsilon=1e-5)
    graph.add("Conv", BANK)
    assert_runs_as_the_runtime_does(graph.model())
    assert [step.params for step in steps_of(graph)] == [8, BANK.size]


@pytest.mark.parametrize("domain", ["", "com.microsoft"])
def test_an_operator_that_the_runtime_lacks_in_its_own_domains(domain):
    graph = Graph([1, 3, 8, 8])
    graph.add("Relu")
    graph.add("Twist", domain=domain)
    with pytest.warns(UserWarning, match="ONNX Runtime lacks its operator Twist"):
        assert list(api.feature_maps(IMAGE, network=graph.save(), layer="all")) == ["relu1"]


def function(name, nodes, opset, inputs=("a",)):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("my.ops", 1)]
    return helper.make_function("my.ops", name, inputs, ["b"], nodes, opsets)


@pytest.mark.parametrize(("outer", "inner"), [(19, 19), (17, 19), (19, 17), (14, 14)])
def test_functions_of_any_opset(outer, inner):
    graph = Graph([1, 3, 8, 8])
    graph.add("Block", BANK, domain="my.ops")
    graph.add("Abs")
    model = graph.model()
    body = [node("Conv", ["a", "w"], ["c"]), node("Activate", ["c"], ["b"], domain="my.ops")]
    model.functions.append(function("Activate", [node("Relu", ["a"], ["b"])], inner))
    model.functions.append(function("Block", body, outer, inputs=("a", "w")))
    assert_runs_as_the_runtime_does(model)


def model_with_function(nodes):
    graph = Graph([1, 3, 8, 8])
    graph.add("Block", domain="my.ops")
    model = graph.model()
    model.functions.append(function("Block", nodes, 17))
    Path("models").mkdir()
    Path("models/m.onnx").write_bytes(model.SerializeToString())
    return "models/m.onnx"


def test_a_function_reads_no_file_outside_the_models_folder():
    Path("other").write_bytes(bytes(4))
    tensor = TensorProto(name="t", dims=[1], data_type=TensorProto.FLOAT, data_location=1)
    tensor.external_data.add(key="location", value="../other")
    nodes = [node("Constant", [], ["c"], value=tensor), node("Add", ["a", "c"], ["b"])]
    with pytest.raises(api.UsageError, match="outside its folder"):
        api.load_network(model_with_function(nodes))


def test_a_loop_in_a_function_has_the_time_limit(monkeypatch):
    monkeypatch.setattr(limits, "LOOP_SECONDS", 0.3)
    typed = helper.make_tensor_value_info
    go, value = typed("go", TensorProto.BOOL, []), typed("value", TensorProto.FLOAT, None)
    inputs = [typed("i", TensorProto.INT64, []), go, value]
    outputs = [go, typed("next", TensorProto.FLOAT, None)]
    body = helper.make_graph([node("Neg", ["value"], ["next"])], "body", inputs, outputs)
    nodes = [
        node("Constant", [], ["count"], value=numpy_helper.from_array(np.int64(2**62))),
        node("Constant", [], ["true"], value=numpy_helper.from_array(np.True_)),
        node("Loop", ["count", "true", "a"], ["b"], body=body),
    ]
    with pytest.raises(api.UsageError, match="loops"):
        api.feature_maps(IMAGE, network=model_with_function(nodes))


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        (
            {"BitmapPixelFormat": "Bgr8", "NominalPixelRange": "NominalRange_0_255"},
            lambda rgb: rgb[::-1],
        ),
        ({"bitmappixelformat": "BGR8"}, lambda rgb: rgb[::-1] / 255),
        ({"NominalPixelRange": "Normalized_0_1", "ColorSpaceGamma": "SRGB"}, lambda rgb: rgb / 255),
        ({"NominalPixelRange": "Normalized_1_1"}, lambda rgb: rgb / 127.5 - 1),
        ({"NominalPixelRange": "NominalRange_16_235"}, lambda rgb: 16 + rgb * 219 / 255),
        (
            {"ColorSpaceGamma": "Linear"},
            lambda rgb: np.where(
                rgb <= 10, rgb / 255 / 12.92, ((rgb / 255 + 0.055) / 1.055) ** 2.4
            ),
        ),
    ],
)
def test_the_image_metadata_is_followed(rgbconv, maps, metadata, expected):
    pixels = noise(8, 8, 3)
    arguments = save_image("a.png", pixels), "--network", model_declaring(metadata)
    assert_allclose(maps(*arguments), expected(pixels.transpose(2, 0, 1).astype(float)), atol=1e-4)
    has_doubt = "does not record" in rgbconv("apply", *arguments).out
    assert has_doubt == ("NominalPixelRange" not in metadata)


def model_declaring(metadata, image="input"):
    graph = Graph([1, 3, 8, 8])
    graph.add("Identity")
    model = graph.model()
    helper.set_model_props(model, {f"Image.{key}": value for key, value in metadata.items()})
    getattr(model.graph, image)[0].type.denotation = "IMAGE"
    onnx.save(model, "m.onnx")
    return "m.onnx"


def test_metadata_about_the_output_leaves_the_input_alone():
    network = api.load_network(model_declaring({"BitmapPixelFormat": "Bgr8"}, image="output"))
    assert network.preparation.channel_order == "rgb"


def test_unknown_metadata_asks_for_the_values(rgbconv):
    model = model_declaring({"NominalPixelRange": "Other"})
    arguments = "apply", save_image("a.png", noise(8, 8, 3)), "--network", model
    assert "NominalPixelRange of Other" in rgbconv(*arguments).err
    assert rgbconv(*arguments, "--values", "byte").status == 0


def test_dynamic_quantisation_leaves_the_fields_as_they_are():
    quantised, plain = Graph([1, 3, 64, 64]), Graph([1, 3, 64, 64])
    for index in range(2):
        names = [f"bytes{index}", f"scale{index}", f"zero{index}"]
        quantised.nodes.append(node("DynamicQuantizeLinear", [quantised.last], names))
        scale = quantised.add("Mul", np.full((1, 3, 1, 1), 0.1, np.float32), source=names[1])
        bank = np.ones((3, 3, 3, 3), np.uint8)
        quantised.add("ConvInteger", bank, names[2], source=names[0], strides=[2, 2])
        quantised.add("Mul", quantised.add("Cast", to=TensorProto.FLOAT), source=scale)
        plain.add("Conv", bank.astype(np.float32), strides=[2, 2])
    steps = steps_of(quantised)
    assert [step.receptive_field for step in steps] == [(3, 3), (3, 3), (7, 7), (7, 7)]
    assert steps[-1].placement == steps_of(plain)[-1].placement
    assert api.shapes(network=quantised.save()).total_params == 2 * bank.size
    assert "ConvInteger" in api.load_network("model.onnx").why_no_conv("conv1")


@pytest.mark.parametrize(
    "settings", [{"pads": [1] * 4, "output_padding": [1, 1]}, {}, {"group": 3}]
)
def test_a_transposed_conv_multiplies_each_input_by_each_weight(settings):
    """PyTorch's FlopCounterMode gives twice this number, since it counts the additions apart."""
    graph = Graph([1, 3, 16, 16])
    graph.add("ConvTranspose", normal(3, 8, 3, 3), strides=[2, 2], **settings)
    assert steps_of(graph)[0].mult_adds == 55_296


def test_weights_on_the_left_of_a_product_and_filters_from_the_image():
    graph = Graph([1, 3, 8, 8])
    graph.add("MatMul", "x", source=graph.constant(normal(5, 8)))
    graph.add("Conv", graph.last, source="x")
    product, conv = steps_of(graph)
    assert (product.params, product.mult_adds) == (40, 3 * 5 * 8 * 8)
    assert (conv.params, conv.mult_adds) == (0, 4 * 3 * 5 * 8)


def test_a_cost_that_is_not_known_is_marked():
    graph = Graph([1, 3, 8, 8])
    graph.add("Conv", BANK)
    graph.add("Einsum", normal(4, 2), equation="nchw,cd->ndhw")
    plan = api.shapes(network=graph.save()).plan
    assert [step.is_counted for step in plan.steps] == [True, False] and not plan.is_counted
    assert plan.steps[-1].receptive_field is None
