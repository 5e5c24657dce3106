"""Folds what senders say into episodes. Pure.

Where the sender gives start times, any order and repetition of the same envelopes ends in the
same episodes, with the same statuses, as long as no firing comes long after its resolve.
"""

import re
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from incidents.alerts.envelope import DEFAULT_LEASE, EVENT_ID, Envelope
from incidents.alerts.models import AlertStatus
from incidents.alerts.senders.labels import digest
from incidents.states import Severity

FIRING, RESOLVED, SUPERSEDED = AlertStatus.FIRING, AlertStatus.RESOLVED, AlertStatus.SUPERSEDED
# Ended, though the sender never said so.
UNCONFIRMED = (AlertStatus.EXPIRED, AlertStatus.SILENCED)
# Repeats that come faster than this, and say nothing new, are not written.
REFRESH_EVERY = timedelta(seconds=30)
SHORT_LEASE = 20 * REFRESH_EVERY
# No sender retries for this long, so a firing this far behind its resolve is meant.
LATEST = timedelta(minutes=30)
# Alertmanager resolves the alerts of a Prometheus that it cannot hear, which later go on with their
# old start. Its only outdated bodies are those of its peers, each 15 seconds behind the last.
LATEST_OF_A_PEER = timedelta(seconds=45)
# A peer follows its outdated firing with a resolve, one `group_interval` (5 minutes) later.
PEERS_RESOLVE = timedelta(minutes=6)
# Prometheus renews a lease each minute. The halves of a pair can differ by less.
LEAST_RENEWAL = timedelta(seconds=30)
# Its lease is four minutes or more, so only a clock that is about so slow can hide one.
SLOW_CLOCK = timedelta(minutes=3)
# A time further ahead of ours comes from a wrong clock.
LARGEST_SKEW = timedelta(days=1)

# (source's id, fingerprint)
Identity = tuple[int, str]


class Arrival(Struct, frozen=True):
    source_id: int
    envelope: Envelope
    at: datetime
    # When it expires unless it is sent again.
    expires_at: datetime
    # How far behind its resolve a firing can be from delay alone.
    latest: timedelta = LATEST
    # If it is a firing that came from delay, its sender will resolve it again.
    resolves_again: bool = False


class Episode(Struct, eq=False):
    """The columns of an `Alert` that triage decides on, and much cheaper to make."""

    source_id: int
    fingerprint: str
    starts_at: datetime
    name: str
    status: str
    severity: str
    annotations: dict[str, str]
    received_at: datetime
    last_seen_at: datetime
    ends_at: datetime | None = None
    sent_at: datetime | None = None
    expires_at: datetime | None = None
    refires_at: datetime | None = None
    flaps: int = 0
    incident_id: int | None = None
    earlier_incident_id: int | None = None
    group_reason: str = ""
    symptom: int = 0
    muted_by: str = ""
    muted_reason: str = ""
    id: int | None = None

    # The rest is not stored.
    envelope: Envelope | None = None
    changed: bool = False
    # It began, came back to life or got worse, so it needs an incident or a reason to have none.
    unplaced: bool = False
    worsened: bool = False
    # Its severity rose or fell.
    regraded: bool = False
    # A later episode says whether the alert is firing.
    overtaken: bool = False
    # Of an unplaced one. See `subjects.coverage`.
    coverage: int | None = None

    @property
    def ends_its_alert(self) -> bool:
        return self.status != FIRING and not self.overtaken

    def fire(self) -> None:
        self.status, self.ends_at, self.changed, self.unplaced = FIRING, None, True, True
        self.refires_at = None

    def stay_resolved(self) -> None:
        if self.refires_at:
            self.refires_at, self.changed = None, True

    def end(self, status: AlertStatus, at: datetime | None) -> None:
        self.status, self.changed, self.unplaced = status, True, False
        self.ends_at = at and max(at, self.starts_at)


