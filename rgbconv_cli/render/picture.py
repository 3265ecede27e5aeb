"""How a filtered picture is drawn: the same in its file, on a sheet and in a preview."""

from collections.abc import Sequence

from rgbconv_cli.core.run import Run
from rgbconv_cli.engine.ranges import Bounds, Extent
from rgbconv_cli.model.layers import EDGE_GAIN, BatchNorm, Conv
from rgbconv_cli.model.plan import Step
from rgbconv_cli.render.colormaps import colormap
from rgbconv_cli.render.scales import Scale, choose_scales, merge
from rgbconv_cli.settings.output import Output


def fixed_bounds(run: Run, step: Step, output: Output) -> Bounds | None:
    """The values that become black and white, if those do not depend on the result."""
    if isinstance(output.range, tuple):
        return output.range
    content = step.content
    # Rounded, since a float32 0.05 is a little more than that.
    finds_edges = round(content.gain, 6) <= EDGE_GAIN and not content.is_shifted
    if output.range != "auto" or content.kind != "picture" or finds_edges:
        return None
    return (0, white) if (white := run.white) else None


def picture_scale(extents: Sequence[Extent], bounds: Bounds | None, output: Output) -> Scale:
    """One scale for all channels, so that colours stay true."""
    diverging = colormap(output.colormap).diverging
    return choose_scales([merge(extents)], bounds or output.range, diverging)[0]


def shown_channels(run: Run, channels: int) -> list[int]:
    """The maps that make the picture: red first, or just one if a grey image has stayed grey."""
    how = run.recipe.preparation
    if channels == 1 or ((run.picture.shape[0] == 1 or how.gray) and _treats_channels_alike(run)):
        return [0]
    return [2, 1, 0] if how.channel_order == "bgr" else [0, 1, 2]


def _treats_channels_alike(run: Run) -> bool:
    how = run.recipe.preparation
    convs = [layer for layer in run.layers if isinstance(layer, Conv)]
    lists = (how.mean, how.std, *(conv.bias for conv in convs))
    return (
        all(len(set(numbers or ())) < 2 for numbers in lists)
        and all(c.weights is not None and (c.weights == c.weights[0]).all() for c in convs)
        and not any(isinstance(layer, BatchNorm) for layer in run.layers)
    )
