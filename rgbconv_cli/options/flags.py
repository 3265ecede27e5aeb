"""Writing options as the flags that would give them."""

from collections.abc import Mapping

from rgbconv_cli.options import kinds
from rgbconv_cli.options.request import OPTIONS
from rgbconv_cli.spelling import flag


def as_arguments(given: Mapping[str, object]) -> list[str]:
    """Options as they would be typed.

    >>> as_arguments({"flip": True, "stride": (2, 1), "bias": 0})
    ['--flip', '--stride', '2,1', '--bias', '0']
    >>> as_arguments({"then": ["relu", "max:2"]})
    ['--then', 'relu', '--then', 'max:2']
    """
    arguments = []
    for name, value in given.items():
        parts = list(map(str, kinds.items(value, separators=None)))
        for text in parts if OPTIONS[name].repeats == "each" else [",".join(parts)]:
            arguments += [flag(name)] if value is True else [flag(name), text]
    return arguments
