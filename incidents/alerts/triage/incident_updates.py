"""What a batch of stored alerts does to the incidents that it touched, all of them locked."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import starmap
from typing import NamedTuple

from aiops.audit import trail
from aiops.core import rows
from aiops.core.bulk import Changes
from aiops.core.language import recorded, term
from aiops.core.roles import Actor
from aiops.jobs import queue
from incidents import stages
from incidents.alerts.models import AlertStatus
from incidents.alerts.models.alerts import FLAPPING_AFTER
from incidents.alerts.triage.episodes import FIRING, Episode
from incidents.alerts.triage.store import Differences, as_json
from incidents.context import LARGE_INCIDENT, roughly
from incidents.models import Incident
from incidents.states import Severity, Status

# The context of an incident is brought up to date at intervals, and not for each batch, if it is
# large or if a batch touches this many incidents. The intervals divide a minute.
LARGE_INCIDENT_SECONDS = 5
WIDE_STORM, WIDE_STORM_SECONDS = 20, 20
_PAGE_TIME, _LONGEST_HEAD_START = timedelta(milliseconds=60), timedelta(seconds=15)

# Where all that has come is covered by what the context was made from, only its figures change.
_COUNT = """
WITH counted AS (
    UPDATE alerts_incidenttriage triage SET
        alert_count = triage.alert_count + given.alert_count,
        firing_count = triage.firing_count + given.firing_count,
        has_news = triage.has_news OR given.has_news,
        flapping = triage.flapping OR given.flapping,
        alerts_changed_at = %s,
        stale = triage.stale OR (given.covered <@ triage.covered) IS NOT TRUE
    FROM json_populate_recordset(NULL::alerts_incidenttriage, %s::json) given
    WHERE triage.incident_id = given.incident_id
    RETURNING triage.*
), shown AS (
    UPDATE incidents_incident SET context = context || jsonb_build_object(
        'alert_count', alert_count, 'firing_count', firing_count, 'flapping', counted.flapping)
    FROM counted WHERE id = incident_id AND NOT stale
)
SELECT incident_id, alert_count, firing_count, stale, coalesce(investigated_at, opened_at)
FROM counted
"""


class Counted(NamedTuple):
    incident_id: int
    alerts: int
    firing: int
    stale: bool
    investigated_at: datetime


ByIncident = Mapping[int, Sequence[Episode]]


def noteworthy(changed: Sequence[Episode], differences: Differences) -> ByIncident:
    """The episodes that began, ended or got worse in each incident. A repeat is none of these."""
    found: dict[int, list[Episode]] = {pk: [] for pk in differences.alerts}
    for episode in changed:
        if (pk := episode.incident_id) and episode.worsened:
            found.setdefault(pk, []).append(episode)
        elif pk in found and (episode.unplaced or episode.status != FIRING):
            found[pk].append(episode)
    return found


def count(
    events: ByIncident,
    differences: Differences,
    with_news: Collection[int],
    echoing: Collection[int],
    now: datetime,
) -> list[Counted]:
    given: list[dict[str, object]] = [
        {
            "incident_id": pk,
            "alert_count": differences.alerts[pk],
            "firing_count": differences.firing[pk],
            "has_news": pk not in echoing
            and (pk in with_news or any(episode.worsened for episode in episodes)),
            "flapping": any(e.unplaced and e.flaps >= FLAPPING_AFTER for e in episodes),
            "covered": [] if pk in echoing else _coverage(episodes, differences.firing[pk]),
        }
        for pk, episodes in events.items()
    ]
    if not given:
        return []
    with rows.preparing() as cursor:
        cursor.execute(_COUNT, [now, as_json(given)])
        return list(starmap(Counted, cursor.fetchall()))


def _coverage(episodes: Sequence[Episode], more_firing: int) -> set[int | None] | None:
    """None unless they have only begun to fire."""
    found = {e.coverage if e.status == FIRING and not e.worsened else None for e in episodes}
    return found if found and None not in found and more_firing == len(episodes) else None


def record(events: ByIncident, actor: Actor, now: datetime) -> None:
    """One audit entry for each incident, however many alerts it took."""
    writes, kind = Changes(), trail.Kind.INTAKE
    for pk, episodes in events.items():
        names: dict[str, Counter[str]] = defaultdict(Counter)
        for episode in episodes:
            names[episode.severity if episode.worsened else episode.status][episode.name] += 1
        if summary := " ".join(_sentence(*pair) for pair in names.items()):
            trail.record(
                kind, "alerts_changed", actor, summary, incident_id=pk, at=now, into=writes
            )
    writes.save()


def got_worse(events: ByIncident, incidents: Mapping[int, Incident]) -> set[int]:
    return {
        pk
        for pk, episodes in events.items()
        for severity in {episode.severity for episode in episodes if episode.status == FIRING}
        if Severity(severity).rank > Severity(incidents[pk].severity).rank
    }


def head_start(opened: int) -> timedelta:
    """How long a storm's first pages have the processors, before its incidents move on."""
    return min(opened * _PAGE_TIME, _LONGEST_HEAD_START) if opened >= WIDE_STORM else timedelta(0)


def ask_to_advance(
    counted: Sequence[Counted],
    incidents: Mapping[int, Incident],
    echoing: Collection[int],
    group_interval: timedelta,
    now: datetime,
) -> None:
    def due_at(alerts: int) -> datetime:
        if len(counted) < WIDE_STORM and alerts < LARGE_INCIDENT:
            return now
        # Jobs that come due at the same moment are run as one.
        step = LARGE_INCIDENT_SECONDS if len(counted) < WIDE_STORM else WIDE_STORM_SECONDS
        return now.replace(microsecond=0) + timedelta(seconds=step - now.second % step)

    jobs = []
    for pk, alerts, firing, stale, investigated_at in counted:
        at, incident = due_at(alerts), incidents[pk]
        only_counted = pk in echoing and not stale
        if not stale and not (only_counted and _cards_show(incident, alerts, firing)):
            jobs.append(stages.ANNOUNCE.job(pk, at))
        if stale or incident.status == Status.VERIFYING:
            jobs.append(stages.TRIAGE.job(pk, at))
        elif not only_counted:
            # Nothing is left to do but to investigate the news.
            jobs.append(stages.TRIAGE.job(pk, max(at, investigated_at + group_interval)))
    queue.enqueue_all(jobs)


def _cards_show(incident: Incident, alerts: int, firing: int) -> bool:
    before = incident.context["alert_count"], incident.context["firing_count"]
    return [*map(roughly, before)] == [roughly(alerts), roughly(firing)]


def _sentence(became: str, names: Counter[str]) -> str:
    """`became` is a status or, for alerts that got worse, a severity."""
    shown = [name if times == 1 else f"{name} ({times})" for name, times in names.most_common(3)]
    more = (
        recorded(" and %(count)s more", count=len(names) - len(shown))
        if len(names) > len(shown)
        else ""
    )
    if became in Severity.values:
        return recorded(
            "Now %(severity)s: %(alerts)s.",
            severity=term(Severity(became)),
            alerts=", ".join(shown) + more,
        )
    return recorded(
        "%(status)s: %(alerts)s.", status=AlertStatus(became).label, alerts=", ".join(shown) + more
    )
