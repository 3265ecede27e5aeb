"""What results are called, and that none lands on an input or on another."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

import rgbconv_cli

from support import noise, save_image, save_json

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs any bytes in a name")


def images(*names):
    for seed, name in enumerate(names):
        save_image(name, noise(6, 7, 3, seed=seed), format="png")


def files(folder="."):
    return {
        path.as_posix(): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() and path.suffix != ".stamp"
    }


def bank(*labels, name="bank"):
    weights = np.ones((len(labels), 3, 1, 1))
    return save_json("bank.json", {"weights": weights, "labels": labels, "name": name})


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], "rgbconv-out/trip/cat.jpg.green.png"),
        (["-o", "out", "--format", "npy"], "out/trip/cat.jpg.green.npy"),
        (["-o", "out", "--base", "trip"], "out/cat.jpg.green.png"),
        (["-o", "out.png/"], "out.png/trip/cat.jpg.green.png"),
        (["-o", "new/one.PNG"], "new/one.PNG"),
    ],
)
def test_names(rgbconv, flags, expected):
    images("trip/cat.jpg")
    record = rgbconv("apply", "trip/cat.jpg", "-k", "green", "--json", *flags).record
    assert list(map(Path, record["outputs"])) == [Path(expected)]
    assert files().keys() == {"trip/cat.jpg", expected}


def test_maps_sort_by_index():
    images("a.png")
    (result,) = rgbconv_cli.apply("a.png", bank(*["same"] * 11), output="out")
    names = [f"a.png.bank.{index:02}-same.png" for index in range(11)]
    assert [Path(path).name for path in result.outputs] == sorted(os.listdir("out")) == names


def test_a_loop_and_a_batch_agree(rgbconv):
    names = ["in/a.png", "in/a.jpg", "in/sub/a.png"]
    images(*names)
    rgbconv("apply", "in", "-r", "-k", "green", "-o", "out")
    batch = files("out")
    os.rename("out", "batch")
    for name in names:
        rgbconv("apply", os.path.abspath(name), "-k", "green", "-o", "out", "-q")
    assert files("out") == batch and len(set(batch.values())) == 3


@posix_only
def test_an_outside_input_is_mirrored_by_its_absolute_path(tmp_path, monkeypatch):
    images("a.png")
    os.mkdir("here")
    monkeypatch.chdir("here")
    rgbconv_cli.apply("../a.png", "green", output="out")
    assert files().keys() == {f"out{tmp_path}/a.png.green.png"}


@posix_only
def test_the_current_folder_may_be_spelled_through_a_link(tmp_path, monkeypatch):
    images("real/a.png")
    os.symlink("real", "link")
    monkeypatch.chdir("link")
    monkeypatch.setenv("PWD", str(tmp_path / "link"))
    (result,) = rgbconv_cli.apply(tmp_path / "link/a.png", "green", output="out")
    assert result.outputs == ("out/a.png.green.png",)


@linux_only
def test_odd_names_work_and_are_shown_harmlessly(rgbconv):
    names = ["[red]a[.png", "\x1b[2J\n.png", os.fsdecode(b"\xff\xfe.png"), "-k.png", "猫 %s{0}.png"]
    images(*names)
    outcome = rgbconv("apply", "-k", "green", "-o", "out", "--json", "--", *names)
    assert {record["input"] for record in outcome.records} == set(names)
    assert files("out").keys() == {f"out/{name}.green.png" for name in names}
    shown = ["[red]a[.png", r"\x1b[2J\n.png", r"\udcff\udcfe.png", "-k.png", "猫 %s{0}.png"]
    listing = rgbconv("apply", "-k", "green", "--", *names).out
    for name, expected in zip(names, shown, strict=True):
        assert expected in listing
        assert expected in rgbconv("apply", "-k", "green", "--", name).out
        assert expected in rgbconv("apply", "-k", "green", "--", f"{name}.gone").err


@linux_only
@pytest.mark.parametrize("start", ["x" * 250, "猫" * 83, "\udcff" * 250, "x" * 238], ids=len)
def test_long_names_stay_apart_and_are_known_again(start):
    images(f"{start}1.png", f"{start}2.png")
    first = rgbconv_cli.apply(".", "green", output=".")
    assert len(files()) == 4 and all(result.outputs[0].endswith(".green.png") for result in first)
    again = rgbconv_cli.apply(".", "green", output=".", skip_existing=True)
    assert [result.status for result in again] == ["skipped"] * 2


def test_labels_cannot_leave_the_folder():
    images("a.png")
    kernel = bank("../../up", "/root", "a\\b:c", "..", "\0\n", "é" * 150, name="../../name")
    (result,) = rgbconv_cli.apply("a.png", kernel, output="deep/out")
    assert result.status == "ok" and len(os.listdir("deep/out")) == 6
    assert {Path(path).parent for path in files()} == {Path(), Path("deep/out")}
    assert sorted(os.listdir()) == ["a.png", "bank.json", "deep"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.png -k green -o a.png", "would overwrite the input"),
        ("a.png -k green -o in/../a.png", "would overwrite the input"),
        ("a.png a.png.green.png -k green -o .", "would overwrite the input"),
        ("a.png in/b.png -k green -o one.png", "several inputs"),
        ("a.png -k green -k red -o one.png", "several kernels"),
        ("a.png -k green -k twin.json", "its own `name`"),
        ("a.png a.png.x -k green -k dotted.json", "the same file"),
        ("stdin - -k green", "the same file"),
        ("a.png -k green -o a.png/out", "cannot write"),
        ("a.png -k green --base missing", "no such folder"),
    ],
)
def test_clashes_are_refused_before_any_work(rgbconv, arguments, message):
    images("a.png", "a.png.green.png", "a.png.x", "in/b.png", "stdin")
    save_json("twin.json", {"weights": [[1]], "name": "GREEN"})
    save_json("dotted.json", {"weights": [[1]], "name": "x.green"})
    before = files()
    outcome = rgbconv("apply", *arguments.split())
    assert outcome.status == 2 and message in outcome.err
    assert files() == before


@posix_only
def test_a_mirrored_path_cannot_meet_a_relative_one(rgbconv, tmp_path, monkeypatch):
    outside = str(tmp_path / "a.png")
    images(outside, f"here{outside}")
    monkeypatch.chdir("here")
    outcome = rgbconv("apply", outside, outside[1:], "-k", "green")
    assert outcome.status == 2 and "--base" in outcome.err


@posix_only
@pytest.mark.parametrize("arguments", ["link.png -o a.png.green.png", "a.png link.png -o here"])
def test_links_do_not_hide_an_input(rgbconv, arguments):
    images("a.png", "a.png.green.png")
    os.symlink("a.png.green.png", "link.png")
    os.symlink(".", "here")
    outcome = rgbconv("apply", *arguments.split(), "-k", "green")
    assert outcome.status == 2 and "would overwrite the input" in outcome.err


@posix_only
@pytest.mark.parametrize("target", ["a.png", "b.png", "b.png.green.png"])
@pytest.mark.parametrize("given", ["a.png b.png", "."])
def test_a_result_that_links_to_an_input_or_another_result_is_refused(rgbconv, given, target):
    images("a.png", "b.png")
    os.symlink(target, "a.png.green.png")
    before = files()
    outcome = rgbconv("apply", *given.split(), "-k", "green", "-o", ".")
    assert outcome.status == 2 and files() == before


@pytest.mark.parametrize("pair", [("a.png", "A.png"), ("é.png", "e\u0301.png")])
@pytest.mark.parametrize("ignores_case", [False, True])
def test_names_that_the_output_disk_takes_for_one(rgbconv, monkeypatch, pair, ignores_case):
    images(*(f"in/{name}" for name in pair))
    if len(os.listdir("in")) == 1:
        pytest.skip("this disk cannot hold both inputs")
    exists = os.path.exists
    if exists("IN") and not ignores_case:
        pytest.skip("this disk does ignore case")
    if ignores_case:
        monkeypatch.setattr(os.path, "exists", lambda path: exists(path) or exists(path.lower()))
    outcome = rgbconv("apply", "in", "-k", "green", "-o", "out")
    assert (outcome.status, len(files("out"))) == ((2, 0) if ignores_case else (0, 2))
    assert ("would write to the same file" in outcome.err) == ignores_case
