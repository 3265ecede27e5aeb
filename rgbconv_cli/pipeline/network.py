"""A network: named layers, each of which reads earlier ones. A kernel is a network of one layer."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rgbconv_cli.errors import UsageError, suggest
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.pipeline.cache import Cache
from rgbconv_cli.pipeline.runner import NativeRunner, Runner
from rgbconv_cli.planning.layers import ALL_LAYERS, INPUT, Content, Conv, Layer
from rgbconv_cli.planning.limits import LAYERS
from rgbconv_cli.planning.plan import infer_contents
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted

# The photos of a folder come in few sizes. The plan of a deep model takes about a megabyte.
_PLANS_KEPT = 128


class UnknownPreprocessing(NamedTuple):
    """Preprocessing that a model asks for and rgbconv cannot follow. The user must state it."""

    reason: str
    needs_size: bool = True  # How the image is resized and cropped.
    needs_values: bool = True  # How its values are scaled.

    def still_needed(self, preparation: Preparation) -> list[str]:
        """List the parts that this preparation does not state, each with an example."""
        needed = []
        if self.needs_size and not preparation.given & {"resize", "crop", "letterbox"}:
            needed.append(f"the size, as in {spell('resize', '224x224')}")
        if self.needs_values and not preparation.states_values:
            needed.append(f"the values, as in {spell('mean', 0.5)} and {spell('std', 0.5)}")
        return needed

    def check(self, preparation: Preparation) -> None:
        """Refuse a preparation that does not state all the missing parts."""
        if missing := self.still_needed(preparation):
            raise UsageError(
                self.reason,
                f"Look up the model's preprocessing, and state {', and '.join(missing)}.",
            )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Network:
    """The layers of a model, how an image is prepared for them, and what computes them."""

    name: str
    layers: tuple[Layer, ...]
    label: str  # What errors call it.
    title: str = ""  # What slides and sheets call it, if not by its name.
    description: str = ""
    preparation: Preparation = Preparation()
    unknown_preprocessing: UnknownPreprocessing | None = None
    classes: tuple[str, ...] = ()  # Names for the entries of a vector result.
    files: tuple[str, ...] = ()  # What it was read from, and so must not be overwritten.
    notes: tuple[str, ...] = ()
    configs: tuple[str, ...] = ()  # The files beside it that gave its preparation or its classes.
    runner: Runner = NativeRunner()
    # What an external model says of itself.
    input_channels: int | None = None
    outputs: tuple[str, ...] = ()
    aliases: Mapping[str, str] | None = None  # Other names for its layers.
    total_params: int | None = None
    # What is worked out once for this network. A changed copy starts with empty caches.
    plans: Cache = field(init=False, default_factory=lambda: Cache(_PLANS_KEPT))
    _contents: Cache = field(init=False, default_factory=lambda: Cache(LAYERS))
    random_weights: dict[str, Cache] = field(init=False, default_factory=dict)  # By layer.

    def __repr__(self) -> str:
        return f"<Network {self.name}: {counted(len(self.layers), 'layer')}>"

    def _repr_html_(self) -> str:
        from rgbconv_cli.records.notebook import as_html

        rows = [
            {"name": layer.name, "type": layer.type, "from": list(layer.sources)}
            for layer in self.layers
        ]
        return as_html({"name": self.name, "description": self.description, "layers": rows})

    def layer(self, name: str) -> Layer:
        """Find a layer by its name, by an alias, or by the name of the module that it ends."""
        for layer in self.layers:
            if layer.name == name:
                return layer
        if self.aliases and name in self.aliases:
            return self.layer(self.aliases[name])
        names = [layer.name for layer in self.layers if not layer.is_hidden]
        if in_module := [other for other in names if other.startswith(f"{name}.")]:
            return self.layer(in_module[-1])
        raise UsageError(f"{self.name} has no layer '{name}'", suggest(name, names))

    def conv(self, name: str) -> Conv | None:
        """Return a layer with its weights, if it is a convolution that rgbconv can follow."""
        return self.runner.conv(self.layer(name))

    def why_no_conv(self, name: str) -> str:
        """Say why `conv` returns None for this layer. If it does not, the answer is empty."""
        return "" if self.conv(name) else self.runner.why_no_conv(self.layer(name))

    def with_layers(self, changed: Iterable[Layer]) -> "Network":
        """Return a copy that has these layers in place of those of the same names."""
        by_name = {layer.name: layer for layer in changed}
        return replace(self, layers=tuple(by_name.get(layer.name, layer) for layer in self.layers))

    def run_by(self, runner: Runner) -> "Network":
        """Return a copy with another runner for the same layers. It shares this one's plans."""
        network = copy(self)
        object.__setattr__(network, "runner", runner)
        return network

    def reads_image(self, layer: Layer) -> bool:
        """Tell whether a layer reads the image, at most after a change of layout or type."""
        if len(layer.sources) > 1:
            return False
        if layer.sources[0] == INPUT:
            return True
        source = self.layer(layer.sources[0])
        return source.type in ("transpose", "cast") and self.reads_image(source)

    @property
    def result(self) -> str:
        """Return the name of the layer that is shown unless the user asks for another."""
        return self.outputs[0] if self.outputs else self.layers[-1].name

    def leading_to(self, names: Iterable[str]) -> tuple[Layer, ...]:
        """Return the named layers and all that they depend on, in order."""
        needed = set(names)
        for layer in reversed(self.layers):
            if layer.name in needed:
                needed.update(layer.sources)
        return tuple(layer for layer in self.layers if layer.name in needed)

    @property
    def channels(self) -> int | None:
        """Return how many channels the image must have, if the model or its weights say."""
        if self.input_channels:
            return self.input_channels
        for layer in self.layers:
            if isinstance(layer, Conv) and (layer.in_channels or not layer.per_channel):
                source = self.content(layer.sources[0])
                return layer.in_channels if source.kind == "picture" else None
        return None

    def content(self, name: str) -> Content:
        """Return what kind of result a layer gives for a colour image."""
        order = self.preparation.channel_order
        return self._contents.get(
            name, lambda: infer_contents(self.leading_to([name]), 3, order)[name]
        )


def connect(layers: Sequence[Layer]) -> tuple[Layer, ...]:
    """Name the unnamed layers (conv1, relu1, conv2) and chain those that name no source."""
    taken = {INPUT, *(layer.name for layer in layers)}
    count_by_type: Counter[str] = Counter()
    connected: dict[str, Layer] = {}
    previous = INPUT
    for layer in layers:
        count_by_type[layer.type] += 1
        name = layer.name or f"{layer.type}{count_by_type[layer.type]}"
        while not layer.name and name in taken:
            name += "_"
        if name in (INPUT, ALL_LAYERS):
            raise UsageError(f"the name '{name}' is reserved", "Call the layer something else.")
        if name in connected:
            raise UsageError(f"the name '{name}' is used twice", "Give each layer its own name.")
        # An empty source stands for the layer before.
        sources = tuple(source or previous for source in layer.sources or ("",))
        for source in sources:
            if source != INPUT and source not in connected:
                raise UsageError(
                    f"layer {name} reads from '{source}', which is not an earlier layer",
                    suggest(source, [INPUT, *connected]),
                )
        connected[name] = replace(layer, name=name, sources=sources)
        previous = name
    return tuple(connected.values())
