"""Class names, in the forms that frameworks publish them."""

import os
import re
from functools import cache

from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.kernels.documents import parse_json, parse_yaml, read_bounded
from rgbconv_cli.options import kinds

IMAGENET = "imagenet"
# The start of a printed Python dict or list, which YAML can read.
_PYTHON_PRINTOUT = r"""\s*(\{\s*['"]?\d+['"]?\s*:|\[\s*['"])"""
# A line with a WordNet id or a number before the name.
_NUMBERED_LINE = r"(?P<number>n\d{8}|\d+)\s*[\s:,]\s*(?P<name>.+)"
# Transformers, YOLO and timm keep their labels under these keys.
_LABEL_KEYS = ("id2label", "label2id", "names", "label_names")


@cache
def imagenet_labels() -> tuple[str, ...]:
    """Return the names of ImageNet's 1,000 classes."""
    with open(os.path.join(os.path.dirname(__file__), "imagenet.txt"), encoding="utf-8") as file:
        return tuple(file.read().splitlines())


def read_labels(path: str) -> tuple[str, ...]:
    """Read class names from a text, JSON or YAML file. "imagenet" names the built-in list."""
    if path.lower() == IMAGENET and not os.path.isfile(path):
        return imagenet_labels()
    with located(path):
        data = read_bounded(path)
        try:
            text = data.decode("utf-8-sig")
        except UnicodeError:
            raise UsageError("it is not UTF-8 text", "Save it as UTF-8.") from None
        if path.lower().endswith(".json"):
            labels = labels_in(parse_json(data))
        elif path.lower().endswith((".yaml", ".yml")) or re.match(_PYTHON_PRINTOUT, text):
            labels = labels_in(parse_yaml(data))
        else:
            labels = _from_lines([line.strip() for line in text.rstrip().splitlines()])
        if not labels:
            raise UsageError("it holds no labels", "Write one class name to a line.")
        return labels


def labels_in(document: object) -> tuple[str, ...]:
    """Find the class names in a list, in names by number, or in numbers by name."""
    if isinstance(document, dict):
        document = next((document[key] for key in _LABEL_KEYS if key in document), document)
    if not isinstance(document, dict):
        return tuple(label.strip() for label in kinds.TEXTS.read(document, "labels"))
    if all(key.isdecimal() for key in document):
        names = {number: _without_wordnet_id(name) for number, name in document.items()}
    else:
        names = {str(number): name for name, number in document.items()}
    numbers = [str(number) for number in range(len(document))]
    if names.keys() != set(numbers):
        raise UsageError(
            "its classes are not numbered 0, 1, 2 and so on", "List the names in order."
        )
    return labels_in([names[number] for number in numbers])


def _without_wordnet_id(name: object) -> object:
    """Take the name from a pair of an id and a name, as Keras gives each class."""
    return name[-1] if isinstance(name, list) and name else name


def _from_lines(lines: list[str]) -> tuple[str, ...]:
    """Read a name from each line. Leave out numbers or WordNet ids, if every line has one."""
    matches = [match for line in lines if (match := re.fullmatch(_NUMBERED_LINE, line))]
    if len(matches) < len(lines):
        return tuple(lines)
    if all(match["number"].startswith("n") for match in matches):
        return tuple(match["name"] for match in matches)
    names = {match["number"]: match["name"] for match in matches}
    in_order = tuple(names.get(str(number), "") for number in range(len(lines)))
    # Numbers that do not count from 0 belong to the names, as in "30 km/h".
    return in_order if all(in_order) else tuple(lines)
