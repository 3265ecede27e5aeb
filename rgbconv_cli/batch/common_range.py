"""The first pass of `--range batch`: each map's extent over all inputs."""

from rgbconv_cli.batch.apply_job import runs_of
from rgbconv_cli.batch.files import ResultFiles
from rgbconv_cli.batch.job import Job, Task
from rgbconv_cli.batch.workload import Workload
from rgbconv_cli.drawing.scales import merge_ranges_by_map
from rgbconv_cli.drawing.view import LayerRanges, whole_view
from rgbconv_cli.engine.ranges import measure_ranges
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.images.read.frames import Frames
from rgbconv_cli.options.image import Reading


class _RangeJob(Job[LayerRanges]):
    def __init__(self, files: ResultFiles, reading: Reading) -> None:
        super().__init__(files.recipes, reading)
        self.files = files

    def work(self, task: Task, index: int, frames: Frames) -> LayerRanges:
        output = self.files.names.output_for(task.source)
        layers: LayerRanges = {}
        for run in runs_of(self.files, task, index, frames):
            for step, maps in run.results():
                if step.content.is_drawn:
                    extents = measure_ranges(whole_view(run, step, maps, output).maps, run.threads)
                    layers[step.name] = merge_ranges_by_map(layers.get(step.name, ()), extents)
        return layers

    def failure(self, name: str, index: int, error: RgbconvError) -> LayerRanges:
        return {}  # The second pass meets the fault again, and reports it.


def extents_in_batch(
    workload: Workload, files: ResultFiles, reading: Reading, *, isolated: bool
) -> list[LayerRanges]:
    wholes: list[LayerRanges] = [{} for _ in files.recipes]
    for outcomes in workload.run(_RangeJob(files, reading), isolated=isolated):
        for whole, layers in zip(wholes, outcomes, strict=True):
            for name, extents in layers.items():
                whole[name] = merge_ranges_by_map(whole.get(name, ()), extents)
    return wholes
