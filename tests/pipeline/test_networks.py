import weakref
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageFilter
from scipy import signal, special

from rgbconv_cli.engine.convolution import Convolution
from rgbconv_cli.engine.forward import forward
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.networks.models import read_network
from rgbconv_cli.planning.plan import make_plan

from graphs import normal, save_array
from support import PHOTO, SAMPLES, noise, save_image, save_json


def network(*layers, **head):
    return "--network", save_json("net.json", {**head, "layers": layers})


def correlate(x, bank):
    return np.array([signal.correlate(x, one, "valid")[0] for one in bank])


def column(record, key):
    return [layer[key] for layer in record["layers"]]


CONV = {"type": "conv", "filters": 2}
SCORES = ("global_avgpool", "flatten", {"type": "linear", "weights": np.eye(3), "name": "fc"})


def test_the_worked_pipelines_shapes(rgbconv):
    record = rgbconv("shapes", "--network", "pipeline", "--input", "4x4x3", "--json").record
    assert column(record, "output_shape") == [[8, 2, 2], [8, 2, 2], [8, 1, 1], [8], [1], [1]]
    assert column(record, "params") == [224, 0, 0, 0, 9, 0]
    assert column(record, "receptive_field") == [[3, 3]] * 2 + [[4, 4]] * 4


def test_a_second_conv_has_a_slice_per_map(rgbconv):
    layers = network({**CONV, "filters": 8}, {**CONV, "filters": 16, "padding": "same"})
    assert column(rgbconv("shapes", *layers, "--json").record, "params") == [224, 1168]


@pytest.mark.parametrize(
    ("name", "params", "mult_adds"),
    [
        ("alexnet", 61_100_840, 714_682_664),
        ("vgg16", 138_357_544, 15_483_821_032),
        ("resnet18", 11_689_512, 1_814_083_944),
    ],
)
def test_counts_are_torchinfos(rgbconv, name, params, mult_adds):
    record = rgbconv("shapes", "--network", name, "--json").record
    assert record["total_params"] == sum(column(record, "params")) == params
    assert record["total_mult_adds"] == sum(column(record, "mult_adds")) == mult_adds
    assert record["output_shape"] == [1000]


def test_the_receptive_field_is_the_pixels_that_reach_a_value(rgbconv, maps):
    ones = {"type": "conv", "weights": np.ones((3, 2))}
    layers = network(
        {**ones, "stride": [2, 1]},
        {"type": "avgpool", "size": 2, "name": "fork"},
        {**ones, "dilation": 2, "padding": "same"},
        {"type": "add", "from": "fork"},
    )
    field = column(rgbconv("shapes", *layers, "--json").record, "receptive_field")[-1]
    reaching = []
    for bright in np.eye(40):
        lines = bright[None, :, None].repeat(40, 2), bright[None, None].repeat(40, 1)
        reaching.append([maps(*save_array(x), *layers)[0, 4, 4] > 0 for x in lines])
    assert field == [np.ptp(np.flatnonzero(along)) + 1 for along in np.transpose(reaching)]


@pytest.mark.parametrize("order", ["chw", "hwc"])
def test_a_whole_pipeline_against_scipy(rgbconv, order):
    pixels, bank, matrix = noise(8, 6, 3), normal(4, 3, 3, 3), normal(1, 24) / 9
    layers = network(
        {"type": "conv", "weights": bank, "bias": [1, 0, -1, 2]},
        "relu",
        "maxpool",
        {"type": "flatten", "order": order},
        {"type": "linear", "weights": matrix, "bias": 0.5},
        "sigmoid",
    )
    x = correlate(pixels.transpose(2, 0, 1) / 255, bank) + np.reshape([1, 0, -1, 2], (4, 1, 1))
    x = x.clip(0).reshape(4, 3, 2, 2, 2).max((2, 4))
    expected = special.expit(matrix @ np.einsum(f"chw->{order}", x).ravel() + 0.5)
    image = save_image("a.png", pixels)
    record = rgbconv("apply", image, *layers, "--json").record
    assert_allclose(record["values"], expected, rtol=1e-5)
    assert (record["total_params"], record["untrained"]) == (112 + 25, False)
    report = rgbconv("apply", image, *layers).out
    assert f"{expected[0]:.4f}" in report and "Probability" in report
    assert "ntrained" not in report


