"""Runs the product's look, with no database."""

from collections.abc import Sequence
from typing import Any
from unittest.mock import patch

from aiops.connectors.models import Connection
from aiops.connectors.prometheus import Prometheus
from aiops.integrations.hosts import state
from bench.machine.alerting import Alert
from bench.machine.guest import Guest
from incidents.alerts.senders.labels import LabelMapping
from incidents.catalog.models import Target
from incidents.catalog.resource import Resource
from incidents.investigation.look import run
from incidents.investigation.look.explanation import explain
from incidents.investigation.look.question import Alarm, Question, Source
from incidents.investigation.look.telling import tell


def at_alerts(url: str, alerts: Sequence[Alert], now: float) -> dict[str, Any]:
    """From Prometheus alone."""
    resource_of = LabelMapping().resource
    alarms = [Alarm(it["alertname"], resource_of(it), since, it) for since, it in alerts]
    prometheus = Prometheus(Connection(name="p", kind="prometheus", config={"url": url}))
    return _said(Question(now, alarms, resource_of, prometheus))


def at_unit(guest: Guest, unit: str, since: float, now: float) -> dict[str, Any]:
    """From the process target alone, on a report that says nothing of the cause."""
    config = {"manager": "systemd", "name": unit}
    target = Target(name="cart", kind="process", config=config, connection=Connection(name="guest"))
    with patch.object(state, "inspect", guest.inspect):
        read = state.read_process(target)
    cart = Resource(service="cart")
    source = Source("cart", "process", cart, lambda: read)
    alarms = [Alarm("SlowRequests", cart, since)]
    said = _said(Question(now, alarms, LabelMapping().resource, sources=[source]))
    return said | {"figures": {it.figure: it.value for it in read.figures}}


def _said(question: Question) -> dict[str, Any]:
    sight = run.look(question)
    found = explain(sight)
    return {
        "failure_mode": found.cause.failure_mode if found.cause else "",
        "confirmed": found.confirmed,
        "summary": tell(sight, found).summary,
        "findings": [it.failure_mode for it in sight.findings],
    }
