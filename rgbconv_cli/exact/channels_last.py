"""Maps in the order height × width × channels, as TensorFlow Lite and most cameras have them."""

from rgbconv_cli.engine.maps import Array, Maps, Piece


def in_layout(maps: Maps, layout: str) -> Maps:
    """Return maps whose values, read in the usual order, come in the order chw or hwc."""
    return _ChannelsLast(maps) if layout == "hwc" else maps


class _ChannelsLast(Maps):
    """A single map, in whose rows the values of each pixel stand side by side."""

    def __init__(self, source: Maps) -> None:
        count, height, width = source.shape
        self.source = source
        self.shape = (1, height, width * count)
        self.dtype = source.dtype
        self.least_rows = source.least_rows
        self.mult_adds_per_value = source.mult_adds_per_value

    def fill(self, piece: Piece, out: Array) -> None:
        count, _, width = self.source.shape
        pixels = out.reshape((len(piece.rows), width, count), copy=False)
        pixels[...] = self.source.read(Piece(range(count), piece.rows)).transpose(1, 2, 0)
