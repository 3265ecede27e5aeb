import typer

from rgbconv_cli.cli.declare import IMAGE, KERNEL, NETWORK, Given, declare, examples, without
from rgbconv_cli.cli.report import lines
from rgbconv_cli.settings.options import read_options


def shapes(given: Given) -> None:
    """Print output shapes, parameters and multiply-adds, with no image or weights."""
    from rgbconv_cli.commands.shapes import plan_shapes

    plans = plan_shapes(read_options(given))
    for note in plans[0][0].notes:
        lines.note(note)
    if "json" in given:
        from rgbconv_cli.cli.report.records import plan_record

        for recipe, plan in plans:
            lines.print_json(plan_record(recipe.name, plan))
        return
    from rgbconv_cli.cli.report.console import make_console
    from rgbconv_cli.cli.report.plans import print_shapes

    print_shapes(make_console(), plans)


def register(app: typer.Typer) -> None:
    options = (
        *("input", "channels", "json"),
        *without(KERNEL, "seed"),
        *without(NETWORK, "labels"),
        *without(IMAGE, "channel_order", "values", "mean", "std", "resample", "alpha"),
    )
    epilog = examples(
        "shapes --filters 64",
        "shapes --filters 1,8,16,32,64 --input 32x32 --padding same",
        "shapes --network resnet18",
    )
    helps = {"filters": "How many filters; a list such as 1,8,16 is a sweep."}
    declare(app, "shapes", shapes, options, epilog, helps)
