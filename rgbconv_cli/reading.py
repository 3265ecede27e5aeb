"""Reading the one picture that a command looks at."""

from functools import partial

from rgbconv_cli.errors import located
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.frames import read_picture
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.options.image import Reading
from rgbconv_cli.pipeline.recipe import Recipe, check_limits


def read_for(source: Source, reading: Reading, recipe: Recipe | None = None) -> Picture:
    """Read a picture, with the bands that the recipe uses.

    A picture that would take the recipe past a limit is refused before it is decoded.
    """
    with located(source.name):
        if recipe is None:
            return read_picture(source, reading)
        picture = read_picture(source, reading, partial(check_limits, recipe))
    return recipe.bands_for(picture)
