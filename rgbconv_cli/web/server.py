"""Serving the page on this computer, and opening it in a browser."""

import html
import os
import secrets
import socket
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import NamedTuple

import uvicorn

from rgbconv_cli.errors import UsageError
from rgbconv_cli.spelling import spell
from rgbconv_cli.web.app import make_app
from rgbconv_cli.web.session import Session

_HOST = "127.0.0.1"
_TOKEN_BYTES = 16
_SECONDS_TO_STOP = 0.5  # Ctrl-C does not wait longer than this for a computation.
_FORWARDING_PAGE = """<!doctype html>
<meta charset="utf-8">
<meta http-equiv="refresh" content="0; url={address}">
<title>rgbconv view</title>
<a href="{address}">Open rgbconv view</a>
"""


class ServedPage(NamedTuple):
    """A page that is being served."""

    address: str  # It holds the token.
    folder: str  # Only this user can read it, and it is removed at the end.

    def open_in_browser(self) -> None:
        """Open a private file that forwards the browser to the page.

        Every user of a computer can see a program's arguments, so the address must not be one.
        """
        path = Path(self.folder, "open.html").absolute()
        path.write_text(_FORWARDING_PAGE.format(address=html.escape(self.address)), "utf-8")
        # Some browsers do not return until they are closed.
        Thread(target=webbrowser.open, args=(path.as_uri(),), daemon=True).start()


@contextmanager
def serving(session: Session, port: int) -> Iterator[ServedPage]:
    """Serve the page while the block runs. Port 0 stands for any free port."""
    token = secrets.token_urlsafe(_TOKEN_BYTES)
    with (
        _listen(port) as listener,
        TemporaryDirectory(prefix="rgbconv-", ignore_cleanup_errors=True) as folder,
    ):
        app = make_app(session, token, folder)
        server = uvicorn.Server(uvicorn.Config(app, lifespan="off", ws="none", log_level="error"))
        # On a thread of its own, the server leaves the signals to the main thread.
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            _, chosen_port = listener.getsockname()
            yield ServedPage(f"http://{_HOST}:{chosen_port}/{token}/", folder)
        finally:
            server.should_exit = True
            thread.join(_SECONDS_TO_STOP)


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        raise UsageError(
            f"{spell('port', port)}: {os.strerror(error.errno or 0)}",
            "Choose another, or leave it out for any free one.",
        ) from None
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