@pytest.mark.parametrize(
    ("layer", "reference"),
    [
        ("relu", lambda x: x.clip(0)),
        ("leaky_relu", lambda x: np.where(x < 0, x / 100, x)),
        ({"type": "leaky_relu", "slope": 2}, lambda x: np.where(x < 0, 2 * x, x)),
        ("sigmoid", special.expit),
        ("tanh", np.tanh),
        ("abs", np.abs),
        ({"type": "clip", "max": 6}, lambda x: x.clip(0, 6)),
        ("softmax", lambda x: special.softmax(x, 0)),
        (
            {"type": "batchnorm", "weights": [2, 3], "bias": [1, 1], "mean": [4, 4], "var": [9, 9]},
            lambda x: (x - 4) / np.sqrt(9 + 1e-5) * [[[2]], [[3]]] + 1,
        ),
    ],
)
def test_a_layer_on_small_and_huge_values(maps, layer, reference):
    x = normal(2, 4, 5) * np.float32([1, 10, 100, 1e4, 1e30])
    expected = reference(x.astype(float))
    assert_allclose(maps(*save_array(x), *network(layer)), expected, rtol=1e-5, atol=1e-6)


def test_skip_connections(maps):
    """Activations work in place, which must not spoil a result that is read again."""
    x, bank = normal(2, 6, 7), normal(2, 2, 1, 1)
    layers = network(
        {"type": "conv", "weights": bank, "name": "a"},
        {"type": "relu", "name": "b"},
        {"type": "tanh", "from": "a"},
        {"type": "add", "from": "input", "name": "c"},
        {"type": "add", "from": ["a", "b", "c", "c"]},
    )
    a = correlate(x, bank)
    assert_allclose(maps(*save_array(x), *layers), a + a.clip(0) + 2 * (np.tanh(a) + x), atol=1e-5)


def test_a_very_long_chain(maps):
    x = normal(1, 3, 3)
    assert_array_equal(maps(*save_array(x), *network(*["abs"] * 1500)), np.abs(x))


def test_results_are_freed_after_their_last_reader():
    kept, skip = {"type": "softmax", "name": "kept"}, {"type": "add", "from": "kept"}
    _, path = network(kept, *["softmax"] * 4, skip, "softmax")
    layers, x = read_network(path).layers, normal(2, 3, 3)
    names, results, alive = [layer.name for layer in layers], {}, []
    for step, result in forward(layers, make_plan(layers, x.shape), Tensor(x), names, 1):
        results[step.name] = weakref.ref(result)
        alive.append({name for name, reference in results.items() if reference() is not None})
    assert alive[4] == {"kept", "softmax5"}
    assert alive[-1] == {"softmax6"}


def test_one_layer_or_all(rgbconv, maps):
    x, bank = normal(3, 6, 6), normal(2, 3, 3, 3)
    layers = network({"type": "conv", "weights": bank}, "relu", "flatten")
    sums = correlate(x, bank)
    assert_allclose(maps(*save_array(x), *layers, "--layer", "conv1"), sums, atol=1e-5)
    every = rgbconv("apply", *save_array(x), *layers, "--layer", "all", "--format", "npy", "--json")
    expected = {"conv1": sums, "relu1": sums.clip(0), "flatten1": sums.clip(0).ravel()}
    for path, (name, values) in zip(every.record["outputs"], expected.items(), strict=True):
        assert name in path
        assert_allclose(np.load(path), values, atol=1e-5)
    pictures = rgbconv("apply", *save_array(x), *layers, "--layer", "all", "--json").record
    assert [Image.open(path).size for path in pictures["outputs"]] == [(4, 4)] * 4


def test_top_classes_with_labels(rgbconv):
    image = save_image("a.png", np.full((2, 2, 3), (51, 255, 102)))
    Path("labels.txt").write_bytes("\ufeffrose\r\nleaf [bold]\r\nsky\r\n\r\n".encode())
    arguments = ("apply", image, *network(*SCORES), "--labels", "labels.txt")
    top = rgbconv(*arguments, "--json").record["top"]
    assert [guess["label"] for guess in top] == ["leaf [bold]", "sky", "rose"]
    assert_allclose([guess["probability"] for guess in top], special.softmax([1, 0.4, 0.2]), 1e-5)
    assert "leaf [bold]" in rgbconv(*arguments).out


def test_labels_go_with_the_chosen_layer(rgbconv):
    image, labels = save_image("a.png", [[[0, 9, 0]]]), save_json("labels.json", list("rgb"))
    arguments = (*network(*SCORES, "softmax"), "--layer", "fc", "--labels", labels, "--json")
    assert rgbconv("apply", image, *arguments).record["top"][0]["label"] == "g"


def test_probabilities_stay_so_through_a_flatten(rgbconv):
    layers = network("global_avgpool", "softmax", "flatten")
    top = rgbconv("apply", PHOTO, *layers, "--json").record["top"]
    assert sum(guess["probability"] for guess in top) == pytest.approx(1)


