"""What `shapes` says when a layer does not fit."""

import onnx
import pytest
from onnx import parser

import rgbconv_cli

from support import save_json

HEAD = '<ir_version: 9, opset_import: ["": 18]> net (float[1, 3, H, W] x) => (float y)'
# In both forms, the maps are pooled by 4 and enlarged again, so a side must be a multiple of 4.
SKIP_LAYERS = [
    {"type": "maxpool", "size": 4},
    {"type": "upsample", "scale": 4},
    {"type": "concat", "from": "input"},
]
SKIP_GRAPH = """<float[4] scales = {1, 1, 4, 4}> {
    pooled = MaxPool<kernel_shape = [4, 4], strides = [4, 4]>(x)
    enlarged = Resize(pooled, , scales)
    y = Concat<axis = 1>(enlarged, x)
}"""


def save_graph(body, head=HEAD):
    model = parser.parse_model(head + body)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    onnx.save(model, "net.onnx")
    return "net.onnx"


@pytest.mark.parametrize("is_onnx", [False, True])
@pytest.mark.parametrize(
    ("size", "nearest"),
    [("30x30", "28×28 and 32×32"), ("21x34", "20×32 and 24×36"), ("20x33", "20×32 and 20×36")],
)
def test_the_nearest_sizes_at_which_a_skip_connection_lines_up(rgbconv, is_onnx, size, nearest):
    network = save_graph(SKIP_GRAPH) if is_onnx else save_json("net.json", {"layers": SKIP_LAYERS})
    outcome = rgbconv("shapes", "--network", network, "--input", size)
    assert outcome.status == 2
    assert "maxpool" in outcome.out and "concat" not in outcome.out
    assert nearest in outcome.err


def test_the_in_features_that_a_linear_layer_needs(rgbconv):
    text = "Conv2d(1,6,5), MaxPool2d(2), Flatten(), Linear(6*14*14, 10)"
    outcome = rgbconv("shapes", "--network", text, "--input", "28x28")
    assert outcome.status == 2 and "6×12×12" in outcome.out
    assert "in_features=864" in outcome.err and "32×32" in outcome.err
    assert rgbconv("shapes", "--network", text, "--input", "28x28", "--json").out == ""
    with pytest.raises(ValueError, match="in_features=864"):
        rgbconv_cli.shapes(network=text, input=(28, 28))


@pytest.mark.parametrize("flatten", ["Flatten(pooled)", "Reshape(pooled, shape)"])
def test_the_in_features_of_an_onnx_model(rgbconv, flatten):
    weights = ", ".join(["1"] * 24)
    body = f"""<float[2, 12] w = {{{weights}}}, int64[2] shape = {{1, 12}}> {{
        pooled = MaxPool<kernel_shape = [4, 4], strides = [4, 4]>(x)
        vector = {flatten}
        y = Gemm<transB = 1>(vector, w)
    }}"""
    network = save_graph(body, HEAD.replace("H, W", "8, 8"))
    outcome = rgbconv("shapes", "--network", network, "--input", "12x12")
    assert outcome.status == 2 and "3×3×3" in outcome.out
    assert "in_features=27" in outcome.err and "8×8" in outcome.err


def test_the_smallest_input_for_a_window(rgbconv):
    # torchvision documents 63×63 as the smallest input of AlexNet.
    assert "63×63" in rgbconv("shapes", "--network", "alexnet", "--input", 40).err


@pytest.mark.parametrize(
    ("size", "shape"),
    [
        ("63x63x16", [16, 63, 63]),
        ("64x56x56", [64, 56, 56]),
        ("1x3x224x224", [3, 224, 224]),
        ("1x20x30x3", [3, 20, 30]),
        ("8x8x8", [8, 8, 8]),
    ],
)
def test_the_forms_of_a_size(rgbconv, size, shape):
    assert rgbconv("shapes", "--input", size, "--json").record["input_shape"] == shape
