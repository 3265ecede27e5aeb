"""The evidence, its picture, and the check against what is intended."""

import io
import shlex
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import signal

import rgbconv_cli
from rgbconv_cli.diagnosis.observed.places import find_places

from support import PHOTO, read_pixels, save_image

PIXELS = read_pixels(PHOTO)[60:140, 180:290]
KERNEL = [[0, -1, 0], [-1, 5, -1], [0, -1, 0]]
SHARP = np.array([signal.correlate2d(plane, KERNEL, "valid") for plane in np.int64(PIXELS.T)])
SHARP = np.float32(SHARP.transpose(0, 2, 1))
JUNK = np.random.default_rng(0).uniform(300, 900, SHARP.shape).astype(np.float32)
BORDER = np.pad(np.zeros((76, 106), bool), 1, constant_values=True)


def spoiled(where):
    values = SHARP.copy()
    values[where] = JUNK[where]
    return values


@pytest.fixture
def diagnose(rgbconv):
    def call(observed, *flags):
        np.save("theirs.npy", observed)
        subject = save_image("in.png", PIXELS), "-k", str(KERNEL), "--values", "byte"
        return rgbconv("diagnose", *subject, "--observed", "theirs.npy", *flags)

    return call


@pytest.mark.parametrize(
    ("where", "words"),
    [
        (np.s_[:, BORDER], ["at the border, 1 value deep"]),
        (np.s_[:, :, -1], ["at the right border, 1 value deep"]),
        (np.s_[2], ["in the blue channel"]),
        (np.s_[:, 50:], ["from row 50 on"]),
        (np.s_[1, :, 40:45], ["in the green channel", "from column 40 to column 44"]),
        (np.s_[:, 1::2], ["in every second row, from row 1"]),
        (np.arange(SHARP.size).reshape(SHARP.shape) > 10_000, ["from row 14 of map 1 on"]),
        ((SHARP < 0) | (SHARP > 255), ["where the expected value leaves 0..255"]),
        (np.s_[:], []),
    ],
)
def test_says_how_many_differ_by_how_much_and_where(diagnose, where, words):
    observed = spoiled(where)
    outcome = diagnose(observed, "--json", "--check")
    evidence, differences = outcome.record["evidence"], (observed - SHARP)[observed != SHARP]
    assert outcome.status == 1
    assert evidence["where"] == [f"only {place}" for place in words]
    assert (evidence["differing"], evidence["values"]) == (differences.size, SHARP.size)
    assert evidence["max_abs_diff"] == pytest.approx(abs(differences).max())
    assert evidence["mean_diff"] == pytest.approx(differences.mean(), rel=1e-4)
    assert abs(observed - SHARP)[tuple(evidence["worst_position"])] == abs(differences).max()
    report = diagnose(observed).out
    assert f"{differences.size:,} of 25,272 values" in report
    assert all(len(line) <= 80 for line in report.splitlines() if "rgbconv apply" not in line)


def test_scattered_differences_have_no_place():
    random = np.random.default_rng(1)
    for share in (0.002, 0.05, 0.9):
        assert find_places(random.random(SHARP.shape) < share, SHARP) == []


def test_a_place_is_found_under_noise(diagnose):
    observed = spoiled(np.s_[:, BORDER]) + np.random.default_rng(2).normal(0, 0.2, SHARP.shape)
    record = diagnose(observed, "--json").record
    assert record["evidence"]["where"] == ["the large ones only at the border, 1 value deep"]
    assert not record["agrees"]


def test_another_padding_does_not_hide_the_evidence(diagnose):
    record = diagnose(spoiled(np.s_[:, 50:]).ravel(), "--padding", "same", "--json").record
    assert record["evidence"]["where"] == ["only from row 50 on"]
    assert "--padding valid" in record["undecided"][0]


def test_two_shapes_are_named_and_drawn(diagnose):
    outcome = diagnose(JUNK[:, :50, :31], "--json", "-o", "shapes.png")
    evidence = outcome.record["evidence"]
    assert (evidence["observed_shape"], evidence["expected_shape"]) == ([3, 50, 31], [3, 78, 108])
    assert evidence["differing"] is None and Path("shapes.png").exists()


def test_one_wrong_value_of_a_large_map_shows_in_the_picture():
    image = np.random.default_rng(3).integers(0, 256, (1500, 2000), np.uint8)
    observed = np.float32(image / 255)
    observed[700, 1000] += 0.5
    pixels = rgbconv_cli.diagnose(image, [[1]], observed).draw().astype(int)
    is_red = (pixels[..., 0] > 240) & (pixels[..., 1] < 20) & (pixels[..., 2] < 20)
    assert np.count_nonzero(is_red[:-60]) == 1  # The colour bar is below.


def test_the_picture_is_written_and_replaces_no_input(diagnose, rgbconv):
    record = diagnose(spoiled(np.s_[2]), "--json", "-o", "difference.png").record
    assert record["outputs"] == ["difference.png"] and read_pixels("difference.png").ndim == 3
    assert diagnose(SHARP, "-o", "in.png").status == 2
    assert diagnose(SHARP, "-o", "difference.npy").status == 2
    before = Path(save_image("theirs.png", PIXELS)).read_bytes()
    assert rgbconv("diagnose", "in.png", "--observed", "theirs.png", "-o", "theirs.png").status == 2
    assert Path("theirs.png").read_bytes() == before


