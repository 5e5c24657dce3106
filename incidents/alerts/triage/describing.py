"""Brings an incident's context, severity, teams and title up to date with its alerts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from django.db.models import Q

from aiops.core import clock
from aiops.core.bulk import Changes, Reading, Rows, Values
from aiops.core.configuration import configuration_read
from aiops.core.language import recorded
from incidents import stages
from incidents.alerts.models import Alert, IncidentTriage, TriageSettings
from incidents.alerts.scope import FIRST_ALERTS, in_leading_order, sample_subjects, samples_of
from incidents.alerts.subjects import Subject, SubjectReader, coverage, covered_by
from incidents.alerts.triage import ranking
from incidents.catalog.changes import changes_in
from incidents.catalog.environments import PRODUCTION
from incidents.catalog.models import Host, Team
from incidents.catalog.places import Place
from incidents.catalog.resource import RESOURCE_PARTS
from incidents.catalog.topology import Catalogue, Topology, load_catalogue
from incidents.context import LARGE_INCIDENT, IncidentContext, RecentChange
from incidents.facts.models import FactSnapshot
from incidents.facts.rules import Field
from incidents.facts.store import LATEST_SNAPSHOTS, current, current_of_each, report_triage
from incidents.models import Incident
from incidents.states import Severity, Status

# A change this long before an incident may be its cause.
RECENT = timedelta(hours=1)
MOST_CHANGES = 20
MOST_CALLS = 200
_PLACE = [part for part in RESOURCE_PARTS if part != "service"]

_OF_THEM = "incident_id = ANY(%(incidents)s)"
_TRIAGE = Rows.where(IncidentTriage, _OF_THEM)
_CALLED = Rows.where(Incident.called_teams.through, _OF_THEM)
_AFFECTED = Rows.where(Incident.affected_teams.through, _OF_THEM)
_ABSORBED = Values(
    "SELECT id, severity, merged_into_id FROM incidents_incident "
    "WHERE merged_into_id = ANY(%(incidents)s)"
)
_CHANGED = Values(f"""
    SELECT DISTINCT service FROM catalog_change
    WHERE at >= (SELECT min(opened_at) - %(recent)s FROM alerts_incidenttriage WHERE {_OF_THEM})
      AND at <= (SELECT max(opened_at) FROM alerts_incidenttriage WHERE {_OF_THEM})
