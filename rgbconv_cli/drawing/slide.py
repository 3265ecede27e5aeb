"""One output's arithmetic as a slide.

Each channel has a column with its input, its weights and their products. The last column has the
output and the photo. Below them come the sum, and a card for each later step.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rgbconv_cli.drawing.paper import FAINT, INK, MARGIN, RULE, Paper, ink_on, shown_size
from rgbconv_cli.drawing.tiles import signed_pixels
from rgbconv_cli.engine.maps import Array
from rgbconv_cli.planning.geometry import Pair
from rgbconv_cli.words import format_number

MARK = "#ffb800"
CHANNEL_INKS = {"red": "#cf2f33", "green": "#16814a", "blue": "#2563d9"}
# As in the photo, a low value is black. The highest has this colour, or else is white.
_BRIGHTEST = {"red": (255, 160, 160), "green": (160, 240, 180), "blue": (165, 195, 255)}
_WHITE = (255, 255, 255)
_PADDING_COLOUR = (247, 238, 214)
_NOT_YET_COMPUTED_COLOUR = (246, 246, 246)

# All lengths are in pixels of the slide.
_COLUMN_WIDTH = 392
_NARROW_COLUMN_WIDTH = 352  # With four channels, this keeps the slide under 2,000 pixels.
_GAP = 40
_NARROWEST_SLIDE = 1100
_INPUT_TOP = 136
_LABEL_HEIGHT = 40
_EQUATION_HEIGHT = 104
_SMALL_FONT = 19
_LARGE_FONT = 36
_OUTPUT_MARK_WIDTH = 4
_SMALLEST_PHOTO_MARK = 18  # A smaller mark would not be noticed.

_CELL_HEIGHT = 36  # With the next: the smallest cell that has room for a number.
_NARROWEST_NUMBERED_CELL = 39
_NARROWEST_OUTLINED_CELL = 12  # In a narrower one, the lines would hide the colours.
_WEIGHT_CELL_WIDTH = 131
_MOST_NUMBERED_WEIGHTS = 7  # Along one side. A larger kernel is shown by its colours alone.

_CARD_CELL_WIDTH = 88
_MOST_NUMBERED_CARD_CELLS = 9  # Along one side. More would not fit on the narrowest slide.
_CARD_PICTURE_BOX = (144, 288)  # For a window that is too large for numbers.
_CARD_RESULT_WIDTH = 230
_CARD_RESULT_HEIGHT = 44


class Edges(NamedTuple):
    """A rectangle."""

    left: float
    top: float
    right: float
    bottom: float

    def grown_by(self, margin: float) -> "Edges":
        """Return the rectangle with this margin on every side."""
        return Edges(
            self.left - margin, self.top - margin, self.right + margin, self.bottom + margin
        )


class InputGrids(NamedTuple):
    """The shown part of the input, with a grid for each shown channel."""

    names: Sequence[str]
    values: Array  # Channels × height × width.
    brightness: Array  # For each value, from 0 to 255.
    is_padding: Array  # Height × width.


class EquationPart(NamedTuple):
    """One labelled number of the equation below the columns."""

    sign: str  # Between it and the part before.
    label: str
    value: float


class WindowPosition(NamedTuple):
    """The sliding window at one output."""

    rows: Array  # With `columns`: the cells of the input grids that it covers.
    columns: Array
    on_photo: Edges | None  # In shares of the photo's width and height.
    photo_caption: str
    equation: Sequence[EquationPart]  # Its last part is the output.
    products: Array | None = None  # Channels × height × width, if there are weights.
    # Height × width: which weights reach this output. Only a transposed convolution leaves any out.
    is_weight_used: Array | None = None


class StepCard(NamedTuple):
    """A step after the sliding window, such as a pool."""

    title: str
    inputs: Array  # Height × width.
    followed: Pair  # The input that comes from the step before.
    label: str
    value: float


class SlideContent(NamedTuple):
    """All the numbers and words of a slide."""

    title: str
    subtitle: str
    photo: Array
    inputs: InputGrids
    weights: Array | None  # Channels × height × width. A pool has none.
    output_name: str
    output_size: Pair
    positions: Sequence[WindowPosition]  # One for each shown output, row by row.
    focus: int  # Which of the positions is the explained one.
    cards: Sequence[StepCard]
    weights_label: str = "× weights"


class _GridPlace(NamedTuple):
    """Where a matrix lies on the slide."""

    x: int
    y: int
    size: Pair  # Its height and width in pixels.
    shape: Sequence[int]  # Its rows and columns.

    def cell(self, row: int, column: int) -> Edges:
        cell_height, cell_width = self.cell_size
        left = self.x + column * cell_width
        top = self.y + row * cell_height
        return Edges(round(left), round(top), round(left + cell_width), round(top + cell_height))

    @property
    def cell_size(self) -> tuple[float, float]:
        height, width = self.size
        rows, columns = self.shape
        return height / rows, width / columns


class Slide:
    """Lays a slide out. What stays in place is drawn once, and each frame adds what moves."""

    def __init__(self, content: SlideContent) -> None:
        self.content = content
        channel_count = len(content.inputs.names)
        self.column_width = _COLUMN_WIDTH if channel_count <= 3 else _NARROW_COLUMN_WIDTH
        square = (self.column_width, self.column_width)
        self.output_left = self._left_of(channel_count)
        width = max(self.output_left + self.column_width + MARGIN, _NARROWEST_SLIDE)

        self.input_size = shown_size(content.inputs.is_padding.shape, square)
        self.output_size = shown_size(content.output_size, square)
        self.kernel_size = _kernel_size(content.weights, self.column_width)
        grids_height = max(self.input_size[0], self.output_size[0])
        kernel_height = self.kernel_size[0]
        self.weights_top = _INPUT_TOP + grids_height + _LABEL_HEIGHT + 6
        self.products_top = self.weights_top + kernel_height + _LABEL_HEIGHT
        photo_height = max(2 * kernel_height + _LABEL_HEIGHT, self.column_width // 2)
        self.equation_top = self.weights_top + photo_height + 30
        self.cards_top = self.equation_top + _EQUATION_HEIGHT
        self.card_grids, height = _lay_out_cards(content.cards, self.cards_top, width)

        self.background = Paper(height, width)
        self.background.heading(content.title, content.subtitle, zoom=1.25)
        for channel in range(channel_count):
            self._draw_channel(channel)
        self._label(self.background, self.output_left, _INPUT_TOP, content.output_name, INK)
        self.photo_size = self.background.picture(
            self.output_left, self.weights_top, content.photo, (photo_height, self.column_width)
        )
        _draw_rule(self.background, self.equation_top)

    def finished(self) -> Paper:
        """Draw the whole slide: the window at the explained output, and the later steps."""
        paper = self._with_window_at(self.content.focus, len(self.content.positions))
        if self.content.cards:
            _draw_rule(paper, self.cards_top)
        for card, grid in zip(self.content.cards, self.card_grids, strict=True):
            _draw_card(paper, card, grid)
        return paper

    def frames(self) -> Iterator[Paper]:
        """Draw the window at each output in turn. If there are later steps, end with those."""
        for index in range(len(self.content.positions)):
            yield self._with_window_at(index, computed_outputs=index + 1)
        if self.content.cards:
            yield self.finished()

    def _with_window_at(self, index: int, computed_outputs: int) -> Paper:
        paper = self.background.copy()
        position = self.content.positions[index]
        for channel in range(len(self.content.inputs.names)):
            _mark_window(paper, self._input_grid(channel), position)
            if position.products is not None:
                self._draw_kernel_sized(paper, channel, self.products_top, position.products)
            if position.is_weight_used is not None:
                self._single_out_weights(paper, channel, position.is_weight_used)
        self._draw_output(paper, index, computed_outputs)
        self._mark_photo(paper, position)
        self._draw_equation(paper, position.equation)
        return paper

    def _left_of(self, column: int) -> int:
        return MARGIN + column * (self.column_width + _GAP)

    def _input_grid(self, channel: int) -> _GridPlace:
        shape = self.content.inputs.is_padding.shape
        return _GridPlace(self._left_of(channel), _INPUT_TOP, self.input_size, shape)

    def _label(self, paper: Paper, x: int, y: int, text: str, colour: str = FAINT) -> None:
        """Write a label above the point (x, y)."""
        room = self.column_width + MARGIN
        paper.text(x, y - 8, text, _SMALL_FONT, colour, anchor="ld", room=room)

    def _draw_channel(self, channel: int) -> None:
        """Draw the parts of a channel's column that do not move."""
        paper, inputs = self.background, self.content.inputs
        name = inputs.names[channel]
        left = self._left_of(channel)
        self._label(paper, left, _INPUT_TOP, name, CHANNEL_INKS.get(name, INK))
        brightest = np.array(_BRIGHTEST.get(name, _WHITE))
        pixels = (inputs.brightness[channel, ..., None] * brightest // 255).astype(np.uint8)
        pixels[inputs.is_padding] = _PADDING_COLOUR
        _draw_grid(paper, self._input_grid(channel), pixels, inputs.values[channel])
        if self.content.weights is not None:
            self._label(paper, left, self.weights_top, self.content.weights_label)
            self._draw_kernel_sized(paper, channel, self.weights_top, self.content.weights)
            self._label(paper, left, self.products_top, "= products")

    def _draw_kernel_sized(self, paper: Paper, channel: int, top: int, planes: Array) -> None:
        """Draw one channel's weights or products, on the scale of all the channels."""
        plane = planes[channel]
        grid = _GridPlace(self._left_of(channel), top, self.kernel_size, plane.shape)
        _draw_grid(paper, grid, signed_pixels(plane, planes), plane)

    def _single_out_weights(self, paper: Paper, channel: int, is_used: Array) -> None:
        """Mark the weights that reach this output, and blank the products of all the others."""
        left = self._left_of(channel)
        weights = _GridPlace(left, self.weights_top, self.kernel_size, is_used.shape)
        products = weights._replace(y=self.products_top)
        _, cell_width = weights.cell_size
        is_outlined = cell_width >= _NARROWEST_OUTLINED_CELL
        outline = "white" if is_outlined else None
        for row, column in np.argwhere(~is_used):
            paper.draw.rectangle(products.cell(row, column), _NOT_YET_COMPUTED_COLOUR, outline)
        if is_outlined:  # A mark would cover a smaller cell. The products show the pattern then.
            for row, column in np.argwhere(is_used):
                _mark_cell(paper, weights.cell(row, column), thickness=3)

    def _draw_output(self, paper: Paper, index: int, computed_outputs: int) -> None:
        rows, columns = self.content.output_size
        grid = _GridPlace(self.output_left, _INPUT_TOP, self.output_size, (rows, columns))
        values = np.array([position.equation[-1].value for position in self.content.positions])
        pixels = signed_pixels(values, values)
        pixels[computed_outputs:] = _NOT_YET_COMPUTED_COLOUR
        _draw_grid(paper, grid, pixels.reshape(rows, columns, 3), values[:computed_outputs])
        # Inside the cell, the mark would hide the minus sign of a long number.
        cell = grid.cell(*divmod(index, columns))
        _mark_cell(paper, cell.grown_by(_OUTPUT_MARK_WIDTH), _OUTPUT_MARK_WIDTH)

    def _mark_photo(self, paper: Paper, position: WindowPosition) -> None:
        self._label(paper, self.output_left, self.weights_top, position.photo_caption)
        if not position.on_photo:
            return
        height, width = self.photo_size
        left, top, right, bottom = np.clip(position.on_photo, 0, 1) * (width, height, width, height)
        x = self.output_left + (left + right) / 2
        y = self.weights_top + (top + bottom) / 2
        half_width = max(right - left, _SMALLEST_PHOTO_MARK) / 2
        half_height = max(bottom - top, _SMALLEST_PHOTO_MARK) / 2
        mark = Edges(x - half_width, y - half_height, x + half_width, y + half_height)
        paper.draw.rectangle(mark, outline=MARK, width=4)

    def _draw_equation(self, paper: Paper, parts: Sequence[EquationPart]) -> None:
        """Spread the parts evenly over the slide's width."""
        part_width = (paper.image.width - 2 * MARGIN + _GAP) / len(parts)
        label_y = self.equation_top + 24
        number_y = self.equation_top + 62
        for index, part in enumerate(parts):
            left = MARGIN - _GAP / 2 + index * part_width
            middle = left + part_width / 2
            ink = CHANNEL_INKS.get(part.label, INK)
            if index:
                paper.text(left, number_y, part.sign, _LARGE_FONT, FAINT, anchor="mm")
            paper.text(middle, label_y, part.label, _SMALL_FONT, ink, anchor="mm", room=part_width)
            paper.text(middle, number_y, format_number(part.value), _LARGE_FONT, ink, anchor="mm")


def _kernel_size(weights: Array | None, column_width: int) -> Pair:
    """Return the height and width at which one channel's weights are drawn."""
    if weights is None:
        return 0, 0
    _, rows, columns = weights.shape
    if max(rows, columns) > _MOST_NUMBERED_WEIGHTS:
        return shown_size((rows, columns), (column_width // 2, column_width))
    return rows * _CELL_HEIGHT, min(columns * _WEIGHT_CELL_WIDTH, column_width)


def _lay_out_cards(
    cards: Sequence[StepCard], top: int, slide_width: int
) -> tuple[list[_GridPlace], int]:
    """Place the cards like words on lines. Return where their inputs go, and where they end."""
    grids = []
    x = MARGIN
    line_top = bottom = top
    for card in cards:
        rows, columns = card.inputs.shape
        height, width = rows * _CELL_HEIGHT, columns * _CARD_CELL_WIDTH
        if max(rows, columns) > _MOST_NUMBERED_CARD_CELLS:
            height, width = shown_size((rows, columns), _CARD_PICTURE_BOX)
        if x + width + _CARD_RESULT_WIDTH > slide_width - MARGIN:
            x = MARGIN
            line_top = bottom
        y = line_top + _LABEL_HEIGHT + 8
        grids.append(_GridPlace(x, y, (height, width), (rows, columns)))
        x += width + _CARD_RESULT_WIDTH + _GAP
        bottom = max(bottom, y + max(height, _CARD_RESULT_HEIGHT) + MARGIN)
    return grids, bottom


def _draw_card(paper: Paper, card: StepCard, grid: _GridPlace) -> None:
    """Draw a step's inputs, an arrow and its value."""
    _, width = grid.size
    label_y = grid.y - 8
    arrow_x = grid.x + width + _GAP * 0.75
    value_x = grid.x + width + _GAP * 1.5
    value_y = grid.y + _CELL_HEIGHT / 2
    title_room = value_x - grid.x - 8
    label_room = _CARD_RESULT_WIDTH - _GAP
    paper.text(grid.x, label_y, card.title, _SMALL_FONT, FAINT, anchor="ld", room=title_room)
    _draw_grid(paper, grid, signed_pixels(card.inputs, card.inputs), card.inputs)
    _mark_cell(paper, grid.cell(*card.followed), thickness=3)
    paper.text(arrow_x, value_y, "→", _LARGE_FONT, FAINT, anchor="mm")
    paper.text(value_x, label_y, card.label, _SMALL_FONT, anchor="ld", room=label_room)
    paper.text(value_x, value_y, format_number(card.value), _LARGE_FONT, anchor="lm")


def _draw_rule(paper: Paper, y: int) -> None:
    paper.draw.line((MARGIN, y, paper.image.width - MARGIN, y), RULE)


def _mark_cell(paper: Paper, cell: Edges, thickness: int) -> None:
    # Without a dark line inside it, the mark would be lost on an orange cell.
    paper.draw.rectangle(cell, outline=INK, width=thickness + 2)
    paper.draw.rectangle(cell, outline=MARK, width=thickness)


def _mark_window(paper: Paper, grid: _GridPlace, position: WindowPosition) -> None:
    """Outline the window on an input grid. A dilated one has each of its cells outlined."""
    rows, columns = position.rows, position.columns
    if not (rows.size and columns.size):  # No input reaches this output.
        return
    is_dilated = (np.diff(rows) > 1).any() or (np.diff(columns) > 1).any()
    if is_dilated:
        for row in rows:
            for column in columns:
                paper.draw.rectangle(grid.cell(row, column), outline=MARK, width=3)
        return
    first = grid.cell(rows[0], columns[0])
    last = grid.cell(rows[-1], columns[-1])
    paper.draw.rectangle((first.left, first.top, last.right, last.bottom), outline=MARK, width=5)


def _draw_grid(paper: Paper, grid: _GridPlace, pixels: Array, numbers: Array) -> None:
    """Draw coloured cells, with numbers where they fit. There may be fewer numbers than cells."""
    cell_height, cell_width = grid.cell_size
    font_size = int(min(cell_width / 4.2, cell_height / 1.7, 26))
    has_numbers = cell_width >= _NARROWEST_NUMBERED_CELL and cell_height >= _CELL_HEIGHT
    outline = "white" if cell_width >= _NARROWEST_OUTLINED_CELL else None
    for index, (row, column) in enumerate(np.ndindex(*grid.shape)):
        cell = grid.cell(row, column)
        colour = pixels[row, column]
        paper.draw.rectangle(cell, tuple(colour.tolist()), outline)
        if has_numbers and index < numbers.size:
            x = (cell.left + cell.right) / 2
            y = (cell.top + cell.bottom) / 2
            number = format_number(float(numbers.flat[index]))
            paper.text(x, y, number, font_size, ink_on(colour), anchor="mm")
    height, width = grid.size
    paper.draw.rectangle((grid.x, grid.y, grid.x + width, grid.y + height), outline=RULE)
