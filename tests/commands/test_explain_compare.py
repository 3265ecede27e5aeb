import json

import numpy as np
import pytest
from PIL import Image

from rgbconv_cli.drawing.paper import Paper

from explained import explanations_checked_against_apply
from support import PHOTO, SAMPLES, noise, read_pixels, save_image, save_json

EXAMPLE = (SAMPLES / "example.png", "-k", SAMPLES / "example.json")


def test_explains_the_worked_example(rgbconv):
    assert "-0.1146 + 0.0011 - 0.1601 = -0.2736" in rgbconv("explain", *EXAMPLE, "--at", "0,0").out
    record = rgbconv("explain", *EXAMPLE, "--at", "0,0", "--json").record
    np.testing.assert_allclose(
        [*record["channel_sums"], record["bias"], record["value"]],
        [-0.1146, 0.0011, -0.1601, 0, -0.2736],
        atol=5e-5,
    )


@pytest.mark.parametrize(
    "flags",
    [
        "-k edges --stride 2 --dilation 2 --flip --bias 0.3 --activation tanh",
        "-k opponent --channel-order bgr --padding full --border circular --mean 0.1,0.2,0.3",
        "-k gaussian_blur --border zeros",
        "--filters 6 --groups 3 --padding 2,1,0,3",
        "--network resnet18 --resize 32 --layer layer1.0.conv2",
    ],
)
def test_explain_gives_the_value_that_apply_writes(rgbconv, maps, flags):
    arguments = (save_image("in.png", noise(11, 14, 3)), *flags.split())
    for command, _ in explanations_checked_against_apply(rgbconv, maps, arguments, (1, 2, 3), 1e-4):
        assert max(map(len, rgbconv(*command).out.splitlines()[1:])) <= 80


def test_padding_cells_are_marked(rgbconv):
    assert rgbconv("explain", *EXAMPLE, "--padding", 1).out.count("(0)") == 3 * 5


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--at 2,0", "last position is 1,1"),
        ("--filter 1", "only 1 map"),
        ("-o x.jpg", ".png or .gif"),
    ],
)
def test_explain_refuses(rgbconv, flags, words):
    outcome = rgbconv("explain", *EXAMPLE, *flags.split())
    assert outcome.status == 2 and words in outcome.err


@pytest.mark.parametrize(
    ("arguments", "frames"),
    [
        ((*EXAMPLE, "--padding", 1), 16),
        ((*EXAMPLE, "--stride", 2), 1),
        ((PHOTO, "-k", "sobel", "--at", "99,99"), 25),
    ],
)
def test_the_animation_has_a_frame_per_output(rgbconv, arguments, frames):
    assert rgbconv("explain", *arguments, "-o", "a.gif").status == 0
    with Image.open("a.gif") as animation:
        assert animation.n_frames == frames


@pytest.fixture
def written(monkeypatch):
    """All that is written on pictures."""
    texts, write = [], Paper.text

    def record(page, x, y, text, *others, **settings):
        texts.append(text)
        write(page, x, y, text, *others, **settings)

    monkeypatch.setattr(Paper, "text", record)
    return texts


def test_the_slide_tells_the_whole_story(rgbconv, written):
    flags = "--padding 1 --at 1,1 --bias 0.5 --activation relu -o slide.png"
    assert rgbconv("explain", *EXAMPLE, *flags.split()).status == 0
    story = " | ".join(written)
    assert "kernel 3×3×3, padding 1 (zeros), stride 1, dilation 1 → output 4×4" in story
    assert "red | -0.1146 | + | green | 0.0011 | + | blue | -0.1601 | + | bias | 0.5000" in story
    assert "= | sum | 0.2264 | → | output[1, 1], after relu | 0.2264" in story
    pixels = read_pixels(EXAMPLE[0]) / 255
    weights = np.array(json.loads(EXAMPLE[2].read_text())["weights"])
    products = pixels[:3, :3].transpose(2, 0, 1) * weights
    for values in (pixels, weights, products):
        assert {f"{value:.4f}" for value in values.ravel()} <= set(written)


