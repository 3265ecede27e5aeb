"""What rgbconv computes with the user's own options, and with changes to them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rgbconv_cli.diagnosis.ending import Ending
from rgbconv_cli.diagnosis.suspects.suspect import (
    UNSTATED,
    Changes,
    Edit,
    WeightEdit,
    edits_of,
    is_option_value,
)
from rgbconv_cli.engine.maps import Floats
from rgbconv_cli.engine.rounding import fit, round_floats
from rgbconv_cli.errors import RgbconvError, UsageError
from rgbconv_cli.images.picture import ORIENT_CODES, Picture, as_stored, turn, turn_back
from rgbconv_cli.images.prepare import resize_and_crop
from rgbconv_cli.loading import load_kernel_spec, load_networks, only_recipe
from rgbconv_cli.networks.external.tokens import with_plain_tokens
from rgbconv_cli.options import commands
from rgbconv_cli.options.flags import as_arguments
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.options.kernel import ConvSpec, KernelSpec
from rgbconv_cli.options.request import Request, read_request
from rgbconv_cli.options.settings import Settings
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import Recipe, make_recipe
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import ALL_LAYERS, INPUT, Activation, Conv
from rgbconv_cli.spelling import spell

# A convolution with this kernel gives the input tensor itself.
IDENTITY_CONV = ConvSpec(weights=np.ones((1, 1), np.float32))
# The options that apply to a whole network. The others apply to one conv layer.
NETWORK_OPTIONS = frozenset([*commands.IMAGE, "same_padding", "eps"])

# These name the subject or the question, so they are not among the flags of an answer.
_NOT_SETTINGS = frozenset(
    ["kernel", "network", "weights", "layer", "observed", "tolerance", "json"]
).union(["dtype", "check", "output", "overwrite"])
# A run gives floats. These convert them afterwards, so they are among the flags but not in a run.
_INTEGER_OPTIONS = ("dtype", "round", "overflow")
_EMPTY_REQUEST = read_request({})


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Baseline:
    """An image, the kernel or network that the port should run on it, and the user's options."""

    picture: Picture
    subject: KernelSpec | Network
    stated: Mapping[str, object]  # The user's options, as values of their own types.
    as_written: Mapping[str, object]  # The same as the user wrote them, to be shown again.
    tolerance: float | None
    threads: int
    layer: str = ""  # The layer that is compared, if the subject is a network.
    kernel_text: str = ""  # What the user wrote for the kernel, such as a formula.

    @classmethod
    def of_request(
        cls, request: Request, picture: Picture, subject: KernelSpec | Network, threads: int
    ) -> "Baseline":
        groups = [group for group in request if isinstance(group, Settings)]
        values = {name: getattr(group, name) for group in groups for name in group.given}
        names = [name for name in request.typed if name not in _NOT_SETTINGS]
        stated = {name: values[name] for name in names}
        as_written = {name: request.typed[name] for name in names}
        if _states_integers(request):
            implied = {"dtype": request.output.dtype}
            if not ("values" in stated or subject.preparation.states_values):
                implied["values"] = "raw"  # As in `apply` with an integer type.
            stated, as_written = stated | implied, as_written | implied
        texts = [kernel for kernel in request.kernels.kernel if isinstance(kernel, str)]
        return cls(
            picture=picture,
            subject=subject,
            stated=stated,
            as_written=as_written,
            tolerance=request.question.tolerance,
            threads=threads,
            kernel_text=texts[0] if texts else "",
        )

    @property
    def is_input_only(self) -> bool:
        """True if there is no kernel or network, so that the result is the input tensor."""
        return isinstance(self.subject, KernelSpec) and self.subject.conv is IDENTITY_CONV

    @property
    def states_integers(self) -> bool:
        """True if the user has said how the port should turn its sums into integers."""
        return "dtype" in self.stated

    @property
    def has_plain_bytes(self) -> bool:
        """True for a grey or RGB picture of 8 bits, which is what cameras and devices handle."""
        picture = self.picture
        is_bytes = picture.pixels.dtype == np.uint8 and picture.white == 255
        return is_bytes and picture.shape[0] in (1, 3) and not picture.has_alpha

    @property
    def has_rgb_bytes(self) -> bool:
        return self.has_plain_bytes and self.picture.shape[0] == 3

    def at_layer(self, layer: str) -> "Baseline":
        return replace(self, layer=layer)

    def keeping_options(self, names: Collection[str]) -> "Baseline":
        """Return a copy with only these of the user's options."""
        kept = [name for name in self.stated if name in names]
        return replace(
            self,
            stated={name: self.stated[name] for name in kept},
            as_written={name: self.as_written[name] for name in kept},
        )

    def request(self, changes: Changes) -> Request:
        """Return the request that runs the subject with the user's options and these changes."""
        values = _changed(self.stated, changes)
        for name in _INTEGER_OPTIONS:
            values.pop(name, None)
        if isinstance(self.subject, KernelSpec):
            values["kernel"] = (self.kernel_text if "kernel_size" in values else self.subject,)
        else:
            values |= {"network": self.subject.label, "layer": (self.layer,)}
        return _EMPTY_REQUEST.with_values(values)

    def preparation(self, changes: Changes) -> Preparation:
        stated = Preparation.from_values(_changed(self.stated, changes))
        return stated.overriding(self.subject.preparation)

    def photo(self, changes: Changes) -> Picture:
        """Return the picture as the port would have it, just before it resizes."""
        picture = self.picture
        stated_turn = self.request({}).reading.orient if "orient" in self.stated else None
        if "ignore_orientation" in changes:
            picture = as_stored(picture)
            if "orient" not in changes:
                picture = _turned(picture, stated_turn)
        elif "orient" in changes:
            picture = picture._replace(pixels=turn_back(picture.pixels, ORIENT_CODES[stated_turn]))
        for name, value in changes.items():  # An edit may come before the turn or after it.
            if name == "orient":
                picture = _turned(picture, value)
            elif isinstance(value, Edit) and not value.is_after_resize:
                picture = picture._replace(pixels=value.apply(picture.pixels))
        return picture

    def prepared(self, changes: Changes) -> tuple[Picture, Preparation]:
        """Return a picture, and the steps that are left to make the port's input tensor of it."""
        picture, preparation = self.photo(changes), self.preparation(changes)
        if not any(edit.is_after_resize for edit in edits_of(changes)):
            return picture, preparation
        framed = edited(resize_and_crop(picture, preparation), changes, is_after_resize=True)
        return framed, replace(preparation, resize=None, crop=None, letterbox=None, offset=None)

    def conv(self, changes: Changes) -> Conv:
        """Build the one layer of a subject that is a kernel."""
        (conv,) = self.recipe(changes).layers
        assert isinstance(conv, Conv)
        return conv

    def ending(self, changes: Changes) -> Ending:
        """Return what happens to the sums of a subject that is a kernel."""
        return Ending.of(_changed(self.stated, changes), self._intended_activation)

    @cached_property
    def _intended_activation(self) -> Activation | None:
        return self.conv({}).activation

    def recipe(self, changes: Changes) -> Recipe:
        if isinstance(self.subject, KernelSpec):
            return _with_edited_weights(only_recipe(self.request(changes)), changes)
        recipe = only_recipe(self.request(changes), self.subject)
        if recipe.untrained:
            raise UsageError(
                f"{recipe.name} has no trained weights",
                f"Add them, as in {spell('weights', 'model.safetensors')}.",
            )
        return recipe

    def run(self, changes: Changes) -> Run:
        """Set up the run that `apply` would make with the flags of these changes."""
        picture, preparation = self.prepared(changes)
        return Run(replace(self.recipe(changes), preparation=preparation), picture, self.threads)

    def compute(self, changes: Changes) -> Floats:
        """Compute the result with these changes, and convert it to any integer type among them."""
        values = self.run(changes).result().compute(self.threads)
        options = _changed(self.stated, changes)
        if "dtype" not in options:
            return values
        whole = round_floats(values, options.get("round", "even"))
        fitted = fit(np.nan_to_num(whole), options["dtype"], options.get("overflow", "saturate"))
        return fitted.values.astype(np.float32)

    def expected_shape(self) -> Shape | None:
        """Return the result's shape, or None if the weights do not suit the image as it is."""
        try:
            return self.recipe({}).plan(self.picture.shape).steps[-1].output_shape
        except RgbconvError:
            return None

    def flags(self, changes: Changes) -> list[str]:
        """Write the user's options and these changes as flags for `apply`."""
        return as_arguments(self._with_stated_values(_changed(self.as_written, changes)))

    def input_tensor_flags(self, changes: Changes) -> list[str]:
        """Write the flags that give the input tensor without the subject's own preparation."""
        options = _changed(self.as_written, changes)
        stated = {name: value for name, value in options.items() if name in commands.IMAGE}
        preparation = self.preparation(changes)
        implied = {
            name: value for name, value in preparation.changes().items() if name not in stated
        }
        if not (preparation.resize or preparation.letterbox):
            implied.pop("resample", None)
        if "dtype" in changes:  # The tensor is quantised.
            quantising = ("scale", "bias", *_INTEGER_OPTIONS)
            stated |= {name: options[name] for name in quantising if name in options}
        return as_arguments(self._with_stated_values(implied | stated))

    def _with_stated_values(self, options: dict[str, Any]) -> dict[str, Any]:
        """With an integer type, `apply` takes the stored pixels unless it is told otherwise."""
        if "dtype" in options and "values" not in options:
            return {**options, "values": self.preparation({}).values}
        return options


