"""The Python API."""

import os
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from rgbconv_cli.batch.batch import Batch
from rgbconv_cli.batch.job import Result
from rgbconv_cli.core.recipe import only_recipe
from rgbconv_cli.core.run import Run, load
from rgbconv_cli.engine.convolution import Convolution
from rgbconv_cli.engine.cores import usable_cores
from rgbconv_cli.engine.forward import applied_weights
from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.engine.prepare import frame, to_tensor
from rgbconv_cli.engine.tensor import Tensor
from rgbconv_cli.errors import RgbconvError, UsageError, located, suggest
from rgbconv_cli.images.read.formats import read_picture
from rgbconv_cli.model import limits
from rgbconv_cli.model.geometry import Border, Padding, Pair, Window
from rgbconv_cli.model.layers import ALL_LAYERS, Conv
from rgbconv_cli.model.words import dims
from rgbconv_cli.settings import kinds
from rgbconv_cli.settings.image import ChannelOrder, Preparation
from rgbconv_cli.settings.options import Options, pick, read_options

__all__ = ["Kernel", "Result", "apply", "conv2d", "feature_maps", "load_image", "load_kernel"]

Path = str | os.PathLike[str]
Sizes = int | Sequence[int] | str


class ImageOptions(TypedDict, total=False):
    values: Literal["unit", "byte", "raw"]
    mean: float | Sequence[float] | str
    std: float | Sequence[float] | str
    gray: Literal["mean", "luma", "none"]
    resize: Sizes
    resample: str
    crop: Sizes
    alpha: Literal["white", "black", "drop"]
    ignore_orientation: bool
    input_layout: Literal["chw", "hwc"]


class ModelOptions(ImageOptions, total=False):
    channel_order: ChannelOrder
    filters: int
    kernel_size: Sizes
    seed: int
    layout: Literal["chw", "hwc", "oihw", "hwio"]
    bias: float | Sequence[float]
    no_bias: bool
    flip: bool
    per_channel: bool
    activation: str
    pool: str
    padding: Sizes
    border: Border
    stride: Sizes
    dilation: Sizes
    groups: int
    network: Path
    weights: Path
    layer: str
    labels: Path


class ApplyOptions(ModelOptions, total=False):
    output: Path
    format: Literal["png", "jpg", "webp", "tiff", "npy"]
    depth: Literal[8, 16, "float"]
    colormap: str
    range: str | tuple[float, float]
    sheet: bool
    recursive: bool
    skip_existing: bool
    base: Path
    jobs: int
    scheduler: str


class Kernel(NamedTuple):
    """A kernel file, in the terms of `conv2d`. 2-D weights come as three groups of one filter."""

    name: str
    description: str
    weights: Floats
    bias: Floats | None
    labels: tuple[str, ...]
    stride: Pair
    padding: Padding
    dilation: Pair
    groups: int
    border: Border
    activation: str | None
    channel_order: ChannelOrder
    input: dict[str, object]  # Keyword arguments for `load_image`, the channel order among them.


def conv2d(
    x: ArrayLike,
    weights: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    border: Border = "zeros",
) -> Floats:
    """Cross-correlate channels × height × width with filters × channels × height × width.

    `x` may have any real type and any strides; it is neither copied nor scaled.

    >>> conv2d([[[1, 2, 3, 4]]], [[[[1, 10]]]], padding="same").tolist()
    [[[21.0, 32.0, 43.0, 4.0]]]
    """
    x = _real(x, "x", "channels × height × width", 3)
    weights = _real(weights, "weights", "filters × channels × height × width", 4)
    groups = kinds.COUNT.read(groups, "groups")
    biases = None if bias is None else _real(np.ravel(bias), "bias", "one per filter", 1)
    if biases is not None and len(biases) not in (1, len(weights)):
        raise UsageError(f"bias: found {len(biases)} numbers, expected 1 or {len(weights)}")
    if len(x) != weights.shape[1] * groups:
        raise UsageError(
            f"x is {dims(x.shape)}, but the weights are for {weights.shape[1] * groups} channels",
            "Channels come first: pass photo.transpose(2, 0, 1).",
        )
    window = Window(
        weights.shape[2:],
        kinds.PAIR.read(stride, "stride"),
        kinds.PAIR.read(dilation, "dilation"),
        kinds.PADDING.read(padding, "padding"),
    )
    try:
        effect = Conv(filters=len(weights), window=window, groups=groups).effect(x.shape)
    except RgbconvError as error:
        raise UsageError(error.problem, error.fix) from None
    assert effect.sweep
    limits.check("pixels in a map", effect.shape[1] * effect.shape[2], limits.MAP_PIXELS)
    return Convolution(
        Tensor(x),
        weights.astype(np.float32, copy=False),
        None if biases is None else np.broadcast_to(biases.astype(np.float32), len(weights)),
        effect.sweep,
        kinds.BORDER.read(border, "border"),
    ).compute(usable_cores())


