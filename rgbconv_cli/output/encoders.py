"""Turning the pieces of a result into the contents of its files."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import IO, Any

import numpy as np

from rgbconv_cli.drawing.scales import Scale, quantize
from rgbconv_cli.engine.maps import Array, Floats, Maps, Piece
from rgbconv_cli.engine.tensor import is_interleaved
from rgbconv_cli.images.write.npy import ArrayWriter
from rgbconv_cli.images.write.pictures import Canvas, PictureWriter
from rgbconv_cli.parallel.threads import for_each
from rgbconv_cli.planning.geometry import Shape

# The values in a band of one map. Shorter bands compress worse, and cost more calls.
_BAND_VALUES = 1 << 18
_MOST_PLANES_FOR_OPENCV = 4


class Encoder(ABC):
    """Writes some maps a piece at a time, so that they never have to exist whole."""

    @abstractmethod
    def pieces(self, maps: Maps) -> list[Piece]:
        """Cut the maps into the pieces that this encoder takes, in the order of the file."""

    @abstractmethod
    def encode(self, piece: Piece, values: Floats) -> Any:
        """Scale and compress one piece. Several threads call this at once."""

    @abstractmethod
    def append(self, piece: Piece, encoded: Any) -> None:
        """Write what `encode` returned. The pieces arrive one at a time and in order."""

    @abstractmethod
    def finish(self, threads: int) -> None:
        """Write whatever follows the last piece."""


class MapsEncoder(Encoder):
    """Writes feature maps, each into a picture file of its own."""

    def __init__(
        self,
        files: Mapping[int, IO[bytes]],
        scales: Sequence[Scale],
        canvas: Canvas,
        colours: Array | None,
    ) -> None:
        """`files` are for neighbouring maps, by the map's position. `colours` is a colour map."""
        self.writers = {index: PictureWriter(file, canvas) for index, file in files.items()}
        self.group = range(min(files), max(files) + 1)
        self.scales, self.canvas, self.colours = scales, canvas, colours

    def pieces(self, maps: Maps) -> list[Piece]:
        rows_together = self.writers[self.group[0]].rows_together
        return maps.pieces(self.group, per_map=_BAND_VALUES, step=rows_together)

    def encode(self, piece: Piece, values: Floats) -> list[Any]:
        return [
            self.writers[index].pack(self._pixels(plane, self.scales[index]))
            for index, plane in zip(piece.maps, values, strict=True)
        ]

    def append(self, piece: Piece, encoded: list[Any]) -> None:
        for index, band in zip(piece.maps, encoded, strict=True):
            self.writers[index].add(band)

    def finish(self, threads: int) -> None:
        for_each(PictureWriter.finish, list(self.writers.values()), threads)

    def _pixels(self, plane: Floats, scale: Scale) -> Array:
        levels = quantize(plane, scale, self.canvas.depth)
        if not self.canvas.has_alpha:
            return levels[..., None]
        # Missing cells are NaN, and become transparent.
        alpha = np.where(np.isnan(plane), 0, np.iinfo(levels.dtype).max).astype(levels.dtype)
        return np.dstack([levels if self.colours is None else self.colours[levels], alpha])


class PictureEncoder(Encoder):
    """Writes a filtered picture: all of its channels, and its opacity, into one file."""

    def __init__(
        self,
        file: IO[bytes],
        scales: Sequence[Scale],
        canvas: Canvas,
        colours: Array | None,
        shown_channels: list[int],
        opacity: Maps | None,
        full_opacity: float,
    ) -> None:
        self.writer = PictureWriter(file, canvas)
        self.scales, self.depth, self.colours = scales, canvas.depth, colours
        self.shown_channels = shown_channels
        self.opacity = opacity if canvas.has_alpha else None
        self.full_opacity = full_opacity
        has_one_scale = len(set(scales)) == 1
        self.is_plain_rgb = shown_channels == [0, 1, 2] and has_one_scale and not self.opacity

    def pieces(self, maps: Maps) -> list[Piece]:
        return maps.pieces(together=maps.shape[0], step=self.writer.rows_together)

    def encode(self, piece: Piece, values: Floats) -> Any:
        if self.is_plain_rgb and is_interleaved(values):  # The channels need not be pulled apart.
            return self.writer.pack(quantize(values.transpose(1, 2, 0), self.scales[0], self.depth))
        planes = [
            quantize(values[channel], self.scales[channel], self.depth)
            for channel in self.shown_channels
        ]
        if self.colours is not None:
            planes = [colour.take(planes[0]) for colour in self.colours.T]
        if self.opacity:
            planes.append(self._alpha(self.opacity.read(Piece(range(1), piece.rows))[0]))
        return self.writer.pack(_interleaved(planes))

    def append(self, piece: Piece, encoded: Any) -> None:
        self.writer.add(encoded)

    def finish(self, threads: int) -> None:
        self.writer.finish()

    def _alpha(self, opacity: Floats) -> Array:
        if self.depth == "float":
            return opacity / np.float32(self.full_opacity)
        return quantize(opacity, Scale(0, self.full_opacity), self.depth)


class ArrayEncoder(Encoder):
    """Writes the values as they were computed, after the header of a .npy file or alone."""

    def __init__(self, file: IO[bytes], shape: Shape, dtype: np.dtype[Any]) -> None:
        self.writer = ArrayWriter(file, shape, dtype)

    def pieces(self, maps: Maps) -> list[Piece]:
        return maps.pieces()

    def encode(self, piece: Piece, values: Floats) -> Floats:
        return values

    def append(self, piece: Piece, encoded: Floats) -> None:
        self.writer.write(piece, encoded)

    def finish(self, threads: int) -> None:
        """Nothing follows the values."""


def _interleaved(planes: list[Array]) -> Array:
    """Join planes into height × width × samples. OpenCV does that faster than NumPy."""
    import cv2

    if len(planes) > _MOST_PLANES_FOR_OPENCV:
        return np.dstack(planes)
    return np.asarray(cv2.merge(planes)).reshape(*planes[0].shape, len(planes))
