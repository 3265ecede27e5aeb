"""Each form of typed numbers gives the matrix that it means, or a refusal with the cause."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rgbconv_cli import UsageError, load_kernel
from rgbconv_cli.errors import LimitError
from rgbconv_cli.typed_numbers import (
    as_matrix,
    looks_like_numbers,
    parse_flat_numbers,
    parse_numbers,
    tokens,
)

from support import in_new_process

SHARPEN = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]])
SOBEL = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
BLUR = np.outer([1, 2, 1], [1, 2, 1]) / 16
SOBEL_LIST = str(SOBEL.tolist())
SOBEL_LATEX = r"\begin{bmatrix}-1&0&+1\\-2&0&+2\\-1&0&+1\end{bmatrix}"
BLUR_LATEX = r"\begin{bmatrix}1&2&1\\2&4&2\\1&2&1\end{bmatrix}"
FIFTEEN = np.linspace(0.101234567, 0.98765432, 15)


def matrix_of(text, file_name=""):
    return as_matrix(parse_numbers(text, file_name)).multiplied()


@pytest.mark.parametrize(
    "source",
    [
        "np.array([[-1,0,1]]*3)",
        "np.array([[1,1,1]]*3)/9",
        "np.array([1/5]*5)",
        "np.array(2*[[1, 2, 3]])",
        "np.array([[1, 2, 3]])*3",
        "np.array([[1, 2, 3]]*2*2)",
        "np.array([[1/9]*3]*3)",
        "[[1/9]*3]*3",
        "np.array(((1, 2),)*3)",
        "np.array([[1, 2, 3], [4, 5, 6]]).T",
        "np.array([1, 2, 3]).T",
        "np.array([[1, 2], [3, 4]]).astype(np.float32).transpose() / 2**3",
        "-np.array([1, 2, 3, 4, 5, 6], np.int8).reshape(-1, 2) * 0.5",
        "np.array([1, 2, 3,\n 4, 5, 6])",
        "np.array([[np.float32(0.5), -np.float64(2)], [1e-3, 0x10]])",
        "np.array([np.array([1, 2])/2, np.array([3, 4])/4])",
        "[[(1/9), (2/9)], [(-1), (0)]]",
        "((0,25),(0,5))",
    ],
)
def test_python_means_what_it_means_to_python(source):
    expected = np.atleast_2d(eval(source, {"np": np}))
    assert_allclose(load_kernel(source).weights[0, 0], expected, rtol=1e-6)
    assert matrix_of(source).shape == expected.shape


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (repr(FIFTEEN), [FIFTEEN]),
        (str(FIFTEEN), [FIFTEEN]),
        (str(np.arange(100, 136) * 10**3)[:-8] + "]", [np.arange(100, 135) * 10**3]),
        (r"\begin{bmatrix}0{,}1&0,2&0{,}1\\1&-2,5&1\end{bmatrix}", [[0.1, 0.2, 0.1], [1, -2.5, 1]]),
        (r"\displaystyle\frac{1}{16}\displaystyle" + BLUR_LATEX, BLUR),
        (r"$$K = \tfrac1{16} \cdot \left[\begin{array}{ccc}1&2&1\\[2pt]2&4&2\\1&2&1\\"
         r"\end{array}\right]$$", BLUR),
        (r"{1 \over 16}" + BLUR_LATEX + ".", BLUR),
        (r"\begin{pmatrix}1\frac{1}{2}&-1\frac12&\frac{-1}{4}\end{pmatrix}", [[1.5, -1.5, -0.25]]),
        (r"\mathbf{G}_x = " + SOBEL_LATEX, SOBEL),
        (r"{\displaystyle \mathbf {G} _{x}={" + SOBEL_LATEX + "}}", SOBEL),
        ("(1/16)*([1 2 1\n2 4 2\n1 2 1])", BLUR),
        ("(1/16)*1 2 1; 2 4 2; 1 2 1", BLUR),
        ("(1/4 * [1 2 1; 2 4 2; 1 2 1]) / 4", BLUR),
        ("h = [0 -1 0; -1 5 -1; 0 -1 0]; % sharpen", SHARPEN),
        ("h = [0 -1 0; ...\n -1 5 -1; % the middle\n 0 -1 0];", SHARPEN),
        ("[1 2 1; 2 4 2; 1 2 1]./16", BLUR),
        ("0.0625 .* [1 2 1; 2 4 2; 1 2 1]", BLUR),
        ("[-1 -2 -1; 0 0 0; 1 2 1]'", SOBEL),
        ("[1 2 1]'", [[1], [2], [1]]),
        ("h = single([-1 0 1; -2 0 2; -1 0 1]);", SOBEL),
        ("float k[3][3] = {0,-1,0,-1,5,-1,0,-1,0};", SHARPEN),
        ("static const int k[][3] = {-1, 0, 1, /* top */ -2, 0, 2,\n -1, 0, 1}; // Sobel", SOBEL),
        ("float k[9] = {\n -1, 0, 1,\n -2, 0, 2,\n -1, 0, 1\n};", SOBEL),
        ("int[][] k = new int[][] {{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}};", SOBEL),
        ("cv::Mat k = (cv::Mat_<float>(3,3) << -1, 0, 1, -2, 0, 2, -1, 0, 1);", SOBEL),
        (f"const k = {SOBEL_LIST};", SOBEL),
        (f"const k: number[][] = {SOBEL_LIST};", SOBEL),
        (f"let k: [[i32; 3]; 3] = {SOBEL_LIST};", SOBEL),
        (f"Out[3]: {SOBEL!r}", SOBEL),
        (f"k =\n {SOBEL!r}", SOBEL),
        (f"Out[3]:\n{SOBEL!r}", SOBEL),
        (f"import numpy as np\n\nκ = np.array({SOBEL_LIST})  # é", SOBEL),
        (f"np.array({SOBEL_LIST}).astype(np.float32)", SOBEL),
        (f"np.array({SOBEL.T.tolist()}).T", SOBEL),
        (f"tf.Tensor(\n{SOBEL}, shape=(3, 3), dtype=int32)", SOBEL),
        ("Sobel 3x3,,\n-1,0,1\n-2,0,2\n-1,0,1\n", SOBEL),
        ("Table 1\n,,\nleft,middle,right\n-1,0,1\n-2,0,2\n-1,0,1\n", SOBEL),
        ("-1,0,1\n\n-2,0,2\n-1,0,1\n", SOBEL),
        ("-1,0,1\n\n-2,0,2\n\n-1,0,1\n", SOBEL),
        (",,,\n,-1,0,1\n,-2,0,2\n,-1,0,1\n", SOBEL),
        (r"-1 0 1\n-2 0 2\n-1 0 1", SOBEL),
        ("-1 0 1 | -2 0 2 | -1 0 1", SOBEL),
        ('"1,200.5",2\n3,4', [[1200.5, 2], [3, 4]]),
        ("1.200,5;2\n3;4", [[1200.5, 2], [3, 4]]),
        ("1\xa0200,5\t2\n3\t4", [[1200.5, 2], [3, 4]]),
        ("\uff3b\uff11\uff0c\uff12\uff3d", [[1, 2]]),  # Full-width characters.
        ("1.5e-310 1 2", [[0, 1, 2]]),
        ("[1,2;3,4;5,6]", [[1, 2], [3, 4], [5, 6]]),
        ("1 / 4, 1 / 2, 1 / 4", [[0.25, 0.5, 0.25]]),
    ],
)  # fmt: skip
def test_a_text_is_read_as_an_argument_and_as_a_file(text, expected):
    Path("k.txt").write_text(text, encoding="utf-8")
    for source in (text, "k.txt"):
        weights = load_kernel(source).weights[0, 0]
        assert weights.shape == np.shape(expected)
        assert_allclose(weights, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("-1,-2,-1\n,,\n1,2,1", "row 2, cell 1: a cell is empty"),
        ("-1,0,\n-2,0,\n-1,0,", "row 1, cell 3: a cell is empty"),
        ("1;2;1\n2;4;2\n;;", "row 3, cell 1: a cell is empty"),
        ("\t\t\n\t1\t\n\t\t", "row 1, cell 1: a cell is empty"),
        ("1,2,3\n4,,6", "row 2, cell 2: a cell is empty"),
        ("[1,,3]", "line 1, column 4: a cell is empty"),
        (r"\begin{bmatrix}1&&3\end{bmatrix}", "line 1, column 18: a cell is empty"),
        ("1 4 6 4 1 / 16", "column 11: the / is ambiguous"),
        ("1 4 6 4 1/16", "ambiguous"),
        ("1/16 1 4 6 4 1", "ambiguous"),
        ("1 2 1 / 2 4 2 / 1 2 1", "ambiguous"),
        ("1,2,1/2,4,2/1,2,1", "ambiguous"),
        ("[1 2 1 / 2 4 2 / 1 2 1]", "ambiguous"),
        ("[-0,5;1,5;-0,5]", "decimal commas"),
        ("-0,5\n1,5\n-0,5", "decimal commas"),
        ("[0,5\n1,0\n0,5]", "decimal commas"),
        ("1,2\n-2,4\n1,2", "decimal commas"),
        ("0,5", "decimal commas"),
        ("0,5;1.000\n1;2", "thousands"),
        ("1 000 2", "starts with 0"),
        ("[1/5]*5", "repeat"),
        ("[[-1,0,1]]*3", "repeat"),
        ("1 2\n3 4\n\n5 6\n7 8", "slices"),
        ("[[1 2 1\n2 4 2\n1 2 1]]", "ambiguous"),
        ("[[1 2; 3 4], [5 6; 7 8]]", "ambiguous"),
        ("1 2\n3 x", "line 2, column 3: 'x' is not a number"),
        ("x 1\n2 3", "line 1, column 1: 'x' is not a number"),
        ("1;2\n3;4x", "row 2, cell 2: '4x' is not a number"),
        ("0.25\t(1.5)", "row 1, cell 2: '(1.5)' is not a number"),
        ("(1)\t(2)\n(3)\t(4)", "'(1)' is not a number"),
        ("2/9,2/9,abc\n1,2,3\n4,5,6", "'abc' is not a number"),
        ("1\n2\n\n3\n4\n\n5\n6", "slices"),
        ("[1]*10**9", "nothing is evaluated"),
        (str(FIFTEEN).replace("\n ", "\n")[:-1] + " 0.1 0.2 0.3]", "wrapped"),
        ("NA,NA\n1,2\n3,4", "'NA' is not a number"),
        ("Gaussian, times 1/16\n1,2,1\n2,4,2\n1,2,1", "'Gaussian' is not a number"),
        ("25% 50% 25%", "'25%' is not a number"),
        ("[[1, 2]] // 2", "only a number"),
        ("[1 2]; h = h / 3", "'h' is not a number"),
        ("[1-2 3]", "'1-2' is not a number"),
        ("[1 2 3)", "column 1: the bracket [ is not closed"),
        ("[1 2]]", "column 6: the closing bracket"),
        ("float k[3][3] = {1, 2, 3};", "3×3 is not the size of 3 numbers"),
        ("float k[2][3] = {{1, 2}, {3, 4}, {5, 6}};", "declared as 2×3"),
        ("np.array([[1, 2]]) // 2", "nothing is evaluated"),
        ("np.array([[1, 2]]) % 2", "nothing is evaluated"),
        ("np.array([[1, 2]]) + 1", "nothing is evaluated"),
        ("np.array([[1, 2]])[::-1]", "nothing is evaluated"),
        ("np.array([[3 - 1], [2 - 1]])", "nothing is evaluated"),
        ("np.flip(np.array([[1, 2]]))", "nothing is evaluated"),
        ("np.array([[1, 2]]).cumsum()", "cumsum"),
        ("np.array([[0.5, 1]], dtype=int)", "int cannot hold 0.5"),
        ("np.array([[-1, 1]]).astype('uint8')", "uint8 cannot hold -1"),
        ("np.array([[1, 2]], dtype=bool)", "not a known type"),
        ("k = np.array([[1, 2]])\nk /= 3", "line 2, column 1: a second statement"),
        ("torch.Tensor(3)", "nothing is evaluated"),
        (SOBEL_LATEX + r"*\mathbf{A}", "'A' is not a number"),
        (SOBEL_LATEX + SOBEL_LATEX, "second matrix"),
        (r"\frac{1}{\sqrt{2}}" + SOBEL_LATEX, "not a number"),
        (r"\begin{bmatrix}10^{-3}&1\end{bmatrix}", "'^' is not a number"),
        (r"\begin{bmatrix}1&\cdots&1\end{bmatrix}", "left out"),
        ("[1 2] * 1e999999999", "too large"),
    ],
)
def test_a_refusal_names_the_cause(text, said):
    with pytest.raises(UsageError) as refusal:
        matrix_of(text)
    assert said in refusal.value.problem


@pytest.mark.parametrize("flags", [("-k", "5"), ("-k", "sharpen", "--then", "64")])
def test_a_whole_number_may_be_a_size_or_a_weight(rgbconv, flags):
    outcome = rgbconv("shapes", "--input", "32x32x3", *flags)
    assert outcome.status == 2 and "a size or a weight" in outcome.err
    assert f"[[{flags[-1]}]]" in outcome.err


@pytest.mark.parametrize(("text", "weight"), [("[[5]]", 5), ("1", 1), ("-2", -2), ("5.0", 5)])
def test_other_single_numbers_are_weights(text, weight):
    assert load_kernel(text).weights[0, 0].tolist() == [[weight]]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("0 -1 0; -1 5 -1; 0 -1 0", "kernel-c24ac5f2"),
        ("[1 2 1]/3", "kernel-0cf50852"),
        ("0.1 * np.array([[1, 2], [3, 4]]) / 7", "kernel-8aa3be75"),
        ("1/9 1/7 -1/3", "kernel-b5211c3a"),
    ],
)
def test_a_typed_kernel_keeps_its_released_name(text, name):
    assert load_kernel(text).name == name


@pytest.mark.parametrize("text", ["1 nan 1", "[1 1e39 1]", "np.array([1, -np.inf, 1])"])
def test_a_kernel_must_be_finite(text):
    with pytest.raises(UsageError, match=r"weights\[0\]\[1\].*finite"):
        load_kernel(text)


@pytest.mark.parametrize(
    ("text", "factor"),
    [
        ("[1 2 1]/16", Fraction(1, 16)),
        ("0.1 * [1 2 1] / 3", Fraction(1, 30)),
        ("-[1 2 1]*2/9", Fraction(-2, 9)),
        ("1/3 * np.array([1, 2, 1]) / 2**4", Fraction(1, 48)),
        (r"-\frac{1}{9}\begin{bmatrix}1&2&1\end{bmatrix}", Fraction(-1, 9)),
        ("h =\n\n   1.0e-03 *\n\n    1.0000    2.0000    1.0000\n", Fraction(1, 1000)),
    ],
)
def test_the_factor_is_exact_and_stays_apart(text, factor):
    numbers = parse_numbers(text)
    assert (numbers.values.ravel().tolist(), numbers.factor) == ([1, 2, 1], factor)


@pytest.mark.parametrize(
    ("text", "shape"),
    [("5", ()), ("1 2 3 4", (4,)), ("1; 2", (2, 1)), ("[[1, 2]]", (1, 2)), ("[[[1]]]", (1, 1, 1))],
)
def test_the_values_have_their_own_rank(text, shape):
    values = parse_numbers(text).values
    assert (values.shape, values.dtype) == (shape, np.float64)


@pytest.mark.parametrize("name", ["photo.jpg", "2024", "my photos", "a (1).png", "k=3", "C:\\new"])
def test_names_do_not_look_like_numbers(name):
    assert looks_like_numbers(name) == (name == "2024")


def test_a_wrapped_row_may_have_missing_values():
    row = np.where(FIFTEEN > 0.5, np.nan, FIFTEEN)
    assert_allclose(parse_numbers(str(row)).values, row, atol=1e-8, strict=True)


def test_a_dump_is_read_flat():
    text = "# conv1\ntf.Tensor(\n[[0.1234567890123 NaN]\n [-inf]], shape=(3,), dtype=float64)"
    assert_array_equal(parse_flat_numbers(text), [0.1234567890123, np.nan, -np.inf])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("1 2\n3 cat", "line 2, column 3: 'cat' is not a number"),
        ("[1, ..., 2]", "left out"),
        ("1_2", "'1_2' is not a number"),
        ("[]", "no numbers"),
    ],
)
def test_a_wrong_dump_is_refused(text, said):
    with pytest.raises(UsageError, match=said):
        parse_flat_numbers(text)


@pytest.mark.parametrize(
    "text",
    [
        "[" * 100_000 + "1" + "]" * 100_000,
        "(" * 100_000 + "1" + ")" * 100_000,
        "np.array(" + "[" * 100_000 + "1" + "]" * 100_000 + ")",
        "np.array(" + "-" * 100_000 + "1)",
        "np.array([1])" + "*1" * 100_000,
        "np.array([1]*10**9)",
        "np.array([[[1]*9999]*9999]*9999)",
        "np.array([" + "[1]*4000000," * 1000 + "])",
        "np.array([" + "(1)," * 300_000 + "])",
    ],
    ids=range(9),
)
def test_past_a_limit(text):
    with pytest.raises(LimitError):
        parse_numbers(text)


@pytest.mark.parametrize("text", ["[1]*10**9", "np.array([9**9**9])", "[1 2]" + "*99" * 10_000])
def test_huge_arithmetic_is_refused(text):
    with pytest.raises(UsageError):
        parse_numbers(text)


@pytest.mark.parametrize(
    "spell",
    [
        lambda rows: "\n".join(map(",".join, rows)),
        lambda rows: "\n".join(map(" ".join, rows)),
        lambda rows: "\n".join(map(";".join, rows)).replace(".", ","),
        lambda rows: str(rows).replace("'", ""),
        lambda rows: "array(" + str(rows).replace("'", "") + ")",
    ],
)
def test_plain_rows_are_read_whole_and_not_token_by_token(spell, monkeypatch):
    expected = np.random.default_rng(0).normal(size=(20, 500))
    moves = []
    move_to = tokens.Tokens.move_to
    monkeypatch.setattr(tokens.Tokens, "move_to", lambda *call: moves.append(move_to(*call)))
    assert_array_equal(matrix_of(spell(expected.astype(str).tolist())), expected)
    assert len(moves) < 20 * len(expected)


def test_long_runs_of_one_mark_take_linear_time():
    """Any of these would outlast the process's time limit if its work were quadratic."""
    runs = ["1" * 10**6, "%" * 10**6, "/*" * 10**6, "\n" * 10**6, "k" * 10**6, "[1|]" * 10**4]
    for run in runs:
        with pytest.raises(UsageError):
            matrix_of(run + " x[")
    Path("k.txt").write_text("[0,1]" * 50_000 + "x")
    assert in_new_process("shapes", "-k", "k.txt").returncode == 2
