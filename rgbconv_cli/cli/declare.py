"""Declaring a typer command from the shared table of options."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from rgbconv_cli import tuning
from rgbconv_cli.errors import UsageError
from rgbconv_cli.options import commands
from rgbconv_cli.options.kinds import SWITCH
from rgbconv_cli.options.request import OPTIONS, Request, read_request
from rgbconv_cli.spelling import flag

_PANELS = {
    "Geometry": commands.GEOMETRY,
    "Kernel": commands.KERNEL,
    "Network": commands.NETWORK,
    "Image": commands.IMAGE,
    "Output": commands.OUTPUT,
    "Batches": commands.BATCHES,
}


class PipeClosedError(Exception):
    """Carries a broken pipe past typer, which would report it as a failed input."""


def import_report_meanwhile(request: Request, report: str) -> None:
    """Import a report's module while the command decodes its one image."""
    has_tables = not (request.reporting.json or request.reporting.quiet)
    tuning.import_meanwhile(["cv2", f"rgbconv_cli.cli.report.{report}"] if has_tables else ["cv2"])


def examples(*commands: str) -> str:
    """Make the text that ends a command's help."""
    return "\n\n".join(["[bold]Examples[/]", *(f"rgbconv {command}" for command in commands)])


def declare(
    app: typer.Typer,
    name: str,
    function: Callable[..., None],
    options: Sequence[str],
    epilog: str,
    helps: dict[str, str] | None = None,
    first: Sequence[str] = (),
) -> None:
    """Add a command to the app, with a flag for each of the `options`.

    `function` takes the request, and then its own arguments. `helps` replace some of the options'
    own help texts. The options in `first` stand at the top of the help.
    """
    arguments = list(signature(function).parameters.values())[1:]

    def command(**values: Any) -> None:
        own_arguments = {argument.name: values.pop(argument.name) for argument in arguments}
        given = {name: _stated(name, value) for name, value in values.items()}
        try:
            function(_as_typed(read_request(given), own_arguments), **own_arguments)
            sys.stdout.flush()
        except BrokenPipeError:
            raise PipeClosedError from None

    parameters = [*arguments]
    for option in dict.fromkeys([*first, *options]):
        panel = None if option in first else _panel_of(option)
        parameters.append(_parameter(option, (helps or {}).get(option), panel))
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command(name, help=function.__doc__, epilog=epilog)(command)


def _as_typed(request: Request, arguments: dict[str, Any]) -> Request:
    """Mark a request as typed by the user, so that its network may be Python code."""
    inputs = arguments.get("inputs") or [arguments.get("image")]
    network = replace(request.network, may_run_code=True, first_input=inputs[0])
    return request._replace(network=network)


def _panel_of(option: str) -> str | None:
    return next((title for title, options in _PANELS.items() if option in options), None)


def _stated(name: str, value: Any) -> Any:
    """Return what a flag states. Dropping one of two networks would give a wrong result."""
    if OPTIONS[name].repeats == "never" and value:
        if len(set(value)) > 1:
            raise UsageError(
                f"{flag(name)} is given more than once", "Keep one, or run them apart."
            )
        return value[0]
    return None if value == [] else value


def _parameter(name: str, help: str | None, panel: str | None) -> Parameter:
    option = OPTIONS[name]
    is_switch = option.kind is SWITCH
    declared = typer.Option(
        False if is_switch else None,
        flag(name),
        *filter(None, [option.short]),
        metavar=option.metavar or None,
        help=help or option.help,
        show_default=False,
        rich_help_panel=panel,
        autocompletion=_completer(name),
    )
    annotation: Any = list[str]
    if is_switch:
        annotation = bool
    elif option.repeats == "last":
        annotation = str
    return Parameter(name, Parameter.KEYWORD_ONLY, default=declared, annotation=annotation)


def complete_name(incomplete: str) -> list[str]:
    """List the built-in names that start with what has been typed."""
    from rgbconv_cli.kernels.generators import GENERATORS
    from rgbconv_cli.kernels.library import built_in

    names = [
        *built_in(),
        *(f"{name}:{generator.example}" for name, generator in GENERATORS.items()),
    ]
    return sorted(name for name in names if name.startswith(incomplete))


def _completer(name: str) -> Callable[[str], list[str]] | None:
    """Make the function that completes an option's value in a shell."""
    choices = OPTIONS[name].kind.choices
    takes_names = name in ("kernel", "then", "network")

    def complete(incomplete: str) -> list[str]:
        names = complete_name(incomplete) if takes_names else []
        if name == "network":  # A generated kernel is no network.
            names = [candidate for candidate in names if ":" not in candidate]
        return names + [choice for choice in choices if choice.startswith(incomplete)]

    return complete if choices or takes_names else None


Image = Annotated[
    str,
    typer.Argument(
        metavar="IMAGE",
        help="An image, a .npy array, or a matrix: '1 2; 3 4' or a .csv, .txt or .json file.",
        show_default=False,
    ),
]


Inputs = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="INPUT...",
        help="Images, .npy arrays, folders, globs, - for stdin, or matrices: '1 2; 3 4', "
        "or a .csv, .tsv, .txt or .json file. A volume is nested brackets, channels first.",
        show_default=False,
    ),
]
