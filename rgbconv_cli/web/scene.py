"""One set of `apply`'s flags on one photo: what the page shows, and the command that gives it."""

import os
from typing import NamedTuple

from rgbconv_cli.options.flags import as_arguments
from rgbconv_cli.options.output import Output
from rgbconv_cli.options.request import Request, read_request
from rgbconv_cli.output.destination import safe_name
from rgbconv_cli.parallel.cores import usable_cores
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.results.kinds import DrawnResult, layer_result
from rgbconv_cli.results.tiles import as_drawn
from rgbconv_cli.spelling import command_line
from rgbconv_cli.web.photos import Photo
from rgbconv_cli.web.state import DRAWING_CONTROLS, State

Flags = dict[str, object]


class Command(NamedTuple):
    image: str
    flags: Flags
    output: str

    def __str__(self) -> str:
        flags = as_arguments(self.flags)
        return command_line(["rgbconv", "apply", self.image, *flags, "-o", self.output])


class Scene:
    def __init__(
        self, photo: Photo, flags: Flags, request: Request, recipe: Recipe, written_for: str
    ) -> None:
        """`written_for` is the weights' channel order, which typed weights cannot tell."""
        self.photo, self.flags, self.request, self.recipe = photo, flags, request, recipe
        self.written_for = written_for
        self.run = Run(recipe, photo.picture, usable_cores())
        self.step, self.maps = next(self.run.results())
        has_order = self.run.plan.input_shape[0] == 3
        self.is_swapped = has_order and recipe.preparation.channel_order != written_for
        self.kind = self.step.content.kind
        self.is_in_colour = self.kind == "picture" and self.maps.shape[0] > 1

    def drawing_flags(self, state: State, number: int) -> Flags:
        """Those that `apply` takes for this kind of result, to draw the map with this number."""
        if not self.step.content.is_drawn:
            return {}
        flags: Flags = {**state.controlled(*DRAWING_CONTROLS)}
        if self.is_in_colour:
            flags.pop("colormap", None)
        if self.kind == "maps" and self.maps.shape[0] > 1:
            flags["maps"] = min(number, self.maps.shape[0] - 1)
        if self.kind == "maps" and self.request.network.network:
            flags = {"colormap": "magma", **flags, "overlay": True}
        return flags

    def output(self, state: State, number: int) -> Output:
        return read_request(self.drawing_flags(state, number)).output

    def view(self, output: Output) -> DrawnResult:
        return as_drawn(layer_result(self.run, self.step, self.maps, output))

    def commands(self, state: State, number: int) -> dict[str, Command]:
        stem = safe_name(os.path.splitext(self.photo.name)[0])
        name = f"{stem}.{safe_name(self.step.name if self.recipe.asked else self.recipe.name)}"
        image, drawn = self.photo.source.name, self.flags | self.drawing_flags(state, number)
        return {
            "picture": Command(image, drawn, f"{name}.png"),
            "array": Command(image, self.flags, f"{name}.npy"),
        }
