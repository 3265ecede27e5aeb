"""Writing feature maps, a picture file each."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from rgbconv_cli.drawing.colormaps import palette
from rgbconv_cli.drawing.scales import Drawing, Scale, quantize
from rgbconv_cli.drawing.view import View
from rgbconv_cli.engine.maps import Array, Floats, Maps, Piece, split
from rgbconv_cli.engine.ranges import Bounds, Held, measure_ranges
from rgbconv_cli.engine.scratch import scratch
from rgbconv_cli.images.write.canvas import Canvas
from rgbconv_cli.images.write.pictures import PictureWriter, writes_in_bands
from rgbconv_cli.options.output import Output
from rgbconv_cli.output.atomic import Opener
from rgbconv_cli.output.canvases import map_canvas
from rgbconv_cli.parallel.threads import for_each
from rgbconv_cli.pipeline.run import Run

# A stretched map needs its range first. Up to this many floats are kept between measuring and
# drawing; more are computed twice, which for small filters costs less than the fresh memory does.
KEPT_FOR_DRAWING = 4_000_000
_DEAR_FROM = 64  # Multiply-adds per value, from which nine times as many are kept.
_OPEN_FILES = 32
_BAND_VALUES = 1 << 18  # Of each map. Shorter bands compress worse, and cost more calls.

Draw = Callable[[Floats, Scale], Array]


def room(maps: Maps) -> int:
    return KEPT_FOR_DRAWING * (9 if maps.mult_adds_per_value > _DEAR_FROM else 1)


def hold(maps: Maps, which: range, threads: int, bounds: Sequence[Bounds] | None = None) -> Held:
    return Held(maps, which, scratch("held", (len(which), *maps.shape[1:])), threads, bounds)


def save_maps(run: Run, view: View, openers: Sequence[Opener | None], output: Output) -> Drawing:
    """With `has_gaps`, NaN is transparent where it can be."""
    maps, bounds = view.maps, view.bounds
    count, height, width = maps.shape
    output.check_size((height, width))
    canvas, threads = map_canvas(run, view.step, output), run.threads
    depth = canvas.depth
    draw: Draw = partial(_opaque, depth)
    if canvas.has_alpha:
        draw = partial(_with_gaps, depth, palette(output.colormap))
    fitting = room(maps) // (height * width)
    holds = fitting >= min(count, 4)
    at_once = max(fitting, 1)
    if not holds and writes_in_bands(output.format):
        at_once = 8
    batches = split(range(count), min(at_once, _OPEN_FILES))
    needs_all = output.range == "shared" and len(batches) > 1
    extents = measure_ranges(maps, threads) if needs_all else []
    for batch in batches:
        held = hold(maps, batch, threads, bounds) if holds else None
        if not needs_all:
            extents += held.extents if held else measure_ranges(maps, threads, batch, bounds)
        scales = view.scales(extents, output)
        _draw_maps(held or maps, batch, openers, scales, canvas, draw, threads)
    return Drawing(extents, () if depth == "float" else scales)


def _opaque(depth: str, plane: Floats, scale: Scale) -> Array:
    return quantize(plane, scale, depth)[..., None]


def _with_gaps(depth: str, colours: Array | None, plane: Floats, scale: Scale) -> Array:
    levels = quantize(plane, scale, depth)
    alpha = np.where(np.isnan(plane), 0, np.iinfo(levels.dtype).max).astype(levels.dtype)
    return np.dstack([levels if colours is None else colours[levels], alpha])


def _draw_maps(
    maps: Maps,
    batch: range,
    openers: Sequence[Opener | None],
    scales: Sequence[Scale],
    canvas: Canvas,
    draw: Draw,
    threads: int,
) -> None:
    with ExitStack() as files:
        writers = {
            index: PictureWriter(files.enter_context(opener()), canvas)
            for index in batch
            if (opener := openers[index])
        }

        def pack(piece: Piece, values: Floats) -> list[tuple[PictureWriter, Any]]:
            return [
                (writer, writer.pack(draw(plane, scales[index])))
                for index, plane in zip(piece.maps, values, strict=True)
                if (writer := writers.get(index))
            ]

        def add(_: Piece, bands: list[tuple[PictureWriter, Any]]) -> None:
            for writer, band in bands:
                writer.add(band)

        step = max((writer.rows_together for writer in writers.values()), default=1)
        maps.visit(pack, maps.pieces(batch, per_map=_BAND_VALUES, step=step), threads, add)
        for_each(PictureWriter.finish, list(writers.values()), threads)
