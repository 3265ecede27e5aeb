"""`--skip-existing` keeps only whole results that the same input and settings made."""

import os
import shutil
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from rgbconv_cli import apply, feature_maps
from rgbconv_cli.output.atomic import writing

from support import in_new_process, noise, save_image, save_json

FORMATS = ["png", "jpg", "webp", "tiff", "npy"]


@pytest.fixture(autouse=True)
def image(empty_folder):
    return save_image("private-name.bmp", noise(20, 30, 3))


def resumed(image, kernel="green", **options):
    (result,) = apply(image, kernel, skip_existing=True, **options)
    return result.status


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data[: len(data) // 2],
        lambda data: bytes(len(data)),
    ],
)
def test_a_result_that_is_not_whole_is_made_again(image, format, damage):
    path = Path(apply(image, "green", format=format)[0].outputs[0])
    whole = path.read_bytes()
    assert resumed(image, format=format) == "skipped"
    path.write_bytes(damage(whole))
    assert resumed(image, format=format) == "ok" and path.read_bytes() == whole


@pytest.mark.parametrize(
    "change",
    [
        {"stride": 2},
        {"bias": 1},
        {"activation": "relu"},
        {"pool": "max:2"},
        {"resize": 10},
        {"values": "byte"},
        {"channel_order": "bgr"},
        {"ignore_orientation": True},
        {"colormap": "magma"},
        {"range": "0:1"},
        {"depth": 16},
        {"sheet": True},
    ],
    ids=str,
)
def test_other_settings_make_it_again(image, change):
    apply(image, "green")
    assert [resumed(image, **change), resumed(image, **change)] == ["ok", "skipped"]


def test_other_random_filters_replace_every_map(image):
    apply(image, filters=4, seed=1)
    (result,) = apply(image, filters=8, seed=2, stride=2, skip_existing=True)
    assert {Image.open(path).size for path in result.outputs} == {(14, 9)}
    assert resumed(image, None, filters=8, seed=3, stride=2) == "ok"


def test_an_edited_kernel_or_weights_file(image):
    network = save_json("n.json", {"layers": [{"type": "conv", "weights": "w"}]})
    for weight, status in [(1, "ok"), (1, "skipped"), (0.5, "ok")]:
        np.savez("w.npz", w=[[weight]])
        assert resumed(image, save_json("k.json", [[weight]])) == status
        assert resumed(image, None, network=network, weights="w.npz") == status


def test_a_replaced_input_of_the_same_size_and_date(image):
    apply(image, "green")
    shutil.copystat(image, save_image("other.bmp", noise(20, 30, 3, seed=1)))
    os.replace("other.bmp", image)
    assert resumed(image) == "ok"


def test_what_does_not_change_the_result_does_not_count(image):
    apply(image, "green")
    os.utime(image, (0, 0))
    shutil.copytree("rgbconv-out", "moved")
    assert resumed(os.path.abspath(image), output="moved", jobs=1, stride=1) == "skipped"


def test_the_result_of_another_map_is_made_again(image):
    first, second = apply(image, "sobel")[0].outputs
    shutil.copy(first, second)
    assert [resumed(image, "sobel"), resumed(image, "sobel")] == ["ok", "skipped"]


def test_stdin_and_arrays(image):
    arguments = ("apply", "-", "-k", "green", "--skip-existing", "--json")
    for seed, status in [(0, "ok"), (0, "skipped"), (1, "ok")]:
        data = Path(save_image("a.png", noise(5, 5, 3, seed=seed))).read_bytes()
        assert f'"status": "{status}"' in in_new_process(*arguments, input=data).stdout.decode()
        assert resumed(noise(3, 5, 5, seed=seed)) == status


@pytest.mark.parametrize("format", FORMATS)
def test_a_stamp_names_nothing_and_troubles_no_reader(image, format):
    (path,) = apply(image, "identity", format=format)[0].outputs
    data = Path(path).read_bytes()
    assert b"private" not in data and b"identity" not in data
    if format == "npy":
        expected = feature_maps(image, "identity")
        assert (np.load(path) == expected).all() and data[128:] == expected.tobytes()
        return
    pixels = np.array(Image.open(path))
    Image.open(path).verify()
    assert (cv2.imread(path, cv2.IMREAD_COLOR_RGB) == pixels).all()
    assert np.abs(pixels - noise(20, 30, 3).astype(int)).mean() <= (9 if format == "jpg" else 0)
    if format == "webp":
        assert struct.unpack("<I", data[4:8]) == (len(data) - 8,)
    if format == "tiff":
        assert (tifffile.imread(path) == pixels).all()


def test_a_photo_that_is_only_named_like_a_result_is_an_input():
    os.mkdir("in")
    save_image("in/cat.jpg", noise(9, 9, 3))
    save_image("in/cat.jpg.edited.jpg", noise(9, 9, 3))
    for kernel in ("sobel", "green", "green"):
        inputs = [Path(result.input).name for result in apply("in", kernel, output=".")]
        assert inputs == ["cat.jpg", "cat.jpg.edited.jpg"]


def test_results_are_inputs_to_a_second_step(image):
    apply(image, "sobel", output="first")
    assert [result.status for result in apply("first", "green", output="second")] == ["ok"] * 2


def test_a_run_leaves_alone_what_an_equal_run_is_writing(image):
    (path,) = apply(image, "green")[0].outputs
    with writing(path) as file:
        assert resumed(image) == "skipped"
        file.write(b"the other run's")
    assert Path(path).read_bytes() == b"the other run's"
