"""The job for one input, start to finish. Threads, processes and clusters all run this."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import IO, NamedTuple

from xxhash import xxh3_128

from rgbconv_cli import __version__
from rgbconv_cli.batch.names import Names, Product, list_products
from rgbconv_cli.batch.result import Details, Result, summarize
from rgbconv_cli.core.prediction import top_guesses
from rgbconv_cli.core.recipe import Recipe, check_limits, checked_plan
from rgbconv_cli.core.run import Run
from rgbconv_cli.engine.maps import Maps
from rgbconv_cli.engine.picture import Picture
from rgbconv_cli.engine.ranges import measure
from rgbconv_cli.errors import InputError, RgbconvError
from rgbconv_cli.export.arrays import save_array
from rgbconv_cli.export.atomic import Opener, writing
from rgbconv_cli.export.feature_maps import save_maps
from rgbconv_cli.export.pictures import save_picture, save_pixels
from rgbconv_cli.export.stamps import digest_of, has_stamp, stamp
from rgbconv_cli.images.read.sources import Source, feed, opened, read_picture
from rgbconv_cli.model import limits
from rgbconv_cli.model.plan import Step
from rgbconv_cli.render.scales import Drawing
from rgbconv_cli.settings.output import FORMATS
from rgbconv_cli.settings.request import Request

_SPELLED_OUT = 64  # A result with no more values than this is reported in full.


class Task(NamedTuple):
    source: Source
    threads: int = 1
    is_small: bool = False
    detailed: bool = False  # Whether its report will be read closely enough to cost extra work.


class Files(NamedTuple):
    """One product's files for one input."""

    product: Product
    paths: list[str]
    openers: list[Opener | None]  # None stands for a file that is up to date and stays.


