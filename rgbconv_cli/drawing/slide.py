"""One output's arithmetic as a slide: a column for each channel, and one for the output."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rgbconv_cli.drawing.paper import FAINT, INK, MARGIN, RULE, Paper, shown_size
from rgbconv_cli.drawing.tiles import signed_pixels, signed_shares
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.words import format_number

Box = tuple[float, float, float, float]  # Left, top, right and bottom.

MARK = "#ffb800"
INKS = {"red": "#cf2f33", "green": "#16814a", "blue": "#2563d9"}
_SIDE, _GAP = 392, 40  # Of a column.
_TOP, _LABEL = 136, 40
_ROW = 36  # Of weights.
_LONGEST_NUMBERED = 7
_NUMBERED_FROM = 39  # A cell's width.


class Stop(NamedTuple):
    """The window at one output."""

    at: Pair
    taps: tuple[Array, Array]  # Rows and columns of the scene's inputs.
    on_photo: Box  # In shares of its width and height.
    covers: str  # What is marked on the photo.
    products: Array
    terms: Sequence[tuple[str, float]]
    total: float
    value: float


class Scene(NamedTuple):
    title: str
    geometry: str
    photo: Array
    channels: Sequence[str]
    inputs: Array  # With `weights`: a plane for each of the channels.
    weights: Array
    is_padding: Array
    activation: str
    output_size: Pair
    stops: Sequence[Stop]  # Row by row.


class Slide:
    """What stays in place is drawn once; `at` adds what moves with the window."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        rows, columns = scene.weights.shape[1:]
        is_numbered = max(rows, columns) <= _LONGEST_NUMBERED
        self.kernel_size = (rows * _ROW, min(columns * 131, _SIDE))
        if not is_numbered:
            self.kernel_size = shown_size((rows, columns), (_SIDE // 2, _SIDE))
        self.input_size = shown_size(scene.inputs.shape[1:], (_SIDE, _SIDE))
        self.output_size = shown_size(scene.output_size, (_SIDE, _SIDE))
        self.weights_top = _TOP + max(self.input_size[0], self.output_size[0]) + _LABEL + 6
        self.products_top = self.weights_top + self.kernel_size[0] + _LABEL
        bottom = max(self.products_top + self.kernel_size[0], self.weights_top + _SIDE // 2)
        self.photo_box = (bottom - self.weights_top, _SIDE)
        self.sum_top, self.right = bottom + 30, _left(len(scene.channels))
        self.page = Paper(self.sum_top + 104, max(self.right + _SIDE + MARGIN, 1100))
        self.page.heading(scene.title, scene.geometry, 1.25)
        for index, name in enumerate(scene.channels):
            self._draw_channel(index, name)
        _label(self.page, self.right, _TOP, "output", INK)
        self.photo_size = self.page.picture(
            self.right, self.weights_top, scene.photo, self.photo_box
        )
        rule = (MARGIN, self.sum_top, self.page.image.width - MARGIN, self.sum_top)
        self.page.draw.line(rule, RULE)

    def at(self, output: Pair, *, hides_later: bool) -> Paper:
        index = [stop.at for stop in self.scene.stops].index(output)
        page, stop = self.page.copy(), self.scene.stops[index]
        for column, products in enumerate(stop.products):
            self._mark_window(page, _left(column), stop)
            box = _box(_left(column), self.products_top, self.kernel_size)
            _draw_grid(page, box, signed_pixels(products, stop.products), products)
        self._draw_output(page, index, index + 1 if hides_later else len(self.scene.stops))
        self._mark_photo(page, stop)
        _label(page, self.right, self.weights_top, stop.covers)
        self._draw_sum(page, stop)
        return page

    def _draw_channel(self, index: int, name: str) -> None:
        scene, x, ink = self.scene, _left(index), INKS.get(name, INK)
        _label(self.page, x, _TOP, name, ink)
        pixels = _tinted(scene.inputs[index], scene.inputs, ink)
        pixels[scene.is_padding] = 225
        _draw_grid(self.page, _box(x, _TOP, self.input_size), pixels, scene.inputs[index])
        _label(self.page, x, self.weights_top, "× weights")
        weights, box = scene.weights[index], _box(x, self.weights_top, self.kernel_size)
        _draw_grid(self.page, box, signed_pixels(weights, scene.weights), weights)
        _label(self.page, x, self.products_top, "= products")

    def _mark_window(self, page: Paper, x: int, stop: Stop) -> None:
        box, shape = _box(x, _TOP, self.input_size), self.scene.is_padding.shape
        rows, columns = stop.taps
        if all(len(taps) > taps[-1] - taps[0] for taps in stop.taps):
            first = _cell(box, shape, rows[0], columns[0])
            last = _cell(box, shape, rows[-1], columns[-1])
            page.draw.rectangle((*first[:2], *last[2:]), outline=MARK, width=5)
            return
        for row in rows:  # It is dilated.
            for column in columns:
                page.draw.rectangle(_cell(box, shape, row, column), outline=MARK, width=3)

    def _draw_output(self, page: Paper, index: int, done: int) -> None:
        shape, box = self.scene.output_size, _box(self.right, _TOP, self.output_size)
        values = np.reshape([stop.value for stop in self.scene.stops], shape)
        pixels = signed_pixels(values, values)
        pixels.reshape(-1, 3)[done:] = 246
        _draw_grid(page, box, pixels, values.ravel()[:done])
        cell = _cell(box, shape, *divmod(index, shape[1]))
        page.draw.rectangle(cell, outline=INK, width=7)  # Or the mark is lost on orange.
        page.draw.rectangle(cell, outline=MARK, width=5)

    def _mark_photo(self, page: Paper, stop: Stop) -> None:
        corners = np.reshape(stop.on_photo, (2, 2)).clip(0, 1) * self.photo_size[::-1]
        # A window of a few pixels gets a mark that can be seen.
        half = np.maximum((corners[1] - corners[0]) / 2, 9)
        middle = corners.mean(0) + np.array([self.right, self.weights_top])
        page.draw.rectangle((*(middle - half), *(middle + half)), outline=MARK, width=4)

    def _draw_sum(self, page: Paper, stop: Stop) -> None:
        output = f"output[{stop.at[0]}, {stop.at[1]}]"
        parts = [("+", name, value) for name, value in stop.terms]
        if self.scene.activation and len(parts) > 1:
            parts.append(("=", "sum", stop.total))
        if self.scene.activation:
            parts.append(("→", f"{output}, after {self.scene.activation}", stop.value))
        elif len(parts) > 1:
            parts.append(("=", output, stop.value))
        else:
            parts = [("", f"{output}, the sum of the products", stop.value)]
        pitch = (page.image.width - 2 * MARGIN + _GAP) / len(parts)
        for index, (sign, label, value) in enumerate(parts):
            x, ink = MARGIN + (index + 0.5) * pitch - _GAP / 2, INKS.get(label, INK)
            if index:
                page.text(x - pitch / 2, self.sum_top + 62, sign, 36, FAINT, anchor="mm")
            page.text(x, self.sum_top + 24, label, 19, ink, anchor="mm", room=pitch)
            page.text(x, self.sum_top + 62, format_number(value), 36, ink, anchor="mm")


def _label(page: Paper, x: int, y: int, text: str, colour: str = FAINT) -> None:
    page.text(x, y - 8, text, 19, colour, anchor="ld", room=_SIDE + MARGIN)


def _left(column: int) -> int:
    return MARGIN + column * (_SIDE + _GAP)


def _box(x: int, y: int, size: Pair) -> Box:
    return x, y, x + size[1], y + size[0]


def _cell(box: Box, shape: Sequence[int], row: int, column: int) -> Box:
    down, across = (box[3] - box[1]) / shape[0], (box[2] - box[0]) / shape[1]
    x, y = box[0] + column * across, box[1] + row * down
    return round(x), round(y), round(x + across), round(y + down)


def _tinted(values: Array, among: Array, ink: str) -> Array:
    """White for 0, and half way to the ink for the largest size among them."""
    share = abs(signed_shares(values, among)) / 2
    full = np.frombuffer(bytes.fromhex(ink[1:]), np.uint8)
    return np.asarray(255 - share[..., None] * (255 - full), np.uint8)


def _draw_grid(page: Paper, box: Box, pixels: Array, numbers: Array) -> None:
    """There may be fewer numbers than cells."""
    shape = pixels.shape[:2]
    across, down = (box[2] - box[0]) / shape[1], (box[3] - box[1]) / shape[0]
    size = int(min(across / 4.2, down / 1.7, 26))
    for index, (row, column) in enumerate(np.ndindex(shape)):
        cell, colour = _cell(box, shape, row, column), pixels[row, column]
        page.draw.rectangle(cell, tuple(colour.tolist()), "white" if across >= 12 else None)
        if across >= _NUMBERED_FROM and down >= _ROW and index < numbers.size:
            middle = (cell[0] + cell[2]) / 2, (cell[1] + cell[3]) / 2
            page.text(*middle, format_number(float(numbers.flat[index])), size, anchor="mm")
    page.draw.rectangle(box, outline=RULE)
