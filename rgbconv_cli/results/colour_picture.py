"""`--colormap rgb`: three feature maps as the red, green and blue of one picture."""

from dataclasses import replace

from rgbconv_cli.drawing.scales import Scale
from rgbconv_cli.engine.maps import Maps, Selected
from rgbconv_cli.errors import UsageError
from rgbconv_cli.options.output import Output
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.layers import Content
from rgbconv_cli.planning.plan import Step
from rgbconv_cli.results.kinds import FilteredPicture
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted


class ColourPicture(FilteredPicture):
    """What a colour-mixing kernel or an upscaler gives. It is drawn on the photo's scale."""

    def natural_scales(self) -> list[Scale]:
        """One channel that goes in gives its scale to all three that come out."""
        scales = super().natural_scales()
        return scales if len(scales) == 3 else scales[:1] * 3

    def shown_channels(self) -> list[int]:
        """The maps are taken to be in the order in which the photo's channels entered."""
        is_bgr = self.run.recipe.preparation.channel_order == "bgr" and not self.output.maps
        return [2, 1, 0] if is_bgr else [0, 1, 2]


def colour_picture(run: Run, step: Step, maps: Maps, output: Output) -> ColourPicture:
    """Wrap a layer's three maps, or the three that the user has chosen, as a picture."""
    numbers = output.chosen_maps(step.content.maps)
    step = step._replace(content=as_colour_content(step.content, output))
    chosen = Selected(maps, numbers) if output.maps else maps
    result = ColourPicture.whole(run, step, chosen, replace(output, colormap="gray"))
    return replace(result, numbers=numbers)


def as_colour_content(content: Content, output: Output) -> Content:
    """Describe a layer's maps as a picture, or refuse them if they are not three."""
    if not content.is_drawn:
        return content
    output.refuse(f"with {spell('colormap', 'rgb')}", "top", "overlay")
    count = len(output.chosen_maps(content.maps))
    if count != 3:
        fix = "Choose another colour map."
        if content.maps > 3:
            fix = f"Choose three, as with {spell('maps', '0,1,2')}."
        problem = f"{spell('colormap', 'rgb')} needs three maps, but found {counted(count, 'map')}"
        raise UsageError(problem, fix)
    return Content("picture", 3, is_squashed=content.is_squashed)
