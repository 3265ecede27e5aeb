"""The window sliding over its input while the output fills in."""

from collections.abc import Sequence
from typing import IO, NamedTuple

import numpy as np
from PIL import Image

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.model.geometry import Pair
from rgbconv_cli.model.words import figure, written_sum
from rgbconv_cli.render.colormaps import colormap
from rgbconv_cli.render.page import FAINT, MARGIN, Page, shown_size
from rgbconv_cli.render.scales import quantize
from rgbconv_cli.render.tiles import weight_scale

_BOX = (400, 400)
_SLICE = 138
_TOP = 96
_MARK = "#ffc400"


class Stop(NamedTuple):
    at: Pair
    taps: tuple[Array, Array]  # Rows and columns of the scene's pixels.
    channel_sums: Sequence[float]
    value: float


class Scene(NamedTuple):
    title: str
    pixels: Array
    is_padding: Array
    weights: Array
    channels: Sequence[str]
    bias: float
    activation: str
    output_size: Pair
    stops: Sequence[Stop]


def save_animation(file: IO[bytes], scene: Scene) -> None:
    colours = colormap("coolwarm").colours
    values = np.array([stop.value for stop in scene.stops], np.float32).reshape(scene.output_size)
    output = colours[quantize(np.nan_to_num(values), weight_scale(np.nan_to_num(values)))]
    left = MARGIN + _BOX[1] + _SLICE + 2 * 32
    page = Page(_TOP + 3 * (_SLICE + 26) + 40, left + _BOX[1] + MARGIN)
    page.text(MARGIN, MARGIN - 6, scene.title, 22, room=page.image.width - 2 * MARGIN)
    cell = _draw_input(page, scene)
    for index, (name, weights) in enumerate(zip(scene.channels[:3], scene.weights, strict=False)):
        x, y = MARGIN + _BOX[1] + 32, _TOP + index * (_SLICE + 26)
        page.text(x, y - 21, f"{name} weights", 14, FAINT)
        pixels = colours[quantize(weights.astype(np.float32), weight_scale(scene.weights))]
        page.picture(x, y, pixels, (_SLICE, _SLICE), weights)
    page.text(left, _TOP - 21, "output", 14, FAINT)

    done = page.copy()
    done.picture(left, _TOP, output, _BOX, values)
    page.picture(left, _TOP, np.full_like(output, 246), _BOX)
    height, width = shown_size(scene.output_size, _BOX)
    down, across = height / scene.output_size[0], width / scene.output_size[1]
    frames = []
    for index, stop in enumerate(scene.stops):
        row, column = divmod(index, scene.output_size[1])
        x, y = left + round(column * across), _TOP + round(row * down)
        box = (x, y, x + round(across), y + round(down))
        page.image.paste(done.image.crop(box), box)
        frame = page.copy()
        frame.draw.rectangle(box, outline=_MARK, width=3)
        _mark_window(frame, stop, cell)
        total = written_sum([*stop.channel_sums[:6], *([scene.bias] if scene.bias else [])])
        total = (
            total if len(stop.channel_sums) <= 6 else f"sum of {len(stop.channel_sums)} channels"
        )
        total = f"{scene.activation}({total})" if scene.activation else total
        line = f"output[{stop.at[0]}, {stop.at[1]}] = {total} = {figure(stop.value)}"
        frame.text(MARGIN, frame.image.height - 44, line, 20)
        frames.append(frame.image)

    # One palette for all frames keeps colours from flickering, and the file small.
    palette = frames[-1].quantize(255, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    pace = max(150, min(1200, 10_000 // len(frames)))
    durations = [pace] * len(rest) + [2500]
    first.save(
        file,
        "GIF",
        save_all=True,
        append_images=rest,
        duration=durations if rest else 2500,
        loop=0,
        optimize=False,
    )


def _draw_input(page: Page, scene: Scene) -> tuple[float, float]:
    """Returns the height and width of one pixel."""
    note = ", padding crossed out" if scene.is_padding.any() else ""
    page.text(MARGIN, _TOP - 21, f"input{note}", 14, FAINT)
    height, width = page.picture(MARGIN, _TOP, scene.pixels, _BOX)
    down, across = height / scene.pixels.shape[0], width / scene.pixels.shape[1]
    for (row, column), is_padding in np.ndenumerate(scene.is_padding):
        x, y = MARGIN + column * across, _TOP + row * down
        if down >= 12:
            page.draw.rectangle((x, y, x + across, y + down), outline="white")
        if is_padding:
            page.draw.line((x, y + down, x + across, y), "white")
    return down, across


def _mark_window(frame: Page, stop: Stop, cell: tuple[float, float]) -> None:
    rows, columns = _TOP + stop.taps[0] * cell[0], MARGIN + stop.taps[1] * cell[1]
    whole = (columns[0], rows[0], columns[-1] + cell[1], rows[-1] + cell[0])
    frame.draw.rectangle(whole, outline=_MARK, width=4)
    if any(len(taps) <= taps[-1] - taps[0] for taps in stop.taps):  # Dilated.
        for y in rows:
            for x in columns:
                frame.draw.rectangle((x, y, x + cell[1], y + cell[0]), outline=_MARK, width=2)