def _real(given: ArrayLike, name: str, axes: str, rank: int) -> Array:
    array = np.asarray(given)
    if array.dtype.kind not in "buif" or array.ndim != rank or not array.size:
        raise UsageError(
            f"{name}: found {array.dtype} of shape {array.shape}, expected real numbers, {axes}"
        )
    return array


def load_image(
    path: Path, channel_order: ChannelOrder = "rgb", **options: Unpack[ImageOptions]
) -> Floats:
    """An image as float32 channels × height × width: upright and in 0..1, unless told otherwise."""
    read = _read({**options, "channel_order": channel_order}, ImageOptions)
    how = Preparation(**pick(read, Preparation._fields))
    with located(os.fspath(path)):
        picture = read_picture(os.fspath(path), read.get("input_layout"))
        shape = how.tensor_shape(picture.shape, None)
        limits.check_framing(how.resized(picture.shape[1:]), shape)
        return to_tensor(frame(picture, how), how, shape[0]).compute(usable_cores())


def load_kernel(name: Path) -> Kernel:
    """Read a kernel file or a built-in kernel."""
    recipe = only_recipe(read_options({"kernel": name}))
    conv, how = recipe.conv, recipe.preparation
    maps = conv.maps_from(conv.in_channels or 3)
    weights, bias = applied_weights(conv, maps)
    return Kernel(
        name=recipe.name,
        description=recipe.network.description,
        weights=weights.copy(),
        bias=None if bias is None else bias.copy(),
        labels=conv.labels,
        stride=conv.window.stride,
        padding=conv.window.padding,
        dilation=conv.window.dilation,
        groups=maps if conv.per_channel else conv.groups,
        border=conv.border,
        activation=conv.activation and str(conv.activation),
        channel_order=how.channel_order,
        input=how.changes(),
    )


def feature_maps(path: Path, kernel: Path | None = None, **options: Unpack[ModelOptions]) -> Floats:
    """What `rgbconv apply --format npy` would write, as an array."""
    recipe = only_recipe(_read({**options, "kernel": kernel}, ModelOptions))
    if recipe.layer_option == ALL_LAYERS:
        raise UsageError("feature_maps returns one layer", "Name it, or use apply().")
    picture = load(os.fspath(path), recipe)
    with located(os.fspath(path)):
        run = Run(recipe, picture, usable_cores())
    return run.result().compute(run.threads).reshape(run.plan.steps[-1].output_shape)


def apply(
    inputs: Path | Iterable[Path],
    kernel: Path | Sequence[Path] | None = None,
    **options: Unpack[ApplyOptions],
) -> list[Result]:
    """Do what `rgbconv apply` does, without printing: one result per input and kernel.

    Bad options, kernels and networks raise. A bad input is a result whose status is "error".
    """
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    batch = Batch(
        [os.fspath(path) for path in paths], _read({**options, "kernel": kernel}, ApplyOptions)
    )
    order = {source: index for index, source in enumerate(batch.sources)}
    results = [result for some in batch.results(isolated=False) for result in some]
    return sorted(results, key=lambda result: order.get(result.input, -1))


def _read(given: dict[str, object], allowed: type) -> Options:
    for name in given.keys() - allowed.__annotations__.keys() - {"kernel", "channel_order"}:
        raise UsageError(f"unknown option {name}", suggest(name, allowed.__annotations__))
    return read_options(given)