@pytest.mark.parametrize(
    ("observed", "without_check", "with_check"),
    [
        (SHARP, 0, 0),
        (np.float16(SHARP / 3) * np.float32(3), 1, 0),
        (SHARP + np.random.default_rng(4).normal(0, 0.3, SHARP.shape), 1, 0),
        (SHARP[::-1], 0, 1),
        (spoiled(np.s_[1, 7, 7]), 1, 1),
        (SHARP + (np.arange(78) > 70)[:, None], 1, 1),
        (np.where(SHARP > 250, np.nan, SHARP), 1, 1),
    ],
)
def test_the_check_passes_only_what_is_intended(diagnose, observed, without_check, with_check):
    assert diagnose(observed).status == without_check
    outcome = diagnose(observed, "--check")
    assert outcome.status == with_check
    assert ("Check failed" if with_check else "Check passed") in outcome.out


def test_intended_quantisation_and_jpeg_noise_pass_the_check():
    image = Image.fromarray(PIXELS)
    flags = {"mean": 0.45, "std": 0.225}
    tensor = (PIXELS / 255 - 0.45) / 0.225
    quantised = np.int8(np.rint(tensor / 0.018658 - 14).clip(-128, 127))
    assert rgbconv_cli.diagnose(image, None, quantised, **flags).agrees
    file = io.BytesIO()
    Image.fromarray(PIXELS).save(file, "JPEG", quality=75)
    noisy = (np.array(Image.open(file)) / 255 - 0.45) / 0.225
    assert rgbconv_cli.diagnose(image, None, noisy, **flags).agrees
    assert not rgbconv_cli.diagnose(image, None, noisy[..., ::-1], **flags).agrees


def test_a_fact_is_a_fault_only_against_a_stated_intent(rgbconv):
    np.save("blob.npy", cv2.dnn.blobFromImage(cv2.imread(PHOTO), 1, (224, 224), (104, 117, 123)))
    command = "diagnose", PHOTO, "--observed", "blob.npy"
    record = rgbconv(*command, "--json").record
    assert record["match"] and set(record["kinds"]) == {"fact"}
    assert "104,117,123" in record["flags"] and "BGR" in " ".join(record["findings"])
    assert "Swap red and blue" not in rgbconv(*command).out
    assert rgbconv(*command, "--check").status == 1
    assert rgbconv(*command, *record["flags"], "--check").status == 0

    stated = rgbconv(*command, "--channel-order", "rgb", "--json").record
    faults = [
        finding
        for finding, kind in zip(stated["findings"], stated["kinds"], strict=True)
        if kind == "fault"
    ]
    assert len(faults) == 1 and "BGR" in faults[0]
    assert "Swap red and blue" in rgbconv(*command, "--channel-order", "rgb").out


MATRIX = [[3, 0, 1, 2, 7], [1, 5, 8, 9, 3], [2, 7, 2, 5, 1], [0, 1, 3, 1, 7], [4, 2, 1, 6, 2]]
WEIGHTS = [[1, 0, -1], [2, 0, -3], [1, 4, -1]]


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(
    ("result", "flags"),
    [
        (signal.correlate2d(MATRIX, WEIGHTS, "valid"), []),
        (signal.convolve2d(MATRIX, WEIGHTS, "valid"), ["--flip"]),
        (signal.correlate2d(MATRIX, WEIGHTS, "same"), ["--padding", "same"]),
    ],
)
def test_a_student_gives_both_matrices_as_text(rgbconv, result, flags, as_file):
    matrix, observed = str(MATRIX), "; ".join(" ".join(map(str, row)) for row in result)
    if as_file:
        matrix, observed = "x.csv", "y.csv"
        np.savetxt(matrix, MATRIX, "%d", ",")
        np.savetxt(observed, result, "%d", ",")
    command = "diagnose", matrix, "-k", str(WEIGHTS), "--observed", observed
    record = rgbconv(*command, "--json").record
    assert (record["match"], record["agrees"], record["flags"]) == (True, not flags, flags)
    (line,) = (line for line in rgbconv(*command).out.splitlines() if "rgbconv apply" in line)
    written = rgbconv(*shlex.split(line)[1:], "--json").record["outputs"][0]
    np.testing.assert_array_equal(np.load(written)[0], result)


def test_a_students_one_wrong_value_is_shown(rgbconv):
    result = signal.correlate2d(MATRIX, WEIGHTS, "valid")
    result[1, 2] += 1
    arguments = str(MATRIX), "-k", str(WEIGHTS), "--observed", str(result.tolist()), "--check"
    outcome = rgbconv("diagnose", *arguments)
    assert outcome.status == 1
    assert f"{result[1, 2]} instead of {result[1, 2] - 1}, at row 1, column 2" in outcome.out


def test_says_that_only_the_clipped_values_differ(diagnose):
    wrapped = (SHARP % 256).astype(np.uint8)
    evidence = diagnose(wrapped, "--activation", "uint8", "--json").record["evidence"]
    assert evidence["where"] == ["only where the expected value is clipped to 0..255"]
