"""`rgbconv stats` on the command line."""

import typer

from rgbconv_cli.cli.declare import Inputs, declare, examples
from rgbconv_cli.options import commands
from rgbconv_cli.options.request import Request


def stats(request: Request, inputs: Inputs = None) -> None:
    """Measure images, or their feature maps: range, mean and standard deviation."""
    from rgbconv_cli.cli.report.stats import StatsReport
    from rgbconv_cli.commands.stats import StatsCommand
    from rgbconv_cli.images.read.sources import sources_named

    if request.reporting.json:
        request.reporting.refuse("with --json", "csv")
    command = StatsCommand(sources_named(inputs or ()), request)
    raise typer.Exit(StatsReport(command, request).follow(command.results(isolated=True)))


def register(app: typer.Typer) -> None:
    epilog = examples(
        "stats photos/ --recursive",
        "stats photos/ -k laplacian --csv",
        "stats photos/ -k gabor --activation relu",
    )
    declare(app, "stats", stats, commands.STATS, epilog)
