"""Keeps a person who is confined to teams from what probes read, or have read, of other teams."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _
from pydantic import ValidationError

from aiops.audit.models import AuditEntry
from aiops.core.errors import RefusedError
from aiops.core.roles import Actor
from incidents.alerts.models import Source, TriageSettings
from incidents.alerts.scope import sample_alerts, scope_for
from incidents.alerts.subjects import SubjectReader
from incidents.catalog.models import Target
from incidents.catalog.reach import Reach, labels_of, reach_from
from incidents.catalog.topology import Catalogue
from incidents.evidence.models import CheckResult, Evidence
from incidents.evidence.probes import PROBES
from incidents.evidence.probes.base import Scope
from incidents.models import Incident
from incidents.states import Event

# The timeline's entries that repeat what a probe saw.
_QUOTING = ("probe_run", "agent_answered")
_CONCLUDING = (Event.RCA_CONFIRMED, Event.RCA_INSUFFICIENT)
_ENDING = 20


def reach_of(
    team_ids: Collection[int] | None, incident: Incident, catalogue: Catalogue | None = None
) -> Reach | None:
    """None for someone who is not confined."""
    if team_ids is None:
        return None
    catalogue, teams = catalogue or Catalogue(), frozenset(team_ids)
    reader = SubjectReader(TriageSettings.load(), {})
    by_hand = set(
        Source.with_built_in.filter(kind=Incident.Origin.MANUAL).values_list("pk", flat=True)
    )
    alerts = sample_alerts(incident.pk)
    sent = [alert for alert in alerts if alert.source_id not in by_hand]
    alerting = {replace(alert.resource, service=reader.read(alert).service) for alert in sent}
    # Anyone can type any name into a report, so it counts only if it is their own.
    reported = {alert.resource for alert in alerts if alert.source_id in by_hand}
    alerting |= {it for it in reported if catalogue.services.team_id(it.service, it.place) in teams}
    if not alerts and incident.origin != Incident.Origin.MANUAL:
        alerting = {incident.resource}
    names = [alert.name for alert in sent]
    return reach_from(catalogue, teams, incident.resource.environment, alerting, names)


def out_of_reach(reach: Reach | None, incident: Incident, rows: Iterable[Evidence]) -> set[int]:
    if reach is None or not (rows := list(rows)):
        return set()
    targets = Target.objects.filter(name__in=set(map(_target, rows)))
    open_targets = {target.name: reach.admits(labels_of(target.resource)) for target in targets}
    scope = scope_for(incident)
    return {row.pk for row in rows if not _readable(row, reach, open_targets, scope)}


def _target(row: Evidence) -> str:
    """A probe that failed names its target only among its arguments."""
    return row.target or str(row.args.get("target", "") if row.error else "")


def _readable(row: Evidence, reach: Reach, open_targets: dict[str, bool], scope: Scope) -> bool:
    name = row.component
    about = reach.has_component(name, scope.resource.place)
    if (target := _target(row)) in open_targets:
        # What a service's own log says of an address that nobody owns is still its own log.
        return open_targets[target] and (about or name not in reach.catalogue.services.by_name)
    if name or row.target:
        return about
    if row.error:
        # Nothing was read.
        return True
    with suppress(KeyError, ValidationError, RefusedError):
        asked = PROBES[row.probe].model_validate(row.args)
        return all(map(reach.admits, asked.subjects(scope)))
    return False


def status_reason_for(actor: Actor, incident: Incident) -> str:
    """For a list's row. It works out the actor's reach only where a look's summary is repeated."""
    reason = incident.status_reason
    if actor.team_ids is None or incident.last_event not in _CONCLUDING:
        return reason
    summaries = [*incident.looks.values_list("account__summary", flat=True)]
    summaries += [summary for _, summary in _told_from_readings(incident)]
    repeats = any(summary in reason for summary in summaries)
    return Withheld.of(actor, incident).text(reason) if repeats else reason


