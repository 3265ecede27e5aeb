"""What the page is told, against the commands and against plain arithmetic."""

import io
import json
import os
import shlex
from base64 import b64decode

import numpy as np
import pytest
from PIL import Image

from rgbconv_cli.images.read.sources import source_named
from rgbconv_cli.options.request import read_request
from rgbconv_cli.web import answers, pictures
from rgbconv_cli.web.downloads import write_download
from rgbconv_cli.web.kernels import offered_kernels
from rgbconv_cli.web.session import Session
from rgbconv_cli.web.state import read_state

from graphs import Graph
from reference import assert_close, plain_conv
from support import noise, read_pixels, save_image, save_json

PIXELS = noise(12, 15, 3)
X = PIXELS.transpose(2, 0, 1) / 255
WEIGHTS = np.random.default_rng(0).integers(-9, 10, (3, 3, 2)) / 4
EDITED = {"weights": WEIGHTS.astype(str).tolist()}

needs_posix = pytest.mark.skipif(os.name != "posix", reason="it splits a POSIX command line")


class Page:
    def __init__(self, image=None, **flags):
        source = source_named(image or save_image("in.png", PIXELS))
        self.session = Session(source, read_request(flags))
        self.first = answers.start(self.session)["state"]

    def answer(self, **state):
        return answers.everything(self.session, read_state(self.first | state))

    def download(self, kind, **state):
        os.makedirs("downloads", exist_ok=True)
        return write_download(self.session, read_state(self.first | state), kind, "downloads")


def numbers(texts):
    return np.array(texts, float)


def assert_printed(texts, expected):
    np.testing.assert_allclose(numbers(texts), expected, atol=1e-4, rtol=1e-4)


def drawn(pane):
    return read_pixels(io.BytesIO(b64decode(pane["picture"].partition(",")[2])))


def run_command(rgbconv, command):
    _, *arguments = shlex.split(command)
    outcome = rgbconv(*arguments)
    assert outcome.status == 0, outcome.err
    return arguments[-1]


def test_the_arithmetic_of_an_edited_kernel():
    controls = {"padding": "2", "border": "reflect", "stride": "2", "dilation": "1,3"}
    controls |= {"bias": "1/4", "activation": "relu"}
    answer = Page().answer(**EDITED, factor="1/2", controls=controls, at=[0, 1])
    geometry = {"stride": (2, 2), "dilation": (1, 3), "padding": (2, 2, 2, 2), "border": "reflect"}
    expected = plain_conv(X, WEIGHTS[None] / 2, 0.25, **geometry)
    photo, result = answer["pictures"]["panes"]
    padded = np.pad(X, [(0, 0), (2, 2), (2, 2)], "reflect")
    assert_printed(photo["numbers"], padded)
    assert_printed(result["numbers"], expected.clip(0))
    (total,) = answer["point"]["sums"]
    patch = padded[:, 0:3, 2:6:3]
    assert_printed([term["patch"]["texts"] for term in total["terms"]], patch)
    assert_printed([term["products"]["texts"] for term in total["terms"]], patch * WEIGHTS / 2)
    assert_printed(total["total"], expected[0, 0, 1])
    assert total["is_padding"] == [[True, True], [True, True], [False, False]]
    # The first output lies on the middle of its window, which spans rows -2 to 0.
    assert result["placement"][0].middle(0) == -0.5


def test_the_channels_add_up():
    answer = Page().answer(**EDITED, controls={"bias": "3"}, tab="channels")
    *terms, total = (numbers(pane["numbers"])[0] for pane in answer["pictures"]["panes"])
    for channel, term in enumerate(terms):
        assert_printed(term, plain_conv(X[[channel]], WEIGHTS[None, [channel]], 0)[0])
    assert_printed(total, plain_conv(X, WEIGHTS[None], 3)[0])


