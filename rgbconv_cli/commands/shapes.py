"""`shapes`: plans without an image or weights."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rgbconv_cli.errors import RgbconvError, UsageError
from rgbconv_cli.options import kinds
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.geometry import Pair, Shape, Sides
from rgbconv_cli.planning.plan import Plan
from rgbconv_cli.records.record import Record, detail
from rgbconv_cli.words import format_shape


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LayerShape(Record):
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
    kernel: str
    input_shape: Shape
    output_shape: Shape
    total_params: int
    total_mult_adds: int
    layers: Sequence[LayerShape]
    configs: tuple[str, ...]
    recipe: Recipe = detail()
    plan: Plan = detail()


def shapes(recipe: Recipe, image_shape: Shape) -> Shapes:
    result = recipe.shown[-1]
    if len(recipe.network.outputs) > 1 and not recipe.asked:
        recipe = replace(recipe.showing(recipe.network.outputs), notes=recipe.network.notes)
    try:
        plan = recipe.plan(image_shape)
    except RgbconvError as error:  # There is no input to blame.
        raise UsageError(error.problem, error.fix) from None
    layers = [
        LayerShape(
            name=step.name,
            type=step.type,
            output_shape=step.output_shape,
            params=step.params,
            mult_adds=step.mult_adds,
            receptive_field=step.receptive_field,
            padding=step.sweep and step.sweep.sides,
            untrained=step.untrained,
            folded=step.is_folded,
        )
        for step in plan.steps
        if not step.is_hidden
    ]
    return Shapes(
        kernel=recipe.name,
        input_shape=plan.input_shape,
        output_shape=plan.step(result).output_shape,
        total_params=plan.total_params,
        total_mult_adds=plan.total_mult_adds,
        layers=layers,
        configs=recipe.network.configs,
        recipe=recipe,
        plan=plan,
    )


def is_size(text: str) -> bool:
    return bool(re.fullmatch(r"[-\d\s,x×X]+", text))


def typed_shape(text: str, channels: int | None) -> Shape:
    """
    >>> typed_shape("4x4x3", None), typed_shape("3x224x224", None), typed_shape("28", 1)
    ((3, 4, 4), (3, 224, 224), (1, 28, 28))
    """
    sizes = kinds.COUNTS._replace(expected="HxW, such as 224x224").read(text, "--input")
    if len(sizes) < 3:
        return channels or 3, sizes[0], sizes[-1]
    plainly = (channels,) if channels else (1, 3)
    readings = {
        shape
        for shape in (sizes, (sizes[-1], *sizes[:-1]))
        if shape[0] in plainly and len(shape) == 3
    }
    if len(readings) != 1:
        raise UsageError(
            f"--input {format_shape(sizes)}: it is not plain which number is the channels",
            "Give --input HxW and --channels N.",
        )
    return readings.pop()
