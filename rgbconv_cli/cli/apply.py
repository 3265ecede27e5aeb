import sys
from contextlib import closing
from importlib import import_module
from threading import Timer
from typing import Annotated

import typer

from rgbconv_cli.cli.declare import IMAGE, KERNEL, NETWORK, Given, declare, examples
from rgbconv_cli.cli.report import lines
from rgbconv_cli.settings.options import SECTIONS, read_options

Inputs = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="INPUT...",
        help="Images, .npy arrays, folders, globs, or - for stdin.",
        show_default=False,
    ),
]


def apply(given: Given, inputs: Inputs = None) -> None:
    """Convolve images and write the feature maps.

    Results go to rgbconv-out/ unless -o says otherwise.
    """
    options = read_options(given)
    from rgbconv_cli.batch.batch import Batch
    from rgbconv_cli.cli.report.batch import BatchReport

    batch = Batch(inputs or [], options)
    report = BatchReport(batch, options)
    for note in dict.fromkeys(note for recipe in batch.job.recipes for note in recipe.notes):
        lines.note(note)
    if not batch.inputs.is_batch:
        has_tables = not options.keys() & {"json", "quiet"}
        _preload("cv2", *["rgbconv_cli.cli.report.results"] * has_tables)
    try:
        with report.progress() as take, closing(batch.results(isolated=True)) as finishing:
            for results in finishing:
                take(results)
    except KeyboardInterrupt:
        report.interrupted()
        raise
    report.close()
    raise typer.Exit(report.exit_status)


def _preload(*modules: str) -> None:
    """Import what is needed later on the core that stands idle while one image is decoded."""
    sys.setswitchinterval(1e-4)  # Or each import would hold the real work up for 5 ms.
    loader = Timer(0.002, lambda: list(map(import_module, modules)))  # Decoding starts first.
    loader.daemon = True
    loader.start()


def register(app: typer.Typer) -> None:
    options = (*KERNEL, *IMAGE, *SECTIONS["Output"], *NETWORK, *SECTIONS["Batches"])
    epilog = examples(
        "apply photo.jpg --kernel green.json",
        "apply photo.jpg -k edges --colormap coolwarm -o edges.png",
        "apply photo.jpg -k red --channel-order bgr --format npy",
        "apply photos/ -k sharpen --recursive --skip-existing -o out/",
        "apply photo.jpg --network focus --layer all --sheet",
    )
    declare(app, "apply", apply, options, epilog)