def test_im2col_is_the_worked_example():
    matrix = Page().answer(photo="example", kernel="example", tab="matrix")["point"]["matrix"]
    columns, totals = numbers(matrix["texts"]), numbers(matrix["totals"]["texts"])
    assert columns.shape == (27, 4) and totals[0] == -0.2736
    np.testing.assert_allclose(numbers(matrix["weights"]["texts"]) @ columns, totals, atol=1e-3)


def test_a_pool_is_followed():
    point = Page().answer(**EDITED, controls={"pool": "max:2"}, at=[3, 4])["point"]
    assert_printed(point["later"]["values"], plain_conv(X, WEIGHTS[None], 0)[0, 2:4, 4:6].max())


@pytest.mark.parametrize(
    ("pool", "at", "expected"),
    [
        ("max:4", [8, 0], None),
        ("max:4", [7, 11], (1, 2)),
        ("max:1:2", [2, 3], None),
        ("max:3:2", [3, 0], (1, 0)),
    ],
)
def test_a_pool_may_drop_an_output(pool, at, expected):
    later = Page().answer(**EDITED, controls={"pool": pool}, at=at)["point"]["later"]
    assert later["at"] == expected
    assert len(later["values"]) == (1 if expected else 0)


def test_im2col_shows_the_chosen_channel_and_the_activation():
    state = {"weights": [["1", "-1"]], "controls": {"activation": "relu"}, "channel": 2}
    matrix = Page().answer(**state, tab="matrix", at=[0, 0])["point"]["matrix"]
    differences = (X[2, :4, :4] - X[2, :4, 1:5]).ravel()
    assert matrix["rows"] == [("blue", 0, 0), ("blue", 0, 1)]
    assert_printed(matrix["totals"]["texts"], differences)
    assert_printed(matrix["activated"]["texts"], differences.clip(0))


def test_the_words_on_bgr_are_about_the_map_on_the_screen():
    bank = np.stack([WEIGHTS, 10 * WEIGHTS, np.ones_like(WEIGHTS)])
    state = {"weights": bank.tolist(), "controls": {"channel_order": "bgr"}}
    change = abs(plain_conv(X[::-1] - X, WEIGHTS[None])).max()
    assert f"map 0 changes by up to {change:.4f}" in Page().answer(**state)["swap"]
    answer = Page().answer(**state, map=2)
    assert answer["swap"].startswith("map 2 stays the same")
    assert len(answer["pictures"]["panes"]) == 2


def test_bgr_leaves_the_colours_of_a_filtered_picture():
    answer = Page().answer(weights=[["1"]], controls={"channel_order": "bgr"})
    for pane in answer["pictures"]["panes"]:
        assert (drawn(pane) == PIXELS).all()
        assert list(pane["channels"]) == ["blue", "green", "red"]
        assert_printed(pane["numbers"], X[::-1])


@pytest.mark.parametrize(
    ("controls", "size"),
    [
        ({"padding": "1"}, [12, 15]),
        ({"padding": "1,0", "dilation": "1,2", "pool": "avg:2"}, [6, 5]),
    ],
)
def test_a_layer_of_such_filters_has_the_kernels_geometry(rgbconv, controls, size):
    layer = Page().answer(tab="shapes", controls=controls)["layer"]
    assert layer["output_shape"] == [8, *size]
    printed = rgbconv(*layer["command"].replace('"', "").split()[1:], "--json").out
    assert json.loads(printed)["output_shape"] == [8, *size]


def test_bgr_shows_what_it_changes():
    answer = Page().answer(**EDITED, controls={"channel_order": "bgr"})
    seen, _, difference = answer["pictures"]["panes"]
    expected = plain_conv(X[::-1], WEIGHTS[None], 0) - plain_conv(X, WEIGHTS[None], 0)
    assert_printed(difference["numbers"], expected)
    assert (drawn(seen) == PIXELS[..., ::-1]).all()
    assert f"{abs(expected).max():.4f}" in answer["swap"]


def test_the_slider_gives_the_textbook_count():
    page = Page(save_image("in.png", noise(224, 224, 3)))
    layer = page.answer(tab="shapes", filters=64, controls={"stride": "2"})["layer"]
    assert (layer["output_shape"], layer["total_params"]) == ([64, 111, 111], 1792)


