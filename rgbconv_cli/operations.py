"""From a request to its record: load what it names, run the command, and write what it asks for.

The command line and the Python API both come through here. `apply` and `stats` have `batch/`.
Each function imports what it needs, since start-up is most of a small job.
"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.loading import only_recipe
from rgbconv_cli.options.request import Request
from rgbconv_cli.parallel.cores import usable_cores
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import Recipe, check_limits

if TYPE_CHECKING:
    from rgbconv_cli.commands.compare import Comparison
    from rgbconv_cli.commands.explain import Explanation
    from rgbconv_cli.commands.shapes import Shapes
    from rgbconv_cli.images.picture import Picture
    from rgbconv_cli.images.read.sources import Source


def load_picture(source: "Source", request: Request, recipe: Recipe | None = None) -> "Picture":
    """With a recipe, a picture that would take it past a limit is refused before it is decoded."""
    from rgbconv_cli.images.read.frames import read_picture

    with located(source.name):
        check = partial(check_limits, recipe) if recipe else None
        picture = read_picture(source, request.reading, check)
    return recipe.bands_for(picture) if recipe else picture


def shapes(
    request: Request, loaded: Network | None = None, image: "Source | None" = None
) -> "list[Shapes]":
    from rgbconv_cli.commands.shapes import run_shapes

    return run_shapes(request, loaded, image)


def explain(source: "Source", request: Request, loaded: Network | None = None) -> "Explanation":
    from rgbconv_cli.commands.explain import run_explain

    return run_explain(source, request, loaded)


def compare(
    source: "Source", request: Request, loaded: Network | None = None, *, writes: bool
) -> "Comparison":
    from rgbconv_cli.batch.names import Names
    from rgbconv_cli.batch.products import Title, safe
    from rgbconv_cli.commands import compare as command
    from rgbconv_cli.options.output import Output
    from rgbconv_cli.output.destination import Destination, protect
    from rgbconv_cli.output.pictures import save_pixels
    from rgbconv_cli.output.stamps import stamped

    recipe = only_recipe(request, loaded)
    if recipe.shows_several:
        raise UsageError("compare looks at one layer", "Name it with --layer.")
    destination = Destination(request.output.overriding(Output(colormap="coolwarm")))
    output, paths = destination.output, []
    if output.format == "npy":
        raise UsageError("compare draws a picture", "For arrays, run apply once in each order.")
    if isinstance(output.range, str) and output.range.endswith(("%", "batch")):
        raise UsageError("compare shows its largest differences", "Use another --range.")
    if writes:
        paths = Names(destination).paths(source, [Title(f"{safe(recipe.name)}.compare")])
        protect(paths[0], [source, *recipe.network.files])
        destination.check_writable()
    picture = load_picture(source, request, recipe)
    with located(source.name):
        comparison = command.compare(picture, recipe, source.name, output, usable_cores())
    for path in paths:
        save_pixels(comparison.picture, partial(stamped, path, output.format, b"compare"), output)
    return replace(comparison, outputs=tuple(paths), notes=picture.notes)
