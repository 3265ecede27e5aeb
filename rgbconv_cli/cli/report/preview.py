"""Pictures in the terminal, two pixels to a character."""

from collections.abc import Sequence

import cv2
import numpy as np
from rich.color import Color
from rich.columns import Columns
from rich.console import Group
from rich.style import Style
from rich.text import Text

from rgbconv_cli.cli.report.console import Console
from rgbconv_cli.drawing.tiles import Tile
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.words import printable

_DARK_TO_LIGHT = " .:-=+*#%@"  # For a terminal without colours.
_WIDEST_PREVIEW = 160  # Characters. The tiles that are previewed have no more pixels.
_NARROWEST_TILE = 4
_TALLEST_TILE = 56  # Pixels, which take 28 lines: about one screen.
_GAP = 2


def print_preview(console: Console, tiles: Sequence[Tile]) -> None:
    """Print small pictures side by side, each under its title."""
    preview_width = min(console.rich.width, _WIDEST_PREVIEW)
    tile_width = max(preview_width // _tiles_per_row(len(tiles)) - _GAP, _NARROWEST_TILE)
    panels = []
    for tile in tiles:
        title = Text(printable(tile.title)[:tile_width], "cyan")
        panels.append(Group(title, _as_characters(console, _resized(tile.pixels, tile_width))))
    console.print(Columns(panels, padding=(0, _GAP)))


def _tiles_per_row(tile_count: int) -> int:
    if tile_count == 1:
        return 1
    return 2 if tile_count <= 4 else 4


def _resized(pixels: Array, most_width: int) -> Array:
    """Fit a picture into so many characters, with an even number of rows."""
    height, width = pixels.shape[:2]
    factor = min(most_width / width, min(most_width, _TALLEST_TILE) / height)
    new_width = max(round(width * factor), 1)
    lines = max(round(height * factor / 2), 1)
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_NEAREST
    return cv2.resize(pixels, (new_width, 2 * lines), interpolation=method)


def _as_characters(console: Console, pixels: Array) -> Text:
    """Draw each pair of rows as one line, with a half block for the upper pixel."""
    text = Text(no_wrap=True)
    in_colour = console.rich.color_system and not console.rich.no_color
    for upper_row, lower_row in zip(pixels[::2].tolist(), pixels[1::2].tolist(), strict=True):
        for upper, lower in zip(upper_row, lower_row, strict=True):
            if in_colour:
                style = Style(color=Color.from_rgb(*upper), bgcolor=Color.from_rgb(*lower))
                text.append("▀", style)
            else:
                brightness = np.mean([upper, lower]) / 256
                text.append(_DARK_TO_LIGHT[int(brightness * len(_DARK_TO_LIGHT))])
        text.append("\n")
    return text
