"""The JSON Schema of kernel and network files, made from the tables that read them."""

from rgbconv_cli.kernels.fields import ARRAY_DEFINITION, ARRAY_SCHEMA, schema_of
from rgbconv_cli.kernels.kernel_file import KERNEL_KEYS
from rgbconv_cli.layers.catalog import LAYER_TYPES
from rgbconv_cli.layers.keys import COMMON_KEYS
from rgbconv_cli.networks.network_file import NETWORK_KEYS
from rgbconv_cli.options.kinds import Schema


def json_schema() -> Schema:
    """Return the schema that `rgbconv kernels schema` prints."""
    layer_schemas: list[Schema] = [{"enum": list(LAYER_TYPES)}]
    for name, layer_type in LAYER_TYPES.items():
        layer = schema_of(layer_type.keys | COMMON_KEYS)
        layer["properties"]["type"] = {"const": name}
        layer_schemas.append({**layer, "required": ["type"]})
    network = schema_of(NETWORK_KEYS)
    network["properties"]["layers"] |= {"type": "array", "items": {"anyOf": layer_schemas}}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "rgbconv kernel or network",
        "$defs": {"array": ARRAY_DEFINITION},
        "anyOf": [
            ARRAY_SCHEMA,
            {**schema_of(KERNEL_KEYS), "required": ["weights"]},
            {**network, "required": ["layers"]},
        ],
    }
