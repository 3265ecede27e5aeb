"""The commands as functions. Their options have the names of the flags."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from rgbconv_cli.api.arguments import (
    ImageLike,
    KernelLike,
    ModuleLike,
    Path,
    as_source,
    as_sources,
    is_model,
    is_path,
    label_of,
    read_arguments,
)
from rgbconv_cli.api.front import api_function
from rgbconv_cli.api.kernel import Kernel, kernel_of
from rgbconv_cli.commands.apply.command import ApplyCommand, plan_apply
from rgbconv_cli.commands.apply.result import Result
from rgbconv_cli.commands.compare import Comparison, run_compare
from rgbconv_cli.commands.compare_models import ModelComparison, compare_models
from rgbconv_cli.commands.explain.command import run_explain
from rgbconv_cli.commands.explain.records import Explanation, WorkedSolution
from rgbconv_cli.commands.shapes import Shapes, run_shapes
from rgbconv_cli.commands.stats import Stats, StatsCommand
from rgbconv_cli.diagnosis.answer import Diagnosis
from rgbconv_cli.diagnosis.diagnose import diagnose as find_causes
from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.errors import InputError, UsageError, located
from rgbconv_cli.images.prepare import resize_and_crop, to_tensor
from rgbconv_cli.images.read import head_start
from rgbconv_cli.images.read.frames import open_frames
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.loading import load_networks, only_recipe
from rgbconv_cli.options import commands, kinds
from rgbconv_cli.options.image import ChannelOrder
from rgbconv_cli.parallel.cores import usable_cores
from rgbconv_cli.parallel.threads import one_blas_thread
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import check_limits
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.layers import ALL_LAYERS
from rgbconv_cli.reading import read_for
from rgbconv_cli.results.kinds import layer_result
from rgbconv_cli.spelling import spell

Names = list[str] | tuple[str, ...]


@api_function
def load_image(path: ImageLike, channel_order: ChannelOrder = "rgb", **options: Any) -> Floats:
    """Read an image as float32 channels × height × width. By default it is upright and in 0..1."""
    source = as_source(path, "path")
    request, _ = read_arguments({**options, "channel_order": channel_order}, commands.IMAGE)
    preparation = request.preparation
    picture = read_for(source, request.reading)
    if picture.starts_with_rgb and preparation.is_for_rgb:
        picture = picture.only_rgb()
    _warn(picture.notes)
    with located(source.name):
        shape = preparation.tensor_shape(picture.shape, None)
        limits.check_framing(preparation.resized(picture.shape[1:]), shape)
        return to_tensor(resize_and_crop(picture, preparation), preparation, shape[0]).compute(
            usable_cores()
        )


@api_function
def load_kernel(name: KernelLike) -> Kernel:
    """Read a kernel file or a built-in kernel."""
    if name is None:
        raise UsageError("name: found None, expected a kernel's name or path")
    return kernel_of(only_recipe(read_arguments({"kernel": name}, ["kernel"])[0]))


@api_function
def load_network(name: "Path | ModuleLike", weights: Path | None = None) -> Network:
    """Read a network once, to pass as `network=` for any number of images."""
    if not (is_path(name) or is_model(name)):
        raise UsageError(f"name: found {type(name).__name__}, expected a network's name or path")
    request, _ = read_arguments({"network": name, "weights": weights}, commands.NETWORK)
    return load_networks(request)[0]


@overload
def feature_maps(
    path: ImageLike, kernel: None = None, *, layer: Names | Literal["all"], **options: Any
) -> dict[str, Array]: ...
@overload
def feature_maps(
    path: ImageLike, kernel: "KernelLike | None" = None, *, layer: str | None = None, **options: Any
) -> Array: ...
@api_function
def feature_maps(
    path: ImageLike,
    kernel: "KernelLike | None" = None,
    *,
    layer: Names | str | None = None,
    **options: Any,
) -> Array | dict[str, Array]:
    """Return as an array what `rgbconv apply --format npy` would write.

    With a list of layers, or "all", it is a dict of arrays by name, all from one pass.
    """
    source = as_source(path, "path")
    allowed = (*commands.KERNEL, *commands.IMAGE, *commands.NETWORK, *commands.TYPE)
    loads_a_model = options.get("network") is not None
    with head_start.decoding_meanwhile(source.path if loads_a_model else None):
        arguments = {**options, "kernel": kernel, "layer": layer}
        request, loaded = read_arguments(arguments, allowed, source)
        output = replace(request.output, format="npy")
        output.check_rounding()
        recipe = only_recipe(request, loaded)
        with located(source.name):
            frames = open_frames(source, request.reading)
    per_frame: dict[str, list[Floats]] = {name: [] for name in recipe.shown}
    notes = dict.fromkeys(recipe.notes)
    with located(source.name), frames:
        for picture in frames.each(partial(check_limits, recipe)):
            run = Run(recipe, picture, usable_cores())
            notes |= dict.fromkeys(run.original.notes)
            for step, maps in run.results():
                result = layer_result(run, step, maps, output)
                per_frame[step.name].append(result.as_stored_array())
                notes |= dict.fromkeys(result.notes())
        results = {name: _stacked(arrays) for name, arrays in per_frame.items()}
    _warn(notes)
    if layer is None or (isinstance(layer, str) and layer != ALL_LAYERS):
        return results[recipe.shown[-1]]
    if ALL_LAYERS in recipe.asked:
        return results
    return {name: results[recipe.network.layer(name).name] for name in recipe.asked}


def _stacked(frames: list[Floats]) -> Floats:
    if len({frame.shape for frame in frames}) > 1:
        raise InputError("its frames differ in size", f"Take one with {spell('frame', 0)}.")
    return np.stack(frames) if len(frames) > 1 else frames[0]


def _warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=4)  # The caller of the API function gets the warning.


@api_function
def apply(
    inputs: "ImageLike | Iterable[ImageLike]",
    kernel: "KernelLike | Sequence[KernelLike] | None" = None,
    **options: Any,
) -> list[Result]:
    """Do what `rgbconv apply` does, without printing: one result per input and kernel.

    Bad options, kernels and networks raise. A bad input is a result whose status is "error".
    """
    sources = as_sources(inputs, "inputs")
    arguments = read_arguments({**options, "kernel": kernel}, commands.APPLY, *sources[:1])
    command = plan_apply(sources, *arguments)
    return _records_in_order(command)


@api_function
def stats(
    inputs: "ImageLike | Iterable[ImageLike]",
    kernel: "KernelLike | Sequence[KernelLike] | None" = None,
    **options: Any,
) -> list[Stats]:
    """Measure images or their feature maps.

    There is a record for each input and kernel. Then follows one for each kernel, whose `input`
    is None, for all the inputs together.
    """
    sources = as_sources(inputs, "inputs")
    arguments = read_arguments({**options, "kernel": kernel}, commands.STATS, *sources[:1])
    command = StatsCommand(sources, *arguments)
    return [*_records_in_order(command), *(total.record() for total in command.totals)]


def _records_in_order(command: ApplyCommand | StatsCommand) -> list[Any]:
    """Run a command, and return its records in the order of the inputs."""
    with one_blas_thread():
        by_input: list[list[Any]] = list(command.results(isolated=False))
    records = [record for of_input in by_input for record in of_input]
    if isinstance(command, ApplyCommand):
        records = [line for record in records for line in record.lines()]
    positions = {source.name: index for index, source in enumerate(command.workload.sources)}
    records.sort(key=lambda record: positions.get(record.input, -1))
    notes = tuple(note for recipe in command.recipes for note in recipe.notes)
    if not notes:
        return records
    return [replace(record, notes=tuple(dict.fromkeys(notes + record.notes))) for record in records]


@overload
def shapes(
    kernel: "KernelLike | None" = None, *, filters: int | None = None, **options: Any
) -> Shapes: ...
@overload
def shapes(
    kernel: "KernelLike | None" = None, *, filters: Sequence[int], **options: Any
) -> list[Shapes]: ...
@api_function
def shapes(
    kernel: "KernelLike | None" = None,
    *,
    filters: int | Sequence[int] | None = None,
    **options: Any,
) -> Shapes | list[Shapes]:
    """Work out shapes, parameters and multiply-adds. A list of `filters` gives a list of records.

    `input` is a size, such as (224, 224), or an image. The first argument may also be a model.
    """
    image, given = None, options.get("input")
    is_listed = isinstance(given, tuple | list) or (
        isinstance(given, np.ndarray) and given.ndim == 1
    )
    sizes = kinds.items(given) if is_listed else [given]
    if all(isinstance(size, Real) for size in sizes):
        options["input"] = "x".join(map(str, sizes))
    elif given is not None and not is_path(given):
        image = as_source(options.pop("input"), "input")
    arguments = {**options, "kernel": kernel, "filters": filters}
    if is_model(kernel) and "network" not in options and not _is_conv2d(kernel):
        arguments |= {"kernel": None, "network": kernel}
    records = run_shapes(*read_arguments(arguments, commands.SHAPES, image), image)
    return records if len(records) > 1 or isinstance(filters, list | tuple | range) else records[0]


def _is_conv2d(model: object) -> bool:
    """Tell whether a model is a single `nn.Conv2d`, which is a kernel."""
    return type(model).__name__ == "Conv2d"


@overload
def explain(
    image: ImageLike, kernel: "KernelLike | None" = None, *, at: Literal["all"], **options: Any
) -> WorkedSolution: ...
@overload
def explain(
    image: ImageLike,
    kernel: "KernelLike | None" = None,
    *,
    at: Sequence[int] | None = None,
    **options: Any,
) -> Explanation: ...
@api_function
def explain(
    image: ImageLike, kernel: "KernelLike | None" = None, **options: Any
) -> Explanation | WorkedSolution:
    """Show the arithmetic of one output value, chosen with `at=(row, column)` and `filter=`.

    `at="all"` works out every value. With `format="md"` or `"tex"`, the result has a `text`.
    """
    source = as_source(image, "image")
    return run_explain(
        source, *read_arguments({**options, "kernel": kernel}, commands.EXPLAIN, source)
    )


@overload
def compare(
    image: ImageLike, kernel: "KernelLike | None" = None, *, against: None = None, **options: Any
) -> Comparison: ...
@overload
def compare(
    image: ImageLike, *, against: "Path | Network | ModuleLike", **options: Any
) -> ModelComparison: ...
@api_function
def compare(
    image: ImageLike,
    kernel: "KernelLike | None" = None,
    *,
    against: "Path | Network | ModuleLike | None" = None,
    **options: Any,
) -> Comparison | ModelComparison:
    """Run the image as RGB and as BGR. The picture of that is written only with `output=`.

    With `against=`, compare the model in `network=` with that one, layer by layer.
    """
    source = as_source(image, "image")
    against_model = against if is_model(against) else None
    against_name = against if against_model is None else label_of(against_model)
    arguments = {**options, "kernel": kernel, "against": against_name}
    request, loaded = read_arguments(arguments, commands.COMPARE, source)
    if against is not None:
        return compare_models(source, request, loaded, against_model)
    return run_compare(source, request, loaded, writes=bool(request.output.output))


@api_function
def diagnose(
    image: ImageLike,
    kernel: "KernelLike | None" = None,
    observed: "ImageLike | Mapping[str, ArrayLike] | None" = None,
    **options: Any,
) -> Diagnosis:
    """Find out why another program gets `observed`: its input tensor, or a layer's result.

    Several layers come as a dict by name.
    """
    source = as_source(image, "image")
    theirs = None
    if isinstance(observed, Mapping):
        theirs = Source("observed", observed)
    elif observed is not None:
        theirs = as_source(observed, "observed", "observed")
    arguments = {**options, "kernel": kernel, "observed": theirs and theirs.name}
    request, loaded = read_arguments(arguments, commands.DIAGNOSE, source)
    return find_causes(source, request, theirs, loaded)
