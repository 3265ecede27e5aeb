"""Which files a recipe gives. That is decided once, and then filled in for each input."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Self

from rgbconv_cli import __version__
from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.images.read.sources import Source
from rgbconv_cli.options.output import FORMATS, Output
from rgbconv_cli.options.request import Request
from rgbconv_cli.output.destination import Destination, FileName, safe_name
from rgbconv_cli.output.protection import check_replaceable
from rgbconv_cli.output.stamps import OutputFile, Stamp, digest_of
from rgbconv_cli.pipeline.recipe import Recipe, check_limits
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.layers import ALL_LAYERS, Content
from rgbconv_cli.planning.plan import infer_contents
from rgbconv_cli.results.kinds import KINDS
from rgbconv_cli.results.layer_result import LayerResult, MapSummary, Preset
from rgbconv_cli.spelling import spell, spell_as_place
from rgbconv_cli.words import counted

# For each layer that is written, the name of each map's file. A single file has the number 0.
FileNames = dict[str, dict[int, FileName]]


class OutputPlan:
    """All about one recipe's files that does not depend on an image's pixels."""

    is_printed = False  # True if the values go into the report, and into no file.

    def __init__(
        self,
        recipe: Recipe,
        output: Output,
        destination: Destination,
        request: Request,
        presets: Mapping[str, Preset],
    ) -> None:
        self.recipe, self.output, self.destination = recipe, output, destination
        self.reading, self.presets = request.reading, presets
        self.is_one_file = bool(destination.file) and not destination.discards
        self.keeps_stamps_beside = not destination.file or request.batching.skip_existing
        self.check_size = partial(check_limits, recipe)
        # Before an image is read, it is taken to be a colour photo.
        self.usual_channels = recipe.network.channels or (1 if recipe.preparation.gray else 3)
        contents = self._contents(self.usual_channels)
        self.is_sheet = self._needs_a_sheet(contents)
        self._names: dict[int, FileNames] = {}
        self._digests: dict[str, int] = {}
        is_drawn_apart = not output.is_array and not self.is_sheet
        self.writes_a_filtered_picture = is_drawn_apart and any(
            contents[layer].kind == "picture" for layer in self.names()
        )

    def with_presets(self, presets: Mapping[str, Preset]) -> Self:
        plan = copy(self)
        plan.presets = presets
        return plan

    def start_run(self, picture: Picture, threads: int) -> Run:
        """Prepare a picture, with the bands and the transparency that the files can hold."""
        format = FORMATS[self.output.format]
        if self.is_sheet or not format.has_bands:
            picture = self.recipe.bands_for(picture, must_be_drawn=True)
        return Run(self.recipe, picture, threads, may_keep_alpha=self.is_sheet or format.has_alpha)

    def names(self, channels: int | None = None) -> FileNames:
        """Name the files. Only a layer that joins the image's channels depends on their number."""
        channels = channels or self.usual_channels
        if channels not in self._names:
            self._names[channels] = self._plan_names(self._contents(channels))
        return self._names[channels]

    def file_count(self, names: Collection[int]) -> int:
        """Count the files that are really written, of those that one layer has names for."""
        return min(len(names), self.output.top or len(names))

    def paths(self, source: Source, frame: int) -> list[str]:
        """List every path that may be written for a colour photo."""
        paths: list[str] = []
        for names in self.names().values():
            of_layer = [self.destination.path(source, name, frame) for name in names.values()]
            # If only one of the maps is written, their names may be the same.
            paths += dict.fromkeys(of_layer) if self.file_count(names) == 1 else of_layer
        return paths

    def files_for(self, source: Source, checksum: Callable[[], int], frame: int) -> "ImageFiles":
        """Return the files of one input. `checksum` gives that of its contents."""
        if self.is_sheet:
            from rgbconv_cli.results.sheet import SheetFile

            return SheetFile(self, source, checksum, frame)
        return ImageFiles(self, source, checksum, frame)

    def digest(self, layer: str) -> int:
        """Make a checksum of all that decides a layer's files, apart from the input."""
        if layer not in self._digests:
            recipe = self.recipe
            self._digests[layer] = digest_of(
                __version__,
                self.reading,
                replace(self.output, output=None, name=None, overwrite=False),
                recipe.preparation,
                recipe.seed,
                *self._exact_numbers(),
                *recipe.network.runner.fingerprint(),
                *(self._all_on_a_sheet() if self.is_sheet else self._layers_behind(layer)),
            )
        return self._digests[layer]

    def _exact_numbers(self) -> Sequence[object]:
        if not self.output.is_integer:
            return ()
        from rgbconv_cli.exact.filters import fractions_in

        return fractions_in(self.recipe.layers)

    def _all_on_a_sheet(self) -> list[object]:
        recipe = self.recipe
        return [recipe.name, recipe.asked, recipe.classes, self.presets, *recipe.layers]

    def _layers_behind(self, name: str) -> list[object]:
        """List a layer and those before it. A name counts only if it seeds random weights."""
        layers = self.recipe.network.leading_to([name])
        positions = {layer.name: str(position) for position, layer in enumerate(layers)}
        nameless = [
            replace(
                layer,
                name=layer.name if layer.untrained else "",
                sources=tuple(positions.get(source, source) for source in layer.sources),
            )
            for layer in layers
        ]
        return [self.presets.get(name), *nameless]

    def _contents(self, channels: int) -> dict[str, Content]:
        """Find what each wanted layer gives."""
        order = self.recipe.preparation.channel_order
        contents = infer_contents(self.recipe.layers, channels, order)
        wanted = {name: contents[name] for name in self.recipe.shown}
        _check_chosen_maps(wanted.values(), self.output)
        if self.output.colormap == "rgb" and not self.output.is_array:
            from rgbconv_cli.results.colour_picture import as_colour_content

            return {name: as_colour_content(wanted[name], self.output) for name in wanted}
        return wanted

    def _needs_a_sheet(self, contents: Mapping[str, Content]) -> bool:
        """A sheet is drawn if it is asked for, or if one picture file has to show several maps."""
        output, last = self.output, contents[self.recipe.shown[-1]]
        if output.is_array or not (output.sheet or self.is_one_file):
            return False
        if not (output.sheet or self.recipe.shows_several):
            if last.kind == "array":
                raise UsageError(
                    "the result is neither maps nor a vector", f"End {spell('output')} in .npy."
                )
            if last.kind == "picture" or self.file_count(output.chosen_maps(last.maps)) == 1:
                return False
        if output.depth not in (None, "8"):
            raise UsageError(
                "several maps in one picture file make a sheet, which has 8 bits",
                f"Give {spell('output')} a folder or a .npy file.",
            )
        return True

    def _plan_names(self, contents: Mapping[str, Content]) -> FileNames:
        recipe, output = self.recipe, self.output
        if self.is_sheet:
            return {recipe.shown[-1]: {0: self._name("+".join(recipe.asked))}}
        if output.is_array and self.is_one_file and recipe.shows_several:
            raise UsageError(
                "each layer needs an array file of its own", f"Give {spell('output')} a folder."
            )
        names: FileNames = {}
        for layer, content in contents.items():
            if content.kind == "maps" and not output.chosen_maps(content.maps):
                continue
            if output.is_array:
                names[layer] = {0: self._name(layer)}
            elif of_layer := self._picture_names(layer, content):
                names[layer] = of_layer
        return names

    def _picture_names(self, layer: str, content: Content) -> dict[int, FileName]:
        recipe = self.recipe
        if ALL_LAYERS in recipe.asked:
            if not content.is_drawn and layer not in recipe.network.outputs:
                return {}
        elif content.kind == "vector" and layer != recipe.shown[-1]:
            raise UsageError(
                f"{spell('layer', layer)} is a vector, and only the last layer's is printed",
                f"Add {spell('format', 'npy')} or {spell('sheet', True)}.",
            )
        if content.is_drawn:
            limits.check(f"maps of layer {layer}", content.maps, limits.MAPS, "Use fewer.")
        return KINDS[content.kind].picture_names(content, self._name(layer), self.output)

    def _name(self, layer: str) -> FileName:
        kernel = safe_name(self.recipe.name)
        if self.recipe.asked:
            kernel += f".{safe_name(layer)}"
        return FileName(kernel, self.output.format)


