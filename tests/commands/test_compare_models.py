"""`compare --against` on ONNX models and network files."""

import numpy as np
import pytest
from onnxruntime import quantization

import rgbconv_cli as api
from rgbconv_cli.pipeline.layer_difference import measure_difference

from graphs import Graph, normal, run_model, save_array

IMAGE = np.random.default_rng(0).random((3, 12, 12), np.float32)
FIRST, SECOND = normal(4, 3, 3, 3) / 4, normal(6, 4, 3, 3, seed=1) / 4
SCALE = np.array([0.5, 2, 1, 1.5], np.float32)


def classifier(path, *, is_folded=True, second=SECOND, classes=5):
    graph = Graph([1, *IMAGE.shape])
    if is_folded:
        graph.add("Conv", FIRST * SCALE[:, None, None, None], SCALE)
    else:
        graph.add("Conv", FIRST)
        graph.add("BatchNormalization", SCALE, SCALE, 0 * SCALE, SCALE / SCALE, epsilon=0.0)
    graph.add("Relu")
    graph.add("Conv", second, normal(6))
    graph.add("Relu")
    graph.add("Flatten")
    graph.add("Gemm", normal(classes, 384) / 20, normal(classes), transB=1)
    graph.save(path)
    return graph


def compared(rgbconv, *options):
    return rgbconv(
        "compare", *save_array(IMAGE), "--network", "a.onnx", "--against", "b.onnx", *options
    )


def test_a_folded_batch_norm_makes_no_difference(rgbconv):
    classifier("a.onnx", is_folded=False)
    classifier("b.onnx")
    record = compared(rgbconv, "--json").record
    assert record["match"] and record["unpaired"] == {"network": ["conv1"], "against": []}
    assert [record["layers"][0][key] for key in ("name", "against")] == ["batchnorm1", "conv1"]
    assert record["top"]["network"][0]["index"] == record["top"]["against"][0]["index"]
    report = compared(rgbconv).out
    assert "No difference" in report and "Not paired in a.onnx: conv1" in report


def test_the_figures_are_those_of_the_two_results(rgbconv):
    ours = classifier("a.onnx").run(IMAGE).astype(float)
    theirs = classifier("b.onnx", second=SECOND[:, :, ::-1]).run(IMAGE).astype(float)
    record = compared(rgbconv, "--json").record
    assert [layer["agrees"] for layer in record["layers"]] == [True] * 2 + [False] * 4
    last = record["layers"][-1]
    norm = np.linalg.norm
    assert last["max_abs_diff"] == pytest.approx(abs(ours - theirs).max(), rel=1e-4)
    assert last["cosine"] == pytest.approx(ours @ theirs / norm(ours) / norm(theirs), rel=1e-4)
    assert last["sqnr_db"] == pytest.approx(20 * np.log10(norm(ours) / norm(ours - theirs)), 1e-3)
    assert "first in conv2" in " ".join(compared(rgbconv).out.split())
    assert len(compared(rgbconv, "--layer", "conv2", "--json").record["layers"]) == 1


class OneImage(quantization.CalibrationDataReader):
    def __init__(self):
        self.inputs = iter([{"x": IMAGE[None]}])

    def get_next(self):
        return next(self.inputs, None)


@pytest.mark.parametrize("method", ["QDQ", "QOperator", "dynamic"])
def test_a_correct_quantisation_shows_only_noise(method):
    import onnx

    ours = classifier("a.onnx").run(IMAGE)
    unsigned = quantization.QuantType.QUInt8
    if method == "dynamic":
        quantization.quantize_dynamic("a.onnx", "b.onnx", weight_type=unsigned)
    else:
        format = quantization.QuantFormat[method]
        quantization.quantize_static(
            "a.onnx", "b.onnx", OneImage(), format, activation_type=unsigned
        )
    comparison = api.compare(IMAGE, network="a.onnx", against="b.onnx")
    assert len(comparison.layers) >= 3 and not comparison.match
    assert all(25 < layer.sqnr_db < 70 for layer in comparison.layers)
    theirs = run_model(onnx.load("b.onnx"), IMAGE)
    assert comparison.max_abs_diff == pytest.approx(abs(ours - theirs).max(), abs=1e-4)


def test_results_of_different_sizes_are_no_match(rgbconv):
    classifier("a.onnx")
    classifier("b.onnx", classes=2)
    record = compared(rgbconv, "--json").record
    assert not record["match"] and record["unpaired"]["against"] == ["linear1"]
    assert "5 against 2" in " ".join(compared(rgbconv).out.split())


def test_network_files_can_be_compared():
    assert api.compare(IMAGE, network="focus", against=api.load_network("focus")).match


@pytest.mark.parametrize("options", [["-o", "a.png"], ["--flip"], ["-k", "green"]])
def test_options_without_an_effect_are_refused(rgbconv, options):
    classifier("a.onnx")
    classifier("b.onnx")
    assert compared(rgbconv, *options).status == 2


def test_it_needs_a_first_model(rgbconv):
    outcome = rgbconv("compare", *save_array(IMAGE), "--against", "focus")
    assert outcome.status == 2 and "--network" in outcome.err


def test_a_nan_on_one_side_is_no_agreement():
    with_nan = np.array([1, np.nan])
    assert measure_difference(with_nan, with_nan).error == 0
    assert measure_difference(with_nan, np.array([1.0, 2.0])).error is None
    assert measure_difference(np.zeros(2), np.ones(2)) == (1, None, None, None)
