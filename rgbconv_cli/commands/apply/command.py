"""`apply` from start to end: check the request, find the inputs, and run the job on each."""

import os
from collections.abc import Generator, Sequence
from dataclasses import replace

from rgbconv_cli.commands.apply.job import ApplyJob
from rgbconv_cli.commands.apply.result import Result
from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.read.sources import STDIN, Source, readable_twice
from rgbconv_cli.job import Workload, check_request
from rgbconv_cli.loading import load_recipes
from rgbconv_cli.options.output import FORMATS
from rgbconv_cli.options.request import Request
from rgbconv_cli.output.atomic import STDOUT
from rgbconv_cli.output.clashes import ResultIndex
from rgbconv_cli.output.destination import Destination
from rgbconv_cli.output.protection import protect
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.results.files import OutputPlan
from rgbconv_cli.spelling import spell


def plan_apply(
    given: Sequence[Source], request: Request, loaded: Network | None = None
) -> "ApplyCommand":
    """Decide all that does not depend on the pixels, and refuse all that can be refused by now.

    `loaded` is the network that the request names, if the caller has read it already.
    """
    check_request(given, request)
    if _is_for_one_input(given, request):
        return ApplyCommand(given, request, loaded)
    from rgbconv_cli.commands.apply.batch import BatchCommand

    return BatchCommand(given, request, loaded)


def _is_for_one_input(given: Sequence[Source], request: Request) -> bool:
    """Tell whether the input is one file or image, with none of the options for batches."""
    if len(given) != 1 or request.batching.given or request.output.range == "batch":
        return False
    return not given[0].path or os.path.isfile(given[0].path)


class ApplyCommand:
    """`apply` on one input."""

    def __init__(self, given: Sequence[Source], request: Request, loaded: Network | None) -> None:
        if not request.output.output:  # Only the contents of stdin tell whether it is a matrix.
            given = [readable_twice(source) if source.name == STDIN else source for source in given]
        if any(source.is_matrix for source in given):
            from rgbconv_cli.commands.apply.matrices import with_defaults_for_matrices

            request = with_defaults_for_matrices(request, given)
        self.request = request
        self.destination = _destination_for(request)
        self.recipes = [_as_saved(recipe, request) for recipe in load_recipes(request, loaded)]
        self.job = self._make_job()
        if self.destination.separates_frames:  # The frames are counted before they are read.
            given = [readable_twice(source) for source in given]
        self.workload = self._find_inputs(given)
        self._check_no_file_is_lost()
        self.plans = {plan for source in self.workload.sources for plan in self.job.plans(source)}
        self._check_options_have_a_use()

    def results(
        self, *, isolated: bool, measures: bool = True
    ) -> Generator[list[Result], None, None]:
        """Do the work, and yield each input's results as it finishes.

        An `isolated` batch runs in processes of its own. Without `measures`, the results have the
        ranges only of those maps that had to be measured to be drawn.
        """
        self.job.needs = self.job.needs._replace(ranges=measures or self.job.needs.preview)
        yield from self.workload.run(self.job, isolated=isolated)

    def _make_job(self) -> ApplyJob:
        return ApplyJob(self.recipes, self.destination, self.request)

    def _find_inputs(self, given: Sequence[Source]) -> Workload:
        return Workload(list(given), self.request, self.recipes)

    def _check_no_file_is_lost(self) -> None:
        """Refuse a result that would replace an input, another result or someone's own file."""
        sources = self.workload.sources
        other_inputs = [path for recipe in self.recipes for path in recipe.network.files]
        if self.request.batching.files_from not in (None, STDIN):
            other_inputs.append(self.request.batching.files_from or "")
        if sources and not self.request.output.name:
            _check_names_differ(self.job.plans(sources[0]))
        if self.destination.file:
            self._check_one_file(self.destination.file, sources, other_inputs)
        else:
            self._index_of(sources).check(other_inputs)

    def _index_of(self, sources: list[Source]) -> ResultIndex:
        return ResultIndex(sources, self.job.paths, self.destination)

    def _check_one_file(self, path: str, sources: list[Source], other_inputs: list[str]) -> None:
        problem = f"{spell('output', path)} is one file, but there are several"
        fix = f"Give {spell('output')} a folder"
        if not self.destination.discards:
            if len(sources) > 1:
                raise UsageError(f"{problem} inputs", f"{fix}.")
            if len(self.recipes) > 1 and not self.job.compares_kernels:
                on_a_sheet = f"add {spell('sheet', True)} to compare them in one picture"
                raise UsageError(f"{problem} kernels", f"{fix}, or {on_a_sheet}.")
        protect(path, [*sources, *other_inputs])

    def _check_options_have_a_use(self) -> None:
        """Refuse the output options that none of the results has a use for."""
        if not self.workload.sources:
            return
        asked = self.request.output
        plans = [plan for plan in self.plans if plan.names()]
        if plans:
            self.destination.check_writable()
        elif not any(plan.is_printed for plan in self.plans):
            asked.refuse("with a vector, which is not drawn", "colormap", "range", "depth", "name")
        if not any(FORMATS[plan.output.format].has_quality for plan in plans):
            asked.refuse(
                f"without {spell('format', 'jpg')} or {spell('format', 'webp')}", "quality"
            )
        if not any(
            plan.writes_a_filtered_picture and FORMATS[plan.output.format].has_metadata
            for plan in plans
        ):
            why = "unless the result is a filtered picture in png, jpg, webp or tiff"
            asked.refuse(why, "keep_metadata")


def _as_saved(recipe: Recipe, request: Request) -> Recipe:
    """Let a model's result of tokens be one array, unless a layer or a picture is asked for."""
    output = request.output
    asks_how = output.given - {"output", "overwrite"} or os.path.splitext(output.output or "")[1]
    if recipe.asked or asks_how or not recipe.network.runner.is_external:
        return recipe
    from rgbconv_cli.networks.external.tokens import with_plain_tokens

    network = with_plain_tokens(recipe.network)
    return replace(recipe, network=network, layers=network.leading_to(recipe.shown))


def _destination_for(request: Request) -> Destination:
    output, batching = request.output, request.batching
    destination: Destination
    if output.name:
        from rgbconv_cli.output.template import TemplateDestination

        destination = TemplateDestination(output, batching.base)
    else:
        destination = Destination(output, batching.base)
        destination.output.check(is_previewed=request.reporting.show)
    if destination.file:
        why = f"when {spell('output')} names a file"
        batching.refuse(why, "base")
        output.refuse(why, "name")
    if destination.is_stream:
        stream = f"a pipe or a device for {spell('output')}"
        if destination.file == STDOUT:
            stream = spell("output", STDOUT)
        batching.refuse(f"with {stream}", "skip_existing", "scheduler")
    return destination


def _check_names_differ(plans: Sequence[OutputPlan]) -> None:
    seen: set[str] = set()
    for plan in plans:
        for names in plan.names().values():
            for name in map(str, names.values()):
                if name.casefold() in seen:
                    raise UsageError(
                        f"two results would both be called IMAGE.{name}",
                        "Give each kernel or layer its own `name`.",
                    )
                seen.add(name.casefold())
