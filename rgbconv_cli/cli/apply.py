from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Annotated

import typer

from rgbconv_cli.cli.declare import declare, examples, import_report_meanwhile
from rgbconv_cli.cli.report import lines
from rgbconv_cli.settings import commands
from rgbconv_cli.settings.request import Request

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

    Results go to rgbconv-out/ unless -o says otherwise.
    """
    from rgbconv_cli.batch.batch import Batch
    from rgbconv_cli.cli.report.batch import BatchReport
    from rgbconv_cli.images.read.sources import Source

    batch = Batch([Source(name) for name in inputs or ()], request)
    report = BatchReport(batch, request)
    lines.notes(note for recipe in batch.job.recipes for note in recipe.notes)
    if not batch.inputs.is_batch:
        import_report_meanwhile(request, "results")
    try:
        with (
            _quiet_dask(request),
            report.progress() as take,
            closing(batch.results(isolated=True)) as finishing,
        ):
            for results in finishing:
                take(results)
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
        "apply photo.jpg -k edges --colormap coolwarm -o edges.png",
        "apply photo.jpg -k red --channel-order bgr --format npy",
        "apply photos/ -k sharpen --recursive --skip-existing -o out/",
        "apply photo.jpg --network focus --layer all --sheet",
    )
    declare(app, "apply", apply, commands.APPLY, epilog)
