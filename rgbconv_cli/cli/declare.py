"""Declaring a typer command from the shared table of options."""

import sys
from collections.abc import Callable, Iterable, Sequence
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from rgbconv_cli.settings.kinds import SWITCH
from rgbconv_cli.settings.options import OPTIONS, PATHS, SECTIONS, flag

Given = dict[str, Any]  # The options as typed, without those that were left out.

KERNEL = (*SECTIONS["Kernel"], *SECTIONS["Geometry"])
NETWORK = tuple(SECTIONS["Network"])
IMAGE = tuple(SECTIONS["Image"])


class PipeClosedError(Exception):
    """Carries a broken pipe past typer, which would report it as a failed input."""


def without(names: Iterable[str], *dropped: str) -> tuple[str, ...]:
    return tuple(name for name in names if name not in dropped)


def examples(*commands: str) -> str:
    return "\n\n".join(["[bold]Examples[/]", *(f"rgbconv {command}" for command in commands)])


def declare(
    app: typer.Typer,
    name: str,
    function: Callable[..., None],
    options: Sequence[str],
    epilog: str,
    helps: dict[str, str] | None = None,
) -> None:
    """`function` takes the given options first, and then its own arguments."""
    arguments = list(signature(function).parameters.values())[1:]

    def command(**values: Any) -> None:
        own = {argument.name: values.pop(argument.name) for argument in arguments}
        given = {name: value for name, value in values.items() if value not in (None, False, [])}
        try:
            function(given, **own)
            sys.stdout.flush()
        except BrokenPipeError:
            raise PipeClosedError from None

    parameters = [*arguments, *(_parameter(name, (helps or {}).get(name)) for name in options)]
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command(name, help=function.__doc__, epilog=epilog)(command)


def _parameter(name: str, help: str | None) -> Parameter:
    option = OPTIONS[name]
    is_switch = option.kind is SWITCH
    declared = typer.Option(
        False if is_switch else None,
        flag(name),
        *filter(None, [option.short]),
        metavar=option.metavar or None,
        help=help or option.help,
        show_default=False,
        rich_help_panel=next(section for section in SECTIONS if name in SECTIONS[section]),
        autocompletion=_completer(name),
    )
    annotation: Any = bool if is_switch else list[str] if option.kind is PATHS else str
    return Parameter(name, Parameter.KEYWORD_ONLY, default=declared, annotation=annotation)


def complete_name(incomplete: str) -> list[str]:
    from rgbconv_cli.loaders.library import built_in

    return [name for name in built_in() if name.startswith(incomplete)]


def _completer(name: str) -> Callable[[str], list[str]] | None:
    if name in ("kernel", "network"):
        return complete_name
    choices = OPTIONS[name].kind.choices

    def complete(incomplete: str) -> list[str]:
        return [choice for choice in choices if choice.startswith(incomplete)]

    return complete if choices else None


Image = Annotated[
    str, typer.Argument(metavar="IMAGE", help="An image or a .npy array.", show_default=False)
]
