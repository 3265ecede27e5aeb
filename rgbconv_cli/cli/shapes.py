"""The `shapes` command."""

import typer

from rgbconv_cli.cli.declare import declare, examples
from rgbconv_cli.cli.report import lines
from rgbconv_cli.commands.shapes import MisfitError, Shapes, run_shapes
from rgbconv_cli.options import commands
from rgbconv_cli.options.request import Request


def shapes(request: Request) -> None:
    """Print output shapes, parameters and multiply-adds, with no image or weights."""
    try:
        records = run_shapes(request)
    except MisfitError as misfit:
        if misfit.before and not request.reporting.json:
            _print_records(request, [misfit.before])
        raise
    _print_records(request, records)


def _print_records(request: Request, records: list[Shapes]) -> None:
    lines.notes(records[0].recipe.notes)
    if request.reporting.json:
        for record in records:
            lines.print_json(record.as_dict())
        return
    # Scripts that ask for JSON need not wait for rich.
    from rgbconv_cli.cli.report.console import make_console
    from rgbconv_cli.cli.report.shapes import print_shapes

    print_shapes(make_console(), records)


def register(app: typer.Typer) -> None:
    epilog = examples(
        "shapes --filters 64",
        "shapes --filters 1,8,16,32,64 --input 32x32 --padding same",
        "shapes --network resnet18",
    )
    helps = {"filters": "How many filters; a list such as 1,8,16 is a sweep."}
    declare(app, "shapes", shapes, commands.SHAPES, epilog, helps)
