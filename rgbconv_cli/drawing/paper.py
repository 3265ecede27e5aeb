"""Drawing text, enlarged pixels and colour bars on white paper. Sheets and slides use it."""

import unicodedata
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.words import format_number, printable

# All lengths are in pixels of the paper.
MARGIN = 28

INK = "#1c1f24"
FAINT = "#646b76"
RULE = "#c9cdd4"
ALERT = "#c2410c"

_THINNEST_PICTURE = 8  # A thinner strip could not be seen.
_SMALLEST_NUMBERED_CELL = 44  # A number does not fit into a smaller cell.
_COLOUR_BAR_HEIGHT = 8
_LONGEST_TEXT = 300  # Letters. No paper is wide enough for more.
_LUMA_WEIGHTS = np.array([0.3, 0.59, 0.11])
_DARKEST_UNDER_INK = 135  # On a darker colour, white text is easier to read.

# Pillow's built-in font has little beyond ASCII, and a very narrow space.
_TO_ASCII = str.maketrans({" ": "  ", "×": "x", "→": "->", "…": "...", "−": "-", "°": " deg"})


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def shown_size(size: Pair, box: Pair) -> Pair:
    """Return the height and width at which a picture of this size is drawn in a box.

    A tiny picture grows by a whole factor, and a thin strip is widened until it can be seen.
    """
    height, width = size
    box_height, box_width = box
    factor = min(box_height / height, box_width / width)
    if factor >= 2:
        factor = int(factor)
    return (
        max(int(height * factor), min(_THINNEST_PICTURE, box_height)),
        max(int(width * factor), min(_THINNEST_PICTURE, box_width)),
    )


def ink_on(background: Array) -> str:
    """Choose a text colour that can be read on this RGB colour."""
    return INK if background @ _LUMA_WEIGHTS > _DARKEST_UNDER_INK else "white"


class Paper:
    """A white picture to draw on. Positions are x and y from its top left corner."""

    def __init__(self, height: int, width: int) -> None:
        self.image = Image.new("RGB", (width, height), "white")
        self.draw = ImageDraw.Draw(self.image)

    def copy(self) -> "Paper":
        paper = Paper(self.image.height, self.image.width)
        paper.image.paste(self.image)
        return paper

    def pixels(self) -> Array:
        return np.asarray(self.image)

    def heading(self, title: str, subtitle: str, zoom: float = 1) -> None:
        """Write a title and a subtitle at the top."""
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
        """Write one line, cut short if it is wider than `room`. The anchors are Pillow's."""
        # Accents are dropped. Other scripts show as boxes.
        text = printable(text[:_LONGEST_TEXT]).translate(_TO_ASCII)
        letters = unicodedata.normalize("NFKD", text)
        text = "".join(letter for letter in letters if not unicodedata.combining(letter))
        if len(text) * size > room:  # Measuring is slow, so short texts are not measured.
            width = _font(size).getlength(text)
            if width > room:
                fitting = int(len(text) * room / width) - len("...")
                text = text[: max(fitting, 1)] + "..."
        self.draw.text((x, y), text, colour, _font(size), anchor)

    def picture(
        self, x: int, y: int, pixels: Array, box: Pair, numbers: Array | None = None
    ) -> Pair:
        """Draw a picture without smoothing, and return the height and width that it took.

        If its pixels become large enough, `numbers` are written into them.
        """
        rows, columns = pixels.shape[:2]
        height, width = shown_size((rows, columns), box)
        enlarged = Image.fromarray(pixels).resize((width, height), Image.Resampling.NEAREST)
        self.image.paste(enlarged, (x, y))
        self.draw.rectangle((x - 1, y - 1, x + width, y + height), outline=RULE)
        cell = min(width / columns, height / rows)
        if numbers is not None and cell >= _SMALLEST_NUMBERED_CELL:
            font_size = min(int(cell / 4.3), 22)
            for (row, column), value in np.ndenumerate(numbers):
                self.text(
                    x + (column + 0.5) * cell,
                    y + (row + 0.5) * cell,
                    format_number(float(value)),
                    font_size,
                    ink_on(pixels[row, column]),
                    anchor="mm",
                )
        return height, width

    def colour_bar(
        self, x: int, y: int, width: int, colours: Array, ends: tuple[float, float]
    ) -> None:
        """Draw a colour map as a bar, with the values of its two ends below it."""
        low, high = ends
        bottom = y + _COLOUR_BAR_HEIGHT
        bar = Image.fromarray(colours[None])
        self.image.paste(bar.resize((width, _COLOUR_BAR_HEIGHT), Image.Resampling.NEAREST), (x, y))
        self.draw.rectangle((x - 1, y - 1, x + width, bottom), outline=RULE)
        self.text(x, bottom + 3, format_number(low), 12, FAINT)
        self.text(x + width, bottom + 3, format_number(high), 12, FAINT, anchor="ra")
