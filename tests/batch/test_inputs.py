"""Which files a batch reads."""

import io
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import rgbconv_cli

from support import in_new_process, noise, read_pixels, save_image

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")


def images(*names):
    for seed, name in enumerate(names):
        save_image(name, noise(6, 7, 3, seed=seed), format="png")


def inputs_of(*given, **options):
    results = rgbconv_cli.apply(given, "green", **options)
    assert [result.error for result in results if result.status != "ok"] == []
    return [result.input.replace(os.sep, "/") for result in results]


def test_a_messy_folder(rgbconv):
    images("in/b.PNG", "in/a.JpEg", "in/bare", "in/.hidden.png", "in/._b.png", "in/sub/c.png")
    Path("in/notes.txt").write_text("text")
    Path("in/README").write_text("text")
    assert inputs_of("in") == ["in/a.JpEg", "in/b.PNG", "in/bare"]
    outcome = rgbconv("apply", "in", "-k", "green")
    assert outcome.status == 0
    assert outcome.out.endswith("3 done, 0 skipped, 0 failed; 4 other files passed over\n")


def test_recursive_mirrors_the_tree():
    images("in/z.png", "in/a/b/c.png", "in/dir.png/d.png", "in/.git/e.png")
    assert inputs_of("in", recursive=True) == ["in/z.png", "in/a/b/c.png", "in/dir.png/d.png"]
    assert Path("rgbconv-out/in/a/b/c.png.green.png").is_file()


def test_a_named_file_is_read_whatever_its_name():
    images(".hidden.png", "data.bin", "a[1].png", "a1.png")
    assert inputs_of(".hidden.png", "data.bin", "a[1].png") == [
        ".hidden.png",
        "data.bin",
        "a[1].png",
    ]


def test_overlapping_inputs_count_once(rgbconv):
    images("in/a.png")
    Path("in/notes.txt").write_text("text")
    given = ["in", "i*", "./in/a.png", "in/../in/a.png", "in/**", os.path.abspath("in")]
    outcome = rgbconv("apply", *given, "-k", "green")
    assert (outcome.status, outcome.err) == (0, "")
    assert outcome.out.endswith("1 done, 0 skipped, 0 failed; 1 other file passed over\n")


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("in/*.png", "a"),
        ("in/?.*", "ab"),
        ("in/*/*.png", "cd"),
        ("in/[x]", "d"),
        ("in/**", "abcdef"),
        ("in/**/", "abcdef"),
        ("**/*.jpg", "b"),
        ("in/**/*.png", "acdef"),
        ("i*/**/e.png", "e"),
        ("in/**/raw/*.png", "ce"),
        ("in/**/raw", "ce"),
        ("**/raw/**/*.png", "cef"),
        ("*/**/*.png", "acdef"),
    ],
)
def test_globs(pattern, expected):
    images("in/a.png", "in/b.jpg", "in/raw/c.png", "in/x/d.png", "in/x/raw/e.png")
    images("in/x/raw/y/z/f.png", "rgbconv-out/raw/old.png")
    assert "".join(sorted(Path(path).stem for path in inputs_of(pattern))) == expected


def test_what_follows_two_stars_does_not_match_what_precedes_them():
    images("in/a.png", "in/in/b.png")
    assert inputs_of("in/**/in/*.png") == ["in/in/b.png"]


@pytest.mark.parametrize(
    ("given", "message"),
    [("in", "--recursive"), ("empty", "found no image"), ("*.gif", "pattern"), ("x", "no such")],
)
def test_finding_nothing_is_an_error(rgbconv, given, message):
    images("in/sub/a.png")
    os.mkdir("empty")
    outcome = rgbconv("apply", given, "-k", "green")
    assert outcome.status == 1 and message in outcome.err
    assert not Path("rgbconv-out").exists()


@pytest.mark.parametrize(
    ("listed", "flags"),
    [
        (b"a b.png\n\n*.png\nin", []),
        (b"\xef\xbb\xbfa b.png\r\n*.png\r\nin\r\n", []),
        (b"a b.png\0*.png\0in\0", ["--null"]),
    ],
)
def test_files_from_takes_names_as_they_are(rgbconv, listed, flags):
    images("a b.png", "other.png", "in/c.png")
    Path("list").write_bytes(listed)
    outcome = rgbconv("apply", "--files-from", "list", *flags, "-k", "green", "--json")
    assert {Path(record["input"]).name: record["status"] for record in outcome.records} == {
        "a b.png": "ok",
        "*.png": "error",
        "c.png": "ok",
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no input"),
        (["--files-from", "list"], "--null"),
        (["--files-from", "missing"], "cannot read"),
        (["a.png", "--null"], "--files-from"),
        (["-", "--files-from", "-"], "stdin"),
    ],
)
def test_bad_lists_are_refused(rgbconv, arguments, message):
    Path("list").write_bytes(b"a.png\0")
    outcome = rgbconv("apply", *arguments, "-k", "green")
    assert outcome.status == 2 and message in outcome.err


