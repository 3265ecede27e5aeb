"""`shapes`: each layer's size and cost, worked out without pixels or weights.

With a typed size, nothing here loads NumPy.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from rgbconv_cli.errors import LimitError, RgbconvError, UsageError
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
    params: int | None  # None for a layer that rgbconv cannot count.
    mult_adds: int | None
    bytes: int  # The memory of its output in float32.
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
    total_params: int | None
    total_mult_adds: int | None
    layers: Sequence[LayerShape]
    configs: tuple[str, ...]
    recipe: Recipe = detail()
    plan: Plan = detail()


class MisfitError(UsageError):
    """A layer does not fit its input. `before` holds the layers that lead up to it, if any do."""

    before: Shapes | None = None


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
    usual_channels = 3
    if request.network.network:
        usual_channels = recipes[0].network.channels or usual_channels
    input_shape = typed_shape(question.input, question.channels, usual_channels)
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


def typed_shape(text: str, channels: int | None, usual_channels: int = 3) -> Shape:
    """Read a typed size as channels × height × width. The channels may come first or last.

    `channels` is what the user has stated, and `usual_channels` what the layers expect.

    >>> typed_shape("4x4x3", None), typed_shape("3x224x224", None), typed_shape("28", 1)
    ((3, 4, 4), (3, 224, 224), (1, 28, 28))
    >>> typed_shape("63x63x16", None), typed_shape("1x64x56x56", None)
    ((16, 63, 63), (64, 56, 56))
    """
    size_kind = kinds.COUNTS._replace(expected="HxW, such as 224x224")
    sizes = size_kind.read(text, spell_as_place("input"))
    if len(sizes) < 3:  # One number is a square.
        return channels or usual_channels, sizes[0], sizes[-1]
    if len(sizes) == 4 and sizes[0] == 1:  # A batch of one image.
        sizes = sizes[1:]
    if len(sizes) > 3:
        raise UsageError(
            f"{spell('input', text)}: this is not the size of one image",
            f"Leave the batch out, or make it 1, as in {spell('input', '1x3x224x224')}.",
        )
    first, middle, last = sizes
    readings = {(first, middle, last), (last, first, middle)}
    squares = {(count, height, width) for count, height, width in readings if height == width}
    if channels:
        readings = {shape for shape in readings if shape[0] == channels}
    else:
        readings = squares or {shape for shape in readings if shape[0] in _USUAL_CHANNELS}
    if len(readings) != 1:
        raise UsageError(
            f"{spell('input', text)}: it is not clear which number is the channels",
            f"Give them separately, as in {spell('input', '56x56')} with {spell('channels', 64)}.",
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
    except LimitError:
        raise
    except RgbconvError as error:
        raise _misfit_error(recipe, image_shape, error) from None
    return _shapes_of_plan(recipe, plan, result_name)


def _misfit_error(recipe: Recipe, image_shape: Shape, error: RgbconvError) -> MisfitError:
    """Add to an error what would fit, and the layers that do."""
    from rgbconv_cli.commands.misfit import find_misfit

    misfit = find_misfit(recipe, image_shape)
    if not misfit:
        return MisfitError(error.problem, error.fix)
    fix = f"{misfit.fix or error.fix} {misfit.sizes}".strip()
    explained = MisfitError(misfit.problem or error.problem, fix)
    if misfit.before.steps:
        explained.before = _shapes_of_plan(recipe, misfit.before, misfit.before.steps[-1].name)
    return explained


def _shapes_of_plan(recipe: Recipe, plan: Plan, result_name: str) -> Shapes:
    return Shapes(
        kernel=recipe.name,
        input_shape=plan.input_shape,
        output_shape=plan.step(result_name).output_shape,
        total_params=plan.known_params,
        total_mult_adds=plan.known_mult_adds,
        layers=[_layer_shape(step) for step in plan.steps if not step.is_hidden],
        configs=recipe.network.configs,
        recipe=recipe,
        plan=plan,
    )


def _layer_shape(step: Step) -> LayerShape:
    return LayerShape(
        name=step.name,
        type=step.type,
        output_shape=step.output_shape,
        params=step.known_params,
        mult_adds=step.known_mult_adds,
        bytes=step.bytes,
        receptive_field=step.receptive_field,
        padding=step.motion.sides if step.motion else None,
        untrained=step.untrained,
        folded=step.is_folded,
    )
