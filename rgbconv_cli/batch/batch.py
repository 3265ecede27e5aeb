"""`apply`: finding the inputs, checking the names, and sharing the work out."""

import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress

from rgbconv_cli.batch.clashes import ResultNames
from rgbconv_cli.batch.inputs import STDIN, Inputs
from rgbconv_cli.batch.job import ImageJob, Result, Task
from rgbconv_cli.batch.names import Destination, all_suffixes, protect
from rgbconv_cli.core.recipe import Recipe, make_recipes
from rgbconv_cli.engine.cores import usable_cores
from rgbconv_cli.errors import InputError, UsageError
from rgbconv_cli.export.atomic import LONGEST_IN_PART, fitted, sweep
from rgbconv_cli.settings.options import Options, refuse


class Batch:
    """Everything that can be refused without reading an image is refused on construction."""

    def __init__(self, given: Sequence[str], options: Options) -> None:
        if not given and "files_from" not in options:
            raise UsageError("there is no input", "Name an image, a folder, or - for stdin.")
        if len(options.get("filters", ())) > 1:
            raise UsageError("--filters: apply takes one number", "A list is for `rgbconv shapes`.")
        self.scheduler: str | None = options.get("scheduler")
        if self.scheduler == "":  # A script's unset variable must not start a local run.
            raise UsageError("--scheduler: the address is empty", "Give it as tcp://HOST:PORT.")
        if self.scheduler:
            refuse(options, ("jobs",), "with --scheduler, whose workers set the pace")
            if STDIN in given:
                raise UsageError("a cluster cannot read stdin", "Save the image to a file.")
        self.jobs: int = min(options.get("jobs", usable_cores()), 4 * usable_cores())
        self.destination = Destination(options)
        self.job = ImageJob(make_recipes(options), self.destination)
        self.inputs = Inputs(given, options, self.destination.folder)
        self.names = self._check_names(options)
        self.sources = list(self.inputs.paths.values())
        if not self.sources and not self.inputs.unreadable:
            deeper = self.inputs.has_subfolders and not self.inputs.recursive
            raise InputError(
                f"found no image in {', '.join(given) or options['files_from']}",
                "Add --recursive to look in subfolders." if deeper else "Check the path.",
            )
        for recipe in self.job.recipes:
            self._check_channels(recipe)
        if any(self.job.products):
            self.destination.check_writable()
        else:
            refuse(options, ("colormap", "range", "depth"), "with a vector, which is not drawn")

    def results(self, *, isolated: bool) -> Generator[list[Result], None, None]:
        """Each input's results as it finishes. `isolated` work runs in processes of its own."""
        for name, cause in self.inputs.unreadable:
            yield self.job.failed(name, InputError(cause))
        several = len(self.sources) > 1
        try:
            if self.scheduler:
                from rgbconv_cli.batch.cluster import on_cluster

                tasks = (task._replace(threads=1) for task in self._tasks())
                yield from on_cluster(self.job, tasks, self.scheduler)
            elif several and STDIN not in self.sources:
                from rgbconv_cli.batch.workers import in_processes, in_threads

                spread = in_processes if isolated else in_threads
                yield from spread(self.job, self._tasks(), min(self.jobs, len(self.sources)))
            else:
                yield from (self.job(task._replace(threads=self.jobs)) for task in self._tasks())
        finally:
            # A shell loop would pay for a listing of the output folder with every image.
            if several or self.scheduler or self.destination.output.skip_existing:
                self._sweep()

    def _sweep(self) -> None:
        if self.names:
            self.names.sweep()
        elif self.destination.file:
            folder, name = os.path.split(self.destination.file)
            sweep(folder, lambda found: found == fitted(name, LONGEST_IN_PART))

    def _tasks(self) -> Iterator[Task]:
        """A file gets threads by its share of the bytes left, so a late giant is not left alone."""
        sizes = [_size(source) for source in self.sources]
        left = sum(sizes)
        for index, (source, size) in enumerate(zip(self.sources, sizes, strict=True)):
            # The files just before it are probably still running.
            running = sum(sizes[max(index - self.jobs + 1, 0) : index])
            threads = -(-self.jobs * size // (left + running))
            yield Task(
                source, threads, is_small=threads == 1 and size < 300_000, detailed=index == 0
            )
            left -= size

    def _check_names(self, options: Options) -> ResultNames | None:
        suffixes = all_suffixes(self.job.products)
        read = [path for recipe in self.job.recipes for path in recipe.network.files]
        if self.destination.file:
            if len(self.inputs.paths) > 1 or len(self.job.recipes) > 1:
                raise UsageError(
                    f"-o {self.destination.file} is one file, but there are several "
                    + ("inputs" if len(self.inputs.paths) > 1 else "kernels"),
                    "Give -o a folder.",
                )
            listed = [options["files_from"]] if options.get("files_from", STDIN) != STDIN else []
            protect(self.destination.file, [*self.inputs.paths.values(), *read, *listed])
            return None
        names = ResultNames(self.inputs, self.destination, suffixes)
        names.drop_earlier_results()
        names.check(read)
        return names

    def _check_channels(self, recipe: Recipe) -> None:
        """Say once, not once a photo, that no photo has as many channels as the weights."""
        if recipe.network.channels in (None, 1, 3) or len(self.sources) < 2:
            return
        if not any(source.lower().endswith(".npy") for source in self.sources):
            with suppress(InputError):
                recipe.plan((3, 224, 224))


def _size(path: str) -> int:
    try:
        return os.path.getsize(path) + 1
    except OSError:
        return 1
