"""The one interface between a network and whatever computes its layers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import INPUT, Conv, Layer
from rgbconv_cli.planning.plan import Plan, Step

if TYPE_CHECKING:
    from rgbconv_cli.engine.maps import Maps
    from rgbconv_cli.engine.tensor import Tensor


class Quantisation(NamedTuple):
    """A stored integer stands for (integer - zero point) × scale."""

    scale: float
    zero_point: float


class Runner(ABC):
    """Computes a network's layers. Each kind of model has its own subclass.

    The methods that are not abstract suit a runner whose layers hold all their settings.
    """

    # What the model itself calls its input.
    input_name: str = INPUT
    # True for a model that another library runs. Loading it for a number of threads is slow.
    is_external: bool = False
    # True for a model that can be neither forked nor pickled safely. Batches then use threads.
    stays_in_process: bool = False

    @abstractmethod
    def results(
        self, layers: Sequence[Layer], plan: Plan, x: "Tensor", wanted: Sequence[str], threads: int
    ) -> "Iterator[tuple[Step, Maps]]":
        """Run the layers on the input `x`, and yield the wanted ones in order."""

    def layers_for(self, layers: Sequence[Layer], input_shape: Shape) -> Sequence[Layer]:
        """Return the layers, ready to be planned for an input of this shape."""
        return layers

    def conv(self, layer: Layer) -> Conv | None:
        """Return a layer with its weights, if it is a convolution that rgbconv can follow."""
        return layer if isinstance(layer, Conv) else None

    def why_no_conv(self, layer: Layer) -> str:
        """Say why `conv` returns None for this layer, in a clause that starts with "it"."""
        return f"it is a layer of type {layer.type}"

    def can_pad_same(self, layer: Layer) -> bool:
        """Tell whether `with_same_padding` can change this convolution or pool."""
        return True

    def with_same_padding(self, layers: Sequence[Layer]) -> "Runner":
        """Return a runner that pads these layers as TensorFlow's `same` does."""
        return self

    def with_eps(self, layers: Sequence[Layer], eps: float) -> "Runner":
        """Return a runner that uses this eps in these batch norms."""
        return self

    def with_batch_statistics(self, layers: Sequence[Layer]) -> "Runner":
        """Return a runner whose batch norms use the image's own statistics, as in training."""
        return self

    def quantisation(self, layer: Layer) -> Quantisation | None:
        """Return what a layer's integers stand for, if it gives quantised values."""
        return None

    def fingerprint(self) -> tuple[object, ...]:
        """Return whatever decides the results and is not in the layers, for the stamps."""
        return ()


class NativeRunner(Runner):
    """rgbconv's own engine."""

    def results(
        self, layers: Sequence[Layer], plan: Plan, x: "Tensor", wanted: Sequence[str], threads: int
    ) -> "Iterator[tuple[Step, Maps]]":
        from rgbconv_cli.engine.forward import forward  # `shapes` must not load NumPy.

        return forward(layers, plan, x, wanted, threads)
