"""The kernel and network files of a release open in every later one, and give its numbers."""

import numpy as np
import pytest

from reference import assert_close
from support import RELEASE, ROOT

FILES = sorted((RELEASE / "kernels").iterdir())


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_file_of_the_first_release(maps, path):
    kind = "--network" if "layers:" in path.read_text(encoding="utf-8") else "--kernel"
    size = [] if kind == "--network" else ["--resize", "12x16"]
    result = maps(ROOT / "tests/data/chelsea224.png", kind, path, *size)
    assert_close(result, np.load(RELEASE / "results.npz")[path.name], 1e-4)
