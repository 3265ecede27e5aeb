"""What `apply` does besides for a batch: it finds the inputs, resumes, and tidies up."""

from collections.abc import Generator, Mapping, Sequence

from rgbconv_cli.batch.inputs import Inputs
from rgbconv_cli.batch.sharing import Batch
from rgbconv_cli.commands.apply.command import ApplyCommand
from rgbconv_cli.commands.apply.earlier_results import earlier_results
from rgbconv_cli.commands.apply.job import ApplyJob
from rgbconv_cli.commands.apply.result import Result
from rgbconv_cli.commands.apply.resume import ResumingJob
from rgbconv_cli.images.read.sources import Source, readable_twice
from rgbconv_cli.output.clashes import ResultIndex
from rgbconv_cli.output.destination import Destination
from rgbconv_cli.output.template import UnwritableError
from rgbconv_cli.results.layer_result import Preset


class BatchCommand(ApplyCommand):
    """`apply` on several inputs, on a folder or a pattern, or with an option for batches."""

    _index: ResultIndex | None = None

    def results(
        self, *, isolated: bool, measures: bool = True
    ) -> Generator[list[Result], None, None]:
        workload, batching = self.workload, self.request.batching
        if self.request.output.range == "batch":
            from rgbconv_cli.commands.apply.batch_range import presets_for_batch

            workload.sources = [readable_twice(source) for source in workload.sources]
            self.job = self._make_job(presets_for_batch(workload, self.job, isolated=isolated))
        # A shell loop over single images should not list the output folder each time.
        may_follow_a_killed_run = len(workload) > 1 or batching.scheduler or batching.skip_existing
        try:
            yield from super().results(isolated=isolated, measures=measures)
        finally:
            if may_follow_a_killed_run and not self.destination.is_stream:
                self._index_of(workload.sources).remove_unfinished()

    def _make_job(self, presets: Sequence[Mapping[str, Preset]] = ()) -> ApplyJob:
        job_class = ResumingJob if self.request.batching.skip_existing else ApplyJob
        return job_class(self.recipes, self.destination, self.request, presets)

    def _find_inputs(self, given: Sequence[Source]) -> Batch:
        inputs = Inputs(given, self.request.batching, self.destination.folder)
        if self.request.output.name:
            _set_aside_unwritable(inputs, self.destination)
        found = inputs.found if self.destination.folder else []
        if found and (earlier := earlier_results(found, self._index_of(inputs.sources))):
            inputs.pass_over(earlier)
            self._index = None
        return Batch(inputs, self.request, self.recipes)

    def _index_of(self, sources: list[Source]) -> ResultIndex:
        """Make the index only once, since there may be millions of results."""
        self._index = self._index or super()._index_of(sources)
        return self._index


def _set_aside_unwritable(inputs: Inputs, destination: Destination) -> None:
    """Where results keep their inputs' names, a stray .bmp fails alone."""
    refusals = []
    for source in inputs.sources:
        try:
            destination.output_for(source)
        except UnwritableError as error:
            refusals.append((source, error))
    if refusals and len(refusals) == len(inputs.sources):
        raise refusals[0][1]
    for source, refusal in refusals:
        inputs.set_aside(source, str(refusal))
