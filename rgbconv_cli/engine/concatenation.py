"""Several layers' maps side by side."""

from collections.abc import Iterator, Sequence

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats, Maps, Piece


class Concatenated(Maps):
    """The maps of the first part, then those of the second, and so on."""

    def __init__(self, parts: Sequence[Maps]) -> None:
        self.parts = parts
        self.shape = (sum(part.shape[0] for part in parts), *parts[0].shape[1:])
        self.least_rows = max(part.least_rows for part in parts)
        self.least_maps = max(part.least_maps for part in parts)
        self.overlap = max(part.overlap for part in parts)
        self.mult_adds_per_value = max(part.mult_adds_per_value for part in parts)

    def fill(self, piece: Piece, out: Floats) -> None:
        done = 0
        for part, part_piece in self._parts_of(piece):
            part.fill(part_piece, out[done : done + len(part_piece.maps)])
            done += len(part_piece.maps)

    def noise(self) -> Array:
        return np.concatenate([part.noise() for part in self.parts])

    def rounding(self, piece: Piece) -> Array:
        return np.concatenate(
            [part.rounding(part_piece) for part, part_piece in self._parts_of(piece)]
        )

    def strengths(self) -> Array:
        return np.concatenate([part.strengths() for part in self.parts])

    def _parts_of(self, piece: Piece) -> Iterator[tuple[Maps, Piece]]:
        """Yield each part that holds maps of this piece, and where they lie in it."""
        maps_before = 0
        for part in self.parts:
            start = max(piece.maps.start - maps_before, 0)
            stop = min(piece.maps.stop - maps_before, part.shape[0])
            if start < stop:
                yield part, Piece(range(start, stop), piece.rows)
            maps_before += part.shape[0]
