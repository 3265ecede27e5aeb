"""The transposed convolution in each command."""

from unittest import mock

import numpy as np
import pytest
from PIL import Image

import rgbconv_cli
from rgbconv_cli.drawing import slide

from graphs import normal
from reference import assert_close, plain_conv, scatter
from support import noise, read_pixels, save_image, save_json

BILINEAR = "[1 3 3 1; 3 9 9 3; 3 9 9 3; 1 3 3 1]/16"
BILINEAR_WEIGHTS = np.outer([1, 3, 3, 1], [1, 3, 3, 1]) / 16
DOUBLING = ("--conv-transpose", "--stride", 2)
PIXELS = noise(9, 11, 3)
X = PIXELS.transpose(2, 0, 1) / 255


@pytest.fixture
def photo():
    return save_image("photo.png", PIXELS)


def on_each_channel(x, kernel, **options):
    return scatter(x, np.tile(kernel, (len(x), 1, 1, 1)), groups=len(x), **options)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ((), [[0, 0, 1], [0, 4, 6], [4, 12, 9]]),
        (("--padding", 1), [[4]]),
        (("--stride", 2), [[0, 0, 0, 1], [0, 0, 2, 3], [0, 2, 0, 3], [4, 6, 6, 9]]),
    ],
)
def test_the_examples_of_dive_into_deep_learning(rgbconv, flags, expected):
    matrix = "[[0, 1], [2, 3]]"
    outcome = rgbconv("apply", matrix, "-k", matrix, "--conv-transpose", *flags, "--json")
    assert outcome.record["values"] == [expected]


def test_its_example_of_a_transposed_matrix(rgbconv):
    outcome = rgbconv("apply", "27 37; 57 67", "-k", "1 2; 3 4", "--conv-transpose", "--json")
    assert outcome.record["values"] == [[[27, 91, 74], [138, 400, 282], [171, 429, 268]]]


def test_its_example_of_a_shape_that_comes_back(rgbconv):
    geometry = ("--kernel-size", 5, "--padding", 2, "--stride", 3, "--conv-transpose")
    outcome = rgbconv(
        "shapes", "--input", 6, "--channels", 20, "--filters", 10, *geometry, "--json"
    )
    assert outcome.record["output_shape"] == [10, 16, 16]


def test_a_bank_with_every_option(maps, photo):
    weights = normal(6, 1, 3, 4)
    np.save("bank.npy", weights)
    geometry = ("--stride", "3,2", "--dilation", "2,1", "--padding", "1,0,2,1", "--groups", 3)
    flags = ("--output-padding", "2,1", "--flip", "--bias", 0.5, "--activation", "relu")
    result = maps(photo, "-k", "bank.npy", "--conv-transpose", *geometry, *flags)
    expected = scatter(X, weights[..., ::-1, ::-1], [0.5], (3, 2), (1, 0, 2, 1), (2, 1), 3, (2, 1))
    assert_close(result, expected.clip(0))


def test_a_built_in_kernel_keeps_its_padding_and_loses_its_border(maps, photo):
    sharpen = [[0, -1, 0], [-1, 5, -1], [0, -1, 0]]
    expected = on_each_channel(X, sharpen, stride=(2, 2), padding=(0, 0, 1, 1))
    assert_close(maps(photo, "-k", "sharpen", *DOUBLING), expected)


def test_random_filters_have_the_weights_of_an_ordinary_convolution(photo):
    weights = rgbconv_cli.explain(photo, filters=1).weights[None]
    result = rgbconv_cli.feature_maps(photo, filters=1, conv_transpose=True, stride=2)
    assert_close(result, scatter(X, weights, stride=(2, 2)))


def test_only_the_first_kernel_of_a_chain_is_transposed(maps, photo):
    enlarged = on_each_channel(X, BILINEAR_WEIGHTS, stride=(2, 2))
    expected = plain_conv(enlarged, np.tile([[1, -1]], (3, 1, 1, 1)), groups=3)
    assert_close(maps(photo, "-k", BILINEAR, *DOUBLING, "--then", "[[1, -1]]"), expected)


def test_a_kernel_file_can_be_a_later_transposed_step(maps, photo):
    keys = {"conv_transpose": True, "stride": 2, "output_padding": 1}
    up = save_json("up.json", {"weights": BILINEAR_WEIGHTS, **keys})
    expected = on_each_channel(2 * X, BILINEAR_WEIGHTS, stride=(2, 2), output_padding=(1, 1))
    assert_close(maps(photo, "-k", "[[2]]", "--then", up), expected)


