"""The page of `rgbconv view`, from Python."""

import time
import weakref
from contextlib import ExitStack, suppress
from html import escape
from typing import Any, Self

from rgbconv_cli.api.arguments import ImageLike, KernelLike, as_source, read_arguments
from rgbconv_cli.api.front import api_function
from rgbconv_cli.images.read.sources import snapshot
from rgbconv_cli.options import commands

_SECONDS_BETWEEN_CHECKS = 0.2

# A page stays open until it is closed or Python ends, even if the caller drops its object.
_open_pages: set["Page"] = set()


class Page:
    """A page that is being served in the background, to this computer only."""

    def __init__(self, address: str, server: ExitStack) -> None:
        self.address = address
        self._stop = weakref.finalize(self, server.close)
        _open_pages.add(self)

    def close(self) -> None:
        """Stop serving the page."""
        self._stop()
        _open_pages.discard(self)

    def wait(self) -> None:
        """Serve the page until it is closed or Ctrl-C is pressed. A script ends with this."""
        with self, suppress(KeyboardInterrupt):
            while self._stop.alive:
                time.sleep(_SECONDS_BETWEEN_CHECKS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Page {self.address}>"

    def _repr_html_(self) -> str:
        return f'<a href="{escape(self.address)}" target="_blank">Open rgbconv view</a>'


@api_function
def view(
    image: "ImageLike | None" = None, kernel: "KernelLike | None" = None, **options: Any
) -> Page:
    """Open the page of `rgbconv view` in a browser, and return at once."""
    # The server takes long to import, and no other function needs it.
    from rgbconv_cli.web import answers
    from rgbconv_cli.web.server import serving
    from rgbconv_cli.web.session import Session

    # The caller may change an array while the page is open.
    source = None if image is None else snapshot(as_source(image, "image"))
    request, _ = read_arguments({**options, "kernel": kernel}, commands.VIEW, source)
    session = Session(source, request)
    answers.check_start(session)
    server = ExitStack()
    served = server.enter_context(serving(session, request.question.port))
    if not request.question.no_browser:
        served.open_in_browser()
    return Page(served.address, server)
