import json
from typing import Any

from django import template

from aiops.audit.models import AuditEntry

register = template.Library()


@register.filter
def differences(entry: AuditEntry) -> list[tuple[str, str, str]]:
    """Each field that differs, with its value before and after. A state has no field name."""
    before, after = (
        side if isinstance(side, dict) else {"": side} for side in (entry.before, entry.after)
    )
    pairs = ((name, text(before.get(name)), text(after.get(name))) for name in before | after)
    return [(name, old, new) for name, old, new in pairs if old != new]


@register.filter
def text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
