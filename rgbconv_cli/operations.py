"""From a request to its record: load what it names, run the command, and write what it asks for.

The command line and the Python API both come through here. `apply` and `stats` have `batch/`.
Each function imports what it needs, since start-up is most of a small job.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.loading import load_recipes, only_recipe
from rgbconv_cli.options.request import Request
from rgbconv_cli.parallel.cores import usable_cores
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import Recipe, check_limits

if TYPE_CHECKING:
    from rgbconv_cli.commands.compare import Comparison
    from rgbconv_cli.commands.explain import Explanation
    from rgbconv_cli.commands.kernels import KernelView
    from rgbconv_cli.commands.shapes import Shapes
    from rgbconv_cli.diagnosis.diagnosis import Diagnosis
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
    from rgbconv_cli.commands import shapes as command

    chosen, question = request.kernels, request.question
    if not request.names_weights:
        request = request._replace(kernels=replace(chosen, filters=(1,)))
    recipes = load_recipes(request, loaded)
    if image or not command.is_size(question.input) or os.path.exists(question.input):
        from rgbconv_cli.images.read.sources import Source

        question.refuse("with an image, which has its own", "channels")
        picture = load_picture(image or Source(question.input), request)
        return [command.shapes(recipe, recipe.bands_for(picture).shape) for recipe in recipes]
    request.reading.refuse("without an image for --input")
    if "input" in question.given:
        # A typed size is that of the tensor, so a file's own resizing does not override it.
        flags = request.preparation
        recipes = [
            replace(one, preparation=replace(one.preparation, resize=flags.resize, crop=flags.crop))
            for one in recipes
        ]
    size = command.typed_shape(question.input, question.channels)
    return [command.shapes(recipe, size) for recipe in recipes]


def explain(source: "Source", request: Request, loaded: Network | None = None) -> "Explanation":
    from rgbconv_cli.commands.explain import Filter, up_to_conv
    from rgbconv_cli.output.atomic import STDOUT, is_stream, writing
    from rgbconv_cli.output.destination import protect, with_stdout_named
    from rgbconv_cli.pipeline.run import Run

    recipe, layer = up_to_conv(only_recipe(request, loaded), is_chain=bool(request.kernels.then))
    path = request.output.output and with_stdout_named(request.output.output)
    if path:
        if not (path == STDOUT or is_stream(path) or path.lower().endswith((".png", ".gif"))):
            raise UsageError(
                f"-o {path}: explain draws a slide or an animation", "End the name in .png or .gif."
            )
        protect(path, [source, *recipe.network.files])
    picture = load_picture(source, request, recipe)
    with located(source.name):
        run = Run(recipe, picture, usable_cores())
    chosen = Filter(run, layer, request.question.filter, source.name)
    explanation = replace(chosen.follow(chosen.explain(request.question.at)), notes=picture.notes)
    if not path:
        return explanation
    from rgbconv_cli.commands.sliding_window import scene_around
    from rgbconv_cli.drawing.animation import save_animation
    from rgbconv_cli.drawing.slide import Slide
    from rgbconv_cli.output.pictures import save_pixels

    slide = Slide(scene_around(chosen, explanation))
    if path.lower().endswith(".png"):
        page = slide.at(explanation.at, hides_later=False)
        save_pixels(page.pixels(), partial(writing, path), request.output)
    else:
        with writing(path) as file:
            save_animation(file, slide)
    return replace(explanation, outputs=(path,))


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


def diagnose(
    source: "Source",
    request: Request,
    observed: "Source | None" = None,
    loaded: Network | None = None,
    progress: Callable[[str], object] = lambda _: None,
) -> "Diagnosis":
    """`observed` stands in for the file that the request names."""
    from rgbconv_cli.diagnosis import diagnosis as command
    from rgbconv_cli.diagnosis.case import Case, read_subject
    from rgbconv_cli.diagnosis.dumps import read_dumps
    from rgbconv_cli.images.read.sources import Source

    if not request.question.observed:
        raise UsageError(
            "diagnose needs --observed",
            "Save the other program's input tensor with numpy.save, and pass it to --observed.",
        )
    subject, recipe = read_subject(request, loaded)
    observed = observed or Source(request.question.observed)
    with located(f"--observed {observed.path or ''}".rstrip()):
        dumps = read_dumps(observed)
    picture = load_picture(source, request, recipe)
    case = Case(picture, subject, request.typed, request.question.tolerance, usable_cores())
    with located(source.name):
        diagnosis = command.diagnose(case, request, dumps, source.name, progress)
    return replace(diagnosis, notes=(*picture.notes, *diagnosis.notes))


def draw_kernel(kernel: "KernelView", request: Request) -> str:
    """Returns the path that was written."""
    from rgbconv_cli.output.atomic import writing
    from rgbconv_cli.output.destination import Destination, protect
    from rgbconv_cli.output.pictures import save_pixels

    destination = Destination(request.output)
    if not destination.file or destination.output.format == "npy":
        raise UsageError(f"-o {request.output.output}: expected a picture file, such as kernel.png")
    protect(destination.file, kernel.sample.recipe.network.files)
    save_pixels(kernel.draw(), partial(writing, destination.file), destination.output)
    return destination.file
