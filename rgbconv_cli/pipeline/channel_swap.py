"""Measuring what swapping red and blue does to a result."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rgbconv_cli.engine.maps import ROUNDING, Array, Floats, Maps, Piece, Selected, as_slice
from rgbconv_cli.engine.ranges import PieceRanges, RangeMeter, ValueRange
from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.options.image import ChannelOrder
from rgbconv_cli.pipeline.prediction import Prediction, top_predictions
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.layers import INPUT, Conv, Layer, Magnitude, Pointwise, Pool
from rgbconv_cli.records.record import Record, detail
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import format_number

ORDERS: tuple[ChannelOrder, ...] = ("rgb", "bgr")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MapChange(Record):
    """How one map differs between the two orders."""

    index: int
    label: str
    max_abs_diff: float
    mean_abs_diff: float
    share: float = detail(0.0)  # The largest difference, as a share of the correct map's range.


class _PieceDifferences(NamedTuple):
    """What one piece of the result adds to the measurement, for each of its maps."""

    largest: Array
    total: Array
    ranges: PieceRanges


class BothOrders:
    """Runs one picture as RGB and as BGR, and measures how the results differ."""

    def __init__(self, recipe: Recipe, picture: Picture, threads: int) -> None:
        self.recipe = recipe
        self.threads = threads
        self.layer = recipe.shown[-1]
        self.right_order = recipe.network.preparation.channel_order
        self.runs: dict[ChannelOrder, Run] = {}
        self.maps: dict[str, Maps] = {}
        for order in ORDERS:
            preparation = replace(recipe.preparation, channel_order=order)
            self.runs[order] = Run(replace(recipe, preparation=preparation), picture, threads)
            self.maps[order] = self.runs[order].result()
        if self.maps["rgb"].shape != self.maps["bgr"].shape:
            raise UsageError(
                "in the other order the result has another size",
                f"Choose an earlier layer with {spell('layer')}.",
            )
        self.content = self.runs["rgb"].plan.steps[-1].content
        self.is_vector = self.content.kind == "vector"
        if self.content.kind == "picture" and self.content.maps == 3:
            # Pictures keep their true colours, so red is compared with red.
            self.maps["bgr"] = Selected(self.maps["bgr"], [2, 1, 0])
        self.changes = self._measure_changes()
        self.largest = max(change.max_abs_diff for change in self.changes)

    def verdict(self) -> str:
        """Say what the wrong order does to the result, as the end of a sentence."""
        if self.largest:
            worst = self.changes[0]
            share = "" if self.is_vector else f", {worst.share:.0%} of that map's range"
            return f"the result changes by up to {format_number(self.largest)}{share}"
        if _treats_red_and_blue_alike(self.runs["rgb"]):
            return f"{self.recipe.name} treats red and blue alike, so the result is the same"
        return "the result is the same on this image, but would not be on others"

    def predictions(self) -> dict[str, list[Prediction]]:
        """Return the top predictions in each order, or nothing if the result is no vector."""
        if not self.is_vector:
            return {}
        return {
            order: top_predictions(self.recipe, self.layer, maps.compute(1))
            for order, maps in self.maps.items()
        }

    def _measure_changes(self) -> list[MapChange]:
        """Measure each map's change, and list the largest first."""
        right = self.maps[self.right_order]
        wrong = self.maps["bgr" if self.right_order == "rgb" else "rgb"]
        map_count, height, width = right.shape
        largest = np.zeros(map_count)
        total = np.zeros(map_count)
        meter = RangeMeter(right, self.threads)

        def measure(piece: Piece, values: Floats) -> _PieceDifferences:
            differences = values - wrong.read(piece)
            np.abs(differences, out=differences)
            np.fmax(differences, 0, out=differences)  # NaN becomes 0.
            return _PieceDifferences(
                differences.max((1, 2)), differences.sum((1, 2)), meter.measure(piece, values)
            )

        def add(piece: Piece, differences: _PieceDifferences) -> None:
            maps = as_slice(piece.maps)
            largest[maps] = np.maximum(largest[maps], differences.largest)
            total[maps] += differences.total
            meter.add(piece, differences.ranges)

        right.visit(measure, right.pieces(), self.threads, add)

        changes = []
        noise_bounds = right.noise()
        for index, value_range in enumerate(meter.value_ranges()):
            max_difference = float(largest[index])
            mean_difference = float(total[index]) / height / width
            may_be_rounding = 0 < max_difference <= max(noise_bounds[index], value_range.noise)
            if value_range.dead or (may_be_rounding and self._differs_only_by_rounding(index)):
                max_difference = mean_difference = 0.0
            change = MapChange(
                index=index,
                label=self.content.label(index),
                max_abs_diff=max_difference,
                mean_abs_diff=mean_difference,
                share=_share_of_range(max_difference, value_range),
            )
            changes.append(change)
        return sorted(changes, key=lambda change: -change.max_abs_diff)

    def _differs_only_by_rounding(self, map_index: int) -> bool:
        rgb, bgr = self.maps["rgb"], self.maps["bgr"]
        pieces_agree = []

        def check(piece: Piece, values: Floats) -> None:
            tolerance = rgb.rounding(piece) + bgr.rounding(piece) + ROUNDING * abs(values)
            differs = abs(values - bgr.read(piece)) > tolerance
            pieces_agree.append(not differs.any())

        rgb.visit(check, rgb.pieces(range(map_index, map_index + 1)), self.threads)
        return all(pieces_agree)


def _share_of_range(difference: float, value_range: ValueRange) -> float:
    if not difference:
        return 0.0
    span = value_range.high - value_range.low
    if value_range.constant or not span:  # Any change to a flat map is a complete change.
        return 1.0
    return difference / span


def _treats_red_and_blue_alike(run: Run) -> bool:
    """Tell whether the result would be the same in both orders for any image."""
    preparation = run.recipe.preparation
    if preparation.gray:
        return True
    if preparation.axes not in (None, "swapped"):  # Each channel's weights meet all the colours.
        return False
    if any(numbers and numbers != numbers[::-1] for numbers in (preparation.mean, preparation.std)):
        return False

    # These results are still pictures. Swapping the image's red and blue only swaps theirs.
    pictures = {INPUT}
    for layer in run.layers:
        if pictures.isdisjoint(layer.sources):
            continue
        if pictures.issuperset(layer.sources) and _filters_each_channel_alike(layer):
            pictures.add(layer.name)
        elif not _merges_channels_alike(layer):
            return False
    return True


def _filters_each_channel_alike(layer: Layer) -> bool:
    """Tell whether a layer keeps the channels apart, and does the same to red as to blue."""
    if isinstance(layer, Conv) and layer.per_channel and layer.weights is not None:
        biases = list(layer.bias or ())
        return np.array_equal(layer.weights, layer.weights[::-1]) and biases == biases[::-1]
    return isinstance(layer, Pool | Pointwise) or layer.type in ("softmax", "add")


def _merges_channels_alike(layer: Layer) -> bool:
    """Tell whether a layer combines the channels, with the same weights for red as for blue."""
    if isinstance(layer, Conv) and not layer.per_channel and layer.weights is not None:
        return layer.groups == 1 and np.array_equal(layer.weights, layer.weights[:, ::-1])
    return isinstance(layer, Magnitude)
