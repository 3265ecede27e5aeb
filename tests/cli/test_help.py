"""The short help, the full help, and the examples in them."""

import os
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rgbconv_cli.options import commands
from rgbconv_cli.spelling import flag

from support import in_new_process

OPTIONS_OF = {
    "apply": commands.APPLY,
    "shapes": commands.SHAPES,
    "explain": commands.EXPLAIN,
    "compare": commands.COMPARE,
    "diagnose": commands.DIAGNOSE,
    "stats": commands.STATS,
    "view": commands.VIEW,
    "kernels import": commands.GEOMETRY,
}


@pytest.fixture
def help_of(rgbconv):
    """Returns a help without its colours, which typer turns on in some CI systems."""

    def call(command, which="--help"):
        outcome = rgbconv(*command.split(), which)
        assert outcome.status == 0
        return re.sub(r"\x1b\[[\d;]*m", "", outcome.out)

    return call


def listed_flags(text):
    return set(re.findall(r"^[│|] (--[\w-]+)", text, re.MULTILINE))


@pytest.mark.parametrize(
    "command", ["", *OPTIONS_OF, "kernels list", "kernels show", "kernels convert"]
)
def test_help_fits_a_screen_and_has_examples(help_of, command):
    text = help_of(command)
    assert "Examples" in text and "…" not in text
    assert len(text.splitlines()) <= 46 and max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("command", OPTIONS_OF)
def test_the_short_help_leads_to_the_full_one(help_of, command):
    short, full = help_of(command), help_of(command, "--help-all")
    assert short.split()[-1] == "--help-all" and help_of(command, "-h") == short
    assert set(map(flag, OPTIONS_OF[command])) <= listed_flags(full) and "…" not in full
    named_at_the_end = set(re.findall(r"--[\w-]+", short.splitlines()[-2]))
    assert named_at_the_end and named_at_the_end <= listed_flags(full) - listed_flags(short)


def test_the_help_of_apply_names_frame(help_of):
    assert "--frame" in help_of("apply")


@pytest.mark.parametrize("command", ["", "apply", "shapes"])
def test_the_examples_run(rgbconv, help_of, command):
    Path("photos").mkdir()
    pixels = np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8)
    for path in ("photo.jpg", "photos/photo.jpg"):
        Image.fromarray(pixels).save(path)
    Path("table.csv").write_text("3,0,1\n1,5,8\n2,7,2\n")
    Path("volume.txt").write_text(str(np.ones((3, 7, 7), int).tolist()))
    Path("filters.txt").write_text(str(np.ones((2, 3, 3, 3), int).tolist()))
    examples = re.findall(r"^ rgbconv (.*)", help_of(command, "--help-all"), re.MULTILINE)
    assert len(examples) >= 4
    for example in examples:
        outcome = rgbconv(*shlex.split(example))
        assert outcome.status == 0, (example, outcome.err)


def test_a_flag_outside_the_short_help_is_suggested_and_completed(rgbconv):
    outcome = rgbconv("apply", "photo.jpg", "--dilaton", "2")
    assert "--dilation" in re.sub(r"\x1b\[[\d;]*m", "", outcome.err)
    words = {
        "_RGBCONV_COMPLETE": "complete_bash",
        "COMP_WORDS": "rgbconv apply --dil",
        "COMP_CWORD": "2",
    }
    assert in_new_process(env=os.environ | words, text=True).stdout.split() == ["--dilation"]
