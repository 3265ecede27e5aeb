"""Joining stills, which are finished TIFFs of one frame each, into one TIFF of many pages."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any

from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.metadata import Metadata
from rgbconv_cli.images.read.tiff_metadata import tiff_page_metadata
from rgbconv_cli.images.read.tiff_series import find_series, open_tiff
from rgbconv_cli.images.stack import CHANNEL_AXIS, Stack
from rgbconv_cli.images.write.tiff_exif import add_exif_and_iptc
from rgbconv_cli.images.write.tiff_layout import add_empty_pages, layout_of_page, new_tiff
from rgbconv_cli.images.write.tiff_stacks import StackPlan, plan_stack, with_description
from rgbconv_cli.spelling import spell

# Returns the bytes of a still, so that only one is in memory at a time.
ReadStill = Callable[[], bytes]


class _Still:
    """One frame: a page, or a page for each channel."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._file = io.BytesIO(data)
        self._tiff = open_tiff(self._file)
        self.pages = list(self._tiff.pages)

    def stack(self) -> Stack | None:
        return find_series(self._file, self._tiff, self.pages)[0].stack

    def metadata(self, page: Any) -> Metadata:
        return tiff_page_metadata(self._file, page)

    def copy_pixels(self, page: Any, file: IO[bytes], position: int) -> None:
        """Fill an empty page of `file`, and go back to where tifffile will write next."""
        end, start = file.tell(), page.dataoffsets[0]
        file.seek(position)
        file.write(memoryview(self._data)[start : start + page.nbytes])
        file.seek(end)


def join_pages(
    stills: Sequence[ReadStill], total_bytes: int, stacks: Mapping[int, Stack], file: IO[bytes]
) -> None:
    """Write the stills as pages. `stacks` says, by frame, which stack of the input each is from."""
    with new_tiff(file, total_bytes) as tiff:
        if len(stacks) == len(stills):
            metadata_of_pages = _write_stacks(tiff, stills, stacks, file)
        else:
            metadata_of_pages = _write_plain_pages(tiff, stills, file)
    if any(metadata.exif or metadata.iptc for metadata in metadata_of_pages):
        add_exif_and_iptc(file, metadata_of_pages)


def _write_plain_pages(tiff: Any, stills: Sequence[ReadStill], file: IO[bytes]) -> list[Metadata]:
    metadata_of_pages = []
    for read_still in stills:
        still = _Still(read_still())
        for page in still.pages:
            still.copy_pixels(page, file, add_empty_pages(tiff, layout_of_page(page), 1))
            metadata_of_pages.append(still.metadata(page))
    return metadata_of_pages


def _write_stacks(
    tiff: Any, stills: Sequence[ReadStill], stacks: Mapping[int, Stack], file: IO[bytes]
) -> list[Metadata]:
    """Plan all stacks first, because OME describes them all on the first page."""
    plans = []
    first_frame = 0
    while first_frame < len(stills):
        plans.append(_plan(stacks[first_frame], _Still(stills[first_frame]())))
        first_frame += stacks[first_frame].frames
    metadata_of_pages = []
    remaining_stills = iter(stills)
    for plan in with_description(plans):
        start = add_empty_pages(tiff, plan.layout, plan.pages)
        metadata_by_page = {}
        for page_numbers in plan.page_numbers.tolist():
            still = _Still(next(remaining_stills)())
            _check_fits(still, plan)
            for page, number in zip(still.pages, page_numbers, strict=True):
                still.copy_pixels(page, file, start + number * plan.layout.pixel_bytes)
                metadata_by_page[number] = still.metadata(page)
        metadata_of_pages += [metadata_by_page[number] for number in range(plan.pages)]
    return metadata_of_pages


def _plan(input_stack: Stack, still: _Still) -> StackPlan:
    """Plan a stack with the input's axes, and with the scale and channels of one of its results."""
    axes = dict(input_stack.axes)
    layout = layout_of_page(still.pages[0])
    if len(still.pages) > 1:
        height, width, _ = layout.shape
        layout = layout._replace(shape=(height, width, len(still.pages)))
        axes[CHANNEL_AXIS] = len(still.pages)
    else:
        axes.pop(CHANNEL_AXIS, None)
    stack = still.stack() or input_stack
    return plan_stack(stack._replace(axes=axes), layout)


def _check_fits(still: _Still, plan: StackPlan) -> None:
    _, pages_of_frame = plan.page_numbers.shape
    if [page.nbytes for page in still.pages] != [plan.layout.pixel_bytes] * pages_of_frame:
        raise UsageError(
            "its frames give results of different kinds, which one stack cannot hold",
            f"Put {{frame}} in {spell('name')}, or take one with {spell('frame', 0)}.",
        )