def _of_looks(reach: Reach, incident: Incident) -> tuple[frozenset[str], frozenset[str]]:
    """The components that are out of reach, and the summaries that blame or quote one."""
    place, summaries = incident.resource.place, set()
    components: set[str] = set()
    for blamed, account in incident.looks.values_list("component", "account"):
        notes = [note for part in account.values() if isinstance(part, list) for note in part]
        named = {blamed, *(note["component"] for note in notes)} - {""}
        components |= {name for name in named - components if not reach.has_component(name, place)}
        # With no cause, a summary ends as the note on the newest error does.
        endings = tuple(it["text"][-_ENDING:] for it in notes if it["component"] in components)
        if blamed in components or (not blamed and account["summary"].endswith(endings)):
            summaries.add(account["summary"])
    for blamed, summary in _told_from_readings(incident):
        if blamed in components or not reach.has_component(blamed, place):
            components.add(blamed)
            summaries.add(summary)
    return frozenset(components), frozenset(summaries)


def _told_from_readings(incident: Incident) -> list[tuple[str, str]]:
    """Component and summary. A recalled cause has no look, and retention removes old looks."""
    of_readings = Q(source="similar") | Q(decisive_checks__evidence__asked_by="look")
    told = incident.diagnoses.filter(of_readings).exclude(component="").exclude(source="person")
    return list(told.values_list("component", "summary"))


@dataclass(frozen=True)
class Withheld:
    """The evidence of one incident that an actor may not read, with all that repeats it."""

    ids: frozenset[int] = frozenset()
    reader: str = ""
    # Those that the incident's looks speak of, and the summaries that tell of them.
    components: frozenset[str] = frozenset()
    summaries: frozenset[str] = frozenset()

    @classmethod
    def of(cls, actor: Actor, incident: Incident) -> "Withheld":
        return cls.beyond(reach_of(actor.team_ids, incident), incident, actor.name)

    @classmethod
    def beyond(cls, reach: Reach | None, incident: Incident, reader: str = "") -> "Withheld":
        if reach is None:
            return cls()
        rows = incident.evidence.only("incident", "probe", "args", "component", "target", "error")
        ids = out_of_reach(reach, incident, rows)
        return cls(frozenset(ids), reader, *_of_looks(reach, incident))

    def __bool__(self) -> bool:
        return bool(self.ids or self.components)

    @property
    def notice(self) -> str:
        return _("Withheld: it is about another team's service.")

    def covers(self, component: str) -> bool:
        return component in self.components

    def text(self, text: str) -> str:
        """A diagnosis, and the reason for a status, may repeat a look's summary."""
        for summary in sorted(self.summaries, key=len, reverse=True):
            text = text.replace(summary, self.notice)
        return text

    def evidence(self, rows: QuerySet[Evidence]) -> QuerySet[Evidence]:
        return rows.exclude(pk__in=self.ids) if self else rows

    def checks(self, results: Iterable[CheckResult]) -> list[CheckResult]:
        """To be shown, and not saved: each keeps its outcome, and loses what it quotes."""
        results = list(results)
        for result in results:
            if result.evidence_id in self.ids:
                result.explanation = self.notice
        return results

    def reasons(self, reasons: list[str]) -> list[str]:
        """A diagnosis's reasons quote the checks that did not hold."""
        if not self:
            return reasons
        results = CheckResult.objects.filter(evidence__in=self.ids)
        # A report keeps only the start of a long text.
        quotes = {text[:60] for text in results.values_list("explanation", flat=True) if text}
        return [
            self.notice if any(map(it.__contains__, quotes)) else self.text(it) for it in reasons
        ]

    def timeline(self, entries: QuerySet[AuditEntry]) -> QuerySet[AuditEntry]:
        return entries.exclude(self.quoting) if self else entries

    @property
    def quoting(self) -> Q:
        repeating = Q(*(Q(summary__contains=it) for it in self.summaries), _connector=Q.OR)
        return (Q(event__in=_QUOTING) & ~Q(actor=self.reader)) | repeating

    def exchanges(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """Any request to a model may hold excerpts of any evidence."""
        return rows.none() if self else rows
