"""Why a firing alert opens no incident: heartbeat, confinement, silence, window or inhibition."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Q

from aiops.core.language import recorded
from incidents.alerts.envelope import Envelope
from incidents.alerts.matchers import Matchers, parse_matchers
from incidents.alerts.models import (
    Alert,
    Inhibitor,
    InhibitRule,
    MaintenanceWindow,
    Silence,
    Source,
    TriageSettings,
)
from incidents.alerts.senders.labels import digest
from incidents.alerts.subjects import fits
from incidents.alerts.triage.episodes import FIRING, Episode
from incidents.models import Incident
from incidents.states import Severity

# The keys of the mutes that end by themselves.
PASSING = ("silence:", "window:", "inhibit:")
# Read-back runs each minute. If it stops, what it last saw must not mute for long.
_READ_BACK_HOLDS = timedelta(minutes=3)


class Mute(NamedTuple):
    # Names the cause and its version. When no cause has this key, its alerts are looked at again.
    key: str
    reason: str


class _Selection(NamedTuple):
    """A silence or a maintenance window."""

    mute: Mute
    matchers: Matchers
    only_source: int | None = None
    # From Alertmanager, where it sees no labels but the alert's own.
    copied: bool = False


@dataclass(frozen=True)
class _Rule:
    version: str
    name: str
    source: Matchers
    target: Matchers
    equal: list[str]

    @classmethod
    def of(cls, rule: InhibitRule) -> "_Rule":
        sides = rule.source_matchers, rule.target_matchers
        version = digest(str(rule.pk), *sides, *rule.equal)
        source, target = map(parse_matchers, sides)
        return cls(version, rule.name, source, target, rule.equal)

    def keys_muted_by(self, labels: Mapping[str, str], environment: str) -> list[str]:
        if not self.source.matches(labels):
            return []
        # An alert that matches both sides does not mute those that do too, itself among them.
        kinds = ["target"] if self.target.matches(labels) else ["target", "both"]
        return [self._key(kind, labels, environment) for kind in kinds]

    def key_of_target(self, labels: Mapping[str, str], environment: str) -> str:
        if not self.target.matches(labels):
            return ""
        return self._key("both" if self.source.matches(labels) else "target", labels, environment)

    def _key(self, kind: str, labels: Mapping[str, str], environment: str) -> str:
        agreed = digest(kind, environment, *(labels.get(name, "") for name in self.equal))
        return f"inhibit:{self.version}:{agreed}"


class Silences:
    """The silences and maintenance windows that are in force at one moment."""

    def __init__(self, now: datetime) -> None:
        self._selections = list(_silences_and_windows(now))

    def keys(self) -> set[str]:
        return {selection.mute.key for selection in self._selections}

    def mute(self, source_id: int, envelope: Envelope) -> Mute | None:
        labels = envelope.matched_labels() if self._selections else {}
        for mute, matchers, only_source, copied in self._selections:
            seen = envelope.labels if copied else labels
            if only_source in (None, source_id) and matchers.matches(seen):
                return mute
        return None

    def cover(self, alert: Alert) -> bool:
        """A person's report is covered only by a silence that was made from its own incident."""
        mute = self._selections and self.mute(alert.source_id, alert.envelope())
        if mute and alert.source.kind == Incident.Origin.MANUAL:
            own = (it for it in self._selections if it.only_source == alert.source_id)
            return any(it.matchers.matches(alert.envelope().matched_labels()) for it in own)
        return bool(mute)


