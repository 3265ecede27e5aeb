import sys
from typing import Annotated

import typer

from rgbconv_cli.cli.declare import Given, complete_name, declare, examples
from rgbconv_cli.cli.report import lines
from rgbconv_cli.errors import UsageError
from rgbconv_cli.model.words import dims, printable
from rgbconv_cli.settings.kernel import Keys
from rgbconv_cli.settings.options import SECTIONS, read_options

Name = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="A file or a built-in name.",
        autocompletion=complete_name,
        show_default=False,
    ),
]
Model = Annotated[
    str,
    typer.Argument(
        metavar="MODEL", help="An .onnx, .safetensors, .npz or network file.", show_default=False
    ),
]


def list_(given: Given) -> None:
    """List the built-in kernels and networks, and those in ./kernels/."""
    from rgbconv_cli.commands.kernels import list_entries

    entries = list_entries()
    if "json" in given:
        for entry in entries:
            lines.print_json(entry._asdict())
        return
    from rgbconv_cli.cli.report.console import make_console
    from rgbconv_cli.cli.report.kernels import print_entries

    print_entries(make_console(), entries)


def show(given: Given, name: Name) -> None:
    """Print a kernel's weights, or draw them."""
    from rgbconv_cli.cli.report import console, kernels, plans, records
    from rgbconv_cli.commands.kernels import draw_kernel, open_entry, sample_plan

    options = read_options(given)
    recipe = open_entry(name, options)
    plan = sample_plan(recipe)
    outputs = [draw_kernel(recipe, options)] if "output" in options else []
    stream = sys.stderr if outputs == ["-"] else sys.stdout
    if "json" in options:
        lines.print_json(records.kernel_record(recipe, plan) | {"outputs": outputs}, stream)
    elif outputs:
        console.path_line(console.make_console(stream), "Wrote", outputs[0])
    elif recipe.is_kernel:
        kernels.print_kernel(console.make_console(), recipe, plan)
    else:
        plans.print_shapes(console.make_console(), [(recipe, plan)])


def import_(given: Given, model: Model) -> None:
    """Turn a model's conv layer into a kernel file.

    A bare weights file says nothing of stride, padding or the image: add them as flags.
    """
    from rgbconv_cli.commands.kernel_conversion import import_layer

    _save(given, *import_layer(model, read_options(given)))


def convert(given: Given, name: Name) -> None:
    """Rewrite a kernel for another channel order or layout, with the same results."""
    from rgbconv_cli.commands.kernel_conversion import convert

    _save(given, *convert(name, read_options(given)))


def _save(given: Given, keys: Keys, read: tuple[str, ...]) -> None:
    from rgbconv_cli.commands.kernel_conversion import save_kernel

    path = given.get("output", "-")
    if path == "-" and "json" in given:
        raise UsageError("--json reports on a written file", "Add -o FILE, or leave it out.")
    save_kernel(keys, read, path)
    shape = keys["weights"].shape
    if "json" in given:
        lines.print_json({"kernel": keys["name"], "shape": shape, "outputs": [path]})
    elif path != "-":
        print(printable(f"Wrote {path}: {dims(shape)}, for {keys['channel_order'].upper()}"))


def schema(given: Given) -> None:
    """Print the JSON Schema of kernel and network files, for editors."""
    import json

    from rgbconv_cli.loaders.schema import json_schema

    print(json.dumps(json_schema(), indent=1))


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True, help="Browse, draw, extract and rewrite kernels.")
    app.add_typer(group, name="kernels")
    file = {"output": "A .json or .yaml file. Default: JSON on stdout."}
    declare(group, "list", list_, ("json",), examples("kernels list"))
    declare(
        group,
        "show",
        show,
        ("filters", "output", "json"),
        examples("kernels show green", "kernels show gabor -o gabor.png"),
        {
            "filters": "Only the first N filters.",
            "output": "Draw the weights in this picture file.",
        },
    )
    declare(
        group,
        "import",
        import_,
        (
            "layer",
            "weights",
            "layout",
            *SECTIONS["Geometry"],
            "channel_order",
            "values",
            "mean",
            "std",
            "output",
            "json",
        ),
        examples(
            "kernels import model.onnx -o first.json",
            "kernels import resnet18 --weights model.safetensors --layer conv1 -o conv1.json",
        ),
        {
            **file,
            "layer": "The layer or tensor. Default: the first conv.",
            "channel_order": "The order that the model was trained on.",
        },
    )
    declare(
        group,
        "convert",
        convert,
        ("channel_order", "layout", "output", "json"),
        examples("kernels convert red --channel-order bgr --layout hwc -o red_bgr.yaml"),
        {
            **file,
            "channel_order": "The order to write: rgb or bgr.",
            "layout": "The layout to write: chw, hwc, oihw or hwio.",
        },
    )
    declare(group, "schema", schema, (), examples("kernels schema > rgbconv.schema.json"))
