"""The `shapes` command."""

import sys

import typer

from rgbconv_cli.cli.declare import Help, declare
from rgbconv_cli.cli.report import lines
from rgbconv_cli.cli.report.console import Console
from rgbconv_cli.cli.report.shapes import print_shapes
from rgbconv_cli.commands.shapes import MisfitError, Shapes, run_shapes
from rgbconv_cli.errors import UsageError
from rgbconv_cli.options import commands
from rgbconv_cli.options.request import Request
from rgbconv_cli.spelling import spell

_TABLE_FORMATS = ("md", "tex", "csv")


def shapes(request: Request) -> None:
    """Work out the output size, parameters and multiply-adds of each layer.

    It needs no image and no weights.
    """
    _check_format(request)
    try:
        records = run_shapes(request)
    except MisfitError as misfit:
        is_for_a_program = request.reporting.json or "format" in request.output.given
        if misfit.before and not is_for_a_program:
            _print_records(request, [misfit.before])
        raise
    _print_records(request, records)


def _check_format(request: Request) -> None:
    """Refuse a format that cannot hold a table, and two formats at once."""
    if "format" not in request.output.given:
        return
    stated = spell("format", request.output.format)
    if request.output.format not in _TABLE_FORMATS:
        raise UsageError(f"{stated}: shapes prints a table", "Use md, tex or csv.")
    request.reporting.refuse(f"with {stated}", "json", fix="Leave one of them out.")


def _print_records(request: Request, records: list[Shapes]) -> None:
    lines.notes(records[0].recipe.notes)
    if request.reporting.json:
        for record in records:
            lines.print_json(record.as_dict())
        return
    if "format" in request.output.given:
        from rgbconv_cli.cli.report.shape_formats import shapes_text

        sys.stdout.write(shapes_text(records, request.output.format))
        return
    print_shapes(Console(), records)


def register(app: typer.Typer) -> None:
    help = Help(
        common=(
            "input",
            "filters",
            "kernel_size",
            "padding",
            "stride",
            "pool",
            "network",
            "format",
        ),
        further=("dilation", "groups", "conv_transpose"),
        examples=(
            "shapes --input 32x32x3 --filters 10 --kernel-size 5 --padding 2",
            "shapes --input 32x32 --filters 1,8,16,32,64 --padding same",
            "shapes --network resnet18",
            "shapes --input 32x32x1 --network 'Conv2d(1,6,5), ReLU(), MaxPool2d(2)'",
        ),
        texts={
            "filters": "The number of filters. A list such as 1,8,16 compares several numbers.",
            "kernel_size": "The size of each filter: N or H,W. Default: 3.",
            "format": "Print only the table, as md, tex or csv.",
        },
    )
    declare(app, "shapes", shapes, (*commands.SHAPES, "format"), help)
