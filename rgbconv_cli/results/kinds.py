"""The four kinds of result. Each knows how its files are named, and how it is scaled and drawn.

Files, sheets, previews and the page all start from `layer_result`, so they show the same thing.
The code for an option that most runs do not use is imported when that option is met.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import IO, Self

import numpy as np

from rgbconv_cli.drawing.colormaps import colormap, palette
from rgbconv_cli.drawing.scales import GREY_LEVELS, Scale, choose_scales, merge_ranges
from rgbconv_cli.engine.maps import LAST_WHOLE_FLOAT32, ROUNDING, Floats, Maps, Selected, split
from rgbconv_cli.engine.ranges import ValueRange, measure_ranges
from rgbconv_cli.engine.tensor import PlainArray, RearrangedMaps
from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.write.pictures import writes_in_bands
from rgbconv_cli.options.output import FORMATS, Output
from rgbconv_cli.output.canvases import map_canvas, picture_canvas
from rgbconv_cli.output.destination import FileName, safe_name
from rgbconv_cli.output.encoders import Encoder, MapsEncoder, PictureEncoder
from rgbconv_cli.output.stamps import OutputFile
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import Content, Conv, Weighted
from rgbconv_cli.planning.plan import Step
from rgbconv_cli.results.layer_result import FileFor, LayerResult, MapSummary, Preset
from rgbconv_cli.spelling import spell

OpenFile = Callable[[OutputFile], IO[bytes]]

_MOST_OPEN_FILES = 32
# Filters share much of their work, so maps are computed in groups. If fewer than the smallest
# group fit in memory, none are kept there, and a larger group is computed twice.
_SMALLEST_KEPT_GROUP = 4
_GROUP_IF_NOT_KEPT = 8


def layer_result(
    run: Run, step: Step, maps: Maps, output: Output, preset: Preset | None = None
) -> LayerResult:
    """Wrap a layer's maps in the class of their kind, as the output options ask for them."""
    if output.colormap == "rgb" and step.content.is_drawn and not output.is_array:
        from rgbconv_cli.results.colour_picture import colour_picture

        return colour_picture(run, step, maps, output).as_asked(preset)
    if isinstance(maps, RearrangedMaps) and output.format == "npy" and _takes_all_as_is(output):
        step = step._replace(content=Content("array", 1), output_shape=maps.array.shape)
        maps = PlainArray(maps.array)
    if run.original.is_matrix and _outgrows_float32(run, maps, output):
        output = replace(output, dtype="float64")
    result = KINDS[step.content.kind].whole(run, step, maps, output).as_asked(preset)
    if not (output.is_typed and result.numbers):
        return result
    from rgbconv_cli.results.typed import TypedResult

    return TypedResult.of(result)


def _outgrows_float32(run: Run, maps: Maps, output: Output) -> bool:
    """True if a matrix's result is text, and float32 could lose the last digits of its sums."""
    if not output.is_text or "dtype" in output.given:
        return False
    largest_sum = float(maps.noise().max()) / ROUNDING
    return max(run.tensor.peak, largest_sum) > LAST_WHOLE_FLOAT32


def _takes_all_as_is(output: Output) -> bool:
    """True unless options choose maps or their layout. An array then has the model's own shape."""
    return not (output.maps or output.top or "output_layout" in output.given)


def single_map_result(run: Run, step: Step, one_map: Maps, output: Output) -> "FeatureMaps":
    """Wrap a feature map that is not the layer's own, but lies where its maps do."""
    step = step._replace(content=Content("maps", 1))
    return FeatureMaps.whole(run, step, one_map, output).as_asked()


class DrawnResult(LayerResult, ABC):
    """A result that has a height and a width, and so can be drawn."""

    @abstractmethod
    def scale_groups(self) -> list[range]:
        """Group the maps that are stretched together."""

    @abstractmethod
    def draw(self, file_for: FileFor, *, must_measure: bool) -> list[MapSummary]:
        """Write the result as picture files."""

    @classmethod
    def whole(cls, run: Run, step: Step, maps: Maps, output: Output) -> Self:
        if run.original.is_matrix:
            from rgbconv_cli.engine.short_decimals import ShortDecimals

            maps = ShortDecimals(maps)
        return super().whole(run, step, maps, output)

    def write(self, file_for: FileFor, *, must_measure: bool) -> list[MapSummary]:
        if self.output.is_array:
            return super().write(file_for, must_measure=must_measure)
        return self.draw(file_for, must_measure=must_measure)

    def as_asked(self, preset: Preset | None = None) -> Self:
        scales: Sequence[Scale] = ()
        if preset:
            scales = [preset.scales[number] for number in self.numbers]
        elif isinstance(self.output.range, tuple):
            scales = [Scale(*self.output.range)] * len(self.numbers)
        elif self.output.range == "auto":
            scales = self.natural_scales()
        elif self.output.percent is not None:
            from rgbconv_cli.results.percentiles import percentile_scales

            scales = percentile_scales(self)
        return replace(self, fixed_scales=scales) if scales else self

    def natural_scales(self) -> list[Scale]:
        """Return the scales that these values have by themselves, if they have any."""
        return []

    def scales_for(self, ranges: Sequence[ValueRange]) -> list[Scale]:
        if self.fixed_scales:
            return list(self.fixed_scales[: len(ranges)])
        return choose_scales(ranges, self.output.range, colormap(self.output.colormap).diverging)

    def only(self, positions: Sequence[int]) -> Self:
        """Keep the maps at these positions, in this order."""
        scales = self.fixed_scales
        return replace(
            self,
            maps=Selected(self.maps, positions),
            numbers=[self.numbers[position] for position in positions],
            fixed_scales=[scales[position] for position in positions] if scales else (),
        )

    def strongest(self, count: int) -> Self:
        """Keep the maps with the largest mean size, the strongest first."""
        from rgbconv_cli.engine.statistics import strongest

        return self.only(strongest(self.maps, count, self.run.threads))

    def _with_gaps(self, *, in_any_map: bool) -> Self:
        """Make the cells that the input lacks transparent. An array keeps them as NaN."""
        if not self.run.original.has_gaps or self.output.is_array:
            return self
        from rgbconv_cli.engine.transparency import WithGaps

        return replace(self, maps=WithGaps(self.maps, self.run.picture.white or 1, in_any_map))


