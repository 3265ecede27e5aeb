"""Shapes, counts and numbers as users read them."""

from collections.abc import Iterable


def format_shape(shape: Iterable[int]) -> str:
    """Write a shape with multiplication signs.

    >>> format_shape((3, 224, 224))
    '3×224×224'
    """
    return "×".join(map(str, shape))


def counted(number: int, noun: str, plural: str = "") -> str:
    """Write a number with its noun, in the singular or the plural.

    >>> counted(1, "map"), counted(1792, "bias", "biases")
    ('1 map', '1,792 biases')
    """
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"


def format_number(value: float) -> str:
    """Write a whole number as it is, and another with four decimals or a few significant digits.

    >>> [format_number(value) for value in (-0.27361, 1020.0, 12.34567, 3e-9)]
    ['-0.2736', '1020', '12.346', '3e-09']
    """
    size = abs(value)
    if isinstance(value, int) or (size < 1e6 and value == round(value)):
        return str(round(value))
    if 1e-4 <= size < 10:
        return f"{value:.4f}"
    if 10 <= size < 1e5:
        return f"{value:.5g}"
    return f"{value:.3g}"


def printable(text: str) -> str:
    r"""Spell out the control characters and undecodable bytes in a user's text.

    >>> print(printable("a\x1b[2J\udcff.png"))
    a\x1b[2J\udcff.png
    """
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def channel_names(channels: int, order: str) -> tuple[str, ...]:
    """Name an image's channels, in the order in which they enter."""
    if channels == 1:
        return ("grey",)
    if channels == 3:
        return ("red", "green", "blue") if order == "rgb" else ("blue", "green", "red")
    return tuple(f"channel {index}" for index in range(channels))
