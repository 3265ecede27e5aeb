"""`rgbconv apply` on the command line."""

import typer

from rgbconv_cli.cli.declare import Inputs, declare, examples, import_report_meanwhile
from rgbconv_cli.options import commands
from rgbconv_cli.options.request import Request

_FIRST_FLAGS = ("kernel", "output", "padding", "colormap", "network")


def apply(request: Request, inputs: Inputs = None) -> None:
    """Convolve images and write the feature maps.

    For example: rgbconv apply photo.jpg -k sharpen -o sharp.jpg

    Without -o, results go to rgbconv-out/, but a matrix's result is printed.
    The first five options do for most jobs.
    """
    from rgbconv_cli.cli.report.apply import ApplyReport
    from rgbconv_cli.commands.apply.command import ApplyCommand
    from rgbconv_cli.images.read.sources import sources_named

    command = ApplyCommand(sources_named(inputs or ()), request)
    if not command.workload.inputs.is_batch:
        import_report_meanwhile(request, "results")
    report = ApplyReport(command, request)
    raise typer.Exit(report.follow(command.results(isolated=True, measures=report.shows_ranges)))


def register(app: typer.Typer) -> None:
    epilog = examples(
        "apply photo.jpg --kernel green.json",
        "apply photo.jpg -k '0 -1 0; -1 5 -1; 0 -1 0' -o sharp.jpg",
        "apply '0 1 2; 3 4 5; 6 7 8' -k '0 1; 2 3' --padding 1 --stride 2",
        "apply '1 2 5 6; 3 4 7 8' --pool max:2",
        "apply '[[[1]],[[3]]]' -k '[[[[1]],[[2]]],[[[0]],[[1]]]]' --bias 1,0",
        "apply table.csv -k '1 0 -1; 2 0 -2; 1 0 -1' -o result.csv",
        "apply photo.jpg -k gaussian:2 --then sobel --then magnitude",
        "apply photo.jpg -k edges --colormap coolwarm -o edges.png",
        "apply photo.jpg -k sharpen -k emboss -k box:5 --sheet -o three.png",
        "apply photo.jpg -k red --channel-order bgr --format npy",
        "apply photos/ -k sharpen --recursive --skip-existing -o out/",
        "apply photo.jpg --network focus --layer all --sheet",
    )
    declare(app, "apply", apply, commands.APPLY, epilog, first=_FIRST_FLAGS)
