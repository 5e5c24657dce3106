"""One look, from the question to all that it saw."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from aiops.connectors.errors import ConnectorError, TooSlowError
from aiops.connectors.guard import current_guard
from aiops.connectors.prometheus import Prometheus, Sample
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from incidents.catalog.environments import environment_label
from incidents.catalog.resource import Resource
from incidents.evidence.probes.base import Signal
from incidents.investigation.look import (
    callers,
    changes,
    counters,
    differences,
    examinations,
    inventory,
    joining,
    metrics,
    moves,
    overview,
    releases,
)
from incidents.investigation.look.conditions import Clock
from incidents.investigation.look.counters import Counted
from incidents.investigation.look.findings import Finding, gather, holds_now, measure, modes_tried
from incidents.investigation.look.inventory import MOST_REPLICAS, MOST_SERVICES, Inventory
from incidents.investigation.look.logs import LogReader
from incidents.investigation.look.question import Alarm, Question, Source, State
from incidents.investigation.look.readings import Reading, Readings
from incidents.investigation.look.replicas import Part, Refusal, Replica, Row
from incidents.investigation.look.sight import Complaint, Sight
from incidents.investigation.look.signs import Harm, Tier

logger = logging.getLogger(__name__)

# What our own time-out is to the signs, whatever language the site speaks.
_TIMED_OUT = "timed out"
# Of the alerts and the services whose other metrics are read.
_MOST_TOLD = 3
_SERVES_WELL = "error_share < 0.03 and not latency > 3 * usual(latency) + 0.1"
# These say most of which replica they are, so they choose first.
_KINDS_IN_ORDER = ["process", "database", "folder"]


def look(question: Question) -> Sight:
    with Readings(question.fresh_after) as readings:
        return _Look(question, readings).sight()


def _not_read(name: str, why: str) -> str:
    return recorded("%(name)s could not be read: %(why)s", name=name, why=why)


class _Look:
    def __init__(self, question: Question, readings: Readings) -> None:
        self.question, self.readings = question, readings
        self.inventory, self.replicas = Inventory(), list[Replica]()
        self.states: dict[Source, Reading[State]] = {}
        # (component, what could not be read and the step that would let it)
        self.unread: list[tuple[str, str]] = []
        self.rising: list[Sample] = []

    def sight(self) -> Sight:
        question = self.question
        examined = {
            name: self.readings.query(examine, question)
            for name, examine in question.examiners.items()
        }
        # The targets of the catalogue need not wait for Prometheus.
        names, near = inventory.services_to_read(question, self.inventory)
        self._start_states(names[: min(near, MOST_SERVICES)])
        prometheus = self._take_inventory()
        names, near = inventory.services_to_read(question, self.inventory)
        chosen = names[:MOST_SERVICES]
        # Where the catalogue says what the alerting service calls, the rest is not disturbed.
        declared = {caller for caller, _ in question.calls - question.partial_calls} & {
            str(it.resource) for it in question.alarms
        }
        self._start_states(chosen[:near] if declared or question.narrow else chosen)
        # But a service with no job of its name may be one of a shared job's targets.
        if scraped := {name for it in self.inventory.replicas for name in (it.name, it.host)}:
            self._start_states([name for name in chosen if name not in scraped])
        self.replicas = inventory.replicas_of(chosen, question, self.inventory)
        clock = self._read_metrics(prometheus)
        self._join_states(clock)
        self._ask_callers(clock)
        changes.note_deploys(question.deploys, self.replicas, clock)
        releases.note_contents(self.replicas, clock)

        self._note_rules()
        logs = LogReader(self.replicas, question, clock)
        hits = [*measure(self.replicas, question.alarms, clock), *logs.hits()]
        callers.note_clients(hits, self.replicas)
        found = gather(callers.reassigned(hits, self.replicas, question))
        for replica, why in logs.unread:
            self._could_not_read(replica.name, why)
        self.unread += overview.blind_spots(self.replicas, set(names[:near]), found)
        renamed = {alias: it.name for it in self.replicas for alias in it.aliases}
        renamed |= {it.name: it.name for it in self.replicas}

        def as_read(calls: frozenset[tuple[str, str]]) -> frozenset[tuple[str, str]]:
            return frozenset(
                (renamed.get(a, a), renamed.get(b, b)) for a, b in calls if a in chosen
            )

        sight = Sight(
            now=question.now,
            onset=clock.onset,
            lead=clock.lead,
            complaints=[self._complaint(alarm) for alarm in question.alarms],
            findings=found,
            calls=as_read(question.calls - question.partial_calls),
            seen_calls=as_read(question.partial_calls) | logs.calls,
            serving=frozenset(
                it.name for it in self.replicas if holds_now("requests > 0", Part(it, clock))
            )
            - {it.component for it in found if it.harm == Harm.SYMPTOM},
            tried=modes_tried(self.replicas, clock),
            healthy=dict(overview.healthy(self.replicas, found, clock)),
            unread=list(dict.fromkeys(self.unread)),
            left_out=names[MOST_SERVICES:][:MOST_SERVICES],
            counted=[
                *counters.counted(self.rising, self.replicas),
                *(self._moved(prometheus, found, clock) if prometheus else ()),
            ],
        )
        for name, reading in examined.items():
            try:
                sight = examinations.joined(sight, reading.result(), question.alarms)
            except ConnectorError as error:
                sight = replace(sight, unread=[*sight.unread, ("", _not_read(name, str(error)))])
        return sight

    def _note_rules(self) -> None:
        for alarm in self.question.alarms:
            read = metrics.metrics_in(self.inventory.rules.get(alarm.name, ""))
            for replica in joining.alerting(alarm, self.replicas) if read else []:
                replica.alerted_on |= read

    def _moved(self, source: Prometheus, found: list[Finding], clock: Clock) -> Iterator[Counted]:
        """In what alerts or has changed, and only what no finding tells of."""
        told = {metric for it in found for metric in it.metrics}
        recent = [it for it in found if not clock.is_old(it.since)]
        changed = {key for it in recent if it.harm == Harm.CHANGE for key in it.replicas}
        pending, alerting = [], list[Replica]()
        for alarm in self.question.alarms[:_MOST_TOLD]:
            theirs = [it for it in joining.alerting(alarm, self.replicas) if it.job]
            if theirs and (rule := self.inventory.rules.get(alarm.name)):
                asked = source, alarm, rule, theirs, clock, told
                pending.append(self.readings.query(moves.read_watched, *asked))
            alerting += theirs
        # All of a replica's series are a large reading, which a clear fault does not need.
        if alerting and not any(it.harm == Harm.BREAKS and it.confirms != "never" for it in recent):
            near = [*alerting, *(it for it in self.replicas if it.job and it.key in changed)]
            one_each: dict[str, Replica] = {}
            for replica in (it for it in near if it.tier != Tier.PROBER):
                one_each.setdefault(replica.name, replica)
            pending += [
                self.readings.query(moves.read_leaps, source, replica, clock, told)
                for replica in list(one_each.values())[:_MOST_TOLD]
            ]
        seen: set[tuple[str, str]] = set()
        for reading in pending:
            # The figures were read from the same server, so its trouble has been told.
            with suppress(ConnectorError):
                fresh = [it for it in reading.result() if (it.component, it.metric) not in seen]
                seen |= {(it.component, it.metric) for it in fresh}
                yield from fresh

    def _start_states(self, names: Sequence[str]) -> None:
        by_name = defaultdict(list)
        for source in self.question.sources:
            by_name[str(source.resource)].append(source)
        for name in names:
            for source in (*by_name[name][: 2 * MOST_REPLICAS], *self.question.log_stores(name)):
                if not any((it.kind, it.name) == (source.kind, source.name) for it in self.states):
                    self.states[source] = self.readings.state(source)

    def _take_inventory(self) -> Prometheus | None:
        if not (source := self.question.prometheus):
            self.unread.append(("", recorded("No metrics were read. Add a Prometheus connection.")))
            return None
        try:
            labels = self.question.within
            source = self.readings.query(
                source.within, labels, (), environment_label(labels)
            ).result()
            self.inventory = inventory.take_inventory(source, self.question, self.readings)
        except ConnectorError as error:
            self._no_metrics(str(error))
            return None
        return source

    def _no_metrics(self, why: str) -> None:
        self.unread.append(("", recorded("Metrics could not be read: %(why)s", why=why)))

    def _read_metrics(self, source: Prometheus | None) -> Clock:
        question, known, scraped = self.question, self.inventory, self.replicas
        onset = min([question.now, *(alarm.since for alarm in question.alarms)])
        if source is None:
            return inventory.clock_for(question, known, onset)
        jobs = sorted({it.job for it in scraped if it in known.down})
        errors = {job: self.readings.query(source.scrape_errors, job) for job in jobs[:10]}
        try:
            pace = self.readings.query(inventory.learn_pace, source, question, known, scraped)
            if question.alarms:
                onset = self.readings.query(
                    inventory.pending_since, source, question, known
                ).result()
            pace.result()
        except ConnectorError as error:
            self._no_metrics(str(error))
        clock = inventory.clock_for(question, known, onset)
        rising = scraped and self.readings.query(
            counters.read_counters, source, known.metric_names, scraped, clock
        )
        for read in (metrics.read_figures, changes.read_changes):
            for problem in list(read(source, scraped, known, clock, self.readings))[:1]:
                self._no_metrics(problem)
        try:
            self.rising = rising.result() if rising else []
        except ConnectorError as error:
            self._no_metrics(str(error))
        clock = inventory.within_history(clock, scraped)
        for replica in scraped:
            self._note_scrape(replica, errors.get(replica.job), clock)
        return clock

    def _note_scrape(
        self, replica: Replica, errors: Reading[dict[str, str]] | None, clock: Clock
    ) -> None:
        for labels, row in replica.figures.get("exporter_error", {}).items():
            if row.values[-1] > 0:
                replica.refusals += [Refusal(Signal.METRIC, text) for _, text in labels]
        if pace := self.inventory.paces.get(replica.job):
            for name, seconds in zip(("earlier_interval", "scrape_interval"), pace, strict=True):
                replica.set_now(name, seconds, {}, clock, Signal.METRIC)
        here = [it for it in self.replicas if it.host == replica.host and it.tier != Tier.PROBER]
        if replica.tier == Tier.MACHINE and len(here) > 1:
            answering = sum(it not in self.inventory.down for it in here)
            replica.set_now("targets_answering", answering, {}, clock, Signal.METRIC)
        try:
            error = errors.result().get(replica.instance, "") if errors else ""
        except ConnectorError:
            # Only a server that scrapes has this route.
            return
        if error:
            replica.words["scrape_error"] = error.rpartition('": ')[2]
            timed_out = "deadline exceeded" in error or "timeout" in error
            # Only the last error is kept. It stands for the earlier ones, which tell since when.
            for name, value in (
                ("scrape_hangs", timed_out),
                ("scrape_refused", "refused" in error),
            ):
                replica.figures[name][frozenset()] = Row(
                    np.full(len(clock.times), float(value)), {Signal.METRIC}
                )

    def _join_states(self, clock: Clock) -> None:
        joining.note_addresses(self.replicas)
        read = [(source, *self._state_of(source)) for source in self.states]
        order = {kind: place for place, kind in enumerate(_KINDS_IN_ORDER)}
        read.sort(
            key=lambda it: (
                order.get(it[0].kind, len(order)),
                not joining.is_unmistakable(it[0], it[1], self.replicas),
                not it[1].ports,
                it[0].name,
            )
        )
        names = Counter(state.machine for _, state, _ in read if state.machine)
        with_settings = [source.name for source, state, _ in read if state.settings]
        copies = self.question.copies_of(with_settings) if with_settings else {}
        for source, state, refusal in read:
            if names[state.machine] > 1:
                # What another of its names already has is not said again of this one.
                told = {
                    (name, labels)
                    for it in self.replicas
                    for name in it.figures
                    for labels in it.figures[name]
                }
                news = [
                    it
                    for it in state.figures
                    if (it.figure, frozenset(it.labels.items())) not in told
                ]
                state = replace(state, figures=news)
            if source.kind == "logs" and not (state.logs or state.problems):
                continue
            replica = joining.attach(source, state, self.replicas, clock)
            differences.note_changes(replica, state.settings, copies.get(source.name, []), clock)
            if refusal:
                replica.refusals.append(Refusal(Signal.STATE, refusal, source.name))
                if "refused" in refusal.casefold() and "connect" in refusal.casefold():
                    replica.set_now("refuses_us", 1, {}, clock, Signal.STATE, source.name)
            elif source.address and not any(it.figure == "answers" for it in state.figures):
                replica.set_now("answers", 1, {}, clock, Signal.STATE, source.name)
            if state.error_page:
                replica.refusals.append(Refusal(Signal.STATE, state.error_page))
            for problem in state.problems:
                self._could_not_read(replica.name, problem)
        joining.name_probed(self.replicas, self.question, clock)
        known = {name for it in self.replicas for name in (it.name, *it.aliases)}
        unseen = {it.service for it in self.question.deploys} - known
        self.replicas += [Replica(self._beside(name)) for name in sorted(unseen)]
        joining.form_families(self.replicas)
        differences.name_new_addresses(self.replicas, self.question)

    def _ask_callers(self, clock: Clock) -> None:
        """While every service serves as well as ever, a silent exporter is alone in its trouble."""
        services = [Part(it, clock) for it in self.replicas if it.tier == Tier.SERVICE]
        serving = [it for it in services if holds_now("requests > 0", it)]
        if serving and all(holds_now(_SERVES_WELL, it) for it in serving):
            for replica in (it for it in self.replicas if it.exported):
                replica.set_now("callers_well", 1, {}, clock, Signal.METRIC)

    def _beside(self, service: str) -> Resource:
        alarms = self.question.alarms
        return (alarms[0].resource if alarms else Resource()).beside(service)

    def _state_of(self, source: Source) -> tuple[State, str]:
        """With the error, where that is what its clients would get too."""
        try:
            return self.states[source].result(), ""
        except (ConnectorError, RefusedError) as error:
            why = str(error)
            if source.address:
                return State(), f"{why} ({_TIMED_OUT})" if isinstance(error, TooSlowError) else why
        except Exception as error:  # noqa: BLE001 - one broken reader must cost only its own signs
            why = current_guard().scrub(repr(error))
            logger.error("Reading %s failed: %s", source.name, why)
        return State(
            problems=[why if source.name == str(source.resource) else f"{source.name}: {why}"]
        ), ""

    def _could_not_read(self, name: str, why: str) -> None:
        self.unread.append((name, _not_read(name, why)))

    def _complaint(self, alarm: Alarm) -> Complaint:
        about = joining.alerting(alarm, self.replicas)
        resource = replace(about[0].resource, instance="") if about else alarm.resource
        return Complaint(
            alarm.name,
            resource,
            dict(alarm.labels),
            frozenset(it.key for it in about),
            frozenset(host for it in about for host in it.hosts),
            about[0].tier if about else Tier.PROBER if not str(resource) else Tier.SERVICE,
            self.inventory.rules.get(alarm.name, ""),
        )
