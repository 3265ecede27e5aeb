"""The Python API on things in memory, its records, and its errors."""

import ast
import io
import json
import logging
import os
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps, ImageSequence, PngImagePlugin

import rgbconv_cli as api
from rgbconv_cli import InputError, UsageError
from rgbconv_cli.kernels.library import built_in

from graphs import normal
from reference import assert_close, plain_conv
from support import PHOTO, ROOT, noise, read_pixels, save_image, save_json

PIXELS = noise(12, 17, 3)
CHW = PIXELS.transpose(2, 0, 1)


class Tensor:
    """What NumPy sees of a PyTorch tensor."""

    def __array__(self, dtype=None, copy=None):
        return CHW


FORMS = {
    "path": lambda: Path("a.png"),
    "bytes": lambda: Path("a.png").read_bytes(),
    "buffer": lambda: memoryview(Path("a.png").read_bytes()),
    "file": lambda: io.BytesIO(Path("a.png").read_bytes()),
    "Pillow": lambda: Image.open("a.png"),
    "array": lambda: CHW,
    "batch of one": lambda: CHW[None] / np.float32(255),
    "lists": lambda: (CHW / 255).tolist(),
    "tensor": Tensor,
}


@pytest.fixture(autouse=True)
def image(empty_folder):
    return save_image("a.png", PIXELS)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_call_takes_every_form_of_image(form):
    weights = normal(2, 3, 3, 3)
    expected = plain_conv(CHW / 255, weights)
    swapped = plain_conv(CHW[::-1] / 255, weights)
    assert_close(api.load_image(form()), CHW / 255)
    assert_close(api.feature_maps(form(), weights), expected)
    assert_close(np.load(api.apply(form(), weights, format="npy")[0].outputs[0]), expected)
    assert api.stats(form(), weights)[0].maps[1].max == pytest.approx(expected[1].max(), 1e-4)
    assert api.shapes(weights, input=form()).output_shape == (2, 10, 15)
    assert api.explain(form(), weights, at=(2, 3)).value == pytest.approx(expected[0, 2, 3], 1e-4)
    assert api.compare(form(), weights).max_abs_diff == pytest.approx(abs(expected - swapped).max())
    assert api.diagnose(form(), weights, observed=swapped).flags == ["--channel-order", "bgr"]


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "CMYK", "I;16", "F"])
def test_a_pillow_image_reads_as_its_file_does(mode):
    image = Image.fromarray(noise(5, 6, 4)).convert(mode.replace("I;16", "I")).convert(mode)
    image.save(name := "a.png" if mode == "P" else "a.tif")
    before = image.tobytes()
    assert_array_equal(api.load_image(image), api.load_image(name))
    assert (image.mode, image.tobytes()) == (mode, before)


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_a_pillow_image_is_turned_upright_once(name):
    exif = Image.Exif()
    exif[274] = 6
    expected = api.load_image(save_image(name, PIXELS, exif=exif))
    assert expected.shape == (3, 17, 12)
    assert_array_equal(api.load_image(Image.open(name)), expected)
    assert_array_equal(api.load_image(ImageOps.exif_transpose(Image.open(name))), expected)


def test_an_array_is_left_as_it_was_and_says_its_layout():
    x = normal(12, 17, 3)
    x.flags.writeable = False
    network = save_json("n.json", {"layers": ["relu"]})
    result = api.feature_maps(x, network=network, input_layout="hwc")
    assert_array_equal(result, x.clip(0).transpose(2, 0, 1))
    assert not np.shares_memory(api.load_image(x, input_layout="hwc"), x)


def test_a_batch_of_images_and_kernels_in_memory():
    results = api.apply([CHW, "a.png", Image.fromarray(PIXELS), b"junk"], ["green", np.eye(2)])
    assert [result.input for result in results[::2]] == ["image0", "a.png", "image2", "image3"]
    assert [result.status for result in results] == ["ok"] * 6 + ["error"] * 2
    assert len(os.listdir("rgbconv-out")) == 6
    assert_array_equal(read_pixels(results[1].outputs[0]), read_pixels(results[5].outputs[0]))


@pytest.mark.parametrize("name", ["sharpen", "sobel_x", "edges", "green", "own.json"])
@pytest.mark.parametrize("pixels", [PIXELS, PIXELS[..., 0]], ids=["colour", "grey"])
def test_a_loaded_kernel_does_what_its_name_does(name, pixels):
    keys = {"channel_order": "bgr", "input": {"values": "byte"}, "bias": 9, "stride": 2}
    save_json(
        "own.json", {"weights": [[1, 0.123456789]], "activation": "clip:0:99.1234567", **keys}
    )
    image, kernel = save_image("a.png", pixels), api.load_kernel(name)
    assert_array_equal(api.feature_maps(image, kernel), api.feature_maps(image, name))
    by_object, by_name = (api.apply(image, one)[0] for one in (kernel, name))
    assert by_object == by_name


