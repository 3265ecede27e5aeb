"""ONNX models. The references are whole-graph runs of the runtime, NumPy, and sums by hand."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper, numpy_helper
from scipy.special import softmax

import rgbconv_cli as api
from rgbconv_cli.networks.onnx.graph import Graph as Runtime
from rgbconv_cli.planning import limits

from graphs import Graph, normal, random_graph, save_array
from reference import plain_conv
from support import PHOTO, noise, save_image


@pytest.fixture
def agrees(maps):
    def check(graph, image):
        result, expected = maps(*save_array(image), "--network", graph.save()), graph.run(image)
        assert result.shape == expected.shape
        assert_allclose(result, expected, rtol=1e-4, atol=1e-5)

    return check


@pytest.mark.parametrize("seed", range(30))
def test_random_graph(agrees, seed):
    agrees(*random_graph(seed))


def conv_graph(batch=1, opset=19):
    graph = Graph([batch, 3, 6, 6], opset)
    graph.add("Conv", normal(4, 3, 3, 3), name="/features/features.0/Conv")
    return graph


@pytest.mark.parametrize("opset", [12, 19])
def test_a_flatten_written_as_shape_arithmetic(agrees, opset):
    """PyTorch's x.view(x.size(0), -1) with a dynamic batch."""
    graph = conv_graph("batch", opset)
    features = graph.last
    graph.add("Shape")
    graph.add("Gather", np.int64(0))
    if opset < 13:
        graph.add("Unsqueeze", axes=[0])
    else:
        graph.add("Unsqueeze", np.array([0]))
    graph.add("Reshape", graph.add("Concat", np.array([-1]), axis=0), source=features)
    graph.add("Cast", to=TensorProto.FLOAT)
    graph.add("Dropout", np.float32(0.5), np.False_)
    last = graph.last
    graph.add("MatMul", graph.add("Transpose", source=graph.constant(normal(2, 64))), source=last)
    agrees(graph, normal(3, 6, 6))


def test_constant_nodes_and_shared_weights(agrees):
    graph = Graph([1, 3, 6, 6])
    value = numpy_helper.from_array(normal(3, 3, 1, 1))
    graph.nodes.append(helper.make_node("Constant", [], ["w"], value=value))
    graph.add("Conv", graph.add("Identity", source="w"), source="x")
    graph.add("Conv", "w")
    agrees(graph, normal(3, 6, 6))


def test_a_model_exported_for_a_larger_batch(maps):
    graph, one = conv_graph(batch=8), conv_graph()
    graph.add("Reshape", np.array([8, -1]))
    image = normal(3, 6, 6)
    result = maps(*save_array(image), "--network", graph.save())
    assert_allclose(result, one.run(image).ravel(), atol=1e-5)


@pytest.mark.parametrize("axis", [1, 2, 3])
def test_an_old_softmax_spans_the_later_axes(agrees, axis):
    graph = conv_graph(opset=11)
    graph.add("Softmax", axis=axis)
    agrees(graph, normal(3, 6, 6))


def test_an_infinite_clip_bound(agrees):
    graph = conv_graph()
    graph.add("Clip", np.float32(0.5), np.float32("inf"))
    agrees(graph, normal(3, 6, 6))


def test_weights_in_a_file_beside_the_model(maps):
    graph, image = conv_graph(), normal(3, 6, 6)
    Path("models").mkdir()
    onnx.save(graph.model(), "models/m.onnx", save_as_external_data=True, size_threshold=0)
    result = maps(*save_array(image), "--network", "models/m.onnx")
    assert_allclose(result, graph.run(image), atol=1e-5)


def test_a_photo_is_resized_to_a_fixed_input_unless_a_flag_says(maps):
    model = conv_graph().save()
    assert maps(PHOTO, "--network", model).shape == (4, 4, 4)
    assert maps(PHOTO, "--network", model, "--resize", "10x12").shape == (4, 8, 10)


def test_layers_take_pytorchs_module_names(rgbconv):
    graph = conv_graph()
    graph.add("Relu", name="/block/Relu")
    graph.add("Abs", name="/block/Abs")
    graph.add("Relu", name="all")
    graph.add("Relu")
    layers = rgbconv("shapes", "--network", graph.save(), "--json").record["layers"]
    names = [layer["name"] for layer in layers]
    assert names == ["features.0", "block.Relu", "block.Abs", "all_1", "relu3"]


