import json
import re
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

import pytest

from aiops.connectors.models import Connection
from incidents.catalog.models import Change, Service
from incidents.investigation.models import RankerQuery
from incidents.investigation.suspects import verdict
from incidents.investigation.usage import model_calls
from tests.support.models import Http, serving

pytestmark = pytest.mark.xdist_group("investigation")


def test_with_no_model_the_slow_dependency_escalates_with_a_chart(slow_shop):
    incident = slow_shop.investigate()

    diagnosis, first = incident.diagnoses.get(), incident.suspects.first()
    assert (incident.status, incident.tier, model_calls(incident.pk)) == ("escalated", 3, 0)
    assert (diagnosis.component, diagnosis.confirmed) == ("payments", False)
    assert re.match(r"payments stands out: latency rose from 1[\d.]+ ms", verdict([first]))
    assert (first.component, first.stands_out, first.evidence.shape) == ("payments", True, "chart")
    line = first.evidence.data["series"][0]
    assert line["label"] == "payments latency"
    assert line["points"][5][1] < 0.02 < 0.7 < line["points"][-1][1]
    assert "http_request_duration_seconds_sum" in first.evidence.query


def test_a_site_replaces_a_default_query_and_adds_its_own(slow_shop):
    RankerQuery.objects.create(name="latency", metric="latency", query="no_such_metric")
    RankerQuery.objects.create(
        name="backlog",
        metric="queue_depth",
        query='max_over_time(jobs_waiting{team_app="catalog"}[${window}])',
        service=Service.objects.get(name="catalog"),
    )
    RankerQuery.objects.create(name="typo", metric="errors", query="sum(")

    incident = slow_shop.investigate()

    assert str(incident.suspects.first()) == "catalog: queue_depth rose from 3 to 900"
    assert "parse error" in " ".join(incident.diagnoses.get().reasons)


def test_without_metrics_it_says_so_and_goes_by_changes_and_alerts(slow_shop):
    Connection.objects.filter(kind="prometheus").delete()
    at = slow_shop.alert_began - timedelta(minutes=5)
    Change.objects.create(at=at, service="checkout", summary="v2", key="1")

    incident = slow_shop.investigate()

    diagnosis = incident.diagnoses.get()
    told = verdict(list(incident.suspects.all()))
    assert told == "Not sure: nothing stands out. Suspects: checkout, web."
    assert "No prometheus connection is configured" in " ".join(diagnosis.reasons)


def test_a_burst_of_errors_in_loki_names_a_suspect(slow_shop):
    Connection.objects.filter(kind="prometheus").delete()
    began = int(slow_shop.alert_began.timestamp()) * 10**9

    def loki(request):
        asked = dict(parse_qsl(urlsplit(request.path).query))
        lines = [[str(began + s * 10**9), "INFO served"] for s in range(-600, 100, 10)]
        if "catalog" in asked["query"]:
            lines += [[str(began + s), f"ERROR index {s} is corrupt"] for s in range(30)]
        values = [line for line in lines if int(asked["start"]) <= int(line[0]) < int(asked["end"])]
        data = {"resultType": "streams", "result": [{"stream": {}, "values": values}]}
        return Http(200, json.dumps({"status": "success", "data": data}).encode())

    with serving(loki) as url:
        Connection.objects.create(name="logs", kind="loki", config={"url": url})
        first = slow_shop.investigate().suspects.first()

    assert (first.component, first.stands_out) == ("catalog", True)
    assert 'is corrupt" 30 times, against 0 before' in first.reason
