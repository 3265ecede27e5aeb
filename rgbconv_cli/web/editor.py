"""The kernel and the settings that are in force, as the side of the page shows them."""

from dataclasses import replace

from rgbconv_cli.kernels.sources import read_kernel_of_size
from rgbconv_cli.options.kernel import ConvSpec, KernelSpec
from rgbconv_cli.planning.layers import Conv
from rgbconv_cli.spelling import command_line
from rgbconv_cli.web.encoding import Json, as_texts, number_grid, shortest_text
from rgbconv_cli.web.kernels import PASTED, with_channels_first
from rgbconv_cli.web.matrix import input_channel_names
from rgbconv_cli.web.options import flags_for, option_text
from rgbconv_cli.web.page_run import PageRun
from rgbconv_cli.web.session import Session
from rgbconv_cli.web.state import MOST_EDITED_WEIGHTS, PageState

# The side of the page has room for no more than this.
_LONGEST_EDITED_SIDE = 9
_MOST_SLICES = 16


def kernel_in_force(session: Session, page_run: PageRun, state: PageState) -> KernelSpec:
    """Return the kernel with its edits and the controls' settings, and with its channels first."""
    request = page_run.request
    if unedited := session.unedited_kernel(state):
        kernel = unedited.spec
        if "kernel_size" in request.conv.given:
            height, width = request.conv.kernel_size
            size = (width, height) if request.conv.transpose else (height, width)
            kernel = read_kernel_of_size(unedited.argument, size)
    else:
        name = PASTED if state.kernel == PASTED else "random"
        kernel = KernelSpec(name=name, conv=ConvSpec(weights=first_conv(page_run).weights))

    conv = with_channels_first(request.conv.overriding(kernel.conv))
    if conv.no_bias:
        conv = replace(conv, bias=None)
    if state.weights is not None:
        conv = replace(conv, weights=state.weights, scale=state.factor, layout=None)
        if len(conv.labels) != page_run.run.plan.steps[0].content.maps:
            conv = replace(conv, labels=())
        kernel = replace(kernel, description="")

    # A kernel states the order that its weights are written for, whichever way the image enters.
    preparation = request.preparation.overriding(kernel.preparation)
    preparation = replace(preparation, channel_order=page_run.weights_order)
    return replace(kernel, conv=conv, preparation=preparation)


def describe_kernel(kernel: KernelSpec, page_run: PageRun, state: PageState) -> Json:
    """Describe the weights for the editor, which shows the slices of one filter at a time."""
    weights = kernel.conv.weights
    assert weights is not None
    missing_axes = (1,) * (4 - weights.ndim)
    bank = weights.reshape(missing_axes + weights.shape)
    filter_number = min(state.map or 0, len(bank) - 1)
    slices = bank[filter_number][:_MOST_SLICES]
    picture = page_run.photo.picture
    names = input_channel_names(picture, bank.shape[1], kernel.preparation.channel_order)
    if weights.ndim == 2:
        is_plain_matrix = picture.is_matrix and picture.shape[0] == 1
        names = ("kernel",) if is_plain_matrix else ("each channel",)
    is_editable = weights.size <= MOST_EDITED_WEIGHTS
    longest_side = _LONGEST_EDITED_SIDE if is_editable else 0
    return {
        "description": kernel.description,
        "shape": weights.shape,
        "weights": as_texts(weights, shortest_text) if is_editable else None,
        "factor": shortest_text(kernel.conv.scale),
        "filter": filter_number,
        "slices": [
            {"name": name, **number_grid(plane, slices, longest_side)}
            for name, plane in zip(names, slices, strict=False)
        ],
        "maps": _map_names(kernel, page_run),
    }


def kernel_settings(page_run: PageRun, state: PageState) -> dict[str, str]:
    """Write what each control of a kernel shows: its own setting, or else the kernel's."""
    conv = first_conv(page_run)
    biases = tuple(conv.bias or (0,))
    if len(set(biases)) == 1:
        biases = biases[:1]
    settings = {
        "conv_transpose": option_text("conv_transpose", conv.is_transposed),
        "output_padding": option_text("output_padding", conv.output_padding),
        "padding": option_text("padding", conv.window.padding),
        "border": conv.border,
        "stride": option_text("stride", conv.window.stride),
        "dilation": option_text("dilation", conv.window.dilation),
        "bias": ",".join(map(shortest_text, biases)),
        "activation": option_text("activation", conv.activation),
        "pool": "",
    }
    # In a chain, these two have become steps of their own.
    return settings | state.control_texts("activation", "pool")


def describe_flags(session: Session, state: PageState) -> list[Json]:
    """List the command line's flags that have no control, so that none is in force unseen."""
    return [
        {
            "name": name,
            "text": command_line(flags_for({name: value})),
            "is_on": name not in state.flags_off,
        }
        for name, value in session.switchable_options(state).items()
    ]


def first_conv(page_run: PageRun) -> Conv:
    """Return the layer that the editor's kernel has become."""
    conv = page_run.run.layers[0]
    assert isinstance(conv, Conv)
    return conv


def _map_names(kernel: KernelSpec, page_run: PageRun) -> list[str]:
    """Name the maps to choose from: the kernel's, or a later step's if that has more."""
    contents = [page_run.run.plan.steps[0].content, page_run.step.content]
    with_maps = [content for content in contents if content.kind == "maps"]
    if not with_maps:
        return []
    content = max(with_maps, key=lambda content: content.maps)
    labels = kernel.conv.labels if len(kernel.conv.labels) == content.maps else content.labels
    if not labels:
        return [str(number) for number in range(content.maps)]
    return [f"{number} {label}" for number, label in enumerate(labels)]
