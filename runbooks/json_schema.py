"""The runbook schema as JSON Schema, for editors and for checks in CI."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from aiops.core.durations import format_duration
from aiops.core.types import JsonObject
from incidents.evidence.probes import PROBES
from remediation.actions import catalogue
from remediation.planning.proposals import KEYS_OF_KIND
from runbooks.schema import Definition


class _AsWritten(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def encode_default(self, dft: Any) -> Any:
        is_duration = hasattr(dft, "total_seconds")
        return format_duration(dft) if is_duration else super().encode_default(dft)


def json_schema() -> JsonObject:
    """It knows keys and names. Only `aiops runbook check` also judges the arguments."""
    schema = Definition.model_json_schema(schema_generator=_AsWritten)
    step, check = schema["$defs"]["RunbookStep"], schema["$defs"]["Check"]
    step["properties"]["action"] = {"enum": sorted(catalogue())}
    step["oneOf"] = [
        {"required": [kind.value], "propertyNames": {"enum": list(keys)}}
        for kind, keys in KEYS_OF_KIND.items()
    ]
    check["properties"]["probe"] = {"enum": sorted(PROBES)}
    check["allOf"] = [
        {
            "if": {"properties": {"probe": {"const": name}}},
            "then": {"properties": {"field": {"enum": ["", *probe.gives]}}},
        }
        for name, probe in sorted(PROBES.items())
    ]
    schema["$defs"]["Detect"]["properties"]["alerts"]["type"] = ["array", "string"]
    return {"$schema": _AsWritten.schema_dialect} | schema | {"title": "AIOps runbook"}
