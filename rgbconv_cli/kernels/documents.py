"""Read and write documents: JSON or YAML that holds only lists, mappings and scalars."""

import json
import os
import re
from typing import Any, NamedTuple

from rgbconv_cli.errors import LimitError, UsageError
from rgbconv_cli.planning import limits

_DOCUMENT_EXTENSIONS = (".json", ".yaml", ".yml")
_SPREADSHEET_EXTENSIONS = (".csv", ".tsv")
# The start of a file is enough to tell a document from typed numbers.
_TELLING_BYTES = 100_000

# A line that starts with a key, with an item of a YAML list, or with YAML's ---.
_KEY = r"""\{?[ \t]*+["']?[A-Za-z$_]++["']?[ \t]*+:(?!:)"""  # C++ has cv::Mat.
_DOCUMENT_LINE = rf"(?m)^[ \t]*+(?:{_KEY}|-\s++[-\[&]|---|\?\s)"
# What a typed matrix may have, and a list in JSON may not.
_NOT_IN_A_JSON_LIST = r"""(?x)
      [;\\]                           # [1, 2; 3, 4]
    | [\d.] \s++ [-+−]? [\d.]         # [1 2]
    | \] \s*+ \.? [\[*/×']            # [[1, 2] [3, 4]] and [[1, 2]] / 3
    | , \s*+ \]                       # [[1, 2],]
    | \A \s*+ \[ [^\[\]]*+ \] \s*+ ,  # [1, 2], [3, 4]
"""

