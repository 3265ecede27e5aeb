"""All that the page may ask for. No field of it can name a file or an address."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.kernels.fields import read_array, read_fields
from rgbconv_cli.options import kinds
from rgbconv_cli.options.kinds import Kind
from rgbconv_cli.options.request import OPTIONS
from rgbconv_cli.options.settings import Settings, option, switch
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.spelling import spell, spell_as_place

# The options of `apply` that have a control on the page.
KERNEL_CONTROLS = (
    *("conv_transpose", "padding", "border", "output_padding", "stride", "dilation"),
    *("bias", "activation", "pool"),
)
IMAGE_CONTROLS = ("channel_order", "values")
DRAWING_CONTROLS = ("colormap", "range")
CONTROLS = (*KERNEL_CONTROLS, *IMAGE_CONTROLS, *DRAWING_CONTROLS)

MOST_EDITED_WEIGHTS = 4_000  # The shown command spells out every one of them.
MOST_EDITED_CELLS = 4_000  # Of an input matrix, for the same reason.
_EXAMPLE_STACK = """\
Conv2d(3, 8, 5, padding=2), ReLU(), MaxPool2d(2),
Conv2d(8, 16, 3, stride=2), ReLU(),
Flatten(), LazyLinear(10)"""
_LARGEST_BOX = 4_096  # No screen gives one picture more pixels along a side.

# Options of `apply` by name. Each value has the option's own type, and is not text to be parsed.
OptionValues = dict[str, Any]


class Area(NamedTuple):
    """A rectangle on the input, in its pixels."""

    top: float
    left: float
    bottom: float
    right: float


def _controls(value: Any) -> dict[str, str]:
    if not (isinstance(value, dict) and value.keys() <= set(CONTROLS)):
        raise ValueError
    return {name: kinds.TEXT.parse(value[name]).strip() for name in CONTROLS if name in value}


def _weights(value: object) -> Array:
    weights = read_array(value)
    if weights.ndim not in (2, 3, 4):
        raise ValueError
    fix = f"Put them in a file, and give it as in {spell('kernel', 'mine.json')}."
    limits.check("weights to edit", weights.size, MOST_EDITED_WEIGHTS, fix)
    return weights


def check_cell_count(count: int) -> None:
    """Refuse an input matrix that is too large to edit."""
    fix = "Save them as a .csv file, and drop that on the page."
    limits.check("numbers to edit", count, MOST_EDITED_CELLS, fix)


def _matrix(value: object) -> Array:
    """Read the cells of an input. Unlike a weight, a cell may be missing."""
    texts = np.array(value, dtype=object)
    if texts.ndim not in (2, 3) or not texts.size:
        raise ValueError
    check_cell_count(texts.size)
    numbers = [
        np.nan if str(text).lower() == "nan" else kinds.NUMBER.read(text, "the input")
        for text in texts.ravel()
    ]
    return np.reshape(numbers, texts.shape)


def _area(value: object) -> Area:
    return Area(*kinds.NUMBERS.parse(value))


def _box(value: object) -> Pair:
    height, width = kinds.PAIR.parse(value)
    return min(height, _LARGEST_BOX), min(width, _LARGEST_BOX)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PageState(Settings):
    """What the user has chosen and typed on the page, and which part of it is in view."""

    # These decide what is computed.
    photo: str = option(kinds.TEXT, "", "The key of a photo that the server holds.")
    matrix: Array | None = option(
        Kind(_matrix, "2-D or 3-D lists", {}), None, "The numbers of the typed input."
    )
    kernel: str | None = option(kinds.TEXT, None, "A kernel other than the command line's.")
    weights: Array | None = option(
        Kind(_weights, "2-D, 3-D or 4-D lists", {}), None, "The weights, once they are edited."
    )
    factor: float = option(kinds.NUMBER, 1.0, "Multiplies the edited weights.")
    controls: Mapping[str, str] | None = option(
        Kind(_controls, f"texts for {', '.join(CONTROLS)}", {}), None, "The text in each control."
    )
    flags_off: tuple[str, ...] = option(kinds.TEXTS, (), "Flags of the command line to leave out.")
    layer: str | None = option(kinds.TEXT, None, "The layer of a network that is shown.")

    # These decide what is shown of it.
    map: int | None = option(kinds.INDEX, None, "The filter or the map that is shown.")
    channel: int = option(kinds.INDEX, 0, "The channel of a filtered picture that im2col shows.")
    at: Pair | None = option(kinds.POSITION, None, "The output that is pointed at.")
    tab: Literal["result", "channels", "matrix", "shapes", "network"] = option(
        kinds.choice("result", "channels", "matrix", "shapes", "network"), "result", "The open tab."
    )
    filters: int = option(kinds.COUNT, 8, "The number of filters on the Shapes tab.")
    shows_stack: bool = switch("The Shapes tab shows the typed layers.")
    stack: str = option(kinds.TEXT, _EXAMPLE_STACK, "The layers that are typed on the Shapes tab.")
    stack_input: str = option(kinds.TEXT, "", "The size of their input.")
    area: Area | None = option(Kind(_area, "four numbers", {}), None, "The part that is zoomed to.")
    box: Pair = option(Kind(_box, "H,W", {}), (480, 480), "The screen pixels for each picture.")
    may_preview: bool = switch("A large result may be drawn from a sample of its values.")
    held: str = option(kinds.TEXT, "", "The id of the input's picture that the page already has.")

    def control_texts(self, *names: str) -> dict[str, str]:
        """Return the text of each named control that has been set."""
        return {name: text for name, text in (self.controls or {}).items() if name in names}

    def control_values(self, *names: str) -> OptionValues:
        """Read each named control that has been set, as its flag would be read."""
        return {
            name: OPTIONS[name].kind.read(text, spell_as_place(name))
            for name, text in self.control_texts(*names).items()
        }

    def input_key(self) -> object:
        """Return a value that is equal for two states if they have the same input."""
        if self.matrix is None:
            return self.photo
        return self.photo, self.matrix.shape, self.matrix.tobytes()

    def computation_key(self) -> object:
        """Return a value that is equal for two states if they compute the same maps."""
        weights = None if self.weights is None else self.weights.tolist()
        controls = self.control_texts(*KERNEL_CONTROLS, *IMAGE_CONTROLS)
        kernel = self.kernel, weights, self.factor
        return self.input_key(), kernel, controls, self.flags_off, self.layer


def read_state(document: object) -> PageState:
    """Check the JSON that the page has sent, and read it."""
    return PageState.from_values(read_fields(document, PageState.options()))
