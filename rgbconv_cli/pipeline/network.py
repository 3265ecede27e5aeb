"""A network: named layers, each reading from earlier ones. A kernel is a network of one."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from rgbconv_cli.errors import UsageError, suggest
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.pipeline.runner import NativeRunner, Runner
from rgbconv_cli.planning.layers import ALL_LAYERS, INPUT, Content, Conv, Layer
from rgbconv_cli.planning.plan import infer_contents
from rgbconv_cli.words import counted


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Network:
    name: str
    layers: tuple[Layer, ...]
    label: str  # What errors call it.
    title: str = ""  # What slides call it, where its name would say nothing.
    description: str = ""
    preparation: Preparation = Preparation()
    classes: tuple[str, ...] = ()  # Names for the entries of a vector result.
    files: tuple[str, ...] = ()  # What it was read from, and so must not be overwritten.
    notes: tuple[str, ...] = ()
    configs: tuple[str, ...] = ()  # The files beside it that gave its preparation or its classes.
    runner: Runner = NativeRunner()
    # What an external model says of itself.
    input_channels: int | None = None
    outputs: tuple[str, ...] = ()
    aliases: Mapping[str, str] | None = None  # Other names for its layers.

    def __repr__(self) -> str:
        return f"<Network {self.name}: {counted(len(self.layers), 'layer')}>"

    def _repr_html_(self) -> str:
        from rgbconv_cli.records.notebook import as_html

        rows = [
            {"name": one.name, "type": one.type, "from": list(one.sources)} for one in self.layers
        ]
        return as_html({"name": self.name, "description": self.description, "layers": rows})

    def layer(self, name: str) -> Layer:
        for layer in self.layers:
            if layer.name == name:
                return layer
        if self.aliases and name in self.aliases:
            return self.layer(self.aliases[name])
        names = [layer.name for layer in self.layers if not layer.is_hidden]
        if within := [one for one in names if one.startswith(f"{name}.")]:
            return self.layer(within[-1])  # A module stands for its output.
        raise UsageError(f"{self.name} has no layer '{name}'", suggest(name, names))

    def conv(self, name: str) -> Conv | None:
        """A layer with its weights, if it is a convolution that rgbconv can follow."""
        return self.runner.conv(self.layer(name))

    def with_layers(self, changed: Iterable[Layer]) -> "Network":
        """With these in place of the layers of the same names."""
        new = {layer.name: layer for layer in changed}
        return replace(self, layers=tuple(new.get(one.name, one) for one in self.layers))

    def reads_image(self, layer: Layer) -> bool:
        """Directly, or with nothing between but a change of layout or type."""
        (source, *others) = layer.sources
        if others or source == INPUT:
            return not others
        before = self.layer(source)
        return before.type in ("transpose", "cast") and self.reads_image(before)

    @property
    def result(self) -> str:
        return self.outputs[0] if self.outputs else self.layers[-1].name

    def leading_to(self, names: Iterable[str]) -> tuple[Layer, ...]:
        """The named layers and all that they depend on, in order."""
        needed = set(names)
        for layer in reversed(self.layers):
            if layer.name in needed:
                needed.update(layer.sources)
        return tuple(layer for layer in self.layers if layer.name in needed)

    @property
    def channels(self) -> int | None:
        """How many channels the image must have, if the weights say."""
        if self.runner.is_external:
            return self.input_channels
        for layer in self.layers:
            if isinstance(layer, Conv) and (layer.in_channels or not layer.per_channel):
                source = self.content(layer.sources[0])
                return layer.in_channels if source.kind == "picture" else None
        return None

    def content(self, name: str) -> Content:
        """What a layer gives for a colour image."""
        return infer_contents(self.leading_to([name]), 3, self.preparation.channel_order)[name]


def connect(layers: Sequence[Layer]) -> tuple[Layer, ...]:
    """Name the unnamed layers (conv1, relu1, conv2) and chain those that name no source."""
    taken = {INPUT, *(layer.name for layer in layers)}
    seen: Counter[str] = Counter()
    connected: dict[str, Layer] = {}
    previous = INPUT
    for layer in layers:
        seen[layer.type] += 1
        name = layer.name or f"{layer.type}{seen[layer.type]}"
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
