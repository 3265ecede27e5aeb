"""What `apply` does differently for a matrix: its result is numbers, unless asked otherwise."""

from collections.abc import Sequence
from dataclasses import replace

from rgbconv_cli.commands.apply.result import Result
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.options.output import Output
from rgbconv_cli.options.request import Request
from rgbconv_cli.output.atomic import STDOUT
from rgbconv_cli.output.destination import with_stdout_named
from rgbconv_cli.results.files import ImageFiles, OutputPlan
from rgbconv_cli.results.printed import PrintedValues, PrintingPlan, as_lists
from rgbconv_cli.spelling import spell

# Each of these options makes sense only for a picture, and so asks for one.
_PICTURE_OPTIONS = frozenset(["sheet", "overlay", "depth", "quality", "keep_metadata"])
_COLOUR_OPTIONS = frozenset(["colormap", "range"])  # These may be for the preview instead.


def _is_printed(request: Request) -> bool:
    """Tell whether a matrix's result is printed. It is, unless an option asks for a file."""
    output = request.output
    if output.output or output.name or _asks_for_a_picture(request):
        return False
    return output.is_text or "format" not in output.given


def plan_for_matrix(output: Output, request: Request) -> tuple[Output, type[OutputPlan]]:
    """Choose the output options and the kind of plan for an input that is a matrix."""
    if not _is_printed(request):
        return output, OutputPlan
    return output if output.is_text else replace(output, format="txt"), PrintingPlan


def with_defaults_for_matrices(request: Request, sources: Sequence[Source]) -> Request:
    """Make text the default format if all inputs are matrices, and refuse what has no effect."""
    output = request.output
    if request.batching.files_from or not all(source.is_matrix for source in sources):
        return request
    if _is_printed(request):
        why = "when the result is printed, and no file is written"
        request.batching.refuse(why, "skip_existing", "base")
        output.refuse(why, "overwrite")
        if "format" not in output.given:
            output.refuse(
                why, "output_layout", fix=f"Add a file, such as {spell('output', 'result.npy')}."
            )
        if request.reporting.json:
            output.refuse("when the result is printed as JSON", "format")
        return request
    has_format = "format" in output.given or _asks_for_a_picture(request)
    if has_format or any(source.is_object for source in sources):
        return request
    is_stdout = with_stdout_named(output.output or "") == STDOUT
    format = "txt" if is_stdout else "csv"
    return request._replace(output=replace(output, format=format))


def with_printed_values(result: Result, files: ImageFiles) -> Result:
    """Put the values that were kept for printing into the record."""
    assert isinstance(files, PrintedValues)
    values = files.layers[-1].values
    return replace(result, values=as_lists(values), printed=files.layers)


def _asks_for_a_picture(request: Request) -> bool:
    given = request.output.given
    return bool(
        given & _PICTURE_OPTIONS or (given & _COLOUR_OPTIONS and not request.reporting.show)
    )
