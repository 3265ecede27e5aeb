"""The job for one input, start to finish. Threads, processes and clusters all run this."""

import os
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from rgbconv_cli.batch.inputs import STDIN
from rgbconv_cli.batch.names import Destination, Product
from rgbconv_cli.core.prediction import Guess, top_guesses
from rgbconv_cli.core.recipe import Recipe
from rgbconv_cli.core.run import Run
from rgbconv_cli.engine.maps import Floats, Maps
from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.engine.ranges import Extent, measure
from rgbconv_cli.errors import InputError, RgbconvError
from rgbconv_cli.export import results
from rgbconv_cli.export.atomic import writing
from rgbconv_cli.images.read.formats import read_picture
from rgbconv_cli.images.write.pictures import write_pixels
from rgbconv_cli.model import limits
from rgbconv_cli.model.geometry import Shape
from rgbconv_cli.model.plan import Plan, Step
from rgbconv_cli.settings.output import FORMATS

if TYPE_CHECKING:
    from rgbconv_cli.render.tiles import Tile

_SPELLED_OUT = 64  # A result with no more values than this is reported in full.


class Task(NamedTuple):
    source: str
    threads: int = 1
    is_small: bool = False
    detailed: bool = False  # Whether its report will be read closely enough to cost extra work.


class Details(NamedTuple):
    image_shape: Shape
    depth: str
    is_plain_numbers: bool
    plan: Plan
    numbers: Floats | None


class Result(NamedTuple):
    """What became of one input under one kernel or network."""

    input: str
    kernel: str
    status: Literal["ok", "skipped", "error"]
    outputs: tuple[str, ...] = ()
    error: str | None = None
    output_shape: Shape | None = None
    total_params: int | None = None
    values: list[float] | None = None  # Of a vector result.
    ranges: Sequence[Extent] = ()  # Of each map.
    guesses: Sequence[Guess] = ()
    untrained: bool = False
    notes: tuple[str, ...] = ()
    swap_note: str = ""
    exit_status: int = 0
    details: Details | None = None
    preview: "Sequence[Tile]" = ()


