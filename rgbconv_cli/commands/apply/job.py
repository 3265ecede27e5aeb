"""`apply` as a job that threads, processes and a cluster's workers can run on each input."""

from collections.abc import Mapping, Sequence

from rgbconv_cli.commands.apply.image import ReportNeeds, apply_to_image
from rgbconv_cli.commands.apply.result import Result
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.images.read.frames import Frames
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.job import Job, Task
from rgbconv_cli.options.request import Request
from rgbconv_cli.output.destination import Destination
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.results.files import ImageFiles, OutputPlan
from rgbconv_cli.results.layer_result import Preset


class ApplyJob(Job[Result]):
    def __init__(
        self,
        recipes: Sequence[Recipe],
        destination: Destination,
        request: Request,
        presets: Sequence[Mapping[str, Preset]] = (),
    ) -> None:
        """`presets` has each recipe's scales by layer, if they hold for the whole batch."""
        super().__init__(recipes, request.reading)
        self.destination, self.request = destination, request
        self.presets = presets or [{} for _ in recipes]
        self.needs = ReportNeeds(preview=request.reporting.show)
        self._plans: dict[tuple[int, str, type[OutputPlan]], OutputPlan] = {}
        self._frames_by_input: dict[str, range] = {}
        # Several kernels can share one file only as a sheet that compares them.
        is_one_sheet = request.output.sheet and destination.file and not destination.discards
        self.compares_kernels = bool(is_one_sheet) and len(recipes) > 1
        if self.compares_kernels:
            from rgbconv_cli.results.kernel_sheet import KernelSheet

            sheet = KernelSheet(recipes, destination, request, self.presets)
            for index, plan in enumerate(sheet.plans):
                self._plans[index, plan.output.format, OutputPlan] = plan

    def work(self, task: Task, index: int, frames: Frames) -> Result:
        plan = self.plan(index, task.source)
        needs = self.needs._replace(details=task.is_first)

        def files_for(frame: int) -> ImageFiles:
            return self.prepared(plan.files_for(task.source, frames.checksum, frame))

        if plan.is_printed:
            from rgbconv_cli.commands.apply.matrices import with_printed_values

            files = files_for(0)
            return with_printed_values(
                apply_to_image(frames, plan, files, task.threads, needs), files
            )
        if frames.length == 1:
            return apply_to_image(frames, plan, files_for(0), task.threads, needs)
        from rgbconv_cli.commands.apply.frames import apply_to_frames

        return apply_to_frames(frames, plan, files_for, task.threads, needs)

    def prepared(self, files: ImageFiles) -> ImageFiles:
        """Give a subclass the chance to redirect some of an input's files."""
        return files

    def failure(self, name: str, index: int, error: RgbconvError) -> Result:
        return Result(
            input=name,
            kernel=self.recipes[index].name,
            status="error",
            error=str(error),
            maps=[],
            exit_status=error.exit_status,
        )

    def plan(self, index: int, source: Source) -> OutputPlan:
        """Return a recipe's plan for an input. All the inputs of one output format share it."""
        output = self.destination.output_for(source)
        plan_class = OutputPlan
        if source.is_matrix:
            from rgbconv_cli.commands.apply.matrices import plan_for_matrix

            output, plan_class = plan_for_matrix(output, self.request)
        key = index, output.format, plan_class
        if key not in self._plans:
            output.check(is_previewed=self.request.reporting.show)
            output.check_type(is_previewed=self.request.reporting.show)
            self._plans[key] = plan_class(
                self.recipes[index], output, self.destination, self.request, self.presets[index]
            )
        return self._plans[key]

    def plans(self, source: Source) -> list[OutputPlan]:
        return [self.plan(index, source) for index in range(len(self.recipes))]

    def paths(self, source: Source) -> list[str]:
        """List every path that may be written for an input."""
        return [
            path
            for plan in self.plans(source)
            for frame in self.frames_with_files(source)
            for path in plan.paths(source, frame)
        ]

    def frames_with_files(self, source: Source) -> range:
        """List the frames that get files of their own. Usually frame 0 stands for all."""
        if not self.destination.separates_frames:
            return range(1)
        if source.name not in self._frames_by_input:
            from rgbconv_cli.commands.apply.frames import frame_numbers

            self._frames_by_input[source.name] = frame_numbers(self.located(source), self.reading)
        return self._frames_by_input[source.name]
