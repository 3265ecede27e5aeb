"""Kernel files as people save them, how they are found, and what is said about wrong ones."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rgbconv_cli import UsageError, load_kernel

from support import save_image, save_json

JSON = '{\n\t"channel_order": "BGR",\n\t"weights": [\n\t\t[1, -2],\n\t\t[0.5, 4]\n\t]\n}\n'
YAML = "# café\nchannel_order: BGR\nweights:\n  - [1, -2]\n  - [0.5, 4]  # the last row\n"


def load(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return load_kernel(name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "text"),
    [("k.json", JSON), ("K.JSON", JSON), ("k.yaml", YAML), ("k.YML", YAML), ("k.txt", JSON)],
)
def test_as_editors_save_them(name, text, line_end, encoding):
    kernel = load(name, text.replace("\n", line_end), encoding)
    assert kernel.channel_order == "bgr"
    assert kernel.weights[0, 0].tolist() == [[1, -2], [0.5, 4]]


@pytest.mark.parametrize("name", ["k.json", "k.yaml"])
def test_numbers_as_typed(name):
    kernel = load(name, '[[1e-3, 1.0e3, .5, 1/9, -1 / 4, +2, 3., 010, −1, "7"]]')
    expected = [0.001, 1000, 0.5, 1 / 9, -0.25, 2, 3, 10, -1, 7]
    assert_allclose(kernel.weights[0].ravel(), expected, rtol=1e-7)


def test_text_that_looks_like_a_number_or_a_switch_stays_text():
    assert load("k.json", '{"name": "a \\" 1/9", "weights": [[1/9]]}').name == 'a " 1/9'
    assert load("k.yaml", "name: no\nweights: [[1]]").name == "no"


def test_an_anchor_reuses_a_slice():
    kernel = load("k.yaml", "weights:\n- &edge [[1, -1]]\n- [[0, 0]]\n- *edge\n")
    assert kernel.weights.tolist() == [[[[1, -1]], [[0, 0]], [[1, -1]]]]


def test_a_merge_yields_to_the_keys_beside_it():
    kernel = load("k.yaml", "<<: {scale: 5, name: base}\nscale: 2\nweights: [[1]]\n")
    assert (kernel.name, kernel.weights.max()) == ("base", 2)


@pytest.mark.parametrize(("layout", "expected"), [("oihw", [19, 46, 73]), ("HWIO", [15, 16, 17])])
def test_layouts(maps, layout, expected):
    pixels = np.zeros((3, 3, 3))
    pixels[0, 1, 2] = 1
    kernel = save_json("k.json", {"weights": np.arange(81).reshape(3, 3, 3, 3), "layout": layout})
    result = maps(save_image("a.png", pixels), "-k", kernel, "--values", "raw")
    assert result.ravel().tolist() == expected


def test_hwc_layout():
    weights = np.arange(24).reshape(2, 4, 3)
    kernel = load_kernel(save_json("k.json", {"weights": weights, "layout": "hwc"}))
    assert_array_equal(kernel.weights[0], np.moveaxis(weights, 2, 0))


def test_a_path_comes_first_then_the_kernels_folder_then_the_built_in_ones():
    assert load_kernel("green.json").weights.shape == (1, 3, 3, 3)
    Path("kernels").mkdir()
    Path("kernels/green.YAML").write_text("[[2]]")
    assert load_kernel("green").weights.max() == 2
    save_json("green.json", [[3]])
    assert load_kernel("green").weights.max() == 3


def test_names_that_find_no_one_file():
    save_json("k.json", [[1]])
    save_json("k.yaml", [[2]])
    for name, cause in {
        "k": "Add the extension",
        "gren": "Did you mean green",
        "elsewhere/green.json": "no such file",
        "model.onnx": "network=",
    }.items():
        with pytest.raises(UsageError, match=cause):
            load_kernel(name)


@pytest.mark.parametrize("name", ["k.json", "k.yaml"])
@pytest.mark.parametrize(
    ("text", "said"),
    [
        (" \n", "it is empty"),
        ("{}", "no weights"),
        ("[[]]", "weights[0]: found an empty list"),
        ("[1, 2, 1]", "[[1, 2, 1]]"),
        ("[[[[[1]]]]]", "found 5-D"),
        ("[[1, 2], [3]]", "weights[1]: found 1 entry, expected a list of 2"),
        ("[[1, [2]]]", "weights[0][1]"),
        ("[[1, NaN]]", "weights[0][1]"),
        ("[[1e39]]", "a finite number"),
        ("[[1/0]]", "a finite number"),
        ("[[true]]", "a finite number"),
        ("[[null]]", "a finite number"),
        ("[[1, 2],\n[3, 4]", "not valid"),
        ('{"weights": [[1]], "weights": [[2]]}', "'weights' appears twice"),
        ('{"weights": [[1]], "input": {"mean": 1, "mean": 2}}', "'mean' appears twice"),
        ('{"weights": [[1]], "paddng": 1}', "Did you mean padding?"),
        ('{"weights": [[1]], "input": {"std": 0}}', "input: std: found"),
        ('{"weights": [[1]], "channel_order": "grb"}', "found 'grb', expected rgb or bgr"),
        ('{"weights": [[1]], "stride": 1.5}', "whole numbers"),
        ('{"weights": [[1]], "layout": "hwc"}', "2-D weights take no layout"),
        ('{"weights": [[1e30]], "scale": 1e30}', "too large for float32"),
        ('{"weights": [[[1]]], "bias": [1, 2]}', "bias: found 2 numbers, expected 1"),
        ('{"weights": [[[1]]], "labels": ["a", "b"]}', "labels: found 2, expected 1"),
        ('{"new_key": 1, "version": 2}', "Upgrade rgbconv"),
        ('{"layers": []}', "network="),
    ],
)
def test_an_error_names_the_file_and_the_fault(name, text, said):
    with pytest.raises(UsageError) as caught:
        load(name, text)
    assert str(caught.value).startswith(f"{name}: ") and said in str(caught.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("weights: !!python/object/apply:os.mkdir [made]", "line 1: the tag .* is not allowed"),
        ("weights: &self [*self]", "no finished anchor"),
        ("weights:\n\t- [1]", "line 2.*not tabs"),
        ("[[1]]\n---\n[[2]]", "2 YAML documents"),
        ("? [1]\n: 2", "Keys must be words"),
    ],
)
def test_yaml_is_only_plain_data(text, said):
    with pytest.raises(UsageError, match=said):
        load("k.yaml", text)
    assert not Path("made").exists()


@pytest.mark.parametrize("name", ["k.json", "k.yaml"])
def test_another_encoding_is_named_as_the_cause(name):
    with pytest.raises(UsageError, match="UTF-8"):
        load(name, '{"name": "café", "weights": [[1]]}', "cp1252")


def test_a_wrong_channel_count_exits_with_2(rgbconv):
    kernel = save_json("k.json", np.ones((5, 5, 3)))
    outcome = rgbconv("apply", save_image("a.png", np.zeros((8, 8, 3))), "-k", kernel)
    assert outcome.status == 2 and "k.json" in outcome.err and "hwc" in outcome.err
