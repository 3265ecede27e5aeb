import importlib
import pkgutil
import re
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case import node as onnx_cases

from rgbconv_cli.loaders.onnx_operators import OPERATORS

from graphs import Graph, normal, random_graph, save_array
from support import PHOTO

NO_OPS = ("Identity", "Dropout")

# ONNX's cases that rgbconv must refuse, and why.
REFUSED = {
    r".*_[13]d(_.*)?|matmul_(4d.*|bcast)": "an image has two spatial axes, a matrix two axes",
    r"reduce_mean.*": "ReduceMean is taken only as global average pooling",
    r"reshape.*|flatten_(axis[23]|negative_axis[12])": "they do more than flatten",
    r"gemm_(transposeA|all_attributes|default_matrix_bias)": "they mix the items of a batch",
    r"training_dropout.*|batchnorm.*training_mode": "rgbconv does not train",
}
# And those that cannot be put to it as one image.
SKIPPED = {
    r"identity_(sequence|opt)": "the input is no tensor",
    r"add_u?int\d+": "arithmetic is float32, and does not wrap",
    r"gemm_(linear|high_rank).*|reshape_allowzero.*": "the input is empty, or Gemm's is not 2-D",
}


def node_cases():
    """Importing a module makes its cases. collect_testcases() would import all, for minutes."""
    wanted = {operator.lower() for operator in (*OPERATORS, *NO_OPS)} | {"batchnorm"}
    with warnings.catch_warnings(action="ignore"):
        for module in pkgutil.iter_modules(onnx_cases.__path__):
            if module.name.replace("_", "") in wanted:
                importlib.import_module(f"{onnx_cases.__name__}.{module.name}")
    return {
        case.name.removeprefix("test_"): case
        for case in onnx_cases._NodeTestCases
        if "expanded" not in case.name and not re.fullmatch("|".join(SKIPPED), case.name[5:])
    }


CASES = node_cases()
RUN = [name for name in CASES if not re.fullmatch("|".join(REFUSED), name)]


def as_image_model(case):
    """Saves the case with one input, the rest as constants. Gives the batch and its result."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    graph, ((x, *others), (y, *_)) = model.graph, case.data_sets[0]
    for value, array in zip(graph.input[1:], others, strict=True):
        graph.initializer.append(numpy_helper.from_array(np.asarray(array), value.name))
    if x.ndim == 1:
        x = x[None]
    if graph.node[0].op_type in NO_OPS:  # A network needs a layer.
        graph.node.append(helper.make_node("Abs", [graph.output[0].name], ["size"]))
        graph.output[0].name, y = "size", np.abs(y)
    graph.input[0].CopyFrom(
        helper.make_tensor_value_info(graph.input[0].name, TensorProto.FLOAT, x.shape)
    )
    onnx.save(model, "model.onnx")
    return {2: x[:, None, None], 3: x[None]}.get(x.ndim, x), y


def test_every_operator_has_node_cases():
    covered = {CASES[name].model.graph.node[0].op_type for name in RUN}
    assert {*OPERATORS, *NO_OPS} - covered == {"ReduceMean", "Reshape"}  # In the random graphs.


@pytest.mark.parametrize("name", RUN)
def test_node_case(maps, name):
    batch, expected = as_image_model(CASES[name])
    results = np.array([maps(*save_array(x), "--network", "model.onnx") for x in batch])
    if expected.ndim > 1 and not name.startswith("flatten"):
        assert results.shape[1:] == expected.shape[expected.ndim != 3 :]
    assert_allclose(results.ravel(), expected.ravel(), CASES[name].rtol, atol=1e-6)


@pytest.mark.parametrize("name", [name for name in CASES if name not in RUN])
def test_node_case_out_of_scope_is_refused(rgbconv, name):
    as_image_model(CASES[name])
    outcome = rgbconv("shapes", "--network", "model.onnx")
    assert outcome.status == 2
    assert "cannot run an ONNX" in outcome.err or "its input has 5 axes" in outcome.err


@pytest.fixture
def agrees(maps):
    def check(graph, image):
        result, expected = maps(*save_array(image), "--network", graph.save()), graph.run(image)
        assert result.shape == expected.shape
        assert_allclose(result, expected, rtol=1e-4, atol=1e-5)

    return check


@pytest.mark.parametrize("seed", range(60))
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
    assert names == ["features.0", "block.Relu", "block.Abs", "all_3", "relu3"]


def test_the_layers_before_an_unsupported_node_can_be_viewed(rgbconv, maps):
    graph, image = conv_graph(), normal(3, 6, 6)
    expected = graph.run(image)
    graph.add("Elu", name="odd")
    graph.add("Relu")
    arguments = (*save_array(image), "--network", graph.save())
    refused = rgbconv("apply", *arguments)
    assert refused.status == 2
    assert "layer odd: rgbconv cannot run an ONNX Elu node" in refused.err
    assert "--layer features.0" in refused.err
    assert_allclose(maps(*arguments, "--layer", "features.0"), expected, atol=1e-5)
    every = rgbconv("apply", *arguments, "--layer", "all", "--format", "npy", "--json")
    assert every.status == 0 and "stopping before odd" in every.err
    assert_allclose(np.load(*every.record["outputs"]), expected, atol=1e-5)


def test_an_unsupported_node_with_unlike_inputs_is_named(rgbconv):
    graph = conv_graph()
    graph.add("Mul", graph.last, source=graph.add("GlobalAveragePool"))
    assert "cannot run an ONNX Mul node" in rgbconv("shapes", "--network", graph.save()).err


def test_an_unsupported_first_node_offers_no_layer(rgbconv):
    graph = Graph([1, 6, 6, 3])
    graph.add("Transpose", perm=[0, 3, 1, 2])
    error = rgbconv("shapes", "--network", graph.save()).err
    assert "Transpose" in error and "--layer" not in error


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (("Conv", normal(2, 4, 1, 1), normal(3)), "the Conv node bad: bias: found 3"),
        (("Conv", normal(2, 4, 1, 1) * np.nan), "NaN"),
        (("MaxPool",), "the MaxPool node bad: an input or attribute is missing"),
        (("BatchNormalization", *[-np.ones(4, np.float32)] * 4), "layer bad: its variance"),
    ],
)
def test_a_faulty_node_is_named(rgbconv, node, message):
    graph = conv_graph()
    graph.add(*node, name="bad")
    outcome = rgbconv("shapes", "--network", graph.save())
    assert outcome.status == 2 and message in outcome.err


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
    assert outcome.status == 2 and "[onnx]" in outcome.err
