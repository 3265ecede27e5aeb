"""Writing options as the flags that would give them."""

from collections.abc import Iterable, Mapping
from numbers import Real

from rgbconv_cli.options import kinds
from rgbconv_cli.options.kernel import KernelSpec
from rgbconv_cli.options.request import OPTIONS
from rgbconv_cli.planning.geometry import Pair, Sides
from rgbconv_cli.planning.layers import Activation, Magnitude, Pointwise, Pool
from rgbconv_cli.spelling import flag


def as_arguments(values: Mapping[str, object]) -> list[str]:
    """Write options as command-line arguments that read back to the same values.

    A value may be of the option's own type, or text, which is passed on as it is.

    >>> as_arguments({"flip": True, "stride": (2, 1), "resize": (64, 64), "scale": "1/8"})
    ['--flip', '--stride', '2,1', '--resize', '64x64', '--scale', '1/8']
    >>> as_arguments({"then": ["relu", "max:2"], "mean": None, "transpose": False})
    ['--then', 'relu', '--then', 'max:2', '--mean', 'none']
    """
    arguments = []
    for name, value in values.items():
        if OPTIONS[name].kind is kinds.SWITCH:
            if value is not None and kinds.SWITCH.parse(value):
                arguments.append(flag(name))
        else:
            for text in _texts(name, value):
                arguments += [flag(name), text]
    return arguments


def numbers_text(numbers: Iterable[float]) -> str:
    """Write numbers with just the digits that are needed to read them back.

    >>> numbers_text([0.485, 1.0, 1e-05])
    '0.485,1,1e-05'
    """
    return ",".join(str(number).removesuffix(".0") for number in numbers)


def pair_text(pair: Pair) -> str:
    """Write a pair such as a stride, as one number if both are the same."""
    return numbers_text(pair[:1] if pair[0] == pair[1] else pair)


def _texts(name: str, value: object) -> list[str]:
    """Return the text after the flag, for each time that the flag is written."""
    if value is None:
        # An option that cannot be turned off with `none` is None only while it is left out.
        return ["none"] if _takes_none(name) else []
    if isinstance(value, Sides | Activation | kinds.Letterbox):
        return [_value_text(value)]
    items = kinds.items(value, separators=None)
    if OPTIONS[name].repeats == "each" or len(items) < 2:
        return [_value_text(item) for item in items]
    texts = [_value_text(item) for item in items]
    if name in ("resize", "crop", "letterbox"):
        return ["x".join(texts)]
    if name == "range":
        return [":".join(texts)]
    if name in ("stride", "dilation", "output_padding") and len(set(texts)) == 1:
        return texts[:1]
    return [",".join(texts)]


def _takes_none(name: str) -> bool:
    try:
        return OPTIONS[name].kind.parse("none") is None
    except ValueError:
        return False


def _value_text(value: object) -> str:
    match value:
        case Real():
            return str(value).removesuffix(".0")
        case Sides(top, left, bottom, right):
            return pair_text((top, left)) if (top, left) == (bottom, right) else numbers_text(value)
        case kinds.Letterbox((height, width), fill):
            return f"{height}x{width}:{numbers_text(fill)}"
        case Activation():
            return _activation_text(value)
        case Pointwise():
            return _activation_text(value.activation)
        case Pool():
            return _pool_text(value)
        case Magnitude():
            return "magnitude"
        case KernelSpec():
            raise TypeError("a kernel in memory has no flag: pass its name, path or numbers")
    return str(value)


def _activation_text(activation: Activation) -> str:
    has_default_arguments = activation == kinds.ACTIVATION.parse(activation.name)
    return activation.name if has_default_arguments else activation.spelled_out()


def _pool_text(pool: Pool) -> str:
    assert pool.window, "only a network file can ask for a global pool"
    text = f"{pool.kind}:{pair_text(pool.window.size)}"
    if pool.window.stride != pool.window.size:
        text += f":{pair_text(pool.window.stride)}"
    return text
