"""Layers typed as PyTorch or Keras spell them."""

import subprocess
import sys

import numpy as np
import pytest

from support import PHOTO

SMALL = "Conv2d(1,6,5), ReLU(), MaxPool2d(2), Flatten(), LazyLinear(10)"
PRINTOUT = """Sequential(
  (features): Sequential(
    (0): LazyConv2d(0, 8, kernel_size=(3, 3), stride=(1, 1), padding=same, padding_mode=reflect)
    (1-3): 3 x Sequential(
      (0): Conv2d(8, 8, kernel_size=(3, 3), stride=(2, 2), padding=(1, 1), bias=False)
      (1): ReLU(inplace=True)
    )
  )
  (flat): Flatten(start_dim=1, end_dim=-1)
  (head): LazyLinear(in_features=0, out_features=2, bias=True)
)"""
# This is the example "Simple MNIST convnet" of Keras, whose summary has 34,826 parameters.
MNIST = """model = keras.Sequential([
    keras.Input(shape=(28, 28, 1)),
    layers.Conv2D(32, kernel_size=(3, 3), activation="relu"),  # The first (of two).
    layers.MaxPooling2D(pool_size=(2, 2)),
    layers.Conv2D(64, kernel_size=(3, 3), activation=tf.nn.relu, kernel_regularizer=l2(0.1)),
    layers.MaxPooling2D(pool_size=(2, 2)),
    layers.Flatten(),
    layers.Dropout(0.5),
    layers.Dense(10, activation="softmax", name="digit"),
])"""


def record_of(rgbconv, text, *flags):
    outcome = rgbconv("shapes", "--network", text, *flags, "--json")
    assert outcome.status == 0, outcome.err
    return outcome.record


@pytest.mark.parametrize(
    "text",
    [
        SMALL,
        SMALL.replace(", ", "\n"),
        f"nn.Sequential({SMALL},)",
        "Conv2d(1, out_channels=6, kernel_size=(5, 5)) torch.nn.ReLU(True) MaxPool2d(2, None) "
        "Flatten(1) Linear(6*14*14, 10)",
        "Sequential(OrderedDict([('a', Conv2d(1,6,5)), ('b', MaxPool2d(2)), ('c', Flatten()), "
        "('d', Linear(1176, 10))]))",
        "model = Sequential()\nmodel.add(Conv2D(6, 5, input_shape=(32, 32, 1)))\n"
        "model.add(MaxPool2D())\nmodel.add(Flatten())\nmodel.add(Dense(10))",
    ],
)
def test_the_ways_to_write_one_network(rgbconv, text):
    record = record_of(rgbconv, text, "--input", "32x32")
    assert (record["input_shape"], record["output_shape"]) == ([1, 32, 32], [10])
    assert record["total_params"] == (6 * 25 + 6) + (1176 * 10 + 10)


@pytest.mark.parametrize("text", [PRINTOUT, " ".join(PRINTOUT.split())])
def test_a_printout_keeps_its_names_and_repeats(rgbconv, text):
    record = record_of(rgbconv, text, "--input", "32x32")
    convs = [layer["name"] for layer in record["layers"] if layer["type"] == "conv"]
    assert convs == ["features.0", "features.1.0", "features.2.0", "features.3.0"]
    assert record["total_params"] == 224 + 3 * 576 + (8 * 4 * 4 * 2 + 2)


@pytest.mark.parametrize(
    ("text", "shape", "params"),
    [
        ("SeparableConv2D(32, 3)", [32, 7, 7], 16 * 9 + 16 * 32 + 32),
        ("DepthwiseConv2D(3, 2, 'same', depth_multiplier=2)", [32, 5, 5], 32 * 9 + 32),
        ("BatchNormalization()", [16, 9, 9], 4 * 16),
        ("BatchNormalization(scale=False)", [16, 9, 9], 3 * 16),
        ("BatchNorm2d(16)", [16, 9, 9], 2 * 16),
        ("InstanceNorm2d(16)", [16, 9, 9], 0),
        ("layers.PReLU()", [16, 9, 9], 16 * 81),
        ("GlobalMaxPooling2D(), Dense(3, use_bias=False)", [3], 48),
        (MNIST, [10], 34_826),
    ],
)
def test_parameters_are_counted_as_each_library_counts_them(rgbconv, text, shape, params):
    record = record_of(rgbconv, text, *([] if text is MNIST else ["--input", "9x9x16"]))
    assert (record["output_shape"], record["total_params"]) == (shape, params)


