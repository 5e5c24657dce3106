"""Why a firing alert opens no incident: heartbeat, confinement, silence, window or inhibition."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from aiops.core import rows
from aiops.core.language import recorded
from incidents.alerts.envelope import Envelope
from incidents.alerts.matcher_index import MatcherIndex, positions
from incidents.alerts.matchers import parse_matchers
from incidents.alerts.models import Alert, MaintenanceWindow, Silence, Source, TriageSettings
from incidents.alerts.senders.labels import digest
from incidents.alerts.subjects import fits
from incidents.alerts.triage.episodes import Episode
from incidents.alerts.triage.inhibition import Inhibition
from incidents.models import Incident
from incidents.states import Severity

# The keys of the mutes that end by themselves.
PASSING = ("silence:", "window:", "inhibit:")
# Of the silences in force and of the windows: while they stay the same, so does their index.
_VERSIONS = """
SELECT (SELECT sum(hashtextextended(it::text, 0)) FROM alerts_silence it
        WHERE starts_at <= %(now)s AND ends_at > %(now)s),
    (SELECT sum(hashtextextended(it::text, 0)) FROM alerts_maintenancewindow it WHERE enabled)
"""


class Mute(NamedTuple):
    # Names the cause and its version. When no cause has this key, its alerts are looked at again.
    key: str
    reason: str


class _Selections:
    """Silences, then maintenance windows. A set of them is a number with a bit for each."""

    def __init__(self, silences: list[Silence], windows: list[MaintenanceWindow]) -> None:
        self.all: list[Silence | MaintenanceWindow] = [*silences, *windows]
        self.index = MatcherIndex([parse_matchers(it.matchers) for it in self.all])
        # From Alertmanager, where they see no labels but the alert's own.
        self.copied = 0
        # By the only source that they are for, if there is one.
        self.of_source: dict[int | None, int] = {None: (1 << len(self.all)) - (1 << len(silences))}
        for place, silence in enumerate(silences):
            self.copied |= bool(silence.external_id) << place
            only = silence.source_id
            self.of_source[only] = self.of_source.get(only, 0) | 1 << place


class Silences:
    """The silences and maintenance windows that are in force at one moment."""

    # With their versions. A process reads them again only when they have changed.
    _last_read: tuple[object, _Selections] = (None, None), _Selections([], [])

    def __init__(self, now: datetime) -> None:
        self._now, self._mutes = now, dict[int, Mute | None]()

    @cached_property
    def _selections(self) -> _Selections:
        versions, selections = Silences._last_read
        while versions != (present := self._versions()):
            silences = Silence.objects.filter(starts_at__lte=self._now, ends_at__gt=self._now)
            windows = MaintenanceWindow.objects.filter(enabled=True)
            selections = _Selections(list(silences.order_by("pk")), list(windows.order_by("pk")))
            versions = present
        Silences._last_read = versions, selections
        return selections

    def _versions(self) -> object:
        with rows.preparing() as cursor:
            cursor.execute(_VERSIONS, {"now": self._now})
            return cursor.fetchone()

    def any_in_force(self) -> bool:
        return any(map(self._mute_at, range(len(self._selections.all))))

    def keys(self) -> set[str]:
        mutes = map(self._mute_at, range(len(self._selections.all)))
        return {mute.key for mute in mutes if mute}

    def mute(self, source_id: int, envelope: Envelope) -> Mute | None:
        selections = self._selections
        wanted = selections.of_source[None] | selections.of_source.get(source_id, 0)
        found = 0
        if ours := wanted & ~selections.copied:
            found = ours & selections.index.matching(envelope.matched_labels())
        if copied := wanted & selections.copied:
            found |= copied & selections.index.matching(envelope.labels)
        return next(filter(None, map(self._mute_at, positions(found))), None) if found else None

    def cover(self, alert: Alert) -> bool:
        """A person's report is covered only by a silence that was made from its own incident."""
        selections = self._selections
        mute = selections.all and self.mute(alert.source_id, alert.envelope())
        if mute and alert.source.kind == Incident.Origin.MANUAL:
            own = selections.of_source.get(alert.source_id, 0)
            return bool(own & selections.index.matching(alert.matched_labels()))
        return bool(mute)

    def _mute_at(self, place: int) -> Mute | None:
        if place not in self._mutes:
            self._mutes[place] = _mute_of(self._selections.all[place], self._now)
        return self._mutes[place]


class Muting:
    """All that mutes at one moment. Use it under the triage lock."""

    def __init__(self, settings: TriageSettings, sources: Mapping[int, Source], now: datetime):
        self._heartbeats, self._sources = settings.heartbeat_alerts, sources
        self._heartbeat = Mute(
            f"heartbeat:{digest(self._heartbeats)}",
            recorded("A heartbeat: only its absence is an incident."),
        )
        self._helper = Mute("helper", recorded("It serves other rules, and is meant for nobody."))
        self._silences = Silences(now)
        self.inhibition = Inhibition(sources, now)

    def prepare(self, episodes: Sequence[Episode]) -> None:
        """Decide for the unplaced episodes as far as no other alert has a say. Writes nothing."""
        for episode in episodes:
            if episode.unplaced and episode.envelope:
                mute = self._mute(episode.source_id, episode.envelope)
                episode.muted_by, episode.muted_reason = mute
        self.inhibition.prepare(episodes)

    def lifted(self, keys: set[str]) -> set[str]:
        """Those of `keys` whose cause has ended or changed."""
        return keys and (
            keys
            - {self._heartbeat.key, self._helper.key}
            - self._silences.keys()
            - {_outside(source).key for source in self._sources.values()}
            - self.inhibition.holding(keys)
        )

    def is_heartbeat(self, alert: Envelope | Alert) -> bool:
        return fits(self._heartbeats, alert.name)

    def _mute(self, source_id: int, envelope: Envelope) -> tuple[str, str]:
        source = self._sources[source_id]
        if source.kind == Incident.Origin.MANUAL:
            return "", ""
        if self.is_heartbeat(envelope):
            return self._heartbeat
        if _is_helper(envelope) and not source.built_in:
            return self._helper
        if source.confined_to and not source.covers(envelope.resource):
            return _outside(source)
        return self._silences.mute(source_id, envelope) or ("", "")


def _mute_of(selection: Silence | MaintenanceWindow, now: datetime) -> Mute | None:
    version = f"{selection.pk}:{digest(selection.matchers)}"
    if isinstance(selection, Silence):
        author = selection.created_by or recorded("an admin")
        reason = recorded(
            "Silenced by %(author)s: %(comment)s", author=author, comment=selection.comment
        )
        return Mute(f"silence:{version}", reason)
    if selection.is_open(now):
        reason = recorded("In the maintenance window %(window)s.", window=selection)
        return Mute(f"window:{version}", reason)
    return None


def _is_helper(alert: Envelope) -> bool:
    """Such as kube-prometheus's InfoInhibitor. It can still inhibit."""
    return alert.name == "InfoInhibitor" or (
        alert.severity == Severity.INFO
        and "alertname" in alert.labels
        and alert.labels.get("severity") == "none"
    )


def _outside(source: Source) -> Mute:
    key = f"confined:{source.pk}:{digest(str(source.confined_to))}"
    return Mute(key, recorded("Outside what the source %(source)s is confined to.", source=source))
