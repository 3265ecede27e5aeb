import typer

from rgbconv_cli import operations
from rgbconv_cli.cli.declare import Image, declare, examples, import_report_meanwhile
from rgbconv_cli.cli.report import lines
from rgbconv_cli.settings import commands
from rgbconv_cli.settings.request import Request


def diagnose(request: Request, image: Image) -> None:
    """Find out why another program gets other numbers.

    Searches channel order, value scale, mean and std, flip, layout, padding, border, stride, bias, activation, alpha and orientation. Exits with 1 if nothing matches.
    """  # noqa: E501
    from rgbconv_cli.images.read.sources import Source

    import_report_meanwhile(request, "debugging")
    diagnosis = operations.diagnose(Source(image), request)
    lines.notes(diagnosis.notes)
    if request.reporting.json:
        lines.print_json(diagnosis.as_dict())
    else:
        from rgbconv_cli.cli.report.console import make_console
        from rgbconv_cli.cli.report.debugging import print_diagnosis

        print_diagnosis(make_console(), diagnosis, request)
    raise typer.Exit(0 if diagnosis.match else 1)


def register(app: typer.Typer) -> None:
    epilog = examples(
        "diagnose photo.jpg --kernel red.json --observed theirs.npy",
        "diagnose photo.jpg -k conv1.json --resize 224x224 --observed theirs.npy",
    )
    declare(
        app,
        "diagnose",
        diagnose,
        commands.DIAGNOSE,
        epilog,
        {"filters": "Only the first N filters."},
    )