@pytest.mark.parametrize("path", ["net.yaml", "net.json"])
@pytest.mark.parametrize(
    "text",
    [
        MNIST,
        PRINTOUT,
        "Rescaling(1/255), SeparableConv2D(4, 3), BatchNormalization(), Cropping2D(1)",
        "AdaptiveAvgPool2d((None, 5)), Upsample(scale_factor=1.5), LayerNorm(7, eps=1e-8)",
    ],
)
def test_a_saved_file_gives_the_same_shapes_and_values(rgbconv, maps, text, path):
    assert rgbconv("kernels", "convert", text, "-o", path).status == 0
    flags = ("--resize", "28x28")
    assert record_of(rgbconv, path, *flags)["layers"] == record_of(rgbconv, text, *flags)["layers"]
    expected = maps(PHOTO, "--network", text, *flags)
    assert np.array_equal(maps(PHOTO, "--network", path, *flags), expected)


@pytest.mark.parametrize("text", ["Conv2d(3, 4, 3), GELU()", "DepthwiseConv2D(3)"])
@pytest.mark.parametrize("command", ["apply", "stats", "explain", "compare"])
def test_every_command_takes_them(rgbconv, command, text):
    outcome = rgbconv(command, PHOTO, "--network", text, "--resize", 16)
    assert outcome.status == 0, outcome.err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Net(\n  (conv): Conv2d(3, 6, kernel_size=(5, 5))\n)", "order of its calls"),
        ("Sequential((0): ModuleList((0-1): 2 x ReLU()))", "ModuleList"),
        ("Conv2d(3, 8, 3), MaxPooling2D()", "one library"),
        ("conv2d(3, 8, 3)", "Did you mean Conv2d"),
        ("Conv2d(3, 8)", "kernel_size"),
        ("Conv2d(3, 8, 3, strides=2)", "Did you mean stride?"),
        ("Conv2d(3, 8, 3, 2, padding='same')", "with a stride"),
        ("Conv2d(3, n, 3)", "out_channels"),
        ("MaxPool2d(2, return_indices=True)", "return_indices"),
        ("AvgPool2d(2, divisor_override=1)", "divisor_override"),
        ("Flatten(2)", "start_dim"),
        ("Softmax(0)", "dim"),
        ("Conv2D(8, 3, data_format='channels_first')", "data_format"),
        ("BatchNormalization(axis=1)", "axis"),
        ("UpSampling2D(interpolation='bicubic')", "interpolation"),
        ("ReLU(threshold=1)", "threshold"),
        ("Conv2D(8, 3)(x)", "not a layer"),
        ("Conv2d(3, 8, 3", "brackets"),
        ("Conv2d(3, open('made', 'w'), 3)", "does not run"),
        ("model(1).onnx", "no such file"),
        pytest.param("Sequential(" * 5000, "nested", id="brackets"),
        pytest.param("Conv2d(3, " + "1+" * 50_000 + "1, 3)", "nested", id="sum"),
        pytest.param("Conv2d(3, 0x" + "f" * 90_000 + ", 3)", "limit", id="digits"),
        ("Conv2d(3, 9**9**9, 3)", "does not run"),
        ("Sequential((0-999): 1000 x Sequential((0-999): 1000 x Sequential()))", "limit"),
        pytest.param("LazyConv2d(1, 1, 9999999999999)," * 100, "limit", id="strides"),
        pytest.param("DepthwiseConv2D(1, 1, 'same', 9999999999999)," * 400, "limit", id="maps"),
    ],
)
def test_refusals_name_the_cause(rgbconv, text, words):
    outcome = rgbconv("shapes", "--network", text)
    assert (outcome.status, outcome.out) == (2, "")
    assert words in outcome.err


def test_a_note_says_what_a_printout_hides(rgbconv):
    printout = "Sequential((0): AvgPool2d(kernel_size=2, stride=2, padding=0))"
    assert "ceil_mode" in rgbconv("shapes", "--network", printout).err
    assert rgbconv("shapes", "--network", "AvgPool2d(2)").err == ""


def test_lenet5(rgbconv):
    record = record_of(rgbconv, "lenet5")
    assert (record["input_shape"], record["total_params"]) == ([1, 32, 32], 61_706)
    assert record["layers"][0]["bytes"] == 6 * 28 * 28 * 4


@pytest.mark.parametrize(
    "arguments", [["shapes", "--filters", "64"], ["apply", str(PHOTO), "-k", "green"]]
)
def test_a_kernel_needs_no_family_of_layers(arguments):
    script = (
        "import sys; from rgbconv_cli.cli.main import run;"
        f"sys.exit(run({arguments!r}) or 'rgbconv_cli.layers' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
