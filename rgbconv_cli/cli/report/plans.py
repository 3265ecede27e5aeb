"""A plan as a list of facts. The reports of `apply` and `shapes` start with it."""

from collections.abc import Sequence
from math import gcd, prod

from rgbconv_cli.options.image import Preparation, Reading
from rgbconv_cli.pipeline.recipe import Recipe
from rgbconv_cli.planning.geometry import Sides
from rgbconv_cli.planning.layers import Content, Conv, FlatAreas, Layer, Pool
from rgbconv_cli.planning.plan import Plan, Step
from rgbconv_cli.spelling import spell
from rgbconv_cli.words import counted, format_number, format_shape

Facts = list[tuple[str, str]]  # Each is a name and a text. A row with no name continues the last.

_VALUE_SCALES = {"unit": "0..1", "byte": "0..255", "raw": "as stored"}
_MOST_SUMMED_KERNELS = 8
_MOST_SUMS_OF_A_KERNEL = 4
_SUM_DECIMALS = 6  # Beyond these, a sum of float32 weights shows only their rounding.
_UNSEEN_SHARE = 1 / 255  # A smaller difference in brightness does not show in an 8-bit picture.


def lone_conv(recipe: Recipe) -> Conv | None:
    """Return the conv of a network that has no other layer, or only a pool after it.

    A few lines say more about such a network than a table does.
    """
    first, *others = recipe.network.layers
    if recipe.asked or not isinstance(first, Conv) or len(others) > 1:
        return None
    has_only_a_pool = all(isinstance(layer, Pool) and layer.window for layer in others)
    return first if has_only_a_pool else None


def input_facts(
    recipe: Recipe, plan: Plan, *, as_stored: bool = False, reading: Reading | None = None
) -> Facts:
    """Describe the tensor that the first layer gets, and how the image is made into it."""
    preparation = recipe.preparation
    shape = f"{format_shape(plan.input_shape)} (channels × height × width)"
    channels = _channels(preparation, plan.input_shape[0])
    scale = _VALUE_SCALES["raw" if as_stored else preparation.values]
    rows = [("Input", f"{shape}, {channels}, values {scale}")]
    if steps := _preprocessing_steps(preparation, reading or Reading()):
        rows.append(("", "; ".join(steps)))
    return rows + [("Config", path) for path in recipe.network.configs]


def _channels(preparation: Preparation, count: int) -> str:
    if preparation.gray:
        return f"grey ({preparation.gray})"
    if count == 1:
        return "grey"
    return preparation.channel_order.upper() if count == 3 else "channels as stored"


def _preprocessing_steps(preparation: Preparation, reading: Reading) -> list[str]:
    steps = []
    if resize := preparation.resize:
        size = format_shape(resize) if isinstance(resize, tuple) else resize
        steps.append(f"{preparation.resample} resize to {size}")
    place = ""
    if preparation.offset:
        row, column = preparation.offset
        place = f" at {row},{column}"
    if letterbox := preparation.letterbox:
        fill = ",".join(f"{value:g}" for value in letterbox.fill)
        steps.append(f"letterbox {format_shape(letterbox.size)}{place}, filled with {fill}")
    elif preparation.crop:
        crop = "crop" if place else "centre crop"
        steps.append(f"{crop} {format_shape(preparation.crop)}{place}")
    if preparation.axes:
        steps.append(f"axes {preparation.axes}")
    if preparation.linear:
        steps.append("linear light")
    if preparation.alpha:
        steps.append(f"alpha {preparation.alpha}")
    if reading.ignore_orientation:
        steps.append("orientation ignored")
    if reading.orient:
        steps.append(f"orient {reading.orient}")
    for name, numbers in (("mean", preparation.mean), ("std", preparation.std)):
        if numbers:
            steps.append(f"{name} {' '.join(f'{number:g}' for number in numbers)}")
    return steps


def kernel_facts(recipe: Recipe, conv: Conv, plan: Plan) -> Facts:
    """Describe a lone conv: its weights, how it moves, and what it gives."""
    return [
        ("Kernel", _kernel(recipe, conv, plan.steps[0])),
        *sum_facts([conv]),
        *geometry_facts(conv, plan),
        ("Output", f"{format_shape(plan.steps[-1].output_shape)} (maps × height × width)"),
        parameters_fact(plan),
    ]


def _kernel(recipe: Recipe, conv: Conv, step: Step) -> str:
    if not conv.per_channel:
        words = [f"{format_shape(step.weight_shape)} (filters × channels × height × width)"]
    elif conv.filters == 1:
        words = [f"{format_shape(conv.window.size)} (height × width)", "on each channel apart"]
    else:
        shape = format_shape((conv.filters, *conv.window.size))
        words = [f"{shape} (channels × height × width)", "kept apart"]
    if conv.in_channels == 3:
        words.append(f"for {recipe.network.preparation.channel_order.upper()}")
    if step.untrained:
        words.append("untrained")
    if conv.flip:
        words.append("flipped")
    if conv.is_transposed:
        words.append("as a transposed convolution")
    return ", ".join(words)


