"""One set of `apply`'s options on one photo: what the page shows, and the commands that give it."""

import os
from typing import NamedTuple

from rgbconv_cli.loading import only_recipe
from rgbconv_cli.options.image import ChannelOrder
from rgbconv_cli.options.output import Output
from rgbconv_cli.output.destination import safe_name
from rgbconv_cli.parallel.cores import usable_cores
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.results.kinds import DrawnResult, FeatureMaps, FilteredPicture, layer_result
from rgbconv_cli.results.tiles import as_drawn
from rgbconv_cli.spelling import command_line
from rgbconv_cli.web.options import flags_for, request_for
from rgbconv_cli.web.photos import Photo
from rgbconv_cli.web.state import DRAWING_CONTROLS, OptionValues, PageState


class ShownCommand(NamedTuple):
    """A call of `apply` that gives what is on the screen."""

    photo: Photo
    values: OptionValues
    file_name: str

    def __str__(self) -> str:
        # The command for an upload is run in the photo's folder, wherever that is.
        flags = flags_for(self.values, for_any_folder=self.photo.is_upload)
        source = self.photo.source
        image = source.data if source.is_typed else source.name
        return command_line(["rgbconv", "apply", image, *flags, "-o", self.file_name])


class PageRun:
    """The run that the page shows. Its maps are computed only where they are read."""

    def __init__(
        self,
        photo: Photo,
        values: OptionValues,
        network: Network | None,
        weights_order: ChannelOrder,
    ) -> None:
        """`weights_order` is the order that the weights are written for. Edits do not change it."""
        self.photo = photo
        self.values = values
        self.network = network
        self.weights_order = weights_order
        self.request = request_for(values)
        self.recipe = only_recipe(self.request, network)
        self.run = Run(self.recipe, photo.picture, usable_cores())
        self.step, self.maps = next(self.run.results())
        self.result = layer_result(self.run, self.step, self.maps, Output())

    @property
    def is_swapped(self) -> bool:
        """Tell whether the image enters in another order than the weights are written for."""
        has_order = self.run.plan.input_shape[0] == 3
        return has_order and self.recipe.preparation.channel_order != self.weights_order

    @property
    def has_feature_maps(self) -> bool:
        """Tell whether the result is a set of maps, of which the page shows one at a time."""
        return isinstance(self.result, FeatureMaps)

    @property
    def is_in_colour(self) -> bool:
        """Tell whether the result is one picture of several channels."""
        return isinstance(self.result, FilteredPicture) and self.maps.shape[0] > 1

    def existing_map(self, number: int | None) -> int:
        """Return this map's number, or the last one's if there are not so many."""
        return min(number or 0, self.maps.shape[0] - 1)

    def sampled(self, every: int) -> "PageRun":
        """Return the run of a lone conv with a longer stride, which gives one output in `every`."""
        sweep = self.step.sweep
        assert sweep
        stride = tuple(axis.stride * every for axis in sweep)
        values = self.values | {"stride": stride, "padding": sweep.sides}
        return PageRun(self.photo, values, self.network, self.weights_order)

    def drawing_values(self, state: PageState, map_number: int) -> OptionValues:
        """Return the options with which `apply` draws this map as the page does."""
        values = state.control_values(*DRAWING_CONTROLS)
        if self.is_in_colour:
            values.pop("colormap", None)
        if self.has_feature_maps and self.maps.shape[0] > 1:
            values["maps"] = (map_number,)
        if self.has_feature_maps and self.network:
            values = {"colormap": "magma", **values, "overlay": True}
        return values

    def drawn_result(self, drawing_values: OptionValues) -> DrawnResult:
        """Return the result with the maps and the scales that these options ask for."""
        output = Output.from_values(drawing_values)
        return as_drawn(layer_result(self.run, self.step, self.maps, output))

    def commands(self, state: PageState, map_number: int) -> dict[str, ShownCommand]:
        """Return the commands that write the array and, where they suit, a picture and a table."""
        photo_name, _ = os.path.splitext(self.photo.name)
        result_name = self.step.name if self.recipe.asked else self.recipe.name
        stem = f"{safe_name(photo_name)}.{safe_name(result_name)}"
        commands = {"array": ShownCommand(self.photo, self.values, f"{stem}.npy")}
        if self.photo.picture.is_matrix:
            commands["table"] = ShownCommand(self.photo, self.values, f"{stem}.csv")
        if self._fits_in_a_png():
            values = self.values | self.drawing_values(state, map_number)
            commands["picture"] = ShownCommand(self.photo, values, f"{stem}.png")
        return commands

    def _fits_in_a_png(self) -> bool:
        if self.is_in_colour:
            return self.maps.shape[0] == 3 or self.run.picture.starts_with_rgb
        return isinstance(self.result, DrawnResult)