class ImageJob:
    def __init__(self, recipes: Sequence[Recipe], names: Names, request: Request) -> None:
        self.recipes, self.names, self.output = recipes, names, names.destination.output
        self.reading, self.previews = request.reading, request.reporting.show
        self.skips = request.batching.skip_existing
        self._products: dict[tuple[int, int], list[Product]] = {}
        self.usual_products = [self._usual_products(index) for index in range(len(recipes))]
        settings = (__version__, self.reading, replace(self.output, output=None))
        self.origins = [
            digest_of(*settings, r.name, r.preparation, r.asked, r.seed, r.classes, *r.layers)
            if products
            else b""
            for r, products in zip(recipes, self.usual_products, strict=True)
        ]

    def __call__(self, task: Task) -> list[Result]:
        results = []
        picture, mark = None, self._early_mark(task.source)
        for index, recipe in enumerate(self.recipes):
            if mark:
                files = self._files(task.source, mark, index, self.usual_products[index])
                if skipped := self._skipped(task.source, recipe, files):
                    results.append(skipped)
                    continue
            try:
                if picture is None:
                    picture, mark = self._read(task.source, recipe)
                channels = checked_plan(recipe, picture.shape).input_shape[0]
                files = self._files(task.source, mark, index, self._products_for(index, channels))
                skipped = self._skipped(task.source, recipe, files)
                results.append(skipped or self._apply(task, recipe, picture, files))
            except BrokenPipeError:
                raise
            except Exception as error:  # One file's fault must not end a night's run.
                if picture is None and isinstance(error, InputError):
                    return results + self.failed(task.source.name, error)[index:]
                results.append(self.failed(task.source.name, error)[index])
        return results

    def failed(self, name: str, error: Exception) -> list[Result]:
        if isinstance(error, MemoryError):
            error = InputError("out of memory", "Use fewer --jobs, or --resize.")
        elif not isinstance(error, RgbconvError):
            error = InputError(f"unexpected {type(error).__name__}: {error}")
        assert isinstance(error, RgbconvError)
        return [
            Result(
                input=name,
                kernel=recipe.name,
                status="error",
                error=str(error),
                maps=[],
                exit_status=error.exit_status,
            )
            for recipe in self.recipes
        ]

    def _usual_products(self, index: int) -> list[Product]:
        """Those of a colour photo. Only a layer that joins the image's own channels has others."""
        recipe = self.recipes[index]
        channels = recipe.network.channels or (1 if recipe.preparation.gray else 3)
        return self._products_for(index, channels)

    def _products_for(self, index: int, channels: int) -> list[Product]:
        if (index, channels) not in self._products:
            products = list_products(self.recipes[index], channels, self.names.destination)
            self._products[index, channels] = products
        return self._products[index, channels]

    def _located(self, source: Source) -> Source:
        path = source.path
        return Source(os.path.join(self.names.current_folder, path)) if path else source

    def _early_mark(self, source: Source) -> bytes:
        """A checksum of an input file, to skip it without decoding it."""
        source = self._located(source)
        if self.skips and source.path and os.path.isfile(source.path):
            with suppress(InputError), opened(source) as file:
                feed(digest := xxh3_128(), file)
                return digest.digest()
        return b""

    def _read(self, source: Source, recipe: Recipe) -> tuple[Picture, bytes]:
        # Stdin can be read only once, so one kernel's limit must not stop the reading for all.
        check = partial(check_limits, recipe) if source.path or len(self.recipes) == 1 else None
        digest = xxh3_128()
        return read_picture(self._located(source), self.reading, check, digest), digest.digest()

    def _files(
        self, source: Source, mark: bytes, index: int, products: list[Product]
    ) -> list[Files]:
        files = []
        for product in products:
            paths = self.names.paths(source, product.suffixes)
            title = os.path.basename(source.name) if product.kind == "sheet" else ""
            openers = [
                self._opener(path, self.origins[index] + mark + ascii((title, suffix)).encode())
                for path, suffix in zip(paths, product.suffixes, strict=True)
            ]
            files.append(Files(product, paths, openers))
        return files

    def _opener(self, path: str, origin: bytes) -> Opener | None:
        if self.skips and has_stamp(os.path.join(self.names.current_folder, path), origin):
            return None
        return partial(self._stamped, path, origin)

    @contextmanager
    def _stamped(self, path: str, origin: bytes) -> Iterator[IO[bytes]]:
        with writing(path, self.names.current_folder) as file:
            yield file
            stamp(file, self.output.format, origin)

    @staticmethod
    def _skipped(source: Source, recipe: Recipe, files: list[Files]) -> Result | None:
        if not files or any(opener for some in files for opener in some.openers):
            return None
        outputs = tuple(path for some in files for path in some.paths)
        return Result(
            input=source.name, kernel=recipe.name, status="skipped", outputs=outputs, maps=[]
        )

    def _apply(self, task: Task, recipe: Recipe, picture: Picture, files: list[Files]) -> Result:
        is_sheet = any(some.product.kind == "sheet" for some in files)
        shows_alpha = is_sheet or FORMATS[self.output.format].has_alpha
        run = Run(recipe, picture, task.threads, may_keep_alpha=shows_alpha)
        if is_sheet:
            step, maps, drawing = self._save_sheet(run, task.source, files[0].openers[0])
        else:
            by_layer = {some.product.layer: some for some in files}
            for step, maps in run.results():
                if step.name in by_layer:
                    drawing = self._save(run, step, maps, by_layer[step.name])

        shape, values, top, summaries = step.output_shape, None, None, None
        if len(shape) == 1:
            limits.check(
                "values to print", shape[0], limits.VECTOR_VALUES, "Choose another --layer."
            )
            vector = maps.compute(1)
            values, top = vector.ravel().tolist(), top_guesses(recipe, step.name, vector)
        else:
            summaries = summarize(
                drawing if drawing.extents else Drawing(measure(maps, run.threads))
            )
        result = Result(
            input=task.source.name,
            kernel=recipe.name,
            status="ok",
            outputs=tuple(path for some in files for path in some.paths),
            output_shape=shape,
            total_params=run.plan.total_params,
            untrained=recipe.untrained,
            maps=summaries,
            values=values,
            top=top,
            notes=picture.notes + _notes(run),
        )
        if self.previews and len(shape) == 3:
            from rgbconv_cli.render.result_tiles import preview

            result = replace(result, preview=preview(run, step, maps, self.output))
        return _in_detail(result, run, maps) if task.detailed else result

    def _save(self, run: Run, step: Step, maps: Maps, files: Files) -> Drawing:
        if files.product.kind == "array":
            return save_array(maps, step.output_shape, files.openers[0], run.threads)
        if files.product.kind == "maps":
            return save_maps(maps, files.openers, self.output, run.threads)
        return save_picture(run, step, maps, files.openers[0], self.output)

    def _save_sheet(
        self, run: Run, source: Source, opener: Opener | None
    ) -> tuple[Step, Maps, Drawing]:
        from rgbconv_cli.render.result_tiles import Sheet

        assert opener
        sheet = Sheet(run, os.path.basename(source.name), self.output)
        for step, maps in run.results():
            drawing = sheet.add(step, maps)
        save_pixels(sheet.draw(), opener, self.output.format)
        return step, maps, drawing


def _in_detail(result: Result, run: Run, maps: Maps) -> Result:
    picture, swap_note = run.original, ""
    if run.recipe.swaps_channels:
        from rgbconv_cli.core.channel_swap import BothOrders

        swap_note = BothOrders(run.recipe, picture, run.threads).verdict()
    channels, height, width = maps.shape
    is_tiny = result.values is None and channels * height * width <= _SPELLED_OUT
    numbers = maps.compute(1) if is_tiny and not maps.opacity else None
    is_scaled = picture.white and (
        picture.depth != "float" or run.recipe.preparation.values == "byte"
    )
    details = Details(picture.shape, picture.depth, not is_scaled, run.plan, numbers)
    return replace(result, swap_note=swap_note, details=details)


def _notes(run: Run) -> tuple[str, ...]:
    if run.picture.white is None and run.recipe.preparation.values == "byte":
        return ("a float array is used as stored, so values 'byte' does not scale it",)
    return ()
