"""Writing each feature map over its photo."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from rgbconv_cli.drawing.overlay import overlaid, photo_pixels, places
from rgbconv_cli.drawing.scales import Drawing, Scale
from rgbconv_cli.drawing.view import View
from rgbconv_cli.engine.maps import Array, Floats, as_slice, split_rows
from rgbconv_cli.engine.ranges import measure_ranges
from rgbconv_cli.images.write.pictures import PictureWriter
from rgbconv_cli.options.output import Output
from rgbconv_cli.output.atomic import Opener
from rgbconv_cli.output.canvases import overlay_canvas
from rgbconv_cli.parallel.threads import for_each
from rgbconv_cli.pipeline.run import Run

_BAND_PIXELS = 1 << 18


def save_overlays(
    run: Run, view: View, openers: Sequence[Opener | None], output: Output
) -> Drawing:
    output.check_size(run.tensor.shape[1:])
    photo: Array = photo_pixels(run)
    height, width, _ = photo.shape
    rows, columns = places(run, view.step, (height, width), view.maps.shape[1:])
    extents = measure_ranges(view.maps, run.threads, bounds=view.bounds)
    scales = view.scales(extents, output)

    def pack(writer: PictureWriter, values: Floats, scale: Scale, band: range) -> Any:
        some = as_slice(band)
        return writer.pack(
            overlaid(photo[some], values, rows[some], columns, scale, output.colormap)
        )

    def write(index: int, opener: Opener) -> None:
        (values,) = view.maps.compute(run.threads, range(index, index + 1))
        with opener() as file:
            writer = PictureWriter(file, overlay_canvas(run, output))
            parts = split_rows(height, _BAND_PIXELS // width, writer.rows_together)
            work = partial(pack, writer, values, scales[index])
            for_each(work, parts, run.threads, lambda _, band: writer.add(band))
            writer.finish()

    for index, opener in enumerate(openers):
        if opener:
            write(index, opener)
    return Drawing(extents, scales)
