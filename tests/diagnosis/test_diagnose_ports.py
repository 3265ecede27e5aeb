"""Pipelines that others wrote: nearly all are explained, and none is accused falsely."""

import json
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import rgbconv_cli

from ports import IMAGENET, random_port
from reference import onnx_conv
from support import PHOTO, SAMPLES, noise, read_pixels, save_image, save_json

COFFEE = str(SAMPLES / "coffee.jpg")
BANK = np.random.default_rng(5).standard_normal((16, 3, 3, 3), np.float32)
RGB = read_pixels(PHOTO)
SMALL = cv2.resize(RGB, (96, 96))
TENSOR = np.float32((SMALL / 255 - IMAGENET[0]) / IMAGENET[1]).transpose(2, 0, 1)
ITS_FLAGS = (
    "--resize 96x96 --resample opencv-linear --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225"
)

# What release 0.2.0 answered for each seed. Change an entry only to make the answer better.
ANSWERS = json.loads(Path(__file__).with_name("seeded_answers.json").read_text(encoding="utf-8"))
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?")


def assert_same_text(found, pinned, seed):
    """Numbers that were solved for may differ in their last digits between processors."""
    assert NUMBER.sub("#", found) == NUMBER.sub("#", pinned), f"seed {seed}"
    found_numbers = [float(number) for number in NUMBER.findall(found)]
    pinned_numbers = [float(number) for number in NUMBER.findall(pinned)]
    assert found_numbers == pytest.approx(pinned_numbers, rel=5e-4, abs=5e-4), f"seed {seed}"


def assert_answer_is_pinned(diagnosis, seed):
    pinned = ANSWERS[str(seed)]
    fit = diagnosis if diagnosis.match else diagnosis.nearest
    assert diagnosis.match == pinned["match"], f"seed {seed}"
    assert (fit is None) == (pinned["flags"] is None), f"seed {seed}"
    if fit:
        assert_same_text(" ".join(fit.flags), pinned["flags"], seed)
        assert_same_text(" | ".join(fit.findings), " | ".join(pinned["findings"]), seed)


def test_seeded_pipelines(maps):
    upright = save_image("tall.png", np.rot90(read_pixels(COFFEE))[40:, 30:])
    explained, false = 0, []
    for seed in range(48):
        photo = (PHOTO, COFFEE, upright)[seed % 3]
        port = random_port(photo, seed)
        kernel = port.kernel and save_json("k.json", port.kernel)
        diagnosis = rgbconv_cli.diagnose(photo, kernel, port.observed)
        assert_answer_is_pinned(diagnosis, seed)
        fit = diagnosis if diagnosis.match else diagnosis.nearest
        findings = fit.findings if fit else ()
        false += [(seed, it) for it in findings if not any(re.search(t, it) for t in port.truths)]
        explained += diagnosis.match or bool(fit and port.is_noisy)
        if diagnosis.match:
            ours = maps(photo, "-k", kernel or "identity", *diagnosis.flags)
            theirs = (
                port.observed
                if ours.shape == port.observed.shape
                else port.observed.transpose(2, 0, 1)
            )
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-3 * np.abs(ours).max())
    assert false == [] and explained >= 44


@pytest.mark.parametrize("photo", [PHOTO, COFFEE])
def test_a_correct_pipeline_has_no_findings(photo):
    x = read_pixels(photo).transpose(2, 0, 1) / np.float32(255)
    for kernel, observed in [(None, x), (BANK, onnx_conv(x, BANK))]:
        diagnosis = rgbconv_cli.diagnose(photo, kernel, observed)
        assert (diagnosis.match, diagnosis.findings, diagnosis.flags) == (True, (), [])


OUT_OF_REACH = {
    "another photo": lambda: cv2.resize(read_pixels(COFFEE), (96, 96)),
    "noise": lambda: noise(96, 96, 3),
    "turned a little": lambda: np.array(Image.fromarray(SMALL).rotate(3)),
    "gamma": lambda: 255 * (SMALL / 255) ** 1.6,
    "cropped anywhere": lambda: RGB[31:127, 200:296],
    "blank": lambda: np.zeros((96, 96, 3)),
}


@pytest.mark.parametrize("name", OUT_OF_REACH)
def test_what_it_cannot_know_gets_no_finding(name):
    x = np.float32(OUT_OF_REACH[name]()).transpose(2, 0, 1) / 255
    for kernel, observed in [(None, x), (BANK, onnx_conv(x, BANK))]:
        diagnosis = rgbconv_cli.diagnose(PHOTO, kernel, observed)
        assert (diagnosis.match, diagnosis.findings, diagnosis.nearest) == (False, (), None)


