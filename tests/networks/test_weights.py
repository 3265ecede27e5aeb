import json
import pickle
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose

import rgbconv_cli

from graphs import Graph, normal, save_array
from support import in_new_process, rust_module, save_json

X = normal(3, 1, 1)
FC = {"fc.weight": normal(2, 3), "fc.bias": normal(2, seed=1)}
EXPECTED = FC["fc.weight"] @ X.ravel() + FC["fc.bias"]
LINEAR = {"type": "linear", "weights": "fc.weight"}


def save_file(tensors, path):
    rust_module("safetensors.numpy").save_file(tensors, path)


def network(*layers):
    return *save_array(X), "--network", save_json("net.json", {"layers": layers or [LINEAR]})


def npz(tensors, path="w.npz"):
    np.savez(path, **tensors)
    return "--weights", path


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_safetensors_in_a_fresh_process(dtype):
    """Here ml_dtypes is loaded, which would hide a missing import."""
    stored = {name: tensor.astype(dtype) for name, tensor in FC.items()}
    save_file(stored, "w.safetensors")
    done = in_new_process("apply", *network(), "--weights", "w.safetensors", "--json")
    weights, bias = (tensor.astype(float) for tensor in stored.values())
    assert done.returncode == 0, done.stderr
    assert_allclose(json.loads(done.stdout)["values"], weights @ X.ravel() + bias, rtol=1e-5)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8"])
def test_npz(maps, save, dtype):
    save("w.npz", **{name: tensor.astype(dtype, order="F") for name, tensor in FC.items()})
    assert_allclose(maps(*network(), "--weights", "w.npz"), EXPECTED, rtol=1e-5)


def test_a_files_own_weights_lie_beside_it_and_the_flag_beats_them(maps):
    Path("nets").mkdir()
    npz(FC, "nets/w.npz")
    path = save_json("nets/n.json", {"weights": "w.npz", "layers": [LINEAR]})
    arguments = (*save_array(X), "--network", path)
    assert_allclose(maps(*arguments), EXPECTED, rtol=1e-5)
    doubled = npz({name: 2 * tensor for name, tensor in FC.items()})
    assert_allclose(maps(*arguments, *doubled), 2 * EXPECTED, rtol=1e-5)


def test_a_layers_name_finds_its_tensors(maps):
    stored = {"weight": 2, "bias": 3, "running_mean": 4, "running_var": 25}
    tensors = FC | {f"bn.{key}": np.full(2, value) for key, value in stored.items()}
    layers = {"type": "linear", "name": "fc"}, {"type": "batchnorm", "name": "bn", "eps": 0}
    assert_allclose(maps(*network(*layers), *npz(tensors)), (EXPECTED - 4) / 5 * 2 + 3, rtol=1e-5)


def test_keras_names_and_layout(maps):
    tensors = {"conv/kernel": FC["fc.weight"].T[None, None], "conv/bias": FC["fc.bias"]}
    layer = {"type": "conv", "weights": "conv/kernel", "layout": "hwio"}
    assert_allclose(maps(*network(layer), *npz(tensors)).ravel(), EXPECTED, rtol=1e-5)


@pytest.mark.parametrize("bias", [False, "none"])
def test_a_stored_bias_can_be_left_out(maps, bias):
    result = maps(*network({**LINEAR, "bias": bias}), *npz(FC))
    assert_allclose(result, FC["fc.weight"] @ X.ravel(), rtol=1e-5)


def test_layers_may_share_a_tensor(maps):
    matrix = normal(3, 3)
    result = maps(*network(LINEAR, LINEAR), *npz({"fc.weight": matrix}))
    assert_allclose(result, matrix @ matrix @ X.ravel(), rtol=1e-5)


def test_a_layer_that_the_file_does_not_cover_is_untrained(rgbconv):
    layers = network(LINEAR, {"type": "linear", "features": 1})
    assert rgbconv("apply", *layers, *npz(FC), "--json").record["untrained"]
    assert not rgbconv("apply", *layers, *npz(FC), "--json", "--layer", "fc").record["untrained"]


@pytest.mark.parametrize(
    ("layer", "tensors", "message"),
    [
        ({**LINEAR, "weights": "fc1.weight"}, FC, "Did you mean fc.weight"),
        (LINEAR, {"fc2.weight": np.ones(3)}, "Did you mean fc2.weight"),
        ({**LINEAR, "weights": "w", "bias": True}, {"w": np.ones(3)}, "no tensor 'w.bias'"),
        ({**LINEAR, "features": 5}, FC, "found 2×3, expected 5×3"),
        ({"type": "linear", "features": 2}, FC, "no layer uses a tensor"),
        (LINEAR, {"fc.weight": np.array([1, np.nan, 1])}, "NaN"),
        (LINEAR, {"fc.weight": np.full(3, 1e300)}, "infinity"),
        (LINEAR, {"fc.weight": np.ones(3, complex)}, "not real numbers"),
        # NumPy saves bfloat16 as raw bytes.
        (LINEAR, {"fc.weight": np.ones(3, ml_dtypes.bfloat16)}, "not real numbers"),
    ],
)
def test_tensors_that_do_not_fit(rgbconv, layer, tensors, message):
    outcome = rgbconv("apply", *network(layer), *npz(tensors))
    assert outcome.status == 2 and message in outcome.err


