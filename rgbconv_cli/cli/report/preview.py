"""Pictures in the terminal, two pixels to a character."""

from collections.abc import Sequence

import cv2
import numpy as np
from rich.color import Color
from rich.columns import Columns
from rich.console import Console, Group
from rich.style import Style
from rich.text import Text

from rgbconv_cli.drawing.tiles import Tile
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.words import printable

_SHADES = " .:-=+*#%@"


def print_preview(console: Console, tiles: Sequence[Tile]) -> None:
    across = 1 if len(tiles) == 1 else 2 if len(tiles) <= 4 else 4
    width = max(min(console.width, 160) // across - 2, 4)
    panels = []
    for tile in tiles:
        height, own_width = tile.pixels.shape[:2]
        factor = min(width / own_width, min(width, 56) / height)
        size = max(round(own_width * factor), 1), max(round(height * factor / 2), 1) * 2
        method = cv2.INTER_AREA if factor < 1 else cv2.INTER_NEAREST
        title = Text(printable(tile.title)[:width], "cyan")
        panels.append(
            Group(title, _draw(console, cv2.resize(tile.pixels, size, interpolation=method)))
        )
    console.print(Columns(panels, padding=(0, 2)))


def _draw(console: Console, pixels: Array) -> Text:
    text = Text(no_wrap=True)
    in_colour = console.color_system and not console.no_color
    for upper, lower in zip(pixels[::2].tolist(), pixels[1::2].tolist(), strict=True):
        for top, bottom in zip(upper, lower, strict=True):
            if in_colour:
                text.append("▀", Style(color=Color.from_rgb(*top), bgcolor=Color.from_rgb(*bottom)))
            else:
                text.append(_SHADES[int(np.mean(top + bottom) * len(_SHADES) / 256)])
        text.append("\n")
    return text
