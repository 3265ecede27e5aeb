"""What the table needs to know of ONNX's operators: names, weights, windows and reach."""

from math import ceil
from typing import Any

from onnx.helper import get_attribute_value

from rgbconv_cli.planning.geometry import Padding, Sides, Window

CONVS = {"Conv", "ConvInteger", "QLinearConv", "FusedConv"}
POOLS = {"MaxPool", "AveragePool", "LpPool", "QLinearAveragePool"}
PRODUCTS = {"Gemm", "MatMul", "MatMulInteger", "QLinearMatMul", "QGemm"}
GLOBAL = {"GlobalAveragePool", "GlobalMaxPool", "QLinearGlobalAveragePool"}
REDUCTIONS = {"ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum", "ReduceL2", "ArgMax"}
ENLARGING = {"ConvTranspose", "Resize", "Upsample", "DepthToSpace"}
# These give the same values under another name.
RENAMING = {"Identity", "Dropout"}
# These only move or recode values, and stay out of the table.
PLUMBING = set(
    "Cast Transpose Reshape Squeeze Unsqueeze Expand QuantizeLinear DequantizeLinear "
    "DynamicQuantizeLinear".split()
)
# Each value of these comes from the same place in their inputs.
IN_PLACE = PLUMBING | set(
    "Abs Add BatchNormalization Ceil Celu Clip Concat Div Elu Equal Erf Exp Flatten Floor Gelu "
    "Greater HardSigmoid HardSwish LeakyRelu Less Log LRN Max Mean Min Mish Mul Neg Pad Pow PRelu "
    "QLinearAdd QLinearConcat QLinearLeakyRelu QLinearMul QLinearSigmoid Reciprocal Relu Round "
    "Selu Sigmoid Sign Softplus Softsign Sqrt Sub Sum Tanh Where".split()
)

# The inputs that hold weights and biases. Of other operators, any stored tensor may be a bias.
PARAMETERS = {
    **dict.fromkeys(["Conv", "FusedConv", "ConvTranspose", "Gemm", "MatMul", "PRelu"], (1, 2)),
    **{f"{kind}Normalization": (1, 2) for kind in ("Batch", "Layer", "Instance", "Group", "RMS")},
    **dict.fromkeys(["ConvInteger", "MatMulInteger"], (1, 9)),
    "QLinearConv": (3, 8),
    "QLinearMatMul": (3, 9),
    "QGemm": (3, 6),
}
WITH_CONSTANTS = {"Add", "Mul", "Concat"}

_TYPES = {
    **dict.fromkeys(CONVS, "conv"),
    **dict.fromkeys(PRODUCTS, "linear"),
    **{
        f"{kind}Normalization": f"{kind.lower()}norm"
        for kind in ("Batch", "Layer", "Instance", "Group")
    },
    "AveragePool": "avgpool",
    "GlobalAveragePool": "global_avgpool",
    "GlobalMaxPool": "global_maxpool",
    "LeakyRelu": "leaky_relu",
}
_AUTO_PADS: dict[bytes, Padding] = {
    b"VALID": "valid",
    b"SAME_UPPER": "same",
    b"SAME_LOWER": "same_lower",
}


def type_of(operator: str) -> str:
    """As a network file would call it."""
    return _TYPES.get(operator, operator.lower())


def attributes_of(node: Any) -> dict[str, Any]:
    return {item.name: get_attribute_value(item) for item in node.attribute}


def window_of(node: Any, weight_shape: tuple[int, ...]) -> Window | None:
    get = attributes_of(node).get
    size = tuple(get("kernel_shape", weight_shape[2:]))
    stride, dilation = (tuple(get(name, (1, 1))) for name in ("strides", "dilations"))
    pads, auto_pad = get("pads", (0, 0, 0, 0)), _AUTO_PADS.get(get("auto_pad", b""))
    if not len(size) == len(stride) == len(dilation) == len(pads) / 2 == 2:
        return None
    if min(*size, *stride, *dilation) < 1:
        return None
    return Window(
        size, stride, dilation, auto_pad or Sides(*pads), bool(get("ceil_mode")) and not auto_pad
    )


def taps_of(node: Any, weight_shape: tuple[int, ...]) -> int:
    """For an operator that enlarges: from how many input values along an axis it makes one."""
    get = attributes_of(node).get
    if node.op_type == "ConvTranspose":
        return ceil(max(weight_shape[2:], default=1) / int(max(*get("strides", [1]), 1)))
    return {b"linear": 2, b"bilinear": 2, b"cubic": 4}.get(get("mode", b""), 1)
