"""What each kind of picture file holds: its size and depth, and what it keeps of its input."""

from math import nan

from rgbconv_cli.drawing.colormaps import palette
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.write.canvas import Canvas
from rgbconv_cli.images.write.metadata import carried_over
from rgbconv_cli.options.output import FORMATS, Output
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.plan import Step


def picture_depth(picture: Picture, output: Output) -> str:
    """Choose the depth of a filtered picture: 8, 16 or float."""
    return output.depth_for(picture.depth)


def map_depth(picture: Picture, output: Output) -> str:
    """Choose the depth of a feature map: 8, 16 or float."""
    return output.depth_for("8")


def picture_canvas(
    run: Run, step: Step, output: Output, channels: int, *, has_opacity: bool
) -> Canvas:
    """Describe the file of a filtered picture, of which so many channels are shown."""
    size = step.output_shape[1], step.output_shape[2]
    depth = picture_depth(run.original, output)
    marks_gaps = depth == "float" and run.original.has_gaps  # As NaN, which needs no alpha.
    has_alpha = has_opacity and FORMATS[output.format].has_alpha
    if marks_gaps and not run.tensor.opacity:
        has_alpha = False
    has_colormap = output.colormap != "gray"
    colours = 3 if has_colormap else channels
    profile = run.picture.profile
    # Bytes 16 to 20 of a profile name the colour space that it describes.
    if has_colormap or (profile and profile[16:20] != (b"GRAY" if colours == 1 else b"RGB ")):
        profile = None
    bands = 0 if colours in (1, 3) else colours - (3 if run.picture.starts_with_rgb else 1)
    return Canvas(
        output.format,
        (*size, colours + 1 if has_alpha else colours),
        depth,
        profile=profile,
        metadata=carried_over(
            run.original, size, run.placement_on_image(step), keeps_all=output.keep_metadata
        ),
        quality=output.quality,
        bands=bands,
        no_data=nan if marks_gaps else None,
    )


def map_canvas(run: Run, step: Step, output: Output) -> Canvas:
    """Describe the file of one feature map. Missing cells are transparent where they can be."""
    size = step.output_shape[1:]
    depth, colours = map_depth(run.original, output), palette(output.colormap)
    has_gaps = run.original.has_gaps
    if has_gaps and FORMATS[output.format].has_alpha and depth != "float":
        samples = 2 if colours is None else 4
        return Canvas(output.format, (*size, samples), depth, quality=output.quality)
    return Canvas(
        output.format,
        (*size, 1),
        depth,
        colours,
        quality=output.quality,
        no_data=nan if has_gaps and depth == "float" else None,
    )


def overlay_canvas(run: Run, output: Output) -> Canvas:
    """Describe the file of a map that is drawn over its photo."""
    return Canvas(output.format, (*run.tensor.shape[1:], 3), quality=output.quality)


def drawing_canvas(shape: Shape, output: Output, photo: Picture | None) -> Canvas:
    """Describe the file of a sheet or a slide. `photo` is the input, if the drawing shows it."""
    return Canvas(output.format, shape, quality=output.quality)
