"""Triage of a batch of alerts, from whatever way in: episodes, muting, correlation, incidents."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from django.db.models import F

from aiops.core import audit, clock, jobs
from aiops.core.roles import SYSTEM, Actor
from incidents import lifecycle, stages
from incidents.alerts import clues, episodes, heartbeats, progress, regrouping, store
from incidents.alerts.correlation import Newcomer, Outcome
from incidents.alerts.describing import Site, describe, title_of
from incidents.alerts.envelope import Envelope
from incidents.alerts.episodes import FIRING, Arrival, Episode
from incidents.alerts.models import Clue, IncidentTriage, Source
from incidents.alerts.models.alerts import FLAPPING_AFTER
from incidents.alerts.muting import Muting
from incidents.alerts.placing import place
from incidents.alerts.subjects import symptom
from incidents.models import Incident
from incidents.notify.known_issues import note_recurrence
from incidents.states import Severity

# The context of an incident this large is brought up to date at intervals, not for each batch.
STORM_ALERTS = 500
STORM_SECONDS = 5

# (source's id, when they came, envelopes)
Received = tuple[int, datetime, Sequence[Envelope]]


class Batch:
    """Make it in a transaction. It holds the triage lock until that ends."""

    def __init__(self, actor: Actor = SYSTEM) -> None:
        store.lock_triage()
        self.actor, self.now, self.site = actor, clock.now(), Site()
        self.sources = Source.with_built_in.in_bulk()
        self.muting = Muting(self.site.settings, self.sources, self.now)

    def take_in(self, received: Iterable[Received]) -> list[Episode]:
        """The one way in for webhooks, reports and inspections. Returns what changed."""
        arrivals: list[Arrival] = []
        for source_id, at, envelopes in received:
            source = self.sources[source_id]
            expires_at = at + source.expire_after
            for envelope in envelopes:
                if not source.built_in and self.muting.is_heartbeat(envelope):
                    arrivals += heartbeats.beat(source, envelope, at)
                else:
                    arrivals.append(
                        Arrival(source_id, envelope, at, envelope.lease_until or expires_at)
                    )
        changed = episodes.fold(store.load(arrivals), arrivals, self.site.settings.flap_window)
        self.commit(changed)
        return changed

    def commit(self, changed: Sequence[Episode]) -> None:
        """Store the episodes, find incidents for the unplaced ones, and tell those incidents."""
        if not changed:
            return
        self.muting.apply(changed)
        newcomers = self._newcomers(changed)
        holding = {episode.incident_id for episode in changed if episode.incident_id}
        outcome, incidents = place(newcomers, holding, self.site)

        new_ids = self._open(outcome, newcomers, incidents)
        survivors = {gone: new_ids.get(pk, pk) for gone, (pk, _) in outcome.merged.items()}
        for episode, alert in newcomers.items():
            if alert.incident_id and alert.incident_id != episode.incident_id:
                episode.incident_id = new_ids.get(alert.incident_id, alert.incident_id)
                episode.group_reason = alert.reason
        differences = store.save(changed)
        clues.write(outcome.clues, new_ids)
        self._forget_failures(changed)

        worsened = {e.incident_id for e in changed if e.worsened and e.incident_id}
        with_news = worsened | {new_ids.get(pk, pk) for pk in outcome.with_news}
        for pk in sorted(differences.alerts.keys() | worsened):
            IncidentTriage.objects.filter(pk=pk).update(
                alert_count=F("alert_count") + differences.alerts[pk],
                firing_count=F("firing_count") + differences.firing[pk],
                alerts_changed_at=self.now,
                stale=True,
                has_news=True if pk in with_news else F("has_news"),
            )
        self._audit(changed, differences, set(newcomers))
        for pk in sorted(outcome.relapsed):
            incidents[pk] = progress.relapse(
                incidents[pk], "It was resolved, and an alert is firing."
            )
        flapping = {episode.incident_id for episode in newcomers if episode.flaps >= FLAPPING_AFTER}
        IncidentTriage.objects.filter(pk__in=flapping - {None}).update(flapping=True)
        for gone, (_, reason) in outcome.merged.items():
            if gone > 0:
                regrouping.absorb(incidents[survivors[gone]], incidents[gone], reason)

        # Pages and investigations start on these at once, so they cannot wait for a job.
        urgent = {*new_ids.values(), *outcome.relapsed, *survivors.values()} - survivors.keys()
        for pk in sorted(urgent):
            describe(incidents[pk], self.site)
            if pk in new_ids.values() and incidents[pk].previous_id:
                note_recurrence(incidents[pk])
        self._ask_to_advance((differences.alerts.keys() | worsened) - survivors.keys())

    def _newcomers(self, changed: Sequence[Episode]) -> dict[Episode, Newcomer]:
        newcomers = {}
        for episode in changed:
            # A resolve may say less than what is stored.
            if (envelope := episode.envelope) is None or (episode.id and episode.status != FIRING):
                continue
            subject, resource = self.site.subjects.read(envelope), envelope.resource
            episode.symptom = symptom(envelope, subject, episode.severity)
            if episode.unplaced:
                newcomers[episode] = Newcomer(
                    at=episode.last_seen_at if episode.id is None else self.now,
                    source_id=episode.source_id,
                    environment=self.sources[episode.source_id].environment,
                    name=envelope.name,
                    subject=subject,
                    cluster=resource.cluster,
                    namespace=resource.namespace,
                    group=envelope.group,
                    on_node=bool(resource.node),
                    of_pod=bool(subject.service) and "pod" in envelope.labels,
                    minor=episode.severity == Severity.INFO,
                    muted=bool(episode.muted_by),
                    earlier_incident_id=episode.incident_id or episode.earlier_incident_id,
                )
        return newcomers

    def _open(
        self, outcome: Outcome, newcomers: dict[Episode, Newcomer], incidents: dict[int, Incident]
    ) -> dict[int, int]:
        """Open the incidents that correlation asked for, and return their real ids."""
        new_ids: dict[int, int] = {}
        for episode, alert in newcomers.items():
            if alert.incident_id not in outcome.opened or alert.incident_id in new_ids:
                continue
            source = self.sources[alert.source_id]
            origin = source.kind if source.built_in else Incident.Origin.ALERT
            incident = lifecycle.open_incident(
                alert.name if source.built_in else title_of(alert.name, alert.subject),
                actor=self.actor,
                reason=f"Opened by {alert.name}, from {source}",
                origin=origin,
                description=episode.annotations.get("description", ""),
                previous_id=outcome.opened[alert.incident_id],
            )
            IncidentTriage.objects.create(
                incident=incident, opened_at=self.now, alerts_changed_at=self.now
            )
            incidents[incident.pk], new_ids[alert.incident_id] = incident, incident.pk
        return new_ids

    def _forget_failures(self, changed: Sequence[Episode]) -> None:
        """A machine that is back gathers no more alerts."""
        keys = [
            f"failed:{self.sources[episode.source_id].environment}:{subject.machine}"
            for episode in changed
            if episode.status != FIRING and episode.envelope
            if (subject := self.site.subjects.read(episode.envelope)).machine_down
        ]
        Clue.objects.filter(key__in=keys).delete()

    def _audit(
        self, changed: Sequence[Episode], differences: store.Differences, placed: set[Episode]
    ) -> None:
        """One entry for each incident, however many alerts it took."""
        events: dict[int, dict[str, Counter[str]]] = {}
        for episode in changed:
            if not episode.incident_id:
                continue
            if episode.worsened:
                verb = f"became {episode.severity}"
            elif episode.incident_id not in differences.alerts:
                continue
            elif episode.status != FIRING:
                verb = str(episode.status)
            elif episode in placed:
                verb = "firing"
            else:
                continue
            name = episode.envelope.name if episode.envelope else ""
            by_verb = events.setdefault(episode.incident_id, {})
            by_verb.setdefault(verb, Counter())[name or "an alert"] += 1
        for pk, by_verb in events.items():
            summary = " ".join(_sentence(verb, names) for verb, names in by_verb.items())
            audit.record(
                audit.Kind.INTAKE,
                "alerts_changed",
                self.actor,
                summary,
                incident_id=pk,
                at=self.now,
            )

    def _ask_to_advance(self, incident_ids: set[int]) -> None:
        # Jobs that come due at the same moment are run as one.
        wait = STORM_SECONDS - self.now.second % STORM_SECONDS
        later = self.now.replace(microsecond=0) + timedelta(seconds=wait)
        sizes = IncidentTriage.objects.filter(pk__in=incident_ids).values_list("pk", "alert_count")
        jobs.enqueue_all(
            stages.TRIAGE.job(pk, later if size > STORM_ALERTS else self.now) for pk, size in sizes
        )


def _sentence(verb: str, names: Counter[str]) -> str:
    shown = [name if count == 1 else f"{name} ({count})" for name, count in names.most_common(3)]
    more = f" and {len(names) - len(shown)} more" if len(names) > len(shown) else ""
    return f"{verb.capitalize()}: {', '.join(shown)}{more}."
