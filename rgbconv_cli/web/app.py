"""The routes."""

import asyncio
import json
import mimetypes
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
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
from rgbconv_cli.web.kernels import pasted_weights
from rgbconv_cli.web.session import Session
from rgbconv_cli.web.state import State, read_state
from rgbconv_cli.words import printable

UPLOAD_BYTES = 500_000_000
STATE_BYTES = 1_000_000
_PAGE = os.path.join(os.path.dirname(__file__), "page")


def make_app(session: Session, token: str, folder: str) -> ASGIApp:
    """Downloads are written in `folder`."""
    # Each job uses all cores already, and the engine keeps its working memory by thread.
    worker = ThreadPoolExecutor(1)

    async def work(job: Callable[..., Any], *arguments: object) -> Any:
        return await asyncio.wrap_future(worker.submit(job, *arguments))

    async def start(_: Request) -> Response:
        return _Answer(await work(answers.start, session))

    async def everything(request: Request) -> Response:
        return _Answer(await work(answers.everything, session, await _state(request)))

    async def point(request: Request) -> Response:
        return _Answer(await work(answers.point, session, await _state(request)))

    async def paste(request: Request) -> Response:
        text = (await request.body()).decode(errors="replace")
        return _Answer(await work(pasted_weights, text))

    async def upload(request: Request) -> Response:
        name = request.query_params.get("name", "")
        return _Answer(await work(session.upload, name, await request.body()))

    async def download(request: Request) -> Response:
        state, own = await _state(request), TemporaryDirectory(dir=folder)
        path = await work(write_download, session, state, request.path_params["kind"], own.name)
        name = os.path.basename(path)
        return FileResponse(path, filename=name, background=BackgroundTask(own.cleanup))

    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise.
    routes = [
        Route("/start", start),
        Route("/everything", everything, methods=["POST"]),
        Route("/point", point, methods=["POST"]),
        Route("/paste", paste, methods=["POST"]),
        Route("/upload", upload, methods=["POST"], max_body_size=UPLOAD_BYTES),
        Route("/download/{kind}", download, methods=["POST"]),
        Mount("/", StaticFiles(directory=_PAGE, html=True)),
    ]
    app = Starlette(
        routes=[Mount(f"/{token}", routes=routes)],
        exception_handlers=dict.fromkeys([RgbconvError, MemoryError, ClientDisconnect], _refusal),
        max_body_size=STATE_BYTES,
    )
    return Guard(app, token)


class _Answer(JSONResponse):
    def render(self, content: Any) -> bytes:
        """In ASCII, since a file's name may hold bytes that are no UTF-8."""
        return json.dumps(content, allow_nan=False).encode()


async def _state(request: Request) -> State:
    try:
        document = await request.json()
    except (ValueError, RecursionError):
        raise UsageError("the request is not JSON") from None
    return read_state(document)


def _refusal(_: Request, error: Exception) -> Response:
    if not isinstance(error, RgbconvError):
        error = UsageError("out of memory" if isinstance(error, MemoryError) else "cut off")
    return _Answer({"problem": printable(error.problem), "fix": error.fix}, 422)
