"""Serving the page on this computer."""

import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from threading import Thread

import uvicorn

from rgbconv_cli.errors import UsageError
from rgbconv_cli.web.app import make_app
from rgbconv_cli.web.session import Session

_HOST = "127.0.0.1"


@contextmanager
def serving(session: Session, port: int) -> Iterator[str]:
    """Gives the page's address. Port 0 is any free one."""
    token = secrets.token_urlsafe(16)
    with (
        _listen(port) as listener,
        TemporaryDirectory(prefix="rgbconv-", ignore_cleanup_errors=True) as folder,
    ):
        app = make_app(session, token, folder)
        config = uvicorn.Config(app, lifespan="off", ws="none", log_level="error")
        server = uvicorn.Server(config)
        # On a thread of its own it leaves signals alone, and Ctrl-C waits for no computation.
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://{_HOST}:{listener.getsockname()[1]}/{token}/"
        finally:
            server.should_exit = True
            thread.join(0.5)


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        raise UsageError(
            f"--port {port}: {os.strerror(error.errno or 0)}",
            "Choose another, or leave it out for any free one.",
        ) from None
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
