"""`explain` as a worked solution: its sums, `--at all`, Markdown, LaTeX and the notebook."""

import math
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

from rgbconv_cli import explain, feature_maps
from rgbconv_cli.errors import UsageError
from rgbconv_cli.pipeline.run import Run

from reference import plain_conv
from support import PHOTO, noise, save_image, save_json

# The examples of "Dive into Deep Learning", sections 7.2 to 7.5.
X = "0 1 2; 3 4 5; 6 7 8"
K = "0 1; 2 3"
TWO_CHANNELS = "[[[0,1,2],[3,4,5],[6,7,8]], [[1,2,3],[4,5,6],[7,8,9]]]"
TWO_SLICES = "[[[0,1],[2,3]], [[1,2],[3,4]]]"

AWKWARD_LABEL = r"50% <b>a_b</b> $x$ \end{array} *é* [猫](x) #1 & ~^"

FUNCTIONS = {
    "max": lambda *values: max(values),
    "relu": lambda value: max(value, 0),
    "leaky_relu": lambda value, slope: max(value, slope * value),
    "clip": lambda value, low, high: min(max(value, low), high),
    "abs": abs,
    "magnitude": math.hypot,
    "sqrt": math.sqrt,
}


def formulas(markdown):
    return re.findall(r"^- .*: (.*)$", markdown, re.MULTILINE)


def evaluated_sides(formula):
    as_python = formula.replace("×", "*").replace("²", "**2").replace("√", "sqrt")
    return [eval(side, FUNCTIONS) for side in as_python.split(" = ")]


@pytest.mark.parametrize(
    ("arguments", "published"),
    [
        (
            (X, "-k", K, "--at", "all"),
            [
                "0×0 + 1×1 + 3×2 + 4×3 = 19",
                "1×0 + 2×1 + 4×2 + 5×3 = 25",
                "3×0 + 4×1 + 6×2 + 7×3 = 37",
                "4×0 + 5×1 + 7×2 + 8×3 = 43",
            ],
        ),
        ((X, "-k", K, "--padding", 1), ["0×0 + 0×1 + 0×2 + 0×3 = 0"]),
        (
            (X, "-k", K, "--padding", 1, "--stride", "3,2", "--at", "all"),
            ["0×0 + 0×1 + 1×2 + 2×3 = 8", "0×0 + 6×1 + 0×2 + 0×3 = 6"],
        ),
        (
            (TWO_CHANNELS, "-k", TWO_SLICES, "--at", "all"),
            ["(0×0 + 1×1 + 3×2 + 4×3) + (1×1 + 2×2 + 4×3 + 5×4) = 19 + 37 = 56", "= 120"],
        ),
        (
            (X, "--pool", "max:2:1", "--at", "all"),
            ["max(0, 1, 3, 4) = 4", "max(1, 2, 4, 5) = 5", "max(4, 5, 7, 8) = 8"],
        ),
        ((X, "--pool", "avg:2:1"), ["(0 + 1 + 3 + 4) / 4 = 8 / 4 = 2"]),
    ],
)
def test_published_examples(rgbconv, arguments, published):
    for format in ((), ("--format", "md")):
        report = rgbconv("explain", *arguments, *format).out
        assert [line for line in published if line not in report] == []


def test_the_factor_the_bias_and_negative_numbers_are_written_apart(rgbconv):
    flags = ("-k", "[1 -2; 2 3]/16", "--padding", "valid", "--bias", -2, "--activation", "relu")
    report = rgbconv("explain", "-1 1; 3 4", *flags, "--format", "md").out
    assert formulas(report) == [
        "(-1)×1 + 1×(-2) + 3×2 + 4×3 = 15",
        "1/16 × 15 = 0.9375",
        "0.9375 - 2 = -1.0625",
        "relu(-1.0625) = max(0, -1.0625) = 0",
    ]


