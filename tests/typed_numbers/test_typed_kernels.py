"""Kernels as people type and paste them."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rgbconv_cli import UsageError, load_kernel

from graphs import normal
from support import in_new_process, noise, save_image, save_json

SHARPEN = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]])
WIKIPEDIA = r"{\displaystyle {\frac {1}{2}}{\begin{bmatrix}\ \ 0&-2&\ \ 0\\-2&10&-2\\\ \ 0&-2&0"


def saved_by_numpy(**settings):
    np.savetxt(text := io.StringIO(), SHARPEN, **settings)
    return text.getvalue()


SPELLINGS = [
    "0 -1 0; -1 5 -1; 0 -1 0",
    "0,-1,0;-1,5,-1;0,-1,0;",
    "[0 -1 0; -1 5 -1; 0 -1 0]",
    "K = [0, -1, 0\n -1, 5, -1\n 0, -1, 0];",
    "[[0,-1,0],[-1,5,-1],[0,-1,0],]",
    "[0,-1,0],[-1,5,-1],[0,-1,0]",
    "{{0, -1.f, 0}, {-1, 5.0f, -1}, {0, -1, 0}};",
    "np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], dtype=np.float32)",
    "kernel = numpy.array(([0, -2, 0],  # top\n [-2, 10, -2],\n [0, -2, 0]), 'int') / 2.0",
    "(1/2) * np.float32([[0, -2, 0], [-2, 10, -2], [0, -2, 0]])",
    "torch.tensor([[0., -1., 0.], [-1., 5., -1.], [0., -1., 0.]])",
    "3x3: 0,-1,0 -1,5,-1 0,-1,0",
    "3: 0 -1 0 -1 5 -1 0 -1 0",
    "0,-1,0 -1,5,-1 0,-1,0",
    "1/2 * [[0,-2,0],[-2,10,-2],[0,-2,0]]",
    "-1/2 × [0 2 0; 2 -10 2; 0 2 0]",
    "0 -2/2 0; -1 1e1/2 -1; +0 -.1e1 0",
    "\ufeff\n\n0 −1 0\r\n−1 5 − 1\r\n0\xa0−1 0\r\n\r\n",
    "0\t-1\t0\n-1\t5\t-1\n0\t-1\t0\n",
    "\t0\t-1\t0\t\n\t-1\t5,0\t-1\t\n\t0\t-1\t0\t\n\t\t\t\n",
    "0,-1,0,,\n-1,5,-1,,\n0,-1,0,,\n,,,,\n",
    "0;-1;0\n-1;5,00;-1\n0;-1;0",
    '"0","-1","0"\n"-1","5,0","-1"\n"0","-1","0"',
    "0 -1 0;\n-1 5 -1;\n0 -1 0",
    "```python\n[[0, -1, 0],\n [-1, 5, -1],\n [0, -1, 0]]\n```",
    "[ 0 − 1 0 − 1 5 − 1 0 − 1 0 ] " + WIKIPEDIA + r"\end{bmatrix}}}",
    str(SHARPEN),
    str(SHARPEN / 1),
    repr(SHARPEN.astype(np.float32)),
    saved_by_numpy(header="a kernel"),
    saved_by_numpy(delimiter=",", fmt="%d"),
    '{"weights": [[0, -1, 0], [-1, 5, -1], [0, -1, 0]]}',
]


def weights_of(text, name=None):
    if name:
        Path(name).write_bytes(text.encode())
    kernel = load_kernel(name or text)
    return kernel.weights[0, 0] if kernel.per_channel else kernel.weights


@pytest.mark.parametrize("name", [None, "k.txt", "k.csv", "k.json"])
@pytest.mark.parametrize("text", SPELLINGS)
def test_the_sharpening_kernel(text, name):
    assert_allclose(weights_of(text, name), SHARPEN)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.5", [[0.5]]),
        ("[[2]]", [[2]]),
        ("-1 0 1", [[-1, 0, 1]]),
        ("[1 2 1]/4", [[0.25, 0.5, 0.25]]),
        ("1; 2; 1", [[1], [2], [1]]),
        ("[1,2;3,4]", [[1, 2], [3, 4]]),
        ("0,1\n1,0", [[0, 1], [1, 0]]),
        ("[[1,1,1,1]]", [[1, 1, 1, 1]]),
        ("3x2: 1,2,3 4,5,6", [[1, 2, 3], [4, 5, 6]]),
        ("0,25;0,5;0,25\n0;1;0", [[0.25, 0.5, 0.25], [0, 1, 0]]),
    ],
)
def test_other_shapes(text, expected):
    assert weights_of(text).tolist() == expected


@pytest.mark.parametrize("shape", [(3, 3, 3), (2, 3, 2, 2), (3, 1, 30)])
@pytest.mark.parametrize("spell", [str, repr])
def test_what_numpy_prints(shape, spell):
    weights = normal(*shape)
    assert_allclose(weights_of(spell(weights)).reshape(shape), weights, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("0,25;0,5;0,25", "decimal commas"),
        ("0,25 0,5 0,25\n0,25 0,5 0,25", "decimal commas"),
        ("0,25\n0,5\n0,25", "decimal commas"),
        ("0,0625,0,125", "decimal commas"),
        ("1,000;2\n3;4", "decimal commas"),
        ("1\t\t\n\t1\t\n\t\t1", "empty"),
        (",0,1\n0,5,6\n1,7,8", "empty"),
        ("0,1,2\n1,1,1\n1,1,1\n1,1,1", "headings"),
        ("1 2 1; 2 4; 1 2 1", "row 2 has 2 numbers"),
        ("[[1, 2], [3, 4]", "not closed"),
        ("[[1, 2]] + 1", "not a number"),
        ("[[1, 2]] / 0", "divide by 0"),
        ("1 x; 3 4", "'x' is not a number"),
        ("[[1. ... 1.]]", "left out"),
        ("3x3: 1 2 3", "not the size"),
        ("np.ones((5, 5)) / 25", "box:5"),
        ("[[1, __import__('os').getpid()]]", "the typed kernel"),
        ("sharpn.txt", "no such file"),
        ("3x3", "no such file"),
    ],
)
def test_a_refusal_names_the_cause_and_shows_a_valid_kernel(rgbconv, text, said):
    outcome = rgbconv("shapes", "-k", text)
    assert outcome.status == 2 and said in outcome.err
    assert_allclose(weights_of(re.findall(r"'(\[\[.*\]\])'", outcome.err)[-1]), SHARPEN)


@pytest.mark.parametrize(
    ("text", "shapes"),
    [
        ("0 -1 0 -1 5 -1 0 -1 0", [(3, 3), (1, 9)]),
        ("[0, -1, 0, -1, 5, -1, 0, -1, 0]", [(3, 3), (1, 9)]),
        ("1\n2\n3\n4", [(2, 2), (4, 1)]),
        ("3x1: 1,2,1", [(1, 3), (3, 1)]),
    ],
)
def test_bare_numbers_get_both_readings(rgbconv, text, shapes):
    outcome = rgbconv("shapes", "-k", text)
    readings = re.findall(r"'(\[\[.*\]\])'", outcome.err)
    assert outcome.status == 2 and [weights_of(one).shape for one in readings] == shapes


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*'[[]](),,;;  \n\t-/*.:"x#1205', "3x3:", "array("]), max_size=24))
def test_any_text_is_a_kernel_or_a_clear_error(pieces):
    try:
        assert np.isfinite(weights_of("".join(pieces), "k.txt")).all()
    except UsageError as error:
        assert "[[" in str(error)  # noqa: PT017


@pytest.mark.parametrize("word", ["blur", "gauss", "blurr", "smooth", "Gausian_blur"])
def test_a_wish_for_a_blur(rgbconv, word):
    message = rgbconv("shapes", "-k", word).err
    assert "gaussian_blur" in message and not re.search("blue|net|focus", message)


def test_a_file_beats_a_formula_and_the_numbers():
    Path("2").write_text("3")
    save_json("box.json", [[4]])
    assert (weights_of("2").item(), weights_of("box").item()) == (3, 4)


def test_an_array_and_stdin():
    np.save("k.npy", SHARPEN.astype(">i2"))
    assert_allclose(weights_of("k.npy"), SHARPEN)
    done = in_new_process("kernels", "convert", "-", input=b"-1 1\n")
    assert json.loads(done.stdout)["weights"] == [[-1, 1]]
    assert in_new_process("apply", "-", "-k", "-", input=b"1").returncode == 2


def test_a_pasted_kernel_is_shown_and_saved(rgbconv):
    text = "-1 -2 -1; 0 0 0; 1 2 5"
    assert rgbconv("kernels", "show", text, "--json").record["shape"] == [1, 1, 3, 3]
    assert rgbconv("kernels", "convert", text, "--normalize", "-o", "k.yaml").status == 0
    assert_allclose(weights_of("k.yaml"), weights_of(text) / 4)


def test_a_kernel_without_quotes(rgbconv):
    for text in ("0 -1 0", "[[0, -1, 0], [1, 2, 3]]"):
        assert "in quotes" in rgbconv("apply", "a.png", "-k", *text.split()).err


def test_file_names_follow_the_numbers_and_not_their_spelling(rgbconv):
    image = save_image("a.png", noise(5, 5))
    kernels = ["1 2", "[[2, 4]] / 2", "1; 2", "2 1"]
    paths = [rgbconv("apply", image, "-k", k, "--json").record["outputs"][0] for k in kernels]
    assert paths[0] == paths[1] and len(set(paths)) == 3
    assert re.fullmatch(r"a\.png\.kernel-[0-9a-f]{8}\.png", Path(paths[0]).name)


@pytest.mark.parametrize("cell", ["#DIV/0!", "#N/A", "#WERT!", "####"])
def test_a_spreadsheet_error_does_not_drop_its_row(rgbconv, cell):
    Path("k.csv").write_text(f"{cell},1,2\n3,4,5\n6,7,8\n")
    assert "not a number" in rgbconv("kernels", "show", "k.csv").err


@pytest.mark.parametrize(
    "text",
    [
        "Parameter containing:\ntensor([[1., 2.],\n [3., 4.]], requires_grad=True)",
        "tensor([[1., 2.], [3., 4.]], grad_fn=<SelectBackward0>)",
        r"\begin{bmatrix}1&2\\3&4\end{bmatrix}",
        "const float k[2][2] = {{1, 2}, {3, 4}};",
    ],
)
def test_what_other_programs_print(rgbconv, text):
    assert rgbconv("kernels", "show", text, "--json").record["weights"] == [[[[1, 2], [3, 4]]]]


@pytest.mark.parametrize("text", ["1 1; 1 1 / 4", "0,2\n0,6\n0,2", "[0,25;0,5;0,25]"])
def test_two_readings_are_refused(rgbconv, text):
    assert rgbconv("kernels", "show", text).status == 2


def test_a_csv_row_with_semicolons_is_a_row(rgbconv):
    Path("k.csv").write_text("-1;0;0,5\n")
    assert rgbconv("kernels", "show", "k.csv", "--json").record["weights"] == [[[[-1, 0, 0.5]]]]


@pytest.mark.parametrize(
    "text",
    [
        "1/16 [1 2 1 2 4 2 1 2 1]",
        "1/16 1 2 1 2 4 2 1 2 1",
        "1/16 1 2 1; 2 4 2; 1 2 1",
        "1 16 1 2 1 2 4 2 1 2 1",
        "1\n16\n[\n1\n2\n1\n2\n4\n2\n1\n2\n1\n]",
        "−\n1\n16\n[\n" + "".join(f"−\n{number}\n" for number in "121242121") + "]",
    ],
)
def test_the_suggested_kernel_keeps_its_factor(text):
    with pytest.raises(UsageError) as refusal:
        load_kernel(text)
    suggested = re.search("'(.*?)'", refusal.value.fix)[1]
    assert_allclose(load_kernel(suggested).weights[0, 0], np.outer([1, 2, 1], [1, 2, 1]) / 16)


def test_long_texts_are_read_without_backtracking():
    """Each of these would outlast the process's time limit."""
    Path("column.txt").write_text("0.5\n" * 400_001)
    Path("blank.txt").write_text(" " * 2_000_000 + "1 2")
    for kernel, said in [("0.0204," * 49, b"ambiguous"), ("column.txt", b"spans 400001")]:
        assert said in in_new_process("shapes", "-k", kernel).stderr
    assert in_new_process("shapes", "-k", "blank.txt").returncode == 0


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("1" + " 0" * 10, (1, 11)),
        ("1/2 0 0 0 0; 0 0 0 0 0", (2, 5)),
        ("1 1" + " 0" * 8 + " 1", (1, 11)),
    ],
)
def test_what_only_resembles_a_loose_factor(text, shape):
    assert load_kernel(text).weights.shape[2:] == shape


def test_a_stray_sign_does_not_join_two_rows():
    with pytest.raises(UsageError, match="not a number"):
        load_kernel("1 2 -\n3 4 5")