""")


@dataclass(frozen=True)
class _Stored:
    """What was read for one incident."""

    triage: IncidentTriage
    alerts: list[Alert]
    # The severity of each incident that was merged into it.
    absorbed: dict[int, str]
    facts: FactSnapshot
    called: set[int]
    # By team, its row in `Incident.affected_teams`.
    affected: dict[int, Any]
    # The services that may have a recent change.
    changed: set[str]


@dataclass
class Site:
    """The settings and the catalogue, each read at most once for a batch."""

    settings: TriageSettings = field(default_factory=TriageSettings.load)
    catalogue: Catalogue = field(default_factory=load_catalogue)

    @cached_property
    def now(self) -> datetime:
        return clock.now()

    @cached_property
    def subjects(self) -> SubjectReader:
        return SubjectReader(self.settings, self.catalogue.host_aliases)

    def owner(self, alert: Alert, subject: Subject) -> tuple[Team | None, bool]:
        """And whether the catalogue says so, which outranks a `team` label."""
        team_id = (
            self.catalogue.services.team_id(subject.service, alert.resource.place)
            if subject.service
            else self._host_owners.get(subject.name)
        )
        if team_id:
            return self._teams[team_id], True
        return self._teams_by_name.get(alert.labels.get("team", "").casefold()), False

    @cached_property
    def _teams(self) -> dict[int, Team]:
        return _load_teams()

    @cached_property
    def _teams_by_name(self) -> dict[str, Team]:
        return {team.name.casefold(): team for team in self._teams.values()}

    @cached_property
    def _host_owners(self) -> dict[str, int | None]:
        return _load_host_owners()


@configuration_read
def _load_teams() -> dict[int, Team]:
    return Team.objects.in_bulk()


@configuration_read
def _load_host_owners() -> dict[str, int | None]:
    return dict(Host.objects.exclude(team=None).values_list("name", "team"))


def describe(incident: Incident, site: Site) -> None:
    describe_all([incident], site)


def describe_all(incidents: Sequence[Incident], site: Site) -> None:
    """Call it under their locks. A storm's first pages wait for it, so it reads and writes once."""
    if not incidents:
        return
    ids, writes = [incident.pk for incident in incidents], Changes()
    queries = _TRIAGE, _ABSORBED, _CALLED, _AFFECTED, _CHANGED, LATEST_SNAPSHOTS
    reading = Reading(queries, incidents=ids, recent=RECENT)
    triages, called, affected, facts = (
        reading.rows_by("incident_id", it) for it in (_TRIAGE, _CALLED, _AFFECTED, LATEST_SNAPSHOTS)
    )
    absorbed = reading.values_by("merged_into_id", _ABSORBED)
    small = [pk for pk in ids if triages[pk][0].alert_count < LARGE_INCIDENT]
    samples = samples_of(small) if small else {}
    changed = {row["service"] for row in reading.values(_CHANGED)}
    for incident in incidents:
        pk = incident.pk
        stored = _Stored(
            triage=triages[pk][0],
            alerts=samples[pk] if pk in samples else sample_subjects(pk),
            absorbed={row["id"]: row["severity"] for row in absorbed[pk]},
            facts=next(iter(facts[pk]), None) or FactSnapshot(incident_id=pk),
            called={row.team_id for row in called[pk]},
            affected={row.team_id: row for row in affected[pk]},
            changed=changed,
        )
        _describe(incident, stored, site, writes)
    writes.save()


def _describe(incident: Incident, stored: _Stored, site: Site, writes: Changes) -> None:
    triage, alerts, absorbed = stored.triage, stored.alerts, stored.absorbed
    observed = [(alert, site.subjects.read(alert)) for alert in alerts]
    # While the sample has every firing alert, each one counts.
    firing = [it for it in observed if it[0].firing and triage.firing_count >= FIRST_ALERTS]
    seen = {coverage(alert, subject, alert.severity) for alert, subject in firing}
    triage.stale, triage.covered = False, sorted({n for it in seen for n in covered_by(it)})
    writes.write(triage, "stale", "covered")
    if not observed:
        incident.context = {}
        writes.write(incident, "context")
        return

    services = {subject.service for _, subject in observed if subject.service}
    severity = max((Severity(alert.severity) for alert in alerts), key=lambda level: level.rank)
    severity = _as_people_set_it(severity, absorbed)
    place = _shared_place(alerts)
    topology = site.catalogue.topology(place)
    criticality = _criticality(site, observed, topology, place)
    changes = _recent_changes(stored, services, topology, place)
    candidates = ranking.rank_candidates(observed, topology, changes)
    incident.impact, impact_reasons = ranking.impact(severity, services, criticality, topology)
    incident.context = IncidentContext(
        alert_count=triage.alert_count,
        firing_count=triage.firing_count,
        services=sorted(services),
        candidates=candidates,
        impact_reasons=impact_reasons,
        flapping=triage.flapping,
        calls=sorted(call for call in topology.calls if services & set(call))[:MOST_CALLS],
        changes=changes,
    ).model_dump(mode="json")

    # What is blamed stays in the title and with its owner when its alert resolves first.
    explained = _explained_subjects(incident) if absorbed else []
    candidates = [c for name in explained for c in candidates if c.name == name] or candidates
    blamed = [a for a, subject in observed if candidates and subject.name == candidates[0].name]
    leading = in_leading_order(blamed or alerts, [], site.subjects)[0]
    subject = site.subjects.read(leading)
    resource = candidates[0].resource if candidates else leading.resource
    for part in _PLACE:
        setattr(incident, part, getattr(resource, part))
    if incident.origin == Incident.Origin.ALERT:
        incident.title, incident.description = (
            title_of(leading.name, subject, incident.environment),
            leading.summary,
        )
    writes.write(incident, "context", "impact", "title", "description", *_PLACE)

    owners = [site.owner(*pair) for pair in [(leading, subject), *observed]]
    owner, from_catalogue = next((pair for pair in owners if pair[0]), owners[0])
    report_triage(
        incident,
        service=subject.service,
        severity=severity,
        owner=owner,
        owner_from_catalogue=from_catalogue,
        seen=stored.facts,
        into=writes,
    )
    teams = stored.called | {team.pk for team, _ in owners if team}
    for team_id in teams - stored.affected.keys():
        writes.add(Incident.affected_teams.through(incident_id=incident.pk, team_id=team_id))
    for team_id in stored.affected.keys() - teams:
        writes.remove(stored.affected[team_id])
    writes.add(stages.ANNOUNCE.job(incident.pk, site.now))


