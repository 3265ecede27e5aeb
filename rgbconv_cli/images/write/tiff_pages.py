"""Joining stills, which are finished TIFFs of one frame each, into one TIFF of many pages."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any

from rgbconv_cli.images.metadata import Metadata
from rgbconv_cli.images.read.tiff_metadata import tiff_page_metadata
from rgbconv_cli.images.read.tiff_series import find_series, open_tiff
from rgbconv_cli.images.stack import CHANNEL_AXIS, Stack
from rgbconv_cli.images.write.tiff_exif import add_exif_and_iptc
from rgbconv_cli.images.write.tiff_layout import add_empty_pages, layout_of_page, new_tiff
from rgbconv_cli.images.write.tiff_stacks import StackPlan, plan_stack, with_description

# Returns the bytes of a still. Only one is in memory at a time.
ReadStill = Callable[[], bytes]


def join_pages(
    stills: Sequence[ReadStill], total_bytes: int, stacks: Mapping[int, Stack], file: IO[bytes]
) -> None:
    """Write the stills as pages. `stacks` says, by frame, which stack of the input each is from."""
    with new_tiff(file, total_bytes) as tiff:
        if len(stacks) == len(stills):
            places = _add_stacks(tiff, stills, stacks)
        else:
            places = [_add_plain_pages(tiff, read_still()) for read_still in stills]
    metadata_by_place: dict[int, Metadata] = {}
    for read_still, places_of_frame in zip(stills, places, strict=True):
        still = read_still()
        still_file = io.BytesIO(still)
        for page, place in zip(_pages_of(still_file), places_of_frame, strict=True):
            start = page.dataoffsets[0]
            file.seek(place)
            file.write(memoryview(still)[start : start + page.nbytes])
            metadata_by_place[place] = tiff_page_metadata(still_file, page)
    in_page_order = [metadata_by_place[place] for place in sorted(metadata_by_place)]
    if any(metadata.exif or metadata.iptc for metadata in in_page_order):
        add_exif_and_iptc(file, in_page_order)


def _pages_of(still: IO[bytes]) -> list[Any]:
    return list(open_tiff(still).pages)


def _add_plain_pages(tiff: Any, still: bytes) -> list[int]:
    """Add empty pages for one frame, and return where their pixels belong."""
    pages = _pages_of(io.BytesIO(still))
    return [add_empty_pages(tiff, layout_of_page(page), 1) for page in pages]


def _add_stacks(
    tiff: Any, stills: Sequence[ReadStill], stacks: Mapping[int, Stack]
) -> list[list[int]]:
    """Add empty pages for all stacks, and return for each frame where its pixels belong."""
    plans = []
    first_frame = 0
    while first_frame < len(stills):
        plans.append(_plan(stacks[first_frame], stills[first_frame]()))
        first_frame += stacks[first_frame].frames
    places = []
    for plan in with_description(plans):
        start = add_empty_pages(tiff, plan.layout, plan.pages)
        places += (start + plan.page_numbers * plan.layout.pixel_bytes).tolist()
    return places


def _plan(of_input: Stack, still: bytes) -> StackPlan:
    """Plan a stack with the input's axes, and with the scale and channels of one of its results."""
    file = io.BytesIO(still)
    tiff = open_tiff(file)
    pages = list(tiff.pages)
    of_result = find_series(file, tiff, pages)[0].stack or of_input
    axes = dict(of_input.axes)
    layout = layout_of_page(pages[0])
    if len(pages) > 1:
        height, width, _ = layout.shape
        layout = layout._replace(shape=(height, width, len(pages)))
        axes[CHANNEL_AXIS] = len(pages)
    else:
        axes.pop(CHANNEL_AXIS, None)
    return plan_stack(of_result._replace(axes=axes), layout)
