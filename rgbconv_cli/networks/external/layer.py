"""A layer that another library computes. rgbconv holds only its description."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from rgbconv_cli.planning.geometry import Pair, Shape, Window
from rgbconv_cli.planning.layers import Content, Effect, Reach, Weighted
from rgbconv_cli.planning.movement import Movement

# Orders of axes: where the maps, the height and the width lie in a tensor without its batch axis.
CHANNELS_FIRST = (0, 1, 2)
CHANNELS_LAST = (2, 0, 1)


class TensorAxes(NamedTuple):
    """How a model's tensor becomes maps × height × width, a vector or a plain array."""

    has_batch: bool = True
    order: tuple[int, ...] = ()  # Empty unless the tensor holds maps.

    def shape(self, stored_shape: Shape) -> Shape:
        """Return the shape that rgbconv shows for a tensor that the model stores in this shape.

        >>> TensorAxes(order=CHANNELS_LAST).shape((1, 20, 30, 8))
        (8, 20, 30)
        """
        shape = stored_shape[1:] if self.has_batch else stored_shape
        if not self.order:
            return shape or (1,)
        shape = (1,) * (len(self.order) - len(shape)) + shape  # One map may have no axis of maps.
        return tuple(shape[axis] for axis in self.order)


def axes_by_sizes(
    sizes: Shape,
    map_sizes: Collection[Shape],
    *,
    has_batch: bool = True,
    orders: Sequence[tuple[int, ...]] = (CHANNELS_FIRST, CHANNELS_LAST),
) -> TensorAxes:
    """Look for the proportions of earlier maps. After a reshape, only the sizes tell."""
    for order in orders:
        _, height, width = (sizes[axis] for axis in order)
        is_in_proportion = any(
            height * earlier_width == width * earlier_height
            for earlier_height, earlier_width in map_sizes
        )
        if (has_batch and is_in_proportion) or (height, width) in map_sizes:
            return TensorAxes(has_batch, order)
    return TensorAxes(has_batch)


def without_ones(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


class TokenGrid(NamedTuple):
    """How a transformer's tokens become maps: a map for each feature, a pixel for each patch."""

    size: Pair
    source: str  # The layer whose maps were cut into patches.
    patch: int  # The side of a patch, in pixels of those maps.
    axis: int  # 0 for tokens × features, and 1 for features × tokens.
    # The tokens that belong to no patch, such as the class token.
    before: int = 0
    after: int = 0

    @property
    def total(self) -> int:
        return self.before + prod(self.size) + self.after

    def shape(self, stored_shape: Shape) -> Shape:
        """Return the shape of the maps.

        >>> TokenGrid((14, 14), "patches", patch=1, axis=0, before=1).shape((1, 197, 768))
        (768, 14, 14)
        """
        return prod(stored_shape) // self.total, *self.size


class Part(NamedTuple):
    """One of the tensors that a concat joins."""

    source: str  # Empty if the tensor does not depend on the image.
    shape: Shape


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ExternalLayer(Weighted):
    """What the plan needs to know of a layer in an external model."""

    operation: str  # Its type, as a network file would call it.
    result: Content
    axes: TensorAxes = TensorAxes()
    tokens: TokenGrid | None = None
    parts: tuple[Part, ...] = ()
    weight_shape: Shape = ()
    biases: int = 0
    is_counted: bool = True  # False if its parameters and multiply-adds are not known.
    # Where its values come from. A convolution or a pool has a window, and a layer that changes
    # the size of its maps in another way has a movement.
    reach: Reach = "near"
    window: Window | None = None
    movement: Movement | None = None
    # These depend on the size of the input. The runner's `layers_for` fills them in.
    stored_shape: Shape = ()
    mult_adds: int = 0

    @property
    def type(self) -> str:
        return self.operation

    @property
    def untrained(self) -> bool:
        return False

    @property
    def shape(self) -> Shape:
        """Return the shape that rgbconv shows."""
        return (self.tokens or self.axes).shape(self.stored_shape)

    def content(self, *inputs: Content) -> Content:
        return self.result

    def effect(self, *inputs: Shape) -> Effect:
        input_shape = inputs[0]
        shape = self.shape
        sweep = None
        links = None
        if len(input_shape) == len(shape) == 3:
            if self.window:
                sweep = self.window.place(input_shape[1:])
            elif self.movement:
                rows = self.movement.links(0, input_shape[1], shape[1])
                columns = self.movement.links(1, input_shape[2], shape[2])
                links = (rows, columns)
        return Effect(
            shape=shape,
            weight_shape=self.weight_shape,
            biases=self.biases,
            mult_adds=self.mult_adds,
            sweep=sweep,
            reach=self.reach,
            links=links,
            is_counted=self.is_counted,
        )
