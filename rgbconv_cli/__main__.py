"""The process of the `rgbconv` command: its streams, its signals and its end."""

import _thread
import io
import os
import signal
import sys
import time
import warnings
from contextlib import suppress
from itertools import islice, pairwise
from threading import Timer
from typing import NoReturn

from rgbconv_cli import tuning

# The last of these tells that the terminal was closed.
if sys.platform == "win32":
    _STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    _STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_AFTER_SIGNAL = 128  # A shell reports this plus the signal's number for a program that it ended.


def main() -> NoReturn:
    """Run the command of this process, and end it."""
    # Until the command line has loaded there is nothing to tidy up, and Ctrl-C needs no traceback.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: os._exit(_AFTER_SIGNAL + signal.SIGINT))
    tuning.start_command()
    warnings.simplefilter("ignore")
    _set_up_streams()
    _start_decoding(sys.argv[1:])
    from rgbconv_cli.cli.main import PIPE_CLOSED, run

    stop = _StopSignals()
    try:
        status = run(sys.argv[1:])
    except BrokenPipeError:
        status = PIPE_CLOSED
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


def _start_decoding(arguments: list[str]) -> None:
    """If the command line seems to name just one photo, decode it while the imports go on."""
    names = (word for before, word in pairwise(arguments) if not before.startswith("-"))
    files = list(islice(filter(os.path.isfile, names), 2))
    if len(files) == 1 and tuning.gains_from_head_start(files[0]):
        from rgbconv_cli.images.read import head_start

        head_start.begin(files[0])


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


if __name__ == "__main__":
    main()
