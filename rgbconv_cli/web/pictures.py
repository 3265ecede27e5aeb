"""Which pictures each tab shows."""

from dataclasses import replace
from functools import partial
from math import prod
from secrets import token_hex

from rgbconv_cli.engine.difference import Subtracted
from rgbconv_cli.engine.maps import Maps, Selected
from rgbconv_cli.options.output import Output
from rgbconv_cli.pipeline.channel_swap import BothOrders
from rgbconv_cli.planning.geometry import Border, Shape, Sides
from rgbconv_cli.planning.placement import Placement
from rgbconv_cli.planning.plan import Step
from rgbconv_cli.results.kinds import OtherArray, Vector, single_map_result
from rgbconv_cli.web import network
from rgbconv_cli.web.arithmetic import shown_filters
from rgbconv_cli.web.encoding import Json, readable_text
from rgbconv_cli.web.notes import shown_change
from rgbconv_cli.web.page_run import PageRun
from rgbconv_cli.web.panes import Pane, input_pane, pixel_placement, result_pane
from rgbconv_cli.web.session import Session
from rgbconv_cli.web.state import DRAWING_CONTROLS, Area, PageState
from rgbconv_cli.words import format_shape

PREVIEW_FROM = 3_000_000  # Values in a map. A smaller one is drawn quickly enough in full.
_SAMPLES_PER_SCREEN_PIXEL = 1.3  # Along each axis. With fewer, a preview looks coarse.
_NO_PADDING = Sides(0, 0, 0, 0)


def kernel_pictures(
    session: Session, page_run: PageRun, state: PageState, both_orders: BothOrders | None
) -> Json:
    """Draw the pictures of a kernel. `both_orders` is given if red and blue are swapped."""
    size = page_run.run.plan.input_shape[1:]
    first_filter = shown_filters(page_run, state)[0]
    sides = first_filter.motion.sides
    height, width = size
    bounds = Area(-sides.top, -sides.left, height + sides.bottom, width + sides.right)
    if first_filter.conv.is_transposed:  # Its padding is cut off the output, and is never seen.
        sides = _NO_PADDING
    steps = page_run.run.plan.steps
    if any(step.spread for step in steps):  # Such a result juts out of its input.
        bounds = _around(pixel_placement(size), *map(page_run.run.placement, steps))
    drawn = []
    if state.tab != "channels":
        # Padding that is too thin to see is left out, so that the page can keep its picture.
        if max(sides) >= max(_values_per_screen_pixel(size, state), 1):
            drawn.append(_draw_input(session, page_run, state, sides, first_filter.conv.border))
        else:
            drawn.append(_draw_input(session, page_run, state))

    every = _preview_step(page_run, state)
    if every > 1:
        sampled = _kernel_panes(page_run.sampled(every), state, None)
        panes = [replace(pane, caption="preview") for pane in sampled]
    else:
        key = page_run, state.tab == "channels", state.map, state.control_texts(*DRAWING_CONTROLS)
        panes = session.cached("panes", key, partial(_kernel_panes, page_run, state, both_orders))

    return {
        "size": size,
        "bounds": bounds,
        "panes": drawn + [pane.draw(state.area, state.box) for pane in panes],
        "is_preview": every > 1,
    }


def network_pictures(
    session: Session, page_run: PageRun, state: PageState, map_number: int
) -> Json:
    """Draw the pictures of a network's layer: the photo, and what the layer gives."""
    size = page_run.run.plan.input_shape[1:]
    if isinstance(page_run.result, Vector):  # Its values are shown as bars.
        photo = _draw_input(session, page_run, state)
        return {"size": size, "bounds": _around(pixel_placement(size)), "panes": [photo]}

    result = page_run.drawn_result(page_run.drawing_values(state, map_number))
    title = f"Map {map_number}" if page_run.has_feature_maps else page_run.step.name
    pane = result_pane(title, result, page_run.maps)
    if isinstance(page_run.result, OtherArray):  # It has no place on the photo.
        pane.caption = format_shape(page_run.step.output_shape)
        drawn = pane.draw(state.area, state.box)
        return {"size": result.maps.shape[1:], "bounds": _around(pane.placement), "panes": [drawn]}

    if page_run.has_feature_maps:
        key = page_run, map_number, state.control_texts(*DRAWING_CONTROLS), state.box
        photo = session.cached("overlay", key, partial(network.draw_overlay, result, state.box))
    else:
        photo = _draw_input(session, page_run, state)
    return {
        "size": size,
        "bounds": _around(pixel_placement(size), pane.placement),
        "panes": [photo, pane.draw(state.area, state.box)],
    }


