"""JSON and YAML text to plain lists, mappings and scalars, within limits."""

import json
import os
import re
from typing import Any

from rgbconv_cli.errors import LimitError, UsageError
from rgbconv_cli.planning import limits

# A string, to be passed over; or a number that may be typed as JSON does not allow: .5, +1, 1/9.
_DECIMAL = r"[-+−]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TYPED_NUMBER = rf'"(?:[^"\\]|\\.)*+"?|((?>{_DECIMAL})(?: */ *{_DECIMAL})?)'

_TOO_LARGE = "Keep large weights in a .safetensors or .npz file."
_TOO_DEEP = f"nested deeper than the limit of {limits.DOCUMENT_DEPTH}"


def read_document(path: str) -> Any:
    return parse_document(read_bounded(path), path)


def parse_document(data: bytes, path: str) -> Any:
    """None for an empty file."""
    if not data.strip():
        return None
    return parse_json(data) if path.lower().endswith(".json") else parse_yaml(data)


def read_bounded(path: str) -> bytes:
    try:
        size = os.path.getsize(path)
        limits.check("bytes", size, limits.DOCUMENT_BYTES, _TOO_LARGE)
        with open(path, "rb") as file:
            data = file.read(size or limits.DOCUMENT_BYTES + 1)  # A pipe has no size to go by.
    except OSError as error:
        raise UsageError(f"cannot read it: {error.strerror}") from None
    limits.check("bytes", len(data), limits.DOCUMENT_BYTES, _TOO_LARGE)
    return data


def parse_json(data: bytes) -> Any:
    """
    >>> parse_json(b'{"weights": [[1/9, .5]]}')
    {'weights': [['1/9', '.5']]}
    """
    _check_values(data, b",", b"[", b"{")
    try:
        try:
            document = json.loads(data, object_pairs_hook=_without_duplicates)
        except json.JSONDecodeError as error:
            quoted = re.sub(_TYPED_NUMBER, _quote_number, error.doc)
            document = json.loads(quoted, object_pairs_hook=_without_duplicates)
    except json.JSONDecodeError as error:
        raise UsageError(
            f"line {error.lineno}: not valid JSON: {error.msg.removesuffix(' at')}",
            "Look for a missing or extra comma, bracket or quote. Comments need a .yaml file.",
        ) from None
    except RecursionError:
        raise LimitError(_TOO_DEEP) from None
    except UsageError:
        raise
    except ValueError as error:
        raise UsageError(f"not readable as JSON: {error}", "Save it as UTF-8 text.") from None
    _check_depth(document)
    return document


def _check_values(data: bytes, *marks: bytes) -> None:
    """Each of the marks starts a value, and counting them takes no parsing."""
    limits.check("values", sum(map(data.count, marks)), limits.DOCUMENT_VALUES, _TOO_LARGE)


def _check_depth(document: Any) -> None:
    level = [document]
    for _ in range(limits.DOCUMENT_DEPTH):
        level = [
            item
            for outer in level
            if isinstance(outer, (list, dict))
            for item in (outer.values() if isinstance(outer, dict) else outer)
        ]
    if any(isinstance(item, list | dict) for item in level):
        raise LimitError(_TOO_DEEP)


def _quote_number(match: re.Match[str]) -> str:
    return f'"{match[1]}"' if match[1] else match[0]


def _without_duplicates(pairs: list[tuple[Any, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if not isinstance(key, str):
            raise UsageError("a key is empty, a list or a mapping", "Keys must be words.")
        if key in mapping:
            raise UsageError(f"the key '{key}' appears twice", "Remove one of them.")
        mapping[key] = value
    return mapping


def parse_yaml(data: bytes) -> Any:
    """Scalars stay text, for each key's own reader: YAML 1.1 would misread 1e-3, 010 and no.

    >>> parse_yaml(b"a: &row [1e-3, no]\\nb: *row")
    {'a': ['1e-3', 'no'], 'b': ['1e-3', 'no']}
    """
    import yaml

    _check_values(data, b",", b"[", b"{", b"- ")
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


class _YamlBuilder:
    """Builds from parser events, so that depth and alias expansion are checked as they grow."""

    def __init__(self) -> None:
        self.documents: list[Any] = []
        self.open: list[tuple[list[Any], str | None, int]] = [(self.documents, None, 0)]
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.values = 0

    def take(self, event: Any) -> None:
        try:
            self._take(type(event).__name__.removesuffix("Event"), event)
        except UsageError as error:
            problem = f"line {event.start_mark.line + 1}: {error.problem}"
            raise type(error)(problem, error.fix) from None

    def _take(self, kind: str, event: Any) -> None:
        tag = getattr(event, "tag", None)
        if tag and tag.rpartition(":")[2] not in ("!", "str", "int", "float", "bool", "seq", "map"):
            raise UsageError(f"the tag {tag} is not allowed", "Write plain lists and numbers.")
        if kind == "Scalar":
            is_null = not event.style and event.value in ("", "~", "null", "Null", "NULL")
            self._add(None if is_null else event.value, event.anchor, 1, 1)
        elif kind == "Alias":
            if event.anchor not in self.anchors:
                raise UsageError(f"*{event.anchor} refers to no finished anchor above it")
            value, size = self.anchors[event.anchor]
            self._add(value, None, size, size)
        elif kind in ("SequenceStart", "MappingStart"):
            if len(self.open) > limits.DOCUMENT_DEPTH:
                raise LimitError(_TOO_DEEP)
            self.open.append(([], event.anchor, self.values))
        elif kind in ("SequenceEnd", "MappingEnd"):
            items, anchor, before = self.open.pop()
            value = items if kind == "SequenceEnd" else self._mapping(items)
            self._add(value, anchor, self.values - before + 1, 1)

    def _add(self, value: Any, anchor: str | None, size: int, uncounted: int) -> None:
        self.values += uncounted
        limits.check("values, with aliases expanded", self.values, limits.DOCUMENT_VALUES)
        self.open[-1][0].append(value)
        if anchor:
            self.anchors[anchor] = value, size

    @staticmethod
    def _mapping(items: list[Any]) -> dict[str, Any]:
        mapping = _without_duplicates(list(zip(items[::2], items[1::2], strict=True)))
        merged = mapping.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise UsageError("<< merges only mappings")
            mapping = {**base, **mapping}
        return mapping


def format_document(document: dict[str, Any], *, as_yaml: bool) -> str:
    """JSON or YAML with one innermost list to a line, so that matrices read as matrices."""
    if as_yaml:
        import yaml

        return yaml.safe_dump(
            document, default_flow_style=None, sort_keys=False, allow_unicode=True, width=1000
        )
    return _json_lines(document, "") + "\n"


def _json_lines(value: Any, indent: str) -> str:
    deeper = indent + "  "
    if isinstance(value, dict):
        lines = [f"{json.dumps(key)}: {_json_lines(item, deeper)}" for key, item in value.items()]
    elif isinstance(value, list) and value and isinstance(value[0], list | dict):
        lines = [_json_lines(item, deeper) for item in value]
    else:
        return json.dumps(value)
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return f"{opening}\n{deeper}" + f",\n{deeper}".join(lines) + f"\n{indent}{closing}"
