"""Writing one layer's result as an array, as feature maps or as a filtered picture."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import IO, Any

import numpy as np

from rgbconv_cli.core.run import Run
from rgbconv_cli.engine.maps import Array, Floats, Maps, Piece, split
from rgbconv_cli.engine.ranges import Extent, Held, Ranges, measure
from rgbconv_cli.engine.scratch import scratch
from rgbconv_cli.engine.threads import for_each
from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.npy import ArrayWriter
from rgbconv_cli.images.write.pictures import Canvas, PictureWriter
from rgbconv_cli.model.geometry import Shape
from rgbconv_cli.model.layers import Conv
from rgbconv_cli.render.colormaps import colormap
from rgbconv_cli.render.scales import Scale, choose_scales, merge, quantize
from rgbconv_cli.settings.output import Output

# Opens a result's file; None stands for a file that is there already and stays.
Opener = Callable[[], AbstractContextManager[IO[bytes]]] | None

# A picture needs its range first. Up to this many floats are kept between measuring and drawing;
# more are computed twice, which for small filters costs less than the fresh memory does.
HELD_VALUES = 4_000_000
_OPEN_FILES = 32
_BAND_VALUES = 1 << 18  # Of each map. Shorter bands compress worse, and cost more calls.


def _room(maps: Maps) -> int:
    return HELD_VALUES * (9 if maps.mult_adds_per_value > 64 else 1)


def _palette(output: Output) -> Array | None:
    return None if output.colormap == "gray" else colormap(output.colormap).colours


def save_array(maps: Maps, shape: Shape, opener: Opener, threads: int) -> list[Extent]:
    if opener is None:
        return measure(maps, threads)
    ranges = Ranges(maps, threads)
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
    return ranges.extents()


def save_maps(maps: Maps, openers: Sequence[Opener], output: Output, threads: int) -> list[Extent]:
    count, height, width = maps.shape
    output.check_size((height, width))
    palette = _palette(output)
    canvas = Canvas(output.format, (height, width, 1), output.depth_for("8"), palette)
    fitting = _room(maps) // (height * width)
    holds = fitting >= min(count, 4)
    # Only PNG streams; the other writers keep each open picture whole.
    at_once = fitting if holds else 8 if output.format == "png" else max(fitting, 1)
    batches = split(range(count), min(at_once, _OPEN_FILES))
    buffer = scratch("held", (max(map(len, batches)), height, width)) if holds else None
    needs_all = output.range == "shared" and len(batches) > 1
    extents = measure(maps, threads) if needs_all else []
    for batch in batches:
        source = maps if buffer is None else Held(maps, batch, buffer, threads)
        if not needs_all:
            extents += source.extents if isinstance(source, Held) else measure(maps, threads, batch)
        scales = choose_scales(extents, output.range, colormap(output.colormap).diverging)
        _draw_maps(source, batch, openers, scales, canvas, threads)
    return extents


def _draw_maps(
    maps: Maps,
    batch: range,
    openers: Sequence[Opener],
    scales: Sequence[Scale],
    canvas: Canvas,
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
                (writer, writer.pack(quantize(plane, scales[index], canvas.depth)[..., None]))
                for index, plane in zip(piece.maps, values, strict=True)
                if (writer := writers.get(index))
            ]

        def add(_: Piece, bands: list[tuple[PictureWriter, Any]]) -> None:
            for writer, band in bands:
                writer.add(band)

        maps.visit(pack, maps.pieces(batch, per_map=_BAND_VALUES), threads, add)
        for_each(PictureWriter.finish, list(writers.values()), threads)


def picture_scale(run: Run, extents: Sequence[Extent], output: Output) -> Scale:
    """One scale for all channels. A blur or a sharpening keeps the photo's own."""
    convs = [layer for layer in run.layers if isinstance(layer, Conv)]
    # 0.11 typed nine times is meant as 1.
    keeps_brightness = all(
        conv.weights is not None and np.abs(conv.weights.sum((1, 2, 3)) - 1).max() < 0.011
        for conv in convs
    )
    if output.range == "auto" and keeps_brightness and run.white:
        return Scale(0, run.white, merge(extents)._replace(constant=False))
    return choose_scales([merge(extents)], output.range, colormap(output.colormap).diverging)[0]


def save_picture(
    run: Run, maps: Maps, opacity: Maps | None, opener: Opener, output: Output
) -> list[Extent]:
    import cv2

    channels, height, width = maps.shape
    output.check_size((height, width))
    if channels not in (1, 3):
        raise UsageError(f"{channels} channels make no picture", "Add --format npy or --sheet.")
    if channels == 3 and output.colormap != "gray":
        raise UsageError(
            "this kernel keeps the picture in colour, so --colormap has no single map to draw",
            "Add --gray luma, or --sheet to see each channel.",
        )
    if opener is None:
        return measure(maps, run.threads)
    if channels * height * width <= _room(maps):
        maps = Held(maps, range(channels), scratch("held", maps.shape), run.threads)
    extents = maps.extents if isinstance(maps, Held) else measure(maps, run.threads)
    scale, depth = picture_scale(run, extents, output), output.depth_for(run.picture.depth)

    order = [2, 1, 0] if run.how.channel_order == "bgr" else [0, 1, 2]
    was_grey = run.picture.shape[0] == 1 or run.how.gray
    if channels == 1 or (was_grey and len(set(extents)) == 1 and _slices_agree(run)):
        order = [0]
    colours = _palette(output)
    samples = 3 if colours is not None else len(order)
    profile = run.picture.profile
    # Bytes 16 to 20 of a profile name the colour space that it describes.
    fits = profile and colours is None and profile[16:20] == (b"GRAY" if samples == 1 else b"RGB ")
    shape = (height, width, samples + (opacity is not None))
    with opener() as file:
        writer = PictureWriter(
            file, Canvas(output.format, shape, depth, None, profile if fits else None)
        )

        def pack(piece: Piece, values: Floats) -> Any:
            planes = [quantize(values[channel], scale, depth) for channel in order]
            if colours is not None:
                planes = [channel.take(planes[0]) for channel in colours.T]
            if opacity:
                alpha = opacity.read(Piece(range(1), piece.rows))[0]
                planes.append(quantize(alpha, Scale(0, 1, Extent(0, 1)), depth))
            return writer.pack(cv2.merge(planes).reshape(len(piece.rows), width, -1))

        maps.visit(
            pack, maps.pieces(together=channels), run.threads, lambda _, band: writer.add(band)
        )
        writer.finish()
    return extents


def _slices_agree(run: Run) -> bool:
    weights = [layer.weights for layer in run.layers if isinstance(layer, Conv)]
    return all(slices is not None and (slices == slices[0]).all() for slices in weights)
