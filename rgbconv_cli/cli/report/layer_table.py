"""The table of each layer's difference, for `compare` and `diagnose`."""

from collections.abc import Sequence
from typing import NamedTuple

from rgbconv_cli.cli.report.console import Console
from rgbconv_cli.cli.report.tables import filled_table
from rgbconv_cli.words import printable

_SMALLEST_SHOWN_ERROR = 0.0001


class LayerRow(NamedTuple):
    """One row of the table. A figure that is None stays blank."""

    name: str
    max_abs_diff: float | None
    error: float | None  # As a share of the layer's values.
    verdict: str
    cosine: float | None = None
    sqnr_db: float | None = None
    counterpart: str = ""  # What the other side calls this layer.


def print_layer_table(console: Console, rows: Sequence[LayerRow]) -> None:
    """Print a row for each layer. A column that no row fills is left out."""
    columns = {
        "Layer": [printable(row.name) for row in rows],
        "Against": [printable(row.counterpart) for row in rows],
        "Max diff": [_figure(row.max_abs_diff, ".2g") for row in rows],
        "Error": [_percent(row.error) for row in rows],
        "Cosine": [_figure(row.cosine, ".4f") for row in rows],
        "SQNR dB": [_figure(row.sqnr_db, ".1f") for row in rows],
        " ": [row.verdict for row in rows],
    }
    console.print(filled_table(columns, text=("Layer", "Against", " ")))
    console.print()


def _figure(number: float | None, format: str) -> str:
    return "" if number is None else f"{number:{format}}"


def _percent(share: float | None) -> str:
    if share is not None and share < _SMALLEST_SHOWN_ERROR:
        return f"<{_SMALLEST_SHOWN_ERROR:.2%}"
    return _figure(share, ".2%")
