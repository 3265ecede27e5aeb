"""What the command line gave, and the way from a state of the page to its scene."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.read.sources import Source, readable_twice
from rgbconv_cli.kernels.chains import load_steps
from rgbconv_cli.loading import load_kernel_spec, load_networks, only_recipe
from rgbconv_cli.options import commands, kinds
from rgbconv_cli.options.image import Reading
from rgbconv_cli.options.kernel import KernelSpec
from rgbconv_cli.options.request import Request, read_request
from rgbconv_cli.pipeline.recipe import Recipe, check_limits
from rgbconv_cli.planning.layers import ALL_LAYERS
from rgbconv_cli.web import kernels
from rgbconv_cli.web.photos import Photo, Photos
from rgbconv_cli.web.scene import Flags, Scene
from rgbconv_cli.web.state import CONTROLS, IMAGE_CONTROLS, KERNEL_CONTROLS, State

Value = TypeVar("Value")

_FIRST_KERNEL = "green"
_OF_LOADING = ("weights", "same_padding", "eps")  # The loaded network has them in it.
# These say how to read one kernel, and would not suit the next.
_OF_RANDOM_FILTERS = ("filters", "kernel_size", "seed")
_OF_ONE_KERNEL = (*_OF_RANDOM_FILTERS, "layout", "groups", "per_channel", "normalize", "scale")


class Session:
    """Its methods run one at a time."""

    def __init__(self, image: Source | None, request: Request) -> None:
        typed = {name: it for name, it in request.typed.items() if name in commands.APPLY}
        if not request.names_weights:
            typed["kernel"] = [_FIRST_KERNEL]
        request = read_request(typed)
        if request.network.network:
            why = "with --network in view, which shows the layers as they are"
            request.conv.refuse(why)
            request.kernels.refuse(why, "scale")
        self.first_controls = {name: str(typed[name]) for name in CONTROLS if name in typed}
        self.given = _without(typed, *CONTROLS, *Reading.options())
        # Files and stdin are read once, here.
        self.network = load_networks(request)[0] if request.network.network else None
        self._kernels = {str(one): load_kernel_spec(one) for one in request.kernels.kernel}
        self._steps = tuple(load_steps(request.kernels.then))
        self._kept: dict[str, tuple[object, Any]] = {}
        recipe = self.recipe(typed)
        if recipe.shows_several and not self.network:
            raise UsageError("view looks at one step of a chain", "Name it with --layer.")
        self.first_layer = recipe.shown[0] if recipe.asked else None
        self._check = partial(check_limits, recipe)
        self.photos = Photos(image and readable_twice(image), request.reading, self._check)

    def keep(self, name: str, key: object, make: Callable[[], Value]) -> Value:
        """The last thing made under each name is used again while its key stays the same."""
        if name not in self._kept or self._kept[name][0] != key:
            self._kept[name] = key, make()
        kept: Value = self._kept[name][1]
        return kept

    def upload(self, name: str, data: bytes) -> str:
        return self.photos.upload(name, data, self._check)

    def request(self, flags: Flags) -> Request:
        """As `apply` would read these flags, but with the files that are loaded already."""
        request = read_request(_without(flags, *_OF_LOADING))
        loaded = tuple(self._kernels.get(str(one), one) for one in request.kernels.kernel)
        steps = request.kernels.then
        added = steps[: len(steps) - len(self._steps)]  # By the page's controls.
        chosen = replace(request.kernels, kernel=loaded, then=(*added, *self._steps))
        return request._replace(kernels=chosen)

    def recipe(self, flags: Flags) -> Recipe:
        return only_recipe(self.request(flags), self.network)

    def scene(self, state: State) -> Scene:
        photo = self.photos[state.photo]
        flags = self._layer_flags(state) if self.network else self._kernel_flags(state)
        flags |= self._image_flags(state, photo)
        weights = self.network or self.unedited_kernel(state)
        order = weights.preparation.channel_order if weights else "rgb"
        return self.keep(
            "scene",
            (photo.key, flags, order),
            lambda: Scene(photo, flags, self.request(flags), self.recipe(flags), order),
        )

    def sampled(self, scene: Scene, every: int) -> Scene:
        """Of a lone conv: only one output in `every` along each axis, by a longer stride."""
        sweep = scene.step.sweep
        assert sweep
        stride = tuple(axis.stride * every for axis in sweep)
        flags = scene.flags | {"stride": stride, "padding": sweep.sides}
        return Scene(scene.photo, flags, self.request(flags), self.recipe(flags), scene.written_for)

    def whole_network(self, state: State, *, every_layer: bool) -> Recipe:
        flags = _without(self.given, "layer") | self._image_flags(state, self.photos[state.photo])
        if every_layer:
            flags = _without(flags, "labels") | {"layer": ALL_LAYERS}
        return self.recipe(flags)

    def unedited_kernel(self, state: State) -> KernelSpec | None:
        """None for random filters."""
        if state.kernel is None:
            return next(iter(self._kernels.values()), None)
        load = partial(load_kernel_spec, self._name_of(state.kernel))
        return self.keep("kernel", state.kernel, load)

    def _name_of(self, kernel: str) -> str:
        return self.keep("kernel's name", kernel, partial(kernels.chosen_kernel, kernel))

    def _kernel_flags(self, state: State) -> Flags:
        flags = dict(self.given)
        if state.kernel is not None:
            flags = _without(flags, *_OF_ONE_KERNEL) | {"kernel": self._name_of(state.kernel)}
        if state.weights is not None:
            base = self.unedited_kernel(state)
            flags = kernels.flags_of(base) | flags if base else _without(flags, *_OF_RANDOM_FILTERS)
            typed = kernels.typed_kernel(state.weights, state.factor)
            flags = {"kernel": typed} | _without(flags, "kernel", "layout")
        controlled = state.controlled(*KERNEL_CONTROLS)
        if "no_bias" in flags:
            flags = _without(flags, "no_bias" if "bias" in controlled else "bias")
        return _as_steps(flags | controlled) if self._steps else flags | controlled

    def _layer_flags(self, state: State) -> Flags:
        assert self.network
        layer = self.network.layer(state.layer or self.network.result).name
        flags = self.given | {"layer": layer}
        return flags if layer == self.network.result else _without(flags, "labels")

    def _image_flags(self, state: State, photo: Photo) -> Flags:
        flags: Flags = {**state.controlled(*IMAGE_CONTROLS), **photo.flags}
        # The arithmetic is that of a flattened picture, so the download must be too.
        if photo.picture.has_alpha and "alpha" not in self.given:
            flags["alpha"] = "white"
        return flags


def _as_steps(flags: Flags) -> Flags:
    """In a chain, the first kernel's activation and pool have to be steps."""
    moved = [name for name in ("activation", "pool") if flags.get(name, "none") != "none"]
    steps = [*(flags[name] for name in moved), *kinds.items(flags["then"], separators=None)]
    cleared = {"activation": "none"} if "activation" in moved else {}  # Its file may have one.
    return _without(flags, *moved) | cleared | {"then": steps}


def _without(flags: Flags, *names: str) -> Flags:
    return {name: value for name, value in flags.items() if name not in names}
