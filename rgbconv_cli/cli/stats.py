"""`rgbconv stats` on the command line."""

import typer

from rgbconv_cli.cli.declare import Help, InputArguments, declare
from rgbconv_cli.options import commands
from rgbconv_cli.options.request import Request


def stats(request: Request, inputs: InputArguments = None) -> None:
    """Measure the range, mean and standard deviation of images or feature maps."""
    from rgbconv_cli.cli.report.stats import StatsReport
    from rgbconv_cli.commands.stats import StatsCommand
    from rgbconv_cli.images.read.sources import sources_named

    if request.reporting.json:
        request.reporting.refuse("with --json", "csv")
    command = StatsCommand(sources_named(inputs or ()), request)
    raise typer.Exit(StatsReport(command, request).follow(command.results(isolated=True)))


def register(app: typer.Typer) -> None:
    help = Help(
        common=("kernel", "activation", "network", "layer", "recursive", "csv", "json"),
        further=("resize", "files_from", "jobs"),
        examples=(
            "stats photos/ --recursive",
            "stats photos/ -k laplacian --csv",
            "stats photos/ -k gabor --activation relu",
        ),
        texts={"layer": "The layer to measure. Default: the last."},
    )
    declare(app, "stats", stats, commands.STATS, help)