def test_the_layers_before_an_unsupported_node_can_be_viewed(rgbconv, maps):
    graph, image = conv_graph(), normal(3, 6, 6)
    expected = graph.run(image)
    graph.add("Twist", name="odd", domain="my.ops")
    graph.add("Relu")
    arguments = (*save_array(image), "--network", graph.save())
    refused = rgbconv("apply", *arguments)
    assert refused.status == 2
    assert "layer odd: ONNX Runtime lacks its operator my.ops:Twist" in refused.err
    assert "--layer features.0" in refused.err
    assert_allclose(maps(*arguments, "--layer", "features.0"), expected, atol=1e-5)
    every = rgbconv("apply", *arguments, "--layer", "all", "--format", "npy", "--json")
    assert every.status == 0 and "stopping before odd" in every.err
    assert_allclose(np.load(*every.record["outputs"]), expected, atol=1e-5)


@pytest.mark.parametrize("content", [b"", b"not a model", b"\x08\x07\x3a\xff"])
def test_a_damaged_file(rgbconv, content):
    Path("bad.onnx").write_bytes(content)
    outcome = rgbconv("shapes", "--network", "bad.onnx")
    assert outcome.status == 2
    assert re.search(r"bad.onnx: not a valid ONNX model: \w", outcome.err)


def test_without_the_extra(rgbconv, monkeypatch):
    model = conv_graph().save()
    monkeypatch.setitem(sys.modules, "onnx", None)
    outcome = rgbconv("shapes", "--network", model)
    assert outcome.status == 2 and "pip install onnx onnxruntime" in outcome.err


BANK, IMAGE = normal(4, 3, 3, 3), normal(3, 6, 6)


def table(graph):
    return {layer.name: layer for layer in api.shapes(network=graph.save()).layers}


def test_a_middle_layer_by_any_of_its_names():
    graph = conv_graph()
    graph.add("Mul", graph.last, source=graph.add("GlobalAveragePool"))
    names = ["features.0", "/features/features.0/Conv", "v0"]
    layers = api.feature_maps(IMAGE, network=graph.save(), layer=names)
    for name in names:
        assert_allclose(layers[name], plain_conv(IMAGE, BANK), atol=1e-5)


def test_names_from_the_newer_exporter():
    graph = Graph([1, 3, 6, 6])
    graph.constants.append(numpy_helper.from_array(BANK, "stem.conv.weight"))
    graph.add("Conv", "stem.conv.weight", name="node_Conv_293")
    graph.add("Sigmoid", name="node_Sigmoid_1")
    graph.add("Mul", "v0", name="node_silu")
    scopes = [
        "stem.bn', '_native_batch_norm_legit_no_training",
        "stem.act', 'silu",
        "stem.act', 'silu",
    ]
    for node, scope in zip(graph.nodes, scopes, strict=True):
        node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=f"['', 'stem', '{scope}']")
    layers = table(graph)
    assert list(layers) == ["stem.conv", "stem.act.Sigmoid", "stem.act.Mul"]
    assert [layer.folded for layer in layers.values()] == [True, False, False]
    network = api.load_network("model.onnx")
    assert network.layer("stem").name == "stem.act.Mul"
    assert network.layer("node_Conv_293").name == "stem.conv"


def test_parameters_and_fields_through_a_u_net():
    graph = Graph([1, 3, 8, 8])
    shared, constant = graph.constant(normal(3, 3, 3, 3)), graph.constant(normal(1, 3, 1, 1))
    skipped = graph.add("Conv", shared, pads=[1] * 4)
    graph.add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
    graph.add("Conv", shared, pads=[1] * 4)
    graph.add("Add", constant)
    graph.add("Add", constant)
    graph.add("Resize", "", np.array([1, 1, 2, 2], np.float32), mode="linear")
    graph.add("Concat", skipped, axis=1)
    graph.add("Conv", normal(1, 6, 3, 3))
    graph.add("Softmax", axis=3)
    layers = table(graph).values()
    assert sum(layer.params for layer in layers) == 81 + 3 + 54
    fields = [layer.receptive_field and layer.receptive_field[0] for layer in layers]
    assert fields == [3, 4, 8, 8, 8, 10, 10, 12, None]


