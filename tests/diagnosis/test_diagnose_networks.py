"""A small classifier, ported with one slip or another, as a network file and as ONNX."""

import shlex

import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from scipy import ndimage

import rgbconv_cli

from ports import IMAGENET
from reference import onnx_conv
from support import PHOTO, read_pixels, save_json

RANDOM = np.random.default_rng(8)
W1, W2, FC = (
    RANDOM.standard_normal(shape, np.float32) / 4
    for shape in [(8, 3, 3, 3), (12, 8, 3, 3), (30, 12)]
)
GAIN, BIAS, MEAN, VAR = np.float32(
    RANDOM.uniform([[0.5], [-1], [-1], [0.01]], [[2], [1], [1], [0.2]], (4, 8))
)
PREPARATION = {"resize": [64, 64], "resample": "bilinear", "mean": IMAGENET[0], "std": IMAGENET[1]}


def theirs(*slips):
    rgb = read_pixels(PHOTO)
    small = np.array(Image.fromarray(rgb).resize((64, 64), Image.BILINEAR))
    small = cv2.resize(rgb, (64, 64)) if "opencv" in slips else small
    small = small[..., ::-1] if "bgr" in slips else small
    y = {"input": np.float32((small / 255 - IMAGENET[0]) / IMAGENET[1]).transpose(2, 0, 1)}

    def conv(x, weights, name):
        padding = (0, 0, 1, 1) if name in slips else (1, 1, 1, 1)
        return onnx_conv(x, weights, None, (2, 2), padding)

    y["conv1"] = conv(y["input"], W1, "same1")
    gain = (GAIN / np.sqrt(VAR + (1e-3 if "eps" in slips else 1e-5)))[:, None, None]
    y["bn1"] = (y["conv1"] - MEAN[:, None, None]) * gain + BIAS[:, None, None]
    if "training" in slips:
        centred = y["conv1"] - y["conv1"].mean((1, 2), keepdims=True)
        normalised = centred / np.sqrt(centred.var((1, 2), keepdims=True) + 1e-5)
        y["bn1"] = normalised * GAIN[:, None, None] + BIAS[:, None, None]
    y["bn1"] = y["conv1"] if "no norm" in slips else y["bn1"]
    y["relu1"] = y["bn1"].clip(0, 6 if "relu6" in slips else None)
    first = 1 if "same pool" in slips else 0
    y["pool"] = ndimage.maximum_filter(y["relu1"], (1, 3, 3), mode="nearest")[:, first::2, first::2]
    weights = RANDOM.permutation(W2) if "other weights" in slips else W2
    y["conv2"] = conv(y["pool"], weights[..., ::-1, ::-1] if "flip" in slips else weights, "same2")
    y["fc"] = FC @ y["conv2"].clip(0).mean((1, 2))
    return y


def as_file():
    window = {"stride": 2, "padding": 1}
    layers = [
        {"type": "conv", "name": "conv1", "weights": W1, **window},
        {
            "type": "batchnorm",
            "name": "bn1",
            "weights": GAIN,
            "bias": BIAS,
            "mean": MEAN,
            "var": VAR,
        },
        {"type": "relu", "name": "relu1"},
        {"type": "maxpool", "name": "pool", "size": 3, **window},
        {"type": "conv", "name": "conv2", "weights": W2, **window},
        {"type": "relu"},
        {"type": "global_avgpool"},
        {"type": "flatten"},
        {"type": "linear", "name": "fc", "weights": FC},
    ]
    return ["--network", save_json("net.json", {"input": PREPARATION, "layers": layers})]