def _states_integers(request: Request) -> bool:
    """Tell whether the port should compute integers. A type alone only says how to read a dump."""
    return not request.output.given.isdisjoint(["round", "overflow"])


def _turned(picture: Picture, orient: str | None) -> Picture:
    return picture._replace(pixels=turn(picture.pixels, ORIENT_CODES[orient]))


def edited(picture: Picture, changes: Changes, *, is_after_resize: bool) -> Picture:
    """Apply those of the edits that come before the resize, or those that come after it."""
    for edit in edits_of(changes):
        if edit.is_after_resize == is_after_resize:
            picture = picture._replace(pixels=edit.apply(picture.pixels))
    return picture


def _with_edited_weights(recipe: Recipe, changes: Changes) -> Recipe:
    for edit in changes.values():
        if isinstance(edit, WeightEdit):
            (conv,) = recipe.layers
            assert isinstance(conv, Conv) and conv.weights is not None
            recipe = replace(recipe, layers=(conv.holding(edit.apply(conv.weights)),))
    return recipe


def network_changes(changes: Changes) -> dict[str, Any]:
    """Keep the changes to the image and to a whole network, and drop those to one layer."""
    return {
        name: value
        for name, value in changes.items()
        if name in NETWORK_OPTIONS or isinstance(value, Edit)
    }


