import json
from dataclasses import dataclass
from typing import Any

from aiops.core.redaction import redact_json
from aiops.core.types import JsonObject


@dataclass(frozen=True)
class ConfigChange:
    """None stands for "does not exist"."""

    subject: str
    before: JsonObject | None
    after: JsonObject | None

    def __str__(self) -> str:
        if self.after is None:
            return f"- {self.subject}"
        old, new = _flat(self.before or {}), _flat(self.after)
        if self.before is None:
            said = [key for key, value in new.items() if value not in (None, "", [], {})]
            details = [f"{key}: {_shown(key, new)}" for key in said if key != "name"]
        else:
            details = [
                f"{key}: {_shown(key, old)} -> {_shown(key, new)}"
                for key in old | new
                if old.get(key) != new.get(key)
            ]
        sign = "+" if self.before is None else "~"
        return "\n    ".join([f"{sign} {self.subject}", *details])


def _flat(values: JsonObject, prefix: str = "") -> JsonObject:
    flat: JsonObject = {}
    for key, value in values.items():
        name = f"{prefix}{key}"
        flat |= _flat(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


def _shown(key: str, values: JsonObject) -> str:
    value: Any = redact_json({key: values.get(key)}).popitem()[1]
    if value in (None, ""):
        return "(none)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
