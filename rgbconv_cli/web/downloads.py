"""The files that the page offers. The picture and the array are made by `apply` itself."""

import os
from dataclasses import replace

from rgbconv_cli.batch.apply import Batch
from rgbconv_cli.batch.products import safe
from rgbconv_cli.errors import UsageError
from rgbconv_cli.export.kernels import save_kernel
from rgbconv_cli.web.answers import shown_map
from rgbconv_cli.web.editor import kernel_in_force
from rgbconv_cli.web.session import Session
from rgbconv_cli.web.state import State


def write_download(session: Session, state: State, kind: str, folder: str) -> str:
    """Returns the file's path in `folder`."""
    scene = session.scene(state)
    if kind == "kernel" and not session.network:
        kernel, chosen = kernel_in_force(session, scene, state), scene.request.kernels
        conv = kernel.conv.first_filters(*chosen.filters) if chosen.filters else kernel.conv
        kernel = replace(kernel, conv=conv.rescaled(chosen.normalize, chosen.scale))
        path = os.path.join(folder, f"{safe(kernel.name)}.json")
        save_kernel(kernel, path)
        return path
    if not (command := scene.commands(state, shown_map(session, scene, state)).get(kind)):
        raise UsageError("there is no such download")
    path = os.path.join(folder, command.output)
    request = session.request(command.flags | {"output": path})
    for results in Batch([scene.photo.source], request, session.network).results(isolated=False):
        if error := results[0].error:
            raise UsageError(error)
    return path
