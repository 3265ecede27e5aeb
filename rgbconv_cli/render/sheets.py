"""Laying tiles out: a contact sheet, or a photo's way through a network."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

from rgbconv_cli.engine.maps import Array
from rgbconv_cli.model.geometry import Pair
from rgbconv_cli.render.page import ALERT, FAINT, MARGIN, RULE, Page, shown_size
from rgbconv_cli.render.tiles import Tile

MOST_TILES = 256
MOST_STAGES = 120
STAGE_BOX = (96, 96)
STAGE_TILES = 8

_HEADING = 100
_GAP = 24
_ABOVE, _BELOW = 48, 36  # Room for a tile's words, and for its colour bar.
_NARROWEST_TILE = 160
_STAGE_LABEL = 190


class Bar(NamedTuple):
    label: str
    share: float
    text: str


class Stage(NamedTuple):
    """One layer on a network's sheet: some of its maps, or the largest entries of its vector."""

    name: str
    caption: str
    remark: str = ""
    tiles: Sequence[Tile] = ()
    bars: Sequence[Bar] = ()


def tile_box(tiles: int) -> Pair:
    side = 480 if tiles <= 3 else 340 if tiles <= 12 else 240 if tiles <= 36 else _NARROWEST_TILE
    return side, side


def contact_sheet(
    title: str, subtitle: str, tiles: Sequence[Tile], box: Pair, columns: int | None = None
) -> Array:
    sizes = [shown_size((tile.pixels.shape[0], tile.pixels.shape[1]), box) for tile in tiles]
    height = max(size[0] for size in sizes)
    width = max(_NARROWEST_TILE, *(size[1] for size in sizes))
    down, across = _ABOVE + height + _BELOW + _GAP, width + _GAP
    if columns is None:
        # About the shape of a slide, with a last row that is as full as can be.
        columns = min(len(tiles), max(3, round(sqrt(len(tiles) * 1.5 * down / across))))
        columns = -(-len(tiles) // -(-len(tiles) // columns))
    rows = -(-len(tiles) // columns)
    page = Page(_HEADING + rows * down, max(2 * MARGIN + columns * across - _GAP, 640))
    page.heading(title, subtitle)
    for index, tile in enumerate(tiles):
        row, column = divmod(index, columns)
        _draw_tile(page, MARGIN + column * across, _HEADING + row * down, tile, box, width)
    return page.pixels()


def _draw_tile(page: Page, x: int, y: int, tile: Tile, box: Pair, width: int) -> None:
    room = width
    if tile.thumbnail is not None:
        page.picture(x, y + 3, tile.thumbnail, (36, 36))
        room -= 44
    left = x + width - room
    page.text(left, y, tile.title, 16, room=room)
    caption = f"{tile.remark}: {tile.caption}" if tile.remark else tile.caption
    page.text(left, y + 23, caption, 13, ALERT if tile.remark else FAINT, room=room + _GAP - 4)
    height, shown_width = page.picture(x, y + _ABOVE, tile.pixels, box, tile.numbers)
    if tile.scale and tile.colours is not None and not tile.scale.extent.constant:
        bar_width = max(shown_width, _NARROWEST_TILE)
        page.colour_bar(x, y + _ABOVE + height + 8, bar_width, tile.colours, tile.scale[:2])


def network_sheet(title: str, subtitle: str, stages: Sequence[Stage]) -> Array:
    """A row per layer, top to bottom, in as many columns as keep the sheet compact."""
    pitch = STAGE_BOX[1] + 10
    tiles = max(5, *(len(stage.tiles) + 5 * bool(stage.bars) for stage in stages))
    across, down = _STAGE_LABEL + tiles * pitch + _GAP, STAGE_BOX[0] + 36
    columns = 1 if len(stages) <= 12 else 2 if len(stages) <= 36 else 3
    rows = -(-len(stages) // columns)
    page = Page(_HEADING + rows * down + MARGIN // 2, 2 * MARGIN + columns * across - _GAP)
    page.heading(title, subtitle)
    for index, stage in enumerate(stages):
        column, row = divmod(index, rows)
        x, y = MARGIN + column * across, _HEADING + row * down
        page.draw.line((x, y - 8, x + across - _GAP - 10, y - 8), RULE)
        page.text(x, y, stage.name, 17, room=_STAGE_LABEL - 10)
        page.text(x, y + 26, stage.caption, 13, FAINT, room=_STAGE_LABEL - 10)
        page.text(x, y + 46, stage.remark, 13, ALERT)
        x += _STAGE_LABEL
        for position, tile in enumerate(stage.tiles):
            left = x + position * pitch
            height, _ = page.picture(left, y, tile.pixels, STAGE_BOX, tile.numbers)
            colour = ALERT if tile.remark else FAINT
            page.text(left, y + height + 4, tile.remark or tile.caption, 11, colour, room=pitch)
        x += len(stage.tiles) * pitch
        for position, bar in enumerate(stage.bars):
            top = y + 2 + position * 21
            end = x + 180 + round(250 * bar.share)
            page.text(x + 170, top, bar.label, 14, anchor="ra", room=170)
            page.draw.rectangle((x + 180, top + 1, end, top + 15), "#3b6fd4")
            page.text(end + 8, top, bar.text, 14, FAINT)
    return page.pixels()
