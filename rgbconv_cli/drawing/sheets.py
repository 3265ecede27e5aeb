"""Laying tiles out: a contact sheet, or a photo's way through a network."""

from collections.abc import Iterator, Sequence
from math import ceil, sqrt
from typing import NamedTuple

from rgbconv_cli.drawing.paper import ALERT, FAINT, MARGIN, RULE, Paper, shown_size
from rgbconv_cli.drawing.tiles import Tile
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.planning.geometry import Pair

# With more than these, a sheet would be too large to look at.
MOST_TILES = 256
MOST_STAGES = 100
_STAGE_TILES_PER_ROW = 3
STAGE_TILES = _STAGE_TILES_PER_ROW**2

# All lengths are in pixels of the sheet.
_HEADING_HEIGHT = 100
_TITLE_HEIGHT = 48  # A title and a caption, above a tile or a stage.

_TILE_GAP = 24
_NARROWEST_TILE = 160  # A caption needs this much.
_TILE_SIDES = {3: 480, 12: 340, 36: 240}  # For up to so many tiles, each may have this side.
_COLOUR_BAR_ROOM = 36
_THUMBNAIL_SIDE = 36
_NARROWEST_CONTACT_SHEET = 640  # The heading needs this much.
_CONTACT_SHEET_ASPECT = 1.5  # Width over height: about that of a slide.
_FEWEST_COLUMNS = 3

_STAGE_SIDE = 250
_STAGE_GAP = 44  # It holds an arrow.
_STAGE_TILE_GAP = 5
_FOOTNOTE_HEIGHT = 48
_NARROWEST_NETWORK_SHEET = 760
_NETWORK_SHEET_ASPECT = 1.6  # Columns over rows.
_MOST_STAGES_IN_ONE_ROW = 5
_BAR_ROW_HEIGHT = _STAGE_SIDE // 5  # A prediction has five classes.
_BAR_COLOUR = "#3b6fd4"
_EMPTY_BAR_COLOUR = "#eceef2"


class Bar(NamedTuple):
    """One entry of a vector, such as a class with its probability."""

    label: str
    share: float  # Of the full length.
    text: str


class Stage(NamedTuple):
    """One layer on a network's sheet: some of its maps, or the largest entries of its vector."""

    name: str
    caption: str
    remark: str = ""
    tiles: Sequence[Tile] = ()
    bars: Sequence[Bar] = ()
    footnote: str = ""


class _Grid(NamedTuple):
    """Cells of one size under a heading, in rows that are read like text."""

    cells: int
    columns: int
    row_height: int
    column_width: int  # This includes the gap to the next column.
    gap: int

    def paper(self, title: str, subtitle: str, least_width: int) -> Paper:
        """Make a sheet that has the heading, and room for all cells."""
        height = _HEADING_HEIGHT + ceil(self.cells / self.columns) * self.row_height
        width = 2 * MARGIN + self.columns * self.column_width - self.gap
        paper = Paper(height, max(width, least_width))
        paper.heading(title, subtitle)
        return paper

    def corners(self) -> Iterator[tuple[int, int]]:
        """Yield the x and the y of each cell's top left corner."""
        for index in range(self.cells):
            row, column = divmod(index, self.columns)
            yield MARGIN + column * self.column_width, _HEADING_HEIGHT + row * self.row_height


def tile_box(tiles: int) -> Pair:
    """Return the room for each tile on a contact sheet of so many tiles."""
    for most_tiles, side in _TILE_SIDES.items():
        if tiles <= most_tiles:
            return side, side
    return _NARROWEST_TILE, _NARROWEST_TILE


def contact_sheet(
    title: str, subtitle: str, tiles: Sequence[Tile], box: Pair, columns: int | None = None
) -> Array:
    """Draw tiles in rows under a heading. Each picture is fitted into `box`."""
    sizes = [_shown_size_of(tile, box) for tile in tiles]
    tile_height = max(height for height, _ in sizes)
    tile_width = max(_NARROWEST_TILE, *(width for _, width in sizes))
    row_height = _TITLE_HEIGHT + tile_height + _COLOUR_BAR_ROOM + _TILE_GAP
    column_width = tile_width + _TILE_GAP
    if columns is None:
        columns = _column_count(len(tiles), row_height, column_width)
    grid = _Grid(len(tiles), columns, row_height, column_width, _TILE_GAP)
    paper = grid.paper(title, subtitle, _NARROWEST_CONTACT_SHEET)
    for tile, (x, y) in zip(tiles, grid.corners(), strict=True):
        _draw_tile(paper, x, y, tile, box, tile_width)
    return paper.pixels()


def _shown_size_of(tile: Tile, box: Pair) -> Pair:
    height, width, _ = tile.pixels.shape
    return shown_size((height, width), box)


def _column_count(tile_count: int, row_height: int, column_width: int) -> int:
    """Choose columns that give about the shape of a slide, with the last row as full as can be."""
    ideal = round(sqrt(tile_count * _CONTACT_SHEET_ASPECT * row_height / column_width))
    rows = ceil(tile_count / max(ideal, _FEWEST_COLUMNS))
    return ceil(tile_count / rows)


