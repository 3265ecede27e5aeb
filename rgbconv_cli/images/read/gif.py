"""GIF, still or animated."""

import re
from typing import IO

from PIL.GifImagePlugin import GifImageFile

from rgbconv_cli.images.read.common import Film, all_bytes, several_in_a_row
from rgbconv_cli.images.read.pillow import film_of


def read_gif(file: IO[bytes]) -> Film:
    class Gif(GifImageFile):
        """Pillow drops a palette of plain greys, and then fails if a later frame has another."""

        has_palette = False

        def _is_palette_needed(self, p: bytes) -> bool:
            Gif.has_palette |= super()._is_palette_needed(p)
            return Gif.has_palette

    if re.search(rb"\0;GIF8[79]a", all_bytes(file)):
        raise several_in_a_row()
    file.seek(0)
    image = Gif(file)
    if image.mode == "L" and image.n_frames > 1:  # Counting the frames has shown it all palettes.
        file.seek(0)
        image = Gif(file)
    repeats = image.info.get("loop")  # After the first play; 0 is for ever.
    if repeats is None:
        return film_of(image, plays=1)
    return film_of(image, plays=repeats + 1 if repeats else 0)
