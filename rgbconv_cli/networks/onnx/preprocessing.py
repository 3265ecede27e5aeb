"""What an ONNX model itself says of its input: by its type and shape, and in its metadata."""

from dataclasses import replace
from typing import Any

from rgbconv_cli.networks.onnx.graph import Graph
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.pipeline.network import UnknownPreprocessing
from rgbconv_cli.planning.geometry import Shape

# The image metadata that ONNX defines, in lower case, and the options that each entry stands for.
_IMAGE_METADATA: dict[str, dict[str, dict[str, Any]]] = {
    "image.bitmappixelformat": {
        "rgb8": {"channel_order": "rgb"},
        "bgr8": {"channel_order": "bgr"},
        "gray8": {"gray": "luma"},
    },
    "image.colorspacegamma": {"srgb": {}, "linear": {"linear": True}},
    "image.nominalpixelrange": {
        "nominalrange_0_255": {"values": "byte"},
        "normalized_0_1": {"values": "unit"},
        "normalized_1_1": {"mean": (0.5,), "std": (0.5,)},
        "nominalrange_16_235": {"mean": (-16 / 219,), "std": (1 / 219,)},
    },
}


def declared_preparation(
    graph: Graph, image_shape: Shape
) -> tuple[Preparation, UnknownPreprocessing | None]:
    """Return the preparation that a graph declares, and any part that rgbconv cannot follow.

    `image_shape` is the declared channels × height × width, with 0 for a free size.
    """
    channels, height, width = image_shape
    options, unknown = _options_in_metadata(graph)
    if channels == 1:
        options["gray"] = "luma"
    is_scaled = options.keys() & {"values", "mean"}
    if graph.input_type.kind in "iu" and not is_scaled:
        options["values"] = "byte"  # Values of 0..1 would be rounded to black and white.
        if graph.input_type == "int8":
            options["mean"] = (128.0,)
    # The graph fixes the size, but not how an image gets there. So the size is not marked as given.
    size = (height, width) if height and width else max(height, width)
    return replace(Preparation.from_values(options), resize=size or None), unknown


def _options_in_metadata(graph: Graph) -> tuple[dict[str, Any], UnknownPreprocessing | None]:
    options: dict[str, Any] = {}
    if not _metadata_is_about_the_input(graph):
        return options, None
    for entry in graph.model.metadata_props:
        meanings = _IMAGE_METADATA.get(entry.key.lower())
        if meanings is None:
            continue
        if entry.value.lower() not in meanings:
            reason = f"rgbconv cannot follow the model's {entry.key} of {entry.value}"
            return {}, UnknownPreprocessing(reason, needs_size=False)
        options |= meanings[entry.value.lower()]
    return options, None


def _metadata_is_about_the_input(graph: Graph) -> bool:
    """The metadata describes the tensors that are marked as images, which may be only outputs."""
    (image,) = graph.model.graph.input
    marks_an_output = any(value.type.denotation == "IMAGE" for value in graph.model.graph.output)
    return image.type.denotation == "IMAGE" or not marks_an_output
