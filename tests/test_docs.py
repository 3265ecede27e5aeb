"""The manual's examples run, and it matches the program."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rgbconv_cli.kernels.library import built_in
from rgbconv_cli.networks.schema import json_schema
from rgbconv_cli.options.output import COLORMAPS
from rgbconv_cli.options.request import OPTIONS
from rgbconv_cli.spelling import flag

from support import RELEASES, ROOT, SAMPLES

PAGES = {
    path.name: path
    for path in (ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md")))
}
MANUAL = "".join(path.read_text(encoding="utf-8") for path in PAGES.values())
BLOCK = re.compile(r"(?:`([\w.]+)`:\n+)?^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


# A program that follows a released manual keeps working.
RELEASED = {
    f"{release.name} {path.name}": path
    for release in RELEASES
    for path in sorted(release.glob("manual/*.md"))
}


def blocks(page):
    return BLOCK.findall((PAGES | RELEASED)[page].read_text(encoding="utf-8"))


# The batch recipes need a messy folder, and have tests of their own.
RUNNABLE = [
    page
    for page in PAGES | RELEASED
    if page != "batches.md" and any(kind in ("sh", "python") for _, kind, _ in blocks(page))
]


@pytest.mark.skipif(os.name != "posix", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize("page", RUNNABLE)
def test_examples_run_and_print_what_they_show(page):
    if page == "pytorch.md":
        pytest.importorskip("torch")
    shutil.copytree(SAMPLES, "samples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    printed = ""
    for name, kind, text in blocks(page):
        if kind in ("yaml", "json") and name:
            Path(name).write_text(text, encoding="utf-8")
        elif kind in ("sh", "python"):
            program = ["sh", "-ec"] if kind == "sh" else [sys.executable, "-c"]
            done = subprocess.run(
                [*program, text],
                capture_output=True,
                encoding="utf-8",
                env=os.environ | {"PATH": path},
            )
            assert done.returncode == 0, f"{text}\n{done.stderr}"
            printed = done.stdout
        elif kind == "text":
            # A later release may print more in between.
            for part in text.splitlines() if page in RELEASED else [text]:
                assert " ".join(part.split()) in " ".join(printed.split())


def test_flags_colour_maps_and_built_in_names_are_documented():
    names = [*map(flag, OPTIONS), *COLORMAPS, *built_in()]
    assert [name for name in names if not re.search(f"`{name}[` ]", MANUAL)] == []


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", PAGES[page].read_text(encoding="utf-8"))
    for name, anchor in links:
        target = PAGES[page].parent / (name or page)
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_schema_is_current():
    assert json.loads((ROOT / "docs/rgbconv.schema.json").read_text()) == json_schema()
