"""What the page is told: at its start, about a whole state, and about one output."""

from functools import partial

from rgbconv_cli.options.output import COLORMAPS, Output
from rgbconv_cli.options.request import OPTIONS
from rgbconv_cli.pipeline.channel_swap import BothOrders
from rgbconv_cli.results.kinds import Vector
from rgbconv_cli.web import arithmetic, editor, kernels, network, notes, pictures, shapes
from rgbconv_cli.web.encoding import Json
from rgbconv_cli.web.matrix import describe_matrix
from rgbconv_cli.web.page_run import PageRun
from rgbconv_cli.web.session import Session
from rgbconv_cli.web.stack import describe_stack
from rgbconv_cli.web.state import DRAWING_CONTROLS, PageState, read_state

_OFFERED_RANGES = ("auto", "minmax", "symmetric", "2%", "0:1", "-1:1")


def start(session: Session) -> Json:
    """Give the page its first state, and the choices that its controls offer."""
    state: Json = {"photo": session.photos.first_key, "controls": session.first_controls}
    if session.network:
        state |= {"tab": "network", "layer": _first_layer(session, read_state(state))}
    else:
        state["tab"] = "result"
    first_kernel = session.unedited_kernel(PageState())
    return {
        "state": state,
        "photos": session.photos.names(),
        "first_kernel": first_kernel.spec.name if first_kernel else "random",
        "first_flags": list(session.switchable_options(PageState())),
        "kernels": [
            {"name": entry.name, "usage": entry.usage} for entry in kernels.offered_kernels()
        ],
        "choices": {
            "border": OPTIONS["border"].kind.choices,
            "activation": OPTIONS["activation"].kind.choices,
            "range": _OFFERED_RANGES,
            "colormap": list(COLORMAPS),
        },
    }


def check_start(session: Session) -> None:
    """Raise any error of the first state, so that the terminal shows it before a page opens."""
    everything(session, read_state(start(session)["state"]))


def everything(session: Session, state: PageState) -> Json:
    """Describe all that the page shows for a state."""
    page_run = session.page_run(state)
    map_number = shown_map(session, page_run, state)
    commands = page_run.commands(state, map_number)
    settings = {
        "channel_order": page_run.recipe.preparation.channel_order,
        "values": page_run.recipe.preparation.values,
        "colormap": Output.from_values(page_run.drawing_values(state, map_number)).colormap,
        "range": "auto",
        **state.control_texts("range"),
    }
    answer = {
        "photos": session.photos.names(),
        "is_upload": page_run.photo.is_upload,
        "input_matrix": describe_matrix(page_run.photo.picture),
        "name": page_run.recipe.title,
        "is_in_colour": page_run.is_in_colour,
        "commands": {kind: str(command) for kind, command in commands.items()},
        "flags": editor.describe_flags(session, state),
        "notes": notes.notes_on(session, page_run, state),
        "warnings": notes.warnings_on(page_run),
        "settings": settings,
        "point": point(session, state),
    }
    if state.tab == "shapes" and state.shows_stack:
        typed = state.stack, state.stack_input
        answer["stack"] = session.cached("stack", typed, partial(describe_stack, *typed))
    if session.network:
        return answer | _about_network(session, page_run, state, map_number)
    settings |= editor.kernel_settings(page_run, state)
    return answer | _about_kernel(session, page_run, state)


def point(session: Session, state: PageState) -> Json | None:
    """Describe only the output that is pointed at."""
    page_run = session.page_run(state)
    if session.network:
        return network.describe_value(page_run, state, shown_map(session, page_run, state))
    return arithmetic.describe_output(page_run, state)


def shown_map(session: Session, page_run: PageRun, state: PageState) -> int:
    """Return the number of the map on the screen. A network's layer opens on its strongest."""
    if state.map is None and session.network and page_run.has_feature_maps:
        return _strongest_maps(session, page_run)[0]
    return page_run.existing_map(state.map)


def _first_layer(session: Session, state: PageState) -> str:
    """Choose the layer that the command line names, or else the first that has feature maps."""
    if session.first_layer:
        return session.first_layer
    recipe = session.network_recipe(state, every_layer=True)
    with_maps = (name for name in recipe.shown if recipe.network.content(name).kind == "maps")
    return next(with_maps, recipe.shown[-1])


def _about_kernel(session: Session, page_run: PageRun, state: PageState) -> Json:
    kernel = editor.kernel_in_force(session, page_run, state)
    answer: Json = {
        "kernel": editor.describe_kernel(kernel, page_run, state),
        "has_transposed_kernel": session.has_transposed_kernel(state),
    }
    if state.tab == "shapes":
        answer["shapes"] = shapes.layer_table(page_run.recipe, page_run)
        answer["layer"] = shapes.layer_of_filters(page_run, state)
        return answer
    both_orders = None
    if page_run.is_swapped:
        compare = partial(BothOrders, page_run.recipe, page_run.photo.picture, page_run.run.threads)
        both_orders = session.cached("both orders", page_run, compare)
        answer["swap"] = notes.effect_of_swap(page_run, state, both_orders)
    answer["pictures"] = pictures.kernel_pictures(session, page_run, state, both_orders)
    return answer


def _about_network(session: Session, page_run: PageRun, state: PageState, map_number: int) -> Json:
    def list_layers() -> Json:
        return shapes.layer_table(session.network_recipe(state, every_layer=True), page_run)

    def predict() -> Json | None:
        return network.predictions(session.network_recipe(state, every_layer=False), page_run)

    # The table and the prediction are the same for every layer.
    input_key = state.input_key(), page_run.recipe.preparation.changes(), state.flags_off
    answer: Json = {
        "layer_name": page_run.step.name,
        "layer_shape": page_run.step.output_shape,
        "shapes": session.cached("layers", input_key, list_layers),
    }
    if state.tab == "shapes":
        return answer
    if page_run.is_swapped:
        answer["swap"] = page_run.recipe.swap_warning
    if page_run.has_feature_maps:
        numbers = _strongest_maps(session, page_run)
        key = page_run, state.control_texts(*DRAWING_CONTROLS)
        draw = partial(network.draw_gallery, page_run, state, numbers)
        answer["gallery"] = session.cached("gallery", key, draw)
        answer["map"] = map_number
    if isinstance(page_run.result, Vector):
        answer["largest"] = network.largest_values(page_run)
    answer["prediction"] = session.cached("prediction", input_key, predict)
    answer["pictures"] = pictures.network_pictures(session, page_run, state, map_number)
    return answer


def _strongest_maps(session: Session, page_run: PageRun) -> list[int]:
    return session.cached("strongest maps", page_run, partial(network.strongest_maps, page_run))
