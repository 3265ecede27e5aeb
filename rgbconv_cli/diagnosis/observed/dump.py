"""What another program has saved, and what is known of it before it is read."""

from math import prod
from typing import NamedTuple

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.planning.geometry import Shape

DECIMAL_TEXT = "decimal text"
HOW_TO_SAVE = "Save it as .npy, as raw values in a .bin file, or as numbers in a text file."


class Dump(NamedTuple):
    """One way to read a dump."""

    arrays: dict[str, Array]  # By their names. An array that is saved alone has the name "".
    form: str  # How it was read, such as "raw int8".
    is_picture: bool = False

    @classmethod
    def of(cls, values: Array, form: str) -> "Dump":
        return cls({"": values}, form)

    @property
    def type_name(self) -> str:
        """The type of its values, or of those of its first array."""
        return next(iter(self.arrays.values())).dtype.name


class Expectation(NamedTuple):
    """What helps to read a file that does not describe itself."""

    shape: Shape | None = None  # Of the intended result.
    dtype: str | None = None  # The type that the user has stated.

    @property
    def value_count(self) -> int:
        """The number of intended values, or 0 if it is not known."""
        return prod(self.shape) if self.shape else 0
