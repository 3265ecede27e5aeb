"""`shapes`: plans without an image or weights."""

import os
import re

from rgbconv_cli.core.recipe import Recipe, make_recipes
from rgbconv_cli.errors import RgbconvError, UsageError
from rgbconv_cli.model.geometry import Shape
from rgbconv_cli.model.plan import Plan
from rgbconv_cli.model.words import dims
from rgbconv_cli.settings import kinds
from rgbconv_cli.settings.options import Options, refuse


def plan_shapes(options: Options) -> list[tuple[Recipe, Plan]]:
    if not options.keys() & {"kernel", "network", "filters"}:
        options = {**options, "filters": (1,)}
    recipes = make_recipes(options)
    given = options.get("input", "224x224")
    if re.fullmatch(r"[-\d\s,x×X]+", given) and not os.path.exists(given):
        refuse(options, ("ignore_orientation", "input_layout"), "without an image for --input")
        shape = _typed_shape(given, options.get("channels"))
        if "input" in options:
            # A typed size is that of the tensor, so a file's own resizing does not override it.
            for recipe in recipes:
                recipe.preparation = recipe.preparation._replace(
                    resize=options.get("resize"), crop=options.get("crop")
                )
    else:
        from rgbconv_cli.core.run import load

        refuse(options, ("channels",), "with an image, which has its own")
        picture = load(given, recipes[0], within_limits=False)
        shape = (picture if "ignore_orientation" in options else picture.upright()).shape
    try:
        return [(recipe, recipe.plan(shape)) for recipe in recipes]
    except RgbconvError as error:
        raise UsageError(error.problem, error.fix) from None


def _typed_shape(text: str, channels: int | None) -> Shape:
    """
    >>> _typed_shape("4x4x3", None), _typed_shape("3x224x224", None), _typed_shape("28", 1)
    ((3, 4, 4), (3, 224, 224), (1, 28, 28))
    """
    sizes = kinds.COUNTS._replace(expected="HxW, such as 224x224").read(text, "--input")
    if len(sizes) < 3:
        return channels or 3, sizes[0], sizes[-1]
    plainly = (channels,) if channels else (1, 3)
    readings = {
        shape
        for shape in (sizes, (sizes[-1], *sizes[:-1]))
        if shape[0] in plainly and len(shape) == 3
    }
    if len(readings) != 1:
        raise UsageError(
            f"--input {dims(sizes)}: it is not plain which number is the channels",
            "Give --input HxW and --channels N.",
        )
    return readings.pop()
