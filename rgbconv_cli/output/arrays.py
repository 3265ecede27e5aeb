"""Writing a layer's result as computed, to a .npy file."""

from typing import Any

import numpy as np

from rgbconv_cli.drawing.scales import Drawing
from rgbconv_cli.engine.maps import Maps, Piece
from rgbconv_cli.engine.ranges import RangeMeter, measure_ranges
from rgbconv_cli.images.write.npy import ArrayWriter
from rgbconv_cli.output.atomic import Opener
from rgbconv_cli.planning.geometry import Shape


def save_array(maps: Maps, shape: Shape, opener: Opener | None, threads: int) -> Drawing:
    if opener is None:
        return Drawing(measure_ranges(maps, threads))
    ranges = RangeMeter(maps, threads)
    with opener() as file:
        writer = ArrayWriter(file, shape)

        def write(piece: Piece, outcome: Any) -> None:
            writer.write(piece, outcome[0])
            ranges.add(piece, outcome[1])

        maps.visit(
            lambda piece, values: (values, ranges.measure(piece, values)),
            maps.pieces(),
            threads,
            write,
        )
    return Drawing(ranges.extents())


def save_plain(maps: Maps, opener: Opener | None, threads: int) -> Drawing:
    from rgbconv_cli.engine.tensor import PlainArray

    assert isinstance(maps, PlainArray)
    if opener:
        with opener() as file:
            np.save(file, np.array(maps.array, order="C"))
    return Drawing(measure_ranges(maps, threads))
