"""Each layer without a convolution, against SciPy, OpenCV or its definition."""

from math import ceil

import cv2
import numpy as np
import pytest
from scipy import special

from rgbconv_cli import feature_maps, shapes

from reference import assert_close, plain_conv
from support import save_json

X = np.random.default_rng(0).normal(0, 3, (4, 7, 10)).astype(np.float32)


def run(network, **options):
    np.save("x.npy", X)
    return feature_maps("x.npy", network=network, values="raw", input_layout="chw", **options)


def resized(size, method):
    return np.array([cv2.resize(plane, size[::-1], interpolation=method) for plane in X])


def normalized(values, axes, eps):
    mean, variance = values.mean(axes, keepdims=True), values.var(axes, keepdims=True)
    return (values - mean) / np.sqrt(variance + eps)


def adaptive(pool, height, width):
    result = np.empty((4, height, width))
    for row, column in np.ndindex(height, width):
        rows = slice(row * 7 // height, ceil((row + 1) * 7 / height))
        columns = slice(column * 10 // width, ceil((column + 1) * 10 / width))
        result[:, row, column] = pool(X[:, rows, columns], axis=(1, 2))
    return result


def shuffled():
    result = np.empty((1, 14, 20))
    for row, column in np.ndindex(2, 2):
        result[0, row::2, column::2] = X[2 * row + column]
    return result


EXPECTED = {
    "ReLU6()": X.clip(0, 6),
    "SiLU()": X * special.expit(X),
    "GELU()": X * special.ndtr(X),
    "ELU(0.5)": np.where(X > 0, X, 0.5 * (np.exp(X) - 1)),
    "Hardswish()": X * (X + 3).clip(0, 6) / 6,
    "Mish()": X * np.tanh(np.log1p(np.exp(X))),
    "PReLU()": np.where(X > 0, X, X / 4),
    "nn.LeakyReLU()": np.where(X > 0, X, 0.01 * X),
    "layers.LeakyReLU()": np.where(X > 0, X, 0.3 * X),
    "Activation('leaky_relu')": np.where(X > 0, X, 0.2 * X),
    "ReLU(max_value=2)": X.clip(0, 2),
    "Softmax(dim=-1)": special.softmax(X, 2),
    "Softmax(axis=-1)": special.softmax(X, 0),
    "LogSoftmax(1)": special.log_softmax(X, 0),
    "Dropout(0.5), Identity()": X,
    "Upsample(scale_factor=(2, 3))": X.repeat(2, 1).repeat(3, 2),
    "UpSampling2D(3)": X.repeat(3, 1).repeat(3, 2),
    "Upsample(size=(16, 13), mode='bilinear')": resized((16, 13), cv2.INTER_LINEAR),
    "Upsample(size=(16, 13), mode='bicubic')": resized((16, 13), cv2.INTER_CUBIC),
    "PixelShuffle(2)": shuffled(),
    "AdaptiveAvgPool2d((3, 4))": adaptive(np.mean, 3, 4),
    "AdaptiveMaxPool2d((None, 13))": adaptive(np.max, 7, 13),
    "ReflectionPad2d((1, 2, 3, 0))": np.pad(X, ((0, 0), (3, 0), (1, 2)), "reflect"),
    "ConstantPad2d((1, 2), 5)": np.pad(X, ((0, 0), (0, 0), (1, 2)), constant_values=5),
    "ZeroPadding2D(((1, 2), (3, 0)))": np.pad(X, ((0, 0), (1, 2), (3, 0))),
    "Cropping2D((1, 2))": X[:, 1:-1, 2:-2],
    "InstanceNorm2d(4)": normalized(X, (1, 2), 1e-5),
    "BatchNorm2d(4, track_running_stats=False)": normalized(X, (1, 2), 1e-5),
    "GroupNorm(2, 4, eps=0.5)": normalized(X.reshape(2, -1), 1, 0.5).reshape(X.shape),
    "LayerNorm([7, 10])": normalized(X, (1, 2), 1e-5),
    "LayerNormalization()": normalized(X, 0, 1e-3),
    "BatchNormalization()": X / np.sqrt(1.001),
    "nn.Flatten()": X.ravel(),
    "layers.Flatten()": X.transpose(1, 2, 0).ravel(),
    "Flatten(), Unflatten(1, (2, 14, 10))": X.reshape(2, 14, 10),
    "Reshape((14, 10, 2))": X.transpose(1, 2, 0).reshape(14, 10, 2).transpose(2, 0, 1),
    "GlobalAveragePooling2D()": X.mean((1, 2)),
    "Rescaling(1./4, offset=-1)": X / 4 - 1,
}


@pytest.mark.parametrize("text", EXPECTED)
def test_values(text):
    assert_close(run(text), EXPECTED[text])


def test_a_state_dict_finds_its_layers_by_their_positions():
    weights = np.random.default_rng(1).normal(size=(2, 4, 3, 3)).astype(np.float32)
    np.savez("w.npz", **{"1.0.weight": weights})
    text = "InstanceNorm2d(4), Sequential(Conv2d(4, 2, 3, bias=False))"
    assert_close(run(text, weights="w.npz"), plain_conv(normalized(X, (1, 2), 1e-5), weights))


def test_a_depthwise_layer_is_a_conv_with_a_group_for_each_channel():
    grouped = {"type": "conv", "name": "a", "filters": 8, "groups": 4}
    expected = run(save_json("net.json", {"layers": [grouped]}))
    assert np.array_equal(run("DepthwiseConv2D(3, depth_multiplier=2, name='a')"), expected)


def test_the_names_of_types_in_a_file():
    layers = ["upsample", {"type": "adaptive_avgpool", "size": 2}, "dropout", "relu6", "silu"]
    layers += ["gelu", "flatten", {"type": "fc", "features": 5}, {"type": "dense", "features": 2}]
    record = shapes(network=save_json("net.json", {"layers": layers}), input=(4, 4))
    assert [layer.output_shape for layer in record.layers[:2]] == [(3, 8, 8), (3, 2, 2)]
    assert record.total_params == (12 * 5 + 5) + (5 * 2 + 2)


def test_upsampling_shrinks_the_steps_of_the_receptive_field():
    record = shapes(network="MaxPool2d(2), Upsample(scale_factor=2), LazyConv2d(1, 3)")
    assert [layer.receptive_field for layer in record.layers] == [(2, 2), (2, 2), (4, 4)]