def test_a_changed_kernel():
    kernel = api.load_kernel("box_blur")
    changed = kernel._replace(weights=kernel.weights * normal(3, 1, 1, 1), padding=0, stride=2)
    expected = plain_conv(CHW / 255, changed.weights, stride=(2, 2), groups=3)
    assert_close(api.feature_maps("a.png", changed), expected)


def test_a_network_is_read_once_and_gives_several_layers():
    weights = normal(2, 3, 3, 3)
    np.savez("w.npz", w=weights)
    layers = [{"type": "conv", "weights": "w"}, "relu", "flatten"]
    network = api.load_network(save_json("n.json", {"layers": layers}), "w.npz")
    os.remove("w.npz")
    os.remove("n.json")
    maps = api.feature_maps(CHW, network=network, layer=["relu1", "w"])
    assert list(maps) == ["relu1", "w"]
    assert_close(maps["w"], plain_conv(CHW / 255, weights))
    assert_array_equal(maps["relu1"], maps["w"].clip(0))
    assert list(api.feature_maps(CHW, network=network, layer=["w"])) == ["w"]
    assert list(api.feature_maps(CHW, network=network, layer="all")) == ["w", "relu1", "flatten1"]
    assert api.apply(CHW, network=network)[0].values == maps["relu1"].ravel().tolist()
    assert api.shapes(network=network).total_params == 54


@pytest.mark.parametrize("images", [1, 2, 40])
def test_conv2d_on_a_batch(images):
    x, weights, bias = noise(images, 3, 9, 8), normal(4, 3, 3, 3), normal(4)
    expected = np.array([plain_conv(one, weights, bias, stride=(2, 1)) for one in x])
    assert_close(api.conv2d(x, weights, bias, stride=(2, 1)), expected)


@pytest.mark.parametrize("kind", ["plain", "strided", "the input"])
def test_conv2d_into_out(kind):
    x, weights = normal(3, 900, 700), normal(3, 3, 3, 3)
    expected = plain_conv(x, weights, padding=(1, 1, 1, 1))
    out = {"plain": x * 0, "strided": np.empty((900, 700, 3), "f4").transpose(2, 0, 1)}.get(kind, x)
    assert api.conv2d(x, weights, padding=1, out=out) is out
    assert_close(out, expected)


@pytest.mark.parametrize(
    ("command", "call"),
    [
        ("shapes --network focus", lambda: api.shapes(network="focus")),
        ("shapes --filters 8 --input 9x7", lambda: api.shapes(filters=[8], input=(9, 7))[0]),
        ("explain a.png -k sobel --at 0,3", lambda: api.explain("a.png", "sobel", at=(0, 3))),
        ("compare a.png -k red -o c.png", lambda: api.compare("a.png", "red", output="c.png")),
        ("apply a.png -k sobel", lambda: api.apply("a.png", "sobel")[0]),
        ("apply a.png --network focus", lambda: api.apply("a.png", network="focus")[0]),
        ("diagnose a.png -k red --observed t.npy", lambda: api.diagnose("a.png", "red", "t.npy")),
    ],
)
def test_a_records_attributes_are_the_keys_of_its_json(rgbconv, command, call):
    np.save("t.npy", api.feature_maps("a.png", "red", values="byte"))
    printed, record = rgbconv(*command.split(), "--json").record, call()
    assert json.loads(json.dumps(record.as_dict())) == printed
    assert all(hasattr(record, key) for key in printed)
    assert all(f"<th>{key}</th>" in record._repr_html_() for key in printed if printed[key])


def test_notebooks_get_pictures_and_no_markup():
    kernel = api.load_kernel("sobel")._replace(name="<b>", labels=("<i>", "&"))
    comparison = api.compare(PHOTO, kernel)
    assert os.listdir() == ["a.png"]
    for record in (comparison, api.apply("a.png", kernel, depth=16)[0]):
        html = record._repr_html_()
        assert "&lt;b&gt;" in html and "<b>" not in html and "<i>" not in html
        assert "data:image/png" in html and len(repr(record)) < 1000
    assert Image.open(io.BytesIO(kernel._repr_png_())).width > 300
    assert "<td>maxpool</td>" in api.load_network("pipeline")._repr_html_()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: api.feature_maps(3, "green"), "path: found int, expected an image"),
        (lambda: api.explain(None, "green"), "image: found NoneType"),
        (lambda: api.apply(["a.png", {}], "green"), "inputs[1]: found dict"),
        (lambda: api.load_image(io.StringIO()), "open as text"),
        (lambda: api.load_image(PIXELS), "input_layout='hwc'"),
        (lambda: api.load_image([[1.0], [1, 2]]), "makes no array"),
        (lambda: api.feature_maps(CHW, 3), "kernel: "),
        (lambda: api.feature_maps(CHW, [[np.nan]]), "kernel: "),
        (lambda: api.feature_maps(CHW, "green", stride=0), "stride: found 0"),
        (lambda: api.feature_maps(CHW, "green", strides=2), "Did you mean stride"),
        (lambda: api.feature_maps(CHW, network="focus", no_bias=True), "`no_bias` cannot"),
        (lambda: api.feature_maps(CHW, network=3), "network: found 3"),
        (lambda: api.feature_maps(CHW, network="focus", layer=[]), "layer: found []"),
        (lambda: api.feature_maps(CHW), "nothing to convolve with"),
        (lambda: api.feature_maps(), "'path'"),
        (lambda: api.load_network(None), "name: found NoneType"),
        (lambda: api.load_network("focus", "model.pt"), "a PyTorch pickle"),
        (lambda: api.explain(CHW, "green", at=(99, 0)), "at=(99, 0) is outside"),
        (lambda: api.diagnose(CHW, "green"), "`observed`"),
        (lambda: api.apply(CHW, "green", output="o.png", format="jpg"), "format='jpg' disagree"),
        (lambda: api.conv2d(CHW, [[1], [1, 2]]), "weights: it makes no array"),
        (lambda: api.conv2d(CHW, normal(1, 3, 1, 1), out=np.empty((1, 12, 17))), "out: found"),
        (lambda: api.conv2d(CHW, normal(1, 3, 1, 1), strides=2), "strides"),
    ],
)
def test_errors_name_the_argument(call, words):
    with pytest.raises((UsageError, InputError)) as caught:
        call()
    assert words in str(caught.value) and not re.search(r"(^| )(--\w|-o\b)", str(caught.value))


