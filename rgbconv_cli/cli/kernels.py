import sys
from dataclasses import replace
from typing import Annotated

import typer

from rgbconv_cli import operations
from rgbconv_cli.cli.declare import complete_name, declare, examples
from rgbconv_cli.cli.report import lines
from rgbconv_cli.errors import UsageError
from rgbconv_cli.options import commands
from rgbconv_cli.options.kernel import KernelSpec
from rgbconv_cli.options.request import Request
from rgbconv_cli.words import format_shape, printable

Name = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="A name, a file, or the numbers.",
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


def list_(request: Request) -> None:
    """List the built-in kernels and networks, and those in ./kernels/."""
    from rgbconv_cli.commands.kernels import list_entries

    entries = list_entries()
    if request.reporting.json:
        for entry in entries:
            lines.print_json(entry.as_dict())
        return
    from rgbconv_cli.cli.report.console import make_console
    from rgbconv_cli.cli.report.kernels import print_entries

    print_entries(make_console(), entries)


def show(request: Request, name: Name) -> None:
    """Print a kernel's weights, or draw them."""
    from rgbconv_cli.cli.report import console, kernels, plans
    from rgbconv_cli.commands import kernels as command

    shown, outputs = command.show(name, request), []
    if isinstance(shown, command.KernelView):
        record = shown.as_dict()
        if request.output.output:
            outputs.append(operations.draw_kernel(shown, request))
    elif request.output.output:
        raise UsageError("-o draws kernels", "For a network, try apply --layer all --sheet.")
    else:
        title = {"name": shown.kernel, "description": shown.recipe.network.description}
        record = title | shown.as_dict()
    stream = sys.stderr if outputs == ["-"] else sys.stdout
    if request.reporting.json:
        lines.print_json(record | {"outputs": outputs}, stream)
    elif outputs:
        console.path_line(console.make_console(stream), "Wrote", outputs[0])
    elif isinstance(shown, command.KernelView):
        kernels.print_kernel(console.make_console(), shown)
    else:
        plans.print_shapes(console.make_console(), [shown])


def import_(request: Request, model: Model) -> None:
    """Turn a model's conv layer into a kernel file.

    A bare weights file says nothing of stride, padding or the image: add them as flags.
    """
    from rgbconv_cli.commands.kernel_conversion import import_layer

    _save(request, import_layer(model, request))


def convert(request: Request, name: Name) -> None:
    """Save a kernel as JSON or YAML, perhaps for another channel order or layout."""
    from rgbconv_cli.commands.kernel_conversion import convert
    from rgbconv_cli.kernels.sources import read_kernel, showing_an_example

    how = request.preparation
    order = how.channel_order if "channel_order" in how.given else None
    kernel, chosen = read_kernel(name), request.kernels
    with showing_an_example():
        kernel = replace(kernel, conv=kernel.conv.rescaled(chosen.normalize, chosen.scale))
        kernel = convert(kernel, order, request.conv.layout)
    _save(request, kernel)


def _save(request: Request, kernel: KernelSpec) -> None:
    from rgbconv_cli.commands.kernel_saving import save_kernel

    path = request.output.output or "-"
    if path == "-" and request.reporting.json:
        raise UsageError("--json reports on a written file", "Add -o FILE, or leave it out.")
    save_kernel(kernel, path)
    assert kernel.conv.weights is not None
    shape, order = kernel.conv.weights.shape, kernel.preparation.channel_order
    if request.reporting.json:
        lines.print_json({"kernel": kernel.name, "shape": shape, "outputs": [path]})
    elif path != "-":
        print(printable(f"Wrote {path}: {format_shape(shape)}, for {order.upper()}"))


def schema(request: Request) -> None:
    """Print the JSON Schema of kernel and network files, for editors."""
    import json

    from rgbconv_cli.networks.schema import json_schema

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
        ("filters", "normalize", "scale", "output", "json"),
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
            *commands.GEOMETRY,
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
        ("channel_order", "layout", "normalize", "scale", "output", "json"),
        examples(
            "kernels convert '1 2 1; 2 4 2; 1 2 1' --normalize -o blur.yaml",
            "kernels convert red --channel-order bgr --layout hwc -o red_bgr.yaml",
        ),
        {
            **file,
            "channel_order": "The order to write: rgb or bgr.",
            "layout": "The layout to write: chw, hwc, oihw or hwio.",
        },
    )
    declare(group, "schema", schema, (), examples("kernels schema > rgbconv.schema.json"))
