"""Declaring a typer command from the shared table of options."""

import sys
from collections.abc import Callable, Sequence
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
    """For a command that is about to decode one image."""
    has_tables = not (request.reporting.json or request.reporting.quiet)
    tuning.import_meanwhile(["cv2", f"rgbconv_cli.cli.report.{report}"] if has_tables else ["cv2"])


def examples(*commands: str) -> str:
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
    """`function` takes the request first, and then its own arguments. `first` head the help."""
    arguments = list(signature(function).parameters.values())[1:]

    def command(**values: Any) -> None:
        own = {argument.name: values.pop(argument.name) for argument in arguments}
        given = {name: _stated(name, value) for name, value in values.items()}
        try:
            function(read_request(given), **own)
            sys.stdout.flush()
        except BrokenPipeError:
            raise PipeClosedError from None

    parameters = [*arguments]
    for option in dict.fromkeys([*first, *options]):
        panels = [title for title in _PANELS if option in _PANELS[title] and option not in first]
        parameters.append(_parameter(option, (helps or {}).get(option), next(iter(panels), None)))
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command(name, help=function.__doc__, epilog=epilog)(command)


def _stated(name: str, value: Any) -> Any:
    """Dropping one of two networks or activations would give a wrong result in silence."""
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
    annotation: Any = bool if is_switch else str if option.repeats == "last" else list[str]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=declared, annotation=annotation)


def complete_name(incomplete: str) -> list[str]:
    from rgbconv_cli.kernels.generators import GENERATORS
    from rgbconv_cli.kernels.library import built_in

    names = [*built_in(), *(f"{name}:{one.example}" for name, one in GENERATORS.items())]
    return sorted(name for name in names if name.startswith(incomplete))


def _completer(name: str) -> Callable[[str], list[str]] | None:
    choices, takes_names = OPTIONS[name].kind.choices, name in ("kernel", "then", "network")

    def complete(incomplete: str) -> list[str]:
        names = complete_name(incomplete) if takes_names else []
        names = [one for one in names if name != "network" or ":" not in one]
        return names + [choice for choice in choices if choice.startswith(incomplete)]

    return complete if choices or takes_names else None


Image = Annotated[
    str, typer.Argument(metavar="IMAGE", help="An image or a .npy array.", show_default=False)
]


Inputs = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="INPUT...",
        help="Images, .npy arrays, folders, globs, or - for stdin.",
        show_default=False,
    ),
]
