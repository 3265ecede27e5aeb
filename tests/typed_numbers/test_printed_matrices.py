"""Random matrices are printed as other programs print them, and read back whole or damaged."""

import csv
import io
import json
import re
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from rgbconv_cli import UsageError
from rgbconv_cli.typed_numbers import as_matrix, parse_flat_numbers, parse_numbers, read_numbers

quickly = settings(max_examples=60, derandomize=True)


@st.composite
def arrays(draw, axes=(2, 2), shortest=1):
    """Draw whole numbers or decimals of any size. The last axis may be long enough to wrap."""
    outer = draw(st.lists(st.integers(shortest, 4), min_size=axes[0] - 1, max_size=axes[1] - 1))
    shape = (*outer, draw(st.integers(max(shortest, 1), 40 if len(outer) < 2 else 15)))
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    size = draw(st.sampled_from([1e-6, 0.01, 1, 10, 1000, 1e7]))
    if size > 1 and draw(st.booleans()):
        return random.integers(-size, size, shape)
    values = random.normal(size=shape) * size
    if size >= 1 and draw(st.booleans()):
        values = values.round(2)
    return values.astype(draw(st.sampled_from([np.float32, np.float64])))


def assert_read_as(text, expected, digits=7):
    values = parse_numbers(text).multiplied()
    assert np.atleast_2d(values).shape == np.atleast_2d(expected).shape, text
    tolerance = 10.0**-digits * max(np.abs(expected).max(), 1e-3) * 10
    assert_allclose(values.ravel(), expected.ravel(), rtol=0, atol=tolerance)


def cells_of(matrix):
    return matrix.astype(str).tolist()


def as_pytorch(array, ending=", grad_fn=<ConvolutionBackward0>"):
    numbers = np.array2string(
        array, 80, separator=", ", prefix="tensor(", formatter={"float": "{: .4e}".format}
    )
    return f"tensor({numbers}{ending})"


def as_matlab_source(matrix, between_cells=" ", between_rows="; "):
    return f"h = [{between_rows.join(map(between_cells.join, cells_of(matrix)))}];"


def as_matlab_console(array):
    """Print as `format short` does, 80 characters wide. Slices become pages."""
    text = ""
    for index in np.ndindex(array.shape[:-2]):
        page = array[index]
        place = "".join(f",{position + 1}" for position in reversed(index))
        text += f"\nh(:,:{place}) =\n\n" if index else "\nh =\n\n"
        exponent = int(np.floor(np.log10(np.abs(page).max() or 1)))
        if exponent != 0:
            text += f"   1.0e{exponent:+03} *\n\n"
        width = page.shape[1]
        for first in range(0, width, 7):
            last = min(first + 7, width)
            if width > 7 and last - first == 1:
                text += f"  Column {last}\n\n"
            elif width > 7:
                text += f"  Columns {first + 1} through {last}\n\n"
            for row in page[:, first:last] / 10.0**exponent:
                text += "".join(f"{value:10.4f}" for value in row) + "\n"
            text += "\n"
    return text


def as_c(array, is_flat=False):
    sizes = "".join(f"[{size}]" for size in array.shape)
    numbers = np.array2string(
        array.ravel() if is_flat else array,
        separator=", ",
        formatter={"float": "{:.8e}f".format},
    )
    braces = numbers.translate(str.maketrans("[]", "{}"))
    return f"/* The weights. */\nstatic const float k{sizes} = {braces};  // The end.\n"


def as_latex(matrix, point=".", environment="bmatrix"):
    rows = [" & ".join(f"{value:.9f}".replace(".", point) for value in row) for row in matrix]
    body = " \\\\\n".join(rows)
    return f"\\[ K = \\begin{{{environment}}}\n{body}\n\\end{{{environment}}} \\]"


def as_spreadsheet(matrix, separator=",", point=".", quoting=csv.QUOTE_MINIMAL):
    writer = csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting)
    writer.writerows([cell.replace(".", point) for cell in row] for row in cells_of(matrix))
    return text.getvalue()


@settings(max_examples=300, derandomize=True)
@given(arrays(axes=(1, 4)), st.sampled_from([str, repr]))
def test_numpy(array, spell):
    text = spell(array)
    assert_read_as(text, array, digits=6)
    assert parse_numbers(text).values.shape == array.shape
    assert_array_equal(parse_flat_numbers(text), parse_numbers(text).values.ravel())


