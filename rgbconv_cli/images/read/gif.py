"""GIF, still or animated. Each frame is a patch, which is laid on the screen as browsers do it.

Pillow only decompresses the patches. It would fill a wiped area with a colour, and it judges by
the first frame alone whether an animation has colour or transparency.
"""

import io
from itertools import pairwise
from typing import IO

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images import gif_blocks as gif
from rgbconv_cli.images.gif_blocks import GifContents, GifFrame
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.formats import Check, FrameReader, all_bytes, several_in_a_row
from rgbconv_cli.images.read.pillow import load_whole, open_with_pillow

_ALL_GREYS = bytes(level for level in range(256) for _ in "RGB")  # Each index is its own grey.
_BAND_ROWS = 256  # NumPy widens indices to 8 bytes each, so a large frame is painted in bands.


def read_gif(file: IO[bytes]) -> FrameReader:
    """Open a GIF, or raise an error if it has lost frames."""
    contents = gif.read_gif_blocks(all_bytes(file))
    if contents.following in (b"GIF87a", b"GIF89a"):
        raise several_in_a_row()
    if not contents.frames:
        raise ValueError("it has no picture")
    # No GIF says how many frames it has, so only the end marker shows that none is lost.
    if contents.following is None and _is_animation(contents):
        raise ValueError("it ends early")
    screen = _Screen(contents)

    def read_frame(number: int, check: Check) -> Picture:
        pixels = screen.pixels_of(number, check)
        delay = contents.frames[number].control.delay
        duration = None if delay is None else 10 * delay
        return Picture(
            pixels, 255, has_alpha=screen.has_alpha, profile=contents.profile, duration=duration
        )

    return FrameReader(read_frame, len(contents.frames), _plays(contents.repeats))


def _is_animation(contents: GifContents) -> bool:
    has_timing = contents.repeats is not None or bool(contents.frames[0].control.delay)
    return has_timing or len(contents.frames) > 1


def _plays(repeats: int | None) -> int:
    if repeats is None:
        return 1
    return repeats + 1 if repeats else 0


class _Screen:
    """Draws the frames of one file. It is fastest when they are asked for in order."""

    def __init__(self, contents: GifContents) -> None:
        self._frames = contents.frames
        # Browsers make room for a first frame that is too large, and cut off later ones.
        first = self._frames[0]
        self._height = max(contents.height, first.top + first.height)
        self._width = max(contents.width, first.left + first.width)
        is_grey = all(_ALL_GREYS.startswith(frame.palette) for frame in self._frames)
        self._colours = 1 if is_grey else 3
        self.has_alpha = self._can_be_transparent()
        self._pixels: Array = np.empty(0)
        self._next_frame = 0

    def _can_be_transparent(self) -> bool:
        """Tell whether the empty screen can show in any frame."""
        first = self._frames[0]
        whole_screen = first._replace(left=0, top=0, width=self._width, height=self._height)
        if not _hides(first, whole_screen):
            return True
        is_empty_behind = True
        for frame, next_frame in pairwise(self._frames):
            disposal = frame.control.disposal
            leaves_a_hole = disposal == gif.WIPE or (disposal == gif.PUT_BACK and is_empty_behind)
            if leaves_a_hole and not _hides(next_frame, frame):
                return True
            is_empty_behind = leaves_a_hole
        return False

    def pixels_of(self, number: int, check: Check) -> Array:
        """Return the whole screen as it looks while this frame is shown."""
        check((self._colours, self._height, self._width))
        if number < self._next_frame:
            self._next_frame = 0
        while self._next_frame < number:
            self._draw_next_frame(check)
        return self._draw_next_frame(check)

    def _draw_next_frame(self, check: Check) -> Array:
        frame = self._frames[self._next_frame]
        if frame.height > self._height or frame.width > self._width:
            check((self._colours, frame.height, frame.width))
        colours = self._colour_table(frame)
        transparent_index = frame.control.transparent_index
        empty_pixel = colours[transparent_index or 0].copy()
        empty_pixel[self._colours :] = 0
        if self._next_frame == 0:
            self._pixels = np.tile(empty_pixel, (self._height, self._width, 1))

        area = np.s_[frame.top : frame.top + frame.height, frame.left : frame.left + frame.width]
        shown = self._pixels.copy()
        rows, columns, _ = shown[area].shape
        if rows and columns:
            _paint(shown[area], _decompress(frame)[:rows, :columns], colours, transparent_index)
        if frame.control.disposal == gif.WIPE:
            self._pixels[area] = empty_pixel
        elif frame.control.disposal != gif.PUT_BACK:
            self._pixels[area] = shown[area]
        self._next_frame += 1
        return shown

    def _colour_table(self, frame: GifFrame) -> Array:
        """Make the opaque pixel for each of the 256 indices. Those past the palette are black."""
        palette = (frame.palette or _ALL_GREYS).ljust(len(_ALL_GREYS), b"\0")
        table = np.frombuffer(palette, np.uint8).reshape(256, 3)[:, : self._colours]
        if self.has_alpha:
            return np.column_stack([table, np.full(256, 255, np.uint8)])
        return table


def _hides(upper: GifFrame, lower: GifFrame) -> bool:
    """Tell whether a frame is opaque, and covers all of another one's area."""
    return (
        upper.control.transparent_index is None
        and upper.left <= lower.left
        and upper.top <= lower.top
        and upper.left + upper.width >= lower.left + lower.width
        and upper.top + upper.height >= lower.top + lower.height
    )


def _paint(area: Array, indices: Array, colours: Array, transparent_index: int | None) -> None:
    """Put the colour of each index into an area, except where the index is the transparent one."""
    for top in range(0, len(area), _BAND_ROWS):
        rows = slice(top, top + _BAND_ROWS)
        patch = colours.take(indices[rows], axis=0)
        if transparent_index is None:
            area[rows] = patch
        else:
            np.copyto(area[rows], patch, where=(indices[rows] != transparent_index)[..., None])


def _decompress(frame: GifFrame) -> Array:
    """Return a patch's indices. Pillow gives those as the greys of a file without a palette."""
    alone = frame._replace(left=0, top=0, palette=b"")
    data = gif.file_header(frame.width, frame.height) + alone.as_bytes() + gif.END
    return load_whole(open_with_pillow("Gif", io.BytesIO(data))).pixels[..., 0]
