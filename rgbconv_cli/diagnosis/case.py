"""What is being diagnosed, and how flags on top of the user's own would run it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rgbconv_cli.diagnosis.suspects import Flags
from rgbconv_cli.errors import RgbconvError, UsageError
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.orientation import as_stored
from rgbconv_cli.loading import load_kernel_spec, load_networks, only_recipe
from rgbconv_cli.options.flags import as_arguments
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.options.kernel import ConvSpec, KernelSpec
from rgbconv_cli.options.request import NetworkChoice, Request, read_request
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import Recipe, make_recipe
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import ALL_LAYERS, INPUT

# A convolution by this is the input tensor itself.
UNCHANGED = ConvSpec(weights=np.ones((1, 1), np.float32))
_NOT_FOR_APPLY = {"kernel", "network", "weights", "layer", "observed", "tolerance", "json"}


def read_subject(request: Request, loaded: Network | None) -> tuple[KernelSpec | Network, Recipe]:
    """The kernel or network that the other program should compute, and its recipe as given."""
    if request.network.network:
        why = "with --network: diagnose finds those by itself"
        request.conv.refuse(why)
        request.kernels.refuse(why, "scale")
        (network,) = load_networks(request._replace(network=_source_of(request)), loaded)
        asked = tuple(name for name in request.network.layer if name not in (INPUT, ALL_LAYERS))
        recipe = make_recipe(network, request.preparation, asked)
        recipe.preparation.check(request.preparation)
        return network, recipe
    specs = tuple(map(load_kernel_spec, dict.fromkeys(request.kernels.kernel)))
    if not specs:
        request.conv.refuse("without --kernel")
        request.kernels.refuse("without --kernel")
        specs = (KernelSpec(name="identity", conv=UNCHANGED),)
    return specs[0], only_recipe(request._replace(kernels=replace(request.kernels, kernel=specs)))


def _source_of(request: Request) -> NetworkChoice:
    """Without the options that a search may set otherwise."""
    return replace(request.network, same_padding=False, eps=None)


class Case(NamedTuple):
    picture: Picture
    subject: KernelSpec | Network
    typed: Mapping[str, object]
    tolerance: float | None
    threads: int
    layer: str = ""  # Of a network.

    def options(self, flags: Flags) -> dict[str, object]:
        merged = {**self.typed, **flags}
        return {
            name: value
            for name, value in merged.items()
            if name not in _NOT_FOR_APPLY and value is not None
        }

    def arguments(self, flags: Flags) -> list[str]:
        return as_arguments(self.options(flags))

    def preparation(self, flags: Flags) -> Preparation:
        return read_request(self.options(flags)).preparation.overriding(self.subject.preparation)

    def picture_for(self, flags: Flags) -> Picture:
        return as_stored(self.picture) if "ignore_orientation" in flags else self.picture

    def size_for(self, flags: Flags) -> tuple[int, int]:
        _, height, width = self.picture.shape
        is_turned = "ignore_orientation" in flags and self.picture.orientation > 4
        return (width, height) if is_turned else (height, width)

    def recipe(self, flags: Flags) -> Recipe:
        options = self.options(flags)
        if isinstance(self.subject, KernelSpec):
            return only_recipe(read_request(options | {"kernel": self.subject}))
        request = read_request(options | {"network": self.subject.label, "layer": self.layer})
        recipe = only_recipe(request, self.subject)
        if recipe.untrained:
            raise UsageError(f"{recipe.name} has no trained weights", "Add --weights FILE.")
        return recipe

    def expected_shapes(self) -> list[Shape]:
        """The result's as given; none if the weights do not suit the image as it is."""
        try:
            return [self.recipe({}).plan(self.picture.shape).steps[-1].output_shape]
        except RgbconvError:
            return []

    def run(self, flags: Flags) -> Run:
        """The very flags that would be reported, as `apply` runs them."""
        return Run(self.recipe(flags), self.picture_for(flags), self.threads)