def _draw_tile(paper: Paper, x: int, y: int, tile: Tile, box: Pair, tile_width: int) -> None:
    text_x = x
    if tile.thumbnail is not None:
        paper.picture(x, y + 3, tile.thumbnail, (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
        text_x += _THUMBNAIL_SIDE + 8
    room = x + tile_width - text_x
    paper.text(text_x, y, tile.title, 16, room=room)
    caption = f"{tile.remark}: {tile.caption}" if tile.remark else tile.caption
    caption_colour = ALERT if tile.remark else FAINT
    paper.text(text_x, y + 23, caption, 13, caption_colour, room=room + _TILE_GAP - 4)

    top = y + _TITLE_HEIGHT
    height, width = paper.picture(x, top, tile.pixels, box, tile.numbers)
    paper.text(x - _TILE_GAP / 2, top + height / 2, tile.sign, 26, anchor="mm")
    if tile.scale and tile.colours is not None and tile.scale.flat is None:
        ends = tile.scale.low, tile.scale.high
        paper.colour_bar(x, top + height + 8, max(width, _NARROWEST_TILE), tile.colours, ends)


def stage_box(maps: int) -> Pair:
    """Return the room for each of a stage's maps, of which up to three by three are shown."""
    per_row = min(ceil(sqrt(maps)), _STAGE_TILES_PER_ROW)
    side = (_STAGE_SIDE - _STAGE_TILE_GAP * (per_row - 1)) // per_row
    return side, side


def network_sheet(
    title: str, subtitle: str, stages: Sequence[Stage], columns: int | None = None
) -> Array:
    """Draw a card for each layer, in rows that are read like text."""
    if columns is None:
        columns = len(stages)
        if len(stages) > _MOST_STAGES_IN_ONE_ROW:
            columns = ceil(sqrt(len(stages) * _NETWORK_SHEET_ASPECT))
    column_width = _STAGE_SIDE + _STAGE_GAP
    row_height = _TITLE_HEIGHT + _STAGE_SIDE + _FOOTNOTE_HEIGHT
    grid = _Grid(len(stages), columns, row_height, column_width, _STAGE_GAP)
    paper = grid.paper(title, subtitle, _NARROWEST_NETWORK_SHEET)
    for stage, (x, y) in zip(stages, grid.corners(), strict=True):
        _draw_stage(paper, x, y, stage)
        starts_a_row = x == MARGIN
        if not starts_a_row:
            _draw_arrow(paper, x - 14, y + _TITLE_HEIGHT + _STAGE_SIDE // 2)
    return paper.pixels()


def _draw_stage(paper: Paper, x: int, y: int, stage: Stage) -> None:
    room = _STAGE_SIDE + _STAGE_GAP - 10
    paper.text(x, y, stage.name, 17, room=room)
    paper.text(x, y + 24, stage.caption, 13, FAINT, room=room)
    if stage.tiles:
        bottom = _draw_maps(paper, x, y + _TITLE_HEIGHT, stage.tiles)
    else:
        bottom = _draw_bars(paper, x, y + _TITLE_HEIGHT, stage.bars)
    paper.text(x, bottom + 6, stage.footnote, 13, FAINT, room=room)
    paper.text(x, bottom + 23, stage.remark, 13, ALERT)


def _draw_arrow(paper: Paper, tip_x: int, tip_y: int) -> None:
    paper.draw.polygon([(tip_x - 14, tip_y - 9), (tip_x, tip_y), (tip_x - 14, tip_y + 9)], RULE)


def _draw_maps(paper: Paper, x: int, y: int, tiles: Sequence[Tile]) -> int:
    """Draw a stage's maps in a square, and return the y at which they end."""
    box = stage_box(len(tiles))
    height, width = _shown_size_of(tiles[0], box)
    per_row = ceil(sqrt(len(tiles)))
    for index, tile in enumerate(tiles):
        row, column = divmod(index, per_row)
        left = x + column * (width + _STAGE_TILE_GAP)
        top = y + row * (height + _STAGE_TILE_GAP)
        paper.picture(left, top, tile.pixels, box, tile.numbers)
        if tile.remark:
            paper.draw.rectangle((left, top, left + width - 1, top + 15), "white")
            paper.text(left + 2, top + 1, tile.remark, 12, ALERT, room=box[1])
    return top + height


def _draw_bars(paper: Paper, x: int, y: int, bars: Sequence[Bar]) -> int:
    """Draw a stage's bars in a frame, and return the y at which it ends."""
    paper.draw.rectangle((x - 1, y - 1, x + _STAGE_SIDE, y + _STAGE_SIDE), outline=RULE)
    left = x + 10
    right = x + _STAGE_SIDE - 10
    first_top = y + (_STAGE_SIDE - len(bars) * _BAR_ROW_HEIGHT) // 2 + 6
    for index, bar in enumerate(bars):
        top = first_top + index * _BAR_ROW_HEIGHT
        paper.text(left, top, bar.label, 15, room=_STAGE_SIDE - 90)
        paper.text(right, top, bar.text, 15, anchor="ra")
        filled_to = left + round((right - left) * bar.share)
        paper.draw.rectangle((left, top + 22, right, top + 32), _EMPTY_BAR_COLOUR)
        paper.draw.rectangle((left, top + 22, filled_to, top + 32), _BAR_COLOUR)
    return y + _STAGE_SIDE
