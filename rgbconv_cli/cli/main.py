"""The command line: the one place where errors become exit statuses."""

import errno
from importlib import import_module
from typing import Annotated

import typer

from rgbconv_cli import __version__
from rgbconv_cli.cli.declare import HELP_FLAGS, PipeClosedError
from rgbconv_cli.cli.mistakes import check_arguments, with_matrices_whole
from rgbconv_cli.cli.report import lines
from rgbconv_cli.errors import RgbconvError

COMMANDS = ("apply", "view", "shapes", "explain", "compare", "diagnose", "stats", "kernels")

_FIRST_STEPS = (
    "[bold]Examples[/]",
    "rgbconv apply photo.jpg -k sharpen -o sharp.jpg",
    "rgbconv apply '0 1 2; 3 4 5; 6 7 8' -k '0 1; 2 3'",
    "rgbconv shapes --network resnet18",
    "rgbconv kernels list",
    "Each command has its own help, such as: rgbconv apply --help",
)

PIPE_CLOSED = 141  # A shell reports this status for a program that has lost its reader.


def make_app(commands: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="rich",
        context_settings={"help_option_names": HELP_FLAGS},
        epilog="\n\n".join(_FIRST_STEPS),
    )

    @app.callback()
    def root(
        _: Annotated[
            bool, typer.Option("--version", callback=_version, help="Show the version.")
        ] = False,
    ) -> None:
        """Convolve real images the way a CNN does.

        Use it to see what a kernel does, to check an exercise, or to look inside a model.
        """

    for name in commands:
        import_module(f"rgbconv_cli.cli.{name}").register(app)
    return app


def _version(wanted: bool) -> None:
    if wanted:
        print(f"rgbconv {__version__}")
        raise typer.Exit


def run(arguments: list[str]) -> int:
    """Run a command line, and return its exit status."""
    # Declaring a command's forty options takes time, so only the one at hand is declared.
    app = make_app((arguments[0],) if arguments and arguments[0] in COMMANDS else COMMANDS)
    try:
        check_arguments(arguments, COMMANDS)
        app(with_matrices_whole(arguments), prog_name="rgbconv")
    except SystemExit as end:
        return int(end.code or 0)
    except PipeClosedError:
        return PIPE_CLOSED
    except RgbconvError as error:
        lines.error(error)
        return error.exit_status
    except MemoryError:
        lines.failure("out of memory")
        return 1
    except OSError as error:
        lines.failure(_explained(error))
        return 1
    return 0


def _explained(error: OSError) -> str:
    # An error in writing a result file is an InputError by now, so a full disk here is stdout's.
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and not error.filename:
        return f"cannot write to stdout: {error.strerror}"
    cause = error.strerror or str(error)
    return f"{error.filename}: {cause}" if error.filename else cause
