"""Imported incidents are records: they get no job and no deadline, so nothing acts or pages."""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from django.db import transaction

from aiops.core import clock
from aiops.core.locks import lock_name
from aiops.core.redaction import redact
from aiops.core.roles import Actor, Role
from incidents import lifecycle
from incidents.alerts.senders.labels import LONGEST_PART, digest
from incidents.alerts.senders.severities import read_severity
from incidents.catalog.models import Team
from incidents.catalog.places import Place
from incidents.catalog.resource import RESOURCE_PARTS
from incidents.catalog.services import load_services
from incidents.legacy.files import Row
from incidents.legacy.times import TimeReader
from incidents.models import Incident
from incidents.states import Severity, Status, read_status

LONGEST_ID = 255

# Trackers count priorities from 1, the gravest.
_PRIORITIES = dict.fromkeys("23", Severity.WARNING) | dict.fromkeys("45", Severity.INFO)
# What other systems call an incident that is over, and one that is not.
_OVER = re.compile(
    r"(auto)?(closed|resolved)\w*|done|completed?|fixed|solved|finished|recovered|cancell?ed"
    r"|declined|rejected|duplicate|merged|已(解决|关闭|完成|恢复|取消)"
)
_OPEN = re.compile(
    r"(re)?open(ed)?|detected|new|triggered|acknowledged|assigned|active|inprogress|todo|pending"
    r"|onhold"
)
_NO_VALUE = {"", "-", "n/a", "na", "#n/a", "null", "none", "nan", "\\n"}


@dataclass
class Report:
    new: list[Incident] = field(default_factory=list)
    known: int = 0
    # If there are any, nothing was imported.
    errors: list[str] = field(default_factory=list)
    # What was assumed or left out, with the number of rows.
    notices: Counter[str] = field(default_factory=Counter)


@transaction.atomic
def import_incidents(
    rows: list[Row], *, actor: Actor, times: TimeReader, dry_run: bool = False
) -> Report:
    actor.require(Role.ADMIN)
    lock_name("legacy import")
    report = Report()
    reader = _RowReader(times, report.notices)
    earlier = Incident.objects.exclude(external_id="").values_list(
        "external_id", "title", "created_at"
    )
    stored = {external_id: (title, created) for external_id, title, created in earlier}
    first_rows: dict[str, Row] = {}
    for row in rows:
        try:
            incident = reader.incident(row)
        except ValueError as error:
            report.errors.append(f"{row.place}: {error}")
            continue
        first = first_rows.setdefault(incident.external_id, row)
        title, created = stored.get(incident.external_id, (incident.title, None))
        if title != incident.title and incident.created_at not in (created, reader.now):
            report.notices["Another incident has the id, so the time is added to it"] += 1
            incident.external_id = (
                f"{incident.external_id[:230]}@{incident.created_at:%Y%m%dT%H%M%S}"
            )
        if first.values != row.values:
            report.errors.append(f"{row.place}: {first.place} differs; give each an id of its own")
        elif first is not row or incident.external_id in stored:
            report.known += 1
        else:
            report.new.append(incident)
    if not (dry_run or report.errors):
        for incident in Incident.objects.bulk_create(report.new, batch_size=500):
            lifecycle.record_opening(
                incident, actor, f"Imported as {incident.get_status_display()}"
            )
    return report


class _RowReader:
    def __init__(self, times: TimeReader, notices: Counter[str]) -> None:
        self.times, self.notices, self.now = times, notices, clock.now()
        self.teams = {team.name.lower(): team for team in Team.objects.all()}
        self.services = load_services()

    def incident(self, row: Row) -> Incident:
        if row.problem:
            raise ValueError(row.problem)
        values = {column: redact(text) for column, text in row.values.items() if text}
        if "title" not in values:
            raise ValueError("the title is missing")
        if len(values.get("id", "")) > LONGEST_ID:
            raise ValueError(f"the id is over {LONGEST_ID} characters")
        created, resolved = self._time(values, "created_at"), self._time(values, "resolved_at")
        if created and resolved and resolved < created:
            raise ValueError("resolved_at is before created_at")
        self.notices.update(f"The column {name!r} is not imported" for name in row.unread_columns)
        if not created:
            self.notices["No created_at: dated by resolved_at, or else by this import"] += 1
        resource = {part: values.get(part, "")[:LONGEST_PART] for part in RESOURCE_PARTS}
        status = self._status(values.get("status", ""), has_ended=bool(resolved))
        last = resolved or created or self.now
        return Incident(
            external_id=values.get("id")
            or digest(values["title"], str(created), *resource.values()),
            origin=Incident.Origin.IMPORT,
            title=values["title"],
            description=values.get("description", ""),
            severity=self._severity(values.get("severity", "")),
            team=self._team(values),
            status=status,
            status_since=last,
            status_reason="Imported from another system.",
            created_at=created or last,
            resolved_at=last if status is Status.RESOLVED else None,
            **resource,
        )

    def _time(self, values: dict[str, str], column: str) -> datetime | None:
        if values.get(column, "").lower() in _NO_VALUE:
            return None
        try:
            return self.times.read(values[column])
        except ValueError as error:
            raise ValueError(f"{column}: {error}") from None

    def _severity(self, word: str) -> Severity:
        severity = _PRIORITIES.get(word) or read_severity(word)
        if severity is None and word.lower() not in _NO_VALUE:
            self.notices[f"The severity {word!r} is unknown, and is read as warning"] += 1
        return severity or Severity.WARNING

    def _status(self, word: str, *, has_ended: bool) -> Status:
        if (status := read_status(word)) is not Status.DETECTED:
            return status
        plain = re.sub(r"^\d+|[\W_]", "", word).lower()
        if _OVER.fullmatch(plain):
            return Status.RESOLVED
        if _OPEN.fullmatch(plain):
            return Status.DETECTED
        status = Status.RESOLVED if has_ended else Status.DETECTED
        if word:
            self.notices[f"The status {word!r} is unknown, and is read as {status.value}"] += 1
        return status

    def _team(self, values: dict[str, str]) -> Team | None:
        name = values.get("team", "")
        if name and name.lower() not in self.teams:
            self.notices[f"The team {name!r} is not in the catalogue"] += 1
        place = Place("", values.get("cluster", ""), values.get("namespace", ""))
        owner = self.services.team_id(values.get("service", ""), place)
        owners = (team for team in self.teams.values() if team.pk == owner)
        return self.teams.get(name.lower()) or next(owners, None)
