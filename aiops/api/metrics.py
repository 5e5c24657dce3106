"""Prometheus metrics. They are read from the database, so every web process gives the same."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Count, Min
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from rest_framework.request import Request
from rest_framework.views import APIView

from aiops.api.authentication import actor_of
from aiops.api.filters import OPEN_STATES
from aiops.core import clock
from aiops.core.jobs import Queue
from aiops.core.models import Job
from aiops.core.roles import Actor
from incidents.alerts.inbox import inbox_pending
from incidents.models import Incident
from incidents.notify.status import failing_channels


class Metrics(APIView):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """A scraper does not ask for JSON, which only errors are written in."""
        return super().perform_content_negotiation(request, force=True)

    @extend_schema(responses={(200, "text/plain"): str})
    def get(self, request: Request) -> HttpResponse:
        text = generate_latest(_Gauges(actor_of(request)))
        return HttpResponse(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Gauges(Collector):
    def __init__(self, actor: Actor) -> None:
        self.actor = actor

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily(
            "aiops_inbox_pending",
            "Acknowledged deliveries whose alerts are not yet stored and triaged.",
            inbox_pending(),
        )
        yield GaugeMetricFamily(
            "aiops_channels_failing", "Paging channels that fail.", failing_channels().count()
        )

        incidents = Incident.objects.visible_to(self.actor).filter(status__in=OPEN_STATES)
        counts = dict(incidents.values_list("status").annotate(Count("pk")))
        gauge = GaugeMetricFamily("aiops_incidents_open", "Open incidents.", labels=["status"])
        for status in OPEN_STATES:
            gauge.add_metric([status.value], counts.get(status, 0))
        yield gauge

        now = clock.now()
        oldest = dict(
            Job.objects.filter(due_at__lt=now).values_list("queue").annotate(Min("due_at"))
        )
        gauge = GaugeMetricFamily(
            "aiops_job_wait_seconds", "How long the oldest due job has waited.", labels=["queue"]
        )
        for queue in Queue:
            gauge.add_metric([queue.value], (now - oldest.get(queue, now)).total_seconds())
        yield gauge
