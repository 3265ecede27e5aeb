from pathlib import Path

import numpy as np
import pytest

from graphs import normal
from reference import assert_close, plain_conv
from support import noise, read_pixels, save_image, save_json

BANK, LAST = normal(2, 3, 3, 3), normal(1, 7, 1, 1)
LAYERS = [
    {"type": "conv", "weights": BANK, "padding": 1, "name": "a"},
    {"type": "conv", "kernel": "sobel", "from": "input", "border": "zeros"},
    {"type": "concat", "from": ["a", "input", "conv2"], "name": "all three"},
]


def network(*layers):
    return "--network", save_json("n.json", {"layers": layers})


def test_maps_side_by_side_in_every_kind_of_output(rgbconv, maps):
    image, x = save_image("a.png", noise(9, 200, 3)), noise(9, 200, 3).transpose(2, 0, 1) / 255
    sobel = maps(image, "-k", "sobel", "--border", "zeros")
    expected = np.concatenate([plain_conv(x, BANK, padding=(1, 1, 1, 1)), x, sobel])
    assert_close(
        maps(image, *network(*LAYERS, {"type": "conv", "weights": LAST})),
        plain_conv(expected, LAST),
    )
    assert rgbconv("shapes", *network(*LAYERS), "--json").record["output_shape"] == [7, 224, 224]
    outputs = rgbconv("apply", image, *network(*LAYERS), "--json").record["outputs"]
    assert [Path(path).name for path in outputs[1:3]] == ["a.png.n.1-a_1.png", "a.png.n.2-red.png"]
    for path, values in zip(outputs, expected, strict=True):
        assert (
            np.abs(read_pixels(path) - (values - values.min()) / np.ptp(values) * 255).max() < 0.6
        )
    sheet = rgbconv("apply", image, *network(*LAYERS), "--sheet", "--json").record
    assert (len(sheet["outputs"]), len(sheet["maps"])) == (1, 7)


def test_the_files_follow_each_images_own_channels(rgbconv):
    images = save_image("colour.png", noise(5, 5, 3)), save_image("grey.png", noise(5, 5))
    layers = network({"type": "conv", "weights": [[-1]]}, {"type": "concat", "from": "input"})
    for status in ("ok", "skipped"):
        records = rgbconv("apply", *images, *layers, "--json", "--skip-existing").records
        assert sorted((len(r["outputs"]), r["status"]) for r in records) == [
            (2, status),
            (6, status),
        ]


def test_vectors_end_to_end(maps):
    layers = network("flatten", "abs", {"type": "concat", "from": ["flatten1", "abs1"]})
    flags = ("--values", "raw", "--mean", 2)
    assert maps(save_image("a.png", [[1, 5]]), *layers, *flags).tolist() == [-1, 3, 1, 3]


@pytest.mark.parametrize("before", ["maxpool", "flatten"])
def test_sizes_that_differ(rgbconv, before):
    outcome = rgbconv("shapes", *network(before, {"type": "concat", "from": "input"}))
    assert outcome.status == 2 and "differ in size" in outcome.err


def test_doubling_over_and_over_is_refused_at_once(rgbconv):
    doublings = [{"type": "concat", "from": [f"concat{n}"] * 2} for n in range(1, 60)]
    layers = network({"type": "concat", "from": "input"}, *doublings)
    outcome = rgbconv("apply", save_image("a.png", [[1]]), *layers)
    assert outcome.status == 2 and "over the limit" in outcome.err