class ImageFiles:
    """The result files of one input."""

    def __init__(
        self, plan: OutputPlan, source: Source, checksum: Callable[[], int], frame: int
    ) -> None:
        self.plan, self.source, self.checksum, self.frame = plan, source, checksum, frame
        self.written: list[str] = []  # The paths so far.
        # Resuming and animations use this to send a file's contents somewhere else.
        self.redirect: Callable[[OutputFile], OutputFile] = lambda file: file

    def write(self, result: LayerResult, *, must_measure: bool) -> list[MapSummary]:
        """Write one layer's files, if it has any."""
        layer, channels = result.step.name, result.run.plan.input_shape[0]
        if layer not in self.plan.names(channels):
            return []
        return result.write(partial(self.take, layer, channels), must_measure=must_measure)

    def take(self, layer: str, channels: int, number: int) -> OutputFile:
        """Return a map's file, and count it among those that are written."""
        file = self.file(layer, channels, number)
        name = self.plan.names(channels)[layer][number]
        # The usual names were checked before the run. An image with other channels may add more.
        is_new_name = name != self.plan.names().get(layer, {}).get(number)
        if is_new_name and self.plan.destination.folder:
            check_replaceable(file.full_path, self.plan.output)
        self.written.append(file.path)
        return self.redirect(file)

    def file(self, layer: str, channels: int | None, number: int) -> OutputFile:
        plan, destination = self.plan, self.plan.destination
        name = plan.names(channels)[layer][number]
        frame = self.frame if destination.separates_frames else None
        title = os.path.basename(self.source.name) if plan.is_sheet else None
        stamp = Stamp(self.checksum(), digest_of((plan.digest(layer), number, frame, title)))
        path = destination.path(self.source, name, self.frame)
        return OutputFile(
            path, name.format, stamp, destination.current_folder, plan.keeps_stamps_beside
        )


def _check_chosen_maps(contents: Collection[Content], output: Output) -> None:
    """Refuse the options that choose among feature maps, if there are no such maps."""
    most = max((content.maps for content in contents if content.kind == "maps"), default=0)
    if not most:
        why = "when the result is a filtered picture or a vector, and not feature maps"
        fix = "Leave it out."
        if any(content.kind == "vector" for content in contents):
            fix = (
                f"Choose a layer of maps with {spell('layer')}. "
                f"For a whole vector, use {spell('format', 'npy')}."
            )
        output.refuse(why, "maps", "top", "overlay", fix=fix)
    elif max(output.maps, default=0) >= most:
        raise UsageError(
            f"{spell_as_place('maps')}: there is no map {max(output.maps)} "
            f"among {counted(most, 'map')}",
            "They are counted from 0.",
        )
