"""What the command line gave, and how a state of the page changes it."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.images.read.sources import Source, readable_twice
from rgbconv_cli.loading import load_networks, only_recipe
from rgbconv_cli.options.image import Reading
from rgbconv_cli.options.request import Request
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import Recipe, check_limits
from rgbconv_cli.planning.layers import ALL_LAYERS, Pointwise
from rgbconv_cli.spelling import spell, spell_as_place
from rgbconv_cli.web import kernels
from rgbconv_cli.web.kernels import NamedKernel
from rgbconv_cli.web.options import (
    LOADING_OPTIONS,
    only,
    option_text,
    request_for,
    stated_values,
    without,
)
from rgbconv_cli.web.page_run import PageRun
from rgbconv_cli.web.photos import Photos
from rgbconv_cli.web.state import (
    CONTROLS,
    IMAGE_CONTROLS,
    KERNEL_CONTROLS,
    OptionValues,
    PageState,
)

Value = TypeVar("Value")

_DEFAULT_KERNEL = "green"
_DEFAULT_KERNEL_FOR_A_MATRIX = "sharpen"  # It has whole numbers, and fits any input.
_RANDOM_FILTER_OPTIONS = ("filters", "kernel_size", "seed")
# These describe the command line's kernel, and would not suit another.
_FIRST_KERNEL_OPTIONS = (
    *_RANDOM_FILTER_OPTIONS,
    *("layout", "groups", "per_channel", "normalize", "scale"),
)
# These say what is run, so the page cannot switch them off.
_FIXED_OPTIONS = ("kernel", "network", "labels", *LOADING_OPTIONS)


class Session:
    """All that the server holds. Its methods must be called one at a time."""

    def __init__(
        self, image: Source | None, request: Request, loaded: Network | None = None
    ) -> None:
        """Read the files that the command line names. They are not read again.

        `loaded` is the network that the request names, if the caller has read it already.
        """
        source = readable_twice(image) if image else None
        if not request.names_weights:
            is_matrix = source is not None and source.is_matrix
            kernel = _DEFAULT_KERNEL_FOR_A_MATRIX if is_matrix else _DEFAULT_KERNEL
            request = request.with_values({"kernel": (kernel,)})
        self.network = _load_network(request, loaded)
        values = _with_kernels_read(stated_values(request))
        recipe = only_recipe(request_for(values), self.network)
        if recipe.shows_several and not self.network:
            raise UsageError(
                "view looks at one step of a chain",
                f"Name it, as in {spell('layer', recipe.shown[0])}.",
            )
        self.first_layer = recipe.shown[0] if recipe.asked else None
        self.first_controls = {
            name: option_text(name, value) for name, value in only(values, *CONTROLS).items()
        }
        # The options that belong neither to a control nor to a photo.
        self._given = without(values, *CONTROLS, *Reading.options())
        self._cache: dict[str, tuple[object, Any]] = {}
        self.photos = Photos(source, request.reading, partial(check_limits, recipe))

    def cached(self, name: str, key: object, make: Callable[[], Value]) -> Value:
        """Return what was last made under this name, or make it anew if the key has changed."""
        if name not in self._cache or self._cache[name][0] != key:
            self._cache[name] = key, make()
        value: Value = self._cache[name][1]
        return value

    def page_run(self, state: PageState) -> PageRun:
        """Return the run that a state asks for."""
        photo = self.photos.chosen_in(state)

        def start() -> PageRun:
            values = self._layer_values(state) if self.network else self._kernel_values(state)
            values |= self._image_values(state)
            kernel = self.unedited_kernel(state)
            weights_source = kernel.spec if kernel else self.network
            order = weights_source.preparation.channel_order if weights_source else "rgb"
            return PageRun(photo, values, self.network, order)

        return self.cached("run", state.computation_key(), start)

    def network_recipe(self, state: PageState, *, every_layer: bool) -> Recipe:
        """Return the recipe for the network's own result, or for every layer that can run."""
        values = without(self._given_in_force(state), "layer") | self._image_values(state)
        if every_layer:
            values = without(values, "labels") | {"layer": (ALL_LAYERS,)}
        return only_recipe(request_for(values), self.network)

    def unedited_kernel(self, state: PageState) -> NamedKernel | None:
        """Return the chosen kernel as it was read. Random filters and pasted weights have none."""
        if state.kernel is None:
            return next(iter(self._given.get("kernel", ())), None)
        if state.kernel == kernels.PASTED and state.weights is not None:
            return None
        read = partial(kernels.read_offered_kernel, state.kernel)
        return self.cached("kernel", state.kernel, read)

    def has_transposed_kernel(self, state: PageState) -> bool:
        """Tell whether the kernel's own file makes it transposed. No flag can undo that."""
        kernel = self.unedited_kernel(state)
        return kernel is not None and kernel.spec.conv.conv_transpose

    def switchable_options(self, state: PageState) -> OptionValues:
        """Return the command line's options that have no control, and hold unless switched off."""
        values = without(self._given, *_FIXED_OPTIONS)
        if self.network:
            return without(values, "layer")
        if state.kernel is not None:
            return without(values, *_FIRST_KERNEL_OPTIONS)
        if state.weights is None:
            return values
        if self.unedited_kernel(state):
            return without(values, "kernel_size")  # The edited weights have their own size.
        return without(values, *_RANDOM_FILTER_OPTIONS)

    def _given_in_force(self, state: PageState) -> OptionValues:
        switched_on = without(self.switchable_options(state), *state.flags_off)
        return only(self._given, *_FIXED_OPTIONS, *switched_on)

    def _kernel_values(self, state: PageState) -> OptionValues:
        """Lay the chosen kernel, its edits and the controls over the command line's options."""
        values = self._given_in_force(state)
        kernel = self.unedited_kernel(state)
        if state.weights is not None:
            if kernel:
                values = kernels.options_in_file(kernel.spec) | values
            values = without(values, "layout")  # The editor's weights have their channels first.
            kernel = kernels.edited_kernel(state.weights, state.factor)
        if kernel:
            values = {"kernel": (kernel,)} | without(values, "kernel")
            if self._shows_first_kernel_of_chain(values):
                values["layer"] = (kernel.spec.name,)

        controls = state.control_values(*KERNEL_CONTROLS)
        if values.get("no_bias"):  # It removes the kernel's own bias, but not the control's.
            values = without(values, "no_bias" if "bias" in controls else "bias")
        values |= controls
        # The page shows only the one of these two controls that has a meaning.
        is_transposed = values.get("conv_transpose") or self.has_transposed_kernel(state)
        values = without(values, "border" if is_transposed else "output_padding")
        return _with_activation_and_pool_as_steps(values) if "then" in values else values

    def _shows_first_kernel_of_chain(self, values: OptionValues) -> bool:
        """Tell whether the wanted step is named after the kernel that the page can replace."""
        first_names = tuple(kernel.spec.name for kernel in self._given.get("kernel", ()))
        return values.get("layer") == first_names

    def _layer_values(self, state: PageState) -> OptionValues:
        assert self.network
        name = self.network.layer(state.layer or self.network.result).name
        values = self._given_in_force(state) | {"layer": (name,)}
        return values if name == self.network.result else without(values, "labels")

    def _image_values(self, state: PageState) -> OptionValues:
        photo = self.photos.chosen_in(state)
        values = state.control_values(*IMAGE_CONTROLS) | photo.reading_options
        # The page's arithmetic is that of a picture on a background, so the command's must be too.
        if photo.picture.has_alpha and "alpha" not in self._given_in_force(state):
            values["alpha"] = "white"
        return values