@pytest.mark.parametrize(
    ("matrix", "kernel", "formula"),
    [
        ("1234567 2; 0 0", "10 1; 0 0", "1234567×10 + 2×1 + 0×0 + 0×0 = 12345672"),
        ("0.1 0.2; 0.3 0", "1 1; -1 0", "0.1×1 + 0.2×1 + 0.3×(-1) + 0×0 = 0"),
        ("1 2; 3 4", "0.1 0.7; 1.5 0", "1×0.1 + 2×0.7 + 3×1.5 + 4×0 = 6"),
    ],
)
def test_numbers_are_written_as_they_were_typed(matrix, kernel, formula):
    assert formulas(explain(matrix, kernel, padding="valid", format="md").text) == [formula]


@pytest.mark.parametrize("seed", range(40))
def test_every_printed_equation_holds(seed):
    random = np.random.default_rng(seed)
    channels = random.integers(1, 7)
    x = random.integers(-9, 10, (channels, 6, 6))
    weights = random.integers(-3, 4, (2, channels, *random.integers(1, 4, 2)))
    steps = ["relu", "abs", "max:2:1", "avg:2:1", "magnitude", "clip:0:6", "1 -1", "leaky_relu:0.5"]
    options = {
        "kernel": weights / random.choice([1, 1, 4, 9]),
        "bias": random.integers(-2, 3, 2).tolist(),
        "padding": int(random.integers(2)),
        "border": str(random.choice(["zeros", "reflect"])),
        "flip": bool(seed % 2),
        "then": random.choice(steps, random.integers(4)).tolist() or None,
    }
    if not options["then"]:
        options["activation"] = random.choice(["relu", "abs"])
    if not options["padding"]:
        del options["border"]
    expected = feature_maps(x, **options)
    solution = explain(x, at="all", format="md", **options)
    np.testing.assert_allclose(solution.values, expected, atol=1e-4)
    single = explain(x, at=solution[-1].at, format="md", **options)
    assert len(formulas(solution.text)) >= expected.size
    for formula in formulas(solution.text) + formulas(single.text):
        *sides, last = evaluated_sides(formula)
        assert sides == pytest.approx([last] * len(sides), abs=5e-3, rel=1e-3), formula
    last_values = [evaluated_sides(formula)[-1] for formula in formulas(solution.text)]
    assert last_values[-expected.size :] == pytest.approx(expected.ravel(), abs=1e-3, rel=1e-4)


def test_a_volume_with_two_filters_and_biases(rgbconv):
    random = np.random.default_rng(0)
    x, weights = random.integers(0, 3, (3, 7, 7)), random.integers(-1, 2, (2, 3, 3, 3))
    flags = (str(x.tolist()), "-k", str(weights.tolist()), "--stride", 2, "--bias", "1,0")
    expected = plain_conv(x, weights)[:, ::2, ::2] + np.reshape([1, 0], (2, 1, 1))
    records = rgbconv("explain", *flags, "--at", "all", "--json").records
    assert [(record["filter"], *record["at"]) for record in records] == list(np.ndindex(2, 3, 3))
    assert [record["value"] for record in records] == expected.ravel().tolist()
    assert records[-1] == rgbconv("explain", *flags, "--filter", 1, "--at", 2, "--json").record
    assert len(rgbconv("explain", *flags, "--at", "all", "--filter", 1, "--json").records) == 9
    for at in ("all", "1,1"):
        report = rgbconv("explain", *flags, "--at", at).out
        assert max(map(len, report.splitlines())) <= 80
        assert not re.search(r"\d\.\d|Share", report)


def test_one_value_is_followed_through_a_whole_chain():
    text = explain(X, K, then=["1 -1", "max:2:1"], padding="full", at=(1, 1), format="md").text
    assert "0×0 + 1×1 + 3×2 + 4×3 = 19" in formulas(text)
    assert formulas(text)[-1].startswith("max(")
    assert "First, kernel 1" in text and "of the result of kernel 1" in text


