"""Holds a first page for a moment, in case it is a second symptom of a fault that has rung."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from aiops.core.bulk import Reading, Values
from aiops.core.language import recorded
from aiops.core.locks import lock_name
from incidents import stages
from incidents.notify import outbox
from incidents.notify.escalation import Pager
from incidents.notify.models import Route
from incidents.notify.rounds import Round
from incidents.states import GATHERING, SEEKING, Severity, Status

LONGEST_HOLD = timedelta(seconds=10)
RECENTLY = timedelta(minutes=10)
_RECHECK = timedelta(seconds=1)
# Only the newest of the other incidents are waited for.
_MOST_OTHERS = 20
# With more new incidents than this to look at, a look would not end within the hold.
MOST_UNSEEN = 50

UNSEEN = Values(f"""
    SELECT count(*) FROM (
        SELECT FROM incidents_incident
        WHERE created_at > %(now)s::timestamptz - interval '1 minute'
          AND status IN ({", ".join(f"'{status}'" for status in SEEKING)})
        LIMIT {MOST_UNSEEN + 1}) unseen
""")
_RECENT_RINGS = Values(f"""
    SELECT incident.id AS incident, environment, status, cause_key, channel_id AS channel, rung_as
    FROM incidents_incident incident JOIN notify_message message ON incident_id = incident.id
    WHERE status = ANY(%(open)s) AND rung_as <> '' AND failures = 0 AND EXISTS (
        SELECT FROM notify_page WHERE message_id = message.id AND created_at >= %(since)s
            AND {outbox.RINGS} AND NOT withdrawn)
""")


@dataclass(frozen=True)
class _Ring:
    """An open incident has lately rung a channel."""

    incident: int
    environment: str
    status: str
    cause_key: str
    channel: int
    rung_as: str

    @property
    def has_been_looked_at(self) -> bool:
        has_cause = self.status == Status.INVESTIGATING and bool(self.cause_key)
        return has_cause or self.status not in SEEKING


class Holds:
    """For one round, which has read `UNSEEN`."""

    def __init__(self, round: Round) -> None:
        self._round = round
        self._is_storm = round.reading.values(UNSEEN)[0]["count"] > MOST_UNSEEN

    def held_routes(self, pager: Pager, routes: set[Route]) -> set[Route]:
        """Those of `routes` that are not to be paged yet."""
        incident, told = pager.incident, pager.told
        if told.held_until:
            if told.held_until <= pager.now:
                return set()
        elif not routes or incident.relapses or incident.acknowledged_at or pager.escalations:
            return set()
        awake = self._recently_rung(pager)
        held = {route for route in routes if pager.has_told(route, awake)}
        channels = {channel for route in held for channel in pager.first_channels(route)}
        rings = {ring.incident: ring for channel in channels for ring in awake[channel]}
        others = [rings[pk] for pk in sorted(rings, reverse=True)[:_MOST_OTHERS]]
        concluded = incident.status not in SEEKING
        if not held or (concluded and all(other.has_been_looked_at for other in others)):
            told.held_until = told.held_until and pager.now
            return set()
        if not told.held_until:
            told.held_until = pager.now + LONGEST_HOLD
            pager.announce_at(told.held_until)
            _begin(pager, others)
        if concluded:
            # Nothing announces this incident when the others conclude.
            pager.announce_at(pager.now + _RECHECK)
        return held

    def _recently_rung(self, pager: Pager) -> dict[int, list[_Ring]]:
        """For each channel, the other open incidents that have rung it at no lower severity."""
        incident, found = pager.incident, defaultdict(list)
        grave = Severity(incident.severity).and_worse
        for ring in [] if self._is_storm else [*self._stored, *self._in_this_round()]:
            alike = ring.environment == incident.environment and ring.rung_as in grave
            if alike and ring.incident != incident.pk:
                found[ring.channel].append(ring)
        return found

    @cached_property
    def _stored(self) -> list[_Ring]:
        # Of two incidents that open together, the second must see the first one's page.
        lock_name("first page")
        reading = Reading(
            [_RECENT_RINGS],
            open=[status for status in Status.values if status != Status.RESOLVED],
            since=self._round.now - RECENTLY,
        )
        return [_Ring(**row) for row in reading.values(_RECENT_RINGS)]

    def _in_this_round(self) -> list[_Ring]:
        return [
            _Ring(it.pk, it.environment, it.status, it.cause_key, channel, it.severity)
            for pager in self._round.pagers
            for it in [pager.incident]
            for channel in pager.ringing
            if not pager.messages[channel].failures
        ]


def _begin(pager: Pager, others: list[_Ring]) -> None:
    """The group wait is longer than the hold, so it is cut short."""
    states = {other.incident: other.status for other in others}
    for pk, status in (states | {pager.incident.pk: pager.incident.status}).items():
        if status in GATHERING:
            pager.changes.add(stages.END_GROUP_WAIT.job(pk, pager.now))
    summary = recorded(
        "The page waits up to %(seconds)s s, in case this is the fault that #%(other)s rang for.",
        seconds=LONGEST_HOLD.seconds,
        other=others[0].incident,
    )
    pager.record("page_held", summary)
