"""Damaged images and kernel files end in a result or in a clear error."""

import random
from pathlib import Path

import pytest

import rgbconv_cli
from rgbconv_cli import RgbconvError

from image_files import one_of_each
from support import noise, save_image

IMAGES = one_of_each()
KERNELS = {
    "k.json": '{"name": "a", "version": 1, "weights": [[[1, 0.5]], [[2, 3]], [[-1, 1e-3]]],'
    ' "layout": "chw", "bias": [1], "labels": ["x"], "stride": [1, 2], "padding": "same",'
    ' "scale": 1/9, "activation": "clip:0:1", "input": {"mean": [1, 2, 3], "resize": 6}}',
    "k.yaml": "name: a\nweights:\n  - &row [1, 2, 1]\n  - *row\nbias: 1\ndilation: 2\ngroups: 1\n"
    "padding: [1, 2]\nborder: reflect\ninput:\n  <<: {std: 2, gray: luma}\n  crop: 5\n",
}
TOKENS = [
    *"[]{},:-\"'&*!#|>?\t\n\0 ",
    *"null true NaN .inf 1e39 1e-46 -1 0 2 1/0 [] {} [[1]] *row --- << !!set ../x".split(),
    *["9" * 5000, "\\ud800", "\\u0000", "é", "4294967296"],
]


def damaged(data, generator):
    data = bytearray(data)
    for _ in range(generator.randint(1, 4)):
        at = generator.randrange(min(len(data), generator.choice([32, 256, len(data)])))
        data[at] = generator.choice([0, 1, 2, 3, 8, 16, 127, 255, generator.randrange(256)])
    return bytes(data)


def mistyped(text, generator):
    for _ in range(generator.randint(1, 2)):
        at = generator.randrange(len(text))
        text = text[:at] + generator.choice(TOKENS) + text[at + generator.choice([0, 1, 1, 3]) :]
    return text


def outcome(image, kernel):
    """Any other exception fails the test."""
    try:
        rgbconv_cli.feature_maps(image, kernel=kernel)
    except RgbconvError:
        return "error"
    return "result"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", IMAGES)
def test_damaged_images(kind, monkeypatch):
    monkeypatch.setattr("rgbconv_cli.planning.limits.IMAGE_PIXELS", 100_000)
    generator = random.Random(kind)
    for _ in range(25):
        Path("image").write_bytes(damaged(IMAGES[kind], generator))
        (result,) = rgbconv_cli.apply("image", "identity", padding="same", output="out.png")
        assert result.status == "ok" or not result.error.startswith(("unexpected", "out of mem"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", KERNELS)
def test_mistyped_kernels(name):
    image, generator, seen = save_image("a.png", noise(8, 8, 3)), random.Random(name), set()
    for _ in range(400):
        Path(name).write_text(mistyped(KERNELS[name], generator), encoding="utf-8")
        seen.add(outcome(image, name))
    assert seen == {"result", "error"}
