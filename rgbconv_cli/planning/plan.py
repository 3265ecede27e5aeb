"""A network's shapes, parameters and receptive fields for one input shape."""

from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from rgbconv_cli.errors import LimitError, RgbconvError
from rgbconv_cli.planning.geometry import Pair, Shape, Sweep
from rgbconv_cli.planning.layers import INPUT, Content, Effect, Layer, Unsupported, Weighted
from rgbconv_cli.planning.placement import Placement
from rgbconv_cli.planning.receptive_field import (
    AxisField,
    join_fields,
    whole_map_links,
    window_links,
)
from rgbconv_cli.words import channel_names, format_shape

if TYPE_CHECKING:
    from rgbconv_cli.planning.spread import Spread

# An error lists the sizes that led to it. Of a long list, it keeps the first and the last ones.
_MOST_SIZES_LISTED = 15
_LAST_SIZES_LISTED = 12
_FLOAT32_BYTES = 4
# A plan holds no values, but past this no library could even count them.
_LARGEST_COUNT = 2**63
# Resizing by odd ratios makes long patterns of receptive fields. Past this many spans in all, the
# fields of the later layers are left unknown.
_MOST_SPANS = 300_000


class Step(NamedTuple):
    """What one layer makes of an input of known shape, and what that costs."""

    name: str
    type: str
    output_shape: Shape
    weight_shape: Shape
    # These two count only the tensors that no earlier layer has used.
    weights: int
    biases: int
    mult_adds: int
    receptive_field: Pair | None
    placement: Placement | None  # Where its values lie on the input, if that is known.
    sweep: Sweep | None
    untrained: bool
    content: Content
    is_hidden: bool
    is_folded: bool
    # False if its parameters and multiply-adds are not known. They are 0 here, and are not shown.
    is_counted: bool = True
    spread: "Spread | None" = None  # A transposed convolution has this in place of a sweep.

    @property
    def motion(self) -> "Sweep | Spread | None":
        """How its window moves, whether it is transposed or not."""
        return self.sweep or self.spread

    @property
    def params(self) -> int:
        return self.weights + self.biases

    @property
    def bytes(self) -> int:
        """The memory that its output takes in float32."""
        return _FLOAT32_BYTES * prod(self.output_shape)

    @property
    def known_params(self) -> int | None:
        """Return the parameters for a report: None if they are not known."""
        return self.params if self.is_counted else None

    @property
    def known_mult_adds(self) -> int | None:
        """Return the multiply-adds for a report: None if they are not known."""
        return self.mult_adds if self.is_counted else None


class Plan(NamedTuple):
    """A step for each layer, in order."""

    input_shape: Shape
    steps: tuple[Step, ...]
    # The model's own count of its parameters. It includes those that no step uses.
    declared_params: int | None = None

    @property
    def total_params(self) -> int:
        if self.declared_params is not None:
            return self.declared_params
        return sum(step.params for step in self.steps)

    @property
    def total_mult_adds(self) -> int:
        return sum(step.mult_adds for step in self.steps)

    @property
    def is_counted(self) -> bool:
        """Tell whether the totals are known."""
        return all(step.is_counted for step in self.steps)

    @property
    def known_params(self) -> int | None:
        """Return the total of the parameters for a report: None if it is not known."""
        return self.total_params if self.is_counted else self.declared_params

    @property
    def known_mult_adds(self) -> int | None:
        """Return the total of the multiply-adds for a report: None if it is not known."""
        return self.total_mult_adds if self.is_counted else None

    def step(self, name: str) -> Step:
        """Return the step of the layer with this name."""
        return next(step for step in self.steps if step.name == name)


class _Fields(NamedTuple):
    rows: AxisField
    columns: AxisField


def infer_contents(layers: Sequence[Layer], channels: int, order: str) -> dict[str, Content]:
    """Find what kind of result each layer gives for an image with these channels."""
    contents = {INPUT: Content("picture", channels, channel_names(channels, order))}
    for layer in layers:
        contents[layer.name] = layer.content(*(contents[source] for source in layer.sources))
    return contents