@pytest.mark.parametrize(("text", "message"), [("a\nb", "2 labels for 3"), ("\n", "no labels")])
def test_labels_that_do_not_fit(rgbconv, text, message):
    Path("labels.txt").write_text(text)
    outcome = rgbconv("apply", PHOTO, *network(*SCORES), "--labels", "labels.txt")
    assert outcome.status == 2 and message in outcome.err


def test_untrained_layers_are_marked_and_seeded(rgbconv):
    arguments = ("apply", PHOTO, "--network", "pipeline")
    report = rgbconv(*arguments).out
    assert "no prediction" in report and "conv*" in report and "linear*" in report
    first, again, other = (rgbconv(*arguments, "--json", "--seed", s).record for s in (0, 0, 1))
    assert first["untrained"] and first["values"] == again["values"] != other["values"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_batch_gives_what_single_runs_give(rgbconv, jobs):
    paths = [save_image(f"in/{i}.png", noise(6 + i % 2, 8, 3, seed=i)) for i in range(4)]
    Path("in/broken.png").write_bytes(b"")
    layers = (*network(CONV, "flatten", {"type": "linear", "features": 3}), "--json")
    batch = rgbconv("apply", "in", *layers, "--jobs", jobs)
    values = {Path(record["input"]): record.get("values") for record in batch.records}
    assert batch.status == 1 and values[Path("in/broken.png")] is None
    for path in paths:
        assert_allclose(values[Path(path)], rgbconv("apply", path, *layers).record["values"], 1e-5)


def test_a_kernel_beside_the_network_sets_how_the_image_is_loaded(maps):
    Path("nets").mkdir()
    kernel = {"weights": [[[1]], [[10]], [[100]]], "channel_order": "bgr", "bias": 5}
    save_json("nets/k.json", {**kernel, "input": {"values": "raw"}})
    Path("nets/n.yaml").write_text("layers:\n  - {type: conv, kernel: k, bias: 1e-3}")
    result = maps(save_image("a.png", [[[10, 20, 30]]]), "--network", "nets/n")
    assert_allclose(result, [[[1230.001]]], rtol=1e-7)


@pytest.mark.parametrize(
    ("layers", "phrases"),
    [
        (
            [CONV, "maxpool"] * 4,
            ["layer conv4", "3×28×28 → conv1 2×26×26", "maxpool3 2×1×1", "'same'"],
        ),
        (
            ["flatten", {"type": "linear", "weights": [[1, 2]]}],
            ["layer linear1", "take 2 inputs, but it gets 2,352", "1×2352"],
        ),
        (["flatten", {"type": "linear", "features": 9, "in_features": 784}], ["--gray"]),
        ([*SCORES[:2], {"type": "linear", "weights": np.ones((3, 5))}], ["transpose"]),
        ([{"type": "linear", "features": 1}], ["layer linear1", "Put a flatten"]),
        (["flatten", CONV], ["layer conv1", "before the flatten"]),
        ([CONV, {"type": "conv", "kernel": "green"}], ["layer conv2", "2 slices"]),
        ([CONV, {"type": "add", "from": "input"}], ["layer add1", "2×26×26 and 3×28×28"]),
        ([CONV, {"type": "add", "from": "conv"}], ["not an earlier layer", "conv1?"]),
        (["add"], ["layers[0]", "needs `from`"]),
        (["relu", "maxpol"], ["layers[1]", "Did you mean maxpool"]),
        ([{**CONV, "strides": 2}], ["layers[0]", "Did you mean stride?"]),
        ([{**CONV, "name": "a"}] * 2, ["'a' is used twice"]),
        ([{**CONV, "name": "all"}], ["'all' is reserved"]),
        ([{"type": "batchnorm", "var": [1, 1]}], ["layer batchnorm1", "2 values for 3"]),
        ([{"type": "batchnorm", "var": [1, 1, -1]}], ["layer batchnorm1", "variance"]),
        ([{"type": "batchnorm", "var": [1, 1, 1], "mean": True}], ["mean: found True"]),
        ([{"type": "batchnorm", "var": [1, 1, 1], "mean": "0;0;0"}], ["mean: '0;0;0'"]),
        ([{**CONV, "weights": np.ones((2, 3, 1, 1)), "bias": "nan"}], ["bias: 'nan'"]),
        (["relu", {**CONV, "channel_order": "bgr"}], ["layers[1]", "top level"]),
        ([], ["expected a list of layers"]),
    ],
)
def test_an_error_names_the_place_and_the_fix(rgbconv, layers, phrases):
    outcome = rgbconv("shapes", *network(*layers), "--input", "28x28")
    assert outcome.status == 2
    assert [phrase for phrase in phrases if phrase not in outcome.err] == [], outcome.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--stride", "2"), "--stride cannot be used with --network"),
        (("--kernel", "green"), "--kernel cannot be used with --network"),
        (("--layer", "conv"), "Did you mean conv1"),
    ],
)
def test_flags_that_do_not_fit(rgbconv, flags, message):
    outcome = rgbconv("apply", PHOTO, "--network", "pipeline", *flags)
    assert outcome.status == 2 and message in outcome.err


