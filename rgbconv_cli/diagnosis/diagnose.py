"""`diagnose`: why another program gets other numbers from the same image."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from rgbconv_cli.diagnosis import diagnosis as command
from rgbconv_cli.diagnosis.answer import Diagnosis
from rgbconv_cli.diagnosis.case import Case, read_subject
from rgbconv_cli.diagnosis.dumps import read_dumps
from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.images.read.frames import read_picture
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.options.request import Request
from rgbconv_cli.parallel.cores import usable_cores
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import check_limits


def diagnose(
    source: Source,
    request: Request,
    observed: Source | None = None,
    loaded: Network | None = None,
    progress: Callable[[str], object] = lambda _: None,
) -> Diagnosis:
    """Find the settings with which rgbconv reproduces another program's numbers."""
    if not request.question.observed:
        raise UsageError(
            "diagnose needs --observed",
            "Save the other program's input tensor with numpy.save, and pass it to --observed.",
        )
    subject, recipe = read_subject(request, loaded)
    observed = observed or Source(request.question.observed)
    with located(f"--observed {observed.path or ''}".rstrip()):
        dumps = read_dumps(observed)
    with located(source.name):
        picture = read_picture(source, request.reading, partial(check_limits, recipe))
        picture = recipe.bands_for(picture)
        case = Case(picture, subject, request.typed, request.question.tolerance, usable_cores())
        diagnosis = command.diagnose(case, request, dumps, source.name, progress)
    return replace(diagnosis, notes=(*picture.notes, *diagnosis.notes))