def test_a_failed_result_names_the_argument_too():
    assert "gray='luma'" in api.apply(CHW, "sharpen", colormap="magma")[0].error


def test_reading_leaves_pillow_and_the_loggers_as_they_were(monkeypatch):
    def settings():
        filters = list(logging.getLogger("tifffile").filters)
        return Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK, filters

    history = PngImagePlugin.PngInfo()
    history.add_text("history", "x" * 3_000_000, zip=True)
    save_image("a.png", PIXELS, pnginfo=history)
    save_image("a.tif", PIXELS)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    before = settings()
    for name in ("a.png", "a.tif"):
        assert_close(api.load_image(name), CHW / 255)
    assert settings() == before


def test_every_built_in_loads_by_one_call_or_the_other():
    networks = {
        name for name in built_in() if "layers:" in Path(built_in()[name]).read_text("utf-8")
    }
    assert {api.load_network(name).name for name in networks} == networks
    assert {api.load_kernel(name).name for name in built_in().keys() - networks} > {"green"}


def test_an_iterator_may_reuse_its_image():
    frames = [Image.new("L", (2, 2), level) for level in (51, 102, 204)]
    frames[0].save("a.gif", save_all=True, append_images=frames[1:])
    with Image.open("a.gif") as film:
        records = api.stats(ImageSequence.Iterator(film))
    assert [one.maps[0].mean for one in records[:3]] == pytest.approx([0.2, 0.4, 0.8])


def test_one_unloaded_image_may_be_listed_many_times():
    with Image.open(PHOTO) as photo:
        assert {one.status for one in api.stats([photo] * 8)} == {"ok"}


def test_a_buffer_that_was_just_saved_into_is_read_from_its_start():
    buffer = io.BytesIO()
    Image.new("L", (2, 1), 51).save(buffer, "PNG")
    assert api.load_image(buffer).ravel() == pytest.approx([0.2, 0.2])


def test_numpy_scalars_serve_as_options():
    assert api.shapes("sobel", input=np.array([8, 9]), flip=np.True_).output_shape == (2, 8, 9)


def test_a_float_result_shows_in_a_notebook():
    (result,) = api.apply(PHOTO, "sobel_x", format="tiff", depth="float")
    assert "<img" in result._repr_html_()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: api.feature_maps(PHOTO, api.load_network("focus")), "network="),
        (lambda: api.feature_maps(PHOTO, api.load_kernel("red")._replace(input=3)), "a dict"),
        (lambda: api.shapes("red", input=[[1, 2], [3]]), "array"),
        (lambda: api.explain(PHOTO, "red", output="x.jpg"), "output='x.jpg'"),
        (lambda: api.apply(PHOTO, network="pipeline", layer=["flatten1", "sigmoid1"]), "npy"),
    ],
)
def test_misuse_gets_a_plain_error(call, words):
    with pytest.raises(api.RgbconvError, match=words):
        call()


def test_then_takes_a_list_of_nested_lists_as_steps():
    doubled = api.feature_maps(np.ones((3, 2, 2)), [[1]], then=[[[2]], [[2]], [[2]]])
    assert doubled.tolist() == np.full((3, 2, 2), 8).tolist()


def test_no_message_outside_the_command_line_writes_a_flag_as_text():
    """Such a flag would reach Python's users as it is. Help texts and diagnose's `flags` may."""
    found = []
    for path in (ROOT / "rgbconv_cli").rglob("*.py"):
        if path.parent.name in ("cli", "report", "web"):
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            is_error = isinstance(node, ast.Call) and ast.unparse(node.func).endswith(
                ("Error", ".refuse", "limits.check", "located")
            )
            if is_error and re.search(r"""[\s'"(](--[a-z]|-[ok] )""", ast.unparse(node)):
                found.append(f"{path.name}:{node.lineno}")
    assert found == []
