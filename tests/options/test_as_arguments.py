"""Any option's value, written as flags, reads back as the same value."""

from dataclasses import asdict, is_dataclass

import numpy as np
import pytest

from rgbconv_cli.errors import UsageError
from rgbconv_cli.options import kinds
from rgbconv_cli.options.flags import as_arguments
from rgbconv_cli.options.request import OPTIONS, read_request
from rgbconv_cli.planning.geometry import Sides
from rgbconv_cli.planning.layers import Activation
from rgbconv_cli.spelling import flag

# Each option is tried with those of these texts that it accepts, and with its own choices.
TEXTS = (
    "none true false 0 1 3 3,3 2,5 1,1,1,1 1,2,1,2 0,0,1,1 3,7,10-12 1/3 -1/7,1e-12,3e20 "
    "0.485,0.456,0.406 64x48 64x64 64x48:114 8x8:0.5,1/3,255 2% -1:1/3 clip:0:6 clip:-1/3:255 "
    "leaky_relu:0.123456789012 max:2 avg:3:2 max:2,3:1,2 magnitude My.File,1.0"
).split()


def value_of(request, name):
    (group,) = (group for group in request if name in getattr(group, "given", ()))
    return getattr(group, name)


def comparable(value):
    """Layers have no == of their own."""
    if is_dataclass(value):
        return type(value), asdict(value)
    if isinstance(value, tuple):
        return type(value), [comparable(item) for item in value]
    return value


def accepted_values(name):
    for text in [*TEXTS, *OPTIONS[name].kind.choices]:
        try:
            yield value_of(read_request({name: text}), name)
        except UsageError:
            continue


def read_back(name, arguments):
    if OPTIONS[name].kind is kinds.SWITCH:
        assert arguments in ([], [flag(name)])
        return bool(arguments)
    assert set(arguments[::2]) == {flag(name)}
    texts = arguments[1::2]
    if OPTIONS[name].repeats != "each":
        (texts,) = texts
    return value_of(read_request({name: texts}), name)


@pytest.mark.parametrize("name", OPTIONS)
def test_a_value_reads_back(name):
    values = list(accepted_values(name))
    assert values
    for value in values:
        assert comparable(read_back(name, as_arguments({name: value}))) == comparable(value)


def test_a_repeated_option_reads_back():
    steps = read_request({"then": ["sobel_x", "clip:0:6", "max:3:2", "magnitude"]}).kernels.then
    arguments = as_arguments({"then": steps})
    assert " ".join(arguments) == "--then sobel_x --then clip:0:6 --then max:3:2 --then magnitude"


@pytest.mark.parametrize(
    ("values", "line"),
    [
        ({"padding": Sides(1, 1, 1, 1), "stride": (2, 2)}, "--padding 1 --stride 2"),
        ({"letterbox": kinds.Letterbox((8, 6), (114.0,))}, "--letterbox 8x6:114"),
        ({"activation": Activation("clip", (0, 255))}, "--activation clip"),
        ({"mean": np.array([0.5, 1.0]), "scale": "1/8"}, "--mean 0.5,1 --scale 1/8"),
        ({"offset": None, "network": None, "maps": (), "flip": False}, ""),
    ],
)
def test_flags_are_written_as_people_type_them(values, line):
    assert " ".join(as_arguments(values)) == line