def _changed(options: Mapping[str, object], changes: Changes) -> dict[str, Any]:
    merged = {**options, **changes}
    return {
        name: value
        for name, value in merged.items()
        if value is not UNSTATED and is_option_value(value)
    }


def load_subject(request: Request, loaded: Network | None) -> tuple[KernelSpec | Network, Recipe]:
    """Load the kernel or network that the port should compute, and make its recipe."""
    if not request.kernels.kernel:
        request.output.refuse(f"without {spell('kernel')}", "round", "overflow")
    if _states_integers(request):
        request.output.check_rounding()
    if request.network.network:
        return _load_network(request, loaded)
    kernels = tuple(map(load_kernel_spec, dict.fromkeys(request.kernels.kernel)))
    if not kernels:
        why = f"without {spell('kernel')}"
        if needing_a_kernel := sorted(request.conv.given - {"activation"}):
            request.conv.refuse(why, *needing_a_kernel)
        request.kernels.refuse(why)
        kernels = (KernelSpec(name="identity", conv=IDENTITY_CONV),)
    elif "kernel_size" in request.conv.given:  # It needs the formula, and not its weights.
        return kernels[0], only_recipe(request)
    return kernels[0], only_recipe(request.with_values({"kernel": kernels}))


def _load_network(request: Request, loaded: Network | None) -> tuple[Network, Recipe]:
    why = f"with {spell('network')}: diagnose finds those by itself"
    request.conv.refuse(why)
    request.kernels.refuse(why, "scale")
    # The search may set these two otherwise, so they are applied to each run and not here.
    unchanged = request.with_values({"same_padding": False, "eps": None})
    (network,) = load_networks(unchanged, loaded)
    network = with_plain_tokens(network)  # A dump has them in the model's own shape.
    asked = tuple(name for name in request.network.layer if name not in (INPUT, ALL_LAYERS))
    recipe = make_recipe(network, request.preparation, asked)
    recipe.preparation.check(request.preparation)
    return network, recipe
