"""`apply`: finding the inputs, checking the names, and sharing the work out."""

import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from importlib import import_module

from rgbconv_cli.batch.clashes import ResultIndex, index_results
from rgbconv_cli.batch.inputs import Inputs
from rgbconv_cli.batch.job import ImageJob, Task
from rgbconv_cli.batch.names import Names, distinct_suffixes
from rgbconv_cli.batch.result import Result
from rgbconv_cli.core.network import Network
from rgbconv_cli.core.recipe import Recipe
from rgbconv_cli.engine.cores import usable_cores
from rgbconv_cli.errors import InputError, UsageError
from rgbconv_cli.export.atomic import STDOUT
from rgbconv_cli.export.destination import Destination, protect
from rgbconv_cli.images.read.sources import STDIN, Source
from rgbconv_cli.loaders.resolve import load_recipes
from rgbconv_cli.settings.request import Request

_SMALL_FILE = 300_000  # Bytes.


class Batch:
    """Everything that can be refused without reading an image is refused on construction."""

    def __init__(
        self, given: Sequence[Source], request: Request, loaded: Network | None = None
    ) -> None:
        self.how = how = request.batching
        self.reads_stdin = any(source.name == STDIN for source in given)
        self.destination = Destination(request.output, is_previewed=request.reporting.show)
        self._check_request(given, request)
        self.jobs = min(how.jobs or usable_cores(), 4 * usable_cores())
        names = Names(self.destination, how.base)
        self.job = ImageJob(load_recipes(request, loaded), names, request)
        self.inputs = Inputs(given, how, self.destination.folder)
        self.index = self._check_names(names)
        self.sources = self.inputs.sources
        if not self.sources and not self.inputs.unreadable:
            deeper = self.inputs.has_subfolders and not self.inputs.recursive
            raise InputError(
                f"found no image in {', '.join(one.name for one in given) or how.files_from}",
                "Add --recursive to look in subfolders." if deeper else "Check the path.",
            )
        for recipe in self.job.recipes:
            self._check_channels(recipe)
        if any(self.job.usual_products):
            self.destination.check_writable()
        else:
            request.output.refuse("with a vector, which is not drawn", "colormap", "range", "depth")

    def results(self, *, isolated: bool) -> Generator[list[Result], None, None]:
        """Each input's results as it finishes. `isolated` work runs in processes of its own."""
        for name, cause in self.inputs.unreadable:
            yield self.job.failed(name, InputError(cause))
        several = len(self.sources) > 1
        try:
            if self.how.scheduler:
                from rgbconv_cli.batch.cluster import on_cluster

                tasks = (task._replace(threads=1) for task in self._tasks())
                yield from on_cluster(self.job, tasks, self.how.scheduler)
            elif several and not self.reads_stdin:
                from rgbconv_cli.batch.workers import in_processes, in_threads

                import_module("cv2")  # Once, and not in each worker.
                spread = in_processes if isolated else in_threads
                yield from spread(self.job, self._tasks(), min(self.jobs, len(self.sources)))
            else:
                yield from (self.job(task._replace(threads=self.jobs)) for task in self._tasks())
        finally:
            # A shell loop would pay for a listing of the output folder with every image.
            if self.index and (several or self.how.scheduler or self.how.skip_existing):
                self.index.sweep()

    def _tasks(self) -> Iterator[Task]:
        """A file gets threads by its share of the bytes left, so a late giant is not left alone."""
        sizes = [_size(source) for source in self.sources]
        left = sum(sizes)
        for index, (source, size) in enumerate(zip(self.sources, sizes, strict=True)):
            # The files just before it are probably still running.
            running = sum(sizes[max(index - self.jobs + 1, 0) : index])
            threads = -(-self.jobs * size // (left + running))
            is_small = threads == 1 and size < _SMALL_FILE
            yield Task(source, threads, is_small, detailed=index == 0)
            left -= size

    def _check_request(self, given: Sequence[Source], request: Request) -> None:
        how = self.how
        if not given and not how.files_from:
            raise UsageError("there is no input", "Name an image, a folder, or - for stdin.")
        if len(request.kernels.filters) > 1:
            raise UsageError("--filters: apply takes one number", "A list is for `rgbconv shapes`.")
        if how.scheduler == "":  # A script's unset variable must not start a local run.
            raise UsageError("--scheduler: the address is empty", "Give it as tcp://HOST:PORT.")
        if how.scheduler:
            how.refuse("with --scheduler, whose workers set the pace", "jobs")
            if self.reads_stdin:
                raise UsageError("a cluster cannot read stdin", "Save the image to a file.")
        if self.destination.file:
            how.refuse("when -o names a file", "base")
        if self.destination.is_stream:
            where = "-o -" if self.destination.file == STDOUT else "a pipe or a device for -o"
            how.refuse(f"with {where}", "skip_existing", "scheduler")

    def _check_names(self, names: Names) -> ResultIndex | None:
        suffixes = distinct_suffixes(one for some in self.job.usual_products for one in some)
        read = [path for recipe in self.job.recipes for path in recipe.network.files]
        if self.how.files_from and self.how.files_from != STDIN:
            read.append(self.how.files_from)
        file, sources = self.destination.file, self.inputs.sources
        if not file:
            index = index_results(self.inputs, names, suffixes)
            index.check(read)
            return index
        if not self.destination.discards and (len(sources) > 1 or len(self.job.recipes) > 1):
            several = "inputs" if len(sources) > 1 else "kernels"
            raise UsageError(
                f"-o {file} is one file, but there are several {several}", "Give -o a folder."
            )
        protect(file, [*sources, *read])
        return None if self.destination.is_stream else ResultIndex(sources, names, suffixes)

    def _check_channels(self, recipe: Recipe) -> None:
        """Say once, not once a photo, that no photo has as many channels as the weights."""
        if recipe.network.channels in (None, 1, 3) or len(self.sources) < 2:
            return
        if all(source.path and not source.path.lower().endswith(".npy") for source in self.sources):
            with suppress(InputError):
                recipe.plan((3, 224, 224))


def _size(source: Source) -> int:
    try:
        return os.path.getsize(source.path) + 1 if source.path else 1
    except OSError:
        return 1
