"""The entry point: the one place where errors become exit statuses."""

import gc
import io
import os
import signal
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from rgbconv_cli import __version__
from rgbconv_cli.cli.declare import PipeClosedError, examples
from rgbconv_cli.errors import InputError, RgbconvError
from rgbconv_cli.report import lines

COMMANDS = ("apply", "shapes", "explain", "compare", "diagnose", "kernels")

_ONE_THREAD = (
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)


def make_app(commands: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="rich",
        context_settings={"help_option_names": ["-h", "--help"]},
        epilog=examples(
            "apply photo.jpg --kernel green.json", "shapes --filters 64", "kernels list"
        ),
    )

    @app.callback()
    def root(
        _: Annotated[
            bool, typer.Option("--version", callback=_version, help="Show the version.")
        ] = False,
    ) -> None:
        """Convolve real images the way a CNN does."""

    for name in commands:
        import_module(f"rgbconv_cli.cli.{name}").register(app)
    return app


def _version(wanted: bool) -> None:
    if wanted:
        print(f"rgbconv {__version__}")
        raise typer.Exit


def run(arguments: list[str]) -> int:
    # Declaring a command's forty options takes time, so only the one at hand is declared.
    app = make_app(tuple(name for name in COMMANDS if [name] == arguments[:1]) or COMMANDS)
    try:
        app(arguments, prog_name="rgbconv")
    except SystemExit as end:
        return int(end.code or 0)
    except PipeClosedError:
        return 141  # What a shell reports for any program that loses its reader.
    except RgbconvError as error:
        lines.error(error)
        return error.exit_status
    except (MemoryError, OSError) as error:
        lines.error(InputError(getattr(error, "strerror", None) or "out of memory"))
        return 1
    return 0


def main() -> NoReturn:
    # The libraries run one thread each, under ours. They read this as they load.
    os.environ.update(dict.fromkeys(_ONE_THREAD, "1"))
    gc.set_threshold(200_000)  # Importing makes many objects and no garbage.
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    _own_the_streams()
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        status = 141
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)  # Every file is closed; tearing down NumPy and OpenCV would take 15 ms more.


def _own_the_streams() -> None:
    """Keep libpng's and libjpeg's own complaints out of stderr: ours name the file."""
    if os.name == "posix":  # A Windows console is written to through the original object.
        sys.stderr = os.fdopen(os.dup(2), "w", 1, sys.stderr.encoding, "backslashreplace")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
