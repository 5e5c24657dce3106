"""Gathers what correlation needs for a batch, and locks every incident that it may touch."""

from collections.abc import Mapping
from functools import cache, partial

from aiops.core import rows
from incidents import lifecycle
from incidents.alerts.models import IncidentTriage
from incidents.alerts.triage import correlation_keys
from incidents.alerts.triage.correlation import (
    Correlator,
    Newcomer,
    Outcome,
    SeenKeys,
    Standing,
    services_on,
)
from incidents.alerts.triage.describing import Site
from incidents.alerts.triage.episodes import Episode
from incidents.catalog.environments import crosses
from incidents.models import Incident, LifecycleSettings
from incidents.notify import known_issues
from incidents.notify.models import KnownIssue
from incidents.states import FIXING, Severity, Status


def place(
    newcomers: Mapping[Episode, Newcomer], keys: set[str], also_lock: set[int], site: Site
) -> tuple[Outcome, dict[int, Incident]]:
    """`keys` are the newcomers' `keys_to_look_up`."""
    alerts = list(newcomers.values())
    if not alerts:
        return Outcome(), {incident.pk: incident for incident in lifecycle.lock(*also_lock)}
    _follow_merges(alerts)
    found = _read_keys(alerts, keys, site)
    wanted = {mark.incident_id for marks in found.values() for mark in marks}
    wanted |= {alert.earlier_incident_id for alert in alerts if alert.earlier_incident_id}
    wanted |= {alert.reported_on for alert in alerts if alert.reported_on}
    incidents = {incident.pk: incident for incident in lifecycle.lock(*wanted | also_lock)}

    triages = rows.select(IncidentTriage, "WHERE incident_id = ANY(%s::bigint[])", [list(wanted)])
    standings = {triage.pk: _standing(incidents[triage.pk], triage) for triage in triages}
    since = min(alert.at for alert in alerts) - site.settings.correlation_window
    lately_opened = cache(partial(correlation_keys.count, since=since))
    relapse_window = LifecycleSettings.load().pullback_window
    correlator = Correlator(site.settings, relapse_window, found, standings, lately_opened)
    correlator.recognise_pods(alerts)
    for pk in _taken_by_known_issues(newcomers, incidents):
        standings[pk].known_issue = True
    return correlator.correlate(alerts), incidents


def _follow_merges(alerts: list[Newcomer]) -> None:
    """Merging points all that an incident has absorbed at its survivor, so one step is enough."""
    earlier = {alert.earlier_incident_id for alert in alerts if alert.earlier_incident_id}
    if not earlier:
        return
    found = Incident.objects.filter(pk__in=earlier)
    survivors = {
        pk: (merged_into or pk, environment)
        for pk, merged_into, environment in found.values_list("pk", "merged_into", "environment")
    }
    for alert in alerts:
        # None if retention has removed it.
        survivor, environment = survivors.get(alert.earlier_incident_id or 0, (None, ""))
        alert.earlier_incident_id = None if crosses(environment, alert.environment) else survivor


def _read_keys(alerts: list[Newcomer], keys: set[str], site: Site) -> SeenKeys:
    longest = max(site.settings.max_incident_age, site.settings.correlation_window)
    since = min(alert.at for alert in alerts) - longest
    found = correlation_keys.read(keys, since)
    on_failed_machines = {
        alert.key("service", service)
        for alert in alerts
        if alert.subject.machine_down
        for service in services_on(alert, found)
    }
    return found | correlation_keys.read(on_failed_machines, since) if on_failed_machines else found


def _standing(incident: Incident, triage: IncidentTriage) -> Standing:
    return Standing(
        opened_at=triage.opened_at,
        resolved_at=incident.resolved_at,
        can_be_absorbed=incident.status not in FIXING and not incident.needs_person,
        fix_waits=incident.status == Status.RCA_READY,
        kept_apart=triage.kept_apart,
        size=triage.alert_count,
    )


def _taken_by_known_issues(
    newcomers: Mapping[Episode, Newcomer], incidents: Mapping[int, Incident]
) -> list[int]:
    returning: dict[int, set[str]] = {}
    for episode, alert in newcomers.items():
        pk = alert.earlier_incident_id
        if pk and not alert.muted and incidents[pk].status == Status.RESOLVED:
            returning.setdefault(pk, set()).add(episode.severity)
    if not returning:
        return []
    known = KnownIssue.objects.active().filter(incident__in=returning)
    return [
        pk
        for pk in known.values_list("incident", flat=True)
        if known_issues.absorb(incidents[pk], max(returning[pk], key=Severity.values.index))
    ]