def make_plan(layers: Sequence[Layer], input_shape: Shape, order: str = "rgb") -> Plan:
    """Follow an input of channels × height × width through the layers."""
    channels, height, width = input_shape
    contents = infer_contents(layers, channels, order)
    shapes = {INPUT: input_shape}
    fields: dict[str, _Fields | None] = {
        INPUT: _Fields(AxisField.of_image(height), AxisField.of_image(width))
    }
    counted_tensors: set[str] = set()
    spans = 0
    steps = []
    for layer in layers:
        content = contents[layer.name]
        effect = _effect(layer, shapes)
        field = None
        if spans <= _MOST_SPANS:
            field = _fields_after(effect, content, [fields[source] for source in layer.sources])
        if field:
            spans += len(field.rows.pattern) + len(field.columns.pattern)
        _check_countable(layer, effect, field)
        shapes[layer.name] = effect.shape
        fields[layer.name] = field
        weights, biases = _count_new_parameters(layer, effect, counted_tensors)
        steps.append(
            Step(
                name=layer.name,
                type=layer.type,
                output_shape=effect.shape,
                weight_shape=effect.weight_shape,
                weights=weights,
                biases=biases,
                mult_adds=effect.mult_adds,
                receptive_field=(field.rows.size, field.columns.size) if field else None,
                placement=Placement(field.rows.grid, field.columns.grid) if field else None,
                sweep=effect.sweep,
                untrained=layer.untrained,
                content=content,
                is_hidden=layer.is_hidden,
                is_folded=layer.is_folded,
                is_counted=effect.is_counted,
                spread=effect.spread,
            )
        )
    return Plan(input_shape, tuple(steps))


def _effect(layer: Layer, shapes: dict[str, Shape]) -> Effect:
    """Return a layer's effect. If its inputs do not fit, say which sizes led to them."""
    try:
        return layer.effect(*(shapes[source] for source in layer.sources))
    except RgbconvError as error:
        problem = f"layer {layer.name}: {error.problem}"
        if len(shapes) > 1 and not isinstance(layer, Unsupported):
            sizes = [f"{name} {format_shape(shape)}" for name, shape in shapes.items()]
            if len(sizes) > _MOST_SIZES_LISTED:
                sizes = [sizes[0], "…", *sizes[-_LAST_SIZES_LISTED:]]
            problem += f". The sizes up to it: {' → '.join(sizes)}"
        raise type(error)(problem, error.fix) from None


def _check_countable(layer: Layer, effect: Effect, fields: _Fields | None) -> None:
    """Refuse sizes and strides that have multiplied, layer by layer, past any real network's."""
    strides = [field.grid.step for field in fields or ()]
    if max([prod(effect.shape), *strides]) > _LARGEST_COUNT:
        raise LimitError(
            f"layer {layer.name}: its size or its total stride "
            f"is over the limit of {_LARGEST_COUNT:,}"
        )


def _count_new_parameters(layer: Layer, effect: Effect, counted_tensors: set[str]) -> Pair:
    """Count a layer's weights and biases. A tensor that layers share counts only once."""
    weights = prod(effect.weight_shape) if effect.weight_shape else 0
    biases = effect.biases
    if isinstance(layer, Weighted):
        if layer.weights_tensor in counted_tensors:
            weights = 0
        if layer.bias_tensor in counted_tensors:
            biases = 0
        counted_tensors.update(name for name in (layer.weights_tensor, layer.bias_tensor) if name)
    return weights, biases


def _fields_after(
    effect: Effect, content: Content, inputs: Sequence[_Fields | None]
) -> _Fields | None:
    """Work out a layer's receptive fields from those of its inputs. None means unknown."""
    known_inputs = [fields for fields in inputs if fields]
    if effect.reach == "unknown" or len(known_inputs) < len(inputs):
        return None
    rows = join_fields([fields.rows for fields in known_inputs])
    columns = join_fields([fields.columns for fields in known_inputs])
    if effect.sweep:
        _, height, width = effect.shape
        row_links = window_links(effect.sweep.rows, height)
        column_links = window_links(effect.sweep.columns, width)
    elif effect.links:
        row_links, column_links = effect.links
    elif effect.reach == "whole":
        row_links = whole_map_links(rows.grid.cells)
        column_links = whole_map_links(columns.grid.cells)
    elif content.is_drawn and effect.shape[1:] != (rows.grid.cells, columns.grid.cells):
        return None  # The maps have changed their size, and the layer does not say how.
    else:
        return _Fields(rows, columns)
    new_rows = rows.through(row_links)
    new_columns = columns.through(column_links)
    return _Fields(new_rows, new_columns) if new_rows and new_columns else None
