"""Matrices as inputs, and their results as numbers."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import rgbconv_cli
from rgbconv_cli.planning import limits

from reference import plain_conv
from support import in_new_process, noise, read_pixels, save_image

X = "0 1 2; 3 4 5; 6 7 8"
K = "0 1; 2 3"
X_LISTS = np.arange(9).reshape(3, 3).tolist()
ANSWER = [[[19, 25], [37, 43]]]


def typed(values):
    return json.dumps(np.asarray(values).tolist())


TWO_CHANNELS = typed([np.arange(9).reshape(3, 3), np.arange(1, 10).reshape(3, 3)])
ONE_FILTER = np.array([[[0, 1], [2, 3]], [[1, 2], [3, 4]]])
SIXTEEN = typed(np.arange(16).reshape(4, 4))

# From the chapter on convolutional networks in Dive into Deep Learning.
D2L = [
    ([X, "-k", K], ANSWER),
    (
        [X, "-k", K, "--padding", 1],
        [[[0, 3, 8, 4], [9, 19, 25, 10], [21, 37, 43, 16], [6, 7, 8, 0]]],
    ),
    ([X, "-k", K, "--padding", 1, "--stride", "3,2"], [[[0, 8], [6, 8]]]),
    (["1 1 0 0 0 0 1 1; " * 6, "-k", "1 -1"], [[[0, 1, 0, 0, 0, -1, 0]] * 6]),
    ([TWO_CHANNELS, "-k", typed(ONE_FILTER)], [[[56, 72], [104, 120]]]),
    (
        [TWO_CHANNELS, "-k", typed([ONE_FILTER, ONE_FILTER + 1, ONE_FILTER + 2])],
        [[[56, 72], [104, 120]], [[76, 100], [148, 172]], [[96, 128], [192, 224]]],
    ),
    ([X, "--pool", "max:2:1"], [[[4, 5], [7, 8]]]),
    ([X, "--pool", "avg:2:1"], [[[2, 3], [5, 6]]]),
    ([SIXTEEN, "--pool", "max:3"], [[[10]]]),
    ([SIXTEEN, "--pool", "max:3", "--padding", 1, "--stride", 2], [[[5, 7], [13, 15]]]),
]
# From the notes of Stanford's CS231n on convolutional networks.
CS231N = [
    (["1 2 -1 1 -3", "-k", "1 0 -1", "--padding", "0,1"], [[[-2, 2, 1, 2, 1]]]),
    (["1 2 -1 1 -3", "-k", "1 0 -1", "--padding", "0,1", "--stride", 2], [[[-2, 1, 1]]]),
    (["1 1 2 4; 5 6 7 8; 3 2 1 0; 1 2 3 4", "--pool", "max:2"], [[[6, 8], [3, 4]]]),
]


@pytest.mark.parametrize(("arguments", "answer"), D2L + CS231N)
def test_published_answers(rgbconv, arguments, answer):
    record = rgbconv("apply", *arguments, "--json").record
    assert json.dumps(record["values"]) == json.dumps(answer)  # 19, and not 19.0.
    assert (record["outputs"], os.listdir()) == ([], [])


def test_the_sizes_and_counts_of_cs231n(rgbconv):
    layer = ["--filters", 96, "--kernel-size", 11, "--stride", 4]
    record = rgbconv("shapes", "--input", "227x227x3", *layer, "--json").record
    assert (record["output_shape"], record["total_params"]) == ([96, 55, 55], 34_944)


@pytest.mark.parametrize("seed", range(30))
def test_random_exercises_agree_with_the_reference(rgbconv, seed):
    random = np.random.default_rng(seed)
    channels, filters, side, stride = random.integers(1, 4, 4)
    padding = random.integers(0, 3)
    x = random.integers(-9, 10, (channels, *random.integers(4, 9, 2)))
    weights = random.integers(-3, 4, (filters, channels, side, side))
    bias = random.integers(-2, 3, filters)
    arguments = [typed(x)]
    if seed % 2:
        arguments = [typed(x.transpose(1, 2, 0)), "--input-layout", "hwc"]
    arguments += ["-k", typed(weights), "--bias", ",".join(map(str, bias))]
    outcome = rgbconv("apply", *arguments, "--stride", stride, "--padding", padding, "--json")
    expected = plain_conv(x, weights, bias, (stride, stride), (padding,) * 4)
    assert outcome.record["values"] == expected.tolist()


@pytest.mark.parametrize("side", [3, 5, 7])
@pytest.mark.parametrize("step", ["kernel", "pool"])
def test_a_mean_that_is_whole_is_printed_whole(rgbconv, side, step):
    x = np.random.default_rng(side).integers(-5, 6, (12, 12)) * side**2
    flags = (
        ["-k", f"box:{side}", "--padding", 0] if step == "kernel" else ["--pool", f"avg:{side}:1"]
    )
    means = sliding_window_view(x, (side, side)).sum((2, 3)) // side**2
    assert rgbconv("apply", typed(x), *flags, "--json").record["values"] == [means.tolist()]


def test_short_decimals_stay_short_and_tiny_values_stay(rgbconv):
    assert rgbconv("apply", "0.1 0.2 -0.3", "-k", "1 1 1", "-q").out == "0\n"
    assert rgbconv("apply", "1e-9 1000.001", "-k", "[[1]]", "--format", "txt").out == (
        "1e-09 1000.001\n"
    )


def test_the_numbers_come_first_and_nothing_speaks_of_photos(rgbconv):
    outcome = rgbconv("apply", X, "-k", K)
    assert outcome.out.startswith("19 25\n37 43\n\n")
    assert (outcome.status, outcome.err, os.listdir()) == (0, "", [])
    others = rgbconv("apply", X, "-k", K, "-o", "r.csv").out + rgbconv("stats", X).out
    for word in ("grey", "picture", "photo", "image", "pixel", "normali"):
        assert word not in (outcome.out + others).lower()


def test_a_wide_result_is_printed_in_blocks_that_lose_nothing(rgbconv):
    x = np.arange(1000, 1120).reshape(2, 60)
    printed = rgbconv("apply", typed(x), "-k", "[[1]]", "-q").out
    assert max(map(len, printed.splitlines())) <= 80
    blocks = [block.splitlines() for block in printed.split("\n\n")]
    assert blocks[0][0] == "columns 0 to 14"
    assert np.hstack([np.loadtxt(block[1:]) for block in blocks]).tolist() == x.tolist()


def test_rounding_is_never_silent(rgbconv):
    printed = rgbconv("apply", "1 0 0", "-k", "[1 1 1]/3").out
    assert printed.startswith("0.333333\n")
    assert "shown to 6 digits" in printed
    assert "float32" in rgbconv("apply", "16777217 2", "-k", "1 1", "--then", "[[2]]").err


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.csv", "Table 1\r\n0,1,2\r\n3,4,5\r\n6,7,8\r\n"),
        ("x.CSV", "\ufeff0;1;2\n3;4;5\n6;7;8,0\n"),
        ("x.tsv", "0\t1\t2\n3\t4\t5\n6\t7\t8\n"),
        ("x.txt", str(np.arange(9).reshape(3, 3))),
        ("x.json", json.dumps(X_LISTS)),
        ("x.json", json.dumps({"input": "matrix", "values": [X_LISTS]})),
        ("x.json", '{"weights": [[0, 2, 4], [6, 8, 10], [12, 14, 16]], "scale": "1/2"}'),
    ],
)
def test_files_of_numbers(rgbconv, name, text):
    Path(name).write_bytes(text.encode())
    assert rgbconv("apply", name, "-k", K, "--json").record["values"] == ANSWER


def test_numbers_on_stdin():
    done = in_new_process("apply", "-", "-k", K, "-q", input=b"0,1,2\n3,4,5\n6,7,8\n")
    assert done.stdout.split() == [b"19", b"25", b"37", b"43"]


@pytest.mark.parametrize("text", ["-1 2; 3 4", "-1,2\n3,4", "-[1 -2; -3 -4]", "-1.0, 2; 3, 4"])
def test_a_matrix_may_start_with_a_minus(rgbconv, text):
    assert rgbconv("apply", "-q", text, "-k", "-1 1", "--bias", "-1").out == "2\n0\n"


def test_a_file_of_that_name_wins(rgbconv):
    save_image("1 2", noise(4, 5), format="png")
    assert rgbconv("apply", "1 2", "-k", "[[1]]", "--json").record["output_shape"] == [1, 4, 5]
    for missing in ("2024", "1 2.png"):
        assert "no such file" in rgbconv("apply", missing, "-k", K).err
    assert rgbconv("apply", "1\n2.png", "-k", K).status == 1  # Windows allows no such name.


def test_folders_and_patterns_pass_over_files_of_numbers(rgbconv):
    save_image("data/1.png", noise(4, 4))
    Path("data/x.csv").write_text("1,2,3\n4,5,6")
    for given in ("data", "data/*"):
        records = rgbconv("stats", given, "--json").records
        assert [record["input"] for record in records] == [os.path.join("data", "1.png"), None]


def test_a_photo_among_matrices_is_still_written(rgbconv):
    save_image("in.png", noise(4, 4))
    records = rgbconv("apply", X, "in.png", "1 1; 1 1", "-k", K, "--json").records
    by_name = {record["input"]: record for record in records}
    assert (by_name["matrix"]["values"], by_name["matrix2"]["values"]) == (ANSWER, [[[6]]])
    assert os.path.isfile(by_name["in.png"]["outputs"][0])


def test_every_command_takes_a_matrix(rgbconv):
    assert rgbconv("stats", X, "--json").records[0]["maps"][0]["mean"] == 4
    assert rgbconv("explain", X, "-k", K, "--at", "1,1", "--json").record["value"] == 43
    for text in (X, X.replace("; ", "\n")):
        record = rgbconv("shapes", "--input", text, "-k", K, "--json").record
        assert record["output_shape"] == [1, 2, 2]
    colours = "[[[1]], [[2]], [[5]]]"
    record = rgbconv("compare", colours, "-k", "[[[1]], [[0]], [[0]]]", "--json").record
    assert record["max_abs_diff"] == 4
    np.save("theirs.npy", np.float32(ANSWER))
    assert rgbconv("diagnose", X, "-k", K, "--observed", "theirs.npy").status == 0


def test_a_matrix_in_a_folder_is_csv_unless_a_picture_is_asked_for(rgbconv):
    (path,) = rgbconv("apply", X, "-k", K, "-o", "out/", "--json").record["outputs"]
    assert Path(path).read_text() == "19,25\n37,43\n"
    assert rgbconv("apply", X, "-k", K, "-o", "-").out == "19 25\n37 43\n"
    # Zeros and ones are no black and white, so the sums are stretched and not clipped.
    (path,) = rgbconv("apply", "0 0 1 1 1", "-k", "1 1", "--format", "png", "--json").record[
        "outputs"
    ]
    assert read_pixels(path).tolist() == [[0, 32768, 65535, 65535]]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["1 2 3; 4 5"], "column 8"),
        (["1 2; 3 x"], "line 1, column 8"),
        (["1 2 3 4"], "ambiguous"),
        (["1 2; 3 1e39"], "[1][1]"),
        (["[[[[1,2]]],[[[3,4]]]]"], "several inputs"),
        ([X, "--skip-existing"], "no file is written"),
        ([X, "--json", "--format", "csv"], "--format"),
    ],
)
def test_refusals_name_the_cause(rgbconv, arguments, words):
    outcome = rgbconv("apply", *arguments, "-k", "[[1]]")
    assert (outcome.status != 0, outcome.out, os.listdir()) == (True, "", [])
    assert words in outcome.err


def test_a_matrix_has_the_limits_of_a_kernel_file(rgbconv, monkeypatch):
    Path("x.csv").write_text("1,2,3\n" * 50)
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 100)
    assert "over the limit of 100" in rgbconv("apply", "x.csv", "-k", K).err
    monkeypatch.setattr(limits, "DOCUMENT_VALUES", 50)
    assert "-o result.csv" in rgbconv("apply", X, "-k", K, "--padding", 5).err.replace(
        "--output", "-o"
    )


@pytest.mark.parametrize(
    "x", [X, X_LISTS, *(np.array(X_LISTS, kind) for kind in ("i1", "i2", "i4", "i8", "u4", "u8"))]
)
def test_python_takes_text_lists_and_integer_arrays(x):
    assert rgbconv_cli.feature_maps(x, K).tolist() == ANSWER
    (result,) = rgbconv_cli.apply(x, [[0, 1], [2, 3]])
    assert (result.values, os.listdir()) == (ANSWER, [])


def test_conv2d_takes_two_plain_matrices():
    assert rgbconv_cli.conv2d(X_LISTS, [[0, 1], [2, 3]]).tolist() == ANSWER[0]
    x, weights, out = noise(400, 400), noise(3, 3), np.empty((400, 400), np.float32)
    assert rgbconv_cli.conv2d(x, weights, 2, padding=1, out=out) is out
    assert np.array_equal(out, plain_conv([x], [[weights]], [2], padding=(1, 1, 1, 1))[0])


def test_a_volume_with_its_channels_last_gets_the_flag_that_reads_it(rgbconv):
    outcome = rgbconv("apply", typed(np.ones((7, 7, 3))), "-k", typed(np.ones((2, 3, 3, 3))))
    assert "--input-layout hwc" in outcome.err


def test_several_printed_results_are_still_valid_csv(rgbconv):
    printed = rgbconv("apply", X, X, "-k", K, "-k", "1 0; 0 0", "--format", "csv").out
    rows = np.loadtxt(printed.splitlines(), delimiter=",")
    assert rows.tolist() == [*ANSWER[0], [0, 1], [3, 4]] * 2


def test_the_report_on_a_file_spells_numbers_as_the_file_does(rgbconv):
    printed = rgbconv("apply", "1.5 2 3; 4 5 6", "-k", "1 0; 0 -1", "-o", "r.txt").out
    assert (printed.splitlines()[0].split(), Path("r.txt").read_text()) == (
        ["-3.5", "-4"],
        "-3.5 -4\n",
    )


@pytest.mark.parametrize(
    ("matrix", "flags", "expected"),
    [
        ("16777217 16777216", ("-k", "1 -1"), 1),
        ("5001 4998", ("-k", "5001 1"), 5001 * 5001 + 4998),
        ("16777217 1; 2 3", ("--pool", "max:2"), 16777217),
    ],
)
def test_whole_numbers_beyond_float32_stay_exact(rgbconv, matrix, flags, expected):
    assert rgbconv("apply", matrix, *flags).out.splitlines()[0] == str(expected)
