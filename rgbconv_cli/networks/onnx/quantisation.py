"""Finding the scale and the zero point of a value that a graph holds as quantised integers."""

from rgbconv_cli.networks.onnx.graph import Graph
from rgbconv_cli.networks.onnx.nodes import input_at
from rgbconv_cli.pipeline.runner import Quantisation

# Where the output's scale is among a node's inputs. Its zero point comes next.
_SCALE_INPUTS = {
    **dict.fromkeys(["QLinearConv", "QLinearMatMul", "QLinearAdd", "QLinearMul"], 6),
    **dict.fromkeys(["QLinearAveragePool", "QLinearGlobalAveragePool"], 3),
    **dict.fromkeys(["QLinearLeakyRelu", "QLinearSigmoid", "QLinearSoftmax"], 3),
    "QGemm": 7,
    "QLinearConcat": 0,
    "QuantizeLinear": 1,
}
# These work on the integers themselves, which keep their meaning.
_KEEPING_THE_SCALE = set(
    "Clip Flatten Gather Identity MaxPool Pad Relu Reshape Resize Slice Split Squeeze Transpose "
    "Unsqueeze".split()
)


def quantisation_of(graph: Graph, value: str) -> Quantisation | None:
    """Return a value's quantisation, if it has one that is fixed and holds for all its channels."""
    for node in reversed(graph.model.graph.node):
        if value not in node.output:
            continue
        if node.op_type in _KEEPING_THE_SCALE:
            value = node.input[0]
            continue
        position = _SCALE_INPUTS.get(node.op_type)
        if position is None or not input_at(node, position):
            return None
        scale = graph.constant(input_at(node, position))
        zero_point_name = input_at(node, position + 1)
        zero_point = graph.constant(zero_point_name) if zero_point_name else None
        if scale is None or scale.size != 1:
            return None
        return Quantisation(float(scale.item()), 0 if zero_point is None else zero_point.item())
    return None