def test_a_channels_last_graph_of_bytes():
    graph, pixels = Graph(["n", 6, 7, 3], type=TensorProto.UINT8), noise(6, 7, 3)
    graph.add("Cast", to=TensorProto.FLOAT)
    graph.add("Transpose", perm=[0, 3, 1, 2])
    graph.add("Conv", BANK)
    graph.add("Transpose", perm=[0, 2, 3, 1])
    graph.add("Relu")
    expected, photo = plain_conv(pixels.transpose(2, 0, 1), BANK), save_image("a.png", pixels)
    assert_allclose(api.feature_maps(photo, network=graph.save()), expected.clip(0), atol=1e-3)
    assert list(table(graph)) == ["conv1", "relu1"]
    explanation = api.explain(photo, network="model.onnx", filter=2, at=(1, 3))
    assert explanation.value == pytest.approx(expected[2, 1, 3], abs=1e-3)
    assert explanation.channels == ("red", "green", "blue")


def test_a_graph_for_grey_images_takes_a_colour_photo():
    graph = Graph([1, 1, 1, 1])
    graph.add("Relu")
    red = save_image("red.png", [[[255, 0, 0]]])
    assert api.feature_maps(red, network=graph.save()).item() == pytest.approx(0.299)


def test_float16_weights_that_are_cast_can_be_explained_and_imported(rgbconv):
    graph, halves = Graph([1, 3, 6, 6]), BANK.astype(np.float16)
    graph.add("Conv", graph.add("Cast", source=graph.constant(halves), to=1), source="x")
    assert rgbconv("kernels", "import", graph.save(), "-o", "k.json").status == 0
    assert_array_equal(api.load_kernel("k.json").weights, halves)


def test_several_outputs_and_plain_arrays(rgbconv):
    graph = conv_graph()
    maps = graph.last
    tokens = graph.add(
        "Transpose", source=graph.add("Reshape", np.array([1, 4, 16])), perm=[0, 2, 1]
    )
    graph.outputs = [tokens, graph.add("ReduceMax", np.array([2, 3]), source=maps, keepdims=0)]
    arguments, expected = (*save_array(IMAGE), "--network", graph.save()), plain_conv(IMAGE, BANK)
    outcome = rgbconv("apply", *arguments, "--json")
    assert "reducemax1" in outcome.err and "reducemax1" in table(graph)
    assert_allclose(np.load(*outcome.record["outputs"]), expected.reshape(4, 16).T, atol=1e-5)
    second = rgbconv("apply", *arguments, "--layer", graph.outputs[1], "--json").record
    assert_allclose(second["values"], expected.max((1, 2)), atol=1e-5)
    assert rgbconv("apply", *arguments, "--layer", "all", "--sheet").status == 0
    assert rgbconv("apply", *arguments, "-o", "a.png").status == 0  # Tokens are drawn in a grid.
    graph.outputs = [graph.add("Reshape", np.array([1, 2, 32]), source=maps)]
    graph.save()
    assert ".npy" in rgbconv("apply", *arguments, "-o", "b.png").err


def test_a_result_whose_size_depends_on_the_image():
    graph = Graph([1, 3, 6, 6])
    graph.add("NonZero", source=graph.add("Relu"))
    for image in (IMAGE, -abs(IMAGE)):
        (result,) = api.apply(image, network=graph.save())
        assert_array_equal(np.load(*result.outputs), np.nonzero(image[None] > 0))


def test_a_batch_loads_the_model_once_and_resumes_by_its_weights(monkeypatch):
    loads, load = [], Runtime._new_session
    monkeypatch.setattr(Runtime, "_new_session", lambda *a, **k: loads.append(1) or load(*a, **k))
    photos = [save_image(f"{n}.png", noise(9 + n, 9, 3)) for n in range(6)]
    options = {"network": conv_graph().save(), "skip_existing": True, "jobs": 2}
    assert {one.status for one in api.apply(photos, **options)} == {"ok"} and len(loads) == 1
    assert {one.status for one in api.apply(photos, **options)} == {"skipped"}
    other = Graph([1, 3, 6, 6])
    other.add("Conv", BANK * 2, name="/features/features.0/Conv")
    other.save()
    assert {one.status for one in api.apply(photos, **options)} == {"ok"}


