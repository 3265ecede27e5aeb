"""The suspects: their settings are typed values, and they include the true geometry."""

from dataclasses import replace
from itertools import chain, product

import cv2
import numpy as np
import pytest

import rgbconv_cli
from rgbconv_cli.diagnosis.baseline import IDENTITY_CONV, Baseline
from rgbconv_cli.diagnosis.suspects import catalogue
from rgbconv_cli.diagnosis.suspects.catalogue import FaultKind, Stage, SuspectTable
from rgbconv_cli.diagnosis.suspects.framing import (
    FrameGeometry,
    framing_suspect,
    rounded_otherwise,
    usual_framings,
)
from rgbconv_cli.diagnosis.suspects.image import grey_suspects
from rgbconv_cli.diagnosis.suspects.stride_and_padding import geometries_for_size
from rgbconv_cli.diagnosis.suspects.suspect import UNSTATED, Edit, Suspect
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.options.flags import as_arguments
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.options.kernel import KernelSpec
from rgbconv_cli.options.request import OPTIONS, read_request
from rgbconv_cli.planning.geometry import Window

from reference import onnx_conv
from support import PHOTO, noise, read_pixels, save_json

PHOTO_SIZE = (30, 45)


def make_baseline(subjects_own=None, **options):
    preparation = subjects_own or Preparation()
    kernel = KernelSpec(name="identity", conv=replace(IDENTITY_CONV), preparation=preparation)
    picture = Picture(noise(*PHOTO_SIZE, 3), 255)
    return Baseline.of_request(read_request(options), picture, kernel, threads=1)


def test_the_users_own_text_is_shown_and_its_value_is_used():
    baseline = make_baseline(mean="1/8", resize="16", tolerance="1")
    changes = {"resize": UNSTATED, "std": (0.25,)}
    assert baseline.flags(changes) == ["--mean", "1/8", "--std", "0.25"]
    preparation = baseline.preparation(changes)
    assert (preparation.mean, preparation.std, preparation.resize) == ((0.125,), (0.25,), None)


def test_each_setting_is_the_value_that_its_flag_gives():
    baseline = make_baseline(mean="0.4,0.5,0.6", activation="tanh")
    table = SuspectTable.of(baseline, Stage.PIXELS, Stage.TENSOR, Stage.SUMS)
    suspects = [*chain(*table.values()), *grey_suspects(baseline)]
    for geometry in geometries_for_size(Window((3, 3)), (16, 16), (8, 8)):
        suspects += geometry.suspects
    for suspect in suspects:
        for name, value in suspect.changes.items():
            if not isinstance(value, Edit):
                _, text = as_arguments({name: value})
                assert OPTIONS[name].kind.parse(text) == value


@pytest.mark.parametrize("subjects_own", [Preparation(), Preparation(resize=20, crop=(16, 16))])
@pytest.mark.parametrize("options", [{}, {"resize": "24", "crop": "12", "offset": "1,1"}])
def test_a_framing_replaces_the_users_and_the_kernels_own(subjects_own, options):
    baseline = make_baseline(subjects_own, **options)
    given = baseline.preparation({})
    for usual in usual_framings(PHOTO_SIZE, (15, 15)):
        for framing in [usual, *rounded_otherwise(usual, PHOTO_SIZE)]:
            if wanted := framing.preparation(PHOTO_SIZE, (15, 15), given):
                suspect = framing_suspect(wanted, PHOTO_SIZE, given, subjects_own)
                result = baseline.preparation(suspect.changes)
                assert FrameGeometry.of(result, PHOTO_SIZE) == FrameGeometry.of(wanted, PHOTO_SIZE)


@pytest.mark.parametrize(("side", "stride"), list(product([3, 4, 7], [1, 2, 3])))
def test_the_true_stride_and_padding_are_among_the_geometries(side, stride):
    x, weights = np.zeros((1, 41, 50), np.float32), np.zeros((1, 1, side, side), np.float32)
    for padding in (0, side // 2, side - 1):
        output_size = onnx_conv(x, weights, None, (stride, stride), [padding] * 4).shape[1:]
        geometries = list(geometries_for_size(Window((side, side)), (41, 50), output_size))
        assert all(geometry.sweep.output_size == output_size for geometry in geometries)
        truth = (41, 50), (stride, stride), (padding, padding)
        assert truth in [geometry.window_positions for geometry in geometries]


def swap_halves(pixels):
    return np.roll(pixels, len(pixels) // 2, axis=0)


@pytest.mark.parametrize("is_after_resize", [False, True])
def test_a_new_kind_of_fault_is_one_line_of_the_catalogue(monkeypatch, is_after_resize):
    """It is then found in an input tensor, in a kernel's maps and in a network's logits."""
    finding = "it swaps the upper and the lower half"
    made_up = Suspect(changes={"halves": Edit(swap_halves, is_after_resize)}, finding=finding)
    kind = FaultKind("halves", Stage.PIXELS, lambda baseline: [made_up])
    monkeypatch.setattr(catalogue, "KINDS", [*catalogue.KINDS, kind])

    def resize(pixels):
        return cv2.resize(pixels, (48, 45))

    rgb = read_pixels(PHOTO)
    small = swap_halves(resize(rgb)) if is_after_resize else resize(swap_halves(rgb))
    x = small.transpose(2, 0, 1) / 255
    weights = np.random.default_rng(0).standard_normal((20, 3, 3, 3), np.float32)
    maps = onnx_conv(x, weights)
    layers = [{"type": "conv", "weights": weights}, {"type": "relu"}, {"type": "global_avgpool"}]
    network = save_json("net.json", {"layers": [*layers, {"type": "flatten"}]})
    logits = maps.clip(0).mean((1, 2), dtype=np.float64)
    intent = {"resize": (45, 48), "resample": "opencv-linear"}
    for diagnosis in [
        rgbconv_cli.diagnose(PHOTO, None, x, **intent),
        rgbconv_cli.diagnose(PHOTO, weights, maps, **intent),
        rgbconv_cli.diagnose(PHOTO, None, logits, network=network, **intent),
    ]:
        assert diagnosis.best.findings == (finding,)
        assert diagnosis.best.mismatch.wrong_share == 0