def _as_people_set_it(severity: Severity, absorbed: dict[int, str]) -> Severity:
    """A severity that a person raised holds for the survivor of a merge too."""
    graver = [pk for pk, theirs in absorbed.items() if Severity(theirs).rank > severity.rank]
    stated = [seen.state.facts[Field.SEVERITY] for seen in current_of_each(graver).values()]
    raised = [Severity(fact.value) for fact in stated if fact.by_person and fact.value]
    return max([severity, *raised], key=lambda level: level.rank)


def _explained_subjects(incident: Incident) -> list[str]:
    """What a confirmed cause is about. A merge must not put that cause under another's title."""
    blamed = current(incident.pk).state.facts[Field.COMPONENT]
    confirmed = blamed.value and all(event.explicit for event in blamed.because)
    seeking = incident.status == Status.INVESTIGATING and not blamed.by_person
    return [blamed.value, str(incident.resource)] if confirmed and not seeking else []


def _shared_place(alerts: list[Alert]) -> Place:
    """A part on which they differ is left open."""
    named = (set(part) - {""} for part in zip(*(a.resource.place for a in alerts), strict=True))
    return Place(*(values.pop() if len(values) == 1 else "" for values in named))


def _criticality(
    site: Site, observed: list[ranking.Observed], topology: Topology, place: Place
) -> dict[str, str]:
    """Of the alerting services, and of all that depend on them."""
    places = {subject.service: alert.resource.place for alert, subject in observed}
    callers = ranking.reachable(places, topology.callers)
    places |= dict.fromkeys(callers, place._replace(namespace=""))
    return {name: site.catalogue.services.criticality(name, at) for name, at in places.items()}


def title_of(alert_name: str, subject: Subject, environment: str) -> str:
    """Whoever is woken must see at once that it is not production."""
    title = (
        recorded("%(alert_name)s on %(subject)s", alert_name=alert_name, subject=subject.name)
        if subject.name
        else alert_name
    )
    return title if environment in ("", PRODUCTION) else f"{title} ({environment})"


def _recent_changes(
    stored: _Stored, services: set[str], topology: Topology, place: Place
) -> list[RecentChange]:
    near = services.union(*map(topology.neighbours, services))
    if near.isdisjoint(stored.changed):
        return []
    span = stored.triage.opened_at - RECENT, stored.triage.opened_at
    changes = changes_in(place.environment).filter(at__range=span, service__in=near).order_by("-at")
    if place.cluster:
        changes = changes.filter(cluster__in=["", place.cluster])
    if place.namespace:
        # A neighbour may be in another namespace, but the service itself is in this one.
        changes = changes.filter(Q(namespace__in=["", place.namespace]) | ~Q(service__in=services))
    return [
        RecentChange(id=change.pk, at=change.at, service=change.service, summary=change.summary)
        for change in changes[:MOST_CHANGES]
    ]