def geometry_facts(conv: Conv, plan: Plan) -> Facts:
    """Describe a lone conv's padding and stride, and the activation and the pool after it."""
    conv_step, *pool_steps = plan.steps
    assert conv_step.motion
    stride = f"{format_shape(conv.window.stride)}, dilation {format_shape(conv.window.dilation)}"
    if conv.groups > 1:
        stride += f", {conv.groups} groups"
    rows = [("Padding", _padding(conv, conv_step.motion.sides)), ("Stride", stride)]
    if conv_step.spread and any(axis.output_padding for axis in conv_step.spread):
        added = format_shape(axis.output_padding for axis in conv_step.spread)
        rows.insert(1, ("", f"output padding {added}, added at the bottom and the right"))

    then = [str(conv.activation)] if conv.activation else []
    for pool in pool_steps:
        assert pool.sweep
        size = format_shape(axis.kernel for axis in pool.sweep)
        pool_stride = format_shape(axis.stride for axis in pool.sweep)
        then.append(f"{pool.type} {size}, stride {pool_stride}")
    if then:
        rows.append(("Then", ", ".join(then)))
    return rows


def _padding(conv: Conv, sides: Sides) -> str:
    amounts = ", ".join(f"{side} {amount}" for side, amount in sides._asdict().items())
    kinds: list[str] = []
    if isinstance(conv.window.padding, str):
        kinds.append(conv.window.padding)
    if any(sides):
        border = f"filled with {conv.pad_value:.10g}" if conv.pad_value else conv.border
        kinds.append("cut off the output" if conv.is_transposed else border)
    return f"{amounts} ({', '.join(kinds)})" if kinds else amounts


def parameters_fact(plan: Plan) -> tuple[str, str]:
    """Write the number of parameters as the sum of the weights and the biases."""
    if plan.known_params is None:
        return "Parameters", "not known, because a layer cannot be counted"
    weights = counted(sum(step.weights for step in plan.steps), "weight")
    biases = counted(sum(step.biases for step in plan.steps), "bias", "biases")
    terms = [weights, biases]
    if others := plan.total_params - sum(step.params for step in plan.steps):
        terms.append(f"{others:,} outside these layers")
    return "Parameters", f"{' + '.join(terms)} = {plan.total_params:,}"


def sum_facts(layers: Sequence[Layer]) -> Facts:
    """Give the sum of each kernel that filters a picture, and say what it does to the picture."""
    convs = [layer for layer in layers if isinstance(layer, Conv) and layer.per_channel]
    rows: Facts = []
    for conv in convs[:_MOST_SUMMED_KERNELS]:
        assert conv.weights is not None
        sums = conv.weights.sum((1, 2, 3), dtype="float64").round(_SUM_DECIMALS).tolist()
        text = ", ".join(map(format_number, sums[:_MOST_SUMS_OF_A_KERNEL]))
        if len(sums) > _MOST_SUMS_OF_A_KERNEL:
            text += ", …"
        if len(sums) == 1 and (effect := _effect_on_picture(conv, sums[0], len(layers) == 1)):
            text += f": {effect}"
        if len(layers) > 1:
            text = f"{conv.name}: {text}"
        rows.append(("" if rows else "Sum", text))
    return rows


def _effect_on_picture(conv: Conv, weight_sum: float, is_alone: bool) -> str:
    """Put into words what the plan knows of a kernel. The drawing follows the same knowledge."""
    flat_areas = conv.content(Content("picture")).flat_areas
    if conv.is_transposed and weight_sum > 0 and conv.window.stride != (1, 1):
        return _effect_of_enlarging(conv, flat_areas, is_alone)
    if flat_areas == "kept":
        return ""
    if flat_areas == "shifted":
        return "the bias is added to the weighted sum"
    if flat_areas == "inverted":
        return "it inverts the picture"
    if flat_areas == "cancelled" and conv.weights is not None and conv.weights.min() >= 0:
        return "the picture would be nearly black, so it is stretched"
    if flat_areas in ("cancelled", "cancelled_to_bias"):
        level = "as the bias" if flat_areas == "cancelled_to_bias" else "0"
        nearly = "nearly " if weight_sum else ""
        before = f" before {conv.activation}" if conv.activation else ""
        return f"it finds edges, and flat areas come out {nearly}{level}{before}"
    effect = "it darkens the picture" if flat_areas == "darkened" else "it brightens the picture"
    if not weight_sum:  # Nothing can be divided by it.
        return effect
    if is_alone:
        return f"{effect}; {spell('normalize', True)} makes it 1"
    return f"{effect}; divide it by {weight_sum:g}, as {spell('normalize', True)} does"


def _effect_of_enlarging(conv: Conv, flat_areas: FlatAreas, is_alone: bool) -> str:
    """Tell how bright the picture from a transposed convolution is, and whether it is even."""
    effect = f"it is shared among {format_shape(conv.window.stride)} outputs"
    if flat_areas != "kept":
        effect += f", so flat areas are multiplied by {conv.gain:.3g}"
        if is_alone:
            right_sum = (
                f"{spell('normalize', True)} with {spell('scale', prod(conv.window.stride))}"
            )
            effect += f"; {right_sum} makes that 1"
    if not _has_even_phases(conv):
        effect += "; their shares differ, which shows as a checkerboard"
    return effect


def _has_even_phases(conv: Conv) -> bool:
    """True if the weights that meet in an output add up to the same sum for every output."""
    import numpy as np  # It is loaded already, since there are weights.

    assert conv.weights is not None
    sums = conv.weights[0, 0].astype("float64")
    for stride, dilation in zip(conv.window.stride, conv.window.dilation, strict=True):
        if stride > len(sums) or gcd(stride, dilation) > 1:  # Some outputs meet no weight at all.
            return False
        sums = np.array([sums[first::stride].sum(0) for first in range(stride)]).T
    return bool(np.ptp(sums) <= _UNSEEN_SHARE * np.abs(sums).max())
