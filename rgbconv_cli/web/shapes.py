"""The Shapes tab: the table of layers, and the same geometry with any number of filters."""

from rgbconv_cli.commands.shapes import Shapes, shapes
from rgbconv_cli.loading import only_recipe
from rgbconv_cli.options.kernel import ConvOptions
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.spelling import command_line
from rgbconv_cli.web.editor import first_conv
from rgbconv_cli.web.encoding import Json
from rgbconv_cli.web.options import flags_for, request_for
from rgbconv_cli.web.page_run import PageRun
from rgbconv_cli.web.state import OptionValues, PageState


def layer_table(recipe: Recipe, page_run: PageRun) -> Json:
    """Describe each layer of a recipe, for the photo on the screen."""
    return describe_shapes(shapes(recipe, page_run.run.original.shape))


def layer_of_filters(page_run: PageRun, state: PageState) -> Json:
    """Describe a conv layer whose filters have the size and the geometry of the page's kernel."""
    channels, height, width = page_run.run.plan.input_shape
    conv = first_conv(page_run)
    window = conv.window
    geometry = ConvOptions(
        conv_transpose=conv.is_transposed,
        padding=window.padding,
        output_padding=conv.output_padding,
        stride=window.stride,
        dilation=window.dilation,
    )
    values: OptionValues = {
        "filters": (state.filters,),
        "kernel_size": window.size,
        **geometry.changes(),
        **state.control_values("pool"),
        "input": f"{height}x{width}",
        "channels": channels,
    }
    record = shapes(only_recipe(request_for(values)), (channels, height, width))
    return describe_shapes(record) | {
        "command": command_line(["rgbconv", "shapes", *flags_for(values)]),
        "weight_shape": record.plan.steps[0].weight_shape,
    }


def describe_shapes(record: Shapes) -> Json:
    """Add to the table the numbers that go into each layer's size formula."""
    formulas = [
        {
            "name": step.name,
            "is_transposed": step.spread is not None,
            "axes": [axis._asdict() | {"outputs": axis.outputs} for axis in step.motion],
        }
        for step in record.plan.steps
        if step.motion and not step.is_hidden
    ]
    return record.as_dict() | {"formulas": formulas}
