"""Laying tiles out: a contact sheet, or a photo's way through a network."""

from collections.abc import Sequence
from math import ceil, sqrt
from typing import NamedTuple

from rgbconv_cli.drawing.paper import ALERT, FAINT, MARGIN, RULE, Paper, shown_size
from rgbconv_cli.drawing.tiles import Tile
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.planning.geometry import Pair

MOST_TILES = 256
MOST_STAGES = 100
STAGE_TILES = 9

_HEADING = 100
_GAP = 24
_ABOVE, _BELOW = 48, 36  # Room for a tile's words, and for its colour bar.
_NARROWEST_TILE = 160
_CARD, _CARD_GAP = 250, 5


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
    footnote: str = ""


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
        columns = ceil(len(tiles) / ceil(len(tiles) / columns))
    rows = ceil(len(tiles) / columns)
    page = Paper(_HEADING + rows * down, max(2 * MARGIN + columns * across - _GAP, 640))
    page.heading(title, subtitle)
    for index, tile in enumerate(tiles):
        row, column = divmod(index, columns)
        _draw_tile(page, MARGIN + column * across, _HEADING + row * down, tile, box, width)
    return page.pixels()


def _draw_tile(page: Paper, x: int, y: int, tile: Tile, box: Pair, width: int) -> None:
    room = width
    if tile.thumbnail is not None:
        page.picture(x, y + 3, tile.thumbnail, (36, 36))
        room -= 44
    left = x + width - room
    page.text(left, y, tile.title, 16, room=room)
    caption = f"{tile.remark}: {tile.caption}" if tile.remark else tile.caption
    page.text(left, y + 23, caption, 13, ALERT if tile.remark else FAINT, room=room + _GAP - 4)
    height, shown_width = page.picture(x, y + _ABOVE, tile.pixels, box, tile.numbers)
    page.text(x - _GAP / 2, y + _ABOVE + height / 2, tile.sign, 26, anchor="mm")
    if tile.scale and tile.colours is not None and tile.scale.flat is None:
        bar_width = max(shown_width, _NARROWEST_TILE)
        page.colour_bar(x, y + _ABOVE + height + 8, bar_width, tile.colours, tile.scale.bounds)


def stage_box(maps: int) -> Pair:
    """The room for each of a stage's maps, of which up to three by three are shown."""
    across = min(ceil(sqrt(maps)), 3)
    side = (_CARD - _CARD_GAP * (across - 1)) // across
    return side, side


def network_sheet(
    title: str, subtitle: str, stages: Sequence[Stage], columns: int | None = None
) -> Array:
    """A card per layer, to be read like text."""
    columns = columns or (len(stages) if len(stages) <= 5 else ceil(sqrt(len(stages) * 1.6)))
    across, down = _CARD + 44, _ABOVE + _CARD + 48
    width = max(2 * MARGIN + columns * across - 44, 760)
    page = Paper(_HEADING + ceil(len(stages) / columns) * down, width)
    page.heading(title, subtitle)
    for index, stage in enumerate(stages):
        row, column = divmod(index, columns)
        x, y = MARGIN + column * across, _HEADING + row * down
        page.text(x, y, stage.name, 17, room=across - 10)
        page.text(x, y + 24, stage.caption, 13, FAINT, room=across - 10)
        y += _ABOVE
        if column:
            middle = y + _CARD // 2
            page.draw.polygon([(x - 28, middle - 9), (x - 14, middle), (x - 28, middle + 9)], RULE)
        bottom = (
            _draw_maps(page, x, y, stage.tiles)
            if stage.tiles
            else _draw_bars(page, x, y, stage.bars)
        )
        page.text(x, bottom + 6, stage.footnote, 13, FAINT, room=across - 10)
        page.text(x, bottom + 23, stage.remark, 13, ALERT)
    return page.pixels()


def _draw_maps(page: Paper, x: int, y: int, tiles: Sequence[Tile]) -> int:
    """Returns where they end."""
    box = stage_box(len(tiles))
    height, width = shown_size((tiles[0].pixels.shape[0], tiles[0].pixels.shape[1]), box)
    for index, tile in enumerate(tiles):
        row, column = divmod(index, ceil(sqrt(len(tiles))))
        left, top = x + column * (width + _CARD_GAP), y + row * (height + _CARD_GAP)
        page.picture(left, top, tile.pixels, box, tile.numbers)
        if tile.remark:
            page.draw.rectangle((left, top, left + width - 1, top + 15), "white")
            page.text(left + 2, top + 1, tile.remark, 12, ALERT, room=box[1])
    return top + height


def _draw_bars(page: Paper, x: int, y: int, bars: Sequence[Bar]) -> int:
    pitch = _CARD // 5
    page.draw.rectangle((x - 1, y - 1, x + _CARD, y + _CARD), outline=RULE)
    for index, bar in enumerate(bars):
        top = y + (_CARD - len(bars) * pitch) // 2 + index * pitch + 6
        page.text(x + 10, top, bar.label, 15, room=_CARD - 90)
        page.text(x + _CARD - 10, top, bar.text, 15, anchor="ra")
        page.draw.rectangle((x + 10, top + 22, x + _CARD - 10, top + 32), "#eceef2")
        page.draw.rectangle(
            (x + 10, top + 22, x + 10 + round((_CARD - 20) * bar.share), top + 32), "#3b6fd4"
        )
    return y + _CARD
