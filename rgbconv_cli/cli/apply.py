from contextlib import closing
from typing import Annotated

import typer

from rgbconv_cli import tuning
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
        tables = [] if options.keys() & {"json", "quiet"} else ["rgbconv_cli.cli.report.results"]
        tuning.import_meanwhile(["cv2", *tables])
    try:
        with report.progress() as take, closing(batch.results(isolated=True)) as finishing:
            for results in finishing:
                take(results)
    except KeyboardInterrupt:
        report.interrupted()
        raise
    report.close()
    raise typer.Exit(report.exit_status)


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
