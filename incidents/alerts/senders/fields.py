"""Picks an alert's fields out of any JSON, by dotted paths such as `check.hosts.0.name`."""

from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext as _

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.types import JsonObject, Schema
from incidents.alerts.senders.labels import Names
from incidents.alerts.senders.reading import MOST_ALERTS, TEXTS, as_text, one_or_many, validate

MOST_MAPPED = 20_000_000
# A path is looked for in this many of a body's alerts.
_SAMPLED = 200
_ABSENT = object()


class FieldMapping(Schema):
    # Where the list of alerts is. The other paths start at one alert, or with `$.` at the body.
    alerts: str = ""
    name: str
    # The values that together tell one alert from another. By default, name and labels.
    id: Names = ()
    status: str = ""
    # The values of `status` that mean the alert is over. Any other means that it is firing.
    resolved_when: Names = ("resolved", "ok", "closed", "recovered", "up")
    severity: str = ""
    starts_at: str = ""
    ends_at: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    links: dict[str, str] = {}

    def apply(self, body: Any) -> list[JsonObject | RefusedError]:
        """The body's alerts in the generic format, or for each why it has none."""
        alerts = follow(body, self.alerts) if self.alerts else body
        if alerts is None:
            raise RefusedError(
                _("The body has no alerts at %(alerts)r.") % {"alerts": self.alerts or "$"}
            )
        alerts = one_or_many(alerts)
        if len(alerts) > MOST_ALERTS:
            raise RefusedError(
                _("The body has over %(most_alerts)s alerts.") % {"most_alerts": f"{MOST_ALERTS:,}"}
            )
        mapped: list[JsonObject | RefusedError] = []
        size = 0
        for alert in alerts:
            try:
                mapped.append(self._alert(alert, body))
            except RefusedError as refusal:
                mapped.append(refusal)
                continue
            # A `$.` path copies its value into every alert, so a small body can grow large.
            size += len(as_text(mapped[-1]))
            if size > MOST_MAPPED:
                raise RefusedError(
                    _("The mapped alerts come to over %(most_mapped)s characters.")
                    % {"most_mapped": f"{MOST_MAPPED:,}"}
                )
        return mapped

    def misses(self, body: Any) -> str:
        """Says which paths lead nowhere in any alert of a body that `apply` has taken."""
        alerts = one_or_many(follow(body, self.alerts) if self.alerts else body)[:_SAMPLED]

        def values(path: str) -> Iterator[Any]:
            starts = [body] if path.startswith("$.") else alerts
            return (it for start in starts if (it := follow(start, path, _ABSENT)) is not _ABSENT)

        told = []
        if alerts and self.status and all(isinstance(it, dict) for it in values(self.status)):
            told.append(
                recorded(
                    "The body has no status at %(path)r, so its alerts count as firing.",
                    path=self.status,
                )
            )
        statuses = (as_text(it).lower() for it in values(self.status)) if self.status else ()
        has_ended = not set(map(str.lower, self.resolved_when)).isdisjoint(statuses)
        paths = [self.name, *self.id, self.severity, self.starts_at, self.ends_at * has_ended]
        paths += [*self.labels.values(), *self.annotations.values(), *self.links.values()]
        missed = [it for it in paths if it and next(values(it), _ABSENT) is _ABSENT]
        if alerts and missed:
            shown = ", ".join(map(repr, dict.fromkeys(missed)))[:500]
            told.append(recorded("The field mapping finds nothing at %(paths)s.", paths=shown))
        return " ".join(told)

    def _alert(self, alert: Any, body: Any) -> JsonObject:
        def text(path: str) -> str:
            return text_at(body if path.startswith("$.") else alert, path) if path else ""

        def texts(paths: dict[str, str]) -> dict[str, str]:
            return {name: value for name, path in paths.items() if (value := text(path))}

        resolved = text(self.status).lower() in map(str.lower, self.resolved_when)
        identity = [text(path) for path in self.id]
        if identity and not any(identity):
            raise RefusedError(
                _("The body has no id at %(id)s.") % {"id": ", ".join(map(repr, self.id))}
            )
        if not text(self.name) and not (resolved and identity):
            raise RefusedError(_("The body has no name at %(name)r.") % {"name": self.name})
        return {
            "id": as_text(identity) if identity else "",
            "name": text(self.name),
            "status": "resolved" if resolved else "firing",
            "severity": text(self.severity),
            "starts_at": text(self.starts_at),
            "ends_at": text(self.ends_at),
            "labels": texts(self.labels),
            "annotations": texts(self.annotations),
            "links": texts(self.links),
        }


def follow(value: Any, path: str, absent: Any = None) -> Any:
    steps = path.removeprefix("$.").replace("[", ".").replace("]", "").strip(".")
    while steps:
        # A key may itself hold dots, as `service.name` does.
        if isinstance(value, dict) and steps in value:
            return value[steps]
        step, _, steps = steps.partition(".")
        if isinstance(value, dict):
            value = value.get(step, absent)
        elif isinstance(value, list) and step.isdecimal() and int(step[:9]) < len(value):
            value = value[int(step[:9])]
        else:
            return absent
    return value


def text_at(value: Any, path: str) -> str:
    return as_text(follow(value, path))


def texts_at(value: Any, path: str) -> dict[str, str]:
    return validate(TEXTS, follow(value, path))
