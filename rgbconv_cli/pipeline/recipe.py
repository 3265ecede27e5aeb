"""What to do with any picture: a network, how the image enters it, and which layers are wanted."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from rgbconv_cli.errors import LimitError, RgbconvError, UsageError, located
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import ALL_LAYERS, Layer, Unsupported
from rgbconv_cli.planning.plan import Plan, make_plan
from rgbconv_cli.words import counted

if TYPE_CHECKING:
    from rgbconv_cli.images.picture import Picture


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Recipe:
    network: Network
    preparation: Preparation
    asked: tuple[str, ...]  # The layers as the user named them, if at all.
    shown: tuple[str, ...]  # The wanted layers, in the network's order.
    layers: tuple[Layer, ...]  # Those, and all that they depend on.
    seed: int = 0
    classes: tuple[str, ...] = ()  # For the last of the wanted layers.
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.network.name

    @property
    def untrained(self) -> bool:
        return any(layer.untrained for layer in self.layers)

    @property
    def title(self) -> str:
        """For slides, where the checksum that names a typed kernel would say nothing."""
        return re.sub(r"kernel-[0-9a-f]{8}", "a typed kernel", self.name)

    @property
    def preparation_doubt(self) -> str:
        """For an ONNX model that nothing has said the values for; else empty."""
        is_stated = self.network.configs or self.preparation.states_values
        if is_stated or not self.network.runner.is_external:
            return ""
        return (
            f"{self.name} does not record how its images are prepared, so rgbconv's defaults "
            "stand in. State its training's with --mean, --std, --resize and --crop."
        )

    @property
    def shows_several(self) -> bool:
        return len(self.asked) > 1 or ALL_LAYERS in self.asked

    @property
    def swaps_channels(self) -> bool:
        """Whether the image enters in another order than the weights were written for."""
        return self.preparation.channel_order != self.network.preparation.channel_order

    @property
    def swap_warning(self) -> str:
        return (
            f"the image enters as {self.preparation.channel_order.upper()}, but {self.name} is "
            f"written for {self.network.preparation.channel_order.upper()}, "
            "so its red weights meet the blue channel"
        )

    def bands_for(self, picture: "Picture", *, must_be_drawn: bool = False) -> "Picture":
        """Without the bands after red, green and blue, where only three channels will do."""
        if not picture.starts_with_rgb:
            return picture
        wanted = self.network.channels
        kinds = {self.network.content(name).kind for name in self.shown}
        is_drawn_whole = must_be_drawn and not wanted and "picture" in kinds
        if wanted == 3 or self.preparation.is_for_rgb or is_drawn_whole:
            return picture.only_rgb()
        return picture

    def showing(self, names: tuple[str, ...]) -> "Recipe":
        """Cut down to some of its layers, which must be in the network's order."""
        return replace(self, shown=names, layers=self.network.leading_to(names), classes=())

    def plan(self, image_shape: Shape) -> Plan:
        """For an image of channels × height × width."""
        with located(self.network.label):
            shape = self.preparation.tensor_shape(image_shape, self.network.channels)
            runner, wanted = self.network.runner, self.network.channels
            if runner.is_external and wanted not in (None, shape[0]):
                raise UsageError(
                    f"it takes {counted(wanted or 0, 'channel')}, but the image has {shape[0]}"
                )
            layers = runner.layers_for(self.layers, shape)
            return make_plan(layers, shape, self.preparation.channel_order)


def make_recipe(
    network: Network,
    preparation: Preparation | None = None,
    asked: tuple[str, ...] = (),
    seed: int = 0,
    classes: tuple[str, ...] = (),
) -> Recipe:
    """`preparation` is laid over the network's own. `classes` replace the network's."""
    notes = network.notes
    named = {network.layer(name).name for name in asked if name != ALL_LAYERS}
    if ALL_LAYERS in asked:
        for layer in network.layers:
            if isinstance(layer, Unsupported) and layer is not network.layers[0]:
                notes += (f"stopping before {layer.name}: ONNX Runtime lacks {layer.reason}",)
                break
            if not layer.is_hidden:
                named.add(layer.name)
    last = network.result
    if len(network.outputs) > 1 and not asked:
        notes += (
            f"of its outputs {', '.join(network.outputs)}, this is the first; --layer takes others",
        )
    shown = tuple(layer.name for layer in network.layers if layer.name in named) or (last,)
    if classes and network.content(shown[-1]).kind != "vector":
        raise UsageError("--labels cannot be used when the result is not a vector", "Leave it out.")
    length = network.content(shown[-1]).length if classes else 0
    if length and len(classes) == length + 1 and "background" in classes[0].lower():
        classes = classes[1:]  # TensorFlow's lists start with a class that most models lack.
    elif len(classes) == 1000 and length == 1001:
        classes = ("background", *classes)
    return Recipe(
        network=network,
        preparation=preparation.overriding(network.preparation)
        if preparation
        else network.preparation,
        asked=asked,
        shown=shown,
        layers=network.leading_to(shown),
        seed=seed,
        classes=classes or (network.classes if shown[-1] == last else ()),
        notes=notes,
    )


# A folder's photos mostly share a size, and so do the calls on a loaded network.
_last_plans: WeakKeyDictionary[Network, tuple[object, Plan]] = WeakKeyDictionary()


def checked_plan(recipe: Recipe, image_shape: Shape) -> Plan:
    """A plan that is within the limits."""
    key = image_shape, recipe.layers, vars(recipe.preparation), len(recipe.classes)
    last = _last_plans.get(recipe.network)
    if last and last[0] == key:
        return last[1]
    plan = recipe.plan(image_shape)
    resized = recipe.preparation.resized((image_shape[1], image_shape[2]))
    limits.check_framing(resized, plan.input_shape)
    limits.check_plan(recipe.layers, plan)
    entries = plan.steps[-1].output_shape[0]
    if recipe.classes and len(recipe.classes) != entries:
        raise UsageError(
            f"there are {len(recipe.classes):,} labels for {entries:,} values",
            "Give one label per class, in order.",
        )
    _last_plans[recipe.network] = key, plan
    return plan


def check_limits(recipe: Recipe, stored_shape: Shape) -> None:
    """Other faults wait for the decoded image, which may yet be turned on its side."""
    try:
        checked_plan(recipe, stored_shape)
    except LimitError:
        raise
    except RgbconvError:
        pass
