"""`--name`."""

import os
from pathlib import Path

import pytest
from PIL import Image

from rgbconv_cli import apply

from support import noise, save_image


@pytest.fixture(autouse=True)
def photos(empty_folder):
    for name in ("a.jpg", "in/a.png", "in/{b}.x.bmp"):
        save_image(name, noise(6, 7, 3))


def files():
    return {
        path.as_posix(): path.read_bytes()
        for path in Path().rglob("*")
        if path.is_file() and path.suffix != ".stamp"
    }


@pytest.mark.parametrize(
    ("source", "options", "expected"),
    [
        ("a.jpg", {"name": "{dir}/{name}", "top": 1}, ["a.jpg"]),
        ("in/a.png", {"name": "{dir}/{label}/{name}"}, ["in/x/a.png", "in/y/a.png"]),
        ("in/{b}.x.bmp", {"name": "{stem}{index:03}.{ext}"}, ["{b}.x000.png", "{b}.x001.png"]),
        ("a.jpg", {"name": "{kernel}-{frame}.{ext}", "format": "npy"}, ["sobel-0.npy"]),
        ("a.jpg", {"name": "{stem}.npy"}, ["a.npy"]),
    ],
)
def test_names(source, options, expected):
    before = files()
    apply(source, "sobel", output="out", **options)
    assert files().keys() - before.keys() == {f"out/{name}" for name in expected}


def test_the_name_decides_the_format():
    apply(["a.jpg", "in/a.png"], "sharpen", name="{name}", quality=50, output="out")
    assert [Image.open(f"out/a.{kind}").format for kind in ("jpg", "png")] == ["JPEG", "PNG"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("a.jpg -k sharpen --name {name} -o .", "overwrite the input"),
        (". -k sharpen --name {name} -o .", "overwrite the input"),
        ("a.jpg in/a.png -k sharpen --name {stem}.png", "{name} or {dir}"),
        ("a.jpg -k sobel --name {name}", "{kernel} or {index}"),
        ("a.jpg -k red -k blue --name {name}", "{kernel} or {index}"),
        ("a.jpg -k red --name ../{name}", "outside"),
        ("a.jpg -k red --name x/../../{name}", "outside"),
        ("a.jpg -k red --name /{name}", "outside"),
        ("a.jpg -k red --name {nam}", "Did you mean name"),
        ("a.jpg -k red --name {name.__class__}", "no field"),
        ("a.jpg -k red --name {index:999999999}.png", "width"),
        ("a.jpg -k red --name {name", "brace"),
        ("a.jpg -k red --name {stem}", ".{ext}"),
        ("in/{b}.x.bmp -k red --name {name}", ".{ext}"),
        ("a.jpg -k red --name {name} --format png", "the format is png"),
        ("a.jpg -k red --name {name} --depth 16", "cannot hold"),
        ("a.jpg -k red --name {name} -o x.png", "names a file"),
    ],
)
def test_refused_before_any_work(rgbconv, arguments, said):
    before = files()
    outcome = rgbconv("apply", *arguments.split())
    assert outcome.status == 2 and said in outcome.err and files() == before


def test_beside_the_inputs_only_a_stamped_file_is_taken_for_a_result(rgbconv):
    arguments = ("apply", ".", "-k", "sharpen", "--name", "{stem}-sharp.png", "-o", ".", "--json")
    for _ in range(2):
        assert os.path.basename(rgbconv(*arguments).record["input"]) == "a.jpg"
    save_image("a-sharp.png", noise(3, 3))
    assert "overwrite the input" in rgbconv(*arguments).err


def test_an_earlier_result_of_another_photo_is_not_overwritten(rgbconv):
    for name in ("shot.png", "shot_2.png"):
        rgbconv(
            "apply", save_image(f"ph/{name}", noise(9, 9)), "-k", "sharpen", "-o", f"out/{name}"
        )
    outcome = rgbconv("apply", "out", "-k", "sharpen", "--name", "{stem}_2.png", "-o", "out")
    assert outcome.status == 2 and "would overwrite" in outcome.err


def test_a_kind_that_cannot_be_written_fails_alone(rgbconv):
    save_image("in/a.jfif", noise(8, 8, 3), format="JPEG")
    outcome = rgbconv("apply", "in", "-k", "sharpen", "--name", "{name}", "-o", "out")
    assert outcome.status == 1 and "x.bmp" in outcome.err and "writes only" in outcome.err
    assert {path.name for path in Path("out").iterdir()} == {"a.jfif", "a.png"}
    assert Path("out/a.jfif").read_bytes().startswith(b"\xff\xd8")


def test_a_template_of_endless_folders(rgbconv):
    name = "x/" * 1200 + "a.png"
    outcome = rgbconv("apply", save_image("a.png", noise(8, 8)), "-k", "sharpen", "--name", name)
    assert outcome.status == 2 and "over the limit" in outcome.err