class FeatureMaps(DrawnResult):
    """What a bank of filters gives. Each map has a scale and a file of its own."""

    @classmethod
    def whole(cls, run: Run, step: Step, maps: Maps, output: Output) -> Self:
        return super().whole(run, step, maps, output)._with_gaps(in_any_map=False)

    @classmethod
    def picture_names(cls, content: Content, name: FileName, output: Output) -> dict[int, FileName]:
        """Under `--top`, every map that may be chosen gets a name."""
        numbers = output.chosen_maps(content.maps)
        if content.maps == 1:
            return dict.fromkeys(numbers, name)
        digits = len(str(content.maps - 1))
        return {
            number: name._replace(
                number=str(number).zfill(digits), label=safe_name(content.label(number) or "map")
            )
            for number in numbers
        }

    def as_asked(self, preset: Preset | None = None) -> Self:
        chosen = self
        if preset and preset.strongest_maps:
            count = len(self.numbers)  # A grey image may give fewer maps than the others.
            chosen = self.only([number for number in preset.strongest_maps if number < count])
        else:
            if self.output.maps:
                chosen = self.only(self.output.chosen_maps(len(self.numbers)))
            if self.output.top and chosen.numbers:
                chosen = chosen.strongest(self.output.top)
        return DrawnResult.as_asked(chosen, preset)

    def scale_groups(self) -> list[range]:
        return split(range(len(self.numbers)), 1)

    def draw(self, file_for: FileFor, *, must_measure: bool) -> list[MapSummary]:
        if self.output.overlay:
            from rgbconv_cli.results.overlays import write_overlays

            return write_overlays(self, file_for)
        self.output.check_size(self.maps.shape[1:])
        canvas = map_canvas(self.run, self.step, self.output)
        groups = split(range(len(self.numbers)), self._group_size())

        def start(group: range, scales: Sequence[Scale], open_file: OpenFile) -> Encoder:
            files = {position: open_file(file_for(self.numbers[position])) for position in group}
            return MapsEncoder(files, scales, canvas, palette(self.output.colormap))

        result = self
        if self.output.range == "shared" and len(groups) > 1:  # The first group depends on all.
            ranges = measure_ranges(self.maps, self.run.threads)
            result = replace(self, fixed_scales=self.scales_for(ranges))
        return result.measure_scale_and_write(
            groups, start, canvas.depth, must_measure=must_measure
        )

    def _group_size(self) -> int:
        count, height, width = self.maps.shape
        fitting = self.most_kept_values // (height * width)
        # The other formats keep each open picture whole in memory.
        if fitting < min(count, _SMALLEST_KEPT_GROUP) and writes_in_bands(self.output.format):
            return _GROUP_IF_NOT_KEPT
        return min(max(fitting, 1), _MOST_OPEN_FILES)