def as_onnx():
    window = {"strides": [2, 2], "pads": [1, 1, 1, 1]}
    steps = [
        ("Conv", "conv1", ["w1"], window),
        ("BatchNormalization", "bn1", ["gain", "bias", "mean", "var"], {}),
        ("Relu", "relu1", [], {}),
        ("MaxPool", "pool", [], {"kernel_shape": [3, 3], **window}),
        ("Conv", "conv2", ["w2"], window),
        ("Relu", "relu2", [], {}),
        ("GlobalAveragePool", "average", [], {}),
        ("Flatten", "flat", [], {}),
        ("Gemm", "fc", ["w3"], {"transB": 1}),
    ]
    sources = ["input", *(step[1] for step in steps)]
    nodes = [
        helper.make_node(kind, [source, *others], [name], name, **attributes)
        for source, (kind, name, others, attributes) in zip(sources, steps, strict=False)
    ]
    stored = {"w1": W1, "w2": W2, "w3": FC, "gain": GAIN, "bias": BIAS, "mean": MEAN, "var": VAR}
    graph = helper.make_graph(
        nodes,
        "net",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, [1, 3, 64, 64])],
        [helper.make_tensor_value_info("fc", TensorProto.FLOAT, [1, 30])],
        [numpy_helper.from_array(array, name) for name, array in stored.items()],
    )
    opsets = [helper.make_opsetid("", 19)]
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=opsets), "net.onnx")
    statistics = [",".join(map(str, numbers)) for numbers in IMAGENET]
    flags = "--resize 64x64 --resample bilinear --mean {} --std {}".format(*statistics)
    return ["--network", "net.onnx", *flags.split()]


@pytest.fixture(params=[as_file, as_onnx])
def diagnose(request, rgbconv):
    def call(observed, *flags):
        path = "theirs.npz" if isinstance(observed, dict) else "theirs.npy"
        np.savez(path, **observed) if isinstance(observed, dict) else np.save(path, observed)
        command = "diagnose", PHOTO, *request.param(), "--observed", path, *flags
        record = rgbconv(*command, "--json").record
        record["report"] = rgbconv(*command).out
        return record

    return call


def assert_findings(fit, *words):
    assert len(fit["findings"]) == len(words), fit["findings"]
    assert all(word in finding for word, finding in zip(words, fit["findings"], strict=True))


def reproduced(rgbconv, record):
    (line,) = (line for line in record["report"].splitlines() if "rgbconv apply" in line)
    arguments = shlex.split(line.replace("\\", "/"))[1:]
    return np.load(rgbconv(*arguments, "--json").record["outputs"][0])


@pytest.mark.parametrize(
    ("layer", "slips", "words"),
    [
        ("fc", [], []),
        ("fc", ["bgr", "opencv"], ["cv2.resize", "BGR"]),
        ("fc", ["same1", "same pool", "same2"], ["TensorFlow's 'same'"]),
        ("fc", ["eps"], ["eps of 0.001"]),
        ("conv1", ["bgr", "opencv", "same1"], ["cv2.resize", "BGR", "'same'"]),
        ("relu1", ["bgr", "opencv"], ["cv2.resize", "BGR"]),
        ("conv2", ["same2"], ["'same'"]),
        ("conv2", ["flip"], ["flips"]),
        ("conv2", ["bgr"], ["BGR"]),
    ],
)
def test_one_layer(rgbconv, diagnose, layer, slips, words):
    observed = theirs(*slips)[layer]
    record = diagnose(observed[None], *(["--layer", layer] if layer != "fc" else []))
    assert record["match"]
    assert_findings(record, *words)
    np.testing.assert_allclose(reproduced(rgbconv, record), observed, atol=1e-3)


