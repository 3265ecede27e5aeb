"""Comparing what `explain` says with what `apply` writes."""

import numpy as np
import pytest


def explanations_checked_against_apply(rgbconv, maps, arguments, inner_place, tolerance):
    """Explain the first value, the last one, and the one at a (map, row, column) between them.

    Returns the command and the record for each.
    """
    result = maps(*arguments)
    explanations = []
    for index, row, column in [(0, 0, 0), inner_place, np.array(result.shape) - 1]:
        command = ("explain", *arguments, "--filter", index, "--at", f"{row},{column}")
        record = rgbconv(*command, "--json").record
        written = result[index, row, column]
        assert record["value"] == pytest.approx(written, abs=tolerance), (command, written, record)
        explanations.append((command, record))
    return explanations