def _load_network(request: Request, loaded: Network | None) -> Network | None:
    if not request.network.network:
        return None
    why = f"with {spell('network')} in view, which shows the layers as they are"
    request.conv.refuse(why)
    request.kernels.refuse(why, "scale")
    (network,) = load_networks(request, loaded)
    return network


def _with_kernels_read(values: OptionValues) -> OptionValues:
    """Replace the name of each kernel by the kernel itself."""

    def read(step: object) -> object:
        return kernels.read_named_kernel(step) if isinstance(step, str) else step

    values = dict(values)
    if "kernel" in values:
        values["kernel"] = tuple(map(read, dict.fromkeys(values["kernel"])))
    if "then" in values:
        with located(spell_as_place("then")):
            values["then"] = tuple(map(read, values["then"]))
    return values


def _with_activation_and_pool_as_steps(values: OptionValues) -> OptionValues:
    """Move the first kernel's activation and pool among the steps, where a chain needs them."""
    values = dict(values)
    first_steps = []
    if activation := values.get("activation"):
        first_steps.append(Pointwise(activation=activation))
        values["activation"] = None  # The kernel's file may state one, which must not run too.
    if pool := values.pop("pool", None):
        first_steps.append(pool)
    return without(values, "then") | {"then": (*first_steps, *values["then"])}
