import csv
import io
import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from rgbconv_cli import stats
from rgbconv_cli.engine import maps

from graphs import normal
from support import noise, save_image, save_json

KEYS = ("min", "max", "mean", "std", "zero_share")


def numbers(values):
    return [values.min(), values.max(), values.mean(), values.std(), (values == 0).mean()]


def table(record):
    return [[one[key] for key in KEYS] for one in record["maps"]]


def test_each_image_and_all_pixels_together(rgbconv, tmp_path):
    images = {"a.png": noise(9, 7, 3), "b.png": noise(30, 20, 3) // 3, "grey.png": noise(5, 5)}
    for name, pixels in images.items():
        save_image(name, pixels)
    (tmp_path / "broken.png").write_bytes(b"")
    outcome = rgbconv("stats", ".", "--json")
    records = {record["input"] and record["input"][2:]: record for record in outcome.records}
    assert outcome.status == 1 and records["broken.png"]["status"] == "error"
    assert_allclose(table(records["grey.png"]), [numbers(images["grey.png"] / 255)], 1e-6)
    rows = [
        np.broadcast_to(np.atleast_3d(p), (*p.shape[:2], 3)).reshape(-1, 3) for p in images.values()
    ]
    assert_allclose(table(outcome.records[-1]), list(map(numbers, np.vstack(rows).T / 255)), 1e-6)
    assert outcome.records[-1]["input"] is None and len(list(tmp_path.iterdir())) == 4


def test_a_large_offset_costs_no_digits_and_gaps_are_left_out(monkeypatch):
    monkeypatch.setattr(maps, "_PIECE_VALUES", 500)
    x = normal(2, 60, 50) + np.float32(1e6)
    x[0, :20], x[0, 30, 30], x[1] = np.nan, np.inf, np.nan
    first, empty = stats([x, x], input_layout="chw")[-1].maps
    expected = numbers(x[0][np.isfinite(x[0])].astype(float))
    assert_allclose([getattr(first, key) for key in KEYS], expected, 1e-9)
    assert np.isnan(empty.mean) and empty.top_inputs == []


def test_the_variance_of_the_laplacian():
    grey = noise(40, 50)
    (record, _) = stats(grey, "laplacian", values="byte")
    expected = cv2.Laplacian(grey, cv2.CV_64F, borderType=cv2.BORDER_REPLICATE).var()
    assert record.maps[0].std ** 2 == pytest.approx(expected, 1e-5)


def test_what_excites_a_filter_and_which_are_dead(rgbconv):
    names = [
        save_image(Path("in", f"{level}.png"), np.full((3, 3), level)) for level in range(10, 18)
    ]
    bank = {"weights": np.reshape([1, -1, -1, 1e-12], (4, 1, 1, 1)), "bias": [0, 11.5, 0, 0]}
    flags = ("-k", save_json("k.json", bank), "--activation", "relu", "--values", "raw")
    total = rgbconv("stats", "in", *flags, "--json").records[-1]["maps"]
    assert [one["dead"] for one in total] == [False, False, True, True]
    assert (total[0]["top_inputs"], total[1]["top_inputs"][:2]) == (names[:2:-1], names[:2])
    report = rgbconv("stats", "in", *flags).out
    assert report.count("dead") == 2 and max(map(len, report.splitlines())) <= 80


def test_csv_holds_the_same_and_no_formula(rgbconv):
    image = save_image("=1+1,x.png", noise(6, 6, 3))
    kernel = save_json("k.json", {"weights": np.ones((2, 3, 1, 1)), "labels": ["@a", "b"]})
    rows = list(csv.DictReader(io.StringIO(rgbconv("stats", image, "-k", kernel, "--csv").out)))
    assert [(row["input"][:3], row["label"]) for row in rows[::2]] == [
        (f".{os.sep}=", "'@a"),
        ("", "'@a"),
    ]
    record = rgbconv("stats", image, "-k", kernel, "--json").records[0]
    assert [[float(row[key]) for key in KEYS] for row in rows[:2]] == table(record)


def test_a_vector_and_several_kernels():
    images = [noise(3, 9, 9, seed=seed) for seed in (0, 1)]
    first, second, total = stats(images, network="pipeline", layer="flatten1")
    assert total.maps[7].mean == pytest.approx((first.maps[7].mean + second.maps[7].mean) / 2)
    kernels = [(one.input, one.kernel) for one in stats(images, ["red", "blue"])[-3:]]
    assert kernels == [("image1", "blue"), (None, "red"), (None, "blue")]


def test_an_array_with_other_channels_is_not_mixed_in():
    records = stats([normal(5, 8, 8), normal(3, 8, 8)], input_layout="chw", jobs=1)
    assert [one.status for one in records] == ["ok", "error", "ok"] and len(records[-1].maps) == 5


@pytest.mark.parametrize("flags", ["--stride 2", "--json --csv", "--network focus --layer all"])
def test_refusals(rgbconv, flags):
    assert rgbconv("stats", save_image("a.png", noise(5, 5)), *flags.split()).status == 2


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no line end in a name")
def test_a_carriage_return_in_a_name_stays_in_its_cell(rgbconv):
    out = rgbconv("stats", save_image("a\rb.png", noise(4, 4)), "--csv").out
    assert [row[0] for row in csv.reader(io.StringIO(out, newline=""))] == ["input", "a\rb.png", ""]
