"""The JSON Schema of network files, for completion in editors."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from . import registry
from .describe import field_docstrings, listed_nodes


class _Lenient(GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        return {}

    def emit_warning(self, kind: Any, detail: str) -> None:
        pass


def json_schema() -> dict[str, Any]:
    """A JSON Schema of network files, with every installed node's settings."""
    kinds = listed_nodes()
    for kind in kinds.values():
        kind.model_rebuild()
    references, shared = models_json_schema(
        [(kind, "validation") for kind in kinds.values()], schema_generator=_Lenient
    )
    definitions = shared.get("$defs", {})
    cases = []
    for name, kind in kinds.items():
        own = definitions[references[kind, "validation"]["$ref"].rpartition("/")[2]]
        settings = {
            setting: {"description": field_docstrings(kind).get(setting, ""), **schema}
            for setting, schema in own.get("properties", {}).items()
        }
        then = own | {"properties": {"type": {}, **settings}, "patternProperties": {r"\.": {}}}
        cases.append({"if": {"properties": {"type": {"const": name}}}, "then": then})
    type_name = {
        "anyOf": [{"enum": [*kinds, *registry.network_files()]}, {"type": "string", "pattern": r"\.(ya?ml|json)$"}]
    }
    typed = {"type": "object", "properties": {"type": type_name}, "required": ["type"], "allOf": cases}
    network = {
        "type": "object",
        "properties": {
            "description": {"type": "string"},
            "nodes": {"type": "object", "additionalProperties": {"anyOf": [type_name, typed, {"$ref": "#"}]}},
            "connections": {"type": "array", "items": {"type": "string", "pattern": r"^\S+\.\S+\s*->\s*\S+\.\S+$"}},
            "ports": {"type": "object", "additionalProperties": {"type": "string"}},
        },
        "required": ["nodes"],
        "additionalProperties": False,
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "optnet network",
        **network,
        "$defs": definitions,
    }
