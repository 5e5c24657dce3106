import json
import socket

import pytest
from django.apps import apps
from django.db import connection

from aiops.connectors.models import Connection
from incidents import actions
from incidents.investigation.models import Exchange
from learning.feedback import confirm_cause
from learning.models import CaseResult, Evaluation
from tests.support.investigation import CONFIRMATION, GIVING_UP, IDEAS, OPENING
from tests.support.jobs import run_jobs
from tests.support.models import API_KEY, FakeModel, serving
from tests.support.teaching import evaluate


def everything_else():
    """Every row of every table, but for the run's own record."""
    rows = {}
    with connection.cursor() as cursor:
        for model in set(apps.get_models()) - {Evaluation, CaseResult, Exchange}:
            cursor.execute(f"SELECT each::text FROM {model._meta.db_table} each ORDER BY 1")
            rows[model] = cursor.fetchall()
    return rows


@pytest.mark.xdist_group("investigation")
def test_the_agent_is_replayed_with_no_live_system_and_leaves_no_trace(
    slow_shop, model, approver, monkeypatch
):
    model.will(OPENING, CONFIRMATION)
    incident = slow_shop.investigate()
    run_jobs()
    confirm_cause(incident.pk, actor=approver)
    actions.resolve(incident.pk, actor=approver)
    run_jobs()
    before, reached, connect = everything_else(), set(), socket.socket.connect

    def watched(sock, address):
        reached.add(f"http://127.0.0.1:{address[1]}/v1")
        return connect(sock, address)

    monkeypatch.setattr(socket.socket, "connect", watched)
    model.will(
        {"hypotheses": IDEAS, "question": "Was there a deploy?"},
        OPENING | {"hypotheses": []},
        CONFIRMATION,
    )
    status, outcome = evaluate()

    (result,) = outcome["results"]
    assert (status, result["cause"], result["tier"], result["rounds"]) == (0, "right", 3, 3)
    assert Connection.objects.count() == 2
    assert reached == {model.url}
    assert everything_else() == before
    assert Exchange.objects.filter(incident=None).count() == result["model_calls"] == 3

    other = FakeModel()
    other.will({"hypotheses": IDEAS}, GIVING_UP)

    def answer(request):
        assert API_KEY not in str(request.headers)
        return other.answer(json.loads(request.rfile.read(int(request.headers["Content-Length"]))))

    with serving(answer) as url:
        status, trial = evaluate("--model", "small", "--base-url", f"{url}/v1")
    assert (status, trial["kind"], trial["model"], trial["regressed"]) == (
        1,
        "trial",
        "small",
        True,
    )
    assert [request["model"] for request in other.requests] == ["small"] * 2
    without = evaluate("--no-model")[1]
    assert (without["model_calls"], without["baseline"]) == (0, outcome["id"])
    assert everything_else() == before
