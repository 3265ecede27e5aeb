"""From an ONNX file to a network."""

from dataclasses import replace

from rgbconv_cli.errors import LimitError, RgbconvError, UsageError
from rgbconv_cli.kernels import library
from rgbconv_cli.networks.onnx.runner import OnnxRunner
from rgbconv_cli.networks.onnx.runtime import Graph
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import INPUT

_TRIAL_SIDES = (224, 256, 32, 28)  # For a graph that leaves its size free.


def read_onnx(path: str) -> Network:
    from importlib.util import find_spec

    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise UsageError(
            "reading ONNX needs the onnx extra", "Add it with: pip install onnx onnxruntime"
        )
    from rgbconv_cli.networks.onnx.file import read_graph

    try:
        return _network(path, *read_graph(path))
    except (RgbconvError, MemoryError):
        raise
    except Exception as error:  # Protobuf and onnx have many kinds for a damaged file.
        raise UsageError(f"not a valid ONNX model: {error}", "Export it again.") from None


def _network(path: str, graph: Graph, files: list[str]) -> Network:
    from rgbconv_cli.networks.onnx.layers import Layers

    channels, height, width = (
        graph.input_axes.shape(graph.declared) if graph.input_axes.order else (0, 0, 0)
    )
    limits.check("values of its input", channels * height * width, limits.HELD_VALUES)
    images = [(channels or 3, height or side, width or side) for side in _TRIAL_SIDES]
    if not graph.input_axes.order:
        images = [(1, 1, graph.declared[1] or 1)]
    elif not channels:
        images += [(1, *image[1:]) for image in images]
    layers = Layers(graph, *_trial(graph, list(dict.fromkeys(images))))
    outputs = {
        value.name: layers.of_value.get(value.name, INPUT) for value in graph.model.graph.output
    }
    outputs = {name: layer for name, layer in outputs.items() if layer != INPUT}
    if not outputs:
        raise UsageError("its output does not come from any layer that reads the image")
    is_whole = graph.input_type.kind in "iu"  # Values of 0..1 would be rounded to black and white.
    how = {
        "gray": "luma" if channels == 1 else None,
        "values": "byte" if is_whole else None,
        "mean": (128.0,) if graph.input_type == "int8" else None,
    }
    stated = Preparation.from_values({name: value for name, value in how.items() if value})
    # The graph fixes the size, but does not state how an image gets there.
    size = (height, width) if height and width else height or width
    return Network(
        name=library.stem(path),
        layers=tuple(layers.by_name.values()),
        label=path,
        preparation=replace(stated, resize=size or None),
        files=tuple(files),
        runner=OnnxRunner(graph),
        input_channels=channels or None,
        aliases=layers.aliases,
        outputs=tuple(dict.fromkeys(outputs.values())),
    )


def _trial(graph: Graph, images: list[Shape]) -> tuple[Shape, dict[str, Shape]]:
    """The shapes for some image, which show what kind of result each layer gives."""
    from rgbconv_cli.networks.onnx.layers import obstacles, used_outputs, varying_nodes

    blocked = obstacles(graph)
    values = [
        value for _, value in used_outputs(graph, varying_nodes(graph)) if value not in blocked
    ]
    for image in images:
        try:
            return image, graph.shapes(image, values)
        except LimitError:
            raise
        except UsageError:
            continue
    # The layers before the fault may still be of use. The others will meet it again.
    return images[0], graph.shapes(images[0], (), may_run=False)
