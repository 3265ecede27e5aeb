"""`kernels convert` for typed layers: writing them as a network file."""

from rgbconv_cli.errors import UsageError
from rgbconv_cli.kernels import library
from rgbconv_cli.kernels.documents import format_document
from rgbconv_cli.networks.text.network import read_typed_network
from rgbconv_cli.options.request import Request
from rgbconv_cli.output.atomic import STDOUT, is_stream, writing
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.spelling import spell


def save_typed_network(text: str, path: str, request: Request) -> Network:
    """Write typed layers as JSON, or as YAML if the path ends so."""
    why = "with typed layers, which have no weights"
    for options in (request.kernels, request.conv, request.preparation):
        options.refuse(why)
    request.output.refuse(why, "format", "dtype", "round", "overflow")
    if not (path == STDOUT or is_stream(path) or path.lower().endswith(library.EXTENSIONS)):
        raise UsageError(f"{spell('output', path)}: a network file's name ends in .json or .yaml")
    network, document = read_typed_network(text)
    contents = format_document(document, as_yaml=path.lower().endswith((".yaml", ".yml")))
    with writing(path) as file:
        file.write(contents.encode())
    return network
