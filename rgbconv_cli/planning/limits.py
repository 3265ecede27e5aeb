"""The stated limits. Each is checked from a header or a plan, before memory is taken."""

from collections.abc import Sequence
from math import prod

from rgbconv_cli.errors import LimitError
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import INPUT, Conv, Layer
from rgbconv_cli.planning.plan import Plan, Step

IMAGE_PIXELS = 250_000_000
FRAMES = 100_000
FILM_PIXELS = 10_000_000_000  # In all frames of one input.
MAP_PIXELS = 300_000_000
MAPS = 16_384
WINDOW_SIDE = 4_096
LAYER_WEIGHTS = 250_000_000
RESULT_VALUES = 32_000_000_000  # Results are written in pieces, so this bounds only the disk.
HELD_VALUES = 1_000_000_000  # Arrays, and the maps that one layer hands to the next.
VECTOR_VALUES = 50_000_000  # A vector result, which is reported in full.
LAYER_MULT_ADDS = 20_000_000_000_000

DOCUMENT_BYTES = 64_000_000
DOCUMENT_VALUES = 5_000_000
DOCUMENT_DEPTH = 32
LAYERS = 2_000
NAME_DEPTH = 256  # Folders in a result's path.
DUMP_TEXT_BYTES = 256_000_000

GRAPH_NODES = 50_000
GRAPH_BATCH = 256
GRAPH_BYTES = 6_000_000_000  # Of working memory.
UNFOLDED_VALUES = 64_000_000  # What a graph may compute from its constants alone.
LOOP_SECONDS = 20


def check(what: str, amount: int, limit: int, fix: str = "") -> None:
    if amount > limit:
        raise LimitError(f"{what}: {amount:,} is over the limit of {limit:,}", fix)


def check_framing(resized: Shape, tensor_shape: Shape) -> None:
    pixels = max(prod(resized), prod(tensor_shape[1:]))
    check("pixels after resizing or cropping", pixels, IMAGE_PIXELS, "Use a smaller size.")


def check_plan(layers: Sequence[Layer], plan: Plan) -> None:
    smaller = "Use less padding, fewer filters or --resize."
    sizes = {INPUT: prod(plan.input_shape)}
    for layer, step in zip(layers, plan.steps, strict=True):
        shape, where = step.output_shape, f"layer {step.name}"
        sizes[step.name] = prod(shape)
        if len(shape) == 3 and step.content.kind != "array":
            check(f"maps of {where}", shape[0], MAPS, "Use fewer filters.")
            check(f"pixels in a map of {where}", prod(shape[1:]), MAP_PIXELS, smaller)
        check(f"values from {where}", prod(shape), RESULT_VALUES, smaller)
        check(f"weights of {where}", step.weights, LAYER_WEIGHTS, smaller)
        if not _is_plain_filter(layer, step):
            check(f"multiply-adds of {where}", step.mult_adds, LAYER_MULT_ADDS, smaller)
        if not layer.is_local:
            held = sum(sizes[source] for source in layer.sources)
            check(f"values into {where}", held, HELD_VALUES, smaller)
        if step.sweep and (layer.is_local or step.weight_shape):
            check(f"window of {where}", max(axis.kernel for axis in step.sweep), WINDOW_SIDE)
            padded = prod(axis.before + axis.length + axis.after for axis in step.sweep)
            check(f"padded pixels into {where}", padded, HELD_VALUES, smaller)


def _is_plain_filter(layer: Layer, step: Step) -> bool:
    """A wide blur of a photo goes through two passes or the FFT, which hardly mind its size."""
    if not (isinstance(layer, Conv) and layer.per_channel and step.sweep):
        return False
    is_dense = all(axis.stride == axis.dilation == 1 and axis.outputs >= 32 for axis in step.sweep)
    return is_dense and step.output_shape[0] <= 4
