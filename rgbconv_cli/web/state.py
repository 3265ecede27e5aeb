"""All that the page may ask for. No field of it can name a file or an address."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.kernels.fields import read_array, read_fields
from rgbconv_cli.options import kinds
from rgbconv_cli.options.kinds import Kind
from rgbconv_cli.options.settings import Settings, option, switch
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Pair

# The options of `apply` that have a control.
KERNEL_CONTROLS = ("padding", "border", "stride", "dilation", "bias", "activation", "pool")
IMAGE_CONTROLS = ("channel_order", "values")
DRAWING_CONTROLS = ("colormap", "range")
CONTROLS = (*KERNEL_CONTROLS, *IMAGE_CONTROLS, *DRAWING_CONTROLS)

MOST_EDITED = 4_000  # Weights. The command spells them all out.
_LARGEST_BOX = 4_096

Area = tuple[float, float, float, float]  # Top, left, bottom and right, in the input's pixels.


def _controls(value: Any) -> dict[str, str]:
    if not (isinstance(value, dict) and value.keys() <= set(CONTROLS)):
        raise ValueError
    return {name: kinds.TEXT.parse(value[name]).strip() for name in CONTROLS if name in value}


def _weights(value: object) -> Array:
    weights = read_array(value)
    if weights.ndim not in (2, 3, 4):
        raise ValueError
    limits.check("weights to edit", weights.size, MOST_EDITED, "Put them in a file for --kernel.")
    return weights


def _area(value: object) -> Area:
    top, left, bottom, right = kinds.NUMBERS.parse(value)
    return top, left, bottom, right


def _box(value: object) -> Pair:
    height, width = kinds.PAIR.parse(value)
    return min(height, _LARGEST_BOX), min(width, _LARGEST_BOX)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class State(Settings):
    photo: str = option(kinds.TEXT, "", "The key of a photo that the server holds.")
    kernel: str | None = option(kinds.TEXT, None, "A built-in or generated one, if not the first.")
    weights: Array | None = option(
        Kind(_weights, "2-D, 3-D or 4-D lists", {}), None, "The kernel's, once they are edited."
    )
    factor: float = option(kinds.NUMBER, 1.0, "Multiplies the edited weights.")
    controls: Mapping[str, str] | None = option(
        Kind(_controls, f"texts for {', '.join(CONTROLS)}", {}), None, "As they were typed."
    )
    layer: str | None = option(kinds.TEXT, None, "Of a network.")
    map: int | None = option(kinds.INDEX, None, "The filter or the map that is shown.")
    at: Pair | None = option(kinds.POSITION, None, "The output that is pointed at.")
    tab: Literal["result", "channels", "matrix", "shapes", "network"] = option(
        kinds.choice("result", "channels", "matrix", "shapes", "network"), "result", "The open one."
    )
    filters: int = option(kinds.COUNT, 8, "The slider of the shapes.")
    area: Area | None = option(Kind(_area, "four numbers", {}), None, "In view, if not all is.")
    may_preview: bool = switch("A large result may be drawn from a sample of its values.")
    held: str = option(kinds.TEXT, "", "The id of the input's picture that the page has.")
    box: Pair = option(Kind(_box, "H,W", {}), (480, 480), "Screen pixels for each picture.")

    def controlled(self, *names: str) -> dict[str, str]:
        """Those of the named controls that have been set."""
        return {name: text for name, text in (self.controls or {}).items() if name in names}


def read_state(document: object) -> State:
    return State.from_values(read_fields(document, State.options()))
