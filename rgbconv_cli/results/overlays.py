"""Writing each feature map over its photo, as `--overlay` asks."""

from typing import IO, TYPE_CHECKING, Any

from rgbconv_cli.drawing.overlay import overlaid, photo_pixels, places
from rgbconv_cli.drawing.scales import Scale
from rgbconv_cli.engine.maps import Floats, as_slice, split_rows
from rgbconv_cli.engine.ranges import measure_ranges
from rgbconv_cli.images.write.pictures import PictureWriter
from rgbconv_cli.output.canvases import overlay_canvas
from rgbconv_cli.parallel.threads import for_each
from rgbconv_cli.results.layer_result import FileFor, MapSummary

if TYPE_CHECKING:
    from rgbconv_cli.results.kinds import FeatureMaps

_BAND_PIXELS = 1 << 18


def write_overlays(result: "FeatureMaps", file_for: FileFor) -> list[MapSummary]:
    """Write an overlay for each map. It has the size of the photo, not that of the map."""
    run, output = result.run, result.output
    output.check_size(run.tensor.shape[1:])
    photo = photo_pixels(run)
    height, width, _ = photo.shape
    rows, columns = places(run, result.step, (height, width), result.maps.shape[1:])
    ranges = measure_ranges(result.maps, run.threads, limits=result.limits)
    scales = result.scales_for(ranges)

    def write(file: IO[bytes], values: Floats, scale: Scale) -> None:
        writer = PictureWriter(file, overlay_canvas(run, output))

        def encode(band: range) -> Any:
            photo_band, band_rows = photo[as_slice(band)], rows[as_slice(band)]
            pixels = overlaid(photo_band, values, band_rows, columns, scale, output.colormap)
            return writer.pack(pixels)

        bands = split_rows(height, _BAND_PIXELS // width, writer.rows_together)
        for_each(encode, bands, run.threads, lambda _, encoded: writer.add(encoded))
        writer.finish()

    for position, number in enumerate(result.numbers):
        (values,) = result.maps.compute(run.threads, range(position, position + 1))
        with file_for(number).open() as file:
            write(file, values, scales[position])
    return result.summaries(ranges, scales)