@pytest.mark.parametrize("kernel", ["sobel", "sharpen"])
def test_a_zoomed_or_reduced_picture_is_that_of_apply(kernel):
    large = Image.fromarray(PIXELS).resize((640, 480), Image.Resampling.BICUBIC)
    page = Page(save_image("large.png", large), kernel=[kernel])
    whole = Image.open(page.download("picture")).convert("RGB")
    zoomed = page.answer(area=[100, 200, 110, 215])["pictures"]["panes"][1]
    assert (np.atleast_3d(drawn(zoomed)) == np.array(whole)[100:110, 200:215]).all()
    for box, factor in (([120, 160], 4), ([96, 128], 5)):
        reduced = np.atleast_3d(drawn(page.answer(box=box)["pictures"]["panes"][1]))
        assert abs(reduced - np.array(whole.reduce(factor), float)).mean() < 1.5


def test_a_preview_is_a_sample_of_the_true_values(monkeypatch):
    monkeypatch.setattr(pictures, "PREVIEW_FROM", 100)
    state = {**EDITED, "controls": {"padding": "same"}, "box": [3, 3], "may_preview": True}
    answer = Page().answer(**state)
    expected = plain_conv(X, WEIGHTS[None], padding=(1, 0, 1, 1))
    assert answer["pictures"]["is_preview"] and "--stride" not in answer["commands"]["array"]
    assert_printed(answer["pictures"]["panes"][1]["numbers"], expected[:, ::3, ::3])


def test_every_offered_kernel_opens_and_survives_an_edit():
    page = Page(save_image("in.png", noise(40, 40, 3)))
    for entry in offered_kernels():
        kernel = page.answer(kernel=entry.name)["kernel"]
        edit = {"kernel": entry.name, "weights": kernel["weights"], "factor": kernel["factor"]}
        expected = np.load(page.download("array", kernel=entry.name))
        assert_close(np.load(page.download("array", **edit)), expected)


FILE = {
    "weights": WEIGHTS.transpose(1, 2, 0),
    "layout": "hwc",
    "channel_order": "bgr",
    "input": {"values": "byte", "mean": [1, 2, 3], "crop": [8, 9]},
    "padding": [0, 1, 2, 3],
    "border": "circular",
    "bias": -0.5,
    "scale": "1/3",
    "activation": "leaky_relu:0.2",
}
FLAGS = [
    {"kernel": ["my kernel.json"]},
    {"kernel": ["my kernel.json"], "no_bias": True, "channel_order": "rgb", "scale": "2"},
    {"kernel": ["edges"], "filters": "3", "flip": True},
    {"kernel": ["gaussian:0.5"], "then": ["sobel", "abs"]},
    {"kernel": ["green"], "per_channel": True, "linear": True},
    {"kernel": ["-1 1"], "gray": "luma", "stride": "2"},
    {"filters": "6", "groups": "3", "seed": "4", "kernel_size": "2"},
    {"kernel": ["gaussian:1"], "kernel_size": "3,5", "transpose": True},
]


@needs_posix
@pytest.mark.parametrize("flags", FLAGS)
def test_an_edit_keeps_all_else_and_the_command_gives_the_screen(rgbconv, maps, flags):
    save_json("my kernel.json", FILE)
    page = Page(**flags)
    kernel = page.answer()["kernel"]
    unedited = np.load(run_command(rgbconv, page.answer()["commands"]["array"]))
    state = {"weights": kernel["weights"], "factor": kernel["factor"], "map": 1}
    answer = page.answer(**state)
    array = np.load(run_command(rgbconv, answer["commands"]["array"]))
    assert_close(array, unedited)
    assert np.array_equal(array, np.load(page.download("array", **state)))
    shown_map = 1 if "--maps 1" in answer["commands"]["picture"] else 0
    assert_printed(answer["pictures"]["panes"][1]["numbers"][0], array[shown_map])
    picture = Image.open(run_command(rgbconv, answer["commands"]["picture"])).convert("RGB")
    assert (np.atleast_3d(drawn(answer["pictures"]["panes"][1])) == np.array(picture)).all()
    for tab in ("channels", "matrix", "shapes"):
        assert page.answer(**state, tab=tab)["commands"] == answer["commands"]


