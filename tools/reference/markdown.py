"""What the pages share."""

import html
import re
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Literal, get_args, get_origin

from pydantic import BaseModel

from aiops.core.durations import format_duration


def prose(text: object) -> str:
    """On one line, and with no HTML outside its code spans."""
    parts = re.split(r"(`[^`]*`)", " ".join(str(text or "").split()))
    return "".join(part if part[:1] == "`" else html.escape(part, quote=False) for part in parts)


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [head, ["---"] * len(head), *([prose(cell) for cell in row] for row in rows)]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def names(each: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in each)


def as_written(value: object) -> str:
    """A default as a YAML file gives it; nothing if it is empty."""
    if isinstance(value, timedelta):
        return f"`{format_duration(value)}`"
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    if isinstance(value, list | tuple):
        return names(value)
    return "" if value in (None, "", {}) else f"`{value}`"


def keys(schema: type[BaseModel]) -> str:
    """Its keys with their defaults, in one line."""
    defaults = {
        name: "required"
        if it.is_required()
        else as_written(it.get_default(call_default_factory=True))
        for name, it in schema.model_fields.items()
    }
    for name, it in schema.model_fields.items():
        if get_origin(it.annotation) is Literal and len(choices := get_args(it.annotation)) > 1:
            defaults[name] = f"{defaults[name]}; one of {names(choices)}".removeprefix("; ")
    return ", ".join(f"`{name}` ({it})" if it else f"`{name}`" for name, it in defaults.items())


def arguments(schema: type[BaseModel]) -> list[str]:
    """A table of its fields, if it has any but the target."""
    described = schema.model_json_schema()["properties"]
    rows = [
        (
            f"`{name}`",
            "required"
            if it.is_required()
            else as_written(it.get_default(call_default_factory=True)),
            f"{it.description or ''} {_bounds(described[name])}",
        )
        for name, it in schema.model_fields.items()
        if name != "target"
    ]
    return [table(["Argument", "Default", "Meaning"], rows)] if rows else []


def _bounds(described: dict) -> str:
    described = described.get("anyOf", [described])[0]
    if "enum" in described:
        return f"One of {names(described['enum'])}."
    if {"minimum", "maximum"} <= described.keys():
        return f"From {described['minimum']:g} to {described['maximum']:g}."
    return ""


def serves(probe_or_action: type) -> str:
    kinds = getattr(probe_or_action, "target_kinds", ())
    through = getattr(probe_or_action, "connection_kinds", ())
    return (f"Target: {names(kinds)}" if kinds else "It needs no target") + (
        f", through {names(through)}." if through else "."
    )
