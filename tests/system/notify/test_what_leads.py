"""Every kind of channel leads with the cause and the advice, and has the alert's links."""

import json

from incidents import stages
from tests.support.full_cache import CAUSE, DASHBOARD, RUNBOOK
from tests.support.jobs import run_jobs
from tests.support.paged_incidents import PAGING, settle, team
from tests.support.paging import make_channel, make_route


def test_a_card_opens_with_the_cause_and_the_advice(chat, room, full_cache):
    full_cache.alert()

    shown = chat.text()
    assert shown.index("Confirmed: Redis") < shown.index("redis-cli") < shown.index("Status")
    assert shown.count(CAUSE) == 1
    assert not any(score in shown for score in ("confidence", "expected", "0.88", "on a scale"))
    assert "Runbook (wiki.example.com)" in shown
    assert all(url in json.dumps(chat.card) for url in (RUNBOOK, DASHBOARD))


def test_so_do_pages(phones, full_cache):
    pagerduty = {"address": f"{phones.url}/pd", "routing_key": "R0" * 16}
    make_route(
        team(),
        [
            make_channel("mail", "apprise", url=phones.url.replace("http:", "json:") + "/mail"),
            make_channel("pd", "pagerduty", **pagerduty),
            phones.channel("hook"),
        ],
    )
    full_cache.alert(stages.INVESTIGATE, stages.PLAN, dashboard_url="javascript:alert(1)")
    settle()

    mail, event, hook = (phones.taken[name][0].json for name in ("mail", "pd", "hook"))
    _link, cause, advice, *_rest = mail["message"].split("\n\n")
    assert (CAUSE in cause, "redis-cli" in advice, RUNBOOK in mail["message"]) == (True,) * 3
    assert CAUSE in event["payload"]["summary"]
    assert "redis-cli" in event["payload"]["custom_details"]["Advice"]
    assert event["links"] == [{"href": RUNBOOK, "text": "Runbook (wiki.example.com)"}]
    assert list(hook["incident"]["sections"])[:2] == ["Cause", "Advice"]
    assert hook["incident"]["links"] == {"Runbook": RUNBOOK}


def test_a_card_has_the_look_while_the_agent_waits(chat, room, full_cache, monkeypatch):
    # So much is at stake that tier 3 is asked, and it has no conclusion yet.
    monkeypatch.setattr("aiops.workflows.investigation.thresholds.EXTREME_IMPACT", 0)
    monkeypatch.setattr("incidents.investigation.tier3.investigate", lambda *_, **__: None)
    incident = full_cache.alert(*PAGING)
    assert CAUSE not in chat.text()

    run_jobs(stages.INVESTIGATE, *PAGING)

    incident.refresh_from_db()
    assert incident.status == "investigating"
    assert "Likely, not confirmed: Redis" in chat.text()


def test_what_the_look_confirmed_goes_to_a_person_and_not_to_a_model(
    full_cache, model, monkeypatch
):
    monkeypatch.setattr("aiops.workflows.investigation.thresholds.EXTREME_IMPACT", 0)

    incident = full_cache.alert(stages.INVESTIGATE)

    incident.refresh_from_db()
    assert (incident.status, model.requests) == ("escalated", [])
    assert CAUSE in incident.diagnoses.get().summary