@pytest.mark.parametrize(("at", "place"), [("20,30", (0.07, 0.07)), ("270,220", (0.9, 0.49))])
def test_the_slide_marks_the_place_on_the_photo(rgbconv, at, place):
    photo = save_image("in.png", np.full((300, 450, 3), (3, 2, 1)))
    rgbconv("explain", photo, "-k", "green", "--at", at, "-o", "slide.png")
    slide = read_pixels("slide.png")
    where = np.argwhere((slide == (3, 2, 1)).all(2))
    (top, left), (bottom, right) = where.min(0), where.max(0)
    mark = np.argwhere((slide[top:bottom, left:right] == (255, 184, 0)).all(2))
    assert mark.mean(0) / (bottom - top, right - left) == pytest.approx(place, abs=0.01)


@pytest.mark.parametrize(
    "flags",
    [
        "-k gaussian:3",
        "-k edges --dilation 3 --stride 4,200",
        "--network resnet18 --resize 32 --layer layer1.0.conv2",
    ],
)
def test_slides_of_large_windows_and_deep_layers(rgbconv, written, flags):
    record = rgbconv("explain", PHOTO, *flags.split(), "-o", "slide.png", "--json").record
    assert float(written[-1]) == pytest.approx(record["value"], abs=1e-3)
    assert max(read_pixels("slide.png").shape) < 2000


def test_nothing_is_said_to_equal_itself(rgbconv):
    for flags in ("-k sharpen", "-k sharpen --bias 0", "--filters 1 --gray luma"):
        report = rgbconv("explain", PHOTO, *flags.split()).out
        assert "Value" in report and "Channels" not in report and "Bias" not in report


def test_the_split_filters_sheet_adds_up(rgbconv, written):
    rgbconv("apply", *EXAMPLE, "--per-channel", "--bias", "0.5", "--sheet")
    titles = ["red", "green", "+", "blue", "+", "bias", "+", "the map", "="]
    assert [text for text in written if text in titles] == titles
    assert {"-0.1146", "0.0011", "-0.1601", "0.5000", "0.2264"} <= set(written)


def test_compare_measures_each_filter_worst_first(rgbconv, maps):
    gaps = np.abs(
        maps(PHOTO, "-k", "opponent") - maps(PHOTO, "-k", "opponent", "--channel-order", "bgr")
    )
    record = rgbconv("compare", PHOTO, "-k", "opponent", "--json").record
    assert record["max_abs_diff"] == pytest.approx(gaps.max())
    assert [change["index"] for change in record["filters"]] == np.argsort(
        -gaps.max((1, 2))
    ).tolist()
    for change in record["filters"]:
        assert change["mean_abs_diff"] == pytest.approx(gaps[change["index"]].mean(), rel=1e-4)
    assert read_pixels(record["outputs"][0]).std() > 10


@pytest.mark.parametrize("kernel", ["green", "edges", "gaussian_blur"])
def test_compare_finds_kernels_that_treat_red_and_blue_alike(rgbconv, kernel):
    assert rgbconv("compare", PHOTO, "-k", kernel, "--json").record["max_abs_diff"] == 0
    assert "alike" in rgbconv("compare", PHOTO, "-k", kernel).out


def test_a_grey_photo_does_not_clear_the_kernel(rgbconv):
    assert "on this image" in " ".join(
        rgbconv("compare", save_image("g.png", noise(9, 9)), "-k", "red").out.split()
    )


def test_compare_shows_both_predictions(rgbconv):
    layers = [{"type": "global_avgpool"}, {"type": "flatten"}, {"type": "softmax"}]
    network = save_json("n.json", {"layers": layers, "labels": ["first", "second", "third"]})
    top = rgbconv("compare", PHOTO, "--network", network, "--json").record["top"]
    assert (top["rgb"][0]["label"], top["bgr"][0]["label"]) == ("first", "third")


def test_a_window_too_wide_to_print_is_not_laid_out(rgbconv, monkeypatch):
    monkeypatch.delattr("rgbconv_cli.cli.report.arithmetic._laid_out")
    for command in (("explain", PHOTO, "-k"), ("kernels", "show")):
        assert "Too wide" in rgbconv(*command, "gaussian:9").out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--pool avg:2", "treats red and blue alike"),
        ("--then avg:2 --then sobel", "treats red and blue alike"),
        ("-k gaussian:1 --then magnitude", "treats red and blue alike"),
        ("-k gaussian:1 --then red", "would not be on others"),
    ],
)
def test_compare_judges_a_whole_chain(rgbconv, flags, words):
    report = rgbconv("compare", save_image("grey.png", noise(9, 9)), *flags.split()).out
    assert words in " ".join(report.split())
    assert ("The weights are for RGB" in report) == (flags != "--pool avg:2")
