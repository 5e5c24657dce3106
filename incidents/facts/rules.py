"""Whose word counts on which field, what depends on what, and what a new scope inherits."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from django.db import models
from django.utils.functional import lazy
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from aiops.core.language import failure_mode_name


class Field(models.TextChoices):
    """A field comes after those that it depends on."""

    SERVICE = "service", _("Affected service")
    SEVERITY = "severity", _("Severity")
    OWNER = "owner", _("Owner")
    COMPONENT = "component", _("Root-cause component")
    FAILURE_MODE = "failure_mode", _("Failure mode")
    SUSPECTED_CHANGE = "suspected_change", _("Suspected change")


def _value_name(value: str, field: Field) -> str:
    """For the reader. Only severities and the starter runbooks' failure modes are translated."""
    if value and field == Field.SEVERITY:
        return gettext(value)
    return failure_mode_name(value) if field == Field.FAILURE_MODE else value


value_name = lazy(_value_name, str)


class Source(StrEnum):
    PERSON = "person"
    CATALOGUE = "catalogue"
    ALERT = "alert"
    # A tier of the investigation that confirmed a cause, or the best guess of one that did not.
    INVESTIGATION = "investigation"


class ScopeKind(StrEnum):
    RELAPSE = "relapse"
    SECOND_FAULT = "second_fault"


@dataclass(frozen=True)
class Rules:
    version: int
    # Weakest first. A source that is not listed has no say on the field.
    authority: Mapping[Field, tuple[Source, ...]]
    depends_on: Mapping[Field, tuple[Field, ...]]
    inherits: Mapping[ScopeKind, Mapping[Field, Literal["previous", "first"]]]


CAUSE_FIELDS = (Field.COMPONENT, Field.FAILURE_MODE, Field.SUSPECTED_CHANGE)

RULES = Rules(
    version=1,
    authority={
        Field.SERVICE: (Source.ALERT, Source.PERSON),
        Field.SEVERITY: (Source.ALERT, Source.PERSON),
        Field.OWNER: (Source.ALERT, Source.CATALOGUE, Source.PERSON),
        **dict.fromkeys(CAUSE_FIELDS, (Source.INVESTIGATION, Source.PERSON)),
    },
    depends_on={
        Field.FAILURE_MODE: (Field.COMPONENT,),
        Field.SUSPECTED_CHANGE: (Field.COMPONENT,),
    },
    # No scope inherits a cause: the last one did not hold, so it has to be shown again.
    inherits={
        ScopeKind.RELAPSE: {
            Field.SERVICE: "previous",
            Field.SEVERITY: "previous",
            Field.OWNER: "previous",
        },
        ScopeKind.SECOND_FAULT: {Field.SEVERITY: "previous", Field.OWNER: "first"},
    },
)

# Replay uses the rules that a snapshot names, so a changed set is added here, not swapped in.
RULES_BY_VERSION = {RULES.version: RULES}
