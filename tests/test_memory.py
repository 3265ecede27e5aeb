import gc
import tracemalloc

import pytest

from rgbconv_cli import apply

from support import noise, save_image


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
