"""The commands under `rgbconv kernels`.

Each imports its modules only when it runs, so that the other commands start quickly.
"""

import os
from typing import Annotated

import typer

from rgbconv_cli.cli.declare import Help, complete_name, declare
from rgbconv_cli.cli.report import lines
from rgbconv_cli.cli.report.console import Console
from rgbconv_cli.errors import UsageError
from rgbconv_cli.options import commands
from rgbconv_cli.options.kernel import KernelSpec
from rgbconv_cli.options.output import TEST_VECTOR_FORMATS
from rgbconv_cli.options.request import Request
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted, format_shape, printable

Name = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="A name such as sharpen, a file, or numbers such as '1 2; 3 4'.",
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
    from rgbconv_cli.commands.kernels.listing import list_entries

    entries = list_entries()
    if request.reporting.json:
        for entry in entries:
            lines.print_json(entry.as_dict())
        return
    from rgbconv_cli.cli.report.kernels import print_entries

    print_entries(Console(), entries)


def show(request: Request, name: Name) -> None:
    """Print a kernel's weights, or draw them."""
    from rgbconv_cli.cli.report.kernels import print_network, print_weights
    from rgbconv_cli.commands.kernels import listing as command

    report = command.show(name, request)
    if isinstance(report, command.WeightsReport):
        print_weights(report, as_json=request.reporting.json)
    else:
        print_network(report, as_json=request.reporting.json)


def import_(request: Request, model: Model) -> None:
    """Turn a model's conv layer into a kernel file.

    A file of weights does not hold the stride, padding or preprocessing. Give them as options.
    """
    from rgbconv_cli.commands.kernels.conversion import import_layer

    _save_and_report(import_layer(model, request), request)


def convert(request: Request, name: Name) -> None:
    """Save a kernel or typed layers as JSON or YAML, or export weights for C or Verilog."""
    from rgbconv_cli.commands.kernels.conversion import convert_kernel
    from rgbconv_cli.networks.text.recognition import names_a_layer

    if names_a_layer(name):
        _save_layers_and_report(name, request)
        return
    output = request.output
    extension = os.path.splitext(output.output or "")[1].lower()
    if output.format in TEST_VECTOR_FORMATS or extension[1:] in TEST_VECTOR_FORMATS:
        _export_and_report(name, request)
        return
    fix = f"Leave it out, or write bin, hex or h, as with {spell('output', 'weights.hex')}."
    output.refuse("with a kernel file", "format", "dtype", "round", "overflow", fix=fix)
    _save_and_report(convert_kernel(name, request), request)


def _save_layers_and_report(text: str, request: Request) -> None:
    from rgbconv_cli.commands.kernels.network_saving import save_typed_network
    from rgbconv_cli.output.atomic import STDOUT

    path = _checked_path(request)
    network = save_typed_network(text, path, request)
    lines.notes(network.notes)
    if request.reporting.json:
        lines.print_json({"kernel": network.name, "layers": len(network.layers), "outputs": [path]})
    elif path != STDOUT:
        print(printable(f"Wrote {path}: {counted(len(network.layers), 'layer')}"))


def _export_and_report(name: str, request: Request) -> None:
    from rgbconv_cli.commands.kernels.export import export_weights
    from rgbconv_cli.output.atomic import STDOUT

    path = _checked_path(request)
    kernel, values, factors, overflowed = export_weights(name, request)
    if request.reporting.json:
        record = {"kernel": kernel.name, "shape": values.shape, "outputs": [path]}
        types = {"dtype": values.dtype.name, "overflowed": overflowed}
        lines.print_json({**record, **types, "factors": list(map(str, factors))})
        return
    if path != STDOUT:
        order = kernel.preparation.channel_order.upper()
        print(printable(f"Wrote {path}: {format_shape(values.shape)} {values.dtype}, for {order}"))
    if any(factor != 1 for factor in factors):
        listed = factors[:1] if len(set(factors)) == 1 else factors
        lines.note(f"the factor is left out, so multiply the sums by {', '.join(map(str, listed))}")
    if overflowed:
        lines.note(f"{counted(overflowed, 'weight')} did not fit {values.dtype}")


