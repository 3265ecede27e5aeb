"""Declaring a typer command from the shared table of options."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperCommand, TyperOption

from rgbconv_cli.errors import UsageError
from rgbconv_cli.options import commands
from rgbconv_cli.options.kinds import SWITCH
from rgbconv_cli.options.request import OPTIONS, Request, read_request
from rgbconv_cli.spelling import flag

HELP_ALL = "--help-all"
HELP_FLAGS = ("--help", "-h", HELP_ALL)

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


class Help(NamedTuple):
    """What the help of a command shows, besides its description."""

    examples: Sequence[str]  # Each is a command line without `rgbconv`, or a comment after `#`.
    more_examples: Sequence[str] = ()  # Only --help-all shows these.
    common: Sequence[str] = ()  # The options that --help shows. If there are none, it shows all.
    further: Sequence[str] = ()  # A few of the other options, which --help names at its end.
    texts: Mapping[str, str] = {}  # These replace the options' own help texts.


class _CommandWithTwoHelps(TyperCommand):
    """A command whose --help is short. The `obj` of its context is its `Help`.

    Options are hidden only while the help is printed, so completion and suggestions know them all.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta[HELP_ALL] = HELP_ALL in args
        return super().parse_args(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        help: Help = ctx.obj
        if ctx.meta[HELP_ALL] or not help.common:
            super().format_help(ctx, formatter)
            formatter.write(_examples_text([*help.examples, *help.more_examples]))
            return
        for parameter in self.get_params(ctx):
            if isinstance(parameter, TyperOption):
                parameter.hidden = parameter.name not in help.common
        super().format_help(ctx, formatter)
        formatter.write(_examples_text(help.examples))
        *some_flags, last_flag = map(flag, help.further)
        formatter.write(
            f"\n There are more options, such as {', '.join(some_flags)} and {last_flag}.\n"
            f" To see them all, run: {ctx.command_path} {HELP_ALL}\n"
        )


def _examples_text(examples: Sequence[str]) -> str:
    """Write examples as plain lines. They are never wrapped, so each can be copied whole."""
    lines = [line if line.startswith("#") else f"rgbconv {line}" for line in examples]
    return " Examples\n" + "".join(f" {line}\n" for line in lines)


def declare(
    app: typer.Typer,
    name: str,
    function: Callable[..., None],
    options: Sequence[str],
    help: Help,
) -> None:
    """Add a command to the app, with a flag for each of the `options`.

    `function` takes the request, and then its own arguments.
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
    for option in dict.fromkeys([*help.common, *options]):
        panel = _panel_of(option) if help.common and option not in help.common else None
        parameters.append(_parameter(option, help.texts.get(option), panel))
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    add_to_app = app.command(
        name, cls=_CommandWithTwoHelps, help=function.__doc__, context_settings={"obj": help}
    )
    add_to_app(command)


def _as_typed(request: Request, arguments: dict[str, Any]) -> Request:
    """Mark a request as typed by the user, so that its network may be Python code."""
    inputs = arguments.get("inputs") or [arguments.get("image")]
    network = replace(request.network, may_run_code=True, first_input=inputs[0])
    return request._replace(network=network)


def _panel_of(option: str) -> str:
    return next((title for title, options in _PANELS.items() if option in options), "Other")


def _stated(name: str, value: Any) -> Any:
    """Return what a flag states. Dropping one of two networks would give a wrong result."""
    if OPTIONS[name].repeats == "never" and value:
        if len(set(value)) > 1:
            raise UsageError(
                f"{flag(name)} is given more than once",
                "Keep one, or run the command once for each.",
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
        help="An image or a .npy array. A matrix is typed as '1 2; 3 4', "
        "or is in a .csv, .txt or .json file.",
        show_default=False,
    ),
]


InputArguments = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="INPUT...",
        help="Images, folders, .npy arrays, or - for stdin. A matrix is typed as '1 2; 3 4', "
        "or is in a .csv, .txt or .json file. "
        "A volume is nested lists: channels × height × width.",
        show_default=False,
    ),
]