@quickly
@given(arrays(axes=(1, 4)), st.sampled_from([None, 2]))
def test_json(array, indent):
    values = read_numbers(json.dumps(array.tolist(), indent=indent).encode(), "k.json").values
    assert_array_equal(values, array)
    assert values.shape == array.shape


@quickly
@given(arrays(axes=(1, 4)), st.sampled_from(["", ", device='cuda:0', dtype=torch.float64"]))
def test_pytorch(array, ending):
    assert_read_as(as_pytorch(array, ending), array, digits=4)


def test_pytorch_itself():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    for shape in [(15,), (3, 3), (2, 30), (3, 3, 3), (2, 3, 5, 5)]:
        tensor = torch.randn(shape)
        for printed in (tensor, torch.nn.Parameter(tensor), torch.nn.Parameter(tensor) * 1):
            assert_read_as(str(printed), tensor.numpy(), digits=4)


@quickly
@given(arrays(), st.sampled_from([" ", ", "]), st.sampled_from(["; ", ";\n", "; ...\n    "]))
def test_matlab_source(matrix, between_cells, between_rows):
    assert_read_as(as_matlab_source(matrix, between_cells, between_rows), matrix)


@quickly
@given(arrays(axes=(2, 4), shortest=2))
def test_matlab_console(array):
    assert_read_as(as_matlab_console(array), array, digits=4)


@quickly
@given(arrays(axes=(2, 4)), st.booleans())
def test_c(array, is_flat):
    assert_read_as(as_c(array, is_flat), array)


@quickly
@given(arrays(shortest=2), st.sampled_from([".", ",", "{,}"]), st.integers(1, 300))
def test_latex(matrix, point, divisor):
    text = as_latex(matrix, point, "pmatrix").replace("=", rf"= \frac{{1}}{{{divisor}}}")
    numbers = parse_numbers(text)
    assert numbers.factor == Fraction(1, divisor)
    assert_allclose(numbers.values, matrix.astype(float), atol=1e-9, strict=True)


@settings(max_examples=200, derandomize=True)
@given(
    arrays(shortest=3),
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from([".", ","]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["", "Weights of layer 1\r\n\r\n"]),
)
def test_spreadsheets(matrix, separator, point, quoting, encoding, title):
    text = title + as_spreadsheet(matrix, separator, point, quoting)
    numbers = as_matrix(read_numbers(text.encode(encoding), "k.csv"))
    assert_array_equal(numbers.values, matrix.astype(str).astype(float), strict=True)


WITH_AN_END = [str, repr, as_pytorch, as_matlab_source, as_c, as_latex]


def assert_refused_or_unchanged(damaged, whole):
    expected = as_matrix(parse_numbers(whole)).multiplied()
    with suppress(UsageError):
        assert_array_equal(as_matrix(parse_numbers(damaged)).multiplied(), expected, strict=True)


@settings(max_examples=300, derandomize=True)
@given(arrays(shortest=2), st.sampled_from(WITH_AN_END), st.floats(0, 1))
def test_a_text_that_is_cut_short(matrix, spell, share):
    """A table has no closing bracket, so no reader can see that its last rows are missing."""
    text = spell(matrix)
    assert_refused_or_unchanged(text[: round(len(text) * share)], text)


@settings(max_examples=300, derandomize=True)
@given(
    arrays(shortest=3),
    st.sampled_from([*WITH_AN_END, as_spreadsheet, as_matlab_console]),
    st.sampled_from(["", "...", "x", "#REF!"]),
    st.integers(0, 1000),
)
def test_a_text_that_has_lost_a_number(matrix, spell, replacement, choice):
    text = spell(matrix)
    numbers = list(re.finditer(r"-?\d[\d.]*(?:e[-+]\d+)?f?", text))
    if spell is as_matlab_console:
        numbers = list(re.finditer(r"-?\d\.\d{4}", text))
    elif spell is not as_spreadsheet:
        numbers = [
            number for number in numbers if re.match(r"\s*[,;&\]}\\\s]", text[number.end() :])
        ]
    number = numbers[choice % len(numbers)]
    assert_refused_or_unchanged(text[: number.start()] + replacement + text[number.end() :], text)


@quickly
@given(arrays(axes=(1, 4), shortest=3), st.sampled_from([str, repr, as_pytorch]))
def test_a_printout_that_leaves_numbers_out(array, spell):
    with np.printoptions(threshold=1, edgeitems=1):
        text = spell(array)
    with pytest.raises(UsageError, match="left out"):
        parse_numbers(text)
