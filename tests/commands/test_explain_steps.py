"""`explain` through pools and chains, and what its terminal, slide and page have in common."""

import re

import numpy as np
import pytest
from PIL import Image

from rgbconv_cli import explain, feature_maps
from rgbconv_cli.commands.explain.filter import ConvFilter
from rgbconv_cli.drawing.paper import Paper
from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.loading import only_recipe
from rgbconv_cli.options.request import read_request
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.reading import read_for

from explained import explanations_checked_against_apply
from reference import plain_conv
from support import noise, read_pixels, save_image, save_json

RAMP = np.arange(36).reshape(6, 6) * 7


@pytest.fixture
def written(monkeypatch):
    """Collect all that is written on pictures."""
    texts = []
    write = Paper.text

    def record(paper, x, y, text, *others, **settings):
        texts.append(text)
        write(paper, x, y, text, *others, **settings)

    monkeypatch.setattr(Paper, "text", record)
    return texts


def computed_from_its_inputs(step):
    inputs = np.array(step["inputs"])
    name = step["step"]
    if name.startswith("max"):
        return inputs.max()
    if name.startswith(("avg", "global_avg")):
        return inputs.mean()
    if name.startswith("magnitude"):
        return np.linalg.norm(inputs)
    (value,) = inputs
    return {"relu": max(value, 0), "abs": abs(value), "tanh": np.tanh(value)}[name.rstrip("+1")]


def assert_each_step_follows_from_the_last(record):
    assert record["then"]
    assert record["then"][-1]["at"] == record["at"]
    for before, step in zip(record["then"], record["then"][1:], strict=False):
        assert before["value"] in step["inputs"]
    for step in record["then"]:
        assert step["value"] == pytest.approx(computed_from_its_inputs(step), abs=1e-5)


@pytest.mark.parametrize(
    "flags",
    [
        "-k identity --then max:2",
        "-k edges --activation relu --pool avg:3:2",
        "-k sobel --stride 2 --pool max:2",
        "-k gaussian:1 --then max:2 --then sobel --then abs --then avg:2 --then max:2:1",
        "-k sobel --then max:3:2 --then magnitude --then tanh --then magnitude --then avg:2",
        "-k sobel --then max:2 --then sharpen --layer max:2",
        "--filters 6 --groups 3 --then relu --then max:3",
        "--pool max:3:2",
        "--activation tanh --pool avg:2 --channel-order bgr",
        "--then magnitude --then max:2",
    ],
)
def test_every_step_leads_to_the_value_that_apply_writes(rgbconv, maps, flags):
    arguments = (save_image("in.png", noise(19, 23, 3)), *flags.split())
    explanations = explanations_checked_against_apply(rgbconv, maps, arguments, (0, 1, 2), 1e-5)
    for _, record in explanations:
        assert_each_step_follows_from_the_last(record)
    last_command, _ = explanations[-1]
    assert rgbconv(*last_command, "-o", "slide.png").status == 0


@pytest.mark.parametrize("pool", ["max", "avg"])
def test_the_shown_convolution_is_the_one_under_the_pool(pool):
    random = np.random.default_rng(0)
    x = random.standard_normal((3, 9, 11), np.float32)
    weights = random.standard_normal((2, 3, 2, 2), np.float32)
    window = plain_conv(x, weights)[1, 4:6, 6:8]
    explanation = explain(x, weights, pool=f"{pool}:2", filter=1, at=(2, 3))
    row, column = divmod(window.argmax(), 2) if pool == "max" else (0, 0)
    assert explanation.conv_at == (4 + row, 6 + column)
    assert explanation.total == pytest.approx(window[row, column])
    assert explanation.then[0].inputs == pytest.approx(window.ravel(), abs=1e-5)


@pytest.mark.parametrize(
    "pool",
    [
        {"type": "maxpool", "size": 3, "stride": 2, "padding": 1},
        {"type": "maxpool", "size": 2, "stride": 2, "dilation": 2, "ceil_mode": True},
        {"type": "avgpool", "size": 3, "stride": 2, "padding": 1, "ceil_mode": True},
        {
            "type": "avgpool",
            "size": 3,
            "stride": 2,
            "padding": 1,
            "count_include_pad": False,
        },
        {"type": "global_avgpool"},
    ],
)
def test_a_networks_pool_counts_only_the_padding_that_it_should(pool):
    x = np.random.default_rng(1).standard_normal((3, 8, 10), np.float32)
    layers = [{"type": "conv", "filters": 2, "kernel_size": 3}, {**pool, "name": pool["type"]}]
    settings = {"network": save_json("n.json", {"layers": layers}), "layer": pool["type"]}
    result = feature_maps(x, **settings)
    for position in np.ndindex(result.shape[1:]):
        explanation = explain(x, filter=1, at=position, **settings)
        assert explanation.value == pytest.approx(result[1][position], abs=1e-5)
        assert_each_step_follows_from_the_last(explanation.as_dict())
    assert explain(x, at=position, output="slide.gif", **settings).outputs == ("slide.gif",)


