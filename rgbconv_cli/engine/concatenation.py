"""Several layers' maps side by side."""

from collections.abc import Iterator, Sequence

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats, Maps, Piece


class Concatenated(Maps):
    def __init__(self, parts: Sequence[Maps]) -> None:
        self.parts = parts
        self.shape = (sum(part.shape[0] for part in parts), *parts[0].shape[1:])
        self.least_rows = max(part.least_rows for part in parts)
        self.least_maps = max(part.least_maps for part in parts)
        self.overlap = max(part.overlap for part in parts)
        self.mult_adds_per_value = max(part.mult_adds_per_value for part in parts)

    def fill(self, piece: Piece, out: Floats) -> None:
        done = 0
        for part, share in self._parts_of(piece):
            part.fill(share, out[done : done + len(share.maps)])
            done += len(share.maps)

    def noise(self) -> Array:
        return np.concatenate([part.noise() for part in self.parts])

    def rounding(self, piece: Piece) -> Array:
        return np.concatenate([part.rounding(share) for part, share in self._parts_of(piece)])

    def strengths(self) -> Array:
        return np.concatenate([part.strengths() for part in self.parts])

    def _parts_of(self, piece: Piece) -> Iterator[tuple[Maps, Piece]]:
        start, stop = piece.maps.start, piece.maps.stop
        for part in self.parts:
            if own := range(max(start, 0), min(stop, part.shape[0])):
                yield part, Piece(own, piece.rows)
            start, stop = start - part.shape[0], stop - part.shape[0]