def test_a_loaded_kernel_stays_transposed(photo):
    keys = {"conv_transpose": True, "stride": 2, "output_padding": 1}
    kernel = rgbconv_cli.load_kernel(save_json("up.json", {"weights": BILINEAR_WEIGHTS, **keys}))
    expected = on_each_channel(X, BILINEAR_WEIGHTS, stride=(2, 2), output_padding=(1, 1))
    assert_close(rgbconv_cli.feature_maps(photo, kernel), expected)


def test_sums_that_are_rounded_down_are_exact(maps):
    white = save_image("white.png", np.full((8, 8, 3), 255))
    flags = ("--padding", 5, "--values", "byte", "--activation", "uint8_floor")
    ninths = str(np.ones((6, 6), int).tolist()) + "/9"
    assert (maps(white, "-k", ninths, *DOUBLING, *flags) == 255).all()


def test_a_picture_is_enlarged_with_its_resolution(rgbconv):
    photo = save_image("photo.png", PIXELS, dpi=(100, 100))
    outcome = rgbconv(
        "apply", photo, "-k", BILINEAR, *DOUBLING, "--padding", "same", "-o", "up.png"
    )
    assert "checkerboard" not in outcome.out
    with Image.open(photo) as small, Image.open("up.png") as large:
        assert large.info["dpi"] == pytest.approx((200, 200), abs=0.1)
        expected = np.array(small.resize(large.size, Image.Resampling.BILINEAR), int)
    assert np.abs(read_pixels("up.png") - expected)[1:-1, 1:-1].max() <= 1


def test_the_report_tells_of_darkness_and_of_a_checkerboard(rgbconv, photo):
    report = " ".join(rgbconv("apply", photo, "-k", "box:3", *DOUBLING).out.split())
    assert "multiplied by 0.25" in report
    assert "checkerboard" in report


@pytest.mark.parametrize("kernel", [BILINEAR, "sharpen", "1 1; 1 1"])
@pytest.mark.parametrize("opacity", [255, 100])
def test_an_even_opacity_changes_no_colour(rgbconv, photo, kernel, opacity):
    save_image("even.png", np.dstack([PIXELS, np.full(PIXELS.shape[:2], opacity)]))
    for name in (photo, "even.png"):
        rgbconv("apply", name, "-k", kernel, "--conv-transpose", "--stride", 3, "-o", f"up-{name}")
    result = read_pixels("up-even.png").astype(int)
    assert (result[..., 3] == opacity).all()
    assert np.abs(result[..., :3] - read_pixels("up-photo.png")).max() <= 1


def test_a_transparent_picture_is_enlarged_with_premultiplied_colours(rgbconv):
    opacity = noise(9, 11, seed=1) * (noise(9, 11, seed=2) > 128)
    save_image("holes.png", np.dstack([PIXELS, opacity]))
    rgbconv("apply", "holes.png", "-k", BILINEAR, *DOUBLING, "--padding", 2, "-o", "up.png")
    result = read_pixels("up.png").transpose(2, 0, 1)
    planes = np.concatenate([255 * X * opacity, [opacity]])
    *sums, mean_opacity = on_each_channel(planes, BILINEAR_WEIGHTS, stride=(2, 2), padding=[2] * 4)
    is_seen = result[3] > 0
    assert np.abs(result[3] - mean_opacity).max() <= 0.501
    assert (
        np.abs(result[:3, is_seen] - np.array(sums)[:, is_seen] / mean_opacity[is_seen]).max() < 1
    )


@pytest.mark.parametrize("kernel", [BILINEAR, "sharpen"])
def test_hidden_colour_does_not_show(rgbconv, kernel):
    is_hidden = noise(9, 11, 1, seed=2) > 128
    for name, colour in (("black.png", 0), ("white.png", 255)):
        save_image(name, np.dstack([np.where(is_hidden, colour, PIXELS), 255 * ~is_hidden]))
        rgbconv("apply", name, "-k", kernel, *DOUBLING, "-o", f"up-{name}")
    assert np.array_equal(read_pixels("up-black.png"), read_pixels("up-white.png"))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("-k", "green", "--transposed"), ["--conv-transpose", "--transpose "]),
        (("-k", "green", *DOUBLING, "--border", "reflect"), ["--border reflect cannot"]),
        (("-k", "green", "--output-padding", 1), ["Add --conv-transpose"]),
        (("-k", "green", *DOUBLING, "--output-padding", 2), ["must be smaller"]),
        (("--pool", "max:2", "--conv-transpose"), ["without --kernel"]),
        (("-k", "green", "--conv-transpose", "--stride", 100_000), ["over the limit"]),
    ],
)
def test_flags_that_make_no_sense_are_refused(rgbconv, photo, flags, words):
    outcome = rgbconv("apply", photo, *flags)
    assert outcome.status == 2
    assert all(word in outcome.err for word in words)


