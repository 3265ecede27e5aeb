"""A microscope's stack: the axes that a TIFF declares, and the size of its pixels."""

from collections.abc import Mapping
from math import prod
from typing import Any, Literal, NamedTuple

from rgbconv_cli.planning.placement import Placement

CHANNEL_AXIS = "C"

# The program whose way of declaring axes a file follows.
Convention = Literal["imagej", "ome", "tifffile"]


class Stack(NamedTuple):
    """What the frames of one series have in common. An OME file may hold several series."""

    convention: Convention
    # The length of each axis along which pages follow each other, outermost first, by tifffile's
    # letters: T is time, Z is depth and C is the channel. Rows and columns are not among them.
    axes: Mapping[str, int]
    # In the convention's own words, such as ImageJ's "unit" and OME's "PhysicalSizeX".
    calibration: Mapping[str, Any]
    # For each channel, its OME attributes or its ImageJ colour table.
    channels: tuple[Any, ...] = ()
    # ImageJ's pixels in one unit, across and down.
    resolution: tuple[float, float] | None = None

    @property
    def frames(self) -> int:
        """Count the frames, which run along every axis but the channel."""
        return prod(length for axis, length in self.axes.items() if axis != CHANNEL_AXIS)

    def as_one_frame(self) -> "Stack":
        """Keep the channels and the calibration, and leave out the other axes."""
        axes = {axis: length for axis, length in self.axes.items() if axis == CHANNEL_AXIS}
        return self._replace(axes=axes)

    def without_channels(self) -> "Stack":
        """Describe a result whose channels are not those of the input, such as a feature map."""
        axes = {axis: length for axis, length in self.axes.items() if axis != CHANNEL_AXIS}
        return self._replace(axes=axes, channels=())

    def of_result(self, placement: Placement | None, orientation: int) -> "Stack":
        """Calibrate a result that lies at `placement` on the upright image.

        If that place is not known, neither is the size of the result's pixels.
        """
        upright = self._turned(orientation)
        calibration = dict(upright.calibration)
        if placement is None:
            for key in ("PhysicalSizeX", "PhysicalSizeY", "xorigin", "yorigin"):
                calibration.pop(key, None)
            return upright._replace(calibration=calibration, resolution=None)
        for letter, grid in (("X", placement.columns), ("Y", placement.rows)):
            size, origin = f"PhysicalSize{letter}", f"{letter.lower()}origin"
            if size in calibration:
                calibration[size] *= grid.step
            if origin in calibration:  # It counts in pixels.
                calibration[origin] = (calibration[origin] - grid.start) / grid.step
        resolution = None
        if upright.resolution:
            across, down = upright.resolution
            resolution = (across / placement.columns.step, down / placement.rows.step)
        return upright._replace(calibration=calibration, resolution=resolution)

    def _turned(self, orientation: int) -> "Stack":
        """Describe the upright image. An origin is left out, since its axes may run backwards."""
        if orientation == 1:
            return self
        calibration = dict(self.calibration)
        calibration.pop("xorigin", None)
        calibration.pop("yorigin", None)
        if orientation <= 4:  # Rows stay rows.
            return self._replace(calibration=calibration)
        swapped = {_OTHER_SIDE.get(key, key): value for key, value in calibration.items()}
        resolution = self.resolution[::-1] if self.resolution else None
        return self._replace(calibration=swapped, resolution=resolution)


_OTHER_SIDE = {
    "PhysicalSizeX": "PhysicalSizeY",
    "PhysicalSizeY": "PhysicalSizeX",
    "PhysicalSizeXUnit": "PhysicalSizeYUnit",
    "PhysicalSizeYUnit": "PhysicalSizeXUnit",
}
