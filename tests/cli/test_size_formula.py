"""The size formula of `shapes`: published answers, and that what is printed holds."""

import math
import re
from itertools import product

import pytest

from rgbconv_cli.cli.report.size_formula import general_formula, usual_formula
from rgbconv_cli.planning.geometry import Sides, Window

from support import save_json


def evaluated(formula):
    left, right = formula.replace("×", "*").split(" = ")
    return eval(left, {"floor": math.floor, "ceil": math.ceil}), int(right)


@pytest.mark.parametrize(
    ("flags", "formula"),
    [
        # From the notes of CS231n.
        ("--input 227x227 --kernel-size 11 --stride 4", "(227 + 2×0 - 11) / 4 + 1 = 55"),
        ("--input 7x7", "(7 + 2×0 - 3) / 1 + 1 = 5"),
        ("--input 7x7 --stride 2", "(7 + 2×0 - 3) / 2 + 1 = 3"),
        ("--input 5x5 --stride 2 --padding 1", "(5 + 2×1 - 3) / 2 + 1 = 3"),
        ("--input 10x10 --stride 2", "floor((10 + 2×0 - 3) / 2) + 1 = 4"),
        ("--padding 1 --pool max:2", "(224 + 2×0 - 2) / 2 + 1 = 112"),
        # From "Dive into Deep Learning", section 7.3.
        ("--input 8x8 --kernel-size 3,5 --padding 0,1 --stride 3,4", "((8 + 2×1 - 5) / 4) + 1 = 2"),
    ],
)
def test_published_sizes(rgbconv, flags, formula):
    assert formula in rgbconv("shapes", "--filters", 1, *flags.split()).out


@pytest.mark.parametrize("flags", ["--dilation 2", "--kernel-size 2 --padding same"])
def test_the_usual_form_is_left_out_where_it_is_untrue(rgbconv, flags):
    report = rgbconv("shapes", "--filters", 1, *flags.split()).out
    assert "dilation × (kernel - 1)" in report and "2p" not in report


def test_every_formula_gives_the_size_that_it_states():
    ranges = (range(6, 10), (1, 2, 3), (1, 2, 3), (1, 2), (0, 1, 2), (0, 1, 2), (False, True))
    for length, kernel, stride, dilation, before, after, ceil_mode in product(*ranges):
        sides = Sides(before, 0, after, 0)
        axis = Window((kernel, 1), (stride, 1), (dilation, 1), sides, ceil_mode).along(0, length)
        assert evaluated(general_formula(axis)) == (axis.outputs, axis.outputs)
        if dilation == 1 and before == after:
            assert evaluated(usual_formula(axis)) == (axis.outputs, axis.outputs)


def test_a_network_gets_a_formula_for_each_different_window(rgbconv):
    same = {"type": "conv", "filters": 2, "kernel_size": 3, "padding": 1}
    layers = [same, same, {"type": "maxpool", "size": 3, "stride": 2, "ceil_mode": True}]
    network = save_json("n.json", {"layers": layers})
    report = rgbconv("shapes", "--network", network, "--input", "8x8").out
    assert re.findall(r"  (\S*\(8 .*)", report) == [
        "(8 + 2×1 - 3) / 1 + 1 = 8",
        "ceil((8 + 2×0 - 3) / 2) + 1 = 4",
    ]
    assert "conv1 and 1 more" in report


@pytest.mark.parametrize(
    ("flags", "size"),
    [
        # From "Dive into Deep Learning", section 14.10.
        ("--input 2x2 --kernel-size 2", 3),
        ("--input 2x2 --kernel-size 2 --padding 1", 1),
        ("--input 2x2 --kernel-size 2 --stride 2", 4),
        ("--input 5x5 --stride 3 --padding same", 15),
    ],
)
def test_a_transposed_convolution_has_its_own_formula(rgbconv, flags, size):
    report = rgbconv("shapes", "--filters", 1, "--conv-transpose", *flags.split()).out
    (formula,) = re.findall(r"Height +(.*)", report)
    assert evaluated(formula) == (size, size)
