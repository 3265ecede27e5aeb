"""The slide as a GIF: the window slides over its input while the output fills in."""

from typing import IO

import numpy as np
from PIL import Image, ImageColor

from rgbconv_cli.drawing.paper import FAINT, INK
from rgbconv_cli.drawing.slide import INKS, MARK, Slide

_LAST_FRAME = 2500  # Milliseconds.


def save_animation(file: IO[bytes], slide: Slide) -> None:
    frames = [slide.at(stop.at, hides_later=True).image for stop in slide.scene.stops]
    palette = _palette(frames[-1])
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    pace = max(400, min(1500, 16_000 // len(frames)))
    first.save(
        file,
        "GIF",
        save_all=True,
        append_images=rest,
        duration=[pace] * len(rest) + [_LAST_FRAME] if rest else _LAST_FRAME,
        loop=0,
    )


def _palette(frame: Image.Image) -> Image.Image:
    """One for all frames keeps colours from flickering, and the file small."""
    # Text has too few pixels to win its colours a place.
    fixed = [ImageColor.getrgb(one) for one in ("white", INK, FAINT, MARK, *INKS.values())]
    common = np.reshape(frame.quantize(255 - len(fixed)).getpalette() or [], (-1, 3))
    # Pillow matches colours roughly, and would take a near white for the paper.
    colours = np.vstack([fixed, common[common.min(1) < 248]])
    palette = Image.new("P", (1, 1))
    palette.putpalette(colours.ravel().tolist())
    return palette
