"""Diagnosing a kernel that runs as a transposed convolution.

The search for an ordinary kernel fits its weights to sampled windows, which needs each output to
meet every weight. So here, as for a network, each combination of suspects is run in full.
"""

from collections.abc import Callable
from contextlib import suppress

from rgbconv_cli.diagnosis.baseline import Baseline
from rgbconv_cli.diagnosis.network.deep_search import DeepSearch
from rgbconv_cli.diagnosis.search import Budget
from rgbconv_cli.diagnosis.suspects.catalogue import Stage, SuspectTable
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, UNSTATED, Suspect
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.errors import RgbconvError
from rgbconv_cli.planning.geometry import Sides
from rgbconv_cli.planning.layers import Conv
from rgbconv_cli.planning.spread import Spread

_FLIPPED = Suspect(
    changes={"flip": True},
    finding="it flips the kernel",
    fix="If it puts zeros between the inputs and then correlates, it must flip the weights first.",
)
_ROWS_AND_COLUMNS_SWAPPED = Suspect(
    changes={"transpose": True},
    finding="it swaps the kernel's rows and columns",
    fix="A transposed convolution does not transpose the kernel.",
)


class TransposedSearch(DeepSearch):
    """Tries the faults of a transposed convolution, besides those in the image's preprocessing."""

    def __init__(
        self, baseline: Baseline, dump: Array, budget: Budget, progress: Callable[[str], object]
    ) -> None:
        conv = baseline.conv({})
        is_swapped = baseline.stated.get("transpose")
        of_sums = SuspectTable.of(baseline, Stage.SUMS)
        further = {
            "flip": [AS_GIVEN] if conv.flip else [AS_GIVEN, _FLIPPED],
            "transposition": [AS_GIVEN] if is_swapped else [AS_GIVEN, _ROWS_AND_COLUMNS_SWAPPED],
            "padding": [AS_GIVEN, *_padding_suspects(baseline, conv)],
            "bias": of_sums["bias"],
            # A run gives floats, so it cannot imitate an integer type.
            "activation": [
                other for other in of_sums["activation"] if "dtype" not in other.changes
            ],
        }
        super().__init__(baseline, dump, budget, progress, SuspectTable(further))


def _padding_suspects(baseline: Baseline, conv: Conv) -> list[Suspect]:
    """Suspect that the output is cut at other places."""
    with suppress(RgbconvError):  # The weights do not suit the image as it is.
        spread = baseline.recipe({}).plan(baseline.picture.shape).steps[0].spread
        assert spread
        return _other_cuts(spread, conv)
    return []


def _other_cuts(spread: Spread, conv: Conv) -> list[Suspect]:
    rows, columns = spread
    sides = spread.sides
    added = rows.output_padding, columns.output_padding
    fix = (
        f"Cut off {','.join(map(str, sides))} (top, left, bottom, right), "
        f"with an output padding of {','.join(map(str, added))}."
    )
    suspects = []
    if conv.window.padding != "same":
        finding = "it cuts the output as Keras's padding 'same' does"
        changes = {"padding": "same", "output_padding": UNSTATED}
        suspects.append(Suspect(changes=changes, finding=finding, fix=fix))

    # PyTorch's usual way to enlarge by the stride: half a window is cut off at each end.
    half_height, half_width = ((axis.span - axis.stride + 1) // 2 for axis in spread)
    even_sides = Sides(half_height, half_width, half_height, half_width)
    if min(even_sides) >= 0 and even_sides != sides:
        rest = tuple((axis.span - axis.stride) % 2 for axis in spread)
        finding = "it cuts the same amount off both ends, as PyTorch does"
        cut = {"padding": even_sides, "output_padding": rest}
        suspects.append(Suspect(changes=cut, finding=finding, fix=fix))

    if any(added):
        without = {"padding": sides, "output_padding": UNSTATED}
        finding = "it leaves out the output padding"
        suspects.append(Suspect(changes=without, finding=finding, fix=fix))
    if any(sides):
        uncut = {"padding": "valid", "output_padding": UNSTATED}
        finding = "it does not cut the padding off the output"
        suspects.append(Suspect(changes=uncut, finding=finding, fix=fix))
    return suspects
