"""Layers that are typed on the Shapes tab, as `shapes --network` takes them."""

from rgbconv_cli.commands.shapes import MisfitError, run_shapes, typed_shape
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.networks.text.network import read_typed_network
from rgbconv_cli.spelling import command_line
from rgbconv_cli.web.encoding import Json
from rgbconv_cli.web.options import flags_for, request_for
from rgbconv_cli.web.shapes import describe_shapes
from rgbconv_cli.web.state import OptionValues
from rgbconv_cli.words import printable


def describe_stack(text: str, size: str) -> Json:
    """Plan typed layers. A mistake is part of the answer, after the layers that lead up to it."""
    answer: Json = {"text": text, "size": size, "shapes": None, "notes": [], "error": None}
    try:
        # Only this reader is used, so the text can never name a file or code.
        network = read_typed_network(text).network
        answer["notes"] = network.notes
        values = _size_options(size, network.channels) | {"network": text}
        answer["command"] = command_line(["rgbconv", "shapes", *flags_for(values)])
        (record,) = run_shapes(request_for(values), network)
        answer["shapes"] = describe_shapes(record)
    except RgbconvError as error:
        answer["error"] = {"problem": printable(error.problem), "fix": error.fix}
        if isinstance(error, MisfitError) and error.before:
            answer["shapes"] = describe_shapes(error.before)
    return answer


def _size_options(size: str, expected_channels: int | None) -> OptionValues:
    """Read a typed size. The command would also take the name of an image, but the page may not."""
    if not size:
        return {}
    channels, height, width = typed_shape(size, None, expected_channels or 3)
    return {"input": f"{height}x{width}", "channels": channels}
