"""`shapes`: each layer's size and cost, worked out without pixels or weights.

With a typed size, nothing here loads NumPy.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from rgbconv_cli.errors import RgbconvError, UsageError
from rgbconv_cli.loading import load_recipes_or_one_filter
from rgbconv_cli.options import kinds
from rgbconv_cli.options.request import Request
from rgbconv_cli.pipeline.network import Network
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.geometry import Pair, Shape, Sides
from rgbconv_cli.planning.plan import Plan, Step
from rgbconv_cli.records.record import Record, detail
from rgbconv_cli.spelling import spell, spell_as_place

if TYPE_CHECKING:
    from rgbconv_cli.images.picture import Picture
    from rgbconv_cli.images.read.sources import Source

_USUAL_CHANNELS = (1, 3)  # Grey and colour.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LayerShape(Record):
    """One row of the table of layers."""

    name: str
    type: str
    output_shape: Shape
    params: int
    mult_adds: int
    receptive_field: Pair | None
    padding: Sides | None
    untrained: bool
    folded: bool


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Shapes(Record):
    """The sizes and the cost of one kernel or network, for one size of input."""

    kernel: str
    input_shape: Shape
    output_shape: Shape
    total_params: int
    total_mult_adds: int
    layers: Sequence[LayerShape]
    configs: tuple[str, ...]
    recipe: Recipe = detail()
    plan: Plan = detail()


def run_shapes(
    request: Request, loaded: Network | None = None, image: "Source | None" = None
) -> list[Shapes]:
    """Plan each kernel or network of the request, for a typed size or for an image's size.

    `image` stands in for the input that the request names.
    """
    recipes = load_recipes_or_one_filter(request, loaded)
    question = request.question
    if image or not _is_size(question.input) or os.path.exists(question.input):
        question.refuse("with an image, which has its own", "channels")
        picture = _read_image(request, image)
        return [shapes(recipe, recipe.bands_for(picture).shape) for recipe in recipes]

    request.reading.refuse(f"without an image for {spell('input')}")
    if "input" in question.given:
        recipes = [_without_its_own_resizing(recipe, request) for recipe in recipes]
    input_shape = typed_shape(question.input, question.channels)
    return [shapes(recipe, input_shape) for recipe in recipes]


def _is_size(text: str) -> bool:
    return bool(re.fullmatch(r"[-\d \t,x×X]+", text.strip()))


def _read_image(request: Request, image: "Source | None") -> "Picture":
    # These load NumPy.
    from rgbconv_cli.images.read.sources import source_named
    from rgbconv_cli.reading import read_for

    return read_for(image or source_named(request.question.input), request.reading)


def _without_its_own_resizing(recipe: Recipe, request: Request) -> Recipe:
    """Keep only the request's resize and crop, since a typed size is already the tensor's."""
    asked = request.preparation
    preparation = replace(recipe.preparation, resize=asked.resize, crop=asked.crop)
    return replace(recipe, preparation=preparation)


def typed_shape(text: str, channels: int | None) -> Shape:
    """Read a typed size as channels × height × width. The channels may come first or last.

    >>> typed_shape("4x4x3", None), typed_shape("3x224x224", None), typed_shape("28", 1)
    ((3, 4, 4), (3, 224, 224), (1, 28, 28))
    """
    size_kind = kinds.COUNTS._replace(expected="HxW, such as 224x224")
    sizes = size_kind.read(text, spell_as_place("input"))
    if len(sizes) < 3:  # One number is a square.
        return channels or 3, sizes[0], sizes[-1]
    readings = set()
    if len(sizes) == 3:
        first, middle, last = sizes
        possible_channels = (channels,) if channels else _USUAL_CHANNELS
        if first in possible_channels:
            readings.add((first, middle, last))
        if last in possible_channels:
            readings.add((last, first, middle))
    if len(readings) != 1:
        raise UsageError(
            f"{spell('input', text)}: it is not plain which number is the channels",
            f"Give them apart, as in {spell('input', '56x56')} with {spell('channels', 64)}.",
        )
    return readings.pop()


def shapes(recipe: Recipe, image_shape: Shape) -> Shapes:
    """Plan one recipe for an image of channels × height × width."""
    result_name = recipe.shown[-1]
    network = recipe.network
    if len(network.outputs) > 1 and not recipe.asked:  # The table covers all of them.
        recipe = replace(recipe.showing(network.outputs), notes=network.notes)
    try:
        plan = recipe.plan(image_shape)
    except RgbconvError as error:  # There is no input file to blame.
        raise UsageError(error.problem, error.fix) from None
    return Shapes(
        kernel=recipe.name,
        input_shape=plan.input_shape,
        output_shape=plan.step(result_name).output_shape,
        total_params=plan.total_params,
        total_mult_adds=plan.total_mult_adds,
        layers=[_layer_shape(step) for step in plan.steps if not step.is_hidden],
        configs=network.configs,
        recipe=recipe,
        plan=plan,
    )


def _layer_shape(step: Step) -> LayerShape:
    return LayerShape(
        name=step.name,
        type=step.type,
        output_shape=step.output_shape,
        params=step.params,
        mult_adds=step.mult_adds,
        receptive_field=step.receptive_field,
        padding=step.sweep.sides if step.sweep else None,
        untrained=step.untrained,
        folded=step.is_folded,
    )
