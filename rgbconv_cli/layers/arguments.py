"""How a family declares the calls of PyTorch and Keras that it reads.

Each call is a function with the library's own arguments, in its order and with its defaults.
It returns the entries of a network file. The annotation of an argument says how its value is read.
"""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from rgbconv_cli.options import kinds
from rgbconv_cli.planning.geometry import Pair

Entry = dict[str, Any]  # One item of a network file's `layers`. A key that is None is left out.
Calls = dict[str, Callable[..., list[Entry]]]  # By the name of the library's class.

# An argument that does not change the result of a trained model, such as `inplace`.
Ignored = Annotated[object, "ignored"]
# An argument that would change the result, and that rgbconv follows only at its default.
DefaultOnly = Annotated[object, "default only"]

Count = Annotated[int, kinds.COUNT]
OptionalCount = Annotated[int | None, kinds.COUNT]
Size = Annotated[Pair, kinds.PAIR]
OptionalSize = Annotated[Pair | None, kinds.PAIR]
Margin = Annotated[Pair, kinds.POSITION._replace(expected="N or (H, W), whole numbers from 0 up")]
Number = Annotated[float, kinds.NUMBER]
OptionalNumber = Annotated[float | None, kinds.NUMBER]
Switch = Annotated[bool, kinds.SWITCH]
KerasPadding = Annotated[str, kinds.choice("valid", "same")]


# Keras lets most layers be told this. Its other value would change what the axes mean.
DataFormat = Annotated[
    str | None,
    kinds.choice("channels_last")._replace(
        expected="channels_last, the only one that rgbconv follows"
    ),
]


def _entry_without_keys(layer_type: str) -> list[Entry]:
    return [{"type": layer_type}]


def without_arguments(layer_type: str) -> Callable[[], list[Entry]]:
    """Make the function for a call that has no arguments, and stands for a layer of this type."""
    return partial(_entry_without_keys, layer_type)
