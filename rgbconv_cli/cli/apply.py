from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from rgbconv_cli.cli.declare import declare, examples, import_report_meanwhile
from rgbconv_cli.options import commands
from rgbconv_cli.options.request import Request

if TYPE_CHECKING:
    from rgbconv_cli.cli.report.batch import BatchReport

_FIRST_FLAGS = ("kernel", "output", "padding", "colormap", "network")

Inputs = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="INPUT...",
        help="Images, .npy arrays, folders, globs, or - for stdin.",
        show_default=False,
    ),
]


def apply(request: Request, inputs: Inputs = None) -> None:
    """Convolve images and write the feature maps.

    For example: rgbconv apply photo.jpg -k sharpen -o sharp.jpg

    Without -o, results go to rgbconv-out/. The first five options do for most jobs.
    """
    from rgbconv_cli.batch.apply import Batch
    from rgbconv_cli.cli.report.apply import ApplyReport
    from rgbconv_cli.images.read.sources import Source

    batch = Batch([Source(name) for name in inputs or ()], request)
    if not batch.workload.inputs.is_batch:
        import_report_meanwhile(request, "results")
    report = ApplyReport(batch, request)
    report_on(batch.results(isolated=True, measures=report.tells_ranges), report)


def report_on(outcomes: Generator[list[Any], None, None], report: "BatchReport[Any]") -> NoReturn:
    try:
        with _quiet_dask(report.request), report.progress() as take, closing(outcomes):
            for some in outcomes:
                take(some)
    except KeyboardInterrupt:
        report.interrupted()
        raise
    report.close()
    raise typer.Exit(report.exit_status)


@contextmanager
def _quiet_dask(request: Request) -> Iterator[None]:
    """Its log would tell of every fault again, at length."""
    with ExitStack() as stack:
        if request.batching.scheduler:
            import logging

            logging.disable()
            stack.callback(logging.disable, logging.NOTSET)
        yield


def register(app: typer.Typer) -> None:
    epilog = examples(
        "apply photo.jpg --kernel green.json",
        "apply photo.jpg -k '0 -1 0; -1 5 -1; 0 -1 0' -o sharp.jpg",
        "apply photo.jpg -k gaussian:2 --then sobel --then magnitude",
        "apply photo.jpg -k edges --colormap coolwarm -o edges.png",
        "apply photo.jpg -k red --channel-order bgr --format npy",
        "apply photos/ -k sharpen --recursive --skip-existing -o out/",
        "apply photo.jpg --network focus --layer all --sheet",
    )
    declare(app, "apply", apply, commands.APPLY, epilog, first=_FIRST_FLAGS)
