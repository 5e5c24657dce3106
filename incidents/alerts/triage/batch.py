"""Triage of a batch of alerts, from whatever way in: episodes, muting, correlation, incidents."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from aiops.core import clock, rows
from aiops.core.bulk import Changes
from aiops.core.configuration import configuration_read
from aiops.core.language import recorded
from aiops.core.roles import SYSTEM, Actor
from aiops.jobs import queue
from incidents import lifecycle, stages
from incidents.alerts.envelope import Envelope
from incidents.alerts.models import Alert, CorrelationKey, IncidentTriage, Source
from incidents.alerts.senders.labels import digest
from incidents.alerts.subjects import coverage, symptom
from incidents.alerts.triage import (
    correlation_keys,
    echoes,
    episodes,
    heartbeats,
    incident_updates,
    keywords,
    moves,
    progress,
    regrouping,
    store,
)
from incidents.alerts.triage.copies import Received, join_read_copies
from incidents.alerts.triage.correlation import Newcomer, Outcome, keys_to_look_up
from incidents.alerts.triage.describing import Site, describe_all, title_of
from incidents.alerts.triage.episodes import FIRING, LARGEST_SKEW, Arrival, Episode
from incidents.alerts.triage.identities import assign_environments
from incidents.alerts.triage.muting import Muting
from incidents.alerts.triage.placing import place
from incidents.alerts.triage.rule_subjects import assign_rule_subjects
from incidents.models import Incident
from incidents.notify.known_issues import note_recurrence
from incidents.states import Severity


@configuration_read
def _load_sources() -> dict[int, Source]:
    return {source.pk: source for source in rows.select(Source, "")}


class Batch:
    """Make it in a transaction. It holds the triage lock until that ends."""

    def __init__(self, actor: Actor = SYSTEM, *, locked: bool = False) -> None:
        if not locked:
            store.lock_triage()
        self.actor, self.now, self.site = actor, clock.now(), Site()
        self.sources = _load_sources()
        self.muting = Muting(self.site.settings, self.sources, self.now)
        # For a person's report: the open incident of its service, however old that is.
        self.reported_on: int | None = None
        # What `fold` has found out for `commit`.
        self._newcomers: dict[Episode, Newcomer | None] = {}
        self._keys: set[str] = set()
        self._also_read: list[Alert] = []
        self._incidents_read: set[int | None] = set()

    def take_in(self, received: Iterable[Received], *, read: bool = False) -> list[Episode]:
        """The one way in for webhooks, readings, reports and inspections. Returns what changed."""
        received = list(received)
        changed = self.in_order(self.fold(received, read=read), received)
        self.commit(changed)
        return changed

    def fold(self, received: Sequence[Received], *, read: bool = False) -> list[Episode]:
        """The episodes that change. It writes nothing, and reads only these alerts' own state."""
        arrivals: list[Arrival] = []
        sent: dict[int, list[Envelope]] = defaultdict(list)
        for source_id, _, envelopes in received:
            sent[source_id] += envelopes
        for source_id, envelopes in sent.items():
            assign_environments(self.sources[source_id], envelopes)
            assign_rule_subjects(self.sources[source_id], envelopes)
        if not read:
            received, also_read = join_read_copies(received, self.sources)
            self._also_read += also_read
        for source_id, at, envelopes in received:
            source = self.sources[source_id]
            is_sender, repeats = not source.built_in, source.repeats
            expires_at, impossible = at + source.expire_after, at + LARGEST_SKEW
            latest = episodes.LATEST_OF_A_PEER if repeats else episodes.LATEST
            for envelope in envelopes:
                if is_sender and self.muting.is_heartbeat(envelope):
                    arrivals += heartbeats.beat(source, envelope, at)
                    continue
                if envelope.starts_at and envelope.starts_at > impossible:
                    # Or one post from a wrong clock would supersede every real episode to come.
                    envelope.fingerprint = digest(envelope.fingerprint, "from the future")
                # A lease is renewed within a minute, which settles the matter sooner.
                lease = envelope.lease_until
                again = repeats and is_sender and not lease
                arrivals.append(
                    Arrival(source_id, envelope, at, lease or expires_at, latest, again)
                )
        known = store.load(arrivals)
        self._incidents_read |= {it.incident_id for history in known.values() for it in history}
        changed = episodes.fold(known, arrivals, self.site.settings.flap_window)
        self._prepare(changed)
        return changed

    def is_outdated(self) -> bool:
        """Whether a merger has moved alerts, or an inhibit rule has changed, since `fold`."""
        read = Incident.objects.filter(pk__in=[*filter(None, self._incidents_read)])
        return read.exclude(merged_into=None).exists() or self.muting.inhibition.is_outdated()

    @staticmethod
    def in_order(changed: list[Episode], received: Sequence[Received]) -> list[Episode]:
        """As their alerts first came, however they were shared out among calls of `fold`."""
        came = dict.fromkeys(it.fingerprint for _, _, envelopes in received for it in envelopes)
        places = {fingerprint: place for place, fingerprint in enumerate(came)}
        return sorted(changed, key=lambda it: (places.get(it.fingerprint, -1), it.source_id))

    def commit(self, changed: Sequence[Episode]) -> None:
        """Store the episodes, find incidents for the unplaced ones, and tell those incidents."""
        self._let_page()
        if not changed:
            return
        self._prepare([episode for episode in changed if episode not in self._newcomers])
        self.muting.inhibition.apply(changed)
        newcomers = {it: alert for it in changed if (alert := self._newcomers.pop(it))}
        for episode, alert in newcomers.items():
            alert.muted = bool(episode.muted_by)
        holding = {episode.incident_id for episode in changed if episode.incident_id}
        outcome, incidents = place(newcomers, self._keys, holding, self.site)

        new_ids = self._open(outcome, newcomers, incidents)
        self._assign(newcomers, new_ids, outcome)
        differences = store.save(changed)
        correlation_keys.write(outcome.seen_keys, new_ids)
        self._forget_failures(changed)

        events = incident_updates.noteworthy(changed, differences)
        incident_updates.record(events, self.actor, self.now)
        for pk in sorted(outcome.relapsed):
            incidents[pk] = progress.relapse(
                incidents[pk], recorded("It was resolved, and an alert fires.")
            )
        echoing = set() if outcome.merged or outcome.relapsed else echoes.find(events, incidents)
        counted = incident_updates.count(events, differences, outcome.with_news, echoing, self.now)
        # A merger of two that were yet to be opened has left nothing to move.
        merged = {gone: merger for gone, merger in outcome.merged.items() if gone > 0}
        for gone, (survivor, reason) in merged.items():
            regrouping.absorb(incidents[survivor], incidents[gone], reason)

        # Pages and investigations start on these at once, so they cannot wait for a job.
        urgent = incident_updates.got_worse(events, incidents) | outcome.relapsed
        urgent |= {*new_ids.values(), *(survivor for survivor, _ in merged.values())}
        describe_all([incidents[pk] for pk in sorted(urgent - merged.keys())], self.site)
        for pk in new_ids.values():
            if incidents[pk].previous_id:
                note_recurrence(incidents[pk])
        # Opening one has asked for that already.
        done = {*merged, *new_ids.values()}
        left = [it for it in counted if it.incident_id not in done]
        interval = self.site.settings.group_interval
        incident_updates.ask_to_advance(left, incidents, echoing, interval, self.now)

    def _assign(
        self, newcomers: dict[Episode, Newcomer], new_ids: dict[int, int], outcome: Outcome
    ) -> None:
        """One that fires again long after its incident ended is taken out of that incident."""
        joined: dict[int, list[Envelope]] = defaultdict(list)
        moved: dict[tuple[int, int], list[str]] = defaultdict(list)
        for episode, alert in newcomers.items():
            if alert.incident_id and alert.incident_id != episode.incident_id and episode.envelope:
                before = episode.incident_id
                after = new_ids.get(alert.incident_id, alert.incident_id)
                episode.incident_id, episode.group_reason = after, alert.reason
                joined[after].append(episode.envelope)
                if before and before not in outcome.merged:
                    moved[before, after].append(alert.name)
        keywords.add({pk: keywords.of_alerts(alerts) for pk, alerts in joined.items()})
        for (giver, taker), names in moved.items():
            moves.record(giver, taker, names, self.actor)

    def _let_page(self) -> None:
        """Alertmanager sends nothing that it silences, and nothing that it routes to nobody."""
        pushed, self._also_read = self._also_read, []
        heard = [it for it in pushed if it.quiet not in ("", Alert.Quiet.ALREADY_FIRING)]
        if heard:
            Alert.objects.filter(pk__in=[it.pk for it in heard]).update(quiet="")
            incidents = {it.incident_id for it in heard if it.incident_id}
            queue.enqueue_all(stages.ANNOUNCE.job(pk, self.now) for pk in incidents)

    def _prepare(self, changed: Sequence[Episode]) -> None:
        self.muting.prepare(changed)
        newcomers: dict[Episode, Newcomer | None] = dict.fromkeys(changed)
        for episode in changed:
            # A resolve may say less than what is stored.
            if (envelope := episode.envelope) is None or (episode.id and episode.status != FIRING):
                continue
            subject, resource = self.site.subjects.read(envelope), envelope.resource
            episode.symptom = symptom(envelope, subject, episode.severity)
            if episode.unplaced:
                episode.coverage = coverage(envelope, subject, episode.severity)
                newcomers[episode] = Newcomer(
                    at=episode.last_seen_at if episode.id is None else self.now,
                    source_id=episode.source_id,
                    environment=resource.environment,
                    name=envelope.name,
                    subject=subject,
                    topology=self.site.catalogue.topology(resource.place),
                    cluster=resource.cluster,
                    namespace=resource.namespace,
                    group=envelope.group,
                    on_node=bool(resource.node),
                    of_pod=bool(subject.service) and "pod" in envelope.labels,
                    minor=episode.severity == Severity.INFO,
                    reported_on=self.reported_on,
                    earlier_incident_id=episode.incident_id or episode.earlier_incident_id,
                )
        self._newcomers |= newcomers
        self._keys |= keys_to_look_up(filter(None, newcomers.values()))

    def _open(
        self, outcome: Outcome, newcomers: dict[Episode, Newcomer], incidents: dict[int, Incident]
    ) -> dict[int, int]:
        """Open the incidents that correlation asked for, and return their real ids."""
        new: dict[int, Incident] = {}
        for episode, alert in newcomers.items():
            if alert.incident_id not in outcome.opened or alert.incident_id in new:
                continue
            source = self.sources[alert.source_id]
            new[alert.incident_id] = Incident(
                title=alert.name
                if source.built_in
                else title_of(alert.name, alert.subject, alert.environment),
                status_reason=recorded(
                    "Opened by %(alert)s, from %(source)s", alert=alert.name, source=source
                ),
                origin=source.kind if source.built_in else Incident.Origin.ALERT,
                environment=alert.environment,
                description=episode.annotations.get("description", ""),
                previous_id=outcome.opened[alert.incident_id],
            )
        if not new:
            return {}
        writes, now = Changes(), self.now
        pause = incident_updates.head_start(len(new))
        lifecycle.open_all(list(new.values()), self.actor, writes, triage_after=pause)
        for incident in new.values():
            incidents[incident.pk] = incident
            writes.add(
                IncidentTriage(incident_id=incident.pk, opened_at=now, alerts_changed_at=now)
            )
        writes.save()
        return {provisional: incident.pk for provisional, incident in new.items()}

    def _forget_failures(self, changed: Sequence[Episode]) -> None:
        """A machine that is back gathers no more alerts."""
        keys = [
            f"failed:{episode.envelope.resource.environment}:{subject.machine}"
            for episode in changed
            if episode.ends_its_alert and episode.envelope
            if (subject := self.site.subjects.read(episode.envelope)).machine_down
        ]
        if keys:
            CorrelationKey.objects.filter(key__in=keys).delete()
