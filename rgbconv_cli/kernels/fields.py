"""Checking a mapping against a table of keys, and nested lists against an array's shape."""

import reprlib
from typing import Any

import numpy as np

from rgbconv_cli.engine.maps import Array, Floats
from rgbconv_cli.errors import UsageError, located, suggest
from rgbconv_cli.options.kinds import FLOAT32_MAX, NUMBER, Kind, Schema
from rgbconv_cli.options.settings import Options
from rgbconv_cli.words import counted


def read_fields(mapping: object, fields: Options) -> dict[str, Any]:
    """The keys that are present and not null, each read by its kind."""
    if not isinstance(mapping, dict):
        raise UsageError(f"found {reprlib.repr(mapping)}, expected a mapping of keys to values")
    # A newer file's unknown keys are best explained by its version.
    for key in sorted(mapping, key=lambda key: key != "version"):
        if key not in fields:
            raise UsageError(f"unknown key '{key}'", suggest(key, fields))
        if key == "version" and mapping[key] is not None:
            fields[key].kind.read(mapping[key], key)
    return {
        key: fields[key].kind.read(value, key)
        for key, value in mapping.items()
        if value is not None
    }


def schema_of(fields: Options) -> Schema:
    return {
        "type": "object",
        "properties": {
            key: {"description": field.help, **field.kind.schema} for key, field in fields.items()
        },
        "additionalProperties": False,
    }


def nested(name: str, fields: Options) -> Kind[dict[str, Any]]:
    def parse(mapping: object) -> dict[str, Any]:
        with located(name):
            return read_fields(mapping, fields)

    return Kind(parse, "a mapping", schema_of(fields))


def read_array(rows: object, name: str = "weights") -> Array:
    """Nested lists as float64, or an error that points at the first entry out of line."""
    shape: list[int] = []
    first = rows
    while isinstance(first, list) and len(shape) < 5:
        if not first:
            raise UsageError(f"{name}{'[0]' * len(shape)}: found an empty list, expected numbers")
        shape.append(len(first))
        first = first[0]
    if not shape:
        raise UsageError(f"{name}: found {reprlib.repr(rows)}, expected a nested list of numbers")
    numbers: list[float] = []

    def take(entry: object, place: str, depth: int) -> None:
        if not isinstance(entry, list) or len(entry) != shape[depth]:
            found = counted(len(entry), "entry", "entries") if isinstance(entry, list) else ""
            raise UsageError(
                f"{place}: found {found or reprlib.repr(entry)}, "
                f"expected a list of {shape[depth]}, like {name}{'[0]' * depth}",
                "Rows must be equally long, with commas between numbers and points in decimals.",
            )
        for index, item in enumerate(entry):
            if depth + 1 < len(shape):
                take(item, f"{place}[{index}]", depth + 1)
            elif type(item) is float and -FLOAT32_MAX <= item <= FLOAT32_MAX:
                numbers.append(item)
            else:
                numbers.append(NUMBER.read(item, f"{place}[{index}]"))

    take(rows, name, 0)
    return np.array(numbers).reshape(shape)


ARRAY_SCHEMA: Schema = {"$ref": "#/$defs/array"}
ARRAY_DEFINITION: Schema = {
    "type": "array",
    "minItems": 1,
    "items": {"anyOf": [NUMBER.schema, ARRAY_SCHEMA]},
}


def as_weights(array: Array, what: str) -> Floats:
    if not np.can_cast(array.dtype, np.float32, "same_kind"):
        raise UsageError(f"{what} holds {array.dtype}, not real numbers")
    with np.errstate(all="ignore"):
        weights = array.astype(np.float32, copy=False)
        # One fast product clears nearly every tensor; only an overflow needs the second look.
        flat = weights.ravel()
        if not weights.size or not (np.isfinite(flat @ flat) or np.isfinite(flat).all()):
            raise UsageError(f"{what} is empty, or holds NaN or infinity")
    return weights
