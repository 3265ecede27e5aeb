"""Measuring what swapping red and blue does to a result."""

from dataclasses import dataclass, replace

import numpy as np

from rgbconv_cli.engine.maps import ROUNDING, Array, Floats, Piece, Selected, as_slice
from rgbconv_cli.engine.ranges import Measured, RangeMeter
from rgbconv_cli.errors import UsageError
from rgbconv_cli.images.picture import Picture
from rgbconv_cli.options.image import ChannelOrder
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.pipeline.run import Run
from rgbconv_cli.planning.layers import INPUT, Conv
from rgbconv_cli.records.record import Record, detail
from rgbconv_cli.words import format_number

ORDERS: tuple[ChannelOrder, ...] = ("rgb", "bgr")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Change(Record):
    """How one map differs between the two orders."""

    index: int
    label: str
    max_abs_diff: float
    mean_abs_diff: float
    share: float = detail(0.0)  # The largest difference over the span of the correct map.


class BothOrders:
    """One picture run in both orders."""

    def __init__(self, recipe: Recipe, picture: Picture, threads: int) -> None:
        self.recipe, self.threads = recipe, threads
        self.runs, self.maps = {}, {}
        for order in ORDERS:
            variant = replace(recipe, preparation=replace(recipe.preparation, channel_order=order))
            self.runs[order] = Run(variant, picture, threads)
            self.maps[order] = self.runs[order].result()
        self.layer, self.content = recipe.shown[-1], self.runs["rgb"].plan.steps[-1].content
        self.is_vector = self.content.kind == "vector"
        if self.maps["rgb"].shape != self.maps["bgr"].shape:
            raise UsageError("in the other order the result has another size", "Choose a --layer.")
        if self.content.kind == "picture" and self.content.maps == 3:
            # Pictures keep their true colours, so red is compared with red.
            self.maps["bgr"] = Selected(self.maps["bgr"], [2, 1, 0])
        self.right_order = recipe.network.preparation.channel_order
        self.changes = self._measure()
        self.largest = max(change.max_abs_diff for change in self.changes)

    def _measure(self) -> list[Change]:
        right = self.maps[self.right_order]
        wrong = self.maps["bgr" if self.right_order == "rgb" else "rgb"]
        count, height, width = right.shape
        largest, total, ranges = np.zeros(count), np.zeros(count), RangeMeter(right, self.threads)

        def measure(piece: Piece, values: Floats) -> tuple[Array, Array, Measured]:
            gaps = values - wrong.read(piece)
            np.fmax(np.abs(gaps, out=gaps), 0, out=gaps)
            return gaps.max((1, 2)), gaps.sum((1, 2)), ranges.measure(piece, values)

        def add(piece: Piece, outcome: tuple[Array, Array, Measured]) -> None:
            some = as_slice(piece.maps)
            largest[some] = np.maximum(largest[some], outcome[0])
            total[some] += outcome[1]
            ranges.add(piece, outcome[2])

        right.visit(measure, right.pieces(), self.threads, add)
        extents = ranges.extents()
        changes = []
        noises = np.maximum(right.noise(), [extent.noise for extent in extents])
        for index, extent in enumerate(extents):
            gap, mean = float(largest[index]), float(total[index]) / height / width
            if extent.dead or (0 < gap <= noises[index] and self._within_rounding(index)):
                gap = mean = 0.0
            share = gap and (1.0 if extent.constant else gap / (extent.high - extent.low or gap))
            changes.append(
                Change(
                    index=index,
                    label=self.content.label(index),
                    max_abs_diff=gap,
                    mean_abs_diff=mean,
                    share=share,
                )
            )
        return sorted(changes, key=lambda change: -change.max_abs_diff)

    def _within_rounding(self, index: int) -> bool:
        rgb, bgr = self.maps.values()
        explained = []

        def check(piece: Piece, values: Floats) -> None:
            slack = rgb.rounding(piece) + bgr.rounding(piece) + ROUNDING * abs(values)
            explained.append(not (abs(values - bgr.read(piece)) > slack).any())

        rgb.visit(check, rgb.pieces(range(index, index + 1)), self.threads)
        return all(explained)

    def verdict(self) -> str:
        if self.largest:
            worst = self.changes[0]
            share = "" if self.is_vector else f", {worst.share:.0%} of that map's range"
            return f"the result changes by up to {format_number(self.largest)}{share}"
        if _treats_alike(self.runs["rgb"]):
            return f"{self.recipe.name} treats red and blue alike, so the result is the same"
        return "the result is the same on this image, but would not be on others"


def _treats_alike(run: Run) -> bool:
    how = run.recipe.preparation
    if how.gray:
        return True
    if how.axes not in (None, "swapped"):  # Each channel's weights then meet all the colours.
        return False
    if any(numbers and numbers != numbers[::-1] for numbers in (how.mean, how.std)):
        return False
    return all(
        isinstance(layer, Conv)
        and layer.weights is not None
        and np.array_equal(layer.weights, np.flip(layer.weights, 0 if layer.per_channel else 1))
        and (layer.per_channel or layer.groups == 1)
        for layer in run.layers
        if INPUT in layer.sources
    )
