import typer

from rgbconv_cli.cli.apply import Inputs, report_on
from rgbconv_cli.cli.declare import declare, examples
from rgbconv_cli.options import commands
from rgbconv_cli.options.request import Request


def stats(request: Request, inputs: Inputs = None) -> None:
    """Measure images, or their feature maps: range, mean and standard deviation."""
    from rgbconv_cli.batch.stats import Survey
    from rgbconv_cli.cli.report.stats import StatsReport
    from rgbconv_cli.images.read.sources import Source

    if request.reporting.json:
        request.reporting.refuse("with --json", "csv")
    survey = Survey([Source(name) for name in inputs or ()], request)
    report_on(survey.results(isolated=True), StatsReport(survey, request))


def register(app: typer.Typer) -> None:
    epilog = examples(
        "stats photos/ --recursive",
        "stats photos/ -k laplacian --csv",
        "stats photos/ -k gabor --activation relu",
    )
    declare(app, "stats", stats, commands.STATS, epilog)