def test_a_loop_cannot_run_for_ever(rgbconv, monkeypatch):
    monkeypatch.setattr(limits, "LOOP_SECONDS", 0.3)
    typed = helper.make_tensor_value_info
    go, value = typed("go", TensorProto.BOOL, []), typed("value", TensorProto.FLOAT, None)
    steps = [helper.make_node("Neg", ["value"], ["next"])]
    inputs = [typed("i", TensorProto.INT64, []), go, value]
    body = helper.make_graph(steps, "body", inputs, [go, typed("next", TensorProto.FLOAT, None)])
    graph = Graph([1, 3, 6, 6])
    graph.add("Loop", np.True_, "x", source=graph.constant(np.int64(2**62)), body=body)
    outcome = rgbconv("apply", PHOTO, "--network", graph.save())
    assert outcome.status == 2 and "loops" in outcome.err


def test_a_size_that_is_known_only_at_run_time_cannot_fill_the_memory(rgbconv):
    graph = Graph([1, 3, 6, 6])
    graph.add("Mul", np.array([1, 1, 20_000, 20_000]), source=graph.add("Shape"))
    graph.add("Expand", graph.last, source=graph.add("GlobalAveragePool", source="x"))
    outcome = rgbconv("shapes", "--network", graph.save())
    assert outcome.status == 2 and "limit" in outcome.err


@pytest.mark.parametrize("size", [3, 300])
def test_weights_outside_the_models_folder_are_not_read(rgbconv, size):
    Path("models").mkdir()
    Path("secret").write_bytes(bytes(4 * size))
    graph = Graph([1, 3, 1, size])
    graph.add("Add", normal(size))
    for location in ("../secret", os.path.abspath("secret")):
        tensor = TensorProto(name="c0", dims=[size], data_type=1, data_location=1)
        tensor.external_data.add(key="location", value=location)
        graph.constants = [tensor]
        Path("models/m.onnx").write_bytes(graph.model().SerializeToString())
        assert "outside its folder" in rgbconv("shapes", "--network", "models/m.onnx").err


def test_the_runtime_starts_with_its_telemetry_off():
    program = """
import os, sys, rgbconv_cli
name = "ORT_DISABLE_TELEMETRY"
del os.environ[name]
sys.addaudithook(lambda e, a: e == "import" and a[0] == "onnxruntime" and print(os.getenv(name)))
rgbconv_cli.feature_maps(sys.argv[1], network="model.onnx")
print(os.getenv(name))
"""
    conv_graph().save()
    run = subprocess.run([sys.executable, "-c", program, PHOTO], capture_output=True, text=True)
    assert run.stdout.split() == ["1", "None"]


def test_a_config_beside_the_model():
    graph = Graph([1, 3, 6, 6])
    graph.add("Flatten", source=graph.add("GlobalAveragePool"))
    Path("repo/onnx").mkdir(parents=True)
    graph.save("repo/onnx/model.onnx")
    labels = {"id2label": {"2": "blue", "0": "red", "1": "green"}}
    Path("repo/config.json").write_text(json.dumps(labels))
    how = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3, "size": 6}
    Path("repo/preprocessor_config.json").write_text(json.dumps(how))
    (result,) = api.apply(save_image("a.png", [[[0, 255, 0]]]), network="repo")
    assert (result.top[0].label, result.values, len(result.configs)) == ("green", [-2, 2, -2], 2)


@pytest.mark.parametrize(("kind", "shift"), [(TensorProto.INT32, 0), (TensorProto.INT8, -128)])
def test_any_input_of_integers_takes_bytes(kind, shift):
    graph, pixels = Graph([1, 6, 7, 3], type=kind), noise(6, 7, 3)
    graph.add("Cast", to=TensorProto.FLOAT)
    maps = api.feature_maps(save_image("a.png", pixels), network=graph.save())
    assert_array_equal(maps, pixels.transpose(2, 0, 1).astype(int) + shift)


