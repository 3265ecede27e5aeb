"""Checking a mapping against a table of keys, and nested lists against an array's shape."""

import reprlib
from typing import Any

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.errors import UsageError, located, suggest
from rgbconv_cli.options.kinds import FLOAT32_MAX, NUMBER, Kind, Schema
from rgbconv_cli.options.settings import Options
from rgbconv_cli.words import counted

# Weights have at most four axes. A fifth is still read, so that a later error can name the shape.
_MOST_AXES = 5


def read_fields(mapping: object, fields: Options) -> dict[str, Any]:
    """Read each value of a mapping by the kind of its key. Null values are left out."""
    if not isinstance(mapping, dict):
        raise UsageError(f"found {reprlib.repr(mapping)}, expected a mapping of keys to values")
    # The version is checked first, since a newer one would explain any unknown keys.
    if "version" in fields and mapping.get("version") is not None:
        fields["version"].kind.read(mapping["version"], "version")
    for key in mapping:
        if key not in fields:
            raise UsageError(f"unknown key '{key}'", suggest(key, fields))
    return {
        key: fields[key].kind.read(value, key)
        for key, value in mapping.items()
        if value is not None
    }


def schema_of(fields: Options) -> Schema:
    """Describe a mapping with these keys in JSON Schema."""
    return {
        "type": "object",
        "properties": {
            key: {"description": field.help, **field.kind.schema} for key, field in fields.items()
        },
        "additionalProperties": False,
    }


def nested(name: str, fields: Options) -> Kind[dict[str, Any]]:
    """Make the kind of a key whose value is itself a mapping with these keys."""

    def parse(mapping: object) -> dict[str, Any]:
        with located(name):
            return read_fields(mapping, fields)

    return Kind(parse, "a mapping", schema_of(fields))


def read_array(rows: object, name: str = "weights") -> Array:
    """Turn nested lists into a float64 array. An error names the first entry that is wrong."""
    shape: list[int] = []
    first = rows
    while isinstance(first, list) and len(shape) < _MOST_AXES:
        if not first:
            raise UsageError(f"{name}{'[0]' * len(shape)}: found an empty list, expected numbers")
        shape.append(len(first))
        first = first[0]
    if not shape:
        raise UsageError(f"{name}: found {reprlib.repr(rows)}, expected a nested list of numbers")
    numbers: list[float] = []

    def collect(entry: object, place: str, depth: int) -> None:
        if not isinstance(entry, list) or len(entry) != shape[depth]:
            found = counted(len(entry), "entry", "entries") if isinstance(entry, list) else ""
            raise UsageError(
                f"{place}: found {found or reprlib.repr(entry)}, "
                f"expected a list of {shape[depth]}, like {name}{'[0]' * depth}",
                "Rows must be equally long. Put commas between numbers, and write 0.5, not 0,5.",
            )
        for index, item in enumerate(entry):
            if depth + 1 < len(shape):
                collect(item, f"{place}[{index}]", depth + 1)
            elif type(item) is float and -FLOAT32_MAX <= item <= FLOAT32_MAX:
                numbers.append(item)  # This is the usual case, and it needs no parsing.
            else:
                numbers.append(NUMBER.read(item, f"{place}[{index}]"))

    collect(rows, name, 0)
    return np.array(numbers).reshape(shape)


ARRAY_SCHEMA: Schema = {"$ref": "#/$defs/array"}
ARRAY_DEFINITION: Schema = {
    "type": "array",
    "minItems": 1,
    "items": {"anyOf": [NUMBER.schema, ARRAY_SCHEMA]},
}


def as_written_weights(array: Array, what: str) -> Array:
    """Check an array as `as_weights` does, but keep the digits that float32 has no room for."""
    weights = as_weights(array, what)
    return weights if np.can_cast(array.dtype, np.float32) else array.astype(np.float64)


def as_weights(array: Array, what: str) -> Floats:
    """Return an array as float32, if it holds finite real numbers. Errors call it `what`."""
    if not np.can_cast(array.dtype, np.float32, "same_kind"):
        raise UsageError(f"{what} holds {array.dtype}, not real numbers")
    with np.errstate(all="ignore"):
        weights = array.astype(np.float32, copy=False)
        flat = weights.ravel()
        # The sum of squares is a quick test. Only if it overflows must each weight be tested.
        is_finite = np.isfinite(flat @ flat) or np.isfinite(flat).all()
    if not weights.size or not is_finite:
        raise UsageError(f"{what} is empty, or holds NaN or infinity")
    return weights