def fold(
    known: dict[Identity, list[Episode]], arrivals: list[Arrival], flap_window: timedelta
) -> list[Episode]:
    """Return the episodes that are new or changed.

    `known` has, oldest first, each identity's latest episode and any that an arrival names.
    """
    for arrival in arrivals:
        if arrival.envelope.is_event:
            arrival.envelope.fingerprint = _identity_of_event(arrival, known)
        history = known.setdefault((arrival.source_id, arrival.envelope.fingerprint), [])
        start = _start_of(arrival, history[-1] if history else None)
        if start is None:
            continue
        for episode in reversed(history):
            if episode.starts_at == start:
                break
        else:
            episode = _begin(arrival, start, history, flap_window)
        if arrival.envelope.end_may_be_lease:
            _renew_or_resolve(episode, history[-1], arrival)
        elif not arrival.envelope.firing:
            _resolve(episode, arrival)
        elif episode is history[-1]:
            _repeat(episode, arrival)
        elif episode.status == SUPERSEDED:
            # The halves of a Prometheus pair give different starts. Either keeps the alert alive.
            _keep_alive(history[-1], arrival)
        episode.overtaken = episode is not history[-1]
    return [episode for history in known.values() for episode in history if episode.changed]


def fingerprints_of(envelope: Envelope) -> list[str]:
    """An event may be its rule's, that of its rule's problems of this name, or one by itself."""
    rule = envelope.fingerprint
    if not envelope.is_event:
        return [rule]
    return [
        rule,
        digest(rule, _wording(envelope.name)),
        digest(rule, envelope.annotations[EVENT_ID]),
    ]


def _identity_of_event(arrival: Arrival, known: dict[Identity, list[Episode]]) -> str:
    """It follows an ended episode of the same problem where it can, so that a relapse is known."""
    event = arrival.envelope
    histories = {each: known.get((arrival.source_id, each), []) for each in fingerprints_of(event)}
    number = event.annotations[EVENT_ID]
    for fingerprint, history in histories.items():
        for episode in history:
            stored = episode.annotations.get(EVENT_ID)
            if stored == number or (stored is None and episode.starts_at == event.starts_at):
                event.starts_at = episode.starts_at
                return fingerprint
    for fingerprint, history in histories.items():
        if not history or (
            history[-1].status != FIRING
            and history[-1].starts_at < (event.starts_at or arrival.at)
            and _wording(history[-1].name) == _wording(event.name)
        ):
            return fingerprint
    return fingerprint


def _wording(name: str) -> str:
    """A problem's name may hold the value that was measured."""
    return re.sub(r"[\d.]+", "#", name)


def _start_of(arrival: Arrival, latest: Episode | None) -> datetime | None:
    """The start of the episode that an envelope speaks of, or None if it is to be passed over."""
    envelope = arrival.envelope
    if envelope.starts_at:
        return envelope.starts_at
    said_at = envelope.ends_at or envelope.sent_at
    if latest is None:
        # A timed resolve is kept, so that its firing opens nothing if it comes late.
        return (said_at or arrival.at) if envelope.firing else said_at
    newest = (
        latest.sent_at if latest.sent_at and latest.sent_at < arrival.at + LARGEST_SKEW else None
    )
    if not envelope.firing:
        if newest is None and latest.starts_at < latest.received_at:
            newest = latest.starts_at
        return None if said_at and newest and said_at < newest else latest.starts_at
    if latest.status != RESOLVED:
        return latest.starts_at
    if said_at and newest and said_at <= newest:
        return None
    if said_at and said_at > latest.starts_at:
        return said_at
    return max(arrival.at, latest.starts_at + timedelta(microseconds=1))