@pytest.mark.parametrize(("text", "message"), [("", "it is empty"), ("[[1]]", "to --kernel")])
def test_a_file_that_is_no_network(rgbconv, text, message):
    Path("net.yaml").write_text(text)
    outcome = rgbconv("shapes", "--network", "net.yaml")
    assert outcome.status == 2 and message in outcome.err


def test_layer_names_give_distinct_files_inside_the_output_folder(rgbconv):
    layers = network(*({"type": "abs", "name": name} for name in ("../../a", "b/c")))
    flags = ("--layer", "all", "--format", "npy", "-o", "out/", "--json")
    outputs = rgbconv("apply", save_image("a.png", [[1]]), *layers, *flags).record["outputs"]
    assert {Path(path).parent for path in outputs} == {Path("out")}
    assert len(set(outputs)) == len(list(Path("out").glob("*.npy"))) == 2


def test_class_labels_on_maps_are_refused(rgbconv):
    assert "last layer gives maps" in rgbconv("shapes", *network(CONV, labels=["a", "b"])).err


def test_random_weights_are_limited_in_total(rgbconv):
    layers = network(*SCORES, *[{"type": "linear", "features": 15_000}] * 9)
    outcome = rgbconv("apply", PHOTO, *layers)
    assert outcome.status == 2 and "untrained weights" in outcome.err


@pytest.mark.parametrize("name", ["photo.jpg", "coffee.jpg"])
def test_focus_tells_sharp_from_blurred(maps, name):
    scores = []
    with Image.open(SAMPLES / name) as photo:
        for radius in (0, 1, 2):
            photo.filter(ImageFilter.GaussianBlur(radius * min(photo.size) / 300)).save("a.png")
            scores.append(maps("a.png", "--network", "focus").item())
    assert scores == sorted(scores, reverse=True)
    assert scores[0] > 0.9 and scores[-1] < 0.1


def test_several_layers_are_all_written(rgbconv):
    x, bank = normal(3, 6, 6), normal(2, 3, 3, 3)
    layers = network({"type": "conv", "weights": bank}, "relu", "tanh", "abs")
    arguments = ("apply", *save_array(x), *layers, "--layer", "tanh1", "--layer", "conv1", "--json")
    first, second = rgbconv(*arguments, "--format", "npy").record["outputs"]
    assert_allclose(np.load(first), correlate(x, bank), atol=1e-5)
    assert_allclose(np.load(second), np.tanh(correlate(x, bank).clip(0)), atol=1e-5)
    assert len(rgbconv(*arguments).record["outputs"]) == 4
    assert rgbconv(*arguments, "--sheet").record["outputs"][0].endswith("net.tanh1+conv1.png")
    assert rgbconv(*arguments, "-o", "one.npy").status == 2


@pytest.mark.parametrize("flags", ["", "--format npy", "--sheet"])
def test_every_layer_of_a_network_comes_from_one_pass(rgbconv, monkeypatch, flags):
    computed, fill = [], Convolution.fill
    monkeypatch.setattr(Convolution, "fill", lambda *a: computed.append(a[2].size) or fill(*a))
    conv = {**CONV, "padding": "same"}
    layers = network(conv, "batchnorm", "relu", "maxpool", conv)
    image = save_image("a.png", noise(40, 60, 3))
    assert rgbconv("apply", image, *layers, "--layer", "all", *flags.split()).status == 0
    assert sum(computed) == 2 * 40 * 60 + 2 * 20 * 30


@pytest.mark.parametrize("name", ["photo.jpg", "coffee.jpg"])
def test_focus_goes_by_the_photos_own_pixels_and_not_by_its_brightness(maps, name):
    def score(pixels, **settings):
        return maps(save_image("a.jpg", pixels, **settings), "--network", "focus").item()

    tile = np.array(Image.open(SAMPLES / name))
    large = np.pad(tile, [(0, 1500), (0, 2000), (0, 0)], "symmetric")
    assert score(large, quality=95) > 0.9 and score(large // 5, quality=95) > 0.9
    for sigma in (6, 20):
        assert score(Image.fromarray(large).filter(ImageFilter.GaussianBlur(sigma))) < 0.1