def _write(path, text):
    with open(path, "w") as file:
        file.write(text)


def _printed(array):
    return np.array2string(array, threshold=10**9, precision=4, suppress_small=True, separator=", ")


DUMPS = {
    "flat.bin": lambda path: TENSOR.tofile(path),
    "last.raw": lambda path: TENSOR.transpose(1, 2, 0).tofile(path),
    "flat.npy": lambda path: np.save(path, TENSOR.ravel()),
    "half.npy": lambda path: np.save(path, np.float32(np.float16(TENSOR))),
    "batch.npy": lambda path: np.save(path, [*noise(5, 3, 96, 96) / 99, TENSOR, TENSOR[:, ::-1]]),
    "one.npz": lambda path: np.savez(path, anything=TENSOR[None]),
    "lines.txt": lambda path: np.savetxt(path, TENSOR.ravel(), "%.3f"),
    "rows.csv": lambda path: np.savetxt(path, TENSOR.reshape(-1, 96), "%.4g", ",", header="x"),
    "torch.txt": lambda path: _write(path, f"tensor({_printed(TENSOR)}, grad_fn=<AddBackward0>)"),
}
ROUNDINGS = {
    "half.npy": "float16",
    "lines.txt": "3 decimals",
    "rows.csv": "4 significant digits",
    "torch.txt": "4 decimals",
}


@pytest.mark.parametrize("path", DUMPS)
def test_forms_of_a_dump(rgbconv, path):
    DUMPS[path](path)
    record = rgbconv("diagnose", PHOTO, "--observed", path, "--json").record
    assert record["flags"] == ITS_FLAGS.split()
    assert record["rounding"] == ROUNDINGS.get(path)
    assert record["batch_index"] == (5 if path == "batch.npy" else None)
    assert len(record["fixes"]) == len(record["findings"]) == 3 and all(record["fixes"])


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.txt", b"[1.0, 2.0, ..., 3.0]", "part of it is left out"),
        ("a.txt", b"1 2 cat", "line 1, column 5: 'cat' is not a number"),
        ("a.txt", b"", "no numbers"),
        ("a.png", b"\x89PNG\xff\xfe", "damaged"),
        ("a.pt", b"PK", "pickle"),
    ],
)
def test_a_dump_that_cannot_be_read(rgbconv, name, data, words):
    with open(name, "wb") as file:
        file.write(data)
    outcome = rgbconv("diagnose", PHOTO, "--observed", name)
    assert outcome.status == 1 and words in outcome.err


def test_noise_is_said_to_be_noise_and_tolerance_allows_it(rgbconv):
    np.save("theirs.npy", TENSOR + np.random.default_rng(0).uniform(-0.01, 0.01, TENSOR.shape))
    command = "diagnose", PHOTO, "--observed", "theirs.npy"
    record = rgbconv(*command, "--json").record
    assert not record["match"] and record["nearest"]["flags"] == ITS_FLAGS.split()
    assert record["nearest"]["noise"] == pytest.approx(
        0.01 / 3**0.5 / TENSOR.std((1, 2)).mean(), 0.05
    )
    assert "plus noise of" in " ".join(rgbconv(*command).out.split())
    assert rgbconv(*command, "--tolerance", 0.009).status == 1
    assert rgbconv(*command, "--tolerance", 0.011, "--json").record["flags"] == ITS_FLAGS.split()


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_a_grey_photo_says_nothing_about_bgr(mode):
    Image.fromarray(SMALL).convert("L").convert(mode).save("grey.png")
    x = cv2.imread("grey.png").transpose(2, 0, 1) / np.float32(255)
    for kernel, observed in [(None, x), (BANK, onnx_conv(x, BANK))]:
        diagnosis = rgbconv_cli.diagnose("grey.png", kernel, observed)
        assert diagnosis.match and diagnosis.findings == ()
        assert "nothing about RGB or BGR" in diagnosis.undecided[0]


def test_a_port_that_goes_grey():
    grey = np.array(Image.open(PHOTO).convert("L").resize((28, 28), Image.BILINEAR))
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, (grey / 255 - 0.1307) / 0.3081)
    fit = diagnosis if diagnosis.match else diagnosis.nearest
    assert fit.flags[:6] == "--gray luma --resize 28x28 --resample bilinear".split()


