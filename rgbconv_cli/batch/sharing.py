"""How the work on many inputs is shared among threads, processes or a cluster."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from math import ceil

from rgbconv_cli.batch.inputs import Inputs
from rgbconv_cli.errors import InputError, UsageError
from rgbconv_cli.images.read.formats import MATRIX_EXTENSIONS
from rgbconv_cli.images.read.sources import STDIN
from rgbconv_cli.job import Job, Outcome, Task, Workload
from rgbconv_cli.options.request import Request
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.spelling import spell

_FORMATS_WITH_BANDS = (".npy", ".tif", ".tiff", *MATRIX_EXTENSIONS)
_SMALL_FILE_BYTES = 300_000
_THUMBNAIL_BYTES = 10_000
_USUAL_PHOTO_SHAPE = (3, 224, 224)


class Batch(Workload):
    """Any number of inputs, with the cores or the cluster that work on them."""

    def __init__(self, inputs: Inputs, request: Request, recipes: Sequence[Recipe]) -> None:
        if not inputs.sources and not inputs.unreadable:
            fix = "Check the path."
            if inputs.has_subfolders and not inputs.recursive:
                fix = f"Add {spell('recursive', True)} to look in subfolders."
            searched = ", ".join(inputs.given) or request.batching.files_from
            raise InputError(f"found no image in {searched}", fix)
        super().__init__(inputs.sources, request, recipes)
        self.is_batch, self.given = inputs.is_batch, inputs.given
        self.passed_over, self.unreadable = len(inputs.passed_over), inputs.unreadable
        self.scheduler = request.batching.scheduler
        self._has_external_model = any(recipe.network.runner.is_external for recipe in recipes)
        self._needs_threads = any(recipe.network.runner.stays_in_process for recipe in recipes)
        self._resizes = not all(recipe.preparation.keeps_size for recipe in recipes)
        for recipe in recipes:
            self._check_channels(recipe)
            if self.scheduler and recipe.network.runner.stays_in_process:
                raise UsageError(
                    f"{recipe.name} is a PyTorch model, which cannot be sent to a cluster",
                    f"Export it to ONNX, or leave out {spell('scheduler')}.",
                )

    def __len__(self) -> int:
        return len(self.sources) + len(self.unreadable)

    def run(self, job: Job[Outcome], *, isolated: bool) -> Iterator[list[Outcome]]:
        for name, cause in self.unreadable:
            yield job.failures(name, InputError(cause))
        if self.scheduler:
            from rgbconv_cli.batch.cluster import on_cluster

            tasks = (task._replace(threads=1) for task in self._tasks())
            yield from on_cluster(job, tasks, self.scheduler)
        elif len(self.sources) > 1 and all(source.name != STDIN for source in self.sources):
            from rgbconv_cli.batch.workers import in_processes, in_threads

            import_module("cv2")  # Once here, and not again in each worker.
            count = min(self.jobs, len(self.sources))
            if isolated and not self._needs_threads:
                yield from in_processes(job, self._tasks(), count)
            elif self._are_thumbnails():
                yield from map(job, self._tasks())
            else:
                yield from in_threads(job, self._tasks(), count)
        else:
            yield from super().run(job, isolated=isolated)

    def _are_thumbnails(self) -> bool:
        """Tell whether the time goes on Python itself. Threads would then wait for each other."""
        if self._has_external_model or self._resizes:
            return False
        return all(source.path and source.size < _THUMBNAIL_BYTES for source in self.sources)

    def _tasks(self) -> Iterator[Task]:
        """Give each file threads by its share of the bytes left, so a late giant gets them all."""
        # One byte is added to each size, so that the division below is never by 0.
        sizes = [source.size + 1 for source in self.sources]
        bytes_left = sum(sizes)
        for index, (source, size) in enumerate(zip(self.sources, sizes, strict=True)):
            # The files just before this one are probably still being worked on.
            bytes_running = sum(sizes[max(index - self.jobs + 1, 0) : index])
            threads = ceil(self.jobs * size / (bytes_left + bytes_running))
            if self._has_external_model:  # Another number of threads would load it again.
                threads = max(self.jobs // len(self.sources), 1)
            is_small = threads == 1 and size < _SMALL_FILE_BYTES
            yield Task(source, threads, is_small, is_first=index == 0)
            bytes_left -= size

    def _check_channels(self, recipe: Recipe) -> None:
        """Say once, and not for each photo, that no photo has as many channels as the weights."""
        if recipe.network.channels in (None, 1, 3) or len(self.sources) < 2:
            return
        paths = [source.path for source in self.sources]
        if all(path and not path.lower().endswith(_FORMATS_WITH_BANDS) for path in paths):
            with suppress(InputError):
                recipe.plan(_USUAL_PHOTO_SHAPE)