def _around(*placements: Placement) -> Area:
    """Find the smallest area that holds all these pictures. A coarse map juts out of its photo."""
    rows, columns = zip(*placements, strict=True)
    return Area(
        top=min(axis.start for axis in rows),
        left=min(axis.start for axis in columns),
        bottom=max(axis.start + axis.step * axis.cells for axis in rows),
        right=max(axis.start + axis.step * axis.cells for axis in columns),
    )


def _values_per_screen_pixel(size: Shape, state: PageState) -> float:
    """Tell by how much a picture of this size is shrunk. It counts as 0 when zoomed in."""
    if state.area:
        return 0
    return max(length / room for length, room in zip(size, state.box, strict=True))


def _preview_step(page_run: PageRun, state: PageState) -> int:
    """Choose n, so that only every nth row and column is computed while the user edits."""
    size = page_run.maps.shape[1:]
    # A longer stride would enlarge the result of a transposed convolution.
    is_plain_conv = len(page_run.run.layers) == 1 and not page_run.step.spread
    can_be_sampled = is_plain_conv and not page_run.is_swapped
    if not (state.may_preview and can_be_sampled and prod(size) >= PREVIEW_FROM):
        return 1
    return int(_values_per_screen_pixel(size, state) / _SAMPLES_PER_SCREEN_PIXEL)


def _draw_input(
    session: Session,
    page_run: PageRun,
    state: PageState,
    sides: Sides = _NO_PADDING,
    border: Border = "zeros",
) -> Json:
    """Draw the input. Most edits leave it as it is, and then it is neither drawn nor sent again."""
    # A filtered picture keeps its true colours, and so does the input beside it.
    is_swapped = page_run.is_swapped and not page_run.is_in_colour

    def draw() -> Json:
        pane = input_pane(page_run.run, sides, border, is_swapped=is_swapped)
        return pane.draw(state.area, state.box) | {"is_input": True, "id": token_hex(8)}

    preparation = page_run.recipe.preparation.changes(), page_run.run.plan.input_shape
    key = state.input_key(), preparation, is_swapped, sides, border, state.area, state.box
    drawn = session.cached("input", key, draw)
    return {"id": state.held} if state.held == drawn["id"] else drawn


def _kernel_panes(
    page_run: PageRun, state: PageState, both_orders: BothOrders | None
) -> list[Pane]:
    if state.tab == "channels":
        return _channel_panes(page_run, state)
    panes = [_final_pane(page_run, state)]
    if both_orders:
        change = shown_change(page_run, state, both_orders)
        if change.max_abs_diff:
            panes.append(_difference_pane(page_run, both_orders, change.index))
    return panes


def _final_pane(page_run: PageRun, state: PageState) -> Pane:
    """Show the result of the last step."""
    number = page_run.existing_map(state.map)
    result = page_run.drawn_result(page_run.drawing_values(state, number))
    title = "Result"
    if result.output.maps:
        title = f"Map {number} {page_run.step.content.label(number)}".strip()
    return result_pane(title, result, page_run.maps)


def _difference_pane(page_run: PageRun, both_orders: BothOrders, map_number: int) -> Pane:
    bgr, rgb = (Selected(both_orders.maps[order], [map_number]) for order in ("bgr", "rgb"))
    title = "BGR minus RGB"
    if page_run.is_in_colour:
        title += f", {both_orders.content.label(map_number)}"
    signed = Output(colormap="coolwarm", range="symmetric")
    return _map_pane(title, page_run, page_run.step, Subtracted(bgr, rgb), signed)


def _channel_panes(page_run: PageRun, state: PageState) -> list[Pane]:
    """Show what the first kernel makes of each channel, and what they give together."""
    filters = shown_filters(page_run, state)
    step = page_run.run.plan.steps[0]
    output = Output.from_values(state.control_values(*DRAWING_CONTROLS))

    def pane_of(title: str, maps: Maps, number: int) -> Pane:
        return _map_pane(title, page_run, step, Selected(maps, [number]), output)

    if step.content.kind == "picture":  # The channels stay apart.
        maps = page_run.run.result(step.name)
        channels = [conv_filter.index for conv_filter in filters]
        panes = [pane_of(filters[0].names[channel], maps, channel) for channel in channels]
        return [*panes, replace(_final_pane(page_run, state), sign="→")]

    (conv_filter,) = filters
    names, terms = conv_filter.channel_maps()
    first, *others = [pane_of(name, terms, number) for number, name in enumerate(names)]
    title = f"Sum + bias {readable_text(conv_filter.bias)}" if conv_filter.bias else "Sum"
    total = pane_of(title, terms, len(names))
    return [first, *(replace(pane, sign="+") for pane in others), replace(total, sign="=")]


def _map_pane(title: str, page_run: PageRun, step: Step, one_map: Maps, output: Output) -> Pane:
    return result_pane(title, single_map_result(page_run.run, step, one_map, output), one_map)
