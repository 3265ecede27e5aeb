"""What the page is told: at its start, about a whole state, and about one pixel."""

from functools import partial

from rgbconv_cli.options.output import COLORMAPS
from rgbconv_cli.options.request import OPTIONS, read_request
from rgbconv_cli.pipeline.channel_swap import BothOrders
from rgbconv_cli.web import arithmetic, editor, kernels, network, shapes, stage
from rgbconv_cli.web.drawing import Answer
from rgbconv_cli.web.scene import Scene
from rgbconv_cli.web.session import Session
from rgbconv_cli.web.state import State, read_state


def start(session: Session) -> Answer:
    state: Answer = {"photo": session.photos.names()[0][0], "controls": session.first_controls}
    if session.network:
        layers = session.whole_network(read_state(state), every_layer=True).shown
        drawn = (name for name in layers if session.network.content(name).kind == "maps")
        state |= {"tab": "network", "layer": session.first_layer or next(drawn, layers[-1])}
    else:
        state["tab"] = "result"
    return {
        "state": state,
        "first_kernel": getattr(session.unedited_kernel(State()), "name", "random"),
        "kernels": [{"name": entry.name, "usage": entry.usage} for entry in kernels.choices()],
        "choices": {
            "border": OPTIONS["border"].kind.choices,
            "activation": OPTIONS["activation"].kind.choices,
            "range": ("auto", "minmax", "symmetric", "2%", "0:1", "-1:1"),
            "colormap": list(COLORMAPS),
        },
    }


def check_start(session: Session) -> None:
    """What the command line got wrong is told there, before any page opens."""
    everything(session, read_state(start(session)["state"]))


def everything(session: Session, state: State) -> Answer:
    scene = session.scene(state)
    number = shown_map(session, scene, state)
    output, how = scene.output(state, number), scene.recipe.preparation
    settings = {"channel_order": how.channel_order, "values": how.values, "range": "auto"}
    settings |= {"colormap": output.colormap} | state.controlled("range")
    notes = [*scene.recipe.notes, *scene.run.original.notes]
    if scene.recipe.untrained:
        notes.append("the weights are untrained: random numbers from a seed")
    answer = {
        "photos": session.photos.names(),
        "name": scene.recipe.name,
        "is_in_colour": scene.is_in_colour,
        "commands": {kind: str(one) for kind, one in scene.commands(state, number).items()},
        "notes": notes,
        "settings": settings,
        "point": point(session, state),
    }
    if session.network:
        return answer | _of_network(session, scene, state, number)
    settings |= editor.kernel_settings(scene) | state.controlled("activation", "pool")
    return answer | _of_kernel(session, scene, state)


def point(session: Session, state: State) -> Answer | None:
    scene = session.scene(state)
    if session.network:
        return network.layer_point(scene, state, shown_map(session, scene, state))
    return arithmetic.kernel_point(scene, state)


def shown_map(session: Session, scene: Scene, state: State) -> int:
    """At first, a network's strongest."""
    if state.map is None and session.network and scene.kind == "maps":
        return _ranking(session, scene)[0]
    return min(state.map or 0, scene.maps.shape[0] - 1)


def _of_kernel(session: Session, scene: Scene, state: State) -> Answer:
    answer = {"kernel": editor.editor(editor.kernel_in_force(session, scene, state), scene, state)}
    if state.tab == "shapes":
        layer = shapes.with_filters(scene, state.filters)
        return answer | {"shapes": shapes.table(scene.recipe, scene), "layer": layer}
    both, swap = None, {}
    if scene.is_swapped:
        compare = partial(BothOrders, scene.recipe, scene.photo.picture, scene.run.threads)
        both = session.keep("both orders", scene, compare)
        swap = {"swap": both.verdict()}
    return answer | swap | {"stage": stage.kernel_stage(session, scene, state, both)}


def _of_network(session: Session, scene: Scene, state: State, number: int) -> Answer:
    # What follows holds for every layer, until the photo or its preparation changes.
    image = scene.photo.key, scene.recipe.preparation.changes()
    answer: Answer = {
        "layer_name": scene.step.name,
        "shapes": session.keep(
            "layers",
            image,
            lambda: shapes.table(session.whole_network(state, every_layer=True), scene),
        ),
    }
    if state.tab == "shapes":
        return answer
    if scene.is_swapped:
        answer["swap"] = "the weights for red meet the blue channel"
    if scene.kind == "maps":
        ranked = {"maps": _ranking(session, scene), "overlay": None}
        flags = scene.drawing_flags(state, number) | ranked
        gallery = partial(network.gallery, scene, read_request(flags).output)
        answer |= {"gallery": session.keep("gallery", (scene, flags), gallery), "map": number}
    elif scene.kind == "vector":
        answer["largest"] = network.largest_values(scene)
    whole = partial(session.whole_network, state, every_layer=False)
    return answer | {
        "prediction": session.keep("prediction", image, lambda: network.prediction(whole(), scene)),
        "stage": stage.network_stage(session, scene, state, number),
    }


def _ranking(session: Session, scene: Scene) -> list[int]:
    return session.keep("ranking", scene, partial(network.ranking, scene))
