"""Fills ${service} and ${labels.name} into arguments. It substitutes text and runs nothing."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from django.utils.translation import gettext as _

from aiops.core.errors import RefusedError
from aiops.core.types import JsonObject
from incidents.catalog.resource import RESOURCE_PARTS
from incidents.evidence.probes.base import Probe, Scope

PLACEHOLDER = re.compile(r"\$\{\s*([^{}\s]+)\s*\}")
# A runbook fills these in before any probe or action sees them.
PARAMETERS = "params."


def placeholders(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from PLACEHOLDER.findall(value)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from placeholders(item)


def check_placeholders(args: JsonObject) -> None:
    for name in placeholders(args):
        if name not in RESOURCE_PARTS and not name.startswith(("labels.", PARAMETERS)):
            known = ", ".join(RESOURCE_PARTS)
            raise ValueError(
                _("${%(name)s} is not a placeholder; use %(known)s or labels.NAME")
                % {"name": name, "known": known}
            )


def fill_text(text: str, scope: Scope) -> str:
    """For prose: a placeholder that has no value stays as it is."""
    known = values_of(scope)
    return PLACEHOLDER.sub(lambda found: known.get(found[1]) or found[0], text)


def values_of(scope: Scope) -> dict[str, str]:
    return scope.resource.named_parts() | {f"labels.{k}": v for k, v in scope.labels.items()}


def bind(
    args: JsonObject, scope: Scope, quote: Callable[[str, str, str], str] = Probe.quote
) -> JsonObject:
    known = values_of(scope)

    def text_for(name: str) -> str:
        if not known.get(name):
            raise RefusedError(_("The alert gives no value for ${%(name)s}.") % {"name": name})
        return known[name]

    def fill(argument: str, value: Any) -> Any:
        match value:
            case str():
                return PLACEHOLDER.sub(
                    lambda found: quote(argument, text_for(found[1]), value[: found.start()]), value
                )
            case list():
                return [fill(argument, item) for item in value]
            case dict():
                return {key: fill(argument, item) for key, item in value.items()}
        return value

    return {argument: fill(argument, value) for argument, value in args.items()}
