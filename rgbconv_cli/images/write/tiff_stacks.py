"""Writing a stack's axes and scale again, in the way that its input declared them."""

import json
import re
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.images.stack import CHANNEL_AXIS, Stack
from rgbconv_cli.images.write.tiff_layout import ExtraTag, PageLayout

_IMAGEJ_AXES = "TZC"  # It has no others, and no other order.
_IMAGEJ_RESOLUTION_UNITS = {"inch": "INCH", "cm": "CENTIMETER"}


class StackPlan(NamedTuple):
    """The pages that will hold a stack."""

    stack: Stack  # With the axes of the result.
    layout: PageLayout  # Of each page.
    page_numbers: Array  # Frames × the pages of a frame, counted from the stack's first page.

    @property
    def pages(self) -> int:
        return self.page_numbers.size


def plan_stack(stack: Stack, frame: PageLayout) -> StackPlan:
    """Plan the pages of a stack whose frames have this layout."""
    height, width, samples = frame.shape
    axes, layout = dict(stack.axes), frame
    if samples > 1 and _puts_channels_on_pages(stack, frame):
        axes[CHANNEL_AXIS] = samples
        layout = frame._replace(
            shape=(height, width, 1), is_rgb=False, extra_samples=(), profile=None
        )
    else:
        axes.pop(CHANNEL_AXIS, None)
    if len(stack.channels) != axes.get(CHANNEL_AXIS, 1):
        stack = stack._replace(channels=())
    order_in_file = list(axes)
    if stack.convention == "imagej":
        order_in_file = sorted(axes, key=_IMAGEJ_AXES.index)
        layout = _with_imagej_tags(layout, stack)
    axes_in_file = {axis: axes[axis] for axis in order_in_file}
    # Frames arrive in the order of the input, each with all its channels.
    order_of_arrival = sorted(axes, key=lambda axis: axis == CHANNEL_AXIS)
    numbers = np.arange(prod(axes.values())).reshape(tuple(axes_in_file.values()))
    numbers = numbers.transpose([order_in_file.index(axis) for axis in order_of_arrival])
    return StackPlan(stack._replace(axes=axes_in_file), layout, numbers.reshape(stack.frames, -1))


def with_description(plans: Sequence[StackPlan]) -> list[StackPlan]:
    """Declare the axes of the stacks that make up one file."""
    if plans[0].stack.convention == "ome":  # One description, on the first page, covers them all.
        return [_described(plans[0], _ome_description(plans)), *plans[1:]]
    if plans[0].stack.convention == "imagej":
        return [_described(plan, _imagej_description(plan)) for plan in plans]
    return [_described(plan, _tifffile_description(plan)) for plan in plans]


def _puts_channels_on_pages(stack: Stack, frame: PageLayout) -> bool:
    """Samples stay together if they were so. But ImageJ has that only for 8-bit colour."""
    if CHANNEL_AXIS in stack.axes:
        return True
    is_8_bit_colour = frame.is_rgb and frame.dtype == np.uint8 and frame.shape[2] <= 4
    return stack.convention == "imagej" and not is_8_bit_colour


def _with_imagej_tags(layout: PageLayout, stack: Stack) -> PageLayout:
    import tifffile

    tags = layout.tags
    if stack.channels:
        colour_tables = tifffile.imagej_metadata_tag({"LUTs": list(stack.channels)}, "<")
        tags += tuple(ExtraTag(*tag) for tag in colour_tables)
    # The description names any other unit.
    unit = _IMAGEJ_RESOLUTION_UNITS.get(stack.calibration.get("unit", ""), "NONE")
    return layout._replace(tags=tags, resolution=stack.resolution, resolution_unit=unit)


def _described(plan: StackPlan, description: bytes) -> StackPlan:
    return plan._replace(layout=plan.layout._replace(description=description))


def _all_axes(plan: StackPlan) -> tuple[str, tuple[int, ...]]:
    """List the letters and lengths of all axes, including those inside a page."""
    height, width, samples = plan.layout.shape
    axes = {**plan.stack.axes, "Y": height, "X": width}
    if samples > 1:
        axes["S"] = samples
    return "".join(axes), tuple(axes.values())


def _imagej_description(plan: StackPlan) -> bytes:
    import tifffile

    axes, shape = _all_axes(plan)
    text = tifffile.imagej_description(
        shape, axes, rgb=plan.layout.is_rgb, **plan.stack.calibration
    )
    # ImageJ writes a character beyond ASCII, such as the µ of µm, as Java does.
    return re.sub(r"[^\0-\x7f]", lambda match: f"\\u{ord(match[0]):04X}", text).encode()


def _ome_description(plans: Sequence[StackPlan]) -> bytes:
    import tifffile

    xml = tifffile.OmeXml(UUID="", Creator="rgbconv")
    for plan in plans:
        axes, shape = _all_axes(plan)
        metadata: dict[str, Any] = {**plan.stack.calibration, "Channel": list(plan.stack.channels)}
        stored_shape = (plan.pages, 1, 1, *plan.layout.shape)
        xml.addimage(plan.layout.dtype, shape, stored_shape, axes=axes, **metadata)
    # A UUID is optional, and would make every run's file different.
    text = xml.tostring(declaration=True).replace(' UUID="urn:uuid:"', "", 1)
    return text.encode("ascii", "xmlcharrefreplace")


def _tifffile_description(plan: StackPlan) -> bytes:
    axes, shape = _all_axes(plan)
    return json.dumps({"shape": shape, "axes": axes}).encode()