def test_a_fixed_height_with_a_free_width():
    graph = Graph([1, 3, 4, "width"])
    graph.add("Relu")
    line = save_image("line.png", noise(8, 40, 3))
    assert api.feature_maps(line, network=graph.save()).shape == (3, 4, 20)


@pytest.mark.parametrize("last", ["Identity", "Squeeze", "LogSoftmax"])
def test_a_classifier_that_never_flattens(last):
    graph, means = conv_graph(), plain_conv(IMAGE, BANK).mean((1, 2))
    graph.add("GlobalAveragePool")
    graph.add(last, **({"axis": 1} if last == "LogSoftmax" else {}))
    Path("labels.txt").write_text("a\nb\nc\nd\n")
    (result,) = api.apply(IMAGE, network=graph.save(), labels="labels.txt")
    assert result.top[0].label == "abcd"[means.argmax()]
    assert result.top[0].probability == pytest.approx(softmax(means).max(), rel=1e-4)


def test_a_mean_that_flattens_is_one_layer():
    graph = conv_graph()
    graph.add("ReduceMean", np.array([2, 3]), keepdims=0)
    means = api.feature_maps(IMAGE, network=graph.save(), layer="global_avgpool1")
    assert list(table(graph)) == ["features.0", "global_avgpool1"]
    assert_allclose(means, plain_conv(IMAGE, BANK).mean((1, 2)), atol=1e-5)


def test_a_result_of_one_number():
    graph = Graph([1, 3, 6, 6])
    graph.add("ReduceSum", keepdims=0)
    (result,) = api.apply(IMAGE, network=graph.save())
    assert result.values == [pytest.approx(IMAGE.sum(), abs=1e-4)]


def test_maps_without_a_batch_axis():
    graph = Graph([3, 6, 6])
    graph.add("Unsqueeze", np.array([0]))
    graph.add("Conv", BANK)
    graph.add("Squeeze", np.array([0]))
    (result,) = api.apply(IMAGE, network=graph.save())
    assert [Path(path).suffix for path in result.outputs] == [".png"] * len(BANK)


def test_the_layers_before_a_second_input_can_be_viewed(rgbconv):
    graph = conv_graph()
    graph.add("Mul", "scale")
    model = graph.model()
    model.graph.input.insert(0, helper.make_tensor_value_info("scale", TensorProto.FLOAT, [1]))
    onnx.save(model, "two.onnx")
    assert "input scale" in rgbconv("apply", PHOTO, "--network", "two.onnx").err
    maps = api.feature_maps(IMAGE, network="two.onnx", layer="features.0")
    assert_allclose(maps, plain_conv(IMAGE, BANK), atol=1e-5)


def test_a_broken_graph_is_not_blamed_on_the_size(rgbconv):
    graph = conv_graph()
    graph.add("Relu", no_such_attribute=1)
    error = rgbconv("apply", PHOTO, "--network", graph.save()).err
    assert "again" in error and "--resize" not in error


def test_a_long_name_stays_whole_in_the_table(rgbconv, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    graph, name = conv_graph(), "features.denseblock1.denselayer12.branch3x3.convolution"
    graph.nodes[0].name = name
    lines = rgbconv("shapes", "--network", graph.save()).out.splitlines()
    assert lines[lines.index(name) + 1].split()[:2] == ["conv", "4×4×4"]


def test_a_bare_model_is_not_taken_to_know_its_preparation(rgbconv):
    graph = Graph([1, 3, 32, 32], 19)
    graph.add("Conv", normal(4, 3, 3, 3))
    model, mean = ["--network", graph.save()], ["--mean", "0.5", "--std", "0.5"]
    port = ["--resize", "36", "--crop", "32", *mean]
    assert "does not record" in rgbconv("apply", PHOTO, *model).out
    assert "does not record" not in rgbconv("apply", PHOTO, *model, *port, "-o", "theirs.npy").out
    report = rgbconv("diagnose", PHOTO, *model, "--observed", "theirs.npy").out
    assert "crops 32×32" in report and "does not record" in report and "Done right" not in report
