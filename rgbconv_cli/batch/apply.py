"""`apply`: finding the inputs, checking the names, and running the job on each."""

from collections.abc import Generator, Sequence

from rgbconv_cli.batch.apply_job import ApplyJob
from rgbconv_cli.batch.clashes import ResultIndex, check_titles, index_results
from rgbconv_cli.batch.files import ResultFiles
from rgbconv_cli.batch.inputs import Inputs
from rgbconv_cli.batch.names import Names, UnwritableError
from rgbconv_cli.batch.workload import Workload, check_request
from rgbconv_cli.commands.apply.result import Result
from rgbconv_cli.drawing.view import LayerRanges
from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.read.sources import STDIN, Source, readable_twice
from rgbconv_cli.loading import load_recipes
from rgbconv_cli.options.output import FORMATS, Output
from rgbconv_cli.options.request import Request
from rgbconv_cli.output.atomic import STDOUT
from rgbconv_cli.output.destination import Destination, protect
from rgbconv_cli.pipeline.network import Network


class Batch:
    """Everything that can be refused without reading an image is refused on construction."""

    def __init__(
        self, given: Sequence[Source], request: Request, loaded: Network | None = None
    ) -> None:
        self.request, how = request, request.batching
        self.destination = Destination(request.output, is_previewed=request.reporting.show)
        check_request(given, request)
        self._check_destination()
        names = Names(self.destination, how.base)
        self.recipes = load_recipes(request, loaded)
        self.files = ResultFiles(self.recipes, names, request)
        if names.tells_frames_apart:  # Their frames are counted first.
            given = list(map(readable_twice, given))
        inputs = Inputs(given, how, self.destination.folder)
        if names.template:
            _give_up_unwritable(inputs, names)
        self.index = self._check_names(inputs)
        self.workload = Workload(inputs, request, self.recipes)
        outputs = {one.format: one for one in map(names.output_for, self.workload.sources)}
        self._check_use(list(outputs.values()) or [self.destination.output])

    def results(
        self, *, isolated: bool, measures: bool = True
    ) -> Generator[list[Result], None, None]:
        """Each input's results as it finishes. `isolated` work runs in processes of its own.

        Without `measures` the results tell nothing of their maps, which saves a pass over them.
        """
        workload, how = self.workload, self.request.batching
        in_batch: list[LayerRanges] = []
        if self.request.output.range == "batch":
            from rgbconv_cli.batch.common_range import extents_in_batch

            workload.sources = list(map(readable_twice, workload.sources))
            in_batch = extents_in_batch(
                workload, self.files, self.request.reading, isolated=isolated
            )
        job = ApplyJob(self.files, self.request, in_batch, measures=measures)
        try:
            yield from workload.run(job, isolated=isolated)
        finally:
            # A shell loop would pay for a listing of the output folder with every image.
            if self.index and (len(workload) > 1 or how.scheduler or how.skip_existing):
                self.index.sweep()

    def _check_destination(self) -> None:
        how = self.request.batching
        if self.destination.file:
            how.refuse("when -o names a file", "base")
            self.request.output.refuse("when -o names a file", "name")
        if self.destination.is_stream:
            where = "-o -" if self.destination.file == STDOUT else "a pipe or a device for -o"
            how.refuse(f"with {where}", "skip_existing", "scheduler")

    def _check_names(self, inputs: Inputs) -> ResultIndex | None:
        read = [path for recipe in self.recipes for path in recipe.network.files]
        if (listing := self.request.batching.files_from) and listing != STDIN:
            read.append(listing)
        file, sources = self.destination.file, inputs.sources
        if not self.files.names.template:
            check_titles(self.files.all_products(self.destination.output))
        if not file:
            index = index_results(inputs, self.files)
            index.check(read)
            return index
        if not self.destination.discards and (len(sources) > 1 or len(self.recipes) > 1):
            several = "inputs" if len(sources) > 1 else "kernels"
            raise UsageError(
                f"-o {file} is one file, but there are several {several}", "Give -o a folder."
            )
        protect(file, [*sources, *read])
        return None if self.destination.is_stream else ResultIndex(sources, self.files)

    def _check_use(self, outputs: list[Output]) -> None:
        """Refuse options that no result has a use for. There is an output for each format."""
        asked, formats = self.request.output, [FORMATS[output.format] for output in outputs]
        kinds = {one.kind for output in outputs for one in self.files.all_products(output)}
        if not kinds:
            asked.refuse("with a vector, which is not drawn", "colormap", "range", "depth", "name")
        if not kinds or not any(format.has_quality for format in formats):
            asked.refuse("without --format jpg or --format webp", "quality")
        if "picture" not in kinds or not any(format.has_metadata for format in formats):
            why = "unless the result is a filtered picture in png, jpg, webp or tiff"
            asked.refuse(why, "keep_metadata")
        if kinds:
            self.destination.check_writable()


def _give_up_unwritable(inputs: Inputs, names: Names) -> None:
    """Where results keep their inputs' names, a stray .bmp fails alone."""
    refusals = []
    for source in inputs.sources:
        try:
            names.output_for(source)
        except UnwritableError as error:
            refusals.append((source, error))
    if refusals and len(refusals) == len(inputs.sources):
        raise refusals[0][1]
    for source, refusal in refusals:
        inputs.give_up(source, str(refusal))
