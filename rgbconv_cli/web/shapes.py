"""The table of shapes, and the same geometry with any number of filters."""

from rgbconv_cli.commands.shapes import Shapes, shapes
from rgbconv_cli.loading import only_recipe
from rgbconv_cli.options.flags import as_arguments
from rgbconv_cli.options.request import read_request
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.spelling import command_line
from rgbconv_cli.web.drawing import Answer
from rgbconv_cli.web.editor import kernel_settings
from rgbconv_cli.web.scene import Flags, Scene
from rgbconv_cli.words import format_shape


def table(recipe: Recipe, scene: Scene) -> Answer:
    return _described(shapes(recipe, scene.run.original.shape))


def with_filters(scene: Scene, filters: int) -> Answer:
    """A conv layer of so many filters, with the size and the geometry of the page's kernel."""
    (channels, *size), first = scene.run.plan.input_shape, scene.run.plan.steps[0]
    flags: Flags = {"filters": filters, "kernel_size": first.weight_shape[2:]}
    for name, text in kernel_settings(scene).items():
        if name in ("padding", "stride", "dilation", "pool") and text not in ("valid", "1", ""):
            flags[name] = text
    flags |= {"input": format_shape(size).replace("×", "x"), "channels": channels}
    record = shapes(only_recipe(read_request(flags)), (channels, *size))
    return _described(record) | {
        "command": command_line(["rgbconv", "shapes", *as_arguments(flags)]),
        "weight_shape": record.plan.steps[0].weight_shape,
    }


def _described(record: Shapes) -> Answer:
    formulas = [
        {"name": step.name, "axes": [axis._asdict() for axis in step.sweep]}
        for step in record.plan.steps
        if step.sweep and not step.is_hidden
    ]
    return record.as_dict() | {"formulas": formulas}
