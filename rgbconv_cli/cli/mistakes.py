"""Common mistakes on a first command line, which the parser would report without the fix."""

import os
import re
from collections.abc import Collection

from rgbconv_cli.cli.declare import HELP_FLAGS
from rgbconv_cli.errors import UsageError
from rgbconv_cli.options.commands import TYPE
from rgbconv_cli.options.kinds import SWITCH
from rgbconv_cli.options.request import OPTIONS
from rgbconv_cli.spelling import flag

# Digits with signs, brackets and separators around them, such as `-1;` or `[0,`.
_PART_OF_A_MATRIX = r"[-\[\].,;/*\d]*\d[-\[\].,;/*\d]*"
# A minus, then a number or a bracket, and later a separator. `-0` alone is a flag.
_NEGATIVE_MATRIX = r"- ?[.\d\[(\\].*[\s,;&\\]"
_KERNEL_COMMANDS = ("list", "show", "import", "convert", "schema")
_NOT_FLAGS_OF_APPLY = {
    "--sigma": "-k gaussian:2",
    "--blur": "-k gaussian:2",
    "--sharpen": "-k sharpen",
    "--filter": "-k sharpen",
    "--magnitude": "--then magnitude",
    "--relu": "--activation relu",
    "--grayscale": "--gray luma",
    "--bgr": "--channel-order bgr",
    "--maxpool": "--pool max:2",
    "--avgpool": "--pool avg:2",
    "-p": "--padding 1",
    "-s": "--stride 2",
}
_NUMBER = r"-?\d+(\.\d+)?"
_FLAGS_WITH_LISTS = (
    *("--bias", "--scale", "--mean", "--std", "--at", "--maps"),
    *("--padding", "--stride", "--dilation", "--kernel-size", "--resize", "--crop"),
)


def check_arguments(arguments: list[str], commands: Collection[str]) -> None:
    """Raise an error that says how to put a common mistake right."""
    has_double_dash = "--" in arguments
    words = arguments[: arguments.index("--")] if has_double_dash else arguments
    if not words or words[0].startswith("-") or any(word in HELP_FLAGS for word in words):
        return
    command, *rest = words
    if command not in commands:
        raise UsageError(
            f"'{command}' is not one of the commands: {', '.join(commands)}",
            "To filter a photo:\n  rgbconv apply photo.jpg -k sharpen\n"
            "To read the help:\n  rgbconv --help",
        )
    if command == "kernels" and rest and rest[0] not in _KERNEL_COMMANDS:
        raise UsageError(
            f"'{rest[0]}' is not one of: {', '.join(_KERNEL_COMMANDS)}",
            "To see a kernel:\n  rgbconv kernels show sharpen",
        )
    if command == "shapes" and rest and not rest[0].startswith("-"):
        raise UsageError(
            f"shapes takes only options, but found '{rest[0]}'",
            "Write it like this: rgbconv shapes --input 32x32x3 --filters 8",
        )
    if "--transposed" in rest:
        raise UsageError(
            "--transposed could mean two things",
            f"Use {flag('conv_transpose')} for a transposed convolution, which enlarges the image, "
            f"or {flag('transpose')} to swap the kernel's rows and columns.",
        )
    for word in rest if command == "apply" else ():
        if right_way := _NOT_FLAGS_OF_APPLY.get(word.partition("=")[0]):
            raise UsageError(f"apply has no option {word}", f"Write it like this: {right_way}")
    for word in rest if command == "explain" else ():
        if word.partition("=")[0] in map(flag, (*TYPE, "pad_value")):
            raise UsageError(
                f"explain works in floats and pads with zeros, so it has no option {word}",
                "For the sum behind an integer result, use --values raw in its place.",
            )
    for name, option in OPTIONS.items():
        if words[-1] == flag(name) and option.kind is not SWITCH and not has_double_dash:
            raise UsageError(f"{flag(name)} needs a value", option.help)
    if command != "kernels":  # Its argument may be a single number.
        _check_lists(rest)
    _check_quotes(rest)


def _check_lists(words: list[str]) -> None:
    """Refuse `--bias 1 2`, whose second number would count as an input."""
    for word, first, second in zip(words, words[1:], words[2:], strict=False):
        if word in _FLAGS_WITH_LISTS and _are_numbers(first, second):
            raise UsageError(
                f"the numbers after {word} have a space between them",
                f"Use commas and no spaces: {word} {first.rstrip(',')},{second.rstrip(',')}",
            )


def _are_numbers(first: str, second: str) -> bool:
    are_numbers = all(re.fullmatch(f"{_NUMBER},?", word) for word in (first, second))
    return are_numbers and second != "-0" and not os.path.exists(second)  # -0 is a flag.


def _are_the_start_of_a_matrix(first: str, second: str) -> bool:
    if os.path.exists(first) or os.path.exists(second):
        return False
    return _are_numbers(first.lstrip("["), second.rstrip("],;"))


def _check_quotes(words: list[str]) -> None:
    """Refuse a matrix or a kernel that was typed without quotes."""
    if len(words) > 1 and _are_the_start_of_a_matrix(words[0], words[1]):
        raise UsageError(
            "the shell has cut the matrix at its spaces", 'Put it in quotes: "1 2 3; 4 5 6"'
        )
    for word, first, second in zip(words, words[1:], words[2:], strict=False):
        if word in ("-k", "--kernel", "--then") and _are_parts_of_a_matrix(first, second):
            raise UsageError(
                "the shell has cut the kernel at its spaces",
                'Put it in quotes: -k "0 -1 0; -1 5 -1; 0 -1 0"',
            )


def with_matrices_whole(arguments: list[str]) -> list[str]:
    """Put a space before typed numbers that start with a minus, or they would count as a flag."""
    if arguments[:2] in (["kernels", "show"], ["kernels", "convert"]):
        return [re.sub(r"^(?=-[.\d\[\\])", " ", argument) for argument in arguments]
    words = list(arguments)
    for index, word in enumerate(arguments[1:], start=1):
        if re.match(_NEGATIVE_MATRIX, word) and not _takes_a_value(arguments[index - 1]):
            words[index] = os.path.join(os.curdir, word) if os.path.lexists(word) else f" {word}"
    return words


def _takes_a_value(word: str) -> bool:
    return any(
        word in (flag(name), option.short) and option.kind is not SWITCH
        for name, option in OPTIONS.items()
    )


def _are_parts_of_a_matrix(first: str, second: str) -> bool:
    are_numbers = re.fullmatch(_PART_OF_A_MATRIX, first) and re.fullmatch(_PART_OF_A_MATRIX, second)
    return bool(are_numbers) and not os.path.exists(second)
