"""Prometheus metrics. They are read from the database, so every web process gives the same."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, F, Min, Q, QuerySet, Sum
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.registry import Collector

from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.roles import Actor
from aiops.jobs.models import Job
from aiops.jobs.queue import Queue
from aiops.queries.filters import OPEN_STATES
from incidents.alerts.ingest import inbox
from incidents.alerts.models import Delivery
from incidents.investigation.models import Exchange, ModelLimits
from incidents.models import Incident
from incidents.notify.coverage import all_flags
from incidents.notify.status import failing_channels
from remediation.models import Pause

# How many incidents are read at most, to count those of the last day.
MOST_RECENT = 5000
_DAY = timedelta(days=1)


class Gauges(Collector):
    """No query reads more than what is open, waiting or recent, however large the history is."""

    def __init__(self, actor: Actor) -> None:
        self.incidents, self.now = Incident.objects.visible_to(actor), clock.now()

    def collect(self) -> Iterator[Gauge]:
        for group in self._inbox, self._incidents, self._jobs, self._models, self._health:
            yield from group()

    def _inbox(self) -> Iterator[Gauge]:
        yield Gauge(
            "aiops_inbox_pending",
            "Acknowledged deliveries whose alerts are not yet stored and triaged.",
            inbox.inbox_pending(),
        )
        yield Gauge(
            "aiops_inbox_lag_seconds",
            "How long the oldest of them has waited.",
            self._since(inbox.oldest_waiting()),
        )
        yield Gauge(
            "aiops_inbox_set_aside",
            "Deliveries that could not be triaged, and wait for a person.",
            Delivery.objects.filter(outcome=Delivery.Outcome.SET_ASIDE).count(),
        )

    def _incidents(self) -> Iterator[Gauge]:
        unresolved = self.incidents.filter(status__in=OPEN_STATES)
        counts = _counts(unresolved, "status", OPEN_STATES)
        yield _by("status", "aiops_incidents_open", "Open incidents.", counts)
        yield Gauge(
            "aiops_incidents_overdue",
            "Incidents that are past their deadline, and have not been escalated.",
            unresolved.filter(deadline_at__lt=self.now).count(),
        )
        newest = self.incidents.order_by("-pk").values_list("tier", "created_at")[:MOST_RECENT]
        tiers = Counter(tier or "none" for tier, at in newest if at > self.now - _DAY)
        yield _by(
            "tier",
            "aiops_incidents_last_day",
            "Incidents opened in the last 24 hours, by the deepest tier that they reached.",
            dict.fromkeys(["none", 1, 2, 3], 0) | tiers,
        )

    def _jobs(self) -> Iterator[Gauge]:
        due = Job.objects.filter(due_at__lt=self.now)
        oldest = dict(due.values_list("queue").annotate(Min("due_at")))
        waits = {queue: self._since(oldest.get(queue)) for queue in Queue}
        yield _by("queue", "aiops_job_wait_seconds", "How long the oldest due job waits.", waits)
        running = Job.objects.filter(due_at__gte=self.now, lease_token__isnull=False)
        for name, meaning, rows in (
            ("aiops_jobs_due", "Jobs that wait for a worker.", due),
            ("aiops_jobs_running", "Jobs that a worker holds.", running),
            (
                "aiops_jobs_failing",
                "Jobs whose last try failed.",
                Job.objects.exclude(last_error=""),
            ),
        ):
            yield _by("queue", name, meaning, _counts(rows, "queue", Queue))

    def _models(self) -> Iterator[Gauge]:
        midnight = self.now.replace(hour=0, minute=0, second=0, microsecond=0)
        today = Exchange.objects.filter(at__gte=midnight).values("model")
        models: QuerySet[Any, Any] = today.annotate(
            calls=Count("pk"),
            errors=Count("pk", filter=~Q(error="")),
            tokens=Sum(F("input_tokens") + F("output_tokens")),
            spent=Sum("cost"),
        )
        for name, column, meaning in (
            ("aiops_model_calls_today", "calls", "Requests to a model"),
            ("aiops_model_errors_today", "errors", "Requests to a model that failed"),
            ("aiops_model_tokens_today", "tokens", "Tokens sent and received"),
            ("aiops_model_cost_today", "spent", "Cost, at the connection's prices,"),
        ):
            values = {row["model"]: row[column] for row in models}
            yield _by("model", name, f"{meaning} since midnight UTC.", values)
        budget = ModelLimits.load().tokens_per_day
        yield Gauge("aiops_model_token_budget", "The most tokens that a day may use.", budget)

    def _health(self) -> Iterator[Gauge]:
        meaning = "Gaps, people who cannot be paged and failing feeds, within two weeks."
        yield Gauge("aiops_oncall_warnings", meaning, len(all_flags(clock.now())))
        for name, meaning, rows in (
            # A typing error on a profile must not raise the alarm.
            (
                "aiops_channels_failing",
                "Shared channels that fail.",
                failing_channels().filter(user=None),
            ),
            (
                "aiops_connections_failing",
                "Connections that failed their last test.",
                Connection.objects.exclude(last_error=""),
            ),
            ("aiops_remediation_paused", "1 while remediation is paused.", Pause.objects.all()[:1]),
        ):
            yield Gauge(name, meaning, rows.count())

    def _since(self, moment: datetime | None) -> float:
        return max((self.now - moment).total_seconds(), 0) if moment else 0


def _counts(rows: QuerySet[Any], field: str, always: Iterable[str]) -> dict[str, int]:
    return dict.fromkeys(always, 0) | dict(rows.values_list(field).annotate(Count("pk")))


def _by(label: str, name: str, meaning: str, values: Mapping[Any, Any]) -> Gauge:
    gauge = Gauge(name, meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([str(key)], float(value))
    return gauge
