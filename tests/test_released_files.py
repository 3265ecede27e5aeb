"""The kernel and network files of a release open in every later one, and give its numbers."""

import numpy as np
import pytest

from reference import assert_close
from support import RELEASES, ROOT

FILES = [path for release in RELEASES for path in sorted(release.glob("kernels/*"))]


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parents[1].name} {path.name}")
def test_a_file_of_a_release(maps, path):
    kind = "--network" if "layers:" in path.read_text(encoding="utf-8") else "--kernel"
    size = [] if kind == "--network" else ["--resize", "12x16"]
    result = maps(ROOT / "tests/data/chelsea224.png", kind, path, *size)
    assert_close(result, np.load(path.parents[1] / "results.npz")[path.name], 1e-4)