@pytest.mark.parametrize(
    "flags",
    [
        FLAGS[0],
        FLAGS[0] | {"no_bias": True},
        FLAGS[2] | {"flip": True, "scale": "2"},
        FLAGS[0] | {"transpose": True},
        FLAGS[5],
        FLAGS[6],
        FLAGS[7],
    ],
)
def test_the_kernel_file_gives_the_same_array(maps, flags):
    save_json("my kernel.json", FILE)
    page = Page(**flags)
    kernel = page.answer()["kernel"]
    for edit in ({}, {"weights": kernel["weights"], "factor": "3"}):
        state = {**edit, "controls": {"dilation": "2", "activation": "tanh"}}
        expected = np.load(page.download("array", **state))
        assert_close(maps("in.png", "-k", page.download("kernel", **state)), expected)


@needs_posix
@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.parametrize(
    "flags",
    [
        {"letterbox": "20:114", "offset": "1,0", "resample": "opencv-area"},
        {"letterbox": "20", "resize": "10"},
        {"crop": "9", "offset": "0,1", "axes": "swapped", "linear": True},
        {"per_channel": True, "then": ["relu", "avg:2"]},
        {"pool": "max:2"},
        {"channel_order": "bgr", "mean": "0.1,0.2,0.3"},
        {"kernel": ["my kernel.json"], "channel_order": "rgb"},
        {"alpha": "black"},
        {"frame": "1"},
        {"then": ["[[1,2],[3,4]]"], "padding": "2", "border": "reflect"},
        {"kernel": ["box:3"], "then": ["[[1,2,1]]"], "normalize": True, "scale": "2"},
        {"kernel": ["sobel"], "then": ["relu"], "layer": ["sobel"]},
    ],
)
def test_the_kernel_file_names_the_flags_that_it_cannot_hold(maps, flags, is_edited):
    save_json("my kernel.json", FILE)
    first, second = (Image.fromarray(noise(12, 15, 4, seed=seed)) for seed in (1, 2))
    first.save("frames.png", save_all=True, append_images=[second])
    page = Page("frames.png", **{"kernel": [save_json("k.json", WEIGHTS)], **flags})
    state = {"controls": page.first["controls"] | {"activation": "abs"}}
    if is_edited:
        state["weights"] = page.answer()["kernel"]["weights"]
    path = page.download("kernel", **state)
    with open(path, encoding="utf-8") as file:
        named = shlex.split(json.load(file)["description"].partition("Use it with:")[2])
    assert_close(maps("frames.png", "-k", path, *named), np.load(page.download("array", **state)))


@needs_posix
@pytest.mark.parametrize(
    ("flags", "state", "saved_later"),
    [
        ({}, {}, "green.json"),
        ({}, {"kernel": "sobel"}, "sobel.yaml"),
        ({"kernel": ["sharpen"], "then": ["sobel"]}, {}, "sobel.json"),
        ({"kernel": ["mine.json"], "flip": True}, {}, "mine.json"),
        ({"kernel": ["sharpen"], "then": ["mine.json"]}, {}, "mine.json"),
    ],
)
def test_a_new_file_does_not_change_what_the_command_gives(rgbconv, flags, state, saved_later):
    save_json("mine.json", {"weights": WEIGHTS, "bias": 2, "padding": 1})
    page = Page(**flags)
    on_screen = np.load(page.download("array", **state))
    save_json(saved_later, [[12345]])
    command = page.answer(**state)["commands"]["array"]
    assert np.array_equal(np.load(run_command(rgbconv, command)), on_screen)


def test_a_downloaded_kernel_does_not_hide_the_one_that_it_came_from():
    assert os.path.basename(Page().download("kernel")) == "green-copy.json"


