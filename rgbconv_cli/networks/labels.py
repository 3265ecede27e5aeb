"""Class names, in the forms that frameworks publish them."""

import os
import re
from functools import cache

from rgbconv_cli.errors import UsageError, located
from rgbconv_cli.kernels.documents import parse_json, parse_yaml, read_bounded
from rgbconv_cli.options import kinds

IMAGENET = "imagenet"
_PRINTED = r"""\s*(\{\s*['"]?\d+['"]?\s*:|\[\s*['"])"""  # A Python dict or list, which YAML reads.


@cache
def imagenet_labels() -> tuple[str, ...]:
    with open(os.path.join(os.path.dirname(__file__), "imagenet.txt"), encoding="utf-8") as file:
        return tuple(file.read().splitlines())


def read_labels(path: str) -> tuple[str, ...]:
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
        elif path.lower().endswith((".yaml", ".yml")) or re.match(_PRINTED, text):
            labels = labels_in(parse_yaml(data))
        else:
            labels = _from_lines([line.strip() for line in text.rstrip().splitlines()])
        if not labels:
            raise UsageError("it holds no labels", "Write one class name to a line.")
        return labels


def labels_in(document: object) -> tuple[str, ...]:
    """A list; names by number; or numbers by name. Transformers and YOLO keep them under a key."""
    if isinstance(document, dict):
        keys = [key for key in ("id2label", "label2id", "names", "label_names") if key in document]
        document = document[keys[0]] if keys else document
    if not isinstance(document, dict):
        return tuple(label.strip() for label in kinds.TEXTS.read(document, "labels"))
    pairs = document.items()
    if not all(key.isdecimal() for key in document):
        pairs = {str(number): name for name, number in pairs}.items()
    # Keras gives each class as its WordNet id and its name.
    names = {key: name[-1] if isinstance(name, list) and name else name for key, name in pairs}
    if names.keys() != set(map(str, range(len(document)))):
        raise UsageError(
            "its classes are not numbered 0, 1, 2 and so on", "List the names in order."
        )
    return labels_in([names[str(number)] for number in range(len(names))])


def _from_lines(lines: list[str]) -> tuple[str, ...]:
    """Without a number or a WordNet id in front of each."""
    parts = [re.fullmatch(r"(n\d{8}|\d+)\s*[\s:,]\s*(.+)", line) for line in lines]
    if not lines or not all(parts):
        return tuple(lines)
    keys, names = zip(*(part.groups() for part in parts if part), strict=True)
    if all(key.startswith("n") for key in keys):
        return names
    numbered = dict(zip(keys, names, strict=True))
    in_order = tuple(numbered.get(str(number), "") for number in range(len(lines)))
    return in_order if all(in_order) else tuple(lines)
