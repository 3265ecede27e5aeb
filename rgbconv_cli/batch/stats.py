"""`stats` on a batch."""

from collections.abc import Generator, Sequence
from functools import partial

from rgbconv_cli.batch.inputs import Inputs
from rgbconv_cli.batch.job import Job, Task
from rgbconv_cli.batch.workload import Workload, check_request
from rgbconv_cli.commands.stats import Stats, Total, measure
from rgbconv_cli.errors import InputError, RgbconvError, UsageError
from rgbconv_cli.images.read.frames import Frames
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.loading import load_recipes, recipes_of
from rgbconv_cli.options.request import Request
from rgbconv_cli.pipeline.network import Network, connect
from rgbconv_cli.pipeline.recipe import Recipe, check_limits
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.layers import Identity
from rgbconv_cli.words import counted


class _StatsJob(Job[Stats]):
    def __init__(self, recipes: Sequence[Recipe], request: Request) -> None:
        super().__init__(recipes, request.reading)
        self.kernels = [recipe.name if request.names_weights else None for recipe in recipes]

    def work(self, task: Task, index: int, frames: Frames) -> Stats:
        recipe = self.recipes[index]
        pictures = frames.each(partial(check_limits, recipe))
        return measure(
            (Run(recipe, one, task.threads) for one in pictures),
            task.source.name,
            self.kernels[index],
        )

    def failure(self, name: str, index: int, error: RgbconvError) -> Stats:
        return Stats(
            input=name,
            kernel=self.kernels[index],
            status="error",
            error=str(error),
            exit_status=error.exit_status,
        )


class Survey:
    def __init__(
        self, given: Sequence[Source], request: Request, loaded: Network | None = None
    ) -> None:
        check_request(given, request)
        if request.names_weights:
            self.recipes = load_recipes(request, loaded)
        else:
            for group in (request.kernels, request.conv, request.network):
                group.refuse("without a kernel or a network")
            image = Network(name="image", label="the image", layers=connect([Identity()]))
            self.recipes = recipes_of([image], request)
        if self.recipes[0].shows_several:
            raise UsageError("stats measures one layer", "Name it with --layer.")
        self.job = _StatsJob(self.recipes, request)
        self.workload = Workload(Inputs(given, request.batching, None), request, self.recipes)
        self.totals = list(map(Total, self.job.kernels))

    def results(self, *, isolated: bool) -> Generator[list[Stats], None, None]:
        """Each input's records as it finishes. Meanwhile `totals` grow."""
        for records in self.workload.run(self.job, isolated=isolated):
            yield [self._counted(index, record) for index, record in enumerate(records)]

    def _counted(self, index: int, record: Stats) -> Stats:
        total = self.totals[index]
        if record.error:
            return record
        if not total.fits(record):
            problem = (
                f"it gives {counted(len(record.maps), 'map')}, but others gave {len(total.labels)}"
            )
            return self.job.failure(
                record.input or "", index, InputError(problem, "Measure it apart.")
            )
        total.add(record)
        return record
