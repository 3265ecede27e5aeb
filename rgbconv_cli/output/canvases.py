"""What each kind of picture file holds: its size and depth, and what it keeps of its input."""

from rgbconv_cli.drawing.colormaps import palette
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.write.metadata import carried_over, with_colour_space_of
from rgbconv_cli.images.write.pictures import Canvas
from rgbconv_cli.options.output import FORMATS, Output
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.placement import Placement
from rgbconv_cli.planning.plan import Step

_WHITES = {"8": 255, "16": 65535}


def picture_depth(picture: Picture, output: Output) -> str:
    """Choose the depth of a filtered picture: 8, 16 or float."""
    return output.depth_for(picture.depth)


def map_depth(picture: Picture, output: Output) -> str:
    """Choose the depth of a feature map: 8 by default, but floats stay floats in a TIFF."""
    can_stay_float = output.format == "tiff" and output.range == "auto" and not output.overlay
    return output.depth_for("float" if picture.depth == "float" and can_stay_float else "8")


def picture_canvas(
    run: Run, step: Step, output: Output, channels: int, *, has_opacity: bool
) -> Canvas:
    """Describe the file of a filtered picture, of which so many channels are shown."""
    original, placement = run.original, run.placement_on_image(step)
    size = step.output_shape[1], step.output_shape[2]
    depth = picture_depth(original, output)
    has_colormap = output.colormap != "gray"
    colours = 3 if has_colormap else channels
    has_alpha = has_opacity and FORMATS[output.format].has_alpha
    if depth == "float" and original.has_gaps and not run.tensor.opacity:
        has_alpha = False  # NaN marks the missing cells.
    canvas = Canvas(
        output.format,
        (*size, colours + 1 if has_alpha else colours),
        depth,
        metadata=carried_over(original, size, placement, keeps_all=output.keep_metadata),
        quality=output.quality,
        bands=_count_bands(colours, run.picture.starts_with_rgb),
    )
    if not has_colormap:
        canvas = with_colour_space_of(original, canvas, colours=colours)
    if output.format != "tiff":
        return canvas
    # True transparency needs its alpha, and any level of a colour map may be a valid colour.
    if depth == "float" or not (run.tensor.opacity or has_colormap):
        canvas = canvas._replace(no_data=_no_data_value(original, depth))
    keeps_channels = channels == original.shape[0] and not has_colormap
    return _located(canvas, original, placement, keeps_channels=keeps_channels)


def map_canvas(run: Run, step: Step, output: Output) -> Canvas:
    """Describe the file of one feature map. Missing cells are transparent where they can be."""
    size = step.output_shape[1:]
    depth = map_depth(run.original, output)
    colours = palette(output.colormap)
    if run.original.has_gaps and FORMATS[output.format].has_alpha and depth != "float":
        samples = 2 if colours is None else 4
        canvas = Canvas(output.format, (*size, samples), depth, quality=output.quality)
    else:
        canvas = Canvas(output.format, (*size, 1), depth, colours, quality=output.quality)
    if output.format != "tiff":
        return canvas
    if colours is None:
        canvas = canvas._replace(no_data=_no_data_value(run.original, depth))
    return _as_drawn_from(canvas, run.original, run.placement_on_image(step))


def overlay_canvas(run: Run, output: Output) -> Canvas:
    """Describe the file of a map that is drawn over its photo, as that was prepared."""
    canvas = Canvas(output.format, (*run.tensor.shape[1:], 3), quality=output.quality)
    preparation = run.recipe.preparation
    placement = None if preparation.axes else preparation.placement(run.original.shape[1:])
    canvas = _as_drawn_from(canvas, run.original, placement)
    return with_colour_space_of(run.original, canvas, colours=3)


def drawing_canvas(shape: Shape, output: Output, photo: Picture | None) -> Canvas:
    """Describe the file of a sheet or a slide. `photo` is the input, if the drawing shows it."""
    canvas = Canvas(output.format, shape, quality=output.quality)
    return with_colour_space_of(photo, canvas, colours=3) if photo else canvas


def _count_bands(channels: int, starts_with_rgb: bool) -> int:
    """Count the channels that follow grey or RGB."""
    if channels in (1, 3):
        return 0
    return channels - 3 if starts_with_rgb else channels - 1


def _no_data_value(original: Picture, depth: str) -> float | None:
    """Choose what stands for a missing cell in a TIFF: the input's own value, if it fits."""
    if not original.gaps:
        return None
    if depth == "float":
        return float("nan")
    value, white = original.gaps.no_data, _WHITES[depth]
    if value.is_integer() and 0 <= value <= white:
        return value
    return white if value > white else 0


def _as_drawn_from(canvas: Canvas, original: Picture, placement: Placement | None) -> Canvas:
    """Give a map or an overlay its pixel size and its place."""
    height, width, _ = canvas.shape
    metadata = carried_over(original, (height, width), placement, keeps_all=False)
    return _located(canvas._replace(metadata=metadata), original, placement, keeps_channels=False)


def _located(
    canvas: Canvas, original: Picture, placement: Placement | None, *, keeps_channels: bool
) -> Canvas:
    """Give a TIFF its input's map coordinates and microscope scale, for where the result lies."""
    if canvas.format != "tiff":
        return canvas
    if original.georeference and placement:
        moved = original.georeference.of_result(placement, original.orientation, original.shape[1:])
        canvas = canvas._replace(georeference=moved)
    if original.stack:
        stack = original.stack.of_result(placement, original.orientation)
        canvas = canvas._replace(stack=stack if keeps_channels else stack.without_channels())
    return canvas
