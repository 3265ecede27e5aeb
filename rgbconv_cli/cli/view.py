"""`rgbconv view`: start the page, and serve it until the user ends it."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from rgbconv_cli.cli.declare import declare, examples
from rgbconv_cli.cli.report import lines
from rgbconv_cli.options import commands
from rgbconv_cli.options.request import Request

OptionalImage = Annotated[
    str | None,
    typer.Argument(
        metavar="[IMAGE]", help="An image or a .npy array. Default: a sample.", show_default=False
    ),
]

# A closed terminal sends one of these: the first on Linux and macOS, and the second on Windows.
_CLOSING_SIGNALS = ("SIGHUP", "SIGBREAK")
_SIGNAL_STATUS_BASE = 128  # A shell reports a signal as this plus its number.


def view(request: Request, image: OptionalImage = None) -> None:
    """Edit a kernel in the browser, and watch the photo change."""
    # The list of commands loads this file too, and it needs neither NumPy nor the server.
    from rgbconv_cli import tuning
    from rgbconv_cli.images.read.sources import source_named
    from rgbconv_cli.web import answers
    from rgbconv_cli.web.server import serving
    from rgbconv_cli.web.session import Session

    session = Session(None if image is None else source_named(image), request)
    answers.check_start(session)
    tuning.start_worker()
    with _ending_with_the_terminal(), serving(session, request.question.port) as page:
        print(page.address, flush=True)
        lines.note("this address works on this computer only; Ctrl-C ends the page")
        if not request.question.no_browser:
            page.open_in_browser()
        while True:
            time.sleep(60)


@contextmanager
def _ending_with_the_terminal() -> Iterator[None]:
    """Leave the block in order when the terminal closes, so that temporary files are removed."""

    def end(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_IGN)  # Both the terminal and the shell may send it.
        raise SystemExit(_SIGNAL_STATUS_BASE + number)

    known = [getattr(signal, name) for name in _CLOSING_SIGNALS if hasattr(signal, name)]
    # A signal that is ignored, as under nohup, stays ignored.
    unhandled = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, end)
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def register(app: typer.Typer) -> None:
    """Add the command to the program."""
    epilog = examples(
        "view",
        "view photo.jpg -k green",
        "view photo.jpg --network resnet18 --weights model.safetensors",
    )
    helps = {"layer": "The layer to open on. Default: a network's first."}
    declare(app, "view", view, commands.VIEW, epilog, helps)