def test_a_layer_takes_its_weights_as_pytorch_stores_them(maps, rgbconv):
    x, stored, bias = normal(4, 5, 6), normal(4, 3, 3, 2), normal(6)
    np.save("x.npy", x)
    np.savez("weights.npz", **{"up.weight": stored, "up.bias": bias})
    layer = {"type": "conv_transpose", "name": "up", "groups": 2, "stride": 2, "output_padding": 1}
    network = save_json("net.json", {"weights": "weights.npz", "layers": [layer]})
    # Each channel has the three filters of its group.
    expected = np.zeros((6, 12, 13)) + bias[:, None, None]
    for channel, index in np.ndindex(4, 3):
        kernel = stored[channel, index][None, None]
        spread = scatter(x[[channel]], kernel, stride=(2, 2), output_padding=(1, 1))
        expected[channel // 2 * 3 + index] += spread[0]
    as_stored = ("--input-layout", "chw", "--values", "raw")
    assert_close(maps("x.npy", "--network", network, *as_stored), expected)

    geometry = ("--groups", 2, "--output-padding", 1, *DOUBLING)
    for source in ((network,), ("weights.npz", *geometry)):
        assert rgbconv("kernels", "import", *source, "-o", "up.json").status == 0
        assert_close(maps("x.npy", "-k", "up.json", *as_stored), expected)


def test_shapes_counts_each_input_times_each_weight(rgbconv):
    flags = ("shapes", "--input", "5x7", "--filters", 8, *DOUBLING, "--padding", 1, "--no-bias")
    (layer,) = rgbconv(*flags, "--json").record["layers"]
    assert layer["type"] == "conv_transpose"
    assert layer["output_shape"] == [8, 9, 13]
    assert layer["params"] == 8 * 3 * 3 * 3
    assert layer["mult_adds"] == 5 * 7 * layer["params"]
    assert "(5 - 1) × 2 - 1 - 1" in rgbconv(*flags).out


@pytest.mark.parametrize(
    "windows",
    [
        [(2, 2, 1), (3, 2, 1)],
        [(4, 2, 1), (4, 2, 1)],
        [(2, 3, 1)],
        [(3, 2, 2), (3, 1, 1)],
        [(1, 4, 1), (3, 2, 3)],
    ],
)
def test_the_receptive_field_is_the_largest_one_even_with_gaps(windows):
    layers = [{"type": "conv", "filters": 1, "kernel_size": [3, 1], "stride": [2, 1]}]
    # Each channel follows one pixel of a column through the layers.
    reached = plain_conv(np.eye(41)[..., None], np.ones((41, 1, 3, 1)), stride=(2, 1), groups=41)
    for kernel, stride, dilation in windows:
        geometry = {"stride": (stride, 1), "dilation": (dilation, 1)}
        layers.append(
            {"type": "conv_transpose", "filters": 1, "kernel_size": [kernel, 1], **geometry}
        )
        reached = on_each_channel(reached, np.ones((kernel, 1)), **geometry)
    fields = [np.ptp(np.flatnonzero(pixels)) + 1 for pixels in reached[..., 0].T if pixels.any()]
    record = rgbconv_cli.shapes(network=save_json("net.json", {"layers": layers}), input="41x2")
    assert record.layers[-1].receptive_field[0] == max(fields)


@pytest.mark.parametrize(("kernel", "stride", "padding"), [(4, 2, 1), (3, 2, 0), (1, 3, 0)])
def test_each_input_lies_under_the_middle_of_its_window(kernel, stride, padding):
    geometry = {"kernel_size": kernel, "stride": stride, "padding": padding}
    record = rgbconv_cli.shapes(filters=1, conv_transpose=True, input="9x9", **geometry)
    middle_of_window = 4 * stride - padding + (kernel - 1) / 2
    assert record.plan.steps[0].placement.rows.middle(middle_of_window) == pytest.approx(4.5)


@pytest.mark.parametrize("geometry", [{"stride": (2, 2)}, {"stride": (4, 2), "dilation": (1, 2)}])
def test_explain_tells_which_inputs_and_weights_meet(geometry):
    x, weights = noise(2, 3, 3).astype(int), noise(1, 2, 3, 3, seed=1).astype(int)
    solution = rgbconv_cli.explain(
        str(x.tolist()), weights, conv_transpose=True, bias=7, at="all", format="md", **geometry
    )
    assert np.array_equal(solution.values, scatter(x, weights, [7], **geometry))
    for explanation in solution:
        where = explanation.reached_by
        patch = x[:, where["input_rows"]][..., where["input_columns"]]
        met_weights = weights[0][:, where["kernel_rows"]][..., where["kernel_columns"]]
        assert (patch * met_weights).sum() + 7 == explanation.value


def test_the_slide_marks_the_weights_that_are_met(rgbconv):
    flags = ("explain", "1 2; 3 4", "-k", "1 2 3; 4 5 6; 7 8 9", *DOUBLING, "--at", "2,1")
    with mock.patch.object(slide, "Slide", wraps=slide.Slide) as made:
        assert rgbconv(*flags, "-o", "slide.png").status == 0
    (content,) = made.call_args.args
    position = content.positions[content.focus]
    assert (position.rows.tolist(), position.columns.tolist()) == ([0, 1], [0])
    assert content.weights[0, position.is_weight_used].tolist() == [8, 2]
    assert position.products[0, position.is_weight_used].tolist() == [1 * 8, 3 * 2]


@pytest.mark.parametrize("stride", [2, 5, 40])
def test_the_animation_visits_the_outputs_nearby(rgbconv, photo, stride):
    flags = ("--filters", 1, "--conv-transpose", "--stride", stride, "--at", "14,14")
    assert rgbconv("explain", photo, *flags, "-o", "window.gif").status == 0
    with Image.open("window.gif") as animation:
        assert animation.n_frames == 7 * 7


@pytest.mark.parametrize(
    ("port", "finding"),
    [
        ({"flip": True}, "flips the kernel"),
        ({"padding": (0, 0, 2, 2)}, "Keras"),
        ({"output_padding": (0, 0)}, "leaves out the output padding"),
    ],
)
def test_diagnose_finds_the_usual_faults(photo, port, finding):
    weights = normal(2, 3, 3, 3)
    intended = {"stride": (2, 2), "padding": (1, 1, 1, 1), "output_padding": (1, 1)}
    theirs = intended | port
    observed = scatter(X, weights[..., ::-1, ::-1] if theirs.pop("flip", 0) else weights, **theirs)
    answer = rgbconv_cli.diagnose(
        photo, kernel=weights, observed=np.float32(observed), conv_transpose=True, **intended
    )
    (found,) = answer.findings
    assert finding in found


@pytest.mark.parametrize(
    ("text", "output_shape", "params"),
    [
        ("ConvTranspose2d(4, 6, 3, 2, 1, 1)", (6, 10, 14), 4 * 6 * 9 + 6),
        ("nn.ConvTranspose2d(4, 6, (2, 3), 1, 0, 1, 2, False, 2)", (6, 8, 12), 4 * 3 * 6),
        ("LazyConvTranspose2d(6, kernel_size=2, stride=3)", (6, 14, 20), 4 * 6 * 4 + 6),
        ("Conv2DTranspose(6, 2, strides=3)", (6, 15, 21), 4 * 6 * 4 + 6),
        ("Conv2DTranspose(6, 2, strides=3, output_padding=0)", (6, 14, 20), 4 * 6 * 4 + 6),
        ("Conv2DTranspose(6, 3, 2, 'same', activation='relu')", (6, 10, 14), 4 * 6 * 9 + 6),
        ("Conv2DTranspose(6, 3, 2, 'same', (0, 1), use_bias=False)", (6, 9, 14), 4 * 6 * 9),
        ("Conv2DTranspose(6, (4, 1), 3, 'same', 2, use_bias=False)", (6, 14, 21), 4 * 6 * 4),
    ],
)
def test_a_typed_layer_has_the_size_that_its_library_gives(text, output_shape, params):
    record = rgbconv_cli.shapes(network=text, input="5x7", channels=4)
    assert (record.output_shape, record.total_params) == (output_shape, params)


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("ConvTranspose2d(3, 6, 3, padding_mode='reflect')", "padding_mode"),
        ("ConvTranspose2d(3, 6, 3, padding='same')", "padding"),
        ("Conv2DTranspose(6, 3, output_padding=1, dilation_rate=2)", "output_padding"),
    ],
)
def test_a_typed_layer_that_its_library_refuses_is_refused(rgbconv, text, word):
    outcome = rgbconv("shapes", "--network", text)
    assert outcome.status == 2
    assert word in outcome.err


def test_a_sheet_shows_the_terms_of_a_split_filter(rgbconv, photo):
    outcome = rgbconv("apply", photo, "-k", "green", *DOUBLING, "--per-channel", "--sheet")
    assert outcome.status == 0, outcome.err


def test_an_integer_result_is_exact(maps, photo):
    weights = noise(2, 3, 5, 4, seed=3).astype(int) * 300 - 30_000
    np.save("bank.npy", weights)
    result = maps(photo, "-k", "bank.npy", *DOUBLING, "--output-padding", 1, "--dtype", "int64")
    expected = scatter(PIXELS.transpose(2, 0, 1), weights, stride=(2, 2), output_padding=(1, 1))
    assert np.array_equal(result, expected)
