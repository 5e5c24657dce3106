"""The chart of what an incident's alert watches, against a real Prometheus."""

import json
from datetime import timedelta

import pytest

from aiops.connectors.models import Connection
from aiops.core import clock
from incidents.evidence.models import Evidence
from tests.support.alerts import fire
from tests.support.prometheus import running_prometheus

pytestmark = pytest.mark.django_db


def test_it_is_read_live_and_falls_back_to_what_was_recorded(console, source, tmp_path):
    incident = fire(source, alertname="Late", service="clock").incident
    url = f"{incident.get_absolute_url()}alert-chart/"
    assert console.get(url).status_code == 204

    with running_prometheus(tmp_path, rules=[{"alert": "Late", "expr": "vector(7) > 5"}]) as server:
        Connection.objects.create(name="metrics", kind="prometheus", config={"url": server})
        live = console.get(url)

    chart = json.loads(live.context["chart"])
    assert (chart["series"][0]["points"][-1][1], chart["threshold"]["value"]) == (7, 5)
    assert [mark["at"] for mark in chart["marks"]] == [incident.created_at.timestamp()]
    assert "Live" in live.text
    assert not incident.evidence.exists()

    Connection.objects.all().delete()
    Evidence.objects.create(
        incident=incident,
        at=clock.now() - timedelta(minutes=1),
        probe="alert_rule",
        shape="chart",
        data={"series": chart["series"]},
    )
    recorded = console.get(url).text
    assert "Recorded" in recorded and "Live" not in recorded
