"""What to do with any picture: a network, how the image enters it, and which layers are wanted."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from rgbconv_cli.errors import LimitError, RgbconvError, UsageError, located
from rgbconv_cli.options.image import Preparation
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.planning import limits
from rgbconv_cli.planning.geometry import Shape
from rgbconv_cli.planning.layers import ALL_LAYERS, Layer, Unsupported
from rgbconv_cli.planning.plan import Plan, make_plan
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted

if TYPE_CHECKING:
    from rgbconv_cli.images.picture import Picture

UNTRAINED_NOTE = "untrained layers run on random weights"

_IMAGENET_CLASSES = 1000


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Recipe:
    """Everything about a job that does not depend on the picture."""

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
    def title(self) -> str:
        """Return what slides and sheets call the network."""
        return self.network.title or self.name

    @property
    def untrained(self) -> bool:
        """Tell whether any of the layers runs on random weights."""
        return any(layer.untrained for layer in self.layers)

    @property
    def preparation_doubt(self) -> str:
        """Warn if nothing says how an external model's images are scaled. Else return ""."""
        if self.preparation.states_values or not self.network.runner.is_external:
            return ""
        return (
            f"{self.name} does not record how its images are prepared, so rgbconv uses its "
            f"defaults. State the preprocessing of its training with {spell('mean')}, "
            f"{spell('std')}, {spell('resize')} and {spell('crop')}."
        )

    @property
    def shows_several(self) -> bool:
        """Tell whether the user asked for more than one layer."""
        return len(self.asked) > 1 or ALL_LAYERS in self.asked

    @property
    def swaps_channels(self) -> bool:
        """Tell whether the image enters in another order than the weights were written for."""
        return self.preparation.channel_order != self.network.preparation.channel_order

    @property
    def swap_warning(self) -> str:
        return (
            f"the image enters as {self.preparation.channel_order.upper()}, but {self.name} is "
            f"written for {self.network.preparation.channel_order.upper()}, "
            "so its red weights meet the blue channel"
        )

    def bands_for(self, picture: "Picture", *, must_be_drawn: bool = False) -> "Picture":
        """Drop the bands after red, green and blue, where only three channels will do."""
        if not picture.starts_with_rgb:
            return picture
        channels = self.network.channels
        gives_picture = any(self.network.content(name).kind == "picture" for name in self.shown)
        is_drawn_in_colour = must_be_drawn and gives_picture and not channels
        if channels == 3 or self.preparation.is_for_rgb or is_drawn_in_colour:
            return picture.only_rgb()
        return picture

    def showing(self, names: tuple[str, ...]) -> "Recipe":
        """Return a recipe for only these layers, which must be in the network's order."""
        return replace(self, shown=names, layers=self.network.leading_to(names), classes=())

    def plan(self, image_shape: Shape) -> Plan:
        """Plan the layers for an image of channels × height × width."""
        network = self.network
        with located(network.label):
            input_shape = self.preparation.tensor_shape(image_shape, network.channels)
            if network.input_channels and network.input_channels != input_shape[0]:
                raise UsageError(
                    f"it takes {counted(network.input_channels, 'channel')}, "
                    f"but the image has {input_shape[0]}"
                )
            layers = network.runner.layers_for(self.layers, input_shape)
            plan = make_plan(layers, input_shape, self.preparation.channel_order)
        is_whole_model = network.result in self.shown
        return plan._replace(declared_params=network.total_params) if is_whole_model else plan

    def check_preprocessing(self) -> None:
        """Refuse to run while a part of the preprocessing is neither known nor stated."""
        if unknown := self.network.unknown_preprocessing:
            unknown.check(self.preparation)


def make_recipe(
    network: Network,
    preparation: Preparation | None = None,
    asked: tuple[str, ...] = (),
    seed: int = 0,
    classes: tuple[str, ...] = (),
) -> Recipe:
    """Make the recipe for the layers in `asked`, or else for the network's result.

    What `preparation` states beats the network's own preparation, and `classes` beat its classes.
    """
    shown, notes = _wanted_layers(network, asked)
    preparation = (
        preparation.overriding(network.preparation) if preparation else network.preparation
    )
    unknown = network.unknown_preprocessing
    if unknown and not unknown.still_needed(preparation):
        notes.append(f"{unknown.reason}, so it follows your options instead")
    if classes:
        classes = _fitted_classes(network, shown[-1], classes)
    elif shown[-1] == network.result:
        classes = network.classes
    return Recipe(
        network=network,
        preparation=preparation,
        asked=asked,
        shown=shown,
        layers=network.leading_to(shown),
        seed=seed,
        classes=classes,
        notes=(*network.notes, *notes),
    )


def _wanted_layers(network: Network, asked: tuple[str, ...]) -> tuple[tuple[str, ...], list[str]]:
    """Return the names of the wanted layers in the network's order, and notes for the user."""
    notes = []
    wanted = {network.layer(name).name for name in asked if name != ALL_LAYERS}
    if ALL_LAYERS in asked:
        for layer in network.layers:
            if isinstance(layer, Unsupported) and layer is not network.layers[0]:
                notes.append(f"stopping before {layer.name}: {layer.reason}")
                break
            if not layer.is_hidden:
                wanted.add(layer.name)
    if len(network.outputs) > 1 and not asked:
        notes.append(
            f"of its outputs {', '.join(network.outputs)}, this is the first; "
            f"{spell('layer', network.outputs[1])} shows the second"
        )
    in_order = tuple(layer.name for layer in network.layers if layer.name in wanted)
    return in_order or (network.result,), notes


def _fitted_classes(network: Network, layer_name: str, classes: tuple[str, ...]) -> tuple[str, ...]:
    """Drop or add the background class, with which TensorFlow's lists and models start."""
    content = network.content(layer_name)
    if content.kind != "vector":
        raise UsageError(
            f"{spell('labels')} cannot be used when the result is not a vector", "Leave it out."
        )
    if content.length and len(classes) == content.length + 1 and "background" in classes[0].lower():
        return classes[1:]
    if len(classes) == _IMAGENET_CLASSES and content.length == _IMAGENET_CLASSES + 1:
        return ("background", *classes)
    return classes


def checked_plan(recipe: Recipe, image_shape: Shape) -> Plan:
    """Return the plan for an image of this shape, and refuse one that is past the limits.

    The network keeps the plan, so that other photos and later calls need not make it again.
    """
    key = (image_shape, recipe.layers, len(recipe.classes), *vars(recipe.preparation).values())
    return recipe.network.plans.get(key, lambda: _make_checked_plan(recipe, image_shape))


def _make_checked_plan(recipe: Recipe, image_shape: Shape) -> Plan:
    recipe.check_preprocessing()
    plan = recipe.plan(image_shape)
    _, height, width = image_shape
    limits.check_framing(recipe.preparation.resized((height, width)), plan.input_shape)
    limits.check_plan(recipe.layers, plan)
    untrained_weights = sum(step.weights for step in plan.steps if step.untrained)
    limits.check("untrained weights", untrained_weights, limits.HELD_VALUES, "Use smaller layers.")
    entries = plan.steps[-1].output_shape[0]
    if recipe.classes and len(recipe.classes) != entries:
        raise UsageError(
            f"there are {len(recipe.classes):,} labels for {entries:,} values",
            "Give one label per class, in order.",
        )
    return plan


def check_limits(recipe: Recipe, stored_shape: Shape) -> None:
    """Refuse an image that is past the limits, before it is decoded.

    Other faults wait for the decoded image, which may yet be turned on its side.
    """
    try:
        checked_plan(recipe, stored_shape)
    except LimitError:
        raise
    except RgbconvError:
        pass
