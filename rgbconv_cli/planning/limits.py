"""The stated limits. Each is checked from a header or a plan, before memory is taken."""

from collections.abc import Sequence
from math import prod

from rgbconv_cli.errors import InputError, LimitError
from rgbconv_cli.planning import geometry
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import INPUT, Conv, Layer
from rgbconv_cli.planning.plan import Plan, Step
from rgbconv_cli.spelling import spell

IMAGE_PIXELS = 250_000_000
FRAMES = 100_000
PIXELS_IN_ALL_FRAMES = 10_000_000_000  # In all frames of one input.
MAP_PIXELS = 300_000_000
MAPS = 16_384
WINDOW_SIDE = 4_096
LAYER_WEIGHTS = 250_000_000
RESULT_VALUES = 32_000_000_000  # Results are written in pieces, so this bounds only the disk.
HELD_VALUES = 1_000_000_000  # For arrays, and for the maps that one layer hands to the next.
VECTOR_VALUES = 50_000_000  # For a vector result, which is reported in full.
LAYER_MULT_ADDS = 20_000_000_000_000

DOCUMENT_BYTES = 64_000_000
DOCUMENT_VALUES = 5_000_000
DOCUMENT_DEPTH = 32
LAYERS = 2_000
NAME_DEPTH = 256  # The number of folders in a result's path.
DUMP_TEXT_BYTES = 256_000_000

GRAPH_NODES = 50_000
GRAPH_BATCH = 256
GRAPH_BYTES = 6_000_000_000  # The working memory of a model.
UNFOLDED_VALUES = 64_000_000  # What a graph may compute from its constants alone.
LOOP_SECONDS = 20


def check(what: str, amount: int, limit: int, fix: str = "") -> None:
    """Refuse an amount that is over its limit."""
    if amount > limit:
        raise LimitError(f"{what}: {amount:,} is over the limit of {limit:,}", fix)


def check_framing(resized: Shape, tensor_shape: Shape) -> None:
    """Refuse a resize or a crop that would make the image too large."""
    pixels = max(prod(resized), prod(tensor_shape[1:]))
    check("pixels after resizing or cropping", pixels, IMAGE_PIXELS, "Use a smaller size.")


def check_plan(layers: Sequence[Layer], plan: Plan) -> None:
    """Refuse a network that would need too much memory or time on its input."""
    fix = f"Use less padding or fewer filters, or a smaller image with {spell('resize', 1024)}."
    sizes = {INPUT: prod(plan.input_shape)}
    for layer, step in zip(layers, plan.steps, strict=True):
        shape = step.output_shape
        place = f"layer {step.name}"
        sizes[step.name] = prod(shape)
        if len(shape) == 3 and step.content.kind != "array":
            check(f"maps of {place}", shape[0], MAPS, "Use fewer filters.")
            check(f"pixels in a map of {place}", prod(shape[1:]), MAP_PIXELS, fix)
        check(f"values from {place}", prod(shape), RESULT_VALUES, fix)
        check(f"weights of {place}", step.weights, LAYER_WEIGHTS, fix)
        if not _is_picture_filter(layer, step):
            check(f"multiply-adds of {place}", step.mult_adds, LAYER_MULT_ADDS, fix)
        if not layer.is_local:
            held_values = sum(sizes[source] for source in layer.sources)
            check(f"values into {place}", held_values, HELD_VALUES, fix)
        if step.spread:
            check(f"window of {place}", max(axis.kernel for axis in step.spread), WINDOW_SIDE)
        if step.sweep and (layer.is_local or step.weight_shape):
            check(f"window of {place}", max(axis.kernel for axis in step.sweep), WINDOW_SIDE)
            padded_pixels = prod(axis.padded_length for axis in step.sweep)
            check(f"padded pixels into {place}", padded_pixels, HELD_VALUES, fix)


def _is_picture_filter(layer: Layer, step: Step) -> bool:
    """True for a 2-D kernel on a picture, whose time hardly grows with the kernel's size.

    A large one goes through two passes or the FFT, so its multiply-adds are never all done.
    """
    if not (isinstance(layer, Conv) and layer.per_channel and step.sweep):
        return False
    has_few_channels = step.output_shape[0] <= len("RGBA")
    return has_few_channels and all(
        axis.stride_in_phase == 1 and axis.outputs_in_phase >= geometry.LEAST_SIDE_FOR_LARGE_KERNELS
        for axis in step.sweep
    )


def check_image(shape: Shape, frames: int) -> None:
    """Refuse an empty or huge image, or too many frames of this shape."""
    _, height, width = shape
    if min(shape) < 1:
        raise InputError("the image has no pixels")
    if height * width > IMAGE_PIXELS:
        raise InputError(
            f"the image is {height:,}×{width:,}, "
            f"which is over the limit of {IMAGE_PIXELS:,} pixels",
            "Reduce it or cut it into tiles first.",
        )
    if frames * height * width > PIXELS_IN_ALL_FRAMES:
        raise InputError(
            f"{frames:,} frames of {height:,}×{width:,} are "
            f"over the limit of {PIXELS_IN_ALL_FRAMES:,} pixels",
            f"Split the file, or take an early one with {spell('frame', 0)}.",
        )
