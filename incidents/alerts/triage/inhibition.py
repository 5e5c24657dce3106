"""Inhibit rules. An alert costs the same however many there are.

A set of rules is a number, with a bit for each. A firing alert is stored as an `Inhibitor` once
for each source side that it matches, and a target finds it by the labels that they must agree on.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from django.db import connection
from django.db.models.functions import Substr

from aiops.core.language import recorded
from aiops.core.rows import preparing
from aiops.core.types import JsonObject
from incidents.alerts.envelope import Envelope
from incidents.alerts.matcher_index import MatcherIndex, positions
from incidents.alerts.matchers import parse_matchers
from incidents.alerts.models import Alert, Inhibitor, InhibitRule, Source
from incidents.alerts.senders.labels import digest
from incidents.alerts.triage.episodes import FIRING, Episode
from incidents.alerts.triage.store import as_json

# Read-back runs each minute. If it stops, what it last saw must not mute for long.
_READ_BACK_HOLDS = timedelta(minutes=3)
_VERSION = "SELECT sum(hashtextextended(it::text, 0)) FROM alerts_inhibitrule it"
_ADD = """
INSERT INTO alerts_inhibitor
SELECT * FROM json_populate_recordset(NULL::alerts_inhibitor, %s::json) ON CONFLICT DO NOTHING
"""
_FIND = """
SELECT agreed, found.* FROM json_array_elements_text(%s::json) AS agreed, LATERAL (
    SELECT split_part(key, ':', 2), targets, min(alert_name) FROM alerts_inhibitor
    WHERE key > agreed || ':' COLLATE "C" AND key < agreed || ';' COLLATE "C"
        AND (until IS NULL OR until > %s)
    GROUP BY 1, 2) found
