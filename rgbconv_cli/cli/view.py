"""`rgbconv view`: start the page, and serve it until the user ends it."""

import time
from typing import Annotated

import typer

from rgbconv_cli.cli.declare import Help, declare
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
    # The list of commands loads this file too, and it needs neither NumPy nor the server.
    from rgbconv_cli import tuning
    from rgbconv_cli.images.read.sources import source_named
    from rgbconv_cli.web import answers
    from rgbconv_cli.web.server import serving
    from rgbconv_cli.web.session import Session

    session = Session(None if image is None else source_named(image), request)
    answers.check_start(session)
    tuning.start_worker()
    with serving(session, request.question.port) as page:
        print(page.address, flush=True)
        lines.note("this address works on this computer only; Ctrl-C ends the page")
        if not request.question.no_browser:
            page.open_in_browser()
        while True:
            time.sleep(60)


def register(app: typer.Typer) -> None:
    """Add the command to the program."""
    help = Help(
        common=("kernel", "network", "weights", "layer", "port", "no_browser"),
        further=("padding", "stride", "then"),
        examples=(
            "view",
            "view photo.jpg -k green",
            "view photo.jpg --network resnet18 --weights model.safetensors",
        ),
        texts={"layer": "The layer that the page shows first. Default: the first of a network."},
    )
    declare(app, "view", view, commands.VIEW, help)
