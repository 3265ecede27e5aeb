"""Convolution by other means than the engine's."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

NUMPY_MODES = {
    "zeros": "constant",
    "replicate": "edge",
    "reflect": "reflect",
    "symmetric": "symmetric",
    "circular": "wrap",
}


def plain_conv(
    x,
    weights,
    bias=None,
    stride=(1, 1),
    padding=(0, 0, 0, 0),
    dilation=(1, 1),
    groups=1,
    border="zeros",
):
    """A float64 loop over the taps, on a padded copy."""
    top, left, bottom, right = padding
    x = np.pad(
        np.asarray(x, np.float64), [(0, 0), (top, bottom), (left, right)], NUMPY_MODES[border]
    )
    weights = np.asarray(weights, np.float64)
    filters, depth, *size = weights.shape
    height, width = (
        len(range(0, x.shape[1 + axis] - dilation[axis] * (size[axis] - 1), stride[axis]))
        for axis in (0, 1)
    )
    out = np.zeros((filters, height, width))
    for index, channel, row, column in np.ndindex(weights.shape):
        plane = x[index // (filters // groups) * depth + channel]
        shifted = plane[row * dilation[0] :: stride[0], column * dilation[1] :: stride[1]]
        out[index] += weights[index, channel, row, column] * shifted[:height, :width]
    return out if bias is None else out + np.reshape(bias, (-1, 1, 1))


def scatter(
    x,
    weights,
    bias=None,
    stride=(1, 1),
    padding=(0, 0, 0, 0),
    dilation=(1, 1),
    groups=1,
    output_padding=(0, 0),
):
    """A transposed convolution by its definition: each weight moves a copy of its channel."""
    x, weights = np.asarray(x, np.float64), np.asarray(weights, np.float64)
    filters, depth, *size = weights.shape
    extent = [(x.shape[1 + axis] - 1) * stride[axis] + 1 for axis in (0, 1)]
    height, width = (
        extent[axis] + dilation[axis] * (size[axis] - 1) + output_padding[axis] for axis in (0, 1)
    )
    out = np.zeros((filters, height, width))
    for index, channel, row, column in np.ndindex(weights.shape):
        plane = x[index // (filters // groups) * depth + channel]
        window = out[index, row * dilation[0] :, column * dilation[1] :]
        window[: extent[0] : stride[0], : extent[1] : stride[1]] += (
            weights[index, channel, row, column] * plane
        )
    top, left, bottom, right = padding
    out = out[:, top : max(height - bottom, 0), left : max(width - right, 0)]
    return out if bias is None else out + np.reshape(bias, (-1, 1, 1))


def onnx_conv(
    x, weights, bias=None, stride=(1, 1), padding=(0, 0, 0, 0), dilation=(1, 1), groups=1
):
    feeds = {"x": x[None], "w": weights, "b": np.zeros(len(weights)) if bias is None else bias}
    node = helper.make_node(
        "Conv", list(feeds), ["y"], strides=stride, pads=padding, dilations=dilation, group=groups
    )
    *inputs, output = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "xwby"
    )
    graph = helper.make_graph([node], "conv", inputs, [output])
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 19)])
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {name: np.array(value, np.float32) for name, value in feeds.items()})[
        0
    ][0]


def assert_close(actual, expected, share=2e-5):
    """Equal to within a share of the largest value."""
    assert actual.shape == expected.shape
    np.testing.assert_allclose(
        actual, expected, rtol=0, atol=share * max(np.abs(expected).max(), 1e-6)
    )
