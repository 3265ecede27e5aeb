"""One choice of everything that is discrete about a convolution of the image."""

from typing import NamedTuple

from rgbconv_cli.diagnosis.convolution.kernel_variants import KernelVariant
from rgbconv_cli.diagnosis.observed.layouts import ObservedMaps
from rgbconv_cli.diagnosis.suspects.catalogue import Combination
from rgbconv_cli.diagnosis.suspects.framing import Framing
from rgbconv_cli.diagnosis.suspects.stride_and_padding import ConvGeometry
from rgbconv_cli.diagnosis.suspects.suspect import AS_GIVEN, Suspect, cost_of
from rgbconv_cli.planning.geometry import Pair

# A quick resize that resembles every filter. It stands in for them until the framing is known.
DRAFT_RESAMPLER = Suspect(changes={"resample": "opencv-linear"})


class Candidate(NamedTuple):
    """Which pixels meet which weights, and how the dump is laid out."""

    observed: ObservedMaps
    kernel: KernelVariant
    geometry: ConvGeometry
    pixel_faults: Combination
    framing: Framing = Framing()
    resampler: Suspect = DRAFT_RESAMPLER
    axes: Suspect = AS_GIVEN
    activation: Suspect = AS_GIVEN
    is_swapped_as_given: bool = False  # Whether the user's own options swap height and width.

    @property
    def framed_size(self) -> Pair:
        """The size of the picture after it is resized and cropped or padded."""
        height, width = self.geometry.input_size
        is_swapped = self.is_swapped_as_given or swaps_sides(self.axes)
        return (width, height) if is_swapped else (height, width)

    @property
    def cost(self) -> float:
        suspects = (
            *self.pixel_faults,
            self.axes,
            self.activation,
            *self.geometry.suspects,
            *self.kernel.arrangement,
            self.kernel.grey,
        )
        return cost_of(suspects) + self.framing.cost

    @property
    def has_solved_pixels(self) -> bool:
        return any(suspect.is_solved for suspect in self.pixel_faults)

    def as_draft(self) -> "Candidate":
        return self._replace(resampler=DRAFT_RESAMPLER)


def swaps_sides(axes: Suspect) -> bool:
    """Tell whether a fault in the axes swaps the height and the width."""
    return axes.changes.get("axes") == "swapped"