class Muting:
    """All that mutes at one moment. Use it under the triage lock."""

    def __init__(self, settings: TriageSettings, sources: Mapping[int, Source], now: datetime):
        self._heartbeats, self._sources = settings.heartbeat_alerts, sources
        self._now = now
        self._heartbeat = Mute(
            f"heartbeat:{digest(self._heartbeats)}",
            recorded("A heartbeat: only its absence is an incident."),
        )
        self._helper = Mute("helper", recorded("It serves other rules, and is meant for nobody."))
        self._silences = Silences(now)
        self._rules = []
        for stored in InhibitRule.objects.order_by("pk"):
            self._rules.append(rule := _Rule.of(stored))
            if stored.indexed_as != rule.version:
                self._index(rule, stored)

    def apply(self, episodes: Sequence[Episode]) -> None:
        """Decide for the unplaced episodes. Those in the same batch can inhibit each other."""
        unplaced = [(e, e.envelope) for e in episodes if e.unplaced and e.envelope]
        for episode, envelope in unplaced:
            episode.muted_by, episode.muted_reason = self._mute(episode.source_id, envelope)
        if not self._rules:
            return
        regraded = [
            (e, e.envelope) for e in episodes if e.regraded and e.status == FIRING and e.envelope
        ]
        outdated = [e for e in episodes if e.ends_its_alert] + [e for e, _ in regraded]
        Inhibitor.objects.filter(identity__in=list(map(_identity, outdated))).delete()
        self._add_inhibitors(self._rules, unplaced + regraded)

        wanted = {
            episode: [
                rule.key_of_target(envelope.matched_labels(), envelope.resource.environment)
                for rule in self._rules
            ]
            for episode, envelope in unplaced
            if not episode.muted_by and not self._sources[episode.source_id].built_in
        }
        reasons = self._inhibited({key for keys in wanted.values() for key in keys})
        for episode, keys in wanted.items():
            if key := next((key for key in keys if key in reasons), None):
                episode.muted_by, episode.muted_reason = key, reasons[key]

    def lifted(self, keys: set[str]) -> set[str]:
        """Those of `keys` whose cause has ended or changed."""
        versions = tuple(f"inhibit:{rule.version}:" for rule in self._rules)
        return (
            keys
            - {self._heartbeat.key, self._helper.key}
            - self._silences.keys()
            - {_outside(source).key for source in self._sources.values()}
            - self._inhibited({key for key in keys if key.startswith(versions)}).keys()
        )

    def note_suppressed(self, source: Source, envelopes: Iterable[Envelope]) -> None:
        """All that the source's Alertmanager silences or inhibits. They inhibit here as there."""
        identity = f"suppressed:{source.pk}"
        Inhibitor.objects.filter(identity=identity).delete()
        found = [
            inhibitor
            for envelope in (envelopes if self._rules else ())
            for inhibitor in _inhibitors(self._rules, source, identity, envelope)
        ]
        for inhibitor in found:
            inhibitor.until = self._now + _READ_BACK_HOLDS
        Inhibitor.objects.bulk_create(found, ignore_conflicts=True)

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

    def _add_inhibitors(
        self, rules: Sequence[_Rule], alerts: Sequence[tuple[Episode | Alert, Envelope]]
    ) -> None:
        found = [
            inhibitor
            for alert, envelope in alerts
            for source in [self._sources[alert.source_id]]
            for inhibitor in _inhibitors(rules, source, _identity(alert), envelope)
        ]
        Inhibitor.objects.bulk_create(found, ignore_conflicts=True)

    def _inhibited(self, keys: set[str]) -> dict[str, str]:
        inhibitors = Inhibitor.objects.filter(Q(until=None) | Q(until__gt=self._now), key__in=keys)
        return dict(inhibitors.distinct("key").values_list("key", "reason"))

    def _index(self, rule: _Rule, stored: InhibitRule) -> None:
        """Find the inhibitors among the alerts that fired before the rule was made or changed."""
        if stored.indexed_as:
            Inhibitor.objects.filter(key__startswith=f"inhibit:{stored.indexed_as}:").delete()
        names = [m.value for m in rule.source if (m.name, m.operator) == ("alertname", "=")]
        firing = Alert.objects.filter(status=FIRING)
        for alert in (firing.filter(name__in=names) if names else firing).iterator():
            self._add_inhibitors([rule], [(alert, alert.envelope())])
        InhibitRule.objects.filter(pk=stored.pk).update(indexed_as=rule.version)


def _silences_and_windows(now: datetime) -> Iterator[_Selection]:
    for silence in Silence.objects.filter(starts_at__lte=now, ends_at__gt=now).order_by("pk"):
        key = f"silence:{silence.pk}:{digest(silence.matchers)}"
        author = silence.created_by or recorded("an admin")
        reason = recorded(
            "Silenced by %(author)s: %(comment)s", author=author, comment=silence.comment
        )
        matchers = parse_matchers(silence.matchers)
        yield _Selection(Mute(key, reason), matchers, silence.source_id, bool(silence.external_id))
    for window in MaintenanceWindow.objects.filter(enabled=True).order_by("pk"):
        if window.is_open(now):
            key = f"window:{window.pk}:{digest(window.matchers)}"
            reason = recorded("In the maintenance window %(window)s.", window=window)
            yield _Selection(Mute(key, reason), parse_matchers(window.matchers))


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


def _inhibitors(
    rules: Sequence[_Rule], source: Source, identity: str, envelope: Envelope
) -> list[Inhibitor]:
    return [
        Inhibitor(
            key=key,
            identity=identity,
            reason=recorded(
                "Inhibited by %(alert)s under the rule %(rule)s.",
                alert=envelope.name,
                rule=rule.name,
            ),
        )
        for rule in rules
        for key in rule.keys_muted_by(envelope.matched_labels(), envelope.resource.environment)
        if source.covers(envelope.resource)
    ]


def _identity(alert: Episode | Alert) -> str:
    return f"{alert.source_id}:{alert.fingerprint}"
