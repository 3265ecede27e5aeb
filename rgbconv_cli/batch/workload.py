"""A batch's inputs, and sharing the work on them out."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from math import ceil

from rgbconv_cli.batch.inputs import Inputs
from rgbconv_cli.batch.job import Job, Outcome, Task
from rgbconv_cli.errors import InputError, UsageError
from rgbconv_cli.images.read.sources import STDIN, Source
from rgbconv_cli.options.request import Request
from rgbconv_cli.parallel.cores import usable_cores
from rgbconv_cli.pipeline.recipe import Recipe

_WITH_BANDS = (".npy", ".tif", ".tiff")
_SMALL_FILE = 300_000  # Bytes.


def check_request(given: Sequence[Source], request: Request) -> None:
    """What can be refused before anything is read, even from stdin."""
    how, chosen = request.batching, request.kernels
    reads_stdin = any(source.name == STDIN for source in given)
    if not given and not how.files_from:
        raise UsageError("there is no input", "Name an image, a folder, or - for stdin.")
    if len(chosen.filters) > 1:
        raise UsageError("--filters: this takes one number", "A list is for `rgbconv shapes`.")
    others = [how.files_from, *dict.fromkeys(chosen.kernel), *chosen.then].count(STDIN)
    if others > (0 if reads_stdin else 1):
        raise UsageError("stdin can hold only one of an image, a kernel and a list of files")
    if how.scheduler == "":  # A script's unset variable must not start a local run.
        raise UsageError("--scheduler: the address is empty", "Give it as tcp://HOST:PORT.")
    if how.scheduler:
        how.refuse("with --scheduler, whose workers set the pace", "jobs")
        if reads_stdin:
            raise UsageError("a cluster cannot read stdin", "Save the image to a file.")


class Workload:
    def __init__(self, inputs: Inputs, request: Request, recipes: Sequence[Recipe]) -> None:
        self.inputs, self.sources, how = inputs, inputs.sources, request.batching
        self.scheduler = how.scheduler
        self._has_graph = any(recipe.network.runner.is_external for recipe in recipes)
        self.jobs = min(how.jobs or usable_cores(), 4 * usable_cores())
        if not self.sources and not inputs.unreadable:
            deeper = inputs.has_subfolders and not inputs.recursive
            raise InputError(
                f"found no image in {', '.join(inputs.given) or how.files_from}",
                "Add --recursive to look in subfolders." if deeper else "Check the path.",
            )
        for recipe in recipes:
            self._check_channels(recipe)

    def __len__(self) -> int:
        return len(self.sources) + len(self.inputs.unreadable)

    def run(self, job: Job[Outcome], *, isolated: bool) -> Iterator[list[Outcome]]:
        """Each input's outcomes as it finishes. `isolated` work runs in processes of its own."""
        for name, cause in self.inputs.unreadable:
            yield job.failed(name, InputError(cause))
        if self.scheduler:
            from rgbconv_cli.batch.cluster import on_cluster

            tasks = (task._replace(threads=1) for task in self._tasks())
            yield from on_cluster(job, tasks, self.scheduler)
        elif len(self.sources) > 1 and all(source.name != STDIN for source in self.sources):
            from rgbconv_cli.batch.workers import in_processes, in_threads

            import_module("cv2")  # Once, and not in each worker.
            spread = in_processes if isolated else in_threads
            yield from spread(job, self._tasks(), min(self.jobs, len(self.sources)))
        else:
            yield from (job(task._replace(threads=self.jobs)) for task in self._tasks())

    def _tasks(self) -> Iterator[Task]:
        """A file gets threads by its share of the bytes left, so a late giant is not left alone."""
        sizes = [_size(source) for source in self.sources]
        left = sum(sizes)
        for index, (source, size) in enumerate(zip(self.sources, sizes, strict=True)):
            # The files just before it are probably still running.
            running = sum(sizes[max(index - self.jobs + 1, 0) : index])
            threads = ceil(self.jobs * size / (left + running))
            if self._has_graph:  # Another number of threads would mean loading it again.
                threads = max(self.jobs // len(self.sources), 1)
            is_small = threads == 1 and size < _SMALL_FILE
            yield Task(source, threads, is_small, detailed=index == 0)
            left -= size

    def _check_channels(self, recipe: Recipe) -> None:
        """Say once, not once a photo, that no photo has as many channels as the weights."""
        if recipe.network.channels in (None, 1, 3) or len(self.sources) < 2:
            return
        if all(
            source.path and not source.path.lower().endswith(_WITH_BANDS) for source in self.sources
        ):
            with suppress(InputError):
                recipe.plan((3, 224, 224))


def _size(source: Source) -> int:
    try:
        return os.path.getsize(source.path) + 1 if source.path else 1
    except OSError:
        return 1