@needs_posix
@pytest.mark.parametrize(
    "flags",
    [{"kernel": ["mine.json"]}, {"kernel": ["green"], "then": ["mine"]}, {"network": "n.json"}],
)
def test_the_command_for_a_dropped_photo_works_in_its_folder(rgbconv, monkeypatch, flags):
    save_json("mine.json", [[1, 2], [3, 4]])
    save_json("n.json", NETWORK)
    os.mkdir("elsewhere")
    page = Page(**flags)
    with open(save_image("elsewhere/dropped.png", PIXELS[::-1]), "rb") as file:
        key = page.session.photos.upload("dropped.png", file.read())
    command = page.answer(photo=key)["commands"]["array"]
    on_screen = np.load(page.download("array", photo=key))
    monkeypatch.chdir("elsewhere")
    assert np.array_equal(np.load(run_command(rgbconv, command)), on_screen)


@needs_posix
def test_the_command_for_a_typed_input_has_its_numbers(rgbconv):
    page = Page("1 2 3; 4 5 6", kernel=["[[1,-2]]"])
    array = np.load(run_command(rgbconv, page.answer()["commands"]["array"]))
    assert array.tolist() == [[[-3, -4], [-6, -7]]]


def test_pasted_weights_take_nothing_from_the_kernel_before():
    page = Page(kernel=[save_json("k.json", FILE)], scale="2")
    array = np.load(page.download("array", kernel="pasted", weights=[["1", "-1"]]))
    assert_close(array, X[..., :-1] - X[..., 1:])


@needs_posix
def test_frames_and_transparency_are_in_the_command(rgbconv):
    first, second = (Image.fromarray(noise(9, 9, 4, seed=seed)) for seed in (1, 2))
    first.save("frames.png", save_all=True, append_images=[second])
    answer = Page("frames.png", kernel=["sharpen"]).answer()
    picture = read_pixels(run_command(rgbconv, answer["commands"]["picture"]))
    assert (picture == drawn(answer["pictures"]["panes"][1])).all()


def test_a_missing_cell_is_transparent_and_its_value_is_nan():
    values = X.astype(np.float32) * 50
    values[:, 0, 0] = np.nan
    np.save("in.npy", values)
    answer = Page("in.npy").answer(at=[0, 0])
    assert answer["point"]["sums"][0]["value"] == "nan"
    photo, result = answer["pictures"]["panes"]
    assert "NaN" in result["caption"]
    for pane in (photo, result):
        opacity = drawn(pane)[..., -1]
        assert opacity[0, 0] == 0 and (opacity.ravel()[1:] == 255).all()
    assert (drawn(result)[1:] == read_pixels(Page("in.npy").download("picture"))[1:]).all()


NETWORK = {
    "layers": [
        {"type": "conv", "name": "first", "filters": 6, "kernel_size": 3, "padding": 1},
        {"type": "maxpool", "size": 2},
        {"type": "conv", "name": "second", "filters": 5, "kernel_size": 3},
        {"type": "global_avgpool"},
        {"type": "flatten"},
        {"type": "softmax"},
    ],
    "labels": list("abcde"),
}


@needs_posix
def test_a_networks_maps_and_predictions(rgbconv, maps):
    page = Page(network=save_json("n.json", NETWORK))
    answer = page.answer(layer="second", at=[1, 2])
    expected = maps("in.png", "--network", "n.json", "--layer", "second")
    order = np.argsort(-abs(expected).mean((1, 2))).tolist()
    assert [tile["number"] for tile in answer["gallery"]] == order
    assert_printed(answer["point"]["value"], expected[order[0], 1, 2])
    overlay = read_pixels(run_command(rgbconv, answer["commands"]["picture"]))
    assert (overlay == drawn(answer["pictures"]["panes"][0])).all()
    for name, top in answer["prediction"]["top"].items():
        scores = maps("in.png", "--network", "n.json", "--channel-order", name)
        assert (top[0]["label"], top[0]["text"]) == (
            "abcde"[scores.argmax()],
            f"{scores.max():.1%}",
        )
    assert page.answer(layer="softmax1")["largest"] == answer["prediction"]["top"]["rgb"]


