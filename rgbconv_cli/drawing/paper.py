"""Drawing text, enlarged pixels and colour bars on a white page."""

import unicodedata
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.words import format_number, printable

INK, FAINT, RULE, ALERT = "#1c1f24", "#646b76", "#c9cdd4", "#c2410c"
MARGIN = 28
# Pillow's built-in font has little beyond ASCII, and a very narrow space.
_PLAIN = str.maketrans({" ": "  ", "×": "x", "→": "->", "…": "...", "−": "-", "°": " deg"})


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def shown_size(size: Pair, box: Pair) -> Pair:
    """Tiny pictures grow by a whole factor; a thin strip is widened until it can be seen."""
    factor = min(box[0] / size[0], box[1] / size[1])
    factor = int(factor) if factor >= 2 else factor
    return max(int(size[0] * factor), min(8, box[0])), max(int(size[1] * factor), min(8, box[1]))


class Paper:
    def __init__(self, height: int, width: int) -> None:
        self.image = Image.new("RGB", (width, height), "white")
        self.draw = ImageDraw.Draw(self.image)

    def copy(self) -> "Paper":
        page = Paper(self.image.height, self.image.width)
        page.image.paste(self.image)
        return page

    def pixels(self) -> Array:
        return np.asarray(self.image)

    def heading(self, title: str, subtitle: str, zoom: float = 1) -> None:
        room = self.image.width - 2 * MARGIN
        self.text(MARGIN, MARGIN - 6, title, round(24 * zoom), room=room)
        self.text(MARGIN, MARGIN + 28 * zoom, subtitle, round(15 * zoom), FAINT, room=room)

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size: int,
        colour: str = INK,
        *,
        anchor: str = "la",
        room: float = 10_000,
    ) -> None:
        # Accents are dropped; other scripts show as boxes.
        letters = unicodedata.normalize("NFKD", printable(text[:300]).translate(_PLAIN))
        text = "".join(letter for letter in letters if not unicodedata.combining(letter))
        if len(text) * size > room and (length := _font(size).getlength(text)) > room:
            text = text[: max(int(len(text) * room / length) - 3, 1)] + "..."
        self.draw.text((x, y), text, colour, _font(size), anchor)

    def picture(
        self, x: int, y: int, pixels: Array, box: Pair, numbers: Array | None = None
    ) -> Pair:
        """Enlarged without smoothing. Returns the size that it took."""
        height, width = shown_size((pixels.shape[0], pixels.shape[1]), box)
        enlarged = Image.fromarray(pixels).resize((width, height), Image.Resampling.NEAREST)
        self.image.paste(enlarged, (x, y))
        self.draw.rectangle((x - 1, y - 1, x + width, y + height), outline=RULE)
        cell = min(width / pixels.shape[1], height / pixels.shape[0])
        if numbers is not None and cell >= 44:
            for (row, column), value in np.ndenumerate(numbers):
                is_light = pixels[row, column] @ np.array([0.3, 0.59, 0.11]) > 135
                self.text(
                    x + (column + 0.5) * cell,
                    y + (row + 0.5) * cell,
                    format_number(float(value)),
                    min(int(cell / 4.3), 22),
                    INK if is_light else "white",
                    anchor="mm",
                )
        return height, width

    def colour_bar(
        self, x: int, y: int, width: int, colours: Array, ends: tuple[float, float]
    ) -> None:
        bar = Image.fromarray(colours[None]).resize((width, 8), Image.Resampling.NEAREST)
        self.image.paste(bar, (x, y))
        self.draw.rectangle((x - 1, y - 1, x + width, y + 8), outline=RULE)
        self.text(x, y + 11, format_number(ends[0]), 12, FAINT)
        self.text(x + width, y + 11, format_number(ends[1]), 12, FAINT, anchor="ra")