def test_a_pool_after_another_kind_of_layer_is_explained_alone(rgbconv, maps):
    flags = (save_image("in.png", noise(32, 32, 3)), "--network", "resnet18", "--resize", 32)
    flags += ("--layer", "maxpool")
    record = rgbconv("explain", *flags, "--filter", 5, "--at", "2,3", "--json").record
    assert record["value"] == pytest.approx(maps(*flags)[5, 2, 3], abs=1e-5)
    assert "weights" not in record
    assert rgbconv("explain", *flags, "-o", "slide.png").status == 0


def test_the_position_is_one_of_the_final_result():
    with pytest.raises(UsageError, match="outside the 3×3 output"):
        explain(RAMP.astype(np.float32), "identity", then="max:2", at=(3, 0))


@pytest.mark.parametrize("step", ["--activation", "--then"])
@pytest.mark.parametrize("size", [3, 5, 7])
def test_rounding_down_agrees_with_whole_number_arithmetic(rgbconv, step, size):
    for grey in (255, 203, 7):
        image = save_image("flat.png", np.full((9, 9), grey))
        flags = ("-k", f"box:{size}", "--values", "byte", step, "uint8_floor", "--at", "4,4")
        assert rgbconv("explain", image, *flags, "--json").record["value"] == grey


@pytest.mark.parametrize("kernel", [("-k", "identity"), ()])
def test_the_terminal_and_the_slide_show_each_steps_inputs_and_value(rgbconv, written, kernel):
    flags = (*kernel, "--values", "byte", "--then", "avg:2", "--then", "max:3")
    report = rgbconv("explain", save_image("in.png", RAMP), *flags, "-o", "slide.png").out
    assert "(196 + 203 + 238 + 245) / 4 = 882 / 4 = 220.5" in report
    means = RAMP.reshape(3, 2, 3, 2).mean((1, 3)).ravel()
    assert f"max({', '.join(f'{mean:g}' for mean in means)})" in " ".join(report.split())
    last_card = ["then max:3", *(f"{mean:g}" for mean in means), "→", "output[0, 0]", "220.5"]
    assert written[-len(last_card) :] == last_card


@pytest.mark.parametrize(
    ("flags", "frames"), [("-k identity --pool max:2", 37), ("--pool max:2", 9)]
)
def test_the_animation_ends_with_the_later_steps(rgbconv, flags, frames):
    assert rgbconv("explain", save_image("in.png", RAMP), *flags.split(), "-o", "a.gif").status == 0
    with Image.open("a.gif") as animation:
        assert animation.n_frames == frames


def test_a_long_chain_fits_on_a_slide(rgbconv, written):
    steps = ["--then", "abs"] * 200
    rgbconv("explain", save_image("in.png", RAMP), "-k", "identity", *steps, "-o", "slide.png")
    assert any(text.startswith("step 200: ") for text in written)
    assert max(read_pixels("slide.png").shape) < 2000


def test_six_channels_are_cut_down_alike_everywhere(rgbconv, written):
    x = np.random.default_rng(2).uniform(0.5, 1, (6, 8, 8)).astype(np.float32)
    weights = np.ones((1, 6, 3, 3))
    x[0] /= 100  # One channel has a weak input, and one has weak weights.
    weights[0, 3] /= 100
    np.save("x.npy", x)
    kernel = save_json("k.json", {"weights": weights})
    expected = ["channel 1", "channel 2", "channel 4", "channel 5", "2 others"]

    report = rgbconv("explain", "x.npy", "-k", kernel, "--at", "2,3", "-o", "slide.png").out
    assert re.findall(r"(channel \d) patch", report) == expected[:4]
    assert "2 others" in report
    assert list(dict.fromkeys(re.findall(r"channel \d|\d others", " ".join(written)))) == expected

    # The page shows the terms of one value, and of the whole map.
    request = read_request({"kernel": [kernel]})
    run = Run(only_recipe(request), read_for(Source("x.npy"), request.reading), 1)
    conv_filter = ConvFilter(run, run.layers[0].name, 0)
    terms = conv_filter.explain((2, 3)).terms()
    names, channel_maps = conv_filter.channel_maps()
    assert [term.name for term in terms] == names == expected
    values = [*(term.value for term in terms), plain_conv(x, weights)[0, 2, 3]]
    assert channel_maps.compute(1)[:, 2, 3] == pytest.approx(values, rel=1e-5)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_small_matrix_has_one_shading_in_the_grid_and_the_thumbnail(rgbconv, dtype):
    matrix = np.array([[10, 90, 10], [200, 90, 10], [10, 200, 200]], dtype)
    np.save("x.npy", matrix[None] * (3 if dtype is np.float32 else 1))
    assert rgbconv("explain", "x.npy", "-k", "[[1]]", "-o", "slide.png").status == 0
    slide = read_pixels("slide.png")
    # Each point lies off the middle of its cell, where the number is.
    grid = slide[136 + 30 :: 130, 28 + 30 :: 130][:3, :3]
    thumbnail = slide[572 + 30 :: 65, 460 + 30 :: 65][:3, :3]
    assert grid.tolist() == thumbnail.tolist()
    assert grid[0, 0, 0] < grid[0, 1, 0] < grid[1, 0, 0]
