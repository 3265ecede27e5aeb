"""Writing a filtered picture, or one that is drawn already."""

from typing import Any

import numpy as np

from rgbconv_cli.drawing.colormaps import palette
from rgbconv_cli.drawing.scales import Drawing, Scale, quantize
from rgbconv_cli.drawing.view import View, shown_channels
from rgbconv_cli.engine.maps import Array, Floats, Maps, Piece
from rgbconv_cli.engine.ranges import RangeMeter, ValueRange, measure_ranges
from rgbconv_cli.engine.tensor import is_interleaved
from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.write.pictures import PictureWriter
from rgbconv_cli.options.output import FORMATS, Output
from rgbconv_cli.output.atomic import Opener
from rgbconv_cli.output.canvases import drawing_canvas, picture_canvas, picture_depth
from rgbconv_cli.output.feature_maps import hold, room
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.plan import Step


def save_pixels(
    pixels: Array, opener: Opener, output: Output, photo: Picture | None = None
) -> None:
    """Write a whole 8-bit picture, height × width × samples."""
    with opener() as file:
        writer = PictureWriter(file, drawing_canvas(pixels.shape, output, photo))
        writer.add(writer.pack(pixels))
        writer.finish()


def save_picture(
    run: Run, view: View, opener: Opener | None, output: Output, *, measures: bool
) -> Drawing:
    """Without `measures`, the picture is measured only if it cannot be drawn otherwise."""
    maps = view.maps
    channels, height, width = maps.shape
    output.check_size((height, width))
    if channels not in (1, 3) and not FORMATS[output.format].has_bands:
        raise UsageError(
            f"{channels} channels make no {output.format} picture",
            "Add --format tiff, --format npy or --sheet.",
        )
    if channels > 1 and output.colormap != "gray":
        raise UsageError(
            "this kernel keeps the picture in colour, so --colormap has no single map to draw",
            "Add --gray luma, or --sheet to see each channel.",
        )
    depth = picture_depth(run.original, output)
    bounds = None if depth == "float" else view.bounds
    extents: list[ValueRange] = []
    if opener is None:
        extents = measure_ranges(maps, run.threads, bounds=bounds)
    elif bounds or depth == "float":  # No range is needed first, so one pass does.
        ranges = RangeMeter(maps, run.threads, bounds) if measures else None
        scales = [Scale(*ends) for ends in bounds or [(0, 1)] * channels]
        _write(run, view.step, maps, opener, output, scales, ranges)
        extents = ranges.extents() if ranges else []
    else:
        if channels * height * width <= room(maps):
            maps = held = hold(maps, range(channels), run.threads)
            extents = held.extents
        extents = extents or measure_ranges(maps, run.threads)
        _write(run, view.step, maps, opener, output, view.scales(extents, output), None)
    if depth == "float":
        return Drawing(extents)
    return Drawing(extents, view.scales(extents, output))


def _write(
    run: Run,
    step: Step,
    maps: Maps,
    opener: Opener,
    output: Output,
    scales: list[Scale],
    ranges: RangeMeter | None,
) -> None:
    import cv2

    channels, _, width = maps.shape
    shown, opacity, opaque = shown_channels(run, channels), maps.opacity, run.picture.white or 1
    canvas = picture_canvas(run, step, output, len(shown), has_opacity=bool(opacity))
    depth, colours = canvas.depth, palette(output.colormap)
    if not canvas.has_alpha:
        opacity = None
    is_plain = shown == [0, 1, 2] and not opacity and len(set(scales)) == 1
    with opener() as file:
        writer = PictureWriter(file, canvas)

        def pack(piece: Piece, values: Floats) -> tuple[Any, Any]:
            measured = ranges and ranges.measure(piece, values)
            if is_plain and is_interleaved(values):
                return writer.pack(quantize(values.transpose(1, 2, 0), scales[0], depth)), measured
            planes = [quantize(values[channel], scales[channel], depth) for channel in shown]
            if colours is not None:
                planes = [channel.take(planes[0]) for channel in colours.T]
            if opacity:
                alpha = opacity.read(Piece(range(1), piece.rows))[0]
                alpha = alpha / np.float32(opaque) if depth == "float" else alpha
                planes.append(quantize(alpha, Scale(0, opaque), depth))
            pixels = cv2.merge(planes) if len(planes) <= 4 else np.dstack(planes)
            return writer.pack(pixels.reshape(len(piece.rows), width, -1)), measured

        def add(piece: Piece, outcome: tuple[Any, Any]) -> None:
            writer.add(outcome[0])
            if ranges:
                ranges.add(piece, outcome[1])

        pieces = maps.pieces(together=channels, step=writer.rows_together)
        maps.visit(pack, pieces, run.threads, add)
        writer.finish()
