"""The files that the page offers. The picture and the array are made by `apply` itself."""

import os
from dataclasses import replace

from rgbconv_cli.commands.apply.command import ApplyCommand
from rgbconv_cli.commands.kernel_saving import save_kernel
from rgbconv_cli.errors import UsageError
from rgbconv_cli.kernels.building import first_filters, normalized, scaled
from rgbconv_cli.options.flags import as_arguments
from rgbconv_cli.options.kernel import KernelSpec
from rgbconv_cli.output.destination import safe_name
from rgbconv_cli.spelling import command_line
from rgbconv_cli.web.answers import shown_map
from rgbconv_cli.web.editor import kernel_in_force
from rgbconv_cli.web.scene import Scene
from rgbconv_cli.web.session import Session
from rgbconv_cli.web.state import State

# The flags that a kernel file has no key for.
_NO_KEYS = ("per_channel", "pool", "then", "linear", "letterbox", "offset", "axes")


def write_download(session: Session, state: State, kind: str, folder: str) -> str:
    """Returns the file's path in `folder`."""
    scene = session.scene(state)
    if kind == "kernel" and not session.network:
        kernel = _for_a_file(kernel_in_force(session, scene, state), scene)
        path = os.path.join(folder, f"{safe_name(kernel.name)}.json")
        save_kernel(kernel, path)
        return path
    if not (command := scene.commands(state, shown_map(session, scene, state)).get(kind)):
        raise UsageError("there is no such download")
    path = os.path.join(folder, command.output)
    request = session.request(command.flags | {"output": path})
    for results in ApplyCommand([scene.photo.source], request, session.network).results(
        isolated=False
    ):
        if error := results[0].error:
            raise UsageError(error)
    return path


def _for_a_file(kernel: KernelSpec, scene: Scene) -> KernelSpec:
    """Flags go into the weights where they can. The description names those that cannot."""
    chosen = scene.request.kernels
    conv = first_filters(kernel.conv, *chosen.filters) if chosen.filters else kernel.conv
    if chosen.normalize:
        conv = normalized(conv, keep_zero_sums=bool(chosen.then))
    conv = scaled(conv, chosen.scale)
    assert conv.weights is not None
    weights = conv.weights[..., ::-1, ::-1] if conv.flip else conv.weights
    conv = replace(conv, weights=weights.swapaxes(-1, -2) if conv.transpose else weights)
    description = kernel.description
    if flags := as_arguments({name: it for name in _NO_KEYS if (it := scene.flags.get(name))}):
        description = f"{description} Use it with: {command_line(flags)}".lstrip()
    return replace(kernel, conv=conv, description=description)
