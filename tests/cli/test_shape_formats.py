"""The table of `shapes` as CSV, Markdown and LaTeX."""

import csv
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from support import save_json

AWKWARD_NAME = "=a|b_<i>%"


def csv_rows(rgbconv, *flags):
    return list(csv.DictReader(rgbconv("shapes", *flags, "--format", "csv").out.splitlines()))


def awkward_network():
    layer = {"type": "conv", "name": AWKWARD_NAME, "filters": 2, "kernel_size": 3}
    return save_json("n.json", {"layers": [layer]})


def test_csv_has_the_published_counts_as_plain_numbers(rgbconv):
    rows = csv_rows(rgbconv, "--network", "vgg16")
    assert sum(int(row["Params"] or 0) for row in rows) == 138_357_544
    assert rows[0]["Output C×H×W"] == "64×224×224"
    assert int(rows[0]["Memory"]) == 64 * 224 * 224 * 4

    # The first layer of AlexNet, as CS231n counts it.
    (row,) = csv_rows(rgbconv, "--input", 227, "--filters", 96, "--kernel-size", 11, "--stride", 4)
    assert (row["Output C×H×W"], row["Params"]) == ("96×55×55", "34944")


def test_several_kernels_or_chains_make_one_table(rgbconv):
    assert [row["Params"] for row in csv_rows(rgbconv, "--filters", "1,8")] == ["28", "224"]
    rows = csv_rows(rgbconv, "-k", "sobel", "-k", "sharpen", "--then", "abs")
    assert [row["Layer"] for row in rows] == ["sobel", "abs", "sharpen", "abs"]


def test_markdown_has_the_cells_of_the_terminal(rgbconv):
    flags = ("shapes", "--network", "vgg16")
    html = MarkdownIt().enable("table").render(rgbconv(*flags, "--format", "md").out)
    rows = [" ".join(re.findall(r">(.+)</td>", row)) for row in html.split("<tr>")[2:]]
    terminal = " ".join(rgbconv(*flags).out.split())
    assert len(rows) > 16 and [row for row in rows if row not in terminal] == []


def test_a_layers_name_stays_text(rgbconv):
    flags = ("--network", awkward_network())
    assert csv_rows(rgbconv, *flags)[0]["Layer"] == f"'{AWKWARD_NAME}"
    html = MarkdownIt().enable("table").render(rgbconv("shapes", *flags, "--format", "md").out)
    assert ">=a|b_&lt;i&gt;%</td>" in html


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_without_packages_and_fits_on_its_pages(rgbconv):
    networks = ("resnet18", "vgg16", awkward_network())
    tables = [rgbconv("shapes", "--network", name, "--format", "tex").out for name in networks]
    document = rf"\documentclass{{article}}\begin{{document}}{''.join(tables)}\end{{document}}"
    Path("table.tex").write_text(document, encoding="ascii")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "table.tex"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout


@pytest.mark.parametrize(
    ("flags", "words"), [("--format png", "md, tex or csv"), ("--format md --json", "--json")]
)
def test_other_formats_are_refused(rgbconv, flags, words):
    outcome = rgbconv("shapes", "--filters", 8, *flags.split())
    assert outcome.status == 2 and words in outcome.err and not outcome.out


def test_neither_the_formula_nor_a_format_loads_numpy():
    program = (
        "import sys; from rgbconv_cli.cli.main import run\n"
        "assert run(['shapes', '--filters', '64']) == 0\n"
        "assert run(['shapes', '--filters', '64', '--format', 'tex']) == 0\n"
        "assert 'numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-X", "utf8", "-c", program], check=True, capture_output=True)