def _checked_path(request: Request) -> str:
    from rgbconv_cli.output.atomic import STDOUT

    path = request.output.output or STDOUT
    if path == STDOUT and request.reporting.json:
        raise UsageError(
            f"{spell('json')} reports on a written file",
            f"Add {spell('output', 'kernel.json')}, or leave it out.",
        )
    return path


def _save_and_report(kernel: KernelSpec, request: Request) -> None:
    from rgbconv_cli.commands.kernels.saving import save_kernel
    from rgbconv_cli.output.atomic import STDOUT

    path = _checked_path(request)
    save_kernel(kernel, path)
    assert kernel.conv.weights is not None
    shape = kernel.conv.weights.shape
    if request.reporting.json:
        lines.print_json({"kernel": kernel.name, "shape": shape, "outputs": [path]})
    elif path != STDOUT:
        order = kernel.preparation.channel_order
        print(printable(f"Wrote {path}: {format_shape(shape)}, for {order.upper()}"))


def schema(request: Request) -> None:
    """Print the JSON Schema of kernel and network files, for editors."""
    import json

    from rgbconv_cli.networks.schema import json_schema

    print(json.dumps(json_schema(), indent=1))


_SHOW_HELP = Help(
    examples=("kernels show green", "kernels show gabor -o gabor.png"),
    texts={
        "filters": "Show only the first N filters.",
        "normalize": "Divide each filter by the sum of its weights.",
        "output": "Draw the weights in this picture file.",
    },
)
_IMPORT_HELP = Help(
    common=("layer", "weights", "layout", "padding", "stride", "output"),
    further=("channel_order", "mean", "std"),
    examples=(
        "kernels import model.onnx -o first.json",
        "kernels import resnet18 --weights model.safetensors -o conv1.json",
    ),
    texts={
        "output": "The .json or .yaml file to write. Default: print JSON.",
        "layer": "The layer or tensor to take. Default: the first conv layer.",
        "channel_order": "The channel order that the model was trained on: rgb or bgr.",
    },
)
_CONVERT_HELP = Help(
    examples=(
        "kernels convert '1 2 1; 2 4 2; 1 2 1' --normalize -o blur.yaml",
        "kernels convert red --channel-order bgr --layout hwc -o red_bgr.yaml",
        "kernels convert sobel --layout ohwi --dtype int8 -o weights.h",
    ),
    texts={
        "output": "The .json, .yaml, .bin, .hex or .h file to write. Default: print JSON.",
        "channel_order": "The channel order to write: rgb or bgr.",
        "layout": "The order of axes to write: chw, hwc, oihw, hwio or ohwi.",
        "normalize": "Divide each filter by the sum of its weights.",
        "format": "Write only the weights, as bin, hex or h.",
        "dtype": "The type of the weights in bin, hex or h, such as int8.",
        "round": "Multiply the weights by their factor, and round them: "
        "even, half-up, half-away, floor or trunc.",
        "overflow": "What happens to a weight that does not fit the type: saturate or wrap.",
    },
)


def register(app: typer.Typer) -> None:
    """Add the group `kernels` and its commands to the program."""
    group = typer.Typer(no_args_is_help=True, help="List, show, import and convert kernels.")
    app.add_typer(group, name="kernels")
    show_options = ("filters", "normalize", "scale", "output", "json")
    import_options = (
        *("layer", "weights", "layout", *commands.GEOMETRY),
        *("channel_order", "values", "mean", "std", "output", "json"),
    )
    convert_options = (
        *("channel_order", "layout", "normalize", "scale", "output"),
        *("format", "dtype", "round", "overflow", "json"),
    )
    declare(group, "list", list_, ("json",), Help(["kernels list"]))
    declare(group, "show", show, show_options, _SHOW_HELP)
    declare(group, "import", import_, import_options, _IMPORT_HELP)
    declare(group, "convert", convert, convert_options, _CONVERT_HELP)
    declare(group, "schema", schema, (), Help(["kernels schema > rgbconv.schema.json"]))
