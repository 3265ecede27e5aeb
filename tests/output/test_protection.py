"""rgbconv replaces only what it made."""

import io
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rgbconv_cli import UsageError, apply, compare, stats

from support import noise, save_image

FORMATS = ["png", "jpg", "webp", "gif", "tiff", "npy"]


@pytest.fixture(autouse=True)
def photos(empty_folder):
    for seed, name in enumerate(["photos/a.jpg", "photos/a.png", "cardA/1.jpg", "cardB/1.jpg"]):
        save_image(name, noise(20, 30, 3, seed=seed))


def files():
    return {path.as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def result_of_a(format="png", **options):
    (result,) = apply("photos/a.jpg", "green", format=format, **options)
    return Path(result.outputs[0])


@pytest.mark.parametrize("resuming", [[], ["--skip-existing"]])
@pytest.mark.parametrize(
    "arguments",
    [
        "photos/a.jpg -k sharpen --name {stem}.png -o photos",
        "cardA -k sharpen --name {name} -o cardB",
        "photos/a.png cardA/1.jpg -k sharpen --name {name} -o cardB",
        "cardA/1.jpg -k sobel --top 1 --name {name} -o cardB",
    ],
)
def test_a_photo_at_a_results_path_stops_the_run_before_any_work(rgbconv, arguments, resuming):
    before = files()
    outcome = rgbconv("apply", *arguments.split(), *resuming)
    assert outcome.status == 2 and "--overwrite" in outcome.err and files() == before


def test_a_damaged_photo_is_still_the_users(rgbconv):
    Path("cardB/1.jpg").write_bytes(Path("cardB/1.jpg").read_bytes()[:700])
    before = files()
    outcome = rgbconv("apply", "cardA", "-k", "sharpen", "--name", "{name}", "-o", "cardB")
    assert outcome.status == 2 and files() == before


def save_again(path):
    if path.suffix == ".npy":
        np.save(path, np.load(path) + 1)  # The length stays the same.
    else:
        Image.open(io.BytesIO(path.read_bytes())).convert("RGB").rotate(180).save(path)


def add_to_its_end(path):
    path.write_bytes(path.read_bytes() + b"a remark")


def write_notes(path):
    path.write_text("my notes")


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("edit", [save_again, add_to_its_end, write_notes])
def test_an_edited_result_is_kept(format, edit):
    edit(result_of_a(format))
    before = files()
    for options in ({}, {"skip_existing": True}):
        with pytest.raises(UsageError, match="overwrite=True"):
            result_of_a(format, **options)
    assert files() == before


def test_an_edit_that_keeps_the_stamp_and_the_length():
    path = result_of_a("tiff")
    data = bytearray(path.read_bytes())
    data[-200] ^= 1  # One pixel.
    path.write_bytes(data)
    with pytest.raises(UsageError, match="changed since"):
        result_of_a("tiff")


@pytest.mark.parametrize("format", FORMATS)
def test_its_own_results_are_replaced_even_after_a_move(format):
    first = result_of_a(format).read_bytes()
    shutil.copytree("rgbconv-out", "copy", copy_function=shutil.copyfile)
    assert result_of_a(format, output="copy", stride=2).read_bytes() != first


def test_results_of_the_last_release_are_replaced():
    picture, array = result_of_a("tiff"), result_of_a("npy")
    picture.write_bytes(picture.read_bytes()[:-32])  # Its stamps had one checksum, not three.
    array.write_bytes(array.read_bytes().replace(b"}  ", b"}\t ", 1))
    shutil.rmtree(array.parent / ".rgbconv")
    assert [result_of_a("tiff"), result_of_a("npy")] == [picture, array]
    assert b"\t" not in array.read_bytes()[:128]


def test_overwrite_replaces_a_stranger_but_never_an_input(rgbconv):
    before = files()
    common = ("-k", "sharpen", "--name", "{name}", "--overwrite", "-o")
    assert rgbconv("apply", "cardA", *common, "cardA").status == 2 and files() == before
    assert rgbconv("apply", "cardA", *common, "cardB").status == 0
    assert {name for name in before if files()[name] != before[name]} == {"cardB/1.jpg"}


def test_the_one_file_that_is_named_is_replaced():
    assert apply("cardA/1.jpg", "sharpen", output="cardB/1.jpg")[0].status == "ok"


def test_compare_follows_the_same_rule():
    (path,) = compare("photos/a.jpg", "red", output="out").outputs
    compare("photos/a.jpg", "red", output="out")
    save_again(Path(path))
    with pytest.raises(UsageError, match="overwrite=True"):
        compare("photos/a.jpg", "red", output="out")
    compare("photos/a.jpg", "red", output="out", overwrite=True)


def test_a_name_that_depends_on_the_images_channels_is_checked_too():
    np.save("five.npy", np.zeros((5, 8, 8), np.float32))
    Path("join.json").write_text(
        '{"layers": ["abs", {"type": "concat", "from": ["input", "abs1"]}]}'
    )
    last = Path(apply("five.npy", network="join.json", input_layout="chw")[0].outputs[-1])
    write_notes(last)
    (result,) = apply("five.npy", network="join.json", input_layout="chw")
    assert result.status == "error" and last.read_text() == "my notes"


@pytest.mark.parametrize("format", ["jpg", "npy"])
def test_a_batch_range_knows_its_results_beside_the_inputs(format):
    options = {"name": "{dir}/{stem}_e." + format, "output": ".", "skip_existing": True}
    options |= {"range": "batch"} if format == "jpg" else {}
    runs = [apply(["cardA", "cardB"], "sobel_x", **options) for _ in range(2)]
    assert [[result.status for result in run] for run in runs] == [["ok"] * 2, ["skipped"] * 2]


def test_an_array_is_written_exactly_as_numpy_writes_it():
    path, expected = result_of_a("npy"), io.BytesIO()
    np.save(expected, np.load(path))
    assert path.read_bytes() == expected.getvalue()


def test_a_named_array_leaves_nothing_beside_it_unless_it_is_to_be_resumed():
    apply("photos/a.jpg", "green", output="one/a.npy")
    assert os.listdir("one") == ["a.npy"]
    runs = [apply("photos/a.jpg", "green", output="one/a.npy", skip_existing=True) for _ in "12"]
    assert [run[0].status for run in runs] == ["ok", "skipped"]


@pytest.mark.parametrize("given", [".", "**/*", "*/*/*", "*"])
def test_a_search_leaves_the_default_folder_alone(given):
    save_image("photos/deep/b.png", noise(8, 8, 3))
    before = stats(given, recursive=True, jobs=1)
    apply("photos", "edges")
    shutil.copytree("rgbconv-out", "photos/rgbconv-out")
    assert stats(given, recursive=True, jobs=1) == before


@pytest.mark.parametrize("given", ["rgbconv-out", "**/rgbconv-out/**/*.png", "rgbconv-out/*"])
def test_the_default_folder_is_searched_where_it_is_named(given):
    path = result_of_a()
    assert [Path(record.input) for record in stats(given, recursive=True)[:-1]] == [path]


@pytest.mark.parametrize("name", ["answer.svg", "answer.pdf", "a.npz", "a.mem", "out.v2"])
def test_an_extension_that_is_no_format(rgbconv, name):
    arguments = ("apply", "photos/a.jpg", "-k", "green", "-o")
    outcome = rgbconv(*arguments, name)
    assert outcome.status == 2 and ".png" in outcome.err and not os.path.exists(name)
    assert rgbconv(*arguments, name + "/").status == 0
    assert rgbconv(*arguments, name).status == 0 and os.path.isdir(name)