@pytest.mark.parametrize(
    ("names", "slip", "first", "word"),
    [
        ("input conv1 bn1 relu1 pool conv2 fc", "same2", "conv2", "'same'"),
        ("input conv1 bn1 relu1 pool conv2 fc", "same pool", "pool", "'same'"),
        ("input conv1 bn1 relu1 pool conv2 fc", "eps", "bn1", "eps of 0.001"),
        ("input conv1 bn1 relu1 pool conv2 fc", "training", "bn1", "the batch's statistics"),
        ("bn1 pool fc", "training", "bn1", "uses the batch's statistics, as in"),
        ("input fc", "training", "fc", "the batch's statistics"),
        ("conv1 bn1 relu1 fc", "relu6", "relu1", "ReLU6"),
        ("conv1 relu1 fc", "same2", "fc", "in conv2, it pads as"),
        ("relu1 conv2", "same1", "relu1", "'same'"),
    ],
)
def test_the_first_layer_that_differs(diagnose, names, slip, first, word):
    layers = theirs("bgr", slip)
    record = diagnose({name: layers[name] for name in reversed(names.split())})
    assert (record["match"], record["first_mismatch"]) == (False, first)
    assert_findings(record["nearest"], "BGR", word)
    assert [row["name"] for row in record["layers"]] == names.split()
    agreeing = [row["name"] for row in record["layers"] if row["agrees"]]
    assert agreeing == names.split()[: names.split().index(first)]
    assert (
        "← first" in record["report"] and max(map(len, record["report"].splitlines()[3:12])) <= 80
    )


def test_a_forgotten_eval_shows_in_the_logits(diagnose):
    record = diagnose(theirs("training")["fc"], "-o", "logits.png")
    assert_findings(record["nearest"], "the batch's statistics")
    assert "model.eval()" in record["report"] and not record["agrees"]
    assert record["evidence"]["expected_shape"] == [30] and record["outputs"] == ["logits.png"]


def test_a_layer_that_differs_for_no_usual_reason(diagnose):
    record = diagnose(theirs("other weights"))
    assert (record["first_mismatch"], record["nearest"]["findings"]) == ("conv2", [])
    assert "No usual fault" in record["report"]


def test_all_layers_agree_once_the_input_does(diagnose):
    record = diagnose({**theirs("bgr"), "extra": np.zeros(3)})
    assert record["match"] and record["first_mismatch"] is None
    assert_findings(record, "BGR")
    assert "extra" in record["notes"][0]


def test_float16_layers_are_only_rounded(diagnose):
    record = diagnose({name: np.float16(array) for name, array in theirs().items()})
    assert (record["match"], record["findings"], record["rounding"]) == (True, [], "float16")


def test_the_input_tensor_beside_a_network(rgbconv, diagnose):
    record = diagnose(theirs("bgr")["input"])
    np.testing.assert_allclose(reproduced(rgbconv, record), theirs("bgr")["input"], atol=1e-5)
    assert (record["layer"], record["flags"][-2:]) == ("input", ["--channel-order", "bgr"])


def test_probabilities_and_a_batch_of_them(diagnose):
    powers = np.exp([RANDOM.standard_normal(30), theirs("bgr")["fc"]])
    record = diagnose(powers / powers.sum(1, keepdims=True))
    assert_findings(record, "BGR")
    assert record["batch_index"] == 1 and "softmax" in record["undecided"][0]


def test_unrelated_logits_get_no_finding():
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, RANDOM.standard_normal(30), network=as_file()[1])
    assert (diagnosis.match, diagnosis.nearest) == (False, None)


def test_a_batch_norm_left_out_from_python():
    network = rgbconv_cli.load_network(as_file()[1])
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, theirs("no norm"), network=network)
    assert diagnosis.first_mismatch == "bn1"
    assert diagnosis.nearest.findings == ("it leaves the batch norm out",)


def test_a_network_without_weights_is_refused(rgbconv):
    np.save("theirs.npy", np.zeros(1000))
    outcome = rgbconv("diagnose", PHOTO, "--network", "resnet18", "--observed", "theirs.npy")
    assert outcome.status == 2 and "--weights" in outcome.err


def test_tolerance_lets_a_layer_agree(diagnose):
    layers = theirs("eps")
    assert diagnose(layers, "--tolerance", 1e-3)["first_mismatch"] == "bn1"
    assert diagnose(layers, "--tolerance", 50)["match"]


def test_a_flat_input_tensor_beside_a_network(diagnose):
    assert_findings(diagnose(theirs("bgr")["input"].ravel()), "BGR")
