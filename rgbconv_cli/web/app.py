"""The addresses that the page calls, and what answers each of them."""

import asyncio
import json
import mimetypes
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from tempfile import TemporaryDirectory
from typing import Any

from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from rgbconv_cli.errors import RgbconvError, UsageError
from rgbconv_cli.web import answers
from rgbconv_cli.web.downloads import write_download
from rgbconv_cli.web.guard import Guard
from rgbconv_cli.web.kernels import read_pasted_matrix
from rgbconv_cli.web.matrix import read_typed_input
from rgbconv_cli.web.session import Session
from rgbconv_cli.web.state import PageState, read_state
from rgbconv_cli.words import printable

_MOST_UPLOAD_BYTES = 500_000_000
_MOST_STATE_BYTES = 1_000_000
_PAGE_FOLDER = os.path.join(os.path.dirname(__file__), "page")


def make_app(session: Session, token: str, folder: str) -> ASGIApp:
    """Make the web application. It writes each download in `folder` until that has been sent."""
    # One job runs at a time. Each uses all cores already,
    # and the engine keeps its working memory by thread.
    worker = ThreadPoolExecutor(1)

    async def work(job: Callable[..., Any], *arguments: object) -> Any:
        return await asyncio.wrap_future(worker.submit(job, *arguments))

    async def start(_: Request) -> Response:
        limits = {"most_upload_bytes": _MOST_UPLOAD_BYTES}
        return _AsciiJsonResponse(await work(answers.start, session) | limits)

    async def everything(request: Request) -> Response:
        return _AsciiJsonResponse(
            await work(answers.everything, session, await _read_request_state(request))
        )

    async def point(request: Request) -> Response:
        return _AsciiJsonResponse(
            await work(answers.point, session, await _read_request_state(request))
        )

    async def paste(request: Request) -> Response:
        text = (await request.body()).decode(errors="replace")
        return _AsciiJsonResponse(await work(read_pasted_matrix, text))

    async def matrix(request: Request) -> Response:
        text = (await request.body()).decode(errors="replace")
        return _AsciiJsonResponse(await work(read_typed_input, text))

    async def upload(request: Request) -> Response:
        name = request.query_params.get("name", "")
        return _AsciiJsonResponse(await work(session.photos.upload, name, await request.body()))

    async def download(request: Request) -> Response:
        state = await _read_request_state(request)
        kind = request.path_params["kind"]
        subfolder = TemporaryDirectory(dir=folder)
        path = await work(write_download, session, state, kind, subfolder.name)
        name = os.path.basename(path)
        return FileResponse(path, filename=name, background=BackgroundTask(subfolder.cleanup))

    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise.
    routes = [
        Route("/start", start),
        Route("/everything", everything, methods=["POST"]),
        Route("/point", point, methods=["POST"]),
        Route("/paste", paste, methods=["POST"]),
        Route("/matrix", matrix, methods=["POST"]),
        Route("/upload", upload, methods=["POST"], max_body_size=_MOST_UPLOAD_BYTES),
        Route("/download/{kind}", download, methods=["POST"]),
        Mount("/", StaticFiles(directory=_PAGE_FOLDER, html=True)),
    ]
    app = Starlette(
        routes=[Mount(f"/{token}", routes=routes)],
        exception_handlers=dict.fromkeys([RgbconvError, MemoryError, ClientDisconnect], _refusal),
        max_body_size=_MOST_STATE_BYTES,
    )
    return Guard(app, token)


class _AsciiJsonResponse(JSONResponse):
    def render(self, content: Any) -> bytes:
        """Write the JSON in ASCII, because a file's name may hold bytes that are not UTF-8."""
        return json.dumps(content, allow_nan=False).encode()


async def _read_request_state(request: Request) -> PageState:
    try:
        document = await request.json()
    except (ValueError, RecursionError):
        raise UsageError("the request is not JSON") from None
    return read_state(document)


def _refusal(_: Request, error: Exception) -> Response:
    """Send an error as words that the page can show."""
    if not isinstance(error, RgbconvError):
        is_memory = isinstance(error, MemoryError)
        error = UsageError("out of memory" if is_memory else "the request was cut off")
    words = {"problem": printable(error.problem), "fix": error.fix}
    return _AsciiJsonResponse(words, HTTPStatus.UNPROCESSABLE_ENTITY)
