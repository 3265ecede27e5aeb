import gc
import time
import tracemalloc
import weakref

import cv2
import numpy as np
import pytest

from rgbconv_cli import apply, conv2d
from rgbconv_cli.engine import maps, recycling
from rgbconv_cli.export import results

from support import PHOTO, noise, save_image


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "green"},
        {"kernel": "gaussian_blur"},
        {"kernel": "edges", "sheet": True},
        {"network": "focus"},
    ],
)
def test_an_image_is_freed_without_waiting_for_the_collector(options):
    image = save_image("in.png", noise(600, 600, 4))
    apply(image, jobs=1, **options)  # Imports, and takes the scratch memory that stays.
    gc.disable()
    tracemalloc.start()
    try:
        (result,) = apply(image, jobs=1, **options)
        kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert result.status == "ok"
    assert kept < 200_000


@pytest.mark.parametrize("kernel", ["edges", "gabor", "sobel_x"])
@pytest.mark.parametrize("options", [{}, {"range": "shared"}, {"format": "tiff", "depth": 16}])
@pytest.mark.parametrize("room", [1, 600_000])
def test_results_too_large_to_hold_are_drawn_the_same(monkeypatch, kernel, options, room):
    (whole,) = apply(PHOTO, kernel, output="whole", **options)
    monkeypatch.setattr(results, "HELD_VALUES", room)
    monkeypatch.setattr(results, "_BAND_VALUES", 1)
    monkeypatch.setattr(maps, "_PIECE_VALUES", 20_000)
    (in_pieces,) = apply(PHOTO, kernel, output="pieces", **options)
    assert whole.outputs
    for first, second in zip(whole.outputs, in_pieces.outputs, strict=True):
        gaps = cv2.absdiff(*(cv2.imread(path, cv2.IMREAD_UNCHANGED) for path in (first, second)))
        assert gaps.max() <= 1


def test_a_dropped_result_is_reused_only_after_its_last_view_and_then_let_go(monkeypatch):
    monkeypatch.setattr(recycling, "KEPT_SECONDS", 0.5)
    x, weights = noise(1, 1000, 1000), np.ones((9, 1, 1, 1))
    view = conv2d(x, weights)[3:, ::2][0]
    second = conv2d(x, -weights)
    assert (view == x[0, ::2]).all()
    address = second.ctypes.data
    del second
    assert conv2d(x, weights).ctypes.data == address
    block = weakref.ref(recycling._spare[0])
    for _ in range(600):
        if block() is None:
            break
        time.sleep(0.05)
    assert block() is None