@needs_posix
@pytest.mark.parametrize("factor", ["1", "3", "-2", "1/9", "0.123456789012", "1e-7"])
@pytest.mark.parametrize("weights", [[["1", "-7/3", "0.123456789012"]], [["1e-9"], ["2"]], [["5"]]])
def test_the_command_has_every_digit_of_the_edited_weights(rgbconv, weights, factor):
    page, state = Page(), {"weights": weights, "factor": factor}
    command = page.answer(**state)["commands"]["array"]
    on_screen = page.session.page_run(read_state(page.first | state)).maps.compute(1)
    assert np.array_equal(np.load(run_command(rgbconv, command)), on_screen)


def test_the_outlined_field_holds_just_the_pixels_that_matter(maps):
    layers = [{"type": "avgpool", "size": 3, "stride": 2, "padding": 1}, NETWORK["layers"][2]]
    page = Page(network=save_json("n.json", {"layers": layers}))
    down, across = page.answer(layer="second", at=[1, 2])["point"]["window"]
    for axis, track in enumerate((down, across)):
        matters = []
        for line in range(PIXELS.shape[axis]):
            poisoned = X.astype(np.float32)
            poisoned.swapaxes(0, axis + 1)[line] = np.nan
            np.save("x.npy", poisoned)
            if np.isnan(maps("x.npy", "--network", "n.json")[0, 1, 2]):
                matters.append(line)
        assert (track.start, track.cells) == (matters[0], len(matters))


def test_an_onnx_model_opens_as_far_as_it_can_run():
    graph = Graph([1, 3, 12, 15])
    graph.add("Conv", WEIGHTS[None].astype(np.float32), name="first")
    graph.add("Twist", domain="my.ops")
    graph.add("Flatten")
    answer = Page(network=graph.save()).answer()
    assert_printed(answer["pictures"]["panes"][1]["numbers"], plain_conv(X, WEIGHTS[None]))
    assert answer["prediction"] is None
    assert any(note.startswith("stopping before") for note in answer["notes"])
    assert "does not record how its images are prepared" in answer["warnings"][0]


def test_a_field_is_cut_to_the_photo_and_a_coarse_map_is_in_view():
    conv = {"type": "conv", "filters": 2, "kernel_size": 7, "stride": 2, "padding": 3}
    page = Page(network=save_json("n.json", {"layers": [conv] * 3}))
    corner = page.answer(layer="conv1", at=[0, 0])["point"]
    assert [(axis.start, axis.cells) for axis in corner["window"]] == [(0, 4), (0, 4)]
    assert not corner["sees_all"]
    answer = page.answer(layer="conv3", at=[1, 1])
    assert answer["point"]["sees_all"] and answer["point"]["field"] == (43, 43)
    assert answer["pictures"]["bounds"] == (-3.5, -3.5, 12.5, 15)


@needs_posix
@pytest.mark.parametrize("edits", [{}, EDITED])
def test_in_a_chain_the_activation_and_the_pool_follow_the_first_kernel(rgbconv, edits):
    kernel = save_json("k.json", {"weights": WEIGHTS, "activation": "abs"})
    page, sums = Page(kernel=[kernel], then=["[[-2]]"]), plain_conv(X, WEIGHTS[None])
    assert_close(np.load(page.download("array", **edits)), -2 * abs(sums))
    state = {**edits, "controls": {"activation": "relu", "pool": "max:2"}}
    expected = -2 * sums.clip(0).reshape(1, 5, 2, 7, 2).max((2, 4))
    answer = page.answer(**state)
    assert_close(np.load(run_command(rgbconv, answer["commands"]["array"])), expected)
    assert_close(np.load(page.download("array", **state)), expected)
    assert answer["settings"]["pool"] == "max:2"
