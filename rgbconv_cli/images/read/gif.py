"""GIF, still or animated."""

import re
from typing import IO

from PIL.GifImagePlugin import GifImageFile

from rgbconv_cli.images.read.common import Film, all_bytes, several_in_a_row
from rgbconv_cli.images.read.pillow import film_of

# The control block of a frame that has a transparent colour, and is wiped after its time.
_WIPED_CLEAR = rb"(?s)!\xf9\x04[\x09\x0b]...\0"


def read_gif(file: IO[bytes]) -> Film:
    data = all_bytes(file)
    if re.search(rb"\0;GIF8[79]a", data):
        raise several_in_a_row()
    may_turn_clear = bool(re.search(_WIPED_CLEAR, data))

    class Gif(GifImageFile):
        """Pillow drops a palette of plain greys, and then fails if a later frame has another."""

        has_palette = may_turn_clear

        def _is_palette_needed(self, p: bytes) -> bool:
            Gif.has_palette |= super()._is_palette_needed(p)
            return Gif.has_palette

        def _seek(self, frame: int, update_image: bool = True) -> None:
            super()._seek(frame, update_image)
            if may_turn_clear and self.mode == "RGB":  # Pillow goes by the first frame alone.
                self.im, self._mode = self.im.convert("RGBA"), "RGBA"

        @property
        def has_transparency_data(self) -> bool:
            return may_turn_clear or super().has_transparency_data

    file.seek(0)
    image = Gif(file)
    if image.mode == "L" and image.n_frames > 1:  # Counting the frames has shown it all palettes.
        file.seek(0)
        image = Gif(file)
    repeats = image.info.get("loop")  # After the first play; 0 is for ever.
    if repeats is None:
        return film_of(image, plays=1)
    return film_of(image, plays=repeats + 1 if repeats else 0)
