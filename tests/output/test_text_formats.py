"""Values as CSV, plain text, Markdown and LaTeX."""

import csv
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image

from rgbconv_cli import apply, feature_maps
from rgbconv_cli.engine import maps as engine_maps
from rgbconv_cli.output import text

from support import noise, save_image, save_json

LABELS = ["=1+1,=2;@3\t-4\n+5", r'<b>*a*|[b](c)_ \input{x} 50% $&#^~"é猫']


def labelled_kernel():
    return save_json("k.json", {"weights": np.ones((2, 3, 1, 1)), "labels": LABELS})


def test_every_float32_reads_back_and_is_as_short_as_numpys():
    bits = np.random.default_rng(0).integers(0, 2**32, 50_000, np.uint32)
    values = np.append(bits.view(np.float32), np.float32([np.inf, -np.inf, 0.1, 1e-45, 1e-3]))
    (numbers,) = text.spell_rows(values[np.newaxis])
    assert np.array_equal(np.float64(numbers).astype(np.float32), values, equal_nan=True)
    is_usual = (abs(values) > 1e-30) & (abs(values) < 1000)
    for number, value in zip(np.array(numbers)[is_usual], values[is_usual], strict=True):
        assert len(repr(float(number))) <= len(repr(float(str(value))))


@pytest.mark.parametrize(("format", "delimiter"), [("csv", ","), ("txt", None)])
@pytest.mark.parametrize("kernel", ["green", "edges", "sharpen"])
@pytest.mark.parametrize("piece", [50, 1 << 15])
def test_numpy_reads_the_same_values(rgbconv, maps, monkeypatch, format, delimiter, kernel, piece):
    save_image("in.png", noise(23, 17, 3))
    monkeypatch.setattr(engine_maps, "_PIECE_VALUES", piece * 2)
    monkeypatch.setattr(text, "_VALUES_SPELLED_AT_ONCE", piece)
    expected = maps("in.png", "-k", kernel)
    assert rgbconv("apply", "in.png", "-k", kernel, "-o", f"r.{format}").status == 0
    found = np.loadtxt(f"r.{format}", np.float32, delimiter=delimiter, encoding="utf-8")
    np.testing.assert_allclose(found.reshape(expected.shape), expected, rtol=0, atol=1e-6)
    read_back = feature_maps(f"r.{format}", [[1]])  # Several maps come back as channels.
    np.testing.assert_allclose(read_back, expected, rtol=0, atol=1e-6)


def test_a_vector_is_one_column(rgbconv, maps):
    save_image("in.png", noise(32, 32, 3))
    flags = ["in.png", "--network", "resnet18"]
    printed = rgbconv("apply", *flags, "--format", "csv", "-o", "-").out
    assert np.array_equal(np.loadtxt(printed.splitlines(), np.float32), maps(*flags))


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_label_becomes_a_formula(rgbconv, delimiter):
    save_image("in.png", noise(2, 2, 3))
    rgbconv("apply", "in.png", "-k", labelled_kernel(), "-o", "r.csv")
    lines = Path("r.csv").read_text("utf-8").splitlines()
    headings = [row for row in csv.reader(lines, delimiter=delimiter) if row and row[0][0] == "#"]
    assert list(map(len, headings)) == [1, 1]
    assert np.loadtxt(lines, delimiter=",").shape == (4, 2)


def test_markdown_has_tables_and_labels_as_text(rgbconv):
    rgbconv("apply", "[[[1,2]],[[3,4]],[[5,6]]]", "-k", labelled_kernel(), "-o", "r.md")
    tokens = MarkdownIt().enable("table").parse(Path("r.md").read_text("utf-8"))
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "strong_open", "strong_close"}
    words = [child.content for child in inline if child.content]
    assert words[1:] == ["9", "12", f"map 1: {LABELS[1]}", "9", "12"]
    assert sum(token.type == "table_open" for token in tokens) == 2


@pytest.mark.parametrize("width", [3, 12])
def test_latex_reads_back(rgbconv, width):
    values = np.float32(np.arange(2 * width).reshape(2, width) * -1e-6)
    printed = rgbconv("apply", str(values.tolist()), "-k", "[[1]]", "--format", "tex").out
    assert np.array_equal(feature_maps(printed, [[1]])[0], values)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_latex_compiles_with_any_label(rgbconv):
    save_image("in.png", noise(2, 12, 3))
    rgbconv("apply", "in.png", "-k", labelled_kernel(), "-o", "wide.tex")
    rgbconv("apply", "1 nan; 1e-9 -2", "-k", "[[1]]", "-o", "small.tex")
    document = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    Path("sheet.tex").write_text(document + r"\input{wide}\input{small}\end{document}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "sheet"], capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout


def test_frames_follow_each_other(rgbconv):
    first, second = (Image.fromarray(np.full((1, 2), level, np.uint8)) for level in (3, 4))
    first.save("in.tif", save_all=True, append_images=[second])
    rgbconv("apply", "in.tif", "-k", "[[2]]", "--values", "raw", "-o", "r.csv")
    assert Path("r.csv").read_text() == "# frame 0\n6,6\n\n# frame 1\n8,8\n"


def test_a_batch_resumes_and_spares_edited_files(rgbconv):
    for name in "ab":
        save_image(f"in/{name}.png", noise(4, 4, 3))
    command = ["apply", "in", "-k", "green", "--format", "csv", "--skip-existing", "--json"]
    (path, _) = (record["outputs"][0] for record in rgbconv(*command).records)
    assert "rgbconv" not in Path(path).read_text()
    assert [record["status"] for record in rgbconv(*command).records] == ["skipped"] * 2
    Path(path).write_text("my own notes")
    assert (rgbconv(*command).status, Path(path).read_text()) == (2, "my own notes")


def test_text_may_go_to_a_terminal(rgbconv, monkeypatch):
    save_image("in.png", [[255, 0]])
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert rgbconv("apply", "in.png", "-k", "[[1]]", "--format", "txt", "-o", "-").out == "1 0\n"


def test_memory_does_not_follow_the_size_of_the_text(monkeypatch):
    monkeypatch.setattr(engine_maps, "_PIECE_VALUES", 4000)
    monkeypatch.setattr(text, "_VALUES_SPELLED_AT_ONCE", 2000)
    image = noise(3, 300, 300)
    apply(image[:, :9], "sobel", output="r.csv", jobs=1)  # This does the imports.
    tracemalloc.start()
    try:
        apply(image, "sobel", output="r.csv", jobs=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < Path("r.csv").stat().st_size / 2
