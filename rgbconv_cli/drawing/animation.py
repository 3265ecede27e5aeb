"""The slide as a GIF: the window slides over its input while the output fills in."""

from typing import IO

import numpy as np
from PIL import Image, ImageColor

from rgbconv_cli.drawing.paper import FAINT, INK
from rgbconv_cli.drawing.slide import CHANNEL_INKS, MARK, Slide

# Times are in milliseconds. A frame stays long enough to follow, and the last one to be read.
_WHOLE_ANIMATION = 16_000
_SHORTEST_FRAME = 400
_LONGEST_FRAME = 1500
_LAST_FRAME = 2500

_PALETTE_COLOURS = 255  # A GIF has 256. Pillow uses one for the pixels that stay as they were.
_NEARLY_WHITE = 248
_PALE_GREY = "#f5f5f5"  # Of cells that hold 0, or nothing yet.


def save_animation(file: IO[bytes], slide: Slide) -> None:
    """Write the slide's frames as a GIF that loops."""
    frames = [paper.image for paper in slide.frames()]
    palette = _shared_palette(frames[-1])
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    duration = max(_SHORTEST_FRAME, min(_LONGEST_FRAME, _WHOLE_ANIMATION // len(frames)))
    first.save(
        file,
        "GIF",
        save_all=True,
        append_images=rest,
        duration=[duration] * len(rest) + [_LAST_FRAME] if rest else _LAST_FRAME,
        loop=0,
    )


def _shared_palette(frame: Image.Image) -> Image.Image:
    """Choose one palette for all the frames, so that no colour flickers and the file is small."""
    # Text has too few pixels to win its colours a place.
    text_colours = ("white", INK, FAINT, MARK, *CHANNEL_INKS.values())
    fixed = [ImageColor.getrgb(colour) for colour in (*text_colours, _PALE_GREY)]
    commonest = frame.quantize(_PALETTE_COLOURS - len(fixed)).getpalette() or []
    colours = np.reshape(commonest, (-1, 3))
    # Pillow matches colours roughly, and would paint the paper in a colour that is nearly white.
    colours = colours[colours.min(axis=1) < _NEARLY_WHITE]
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.vstack([fixed, colours]).ravel().tolist())
    return palette
