"""Forms drawn from pydantic schemas, so that a new probe, action or command needs no template."""

from datetime import timedelta
from typing import Any

from django import forms
from django.db.models.enums import ChoicesType
from django.utils.translation import gettext as _
from pydantic import BaseModel

from aiops.core.durations import format_duration
from aiops.core.types import JsonObject

LONG_TEXT = 1000


class LinesField(forms.CharField):
    """A list, typed one item a line."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map(str, value)) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return [line.strip() for line in (value or "").splitlines() if line.strip()]

    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(self.to_python(self.prepare_value(initial)) != self.to_python(data))


def fields_for(schema: type[BaseModel], prefix: str = "") -> dict[str, forms.Field]:
    described = schema.model_json_schema()
    required = described.get("required", [])
    for name, field in schema.model_fields.items():
        if isinstance(field.default, timedelta):
            described["properties"][name]["default"] = format_duration(field.default)
        if isinstance(field.annotation, ChoicesType):
            described["properties"][name]["choices"] = field.annotation.choices
    return {
        prefix + name: _field(name, _resolved(spec, described), name in required)
        for name, spec in described["properties"].items()
    }


def values_of(cleaned: JsonObject, prefix: str = "") -> JsonObject:
    """What was left empty takes the schema's default."""
    return {
        name.removeprefix(prefix): value
        for name, value in cleaned.items()
        if name.startswith(prefix) and value not in forms.Field.empty_values
    }


def _resolved(spec: JsonObject, described: JsonObject) -> JsonObject:
    options = [option for option in spec.get("anyOf", []) if option.get("type") != "null"]
    spec = (options[0] if len(options) == 1 else {}) | spec
    if "$ref" not in spec:
        return spec
    shared = described["$defs"][spec["$ref"].rpartition("/")[2]]
    return {key: shared[key] for key in ("type", "enum") if key in shared} | spec


def _field(name: str, spec: JsonObject, required: bool) -> forms.Field:
    title = spec.get("title", "")
    if title in ("", name.replace("_", " ").title()):
        title = name.replace("_", " ").capitalize()
    common: JsonObject = {
        "label": _(title),
        "help_text": _(spec["description"]) if spec.get("description") else "",
        "initial": spec.get("default") if spec.get("default") != {} else None,
        "required": required,
    }
    limits: JsonObject = {"min_value": spec.get("minimum"), "max_value": spec.get("maximum")}
    area = forms.Textarea({"rows": 3})
    match spec:
        case {"choices": choices}:
            return forms.ChoiceField(choices=choices, **common)
        case {"enum": options}:
            blank = [] if common["initial"] or required else [("", "")]
            choices = [(option, _(str(option).replace("_", " "))) for option in options]
            return forms.ChoiceField(choices=blank + choices, **common)
        case {"type": "boolean"}:
            common["required"] = False
            return forms.BooleanField(**common)
        case {"type": "integer"}:
            return forms.IntegerField(**common, **limits)
        case {"type": "number"}:
            return forms.FloatField(**common, **limits)
        case {"format": "date"}:
            return forms.DateField(widget=forms.DateInput({"type": "date"}), **common)
        case {"type": "array"}:
            return LinesField(
                widget=forms.Textarea({"rows": 2, "placeholder": _("One a line")}), **common
            )
        case {"type": "object"}:
            return forms.JSONField(
                widget=forms.Textarea({"rows": 2, "placeholder": '{"name": "value"}'}), **common
            )
    most = spec.get("maxLength")
    return forms.CharField(
        max_length=most, widget=area if (most or 0) >= LONG_TEXT else None, **common
    )
