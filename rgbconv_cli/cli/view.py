import time
from threading import Thread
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


def view(request: Request, image: OptionalImage = None) -> None:
    """Edit a kernel in the browser, and watch the photo change."""
    import webbrowser

    from rgbconv_cli import tuning
    from rgbconv_cli.images.read.sources import source_named
    from rgbconv_cli.web import answers
    from rgbconv_cli.web.server import serving
    from rgbconv_cli.web.session import Session

    session = Session(None if image is None else source_named(image), request)
    answers.check_start(session)
    tuning.start_worker()
    with serving(session, request.question.port) as address:
        print(address, flush=True)
        lines.note("the page is open to this computer only; Ctrl-C ends it")
        if not request.question.no_browser:
            # Some browsers do not return until they are closed.
            Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        while True:
            time.sleep(60)


def register(app: typer.Typer) -> None:
    epilog = examples(
        "view",
        "view photo.jpg -k green",
        "view photo.jpg --network resnet18 --weights model.safetensors",
    )
    helps = {"layer": "The layer to open on. Default: a network's first."}
    declare(app, "view", view, commands.VIEW, epilog, helps)
