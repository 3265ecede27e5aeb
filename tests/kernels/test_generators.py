"""Generated kernels, against SciPy and OpenCV."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from rgbconv_cli import feature_maps, load_kernel, shapes
from rgbconv_cli.kernels.generators import GENERATORS, usage
from rgbconv_cli.pipeline.recipe import checked_plan

from support import ROOT, noise

X = noise(70, 90) / 255


def blurred(sigma):
    return ndimage.gaussian_filter(X, sigma, mode="nearest")


def weights_of(name):
    return load_kernel(name).weights[0, 0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((f"gaussian:{sigma}", blurred(sigma)) for sigma in (0.1, 0.6, 2, 7.3, 30)),
        ("box:5", ndimage.uniform_filter(X, 5, mode="nearest")),
        ("motion:7", ndimage.uniform_filter1d(X, 7, 1, mode="nearest")),
        ("motion:7:90", ndimage.uniform_filter1d(X, 7, 0, mode="nearest")),
        ("unsharp:2", 2 * X - blurred(2)),
        ("unsharp:1:0.5", 1.5 * X - blurred(1) / 2),
        ("dog:3:1", blurred(3) - blurred(1)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_against_scipy(name, expected):
    assert_allclose(feature_maps(X, name)[0], expected, atol=2e-6)


def test_log_is_scipys_but_for_its_sum():
    expected = ndimage.gaussian_laplace(X, 2, mode="nearest")
    assert_allclose(feature_maps(X, "log:2")[0], expected, atol=3e-4)
    assert np.abs(expected).max() > 0.02


def test_a_disk_holds_the_pixels_within_its_radius():
    inside = ndimage.distance_transform_edt(np.pad([[0]], 4, constant_values=1)) <= 4
    assert_allclose(weights_of("disk:4"), inside / inside.sum())


def test_motion_runs_anticlockwise_from_the_right():
    weights = weights_of("motion:21:30")
    y, x = np.indices(weights.shape) - np.reshape(weights.shape, (2, 1, 1)) // 2
    assert (weights * x * y).sum() / (weights * x * x).sum() == pytest.approx(-0.577, abs=0.01)
    assert (weights * (x**2 + y**2)).sum() == pytest.approx(21**2 / 12, rel=0.03)


@pytest.mark.parametrize("degrees", [0, 30, 135])
def test_gabor_is_opencvs_but_for_its_scale_and_sum(degrees):
    weights = weights_of(f"gabor:8:{degrees}")
    expected = cv2.getGaborKernel(weights.shape, 0.5622 * 8, np.radians(degrees), 8, 1, 0)
    assert_allclose(weights / weights.max(), expected, atol=5e-3)


@pytest.mark.parametrize("name", GENERATORS)
def test_each_is_listed_documented_and_works_in_a_network(rgbconv, name):
    example = f"{name}:{GENERATORS[name].example}"
    total = weights_of(example).sum(dtype=float)
    assert total == pytest.approx(0 if name in ("log", "dog", "gabor") else 1, abs=1e-6)
    assert usage(name) in rgbconv("kernels", "list").out
    row = f"| `{usage(name)}` | {GENERATORS[name].description}"
    assert row in (ROOT / "docs/kernels.md").read_text("utf-8")
    Path("n.yaml").write_text(f"layers: [{{type: conv, kernel: {example}}}]")
    assert (feature_maps(X, network="n.yaml") == feature_maps(X, example)).all()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("gaussian", "expected gaussian:SIGMA"),
        ("gaussian:2:3", "expected gaussian:SIGMA"),
        ("gaussian:0", "at least"),
        ("gaussian:sigma=2", "SIGMA: found"),
        ("box:2.5", "whole number"),
        ("dog:2:2", "no difference"),
        *((f"{name}:1e9", "over the limit") for name in GENERATORS if name != "dog"),
    ],
)
def test_refusals_show_an_example(rgbconv, text, said):
    outcome = rgbconv("shapes", "-k", text)
    assert outcome.status == 2 and said in outcome.err
    assert rgbconv("shapes", "-k", outcome.err.split()[-1]).status == 0


def test_a_very_wide_blur_of_a_photo_is_within_the_limits():
    assert checked_plan(shapes("gaussian:150").recipe, (3, 3000, 4000)).total_mult_adds > 5e13