class FilteredPicture(DrawnResult):
    """What a 2-D kernel gives. Its maps are still the image's channels, and make one picture."""

    @classmethod
    def whole(cls, run: Run, step: Step, maps: Maps, output: Output) -> Self:
        result = super().whole(run, step, maps, output)
        is_linear = run.recipe.preparation.linear and not output.is_array
        if is_linear and (scales := result.natural_scales()):
            from rgbconv_cli.images.light import Encoded

            result = replace(result, maps=Encoded(maps, [scale.bounds for scale in scales]))
        return result._with_gaps(in_any_map=True)

    @classmethod
    def picture_names(cls, content: Content, name: FileName, output: Output) -> dict[int, FileName]:
        return {0: name}

    def natural_scales(self) -> list[Scale]:
        """A filtered picture keeps the photo's black and white, unless it shows edges."""
        if self.step.content.finds_edges or not (shades := self.run.shades):
            return []
        if self.run.original.is_matrix and not self.run.original.is_stored_as_floats:
            return []  # The zeros and ones of an exercise are no black and white.
        if self.step.content.is_squashed:
            return [Scale(0, 1)] * len(shades)
        return [Scale(black, white) for black, white in shades]

    def scale_groups(self) -> list[range]:
        return [range(len(self.numbers))]

    def scales_for(self, ranges: Sequence[ValueRange]) -> list[Scale]:
        """The channels are stretched together, so that the colours keep their balance."""
        return super().scales_for([merge_ranges(ranges)] * len(ranges))

    def shown_channels(self) -> list[int]:
        """List the maps that make the picture: red first, or just one if grey has stayed grey."""
        channels, preparation = self.maps.shape[0], self.run.recipe.preparation
        is_grey = self.run.picture.shape[0] == 1 or preparation.gray
        if channels == 1 or (is_grey and _treats_channels_alike(self.run)):
            return [0]
        if channels == 3 and preparation.channel_order == "bgr":
            return [2, 1, 0]
        return list(range(channels))

    def draw(self, file_for: FileFor, *, must_measure: bool) -> list[MapSummary]:
        self._check_drawable()
        shown, opacity = self.shown_channels(), self.maps.opacity
        canvas = picture_canvas(
            self.run, self.step, self.output, len(shown), has_opacity=bool(opacity)
        )
        colours, full_opacity = palette(self.output.colormap), self.run.picture.white or 1

        def start(_: range, scales: Sequence[Scale], open_file: OpenFile) -> Encoder:
            file = open_file(file_for(0))
            return PictureEncoder(file, scales, canvas, colours, shown, opacity, full_opacity)

        result = self._in_grey_levels(must_measure) if canvas.depth == "8" else self
        return result.measure_scale_and_write(
            self.scale_groups(), start, canvas.depth, must_measure=must_measure
        )

    def _in_grey_levels(self, must_measure: bool) -> Self:
        """Skip the way through 0..1 if an 8-bit photo keeps its own black and white."""
        from rgbconv_cli.engine.photo_filter import filtered_levels

        levels = filtered_levels(self.maps, may_clip=not must_measure)
        if not levels or set(self.fixed_scales) != {Scale(0, GREY_LEVELS.high * levels.unit)}:
            return self
        scales = [GREY_LEVELS] * len(self.numbers)
        return replace(self, maps=levels, fixed_scales=scales, unit=levels.unit)

    def _check_drawable(self) -> None:
        channels, format = self.maps.shape[0], self.output.format
        self.output.check_size(self.maps.shape[1:])
        if channels not in (1, 3) and not FORMATS[format].has_bands:
            raise UsageError(
                f"{channels} channels do not fit in a {format} picture",
                f"Add {spell('format', 'tiff')}, {spell('format', 'npy')} "
                f"or {spell('sheet', True)}.",
            )
        if channels > 1 and self.output.colormap != "gray":
            raise UsageError(
                "this kernel keeps the picture in colour, "
                f"so {spell('colormap')} has no single map to draw",
                f"Add {spell('gray', 'luma')}, or {spell('sheet', True)} to see each channel.",
            )


class Vector(LayerResult):
    """What a flatten or a linear layer gives. It is reported in full, and not drawn."""

    @property
    def array_shape(self) -> Shape:
        return self.step.output_shape

    def vector(self) -> Floats:
        return vector_values(self)


def vector_values(result: LayerResult) -> Floats:
    """Compute a vector for the report, unless it is too long for that."""
    fix = f"Choose another {spell('layer')}."
    limits.check("values to print", result.step.output_shape[0], limits.VECTOR_VALUES, fix)
    return result.maps.compute(1)


class OtherArray(LayerResult):
    """Any other result of a model, such as a detector's boxes. It is saved in its own type."""

    @classmethod
    def picture_names(cls, content: Content, name: FileName, output: Output) -> dict[int, FileName]:
        return {0: name._replace(format="npy")}

    def as_array(self) -> Floats:
        assert isinstance(self.maps, PlainArray)
        return self.maps.array

    def write(self, file_for: FileFor, *, must_measure: bool) -> list[MapSummary]:
        if self.output.is_text:  # Text shows it as a single map of its rows.
            return super().write(file_for, must_measure=must_measure)
        with file_for(0).open() as file:
            np.save(file, np.array(self.as_array(), order="C"))
        return []


KINDS: dict[str, type[LayerResult]] = {
    "maps": FeatureMaps,
    "picture": FilteredPicture,
    "vector": Vector,
    "array": OtherArray,
}


def _treats_channels_alike(run: Run) -> bool:
    """Tell whether three equal channels stay equal through the preparation and every layer."""
    preparation = run.recipe.preparation
    convs = [layer for layer in run.layers if isinstance(layer, Conv)]
    per_channel = [preparation.mean, preparation.std, *(conv.bias for conv in convs)]
    if any(len(set(numbers or ())) > 1 for numbers in per_channel):
        return False
    if any(isinstance(layer, Weighted) and not isinstance(layer, Conv) for layer in run.layers):
        return False
    return all(
        conv.weights is not None and (conv.weights == conv.weights[0]).all() for conv in convs
    )