class ImageJob:
    def __init__(self, recipes: Sequence[Recipe], destination: Destination) -> None:
        self.recipes, self.destination = recipes, destination
        self.output = destination.output
        self.products = [destination.products(recipe) for recipe in recipes]
        self.folder = destination.current_folder

    def __call__(self, task: Task) -> list[Result]:
        results = []
        picture = None
        stem = self.destination.stem(task.source)
        for position, (recipe, products) in enumerate(
            zip(self.recipes, self.products, strict=True)
        ):
            paths = [
                [self.destination.path(stem, suffix) for suffix in product.suffixes]
                for product in products
            ]
            outputs = tuple(path for some in paths for path in some)
            if outputs and all(map(self._stays, outputs)):
                results.append(Result(task.source, recipe.name, "skipped", outputs))
                continue
            try:
                picture = picture or self._read(task.source, recipe)
                if not recipe.preparation.ignore_orientation:
                    picture = picture.upright()
                files = {
                    product.layer: (product, [self._opener(path) for path in some])
                    for product, some in zip(products, paths, strict=True)
                }
                results.append(self._apply(task, recipe, picture, files)._replace(outputs=outputs))
            except BrokenPipeError:
                raise
            except Exception as error:  # One file's fault must not end a night's run.
                if picture is None and isinstance(error, InputError):
                    return results + self.failed(task.source, error)[position:]
                results.append(self.failed(task.source, error)[position])
        return results

    def failed(self, source: str, error: Exception) -> list[Result]:
        if isinstance(error, MemoryError):
            error = InputError("out of memory", "Use fewer --jobs, or --resize.")
        elif not isinstance(error, RgbconvError):
            error = InputError(f"unexpected {type(error).__name__}: {error}")
        assert isinstance(error, RgbconvError)
        return [
            Result(source, recipe.name, "error", error=str(error), exit_status=error.exit_status)
            for recipe in self.recipes
        ]

    def _read(self, source: str, recipe: Recipe) -> Picture:
        path = source if source == STDIN else os.path.join(self.folder, source)
        # Stdin can be read only once, so one kernel's limit must not stop the reading for all.
        check = recipe.check_limits if source != STDIN or len(self.recipes) == 1 else None
        return read_picture(path, recipe.input_layout, check)

    def _stays(self, path: str) -> bool:
        return self.output.skip_existing and os.path.isfile(os.path.join(self.folder, path))

    def _opener(self, path: str) -> results.Opener:
        return None if self._stays(path) else partial(writing, path, self.folder)

    def _apply(
        self,
        task: Task,
        recipe: Recipe,
        picture: Picture,
        files: dict[str, tuple[Product, list[results.Opener]]],
    ) -> Result:
        kinds = {product.kind for product, _ in files.values()}
        keeps_alpha = (
            recipe.is_kernel
            and kinds == {"picture"}
            and FORMATS[self.output.format].has_alpha
            and not recipe.preparation.alpha
        )
        run = Run(recipe, picture, task.threads, keep_alpha=keeps_alpha)
        ranges: Sequence[Extent] = ()
        sheet = None
        if "sheet" in kinds:
            from rgbconv_cli.render.result_tiles import Sheet

            sheet = Sheet(run, task.source, self.output)
        for step, maps in run.results():
            if sheet:
                ranges = sheet.add(step, maps)
            elif step.name in files:
                ranges = self._save(run, step, maps, *files[step.name])
        if sheet and (opener := files[step.name][1][0]):
            with opener() as file:
                write_pixels(file, sheet.draw(), self.output.format)

        shape = step.output_shape
        result = Result(
            task.source,
            recipe.name,
            "ok",
            output_shape=shape,
            total_params=run.plan.total_params,
            untrained=bool(recipe.untrained),
            notes=picture.notes + _notes(run),
        )
        if len(shape) == 1:
            limits.check(
                "values to print", shape[0], limits.VECTOR_VALUES, "Choose another --layer."
            )
            values = maps.compute(1)
            guesses = top_guesses(recipe, step.name, values)
            result = result._replace(values=values.ravel().tolist(), guesses=guesses)
        else:
            result = result._replace(ranges=ranges or measure(maps, task.threads))
        return self._extras(task, run, picture, step, maps, result)

    def _save(
        self, run: Run, step: Step, maps: Maps, product: Product, openers: list[results.Opener]
    ) -> list[Extent]:
        if product.kind == "array":
            return results.save_array(maps, step.output_shape, openers[0], run.threads)
        if product.kind == "maps":
            return results.save_maps(maps, openers, self.output, run.threads)
        opacity = None
        if run.keeps_alpha:
            from rgbconv_cli.engine.transparency import filter_transparent

            maps, opacity = filter_transparent(run.layers, run.plan, run.picture, run.tensor)
        return results.save_picture(run, maps, opacity, openers[0], self.output)

    def _extras(
        self, task: Task, run: Run, picture: Picture, step: Step, maps: Maps, result: Result
    ) -> Result:
        if self.output.show and len(step.output_shape) == 3:
            from rgbconv_cli.render.result_tiles import preview

            result = result._replace(preview=preview(run, step, maps, self.output))
        if not task.detailed:
            return result
        if run.recipe.swaps_channels:
            from rgbconv_cli.core.channel_swap import BothOrders

            result = result._replace(
                swap_note=BothOrders(run.recipe, picture, task.threads).verdict()
            )
        channels, height, width = maps.shape
        is_small = len(step.output_shape) == 3 and channels * height * width <= _SPELLED_OUT
        numbers = maps.compute(1) if is_small and width <= 6 and not run.keeps_alpha else None
        details = Details(run.image_shape, picture.depth, picture.white is None, run.plan, numbers)
        return result._replace(details=details)


def _notes(run: Run) -> tuple[str, ...]:
    if run.picture.white is None and run.how.values == "byte":
        return ("a float array is used as stored, so values 'byte' does not scale it",)
    return ()
