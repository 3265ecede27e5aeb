import gc
import tracemalloc

import cv2
import pytest

from rgbconv_cli import apply
from rgbconv_cli.engine import maps
from rgbconv_cli.output import encoders
from rgbconv_cli.results import layer_result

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
    monkeypatch.setattr(layer_result, "KEPT_FOR_DRAWING", room)
    monkeypatch.setattr(encoders, "_BAND_VALUES", 1)
    monkeypatch.setattr(maps, "_PIECE_VALUES", 20_000)
    (in_pieces,) = apply(PHOTO, kernel, output="pieces", **options)
    assert whole.outputs
    for first, second in zip(whole.outputs, in_pieces.outputs, strict=True):
        gaps = cv2.absdiff(*(cv2.imread(path, cv2.IMREAD_UNCHANGED) for path in (first, second)))
        assert gaps.max() <= 1
