"""Which pictures each tab shows."""

from dataclasses import replace
from functools import partial
from math import prod
from secrets import token_hex

from rgbconv_cli.engine.difference import Difference
from rgbconv_cli.engine.maps import Maps, Selected
from rgbconv_cli.options.output import Output
from rgbconv_cli.options.request import read_request
from rgbconv_cli.pipeline.channel_swap import BothOrders
from rgbconv_cli.planning.geometry import Border, Shape, Sides
from rgbconv_cli.planning.plan import Step
from rgbconv_cli.results.kinds import single_map_result
from rgbconv_cli.web import network
from rgbconv_cli.web.arithmetic import first_conv
from rgbconv_cli.web.drawing import Answer
from rgbconv_cli.web.panes import Pane, input_pane, view_pane
from rgbconv_cli.web.scene import Scene
from rgbconv_cli.web.session import Session
from rgbconv_cli.web.state import DRAWING_CONTROLS, State
from rgbconv_cli.words import format_number

PREVIEW_FROM = 3_000_000  # Values in a map.
_SAMPLES_PER_PIXEL = 1.3
_NO_PADDING = Sides(0, 0, 0, 0)


def kernel_stage(session: Session, scene: Scene, state: State, both: BothOrders | None) -> Answer:
    """`both` is there if the image enters in the wrong order."""
    conv = first_conv(scene, state)[0]
    sides, (_, height, width) = conv.sweep.sides, scene.run.plan.input_shape
    drawn = []
    if state.tab != "channels":
        # Padding that is too thin to see is left out, so that the drawn photo can be kept.
        is_seen = max(sides) >= max(_reduction((height, width), state), 1)
        padding = (sides, conv.conv.border) if is_seen else ()
        drawn.append(_drawn_input(session, scene, state, *padding))
    if (every := _preview_step(scene, state)) > 1:
        sampled = _kernel_panes(session.sampled(scene, every), state, None)
        panes = [replace(pane, caption="preview") for pane in sampled]
    else:
        key = scene, state.tab == "channels", state.map, state.controlled(*DRAWING_CONTROLS)
        panes = session.keep("panes", key, partial(_kernel_panes, scene, state, both))
    return {
        "size": (height, width),
        "bounds": (-sides.top, -sides.left, height + sides.bottom, width + sides.right),
        "panes": drawn + [pane.draw(state.area, state.box) for pane in panes],
        "is_preview": every > 1,
    }


def _reduction(size: Shape, state: State) -> float:
    """Values for each pixel of the screen, along one axis; 0 when zoomed in."""
    return 0 if state.area else max(size[0] / state.box[0], size[1] / state.box[1])


def _preview_step(scene: Scene, state: State) -> int:
    """Above 1 where the whole result would take long, and a sample of it looks much the same."""
    size = scene.maps.shape[1:]
    is_plain = len(scene.run.layers) == 1 and not scene.is_swapped
    if not (state.may_preview and is_plain and prod(size) >= PREVIEW_FROM):
        return 1
    return int(_reduction(size, state) / _SAMPLES_PER_PIXEL)


def _kernel_panes(scene: Scene, state: State, both: BothOrders | None) -> list[Pane]:
    if state.tab == "channels":
        return _channel_panes(scene, state)
    return _result_panes(scene, state, both)


def network_stage(session: Session, scene: Scene, state: State, number: int) -> Answer:
    size, output = scene.run.plan.input_shape[1:], scene.output(state, number)
    if scene.kind == "maps":
        key = scene, scene.drawing_flags(state, number)
        overlay = partial(network.overlay, scene, output, state.box)
        drawn = [session.keep("overlay", (key, state.box), overlay)]
    else:
        drawn = [_drawn_input(session, scene, state)]
    if scene.step.content.is_drawn:
        title = f"Map {number}" if scene.kind == "maps" else scene.step.name
        pane = view_pane(title, scene.run, scene.view(output), scene.maps, output)
        drawn.append(pane.draw(state.area, state.box))
    return {"size": size, "bounds": (0, 0, *size), "panes": drawn}


def _drawn_input(
    session: Session,
    scene: Scene,
    state: State,
    sides: Sides = _NO_PADDING,
    border: Border = "zeros",
) -> Answer:
    """Most edits leave it as it is, and then it is neither drawn nor sent again."""

    def draw() -> Answer:
        pane = input_pane(scene.run, sides, border, is_swapped=scene.is_swapped)
        return pane.draw(state.area, state.box) | {"is_input": True, "id": token_hex(8)}

    how = scene.recipe.preparation.changes(), scene.run.plan.input_shape, scene.is_swapped
    key = scene.photo.key, how, sides, border, state.area, state.box
    drawn = session.keep("input", key, draw)
    return {"id": state.held} if state.held == drawn["id"] else drawn


def _result_panes(scene: Scene, state: State, both: BothOrders | None) -> list[Pane]:
    output = scene.output(state, state.map or 0)
    view = scene.view(output)
    number = view.numbers[0]
    label = scene.step.content.label(number)
    title = f"Map {number} {label}".strip() if output.maps else "Result"
    panes = [view_pane(title, scene.run, view, scene.maps, output)]
    if both and any(change.max_abs_diff for change in both.changes if change.index == number):
        maps = [Selected(both.maps[order], [number]) for order in ("bgr", "rgb")]
        title, signed = "BGR less RGB", Output(colormap="coolwarm", range="symmetric")
        panes.append(_map_pane(title, scene, scene.step, Difference(*maps), signed))
    return panes


def _channel_panes(scene: Scene, state: State) -> list[Pane]:
    filters, step = first_conv(scene, state), scene.run.plan.steps[0]
    output = read_request(state.controlled(*DRAWING_CONTROLS)).output
    if step.content.kind == "picture":
        maps = scene.run.result(step.name)
        apart = [
            _map_pane(one.names[one.index], scene, step, Selected(maps, [one.index]), output)
            for one in filters
        ]
        return [*apart, replace(_result_panes(scene, state, None)[0], sign="→")]
    names, terms = filters[0].channel_maps()
    bias = f" + bias {format_number(filters[0].bias)}" if filters[0].bias else ""
    titles, signs = [*names, f"Sum{bias}"], ["", *["+"] * (len(names) - 1), "="]
    return [
        replace(_map_pane(title, scene, step, Selected(terms, [index]), output), sign=sign)
        for index, (title, sign) in enumerate(zip(titles, signs, strict=True))
    ]


def _map_pane(title: str, scene: Scene, step: Step, one_map: Maps, output: Output) -> Pane:
    return view_pane(
        title, scene.run, single_map_result(scene.run, step, one_map, output), one_map, output
    )
