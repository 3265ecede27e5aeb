import typer

from rgbconv_cli.cli.declare import IMAGE, KERNEL, Given, Image, declare, examples, without
from rgbconv_cli.cli.report import lines


def diagnose(given: Given, image: Image) -> None:
    """Find out why another program gets other numbers.

    Searches channel order, value scale, mean and std, flip, layout, padding, border, stride, bias, activation, alpha and orientation. Exits with 1 if nothing matches.
    """  # noqa: E501
    from rgbconv_cli.cli.report.records import diagnosis_record
    from rgbconv_cli.commands.diagnose.diagnosis import diagnose

    diagnosis = diagnose(image, given)
    if "json" in given:
        lines.print_json(diagnosis_record(diagnosis))
    else:
        from rgbconv_cli.cli.report.console import make_console
        from rgbconv_cli.cli.report.debugging import print_diagnosis

        print_diagnosis(make_console(), diagnosis)
    raise typer.Exit(0 if diagnosis.matches else 1)


def register(app: typer.Typer) -> None:
    options = ("observed", "json", *without(KERNEL, "pool", "seed", "kernel_size"), *IMAGE)
    epilog = examples(
        "diagnose photo.jpg --kernel red.json --observed theirs.npy",
        "diagnose photo.jpg -k conv1.json --resize 224x224 --observed theirs.npy",
    )
    declare(app, "diagnose", diagnose, options, epilog, {"filters": "Only the first N filters."})
