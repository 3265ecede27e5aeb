"""The entry point: the one place where errors become exit statuses."""

import _thread
import errno
import io
import os
import signal
import sys
import time
import warnings
from contextlib import suppress
from importlib import import_module
from threading import Timer
from typing import Annotated, NoReturn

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

# The last of these tells that the terminal was closed.
if sys.platform == "win32":
    _STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    _STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_AFTER_SIGNAL = 128  # A shell reports this plus the signal's number for a program that it ended.
_PIPE_CLOSED = 141  # That is for SIGPIPE, when a program loses its reader.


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
        return _PIPE_CLOSED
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


def main() -> NoReturn:
    """Run the command of this process, and end it."""
    warnings.simplefilter("ignore")
    _set_up_streams()
    stop = _StopSignals()
    try:
        status = run(sys.argv[1:])
    except BrokenPipeError:
        status = _PIPE_CLOSED
    except OSError:  # Not even stderr takes a message.
        status = 1
    except BaseException:
        # Extension modules turn an interruption of their import into any kind of error.
        if not stop.status:
            raise
        status = stop.status
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # Every file is closed; tearing down NumPy and OpenCV would take 15 ms more.
    os._exit(stop.status or status)


class _StopSignals:
    """A signal to stop unwinds the run, so that workers end and unfinished files go."""

    def __init__(self) -> None:
        self.status = 0  # The exit status, once a signal has come.
        self.ignore_until = 0.0
        self.process = os.getpid()
        for number in _STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # As in a script's background job.
                signal.signal(number, self.handle)
        sys.unraisablehook = self.repeat

    def handle(self, number: int, _: object) -> None:
        # `timeout` signals twice, and a worker has this handler for a moment after its fork.
        if time.monotonic() >= self.ignore_until and os.getpid() == self.process:
            self.status = _AFTER_SIGNAL + number
            self.ignore_until = time.monotonic() + 1
            raise KeyboardInterrupt

    def repeat(self, dropped: "sys.UnraisableHookArgs") -> None:
        """Send the signal again if Python has dropped it, as it does inside a finalizer."""
        if dropped.exc_type is KeyboardInterrupt:
            Timer(0.1, _thread.interrupt_main, [self.status - _AFTER_SIGNAL]).start()
            self.ignore_until = 0
        else:
            sys.__unraisablehook__(dropped)


def _set_up_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # Closed: the next file that we open would take its number.
            null = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(null, True)
            setattr(sys, name, os.fdopen(null, mode, closefd=False))
    # Keep libpng's and libjpeg's own complaints out of stderr: ours name the file.
    if os.name == "posix":  # A Windows console is written to through the original object.
        sys.stderr = os.fdopen(os.dup(2), "w", 1, sys.stderr.encoding, "backslashreplace")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    # Redirected on Windows, they would get a code page that has no arrows or box lines.
    encoding = "utf-8" if os.name == "nt" and "PYTHONIOENCODING" not in os.environ else None
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
