"""The example notebook runs."""

import json

import pytest

from support import ROOT

pytest.importorskip("torch")


def test_every_cell_runs_and_its_last_value_can_be_shown():
    notebook = json.loads((ROOT / "examples/pytorch.ipynb").read_text(encoding="utf-8"))
    cells = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    names, shown = {}, []
    for cell in cells:
        # The notebook runs in its own folder, and the test in an empty one.
        statements, _, last = cell.replace("../samples", f"{ROOT.as_posix()}/samples").rpartition(
            "\n"
        )
        exec(statements, names)
        value = eval(last, names)
        shown.append(value._repr_html_() if hasattr(value, "_repr_html_") else repr(value))
    assert len(shown) == 5 and "<table" in shown[0] and "<img" in "".join(shown)
