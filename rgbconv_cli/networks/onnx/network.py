"""From an ONNX file to a network."""

from rgbconv_cli.errors import LimitError, RgbconvError, UsageError
from rgbconv_cli.kernels import library
from rgbconv_cli.networks.onnx.external_data import DataFiles, Download
from rgbconv_cli.networks.onnx.file import read_graph
from rgbconv_cli.networks.onnx.graph import FREE_SIZE, Graph
from rgbconv_cli.networks.onnx.layers import LayerBuilder, values_to_measure
from rgbconv_cli.networks.onnx.preprocessing import declared_preparation
from rgbconv_cli.networks.onnx.runner import OnnxRunner
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import INPUT

# A graph that leaves its size free is tried on these usual ones: ImageNet's, CIFAR's and MNIST's.
_TRIAL_SIDES = (224, 256, 32, 28)


def read_onnx(path: str, download: Download | None = None) -> Network:
    """Read an ONNX model. `download` fetches those of its data files that are missing."""
    data_files = DataFiles(path, download)
    try:
        graph = read_graph(path, data_files)
        return _network_of(graph, path, data_files.paths)
    except (RgbconvError, MemoryError):
        raise
    except Exception as error:  # Protobuf and ONNX raise many kinds of error for a damaged file.
        raise UsageError(f"not a valid ONNX model: {error}", "Export it again.") from None


def _network_of(graph: Graph, path: str, data_paths: list[str]) -> Network:
    image_shape: Shape = (FREE_SIZE, FREE_SIZE, FREE_SIZE)
    if graph.input_axes.order:
        image_shape = graph.input_axes.shape(graph.declared_shape)
    channels, height, width = image_shape
    limits.check("values of its input", channels * height * width, limits.HELD_VALUES)

    builder = _build_layers(graph, _trial_shapes(graph, image_shape))
    outputs = [builder.layer_of_value.get(value.name, INPUT) for value in graph.model.graph.output]
    outputs = [name for name in dict.fromkeys(outputs) if name != INPUT]
    if not outputs:
        raise UsageError("its output does not come from any layer that reads the image")
    preparation, unknown_preprocessing = declared_preparation(graph, image_shape)
    return Network(
        name=library.stem(path),
        layers=tuple(builder.layers),
        label=path,
        preparation=preparation,
        unknown_preprocessing=unknown_preprocessing,
        files=(path, *data_paths),
        runner=OnnxRunner(graph),
        input_channels=channels or None,
        aliases=builder.aliases,
        outputs=tuple(outputs),
    )


def _trial_shapes(graph: Graph, declared: Shape) -> list[Shape]:
    """List shapes of images that the graph may take, the likeliest first."""
    if not graph.input_axes.order:
        _, row_length = graph.declared_shape
        return [(1, 1, row_length or 1)]
    channels, height, width = declared
    shapes = [
        (trial_channels, height or side, width or side)
        for trial_channels in ([channels] if channels else [3, 1])
        for side in _TRIAL_SIDES
    ]
    return list(dict.fromkeys(shapes))


def _build_layers(graph: Graph, trial_shapes: list[Shape]) -> LayerBuilder:
    """Build the layers from the shapes for some image, which show what each layer gives."""
    values = values_to_measure(graph)
    for image_shape in trial_shapes:
        try:
            shapes = graph.shapes(image_shape, values)
        except LimitError:
            raise
        except UsageError:
            continue
        return LayerBuilder(graph, image_shape, shapes)
    # The layers before the fault may still be of use. The others will meet it again.
    return LayerBuilder(graph, trial_shapes[0], graph.shapes(trial_shapes[0], values=()))