def test_stdin_to_stdout(rgbconv):
    images("a.png")
    rgbconv("apply", "a.png", "-k", "green", "-q", "-o", "expected.png")
    done = in_new_process("apply", "-", "-k", "green", "-o", "-", input=Path("a.png").read_bytes())
    assert done.returncode == 0 and b"green" in done.stderr
    assert np.array_equal(read_pixels(io.BytesIO(done.stdout)), read_pixels("expected.png"))


def test_stdin_among_files_serves_every_kernel():
    images("a.png")
    data = Path("a.png").read_bytes()
    assert in_new_process("apply", "a.png", "-", "-kred", "-kblue", input=data).returncode == 0
    for kernel in ("red", "blue"):
        piped, read = (Path(f"rgbconv-out/{stem}.{kernel}.png") for stem in ("stdin", "a.png"))
        assert piped.read_bytes() == read.read_bytes()


@posix_only
@pytest.mark.parametrize("given", ["in", "in/**/*.png"])
def test_link_loops_end_and_pipes_are_passed_over(given):
    images("in/z/a.png", "elsewhere/b.png")
    os.symlink("..", "in/z/up")
    os.symlink("z", "in/alias")
    os.symlink("../elsewhere", "in/more")
    os.mkfifo("in/pipe.png")
    assert inputs_of(given, recursive=True) == ["in/z/a.png", "in/more/b.png"]


@posix_only
def test_broken_links_are_failures():
    images("in/a.png")
    os.symlink("gone.png", "in/b.png")
    os.symlink("c.png", "in/c.png")
    assert [result.status for result in rgbconv_cli.apply("in", "green")] == ["ok", *["error"] * 2]


def test_a_folder_that_cannot_be_listed_is_a_failure(rgbconv, monkeypatch):
    images("in/a.png", "in/locked/b.png")
    scandir = os.scandir

    def guarded(path):  # Permissions would not stop root.
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", guarded)
        outcome = rgbconv("apply", "in", "-r", "-k", "green")
    assert outcome.status == 1 and "locked: cannot list it: Permission denied" in outcome.err
    assert "1 done" in outcome.out


@pytest.mark.parametrize("given", ["in", "in/*", "in/**"])
def test_the_output_folder_is_not_read(given):
    images("in/a.png", "in/out/old.png", "in/outer/b.png")
    assert inputs_of(given, recursive=True, output="in/out") == ["in/a.png", "in/outer/b.png"]


@posix_only
def test_the_output_folder_is_not_read_through_a_link():
    images("in/a.png", "out/old.png")
    os.symlink("../out", "in/results")
    assert inputs_of("in", recursive=True, output="out") == ["in/a.png"]


@pytest.mark.parametrize(
    "options", [{"output": "."}, {"output": "in"}, {"output": "in", "base": "in"}]
)
def test_a_rerun_beside_the_inputs_leaves_results_alone(options):
    images("in/a.png", "in/sub/b.png")
    shutil.copy("in/a.png", "in/a.copy.png")
    rgbconv_cli.apply("in", ["sobel", "green"], recursive=True, **options)
    assert inputs_of("in", recursive=True, **options) == [
        "in/a.copy.png",
        "in/a.png",
        "in/sub/b.png",
    ]


def test_a_long_batch_writes_the_same_whether_or_not_its_ranges_are_told(rgbconv):
    for number in range(21):
        save_image(f"many/{number}.png", noise(6, 7, 3) // (number + 1))
    told = rgbconv("apply", "many", "-k", "sharpen", "-o", "told", "--json").records
    assert rgbconv("apply", "many", "-k", "sharpen", "-o", "untold").status == 0
    assert [len(record["maps"]) for record in told] == [3] * 21
    for (path,) in (record["outputs"] for record in told):
        assert Path(path).read_bytes() == Path(f"un{path}").read_bytes()
