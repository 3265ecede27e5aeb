"""What rgbconv computes with the user's own options, and with changes to them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rgbconv_cli.diagnosis.suspects.suspect import UNSTATED, Changes
from rgbconv_cli.errors import RgbconvError, UsageError
from rgbconv_cli.images.picture import Picture, as_stored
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
from rgbconv_cli.planning.geometry import Pair, Shape
from rgbconv_cli.planning.layers import ALL_LAYERS, INPUT
from rgbconv_cli.spelling import spell

# A convolution with this kernel gives the input tensor itself.
IDENTITY_CONV = ConvSpec(weights=np.ones((1, 1), np.float32))
# The options that apply to a whole network. The others apply to one conv layer.
NETWORK_OPTIONS = frozenset([*commands.IMAGE, "same_padding", "eps"])

# These name the subject or the question, so they are not among the flags of an answer.
_NOT_SETTINGS = frozenset(
    ["kernel", "network", "weights", "layer", "observed", "tolerance", "json"]
)
_FIRST_SIDEWAYS_ORIENTATION = 5  # EXIF orientations 5 to 8 swap the height and the width.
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

    @classmethod
    def of_request(
        cls, request: Request, picture: Picture, subject: KernelSpec | Network, threads: int
    ) -> "Baseline":
        groups = [group for group in request if isinstance(group, Settings)]
        values = {name: getattr(group, name) for group in groups for name in group.given}
        names = [name for name in request.typed if name not in _NOT_SETTINGS]
        return cls(
            picture=picture,
            subject=subject,
            stated={name: values[name] for name in names},
            as_written={name: request.typed[name] for name in names},
            tolerance=request.question.tolerance,
            threads=threads,
        )

    @property
    def is_input_only(self) -> bool:
        """True if there is no kernel or network, so that the result is the input tensor."""
        return isinstance(self.subject, KernelSpec) and self.subject.conv is IDENTITY_CONV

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
        if isinstance(self.subject, KernelSpec):
            values["kernel"] = (self.subject,)
        else:
            values |= {"network": self.subject.label, "layer": (self.layer,)}
        return _EMPTY_REQUEST.with_values(values)

    def preparation(self, changes: Changes) -> Preparation:
        stated = Preparation.from_values(_changed(self.stated, changes))
        return stated.overriding(self.subject.preparation)

    def photo(self, changes: Changes) -> Picture:
        """Return the picture as the port would have loaded it."""
        return as_stored(self.picture) if "ignore_orientation" in changes else self.picture

    def photo_size(self, changes: Changes) -> Pair:
        """Return the height and width of `photo`, without turning any pixels."""
        _, height, width = self.picture.shape
        is_sideways = self.picture.orientation >= _FIRST_SIDEWAYS_ORIENTATION
        if is_sideways and "ignore_orientation" in changes:
            return width, height
        return height, width

    def recipe(self, changes: Changes) -> Recipe:
        if isinstance(self.subject, KernelSpec):
            return only_recipe(self.request(changes))
        recipe = only_recipe(self.request(changes), self.subject)
        if recipe.untrained:
            raise UsageError(
                f"{recipe.name} has no trained weights",
                f"Add them, as in {spell('weights', 'model.safetensors')}.",
            )
        return recipe

    def run(self, changes: Changes) -> Run:
        """Set up the run that `apply` would make with the flags of these changes."""
        return Run(self.recipe(changes), self.photo(changes), self.threads)

    def expected_shape(self) -> Shape | None:
        """Return the result's shape, or None if the weights do not suit the image as it is."""
        try:
            return self.recipe({}).plan(self.picture.shape).steps[-1].output_shape
        except RgbconvError:
            return None

    def flags(self, changes: Changes) -> list[str]:
        """Write the user's options and these changes as flags for `apply`."""
        return as_arguments(_changed(self.as_written, changes))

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
        return as_arguments(implied | stated)


def _changed(options: Mapping[str, object], changes: Changes) -> dict[str, Any]:
    merged = {**options, **changes}
    return {name: value for name, value in merged.items() if value is not UNSTATED}


def load_subject(request: Request, loaded: Network | None) -> tuple[KernelSpec | Network, Recipe]:
    """Load the kernel or network that the port should compute, and make its recipe."""
    if request.network.network:
        return _load_network(request, loaded)
    kernels = tuple(map(load_kernel_spec, dict.fromkeys(request.kernels.kernel)))
    if not kernels:
        why = f"without {spell('kernel')}"
        if needing_a_kernel := sorted(request.conv.given - {"activation"}):
            request.conv.refuse(why, *needing_a_kernel)
        request.kernels.refuse(why)
        kernels = (KernelSpec(name="identity", conv=IDENTITY_CONV),)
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
