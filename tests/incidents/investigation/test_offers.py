"""The model is offered nothing that would be refused."""

from datetime import timedelta

import pytest

from aiops.core import clock
from incidents.investigation.briefing import working_probes
from incidents.investigation.investigator import Investigator
from incidents.investigation.models import AgentRun, InvestigationSettings
from tests.support.alerts import fire, make_source
from tests.support.investigation import IDEAS
from tests.support.probing import make_connection


@pytest.mark.parametrize(
    ("kind", "probe"),
    [("jaeger", "traces"), ("tempo", "traces"), ("elasticsearch", "opensearch_logs")],
)
def test_a_stores_probe_is_offered_once_it_is_connected(db, kind, probe):
    assert probe not in working_probes([])

    make_connection("store", kind, {"url": "http://store.invalid"})

    assert probe in working_probes([])


@pytest.mark.parametrize("minutes", [0, 3])
def test_a_question_is_offered_only_if_it_would_be_put(db, model, minutes):
    incident = fire(make_source("prometheus"), alertname="Slow", service="web").incident
    run = AgentRun.objects.create(incident=incident, created_at=clock.now())
    agent = Investigator(run, None, 0.8)
    agent.settings = InvestigationSettings(answer_timeout=timedelta(minutes=minutes))
    model.will({"hypotheses": IDEAS})

    agent.ask({})

    assert ("You may ask" in model.requests[0]["messages"][0]["content"]) == bool(minutes)
