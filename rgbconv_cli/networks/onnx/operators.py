"""What rgbconv knows of ONNX's operators: their kinds, their names and where their weights are."""

from typing import NamedTuple

import onnx

from rgbconv_cli.networks.onnx.nodes import all_nodes, operator_of, subgraphs

QUANTISED_CONVS = {"ConvInteger", "QLinearConv"}
CONVS = {"Conv", "FusedConv", *QUANTISED_CONVS}
POOLS = {"MaxPool", "AveragePool", "LpPool", "QLinearAveragePool"}
GLOBAL_POOLS = {"GlobalAveragePool", "GlobalMaxPool", "QLinearGlobalAveragePool"}
PRODUCTS = {"Gemm", "MatMul", "MatMulInteger", "QLinearMatMul", "QGemm"}
REDUCTIONS = {"ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum", "ReduceL2", "ArgMax"}
RESIZING = {"ConvTranspose", "Resize", "Upsample", "DepthToSpace"}
# Each value of these is a sum of many products.
SUMS_OF_PRODUCTS = CONVS | PRODUCTS | {"ConvTranspose"}
# These read only the shape of their input.
MEASURING = {"Shape", "Size"}
# These give the same values under another name.
RENAMING = {"Identity", "Dropout"}
# These give a list of tensors or something else that is no tensor.
NO_TENSOR = set(
    "Optional SequenceConstruct SequenceErase SequenceInsert SequenceMap SplitToSequence "
    "ZipMap".split()
)
# These only rearrange values or change their type, and stay out of the table of layers.
REARRANGING = set(
    "Cast Transpose Reshape Squeeze Unsqueeze Expand QuantizeLinear DequantizeLinear "
    "DynamicQuantizeLinear".split()
)
# Each value of these comes from the same place in their inputs.
IN_PLACE = REARRANGING | set(
    "Abs Add BatchNormalization Ceil Celu Clip Concat Div Elu Equal Erf Exp Flatten Floor Gelu "
    "Greater HardSigmoid HardSwish LeakyRelu Less Log LRN Max Mean Min Mish Mul Neg Pad Pow PRelu "
    "QLinearAdd QLinearConcat QLinearLeakyRelu QLinearMul QLinearSigmoid QuickGelu Reciprocal "
    "Relu Round Selu Sigmoid Sign Softplus Softsign Sqrt Sub Sum Tanh Where".split()
)
# A stored tensor that one of these reads counts as a bias.
WITH_CONSTANTS = {"Add", "Mul", "Concat"}
# These standard operators multiply by weights in ways that rgbconv does not count.
_UNCOUNTED = {"Attention", "DeformConv", "Einsum", "GRU", "LSTM", "RNN"}


class ParameterInputs(NamedTuple):
    """The positions of the weights and of the bias among a node's inputs."""

    weights: int
    bias: int | None = None


_NORMS = ("Batch", "Layer", "Instance", "Group")
PARAMETER_INPUTS = {
    **dict.fromkeys(["Conv", "FusedConv", "ConvTranspose", "Gemm"], ParameterInputs(1, 2)),
    **{f"{kind}Normalization": ParameterInputs(1, 2) for kind in _NORMS},
    **dict.fromkeys(["RMSNormalization", "SimplifiedLayerNormalization"], ParameterInputs(1)),
    **dict.fromkeys(["MatMul", "PRelu", "ConvInteger", "MatMulInteger"], ParameterInputs(1)),
    "QLinearConv": ParameterInputs(3, 8),
    "QLinearMatMul": ParameterInputs(3),
    "QGemm": ParameterInputs(3, 6),
}

_LAYER_TYPES = {
    **dict.fromkeys(CONVS, "conv"),
    **dict.fromkeys(PRODUCTS, "linear"),
    **{f"{kind}Normalization": f"{kind.lower()}norm" for kind in _NORMS},
    "AveragePool": "avgpool",
    "GlobalAveragePool": "global_avgpool",
    "GlobalMaxPool": "global_maxpool",
    "LeakyRelu": "leaky_relu",
}
_KNOWN = {*PARAMETER_INPUTS, *IN_PLACE, *POOLS, *GLOBAL_POOLS, "QLinearSoftmax", "ZipMap"}


def layer_type_of(node: onnx.NodeProto) -> str:
    """Return a node's type, as a network file would call it."""
    return _LAYER_TYPES.get(operator_of(node), node.op_type.lower())


def can_be_counted(node: onnx.NodeProto) -> bool:
    """Tell whether rgbconv knows a node's parameters and multiply-adds."""
    # How often a branch or a loop runs is not known, so nothing in it may have a cost.
    for subgraph in subgraphs(node):
        for inner in all_nodes(subgraph.node):
            operator = operator_of(inner)
            if operator in PARAMETER_INPUTS or not _is_known(operator):
                return False
    return _is_known(operator_of(node))


def _is_known(operator: str) -> bool:
    return operator in _KNOWN or (onnx.defs.has(operator) and operator not in _UNCOUNTED)
