"""The files that the page offers. All but the kernel are made by `apply` itself."""

import os
from dataclasses import replace

from rgbconv_cli.commands.apply.command import plan_apply
from rgbconv_cli.commands.kernels.saving import save_kernel
from rgbconv_cli.errors import UsageError
from rgbconv_cli.kernels.building import first_filters, normalized, scaled
from rgbconv_cli.kernels.chains import CHAIN_OPTIONS
from rgbconv_cli.options.image import Reading
from rgbconv_cli.options.kernel import ConvSpec
from rgbconv_cli.output.destination import safe_name
from rgbconv_cli.spelling import command_line
from rgbconv_cli.web.answers import shown_map
from rgbconv_cli.web.editor import kernel_in_force
from rgbconv_cli.web.options import flags_for, only, request_for
from rgbconv_cli.web.page_run import PageRun, ShownCommand
from rgbconv_cli.web.session import Session
from rgbconv_cli.web.state import OptionValues, PageState

# A kernel file has no key for these options.
_OPTIONS_WITHOUT_KEYS = (
    *("per_channel", "pool", "then", "layer"),
    *("alpha", "linear", "letterbox", "offset", "axes"),
    *Reading.options(),
)


def write_download(session: Session, state: PageState, kind: str, folder: str) -> str:
    """Write the kernel or a command's result into a folder, and return the file's path."""
    page_run = session.page_run(state)
    if kind == "kernel" and not session.network:
        return _write_kernel(session, page_run, state, folder)
    commands = page_run.commands(state, shown_map(session, page_run, state))
    if kind not in commands:
        raise UsageError("this result has no such download")
    return _run_command(session, commands[kind], folder)


def _run_command(session: Session, command: ShownCommand, folder: str) -> str:
    path = os.path.join(folder, command.file_name)
    request = request_for(command.values | {"output": path})
    apply_command = plan_apply([command.photo.source], request, session.network)
    for (result,) in apply_command.results(isolated=False):
        if result.error:
            raise UsageError(result.error)
    return path


def _write_kernel(session: Session, page_run: PageRun, state: PageState, folder: str) -> str:
    """Write a kernel file. Its description names the flags that the file cannot hold."""
    kernel = kernel_in_force(session, page_run, state)
    # Under its old name, the file would take the place of the kernel that the command names.
    name = f"{kernel.name}-copy" if state.weights is None else f"{kernel.name}-edited"
    needed = _options_beside_the_file(page_run)
    if needed.get("layer") == (page_run.run.layers[0].name,):  # That step is named after the file.
        needed["layer"] = (name,)
    description = kernel.description.partition("Use it with:")[0].strip()
    if flags := flags_for(needed, for_any_folder=page_run.photo.is_upload):
        description = f"{description} Use it with: {command_line(flags)}".lstrip()
    conv = _with_options_applied(kernel.conv, page_run, needed)
    path = os.path.join(folder, f"{safe_name(name)}.json")
    save_kernel(replace(kernel, name=name, conv=conv, description=description), path)
    return path


def _options_beside_the_file(page_run: PageRun) -> OptionValues:
    """Choose the options that must still be given, for the file to give the screen's maps."""
    values = page_run.values
    names = list(_OPTIONS_WITHOUT_KEYS)
    if page_run.recipe.preparation.channel_order != page_run.weights_order:
        names.append("channel_order")
    if values.get("letterbox"):  # That flag would replace the file's resizing.
        names.append("resize")
    if values.get("then"):  # These hold for the later kernels too, which the file's keys do not.
        names += CHAIN_OPTIONS
        if values.get("normalize"):
            names += ["normalize", "scale"]
    return only(values, *names)


def _with_options_applied(conv: ConvSpec, page_run: PageRun, left_out: OptionValues) -> ConvSpec:
    """Change the weights as the options do, except for the options that are left out."""
    choice = page_run.request.kernels
    if choice.filters:
        conv = first_filters(conv, *choice.filters)
    if "normalize" not in left_out:
        if choice.normalize:
            conv = normalized(conv)
        conv = scaled(conv, choice.scale)
    weights = conv.weights
    assert weights is not None
    if conv.flip:
        weights = weights[..., ::-1, ::-1]
    if conv.transpose:
        weights = weights.swapaxes(-1, -2)
    return replace(conv, weights=weights)
