"""The work on one input, whatever the command. A fault in an input becomes its outcome.

A `Workload` runs a job here and now. `batch/` runs the same job in threads, processes or a cluster.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from rgbconv_cli.errors import InputError, RgbconvError, UsageError
from rgbconv_cli.images.read.frames import Frames, open_frames
from rgbconv_cli.images.read.sources import STDIN, Source
from rgbconv_cli.options.image import Reading
from rgbconv_cli.options.request import Request
from rgbconv_cli.output.destination import current_folder
from rgbconv_cli.parallel.cores import usable_cores
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.spelling import current_spelling, spell, spell_as_place, spelled_as

Outcome = TypeVar("Outcome")
_MOST_JOBS_PER_CORE = 4


class Task(NamedTuple):
    """One input, and how to work on it."""

    source: Source
    threads: int = 1
    is_small: bool = False  # Small inputs are sent to a worker several at a time.
    is_first: bool = False  # The report on the first input has more details.


class Job(ABC, Generic[Outcome]):
    """Opens an input once, and gives an outcome for each recipe."""

    def __init__(self, recipes: Sequence[Recipe], reading: Reading) -> None:
        self.recipes, self.reading = recipes, reading
        # Workers start in other folders, and do not know which front the user came through.
        self.folder, self.spelling = current_folder(), current_spelling()

    @abstractmethod
    def work(self, task: Task, index: int, frames: Frames) -> Outcome:
        """Run the recipe at `index` on an open input."""

    @abstractmethod
    def failure(self, name: str, index: int, error: RgbconvError) -> Outcome:
        """Make the outcome of an input on which the recipe at `index` has failed."""

    def known_outcomes(self, task: Task) -> dict[int, Outcome]:
        """Return the outcomes that are known without decoding the input, by the recipe's index."""
        return {}

    def __call__(self, task: Task) -> list[Outcome]:
        """Work on one input. Its faults become outcomes, so that they never end a long run."""
        with spelled_as(self.spelling):
            outcomes = self.known_outcomes(task)
            waiting = [index for index in range(len(self.recipes)) if index not in outcomes]
            if waiting:
                outcomes |= self._open_and_work(task, waiting)
        return [outcomes[index] for index in range(len(self.recipes))]

    def failures(self, name: str, error: Exception) -> list[Outcome]:
        """Make the outcomes of an input on which every recipe has failed."""
        return [self.failure(name, index, _explained(error)) for index in range(len(self.recipes))]

    def located(self, source: Source) -> Source:
        """Give an input a path that holds in any worker's folder."""
        return Source(os.path.join(self.folder, source.path)) if source.path else source

    def _open_and_work(self, task: Task, indices: list[int]) -> dict[int, Outcome]:
        try:
            with open_frames(self.located(task.source), self.reading) as frames:
                return {index: self._try_work(task, index, frames) for index in indices}
        except BrokenPipeError:
            raise
        except Exception as error:
            failures = self.failures(task.source.name, error)
            return {index: failures[index] for index in indices}

    def _try_work(self, task: Task, index: int, frames: Frames) -> Outcome:
        try:
            return self.work(task, index, frames)
        except BrokenPipeError:  # The reader of the results has left, so the whole run ends.
            raise
        except Exception as error:
            return self.failure(task.source.name, index, _explained(error))


def _explained(error: Exception) -> RgbconvError:
    if isinstance(error, RgbconvError):
        return error
    if isinstance(error, MemoryError):
        return InputError("out of memory", f"Use fewer {spell('jobs')}, or {spell('resize')}.")
    return InputError(f"unexpected {type(error).__name__}: {error}")


class Workload:
    """The inputs of a run. They are worked on one after the other, each with all the cores."""

    def __init__(self, sources: list[Source], request: Request, recipes: Sequence[Recipe]) -> None:
        self.sources = sources
        self.given = [source.name for source in sources]  # The inputs as the user named them.
        self.is_batch = False  # True if the user asked for several inputs, even if one was found.
        self.passed_over = 0  # The number of files in folders that are no inputs.
        cores = usable_cores()
        self.jobs = min(request.batching.jobs or cores, _MOST_JOBS_PER_CORE * cores)
        for recipe in recipes:
            recipe.check_preprocessing()

    def __len__(self) -> int:
        return len(self.sources)

    def run(self, job: Job[Outcome], *, isolated: bool) -> Iterator[list[Outcome]]:
        """Yield each input's outcomes as it finishes. An `isolated` batch runs in processes."""
        for index, source in enumerate(self.sources):
            yield job(Task(source, self.jobs, is_first=index == 0))


def check_request(given: Sequence[Source], request: Request) -> None:
    """Refuse what can be refused before anything is read, even from stdin."""
    batching, kernels = request.batching, request.kernels
    if not given and not batching.files_from:
        raise UsageError("there is no input", "Name an image, a folder, a matrix, or - for stdin.")
    if len(kernels.filters) > 1:
        raise UsageError(
            f"{spell_as_place('filters')}: this takes one number",
            "A list is for `rgbconv shapes`.",
        )
    image_is_stdin = any(source.name == STDIN for source in given)
    other_readers = [batching.files_from, *dict.fromkeys(kernels.kernel), *kernels.then]
    if other_readers.count(STDIN) + image_is_stdin > 1:
        raise UsageError("stdin can hold only one of these: an image, a kernel or a list of files")
    if batching.scheduler == "":  # A script's unset variable must not start a local run.
        raise UsageError(
            f"{spell_as_place('scheduler')}: the address is empty", "Give it as tcp://HOST:PORT."
        )
    if batching.scheduler:
        batching.refuse(f"with {spell('scheduler')}, since the cluster has its own workers", "jobs")
        if image_is_stdin:
            raise UsageError("a cluster cannot read stdin", "Save the image to a file.")
