"""What the page is told about a matrix, a transposed convolution and typed layers."""

import json
import re
from itertools import product

import numpy as np
import pytest
from test_answers import EDITED, WEIGHTS, Page, X, assert_printed, needs_posix, numbers, run_command

from rgbconv_cli.errors import UsageError
from rgbconv_cli.web import answers, pictures
from rgbconv_cli.web.matrix import read_typed_input
from rgbconv_cli.web.state import read_state

from reference import assert_close
from support import save_json

TEXTBOOK = "0 1 2; 3 4 5; 6 7 8"
TRANSPOSED = {"conv_transpose": "true", "stride": "3,2", "padding": "1", "output_padding": "2,1"}
MISFIT = "Conv2d(1,6,5), MaxPool2d(2), Flatten(), Linear(1176, 10)"


def spread_by_loops(x, weights):
    """Add each input times the kernel to the output, with the geometry of TRANSPOSED."""
    _, height, width = x.shape
    _, rows, columns = weights.shape
    uncut = np.zeros(((height - 1) * 3 + rows + 2, (width - 1) * 2 + columns + 1))
    for channel, row, column in np.ndindex(x.shape):
        window = uncut[3 * row : 3 * row + rows, 2 * column : 2 * column + columns]
        window += x[channel, row, column] * weights[channel]
    return uncut[1:-1, 1:-1]


def test_the_page_opens_on_a_matrix_in_whole_numbers():
    answer = Page(TEXTBOOK, kernel=["0 1; 2 3"]).answer()
    assert answer["input_matrix"]["text"] == TEXTBOOK
    assert answer["pictures"]["panes"][1]["numbers"] == [[["19", "25"], ["37", "43"]]]
    (term,) = answer["point"]["sums"][0]["terms"]
    assert term["products"]["texts"] == [["0", "1"], ["6", "12"]]


def test_a_mean_and_a_large_sum_are_whole_too():
    page = Page("1 2 3; 4 5 6; 7 8 9", kernel=["box:3"], padding="valid")
    assert page.answer()["point"]["sums"][0]["value"] == "5"
    answer = page.answer(weights=[["1234567"]])
    assert answer["pictures"]["panes"][1]["numbers"][0][0] == ["1234567", "2469134", "3703701"]


@pytest.mark.parametrize("channels", [1, 2, 3])
@pytest.mark.parametrize("tab", ["result", "channels", "matrix"])
def test_a_matrix_has_no_colours(channels, tab):
    page = Page(str(np.arange(channels * 16).reshape(channels, 4, 4).tolist()))
    for edits in ({}, {"weights": [[["1", "2"]]] * channels}):
        words = json.dumps(page.answer(tab=tab, **edits))
        words = re.sub(r'"(data:[^"]*|\w+":)', "", words)
        assert not re.search(r"\b(red|green|blue|grey|RGB|photo(?!\.))\b", words)


@needs_posix
def test_the_commands_and_downloads_of_an_edited_matrix(rgbconv):
    page = Page(kernel=["[[1,-2]]"])
    state = {"photo": "typed", "matrix": [["-1", "1/4", "nan"], ["16777215", "5", "0.1"]]}
    expected = np.array([[-1.5, np.nan], [16777205, 4.8]])
    commands = page.answer(**state)["commands"]
    for path in (page.download("table", **state), run_command(rgbconv, commands["table"])):
        np.testing.assert_allclose(np.loadtxt(path, delimiter=","), expected, rtol=1e-7)
    np.testing.assert_allclose(np.load(page.download("array", **state))[0], expected, rtol=1e-7)
    assert "table" not in page.answer()["commands"]


@pytest.mark.parametrize("text", [TEXTBOOK, "[[1,2,3,4]]", "[[[1,2]],[[3,nan]]]", "1/3 2; 3 4"])
def test_the_text_of_a_matrix_reads_back(text):
    matrix = read_typed_input(text)["matrix"]
    shown = Page(kernel=["[[1]]"]).answer(photo="typed", matrix=matrix)["input_matrix"]
    assert read_typed_input(shown["text"])["matrix"] == shown["values"] == matrix


