"""What rgbconv knows of PyTorch's functions: their kinds, their names and their cost."""

from math import prod

from rgbconv_cli.networks.pytorch.tracing import UNSEEN, Node, Operand

CONVS = {"conv1d", "conv2d", "conv3d"}
TRANSPOSED_CONVS = {"conv_transpose1d", "conv_transpose2d", "conv_transpose3d"}
POOLS = {"max_pool2d", "max_pool2d_with_indices", "avg_pool2d"}
ADAPTIVE_POOLS = {"adaptive_avg_pool2d", "adaptive_max_pool2d", "adaptive_max_pool2d_with_indices"}
GIVE_CHANNELS_FIRST = {"conv2d", "conv_transpose2d", "batch_norm", *POOLS, *ADAPTIVE_POOLS}
REDUCTIONS = {"mean", "sum", "amax", "amin", "max", "min", "std", "var", "argmax"}
TRANSPOSES = {"permute", "transpose", "swapaxes"}
RESHAPES = {"view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze"}
CONCATS = {"cat", "concat", "concatenate"}
SPLITS = {"chunk", "split", "tensor_split", "narrow"}
CASTS = set("to type type_as float double half bfloat16 contiguous clone detach cpu".split())
# Each value of these comes from the same place in their inputs.
IN_PLACE = CASTS | set(
    "abs add addcmul alpha_dropout batch_norm celu clamp clamp_max clamp_min clip dequantize div "
    "dropout dropout2d elu erf exp expand expand_as gelu hardsigmoid hardswish hardtanh iadd imul "
    "leaky_relu local_response_norm log log_sigmoid maximum minimum mish mul neg pow prelu "
    "quantize_per_tensor radd rdiv reciprocal relu relu6 rmul round rsqrt rsub selu sigmoid sign "
    "silu softplus softsign sqrt square sub tanh threshold truediv where".split()
)
_MATRIX_PRODUCTS = {"matmul", "bmm", "mm"}
# These multiply in ways that rgbconv does not count.
_UNCOUNTED = set(
    "addmm baddbmm bilinear deform_conv2d einsum gru lstm rnn_relu rnn_tanh tensordot".split()
)

_LAYER_TYPES = {
    **dict.fromkeys(CONVS, "conv"),
    **dict.fromkeys(TRANSPOSED_CONVS, "conv_transpose"),
    **dict.fromkeys(TRANSPOSES, "transpose"),
    **dict.fromkeys(CONCATS, "concat"),
    **dict.fromkeys(CASTS, "cast"),
    **{f"{kind}_norm": f"{kind}norm" for kind in ("batch", "layer", "instance", "group")},
    "adaptive_avg_pool2d": "adaptive_avgpool",
    "adaptive_max_pool2d": "adaptive_maxpool",
    "avg_pool2d": "avgpool",
    "iadd": "add",
    "interpolate": "upsample",
    "log_softmax": "logsoftmax",
    "max_pool2d": "maxpool",
    "max_pool2d_with_indices": "maxpool",
    "multi_head_attention_forward": "attention",
    "scaled_dot_product_attention": "attention",
}


def layer_type_of(node: Node) -> str:
    """Return a node's type, as a network file would call it."""
    layer_type = _LAYER_TYPES.get(node.operation, node.operation)
    if node.operation in ADAPTIVE_POOLS and node.shape[-2:] == (1, 1):
        return layer_type.replace("adaptive", "global")
    if node.operation == "hardtanh":  # This is what nn.ReLU6 calls.
        bounds = (node.argument(1, "min_val"), node.argument(2, "max_val"))
        return "relu6" if bounds == (0, 6) else "clip"
    if node.operation in RESHAPES and len(node.shape) == 2:
        return "flatten"
    return layer_type


def mult_adds_of(node: Node) -> int | None:
    """Count a node's multiply-adds, with one for each bias that is added. None means unknown."""
    operation, outputs = node.operation, prod(node.shape)
    if operation in CONVS | TRANSPOSED_CONVS | {"linear"}:
        weight = node.argument(1, "weight")
        if not isinstance(weight, Operand):  # A quantised layer keeps its weights packed.
            return None
        additions = outputs if node.argument(2, "bias") else 0
        if operation in TRANSPOSED_CONVS:  # Each place of the input meets every weight.
            return prod(node.operands[0].shape[2:]) * prod(weight.shape) + additions
        return outputs * prod(weight.shape[1:]) + additions
    if operation in _MATRIX_PRODUCTS:
        return outputs * node.operands[0].shape[-1]
    if operation == "scaled_dot_product_attention":
        query, key, value = (operand.shape for operand in node.operands[:3])
        return prod(query[:-1]) * key[-2] * (query[-1] + value[-1])
    if operation == "multi_head_attention_forward":
        return _multi_head_attention(node)
    if operation in _UNCOUNTED or operation == UNSEEN:
        return None
    if operation.endswith("_norm"):  # As torchinfo counts them: once for each parameter.
        return sum(prod(operand.shape) for operand in node.operands if operand.parameters)
    return 0


def _multi_head_attention(node: Node) -> int:
    """Count the four projections, the scores and the weighted sum."""
    query, key, value = (operand.shape for operand in node.operands[:3])
    if node.shape != query:  # This is its second result, the attention weights.
        return 0
    width = query[-1]
    projections = (2 * prod(query) + prod(key) + prod(value)) * width
    return projections + 2 * prod(query) * key[0]