def test_a_fill_of_zeros_after_normalising():
    small = (cv2.resize(RGB, (96, 64)) / 255 - IMAGENET[0]) / IMAGENET[1]
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, np.pad(small, [(16, 16), (0, 0), (0, 0)]))
    assert diagnosis.flags[:2] == ["--letterbox", "96x96:123.675,116.28,103.53"]


def test_one_filter_among_many_with_another_bias():
    bank = np.random.default_rng(1).standard_normal((40, 3, 3, 3), np.float32)
    bank[33] /= 10
    observed = onnx_conv(SMALL.transpose(2, 0, 1) / 255, bank, np.eye(40)[33] / 100)
    diagnosis = rgbconv_cli.diagnose(SMALL, bank, observed, input_layout="hwc")
    assert diagnosis.findings == ("its result is shifted, each map by its own amount",)


def findings(image, kernel, observed):
    diagnosis = rgbconv_cli.diagnose(image, kernel, observed)
    fit = diagnosis if diagnosis.match else diagnosis.nearest
    return fit and " | ".join(fit.findings)


@pytest.mark.parametrize("kernel", ["sharpen", "gaussian_blur"])
def test_a_filter_that_was_never_applied_is_no_resize(kernel):
    assert not findings(save_image("in.png", SMALL), kernel, SMALL / 255)


def test_a_grey_port_is_not_blamed_on_a_std():
    grey = np.float32(RGB / 255 @ [0.299, 0.587, 0.114])
    observed = onnx_conv(np.stack([grey] * 3), BANK[:1, :1].repeat(3, 1))
    assert (
        findings(PHOTO, BANK[:1, :1].repeat(3, 1), observed)
        == "it makes the image grey, by its luma"
    )


def test_what_is_done_to_the_result_is_not_blamed_on_the_input():
    kernel, edge = np.float32([[0, -1, 0], [-1, 5, -1], [0, -1, 0]]), cv2.BORDER_REPLICATE
    sharp = cv2.filter2D(np.float32(RGB / 255), -1, kernel, borderType=edge)
    assert findings(PHOTO, "sharpen", sharp + 0.3) == "its result is shifted by 0.3"
    assert findings(PHOTO, "sharpen", sharp * 16) == "its result is 16 times as large"
    assert findings(PHOTO, "sharpen", sharp.clip(0, 1)) == "it clips the result to 0..1"


def test_colour_under_dropped_transparency():
    image = save_image("in.png", np.dstack([SMALL, noise(96, 96) // 128 * 255]))
    assert findings(image, None, SMALL / 255) == "it drops the alpha channel"


def test_pillows_own_letterbox():
    boxed = np.array(ImageOps.pad(Image.open(PHOTO), (128, 128), color=(114,) * 3))
    assert rgbconv_cli.diagnose(PHOTO, None, boxed / 255).match


@pytest.mark.parametrize(("photo", "seed"), [(PHOTO, 1008), (COFFEE, 1099), (COFFEE, 2049)])
def test_little_evidence_gives_no_false_finding(photo, seed):
    """Two faint images under scrambled means, and a map that a ReLU has all but emptied."""
    port = random_port(photo, seed)
    diagnosis = rgbconv_cli.diagnose(photo, save_json("k.json", port.kernel), port.observed)
    assert_answer_is_pinned(diagnosis, seed)
    fit = diagnosis if diagnosis.match else diagnosis.nearest
    for finding in fit.findings if fit else ():
        assert any(re.search(truth, finding) for truth in port.truths)


def test_an_activation_needs_no_kernel():
    image = save_image("in.png", SMALL)
    diagnosis = rgbconv_cli.diagnose(image, None, TENSOR.clip(0), activation="relu")
    assert diagnosis.findings == ("it normalises with ImageNet's mean and std",)
    assert diagnosis.flags[:2] == ["--activation", "relu"]


def test_python_gets_its_own_spelling_in_errors_and_flags_in_answers():
    with pytest.raises(rgbconv_cli.UsageError, match="`stride` cannot be used without `kernel`"):
        rgbconv_cli.diagnose(PHOTO, None, TENSOR, stride=2)
    diagnosis = rgbconv_cli.diagnose(PHOTO, None, TENSOR, resize=(96, 96))
    assert diagnosis.flags == ITS_FLAGS.split()