def _begin(
    arrival: Arrival, start: datetime, history: list[Episode], flap_window: timedelta
) -> Episode:
    envelope = arrival.envelope
    episode = Episode(
        arrival.source_id,
        envelope.fingerprint,
        start,
        envelope.name or "Unnamed alert",
        SUPERSEDED,
        envelope.severity or Severity.WARNING,
        envelope.annotations,
        received_at=arrival.at,
        last_seen_at=arrival.at,
        expires_at=arrival.expires_at,
        envelope=envelope,
        changed=True,
    )
    latest = history[-1] if history else None
    history.append(episode)
    if latest and start < latest.starts_at:
        history.sort(key=lambda other: other.starts_at)
        return episode
    episode.fire()
    if latest:
        latest.overtaken = True
        latest.stay_resolved()
        episode.earlier_incident_id = latest.incident_id or latest.earlier_incident_id
        if latest.status != RESOLVED:
            latest.end(SUPERSEDED, start)
        elif arrival.at - latest.received_at <= flap_window:
            episode.flaps = latest.flaps + 1
    return episode


def _renew_or_resolve(episode: Episode, latest: Episode, arrival: Arrival) -> None:
    """A resolve is repeated with the same end, and a lease with a later one, on any clock."""
    end, furthest = arrival.envelope.ends_at, episode.sent_at
    if end is None or furthest is None:
        _resolve(episode, arrival)
        return
    is_slow = arrival.at - end > LEAST_RENEWAL or (
        episode.received_at - episode.starts_at > SLOW_CLOCK
    )
    if is_slow and end - furthest >= LEAST_RENEWAL:
        episode.sent_at, episode.changed = end, True
        if latest.status != FIRING:
            latest.fire()
        _repeat(latest, replace(arrival, expires_at=arrival.at + DEFAULT_LEASE))
        return
    is_copy = abs(end - furthest) < LEAST_RENEWAL and (
        arrival.at - episode.last_seen_at <= LATEST_OF_A_PEER
    )
    if not (is_copy and is_slow and episode.status == FIRING):
        _resolve(episode, arrival)
        episode.sent_at = max(end, furthest)


def _resolve(episode: Episode, arrival: Arrival) -> None:
    episode.stay_resolved()
    said_at = arrival.envelope.ends_at or arrival.envelope.sent_at
    if episode.status != RESOLVED or (said_at and said_at > (episode.sent_at or said_at)):
        episode.end(RESOLVED, said_at or arrival.at)
        episode.sent_at, episode.last_seen_at = said_at, arrival.at
        episode.envelope = episode.envelope or arrival.envelope


def _repeat(episode: Episode, arrival: Arrival) -> None:
    _keep_alive(episode, arrival)
    if episode.status != FIRING:
        return
    envelope = arrival.envelope
    if envelope.sent_at and envelope.sent_at > (episode.sent_at or episode.starts_at):
        episode.sent_at, episode.changed = envelope.sent_at, True
    if envelope.severity and envelope.severity != episode.severity:
        if envelope.severity.rank > Severity(episode.severity).rank:
            # The silence or known issue that holds it may not hold for this.
            episode.worsened = episode.unplaced = True
        episode.severity, episode.changed, episode.regraded = envelope.severity, True, True
    if envelope.annotations and envelope.annotations != episode.annotations:
        episode.annotations, episode.changed = envelope.annotations, True


def _keep_alive(episode: Episode, arrival: Arrival) -> None:
    if episode.status in UNCONFIRMED or (
        episode.status == RESOLVED and arrival.at - episode.last_seen_at > arrival.latest
    ):
        episode.fire()
    if episode.status == RESOLVED and arrival.resolves_again and not episode.refires_at:
        episode.refires_at, episode.changed = arrival.at + PEERS_RESOLVE, True
    if episode.status != FIRING:
        return
    episode.envelope = arrival.envelope
    expires_at = episode.expires_at or arrival.at
    # A short lease is renewed each time, as it could run out before the next write.
    lease_is_short = expires_at - arrival.at < SHORT_LEASE
    if episode.changed or lease_is_short or arrival.at - episode.last_seen_at >= REFRESH_EVERY:
        episode.last_seen_at = max(episode.last_seen_at, arrival.at)
        episode.expires_at = arrival.expires_at
        episode.changed = True