def test_a_matrix_is_not_called_grey(rgbconv):
    for flags in (("-k", K), ("-k", K, "--then", K), ("--pool", "max:2"), ("-k", K, "--json")):
        outcome = rgbconv("explain", X, *flags)
        assert outcome.status == 0 and "grey" not in outcome.out and not outcome.err


def test_all_outputs_take_no_more_passes_than_a_few(monkeypatch):
    passes = []
    results_of = Run.results_of
    monkeypatch.setattr(
        Run, "results_of", lambda run, names: passes.append(names) or results_of(run, names)
    )
    counts = []
    for channels, size in ((1, 4), (4, 16)):
        passes.clear()
        x = np.ones((channels, size, size), np.float32)
        solution = explain(x, "box:3", then=["box:3", "max:2"], at="all")
        assert len(solution) == channels * size * size // 4
        counts.append(len(passes))
    assert counts[0] == counts[1]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--at all", "--at 0,0"),
        ("--at all --resize 16x16", "--filter 0"),
        ("--at all -o a.png", "as text"),
        ("--format csv", "md, tex"),
        ("--format png", "needs a file"),
        ("--format md -o a.tex", "disagree"),
        ("--format md --json", "both would be printed"),
        ("-o a.csv", ".md or .tex"),
    ],
)
def test_refusals_name_the_fix(rgbconv, flags, words):
    outcome = rgbconv("explain", PHOTO, "-k", "sharpen", *flags.split())
    assert outcome.status == 2 and words in outcome.err
    assert not list(Path().iterdir())


def test_256_outputs_are_the_most():
    assert len(explain(np.ones((1, 16, 16), np.float32), "identity", at="all")) == 256
    with pytest.raises(UsageError, match="up to 256"):
        explain(np.ones((1, 1, 257), np.float32), "identity", at="all")


@pytest.mark.parametrize("format", ["md", "tex"])
def test_a_file_and_stdout_get_the_same_text(rgbconv, format):
    flags = ("explain", X, "-k", K)
    assert f"a.{format}" in rgbconv(*flags, "-o", f"a.{format}").out
    text = Path(f"a.{format}").read_text(encoding="utf-8")
    assert rgbconv(*flags, "--format", format).out == text
    assert rgbconv(*flags, "--format", format, "-o", "-").out == text
    assert explain(X, K, format=format).text == text


def labelled_explanation(**options):
    kernel = {"weights": np.ones((2, 3, 5, 5)), "labels": [AWKWARD_LABEL, "b"]}
    image = save_image("_a_.png", noise(8, 8, 3))
    return explain(image, save_json("k.json", kernel), then="box:3", **options)


def test_users_text_stays_text_in_markdown_and_html():
    explanation = labelled_explanation(format="md")
    for html in (MarkdownIt().render(explanation.text), explanation._repr_html_()):
        assert "&lt;b&gt;a_b&lt;/b&gt;" in html and "*é* [猫](x)" in html and "_a_.png" in html


def test_a_notebook_shows_the_patch_the_weights_and_the_products():
    html = explain(X, K)._repr_html_()
    tables = re.findall(r"<table.*?</table>", html)[:3]
    cells = [re.findall(r">(\d+)</td>", table) for table in tables]
    assert cells == [["0", "1", "3", "4"], ["0", "1", "2", "3"], ["0", "1", "6", "12"]]
    assert "= 43" in explain(X, K, at="all")._repr_html_()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_without_packages_and_stays_in_the_margins():
    steps = ["leaky_relu", "avg:2", "magnitude", "max:2"]
    texts = [
        labelled_explanation(format="tex").text,
        labelled_explanation(format="tex", at="all").text,
        explain(PHOTO, "gaussian:2", then=steps, format="tex").text,
        explain(np.float32([[[1e-9, np.nan], [np.inf, 1e30]]]), K, format="tex").text,
    ]
    document = rf"\documentclass{{article}}\begin{{document}}{''.join(texts)}\end{{document}}"
    Path("sheet.tex").write_text(document, encoding="ascii")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "sheet.tex"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout
