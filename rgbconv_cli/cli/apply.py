"""`rgbconv apply` on the command line."""

import typer

from rgbconv_cli.cli.declare import Help, InputArguments, declare
from rgbconv_cli.options import commands
from rgbconv_cli.options.request import Request

_HELP = Help(
    common=(
        *("kernel", "output", "padding", "stride", "bias", "activation", "pool"),
        *("sheet", "network"),
    ),
    further=("then", "colormap", "frame", "jobs"),
    examples=(
        "apply photo.jpg -k sharpen -o sharp.jpg",
        "apply photo.jpg -k sharpen -k emboss -k box:5 --sheet -o three.png",
        "apply '0 1 2; 3 4 5; 6 7 8' -k '0 1; 2 3' --padding 1 --stride 2",
        "apply '1 2 5 6; 3 4 7 8' --pool max:2",
        "apply table.csv -k '1 0 -1; 2 0 -2; 1 0 -1' -o result.csv",
        "# Two channels and two 1×1 filters. Larger lists can be in text files.",
        "apply '[[[1]], [[3]]]' -k '[[[[1]],[[2]]], [[[0]],[[1]]]]' --bias 1,0",
        "apply volume.txt -k filters.txt --bias 1,0 --padding 1 --stride 2",
    ),
    more_examples=(
        "# Chains, colours, batches and networks",
        "apply photo.jpg -k gaussian:2 --then sobel --then magnitude",
        "apply photo.jpg -k edges --colormap coolwarm -o edges.png",
        "apply photo.jpg -k red --channel-order bgr --format npy",
        "apply photos/ -k sharpen --recursive --skip-existing -o out/",
        "apply photo.jpg --network focus --layer all --sheet",
    ),
)


def apply(request: Request, inputs: InputArguments = None) -> None:
    """Convolve images or matrices, and write or print the feature maps."""
    from rgbconv_cli.cli.report.apply import ApplyReport
    from rgbconv_cli.commands.apply.command import plan_apply
    from rgbconv_cli.images.read import head_start
    from rgbconv_cli.images.read.sources import sources_named

    command = plan_apply(sources_named(inputs or ()), request)
    report = ApplyReport(command, request)
    if any(plan.writes_a_filtered_picture for plan in command.plans):
        head_start.import_meanwhile("cv2")
    measures = report.is_in_full or report.is_for_scripts
    raise typer.Exit(report.follow(command.results(isolated=True, measures=measures)))


def register(app: typer.Typer) -> None:
    declare(app, "apply", apply, commands.APPLY, _HELP)