def test_a_tensors_name_without_a_file(rgbconv):
    assert "Add --weights model.safetensors" in rgbconv("apply", *network()).err


class LeavesATrace:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize("name", ["model.pt", "model.PTH", "model.bin", "model.safetensors"])
@pytest.mark.parametrize("zipped", [False, True])
def test_a_pickle_is_refused_under_any_name(rgbconv, name, zipped):
    Path(name).write_bytes(pickle.dumps(LeavesATrace()))
    if zipped:
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("model/data.pkl", pickle.dumps(LeavesATrace()))
    outcome = rgbconv("apply", *network(), "--weights", name)
    assert outcome.status == 2 and "pickle" in outcome.err and "save_file" in outcome.err
    assert not Path("unpickled").exists()


def test_an_object_array_is_not_unpickled(rgbconv):
    outcome = rgbconv("apply", *network(), *npz({"fc.weight": np.array([LeavesATrace()])}))
    assert outcome.status == 2 and not Path("unpickled").exists()


@pytest.mark.parametrize("name", ["w.safetensors", "w.npz"])
@pytest.mark.parametrize("kept", [0, 6, -5])
def test_a_truncated_file(rgbconv, name, kept):
    save_file(FC, "w.safetensors")
    npz(FC)
    Path(name).write_bytes(Path(name).read_bytes()[:kept])
    outcome = rgbconv("apply", *network(), "--weights", name)
    assert outcome.status == 2 and f"{name}: cannot read" in outcome.err


@pytest.mark.parametrize("name", ["resnet18.onnx", "focus.json", "vgg16.yml"])
def test_a_missing_file_is_not_taken_for_a_built_in(rgbconv, name):
    outcome = rgbconv("shapes", "--network", name)
    assert outcome.status == 2 and f"{name}: no such file" in outcome.err
    assert rgbconv("shapes", "--network", f"{name.partition('.')[0]}.yaml").status == 0


def test_a_built_in_network_uses_all_of_its_weights(rgbconv):
    tensors = {}
    for step in rgbconv_cli.shapes(network="resnet18").plan.steps:
        keys = {"conv": ["weight"], "linear": ["weight"]}.get(step.type, [])
        if step.type == "batchnorm":
            keys = ["weight", "bias", "running_mean", "running_var", "num_batches_tracked"]
        tensors |= {f"{step.name}.{key}": np.ones(step.weight_shape, "f2") for key in keys}
    assert rgbconv("shapes", "--network", "resnet18", *npz(tensors))[::2] == (0, "")
    deeper = npz(tensors | {"layer1.2.conv1.weight": np.ones((64, 64, 3, 3))})
    outcome = rgbconv("shapes", "--network", "resnet18", *deeper)
    assert outcome.status == 2 and "left over, such as layer1.2.conv1.weight" in outcome.err


def test_a_network_file_may_use_part_of_its_weights(rgbconv):
    outcome = rgbconv("apply", *network(), *npz(FC | {"head.weight": np.ones(2)}))
    assert outcome.status == 0 and "note: 1 tensor of w.npz left over" in outcome.err


def test_a_tensor_that_is_used_thrice_counts_once(rgbconv):
    weights, bias = normal(3, 3, 3, 3), normal(3)
    layers = network(*[{"type": "conv", "weights": "c.weight"}] * 3)[-2:]
    graph = Graph([1, 3, 9, 9])
    names = graph.constant(weights), graph.constant(bias)
    for _ in range(3):
        graph.add("Conv", *names)
    for model in (
        (*layers, *npz({"c.weight": weights, "c.bias": bias})),
        ("--network", graph.save()),
    ):
        record = rgbconv("shapes", *model, "--input", "9x9", "--json").record
        assert [layer["params"] for layer in record["layers"]] == [84, 0, 0]
        assert (record["total_params"], record["total_mult_adds"]) == (84, 84 * (49 + 25 + 9))


# Just enough of PyTorch for the printed conversion.
FAKE_TORCH = """
import pickle, sys, types
import numpy as np, safetensors.numpy

class Tensor(np.ndarray):
    contiguous = clone = np.ndarray.copy

def load(path, map_location, weights_only):
    def wrap(value):
        if isinstance(value, dict):
            return {key: wrap(item) for key, item in value.items()}
        return value.view(Tensor) if np.ndim(value) else value

    return wrap(pickle.load(open(path, "rb")))

def is_tensor(value):
    return isinstance(value, Tensor)

safetensors.torch = sys.modules["safetensors.torch"] = safetensors.numpy
"""


@pytest.mark.parametrize(
    "checkpoint",
    [FC, {"epoch": 3, "state_dict": FC}, {"model": FC, "optimizer": {"lr": 1}}, FC | {"epoch": 3}],
)
def test_the_printed_conversion_works(rgbconv, maps, checkpoint):
    rust_module("safetensors")
    Path("torch.py").write_text(FAKE_TORCH)
    Path("model.pt").write_bytes(pickle.dumps(checkpoint))
    line = rgbconv("apply", *network(), "--weights", "model.pt").err.splitlines()[-1]
    subprocess.run([sys.executable, *shlex.split(line)[1:]], check=True)
    assert_allclose(maps(*network(), "--weights", "model.safetensors"), EXPECTED, rtol=1e-5)
