"""The difference between two results."""

from rgbconv_cli.engine.maps import Derived, Floats, Maps, Piece


class Subtracted(Derived):
    """`source` minus `subtracted`, which has the same shape."""

    def __init__(self, source: Maps, subtracted: Maps) -> None:
        super().__init__(source)
        self.subtracted = subtracted

    def fill(self, piece: Piece, out: Floats) -> None:
        self.source.fill(piece, out)
        out -= self.subtracted.read(piece)