@pytest.mark.parametrize("matrix", [[], [[]], [["1"], ["1", "2"]], [["two"]], [["0"] * 4001], "a"])
def test_a_bad_matrix_is_refused(matrix):
    with pytest.raises(UsageError):
        read_state({"matrix": matrix})


def test_the_arithmetic_of_a_transposed_convolution():
    page, expected = Page(), spread_by_loops(X, WEIGHTS)
    last_row, last_column = np.subtract(expected.shape, 1).tolist()
    for at in product((0, 4, last_row), (0, 3, last_column)):
        state = {**EDITED, "controls": TRANSPOSED, "at": at, "tab": "matrix"}
        point = answers.point(page.session, read_state(page.first | state))
        assert_printed(point["sums"][0]["value"], expected[at])
        matrix = point["matrix"]
        totals = numbers(matrix["weights"]["texts"]) @ numbers(matrix["texts"])
        np.testing.assert_allclose(totals, [expected[at] for at in matrix["columns"]], atol=1e-3)


@needs_posix
def test_a_transposed_convolution_is_never_a_preview_and_has_its_command(rgbconv, monkeypatch):
    monkeypatch.setattr(pictures, "PREVIEW_FROM", 1)
    page, expected = Page(kernel=["sharpen"], border="reflect"), spread_by_loops(X, WEIGHTS)
    state = {**EDITED, "controls": page.first["controls"] | TRANSPOSED}
    answer = page.answer(**state, may_preview=True, box=[4, 4])
    assert not answer["pictures"]["is_preview"]
    assert_close(np.load(run_command(rgbconv, answer["commands"]["array"]))[0], expected)
    assert_close(
        np.load(Page(kernel=[page.download("kernel", **state)]).download("array"))[0], expected
    )
    assert page.answer(**state, tab="shapes")["layer"]["output_shape"] == [8, *expected.shape]
    assert len(page.answer(**state, tab="channels")["pictures"]["panes"]) == 4


def test_a_chain_is_followed_through_a_transposed_kernel():
    later = save_json("up.json", {"weights": [[1, 2], [3, 4]], "conv_transpose": True, "stride": 2})
    answer = Page(TEXTBOOK, kernel=["0 1; 2 3"], then=[later]).answer(at=[1, 0])
    assert answer["point"]["later"]["at"] == (2, 0)
    assert answer["point"]["later"]["values"] == ["37"]


def typed_stack(text, size=""):
    return Page().answer(tab="shapes", shows_stack=True, stack=text, stack_input=size)["stack"]


def test_typed_layers_have_the_shapes_of_the_textbook():
    stack = typed_stack(MISFIT, "32x32")
    shapes = [layer["output_shape"] for layer in stack["shapes"]["layers"]]
    assert shapes == [[6, 28, 28], [6, 14, 14], [1176], [10]]
    assert stack["shapes"]["total_params"] == 6 * 25 + 6 + 1176 * 10 + 10
    assert typed_stack("Input((28, 28, 1)), Conv2D(4, 3)")["shapes"]["output_shape"] == [4, 26, 26]


def test_a_layer_that_does_not_fit_is_told_as_in_the_terminal(rgbconv):
    stack = typed_stack(MISFIT, "28x28")
    told = rgbconv("shapes", "--input", "28x28", "--network", MISFIT).err
    assert stack["error"]["problem"] in told
    assert "in_features=864" in stack["error"]["fix"]
    assert stack["shapes"]["layers"][-1]["output_shape"] == [864]


@pytest.mark.parametrize(("text", "size"), [("n.json", ""), ("ReLU()", "in.png"), ("", "")])
def test_typed_layers_cannot_name_a_file(text, size):
    save_json("n.json", {"layers": [{"type": "relu"}]})
    stack = typed_stack(text, size)
    assert stack["error"] and not stack["shapes"]
