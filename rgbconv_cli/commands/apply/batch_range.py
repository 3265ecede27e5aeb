"""The first pass of `--range batch`, which finds each map's range over all the inputs."""

from rgbconv_cli.commands.apply.job import ApplyJob
from rgbconv_cli.drawing.colormaps import colormap
from rgbconv_cli.drawing.scales import merge_ranges, merge_ranges_by_map, stretched_scale
from rgbconv_cli.engine.ranges import ValueRange, measure_ranges
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.images.read.frames import Frames
from rgbconv_cli.job import Job, Task, Workload
from rgbconv_cli.results.kinds import KINDS
from rgbconv_cli.results.layer_result import Preset

RangesByLayer = dict[str, list[ValueRange]]


def presets_for_batch(
    workload: Workload, job: ApplyJob, *, isolated: bool
) -> list[dict[str, Preset]]:
    """Measure every input, and return for each recipe the scales of its layers."""
    totals: list[RangesByLayer] = [{} for _ in job.recipes]
    for outcomes in workload.run(_MeasuringJob(job), isolated=isolated):
        for total, of_input in zip(totals, outcomes, strict=True):
            for layer, ranges in of_input.items():
                total[layer] = merge_ranges_by_map(total.get(layer, ()), ranges)

    colours = job.destination.output.colormap
    is_diverging = colormap(colours).diverging
    presets: list[dict[str, Preset]] = [{} for _ in job.recipes]
    for recipe, total, of_recipe in zip(job.recipes, totals, presets, strict=True):
        for layer, ranges in total.items():
            is_picture = recipe.network.content(layer).kind == "picture" or colours == "rgb"
            if is_picture:  # Its channels share a scale.
                ranges = [merge_ranges(ranges)] * len(ranges)
            scales = [stretched_scale(value_range, is_diverging) for value_range in ranges]
            of_recipe[layer] = Preset(dict(enumerate(scales)))
    return presets


class _MeasuringJob(Job[RangesByLayer]):
    def __init__(self, writing_job: ApplyJob) -> None:
        super().__init__(writing_job.recipes, writing_job.reading)
        self.writing_job = writing_job

    def work(self, task: Task, index: int, frames: Frames) -> RangesByLayer:
        plan = self.writing_job.plan(index, task.source)
        pictures = frames.each(plan.check_size)
        if plan.is_sheet and not plan.destination.separates_frames:
            pictures = iter([frames.first(plan.check_size)])
        layers: RangesByLayer = {}
        for picture in pictures:
            run = plan.start_run(picture, task.threads)
            for step, maps in run.results():
                if step.content.is_drawn:
                    result = KINDS[step.content.kind].whole(run, step, maps, plan.output)
                    ranges = measure_ranges(result.maps, run.threads)
                    layers[step.name] = merge_ranges_by_map(layers.get(step.name, ()), ranges)
        return layers

    def failure(self, name: str, index: int, error: RgbconvError) -> RangesByLayer:
        return {}  # The second pass meets the fault again, and reports it.
