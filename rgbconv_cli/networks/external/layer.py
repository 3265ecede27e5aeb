"""A layer that another library computes. rgbconv holds only its description."""

from dataclasses import dataclass
from typing import NamedTuple

from rgbconv_cli.planning.geometry import Shape, Window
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


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ExternalLayer(Weighted):
    """What the plan needs to know of a layer in an external model."""

    operation: str  # Its type, as a network file would call it.
    result: Content
    axes: TensorAxes = TensorAxes()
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

    def content(self, *inputs: Content) -> Content:
        return self.result

    def effect(self, *inputs: Shape) -> Effect:
        input_shape = inputs[0]
        shape = self.axes.shape(self.stored_shape)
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