# A string, which is passed over, or a number. It may be one that JSON does not allow: .5, +1, 1/9.
_DECIMAL = r"[-+−]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_STRING_OR_NUMBER = rf'"(?:[^"\\]|\\.)*+"?|(?P<number>(?>{_DECIMAL})(?: */ *{_DECIMAL})?)'

_PLAIN_YAML_TAGS = ("!", "str", "int", "float", "bool", "seq", "map")
_YAML_NULLS = ("", "~", "null", "Null", "NULL")

_TOO_LARGE = "Keep large weights in a .safetensors or .npz file."
_TOO_DEEP = f"nested deeper than the limit of {limits.DOCUMENT_DEPTH}"


def read_document(path: str) -> Any:
    """Read a JSON or YAML file."""
    return parse_document(read_bounded(path), path)


def read_bounded(path: str) -> bytes:
    """Read a whole file, unless it is larger than a document may be."""
    try:
        size = os.path.getsize(path)
        limits.check("bytes", size, limits.DOCUMENT_BYTES, _TOO_LARGE)
        with open(path, "rb") as file:
            data = file.read(size or limits.DOCUMENT_BYTES + 1)  # A pipe has a size of 0.
    except OSError as error:
        raise UsageError(f"cannot read it: {error.strerror}") from None
    limits.check("bytes", len(data), limits.DOCUMENT_BYTES, _TOO_LARGE)
    return data


def is_document(data: bytes, path: str) -> bool:
    """Tell a document from typed numbers. People paste both into files of any name.

    >>> is_document(b"weights: [[1, 2]]", "k.txt"), is_document(b"[1 2; 3 4]", "k.json")
    (True, False)
    """
    text = data[:_TELLING_BYTES].decode(json.detect_encoding(data), errors="replace")
    if not data.strip():
        return True
    if path.lower().endswith(_SPREADSHEET_EXTENSIONS) and "weights" not in text:
        return False  # "Author: Ann" above a table is a title, and not a key.
    if re.search(_DOCUMENT_LINE, text):
        return True
    if not path.lower().endswith(_DOCUMENT_EXTENSIONS):
        return False
    text = re.sub(r"#.*", "", text).strip()
    if not re.search(r"\d", text):
        return True
    is_list = text.startswith(("[", "]"))  # Or what is left of one.
    return is_list and not re.search(_NOT_IN_A_JSON_LIST, text)


def parse_document(data: bytes, path: str) -> Any:
    """Parse JSON if the file's name says so, and otherwise YAML. An empty file gives None."""
    if not data.strip():
        return None
    return parse_json(data) if path.lower().endswith(".json") else parse_yaml(data)


def parse_json(data: bytes) -> Any:
    """Parse JSON. If a number is spelled as JSON does not allow, all numbers stay text.

    >>> parse_json(b'{"weights": [[1/9, .5]]}')
    {'weights': [['1/9', '.5']]}
    """
    _check_number_of_values(data, marks=(b",", b"[", b"{"))
    try:
        document = _load_json(data)
    except json.JSONDecodeError as error:
        raise UsageError(
            f"line {error.lineno}: not valid JSON: {error.msg.removesuffix(' at')}",
            "Look for a missing or extra comma, bracket or quote. Comments need a .yaml file.",
        ) from None
    except RecursionError:
        raise LimitError(_TOO_DEEP) from None
    except UsageError:  # It is a ValueError too, and already has its message.
        raise
    except ValueError as error:
        raise UsageError(f"not readable as JSON: {error}", "Save it as UTF-8 text.") from None
    _check_depth(document)
    return document


def _load_json(data: bytes) -> Any:
    try:
        return json.loads(data, object_pairs_hook=_mapping_from_pairs)
    except json.JSONDecodeError as error:
        with_quoted_numbers = re.sub(_STRING_OR_NUMBER, _quote_number, error.doc)
        return json.loads(with_quoted_numbers, object_pairs_hook=_mapping_from_pairs)


def _quote_number(match: re.Match[str]) -> str:
    return f'"{match[0]}"' if match["number"] else match[0]


def _check_number_of_values(data: bytes, marks: tuple[bytes, ...]) -> None:
    """Refuse too many values before parsing. Each of the marks starts one value."""
    limits.check("values", sum(map(data.count, marks)), limits.DOCUMENT_VALUES, _TOO_LARGE)


def _check_depth(document: Any) -> None:
    """Go down one level at a time, and refuse lists or mappings below the last allowed one."""
    level = [document]
    for _ in range(limits.DOCUMENT_DEPTH):
        next_level: list[Any] = []
        for value in level:
            if isinstance(value, list):
                next_level += value
            elif isinstance(value, dict):
                next_level += value.values()
        level = next_level
    if any(isinstance(value, list | dict) for value in level):
        raise LimitError(_TOO_DEEP)


def _mapping_from_pairs(pairs: list[tuple[Any, Any]]) -> dict[str, Any]:
    """Make a mapping, and refuse a key that is repeated or is not text."""
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if not isinstance(key, str):
            raise UsageError("a key is empty, a list or a mapping", "Keys must be words.")
        if key in mapping:
            raise UsageError(f"the key '{key}' appears twice", "Remove one of them.")
        mapping[key] = value
    return mapping


def parse_yaml(data: bytes) -> Any:
    """Parse YAML, and keep its scalars as text, because YAML 1.1 misreads 1e-3, 010 and no.

    >>> parse_yaml(b"a: &row [1e-3, no]\\nb: *row")
    {'a': ['1e-3', 'no'], 'b': ['1e-3', 'no']}
    """
    import yaml

    _check_number_of_values(data, marks=(b",", b"[", b"{", b"- "))
    builder = _YamlBuilder()
    try:
        for event in yaml.parse(data, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(
            f"line {line}: not valid YAML: {error.problem}",
            "Check the brackets and commas, and indent with spaces, not tabs.",
        ) from None
    except (yaml.YAMLError, UnicodeError):
        raise UsageError("not readable as YAML", "Save it as UTF-8 text.") from None
    documents = [document for document in builder.documents if document is not None]
    if len(documents) > 1:
        raise UsageError(f"it holds {len(documents)} YAML documents", "Keep one to a file.")
    return documents[0] if documents else None


class _OpenCollection(NamedTuple):
    """A list or a mapping whose end has not come yet."""

    items: list[Any]  # For a mapping, keys and values take turns.
    anchor: str | None
    values_before: int  # How many values the document had when this one started.


class _Anchored(NamedTuple):
    """A value that an alias can repeat."""

    value: Any
    size: int  # How many values it holds, itself included.


class _YamlBuilder:
    """Builds documents from the parser's events, and checks their depth and size as they grow.

    Without that, a few lines of aliases could stand for billions of values.
    """

    def __init__(self) -> None:
        self.documents: list[Any] = []
        self.open_collections = [_OpenCollection(self.documents, None, 0)]
        self.anchors: dict[str, _Anchored] = {}
        self.value_count = 0

    def take(self, event: Any) -> None:
        """Build on one event, and put its line in front of any error."""
        try:
            self._take(event)
        except UsageError as error:
            problem = f"line {event.start_mark.line + 1}: {error.problem}"
            raise type(error)(problem, error.fix) from None

    def _take(self, event: Any) -> None:
        tag = getattr(event, "tag", None)
        if tag and tag.rpartition(":")[2] not in _PLAIN_YAML_TAGS:
            raise UsageError(f"the tag {tag} is not allowed", "Write plain lists and numbers.")
        kind = type(event).__name__.removesuffix("Event")
        if kind == "Scalar":
            is_null = not event.style and event.value in _YAML_NULLS
            self._count(1)
            self._add(None if is_null else event.value, event.anchor, size=1)
        elif kind == "Alias":
            if event.anchor not in self.anchors:
                raise UsageError(f"*{event.anchor} refers to no finished anchor above it")
            anchored = self.anchors[event.anchor]
            self._count(anchored.size)
            self._add(anchored.value, None, anchored.size)
        elif kind in ("SequenceStart", "MappingStart"):
            if len(self.open_collections) > limits.DOCUMENT_DEPTH:
                raise LimitError(_TOO_DEEP)
            self.open_collections.append(_OpenCollection([], event.anchor, self.value_count))
        elif kind in ("SequenceEnd", "MappingEnd"):
            collection = self.open_collections.pop()
            value = collection.items if kind == "SequenceEnd" else _yaml_mapping(collection.items)
            self._count(1)
            self._add(value, collection.anchor, self.value_count - collection.values_before)

    def _count(self, new_values: int) -> None:
        self.value_count += new_values
        limits.check("values, with aliases expanded", self.value_count, limits.DOCUMENT_VALUES)

    def _add(self, value: Any, anchor: str | None, size: int) -> None:
        self.open_collections[-1].items.append(value)
        if anchor:
            self.anchors[anchor] = _Anchored(value, size)


def _yaml_mapping(keys_and_values: list[Any]) -> dict[str, Any]:
    """Make a mapping. The key << adds the keys of other mappings that this one does not have."""
    pairs = zip(keys_and_values[::2], keys_and_values[1::2], strict=True)
    mapping = _mapping_from_pairs(list(pairs))
    merged = mapping.pop("<<", [])
    bases = merged if isinstance(merged, list) else [merged]
    for base in bases:
        if not isinstance(base, dict):
            raise UsageError("<< merges only mappings")
        mapping = {**base, **mapping}
    return mapping


def format_document(document: dict[str, Any], *, as_yaml: bool) -> str:
    """Write JSON or YAML with each innermost list on one line, so that a matrix looks like one."""
    if as_yaml:
        import yaml

        return yaml.safe_dump(
            document, default_flow_style=None, sort_keys=False, allow_unicode=True, width=1000
        )
    return _format_json(document, indent="") + "\n"


def _format_json(value: Any, indent: str) -> str:
    deeper = indent + "  "
    if isinstance(value, dict):
        opening, closing = "{}"
        lines = [f"{json.dumps(key)}: {_format_json(item, deeper)}" for key, item in value.items()]
    elif isinstance(value, list) and value and isinstance(value[0], list | dict):
        opening, closing = "[]"
        lines = [_format_json(item, deeper) for item in value]
    else:
        return json.dumps(value)
    body = ",\n".join(deeper + line for line in lines)
    return f"{opening}\n{body}\n{indent}{closing}"
