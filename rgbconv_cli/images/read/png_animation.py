"""Animated PNG. Each frame is a patch, which is laid on the screen as its control chunk says.

Pillow is not used: it keeps only 8 bits, and departs from the standard in wiping the first frame.
"""

import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.png_chunks import Chunk, read_header, small_png
from rgbconv_cli.images.read.alpha import lay_over

_KEEP, _WIPE, _PUT_BACK = 0, 1, 2  # What happens to a frame's area when its time is over.
_USUAL_DENOMINATOR = 100  # A denominator of 0 means this.


class _PngFrame(NamedTuple):
    """The fields of an fcTL chunk."""

    width: int
    height: int
    left: int = 0
    top: int = 0
    delay_numerator: int = 0
    delay_denominator: int = 0
    disposal: int = _WIPE
    blends: bool = False

    @property
    def duration(self) -> float:
        """How long the frame is shown, in milliseconds."""
        return 1000 * self.delay_numerator / (self.delay_denominator or _USUAL_DENOMINATOR)


class PngAnimation:
    """Draws the frames of one file. It is fastest when they are asked for in order."""

    def __init__(self, chunks: list[Chunk], decode: Callable[[bytes], Array]) -> None:
        self._decode = decode
        self._header = read_header(chunks[0].body)
        self._palette_chunks = b"".join(
            chunk.whole for chunk in chunks if chunk.kind in (b"PLTE", b"tRNS")
        )
        self.frames: list[_PngFrame] = []
        self._compressed_rows: list[list[memoryview]] = []  # For each frame.
        self.has_cover = False
        for kind, body, _ in chunks:
            if kind == b"acTL":
                announced_frames, self.plays = struct.unpack(">II", body)
            elif kind == b"fcTL":  # This and fdAT start with a sequence number of 4 bytes.
                self._start_frame(_PngFrame(*struct.unpack(">4x4I2HB?", body)))
            elif kind == b"fdAT":
                self._compressed_rows[-1].append(body[4:])
            elif kind == b"IDAT":
                if not self.frames:
                    self.has_cover = True
                    self._start_frame(_PngFrame(self._header.width, self._header.height))
                self._compressed_rows[-1].append(body)
        if len(self.frames) - self.has_cover != announced_frames:
            raise ValueError(f"it should have {announced_frames} frames")
        self._screen: Array = np.empty(0)
        self._next_frame = 0

    def _start_frame(self, control: _PngFrame) -> None:
        self.frames.append(control)
        self._compressed_rows.append([])

    def pixels_of(self, number: int) -> Array:
        """Return the whole screen as it looks while this frame is shown."""
        if number < self._next_frame:
            self._next_frame = 0
        while self._next_frame < number:
            self._draw_next_frame()
        return self._draw_next_frame()

    def _draw_next_frame(self) -> Array:
        number = self._next_frame
        frame = self.frames[number]
        bottom = frame.top + frame.height
        right = frame.left + frame.width
        if bottom > self._header.height or right > self._header.width:
            raise ValueError("a frame lies outside the picture")
        header = self._header._replace(width=frame.width, height=frame.height)
        compressed_rows = b"".join(self._compressed_rows[number])
        patch = self._decode(small_png(header, compressed_rows, self._palette_chunks))
        channels = patch.shape[2]

        area = np.s_[frame.top : bottom, frame.left : right]
        if number == 0:
            shape = (self._header.height, self._header.width, channels)
            self._screen = np.zeros(shape, patch.dtype)
        elif frame.blends and channels in (2, 4):
            patch = lay_over(patch, self._screen[area])
        shown = self._screen.copy()
        shown[area] = patch
        if frame.disposal == _KEEP:
            self._screen[area] = patch
        elif frame.disposal != _PUT_BACK:
            self._screen[area] = 0
        self._next_frame += 1
        return shown