"""


class _Rule(NamedTuple):
    stored: InhibitRule
    version: str
    # Digests. The source side includes `equal`.
    source: str
    target: str
    equal: tuple[str, ...]

    @classmethod
    def of(cls, rule: InhibitRule) -> "_Rule":
        source, target = digest(rule.source_matchers, *rule.equal), digest(rule.target_matchers)
        return cls(rule, digest(str(rule.pk), source, target), source, target, tuple(rule.equal))


class _Match(NamedTuple):
    """What the rules make of one alert."""

    # The rules whose source side it matches.
    sources: int
    # Those whose target side it matches, by the digest of what an inhibitor has to agree on.
    targets: dict[str, int]
    # The key and the `targets` of each `Inhibitor` that it is.
    inhibits: list[tuple[str, str]]


class _Rules:
    def __init__(self, stored: Iterable[InhibitRule], version: object) -> None:
        self.all, self.version = list(map(_Rule.of, stored)), version
        sides = [rule.stored.source_matchers for rule in self.all]
        sides += [rule.stored.target_matchers for rule in self.all]
        self._index = MatcherIndex(list(map(parse_matchers, sides)))
        self.unindexed = [rule for rule in self.all if rule.stored.indexed_as != rule.version]
        self.places = {rule.version: place for place, rule in enumerate(self.all)}
        self._alike: dict[object, int] = defaultdict(int)
        for place, rule in enumerate(self.all):
            for part in ("source", "target", "equal"):
                self._alike[part, getattr(rule, part)] |= 1 << place

    def having(self, part: str, value: object) -> int:
        return self._alike.get((part, value), 0)

    def match(self, envelope: Envelope) -> _Match | None:
        labels = envelope.matched_labels()
        if not (sides := self._index.matching(labels)):
            return None
        targets = sides >> len(self.all)
        sources = sides ^ targets << len(self.all)

        def agreed(rule: _Rule) -> str:
            values = [labels.get(name, "") for name in rule.equal]
            return digest(envelope.resource.environment, *rule.equal, *values)

        inhibits = []
        for rule, alike in self._grouped(sources, "source"):
            also = " ".join(other.target for other, _ in self._grouped(alike & targets, "target"))
            inhibits.append((f"{agreed(rule)}:{rule.source}", also))
        by_agreed = {agreed(rule): alike for rule, alike in self._grouped(targets, "equal")}
        return _Match(sources, by_agreed, inhibits)

    def _grouped(self, rules: int, part: str) -> Iterator[tuple[_Rule, int]]:
        """The first of those that are alike in `part`, and all of them."""
        while rules:
            first = self.all[next(positions(rules))]
            alike = rules & self.having(part, getattr(first, part))
            yield first, alike
            rules ^= alike


class _Inhibitors:
    """Those that agree on the same labels."""

    def __init__(self) -> None:
        # The rules under which they mute, by whether the target matches the source side too.
        self.rules = [0, 0]
        self._names: dict[str, list[tuple[str, tuple[int, int]]]] = defaultdict(list)

    def add(self, rules: _Rules, source: str, targets: str, name: str) -> None:
        plain = both = rules.having("source", source)
        # An alert that matches both sides does not mute those that do too, itself among them.
        for target in targets.split():
            both &= ~rules.having("target", target)
        self.rules = [self.rules[0] | plain, self.rules[1] | both]
        self._names[source].append((name, (plain, both)))

    def name(self, source: str, place: int, both: int) -> str:
        return min(name for name, rules in self._names[source] if rules[both] >> place & 1)


class Inhibition:
    # A process reads the rules again only when they have changed.
    _last_read = _Rules([], None)

    def __init__(self, sources: Mapping[int, Source], now: datetime) -> None:
        self._sources, self._now = sources, now
        self._matches: dict[Episode, _Match] = {}
        self._indexed = False

    @cached_property
    def _rules(self) -> _Rules:
        rules = Inhibition._last_read
        while rules.version != (version := _version()):
            rules = Inhibition._last_read = _Rules(InhibitRule.objects.order_by("pk"), version)
        return rules

    def is_outdated(self) -> bool:
        return self._rules.version != _version()

    def prepare(self, episodes: Sequence[Episode]) -> None:
        """Writes nothing."""
        for episode in episodes if episodes and self._rules.all else ():
            counts = episode.unplaced or (episode.regraded and episode.status == FIRING)
            if counts and episode.envelope and (match := self._rules.match(episode.envelope)):
                self._matches[episode] = match

    def apply(self, episodes: Sequence[Episode]) -> None:
        """Mute those of the prepared episodes that are inhibited, perhaps by each other."""
        if not self._rules.all:
            return
        self._index()
        outdated = [e for e in episodes if e.ends_its_alert or (e.regraded and e.status == FIRING)]
        if outdated:
            Inhibitor.objects.filter(identity__in=list(map(_identity, outdated))).delete()
        matches = {e: self._matches.pop(e) for e in episodes if e in self._matches}
        _add(
            row
            for episode, match in matches.items()
            if match.inhibits and episode.envelope
            for row in self._rows(episode.source_id, _identity(episode), episode.envelope, match)
        )
        targets = {
            episode: match
            for episode, match in matches.items()
            if episode.unplaced and not episode.muted_by
            if not self._sources[episode.source_id].built_in
        }
        found = self._find({agreed for match in targets.values() for agreed in match.targets})
        for episode, match in targets.items() if found else ():
            self._mute(episode, match, found)

    def holding(self, keys: Iterable[str]) -> set[str]:
        """Those of the keys of mutes that name a rule under which an alert still inhibits."""
        self._index()
        places = self._rules.places
        ours = {
            key: (places[parts[1]], int(parts[2]), parts[3])
            for key in keys
            if len(parts := key.split(":")) == 4 and parts[1] in places
        }
        found = self._find({agreed for _, _, agreed in ours.values()})
        return {
            key
            for key, (place, both, agreed) in ours.items()
            if agreed in found and found[agreed].rules[both] >> place & 1
        }

    def note_suppressed(self, source: Source, envelopes: Iterable[Envelope]) -> None:
        """All that the source's Alertmanager silences or inhibits. They inhibit here as there."""
        identity, until = f"suppressed:{source.pk}", self._now + _READ_BACK_HOLDS
        Inhibitor.objects.filter(identity=identity).delete()
        _add(
            row | {"until": until.isoformat()}
            for envelope in (envelopes if self._rules.all else ())
            for row in self._rows(source.pk, identity, envelope, self._rules.match(envelope))
        )

    def _mute(self, episode: Episode, match: _Match, found: Mapping[str, _Inhibitors]) -> None:
        """Under the first rule that does."""
        holding = []
        for agreed in match.targets.keys() & found.keys():
            plain, both = found[agreed].rules
            rules = match.targets[agreed] & (plain & ~match.sources | both & match.sources)
            holding += [(next(positions(rules)), agreed)] if rules else []
        if holding:
            place, agreed = min(holding)
            rule, both = self._rules.all[place], match.sources >> place & 1
            episode.muted_by = f"inhibit:{rule.version}:{both}:{agreed}"
            episode.muted_reason = recorded(
                "Inhibited by %(alert)s under the rule %(rule)s.",
                alert=found[agreed].name(rule.source, place, both),
                rule=rule.stored.name,
            )

    def _find(self, wanted: Collection[str]) -> dict[str, _Inhibitors]:
        found: dict[str, _Inhibitors] = defaultdict(_Inhibitors)
        if wanted:
            with connection.cursor() as cursor:
                cursor.execute(_FIND, [as_json(list(wanted)), self._now])
                for agreed, *inhibitor in cursor.fetchall():
                    found[agreed].add(self._rules, *inhibitor)
        return found

    def _rows(
        self, source_id: int, identity: str, envelope: Envelope, match: _Match | None
    ) -> list[JsonObject]:
        source = self._sources[source_id]
        if not match or (source.confined_to and not source.covers(envelope.resource)):
            return []
        # Of the many that share one identity, those that differ in `targets` are all kept.
        return [
            {"key": f"{key}:{digest(also)}" if also else key, "identity": identity}
            | {"alert_name": envelope.name, "targets": also}
            for key, also in match.inhibits
        ]

    def _index(self) -> None:
        """Find the inhibitors among the alerts that fired before a rule was made or changed."""
        rules = self._rules.unindexed
        if self._indexed or not rules:
            return
        self._indexed = True
        stored = Inhibitor.objects.annotate(side=Substr("key", 34, 32))
        stored.filter(side__in={rule.source for rule in rules}, until=None).delete()
        firing = Alert.objects.filter(status=FIRING)
        if all(names := [_alert_name(rule.stored) for rule in rules]):
            firing = firing.filter(name__in=names)
        _add(
            row
            for alert in firing.iterator()
            for sent in [alert.envelope()]
            for row in self._rows(alert.source_id, _identity(alert), sent, self._rules.match(sent))
        )
        indexed = [InhibitRule(pk=rule.stored.pk, indexed_as=rule.version) for rule in rules]
        InhibitRule.objects.bulk_update(indexed, ["indexed_as"], batch_size=200)


def _version() -> object:
    with preparing() as cursor:
        cursor.execute(_VERSION)
        return cursor.fetchone()[0]


def _add(rows: Iterator[JsonObject]) -> None:
    while some := list(islice(rows, 5000)):
        with connection.cursor() as cursor:
            cursor.execute(_ADD, [as_json(some)])


def _alert_name(rule: InhibitRule) -> str:
    """The only one that its source side can match, if it says."""
    matchers = parse_matchers(rule.source_matchers)
    return next((it.value for it in matchers if (it.name, it.operator) == ("alertname", "=")), "")


def _identity(alert: Episode | Alert) -> str:
    return f"{alert.source_id}:{alert.fingerprint}"
