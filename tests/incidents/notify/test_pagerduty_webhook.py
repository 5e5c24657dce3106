"""Against a server that follows PagerDuty's Events API and sends its v3 webhooks."""

import hmac
import json
from uuid import uuid4

import pytest
from django.test import Client

from aiops.core import clock
from aiops.core.roles import SYSTEM
from incidents import actions
from tests.support.paged_incidents import PAGING, TRIAGED, change, move, open_incident, settle
from tests.support.paging import make_channel, make_route
from tests.support.webserver import web_server

SECRET = "the-subscription-secret"
PERSON = {"id": "PLH1HKV", "summary": "Ada Byron", "type": "user_reference"}
INTEGRATION = {"id": "PINT123", "summary": "AIOps", "type": "inbound_integration_reference"}


class PagerDuty:
    def __init__(self):
        self.actions, self.key, self.title = [], None, None

    def answer(self, request):
        sent = request.json
        self.actions.append(sent["event_action"])
        self.key, self.title = sent["dedup_key"], sent.get("payload", {}).get("summary", self.title)
        return 202, {"status": "success", "dedup_key": self.key}

    def event(self, what, agent=PERSON, **data):
        incident = {"id": "PGR0VU2", "type": "incident", "status": what}
        event = {
            "id": str(uuid4()),
            "event_type": f"incident.{what}",
            "resource_type": "incident",
            "occurred_at": clock.now().isoformat(),
            "agent": agent,
            "client": None,
            "data": incident | {"incident_key": self.key, "title": self.title} | data,
        }
        return json.dumps({"event": event}).encode()


def deliver(body, secret=SECRET, channel="pd"):
    signature = hmac.digest(secret.encode(), body, "sha256").hex()
    reply = Client(enforce_csrf_checks=True).post(
        f"/api/v1/pagerduty/{channel}",
        body,
        content_type="application/json",
        headers={"X-PagerDuty-Signature": f"v1={'0' * 64},v1={signature}"},
    )
    settle()
    return reply.json().get("status", reply.status_code)


@pytest.fixture
def pagerduty(phones):
    fake = PagerDuty()
    with web_server(fake.answer) as server:
        fake.url = server.url
        secrets = {"routing_key": "k" * 32, "webhook_secret": SECRET}
        channel = make_channel("pd", "pagerduty", address=server.url, **secrets)
        make_route(None, channel, phones.channel("boss"), severity="warning")
        yield fake


@pytest.fixture
def incident(pagerduty):
    opened = open_incident(severity="warning")
    move(opened, *TRIAGED)
    return opened


@pytest.mark.parametrize("data", [{}, {"incident_key": None}])
def test_answers_come_back_and_are_not_sent_there_again(
    pagerduty, incident, phones, timeline, data
):
    assert deliver(pagerduty.event("acknowledged", **data)) == "applied"
    timeline.run_for(*PAGING, minutes=30)
    incident.refresh_from_db()
    assert (incident.acknowledged_by, phones.rings("boss")) == ("Ada Byron in PagerDuty", [])

    assert deliver(pagerduty.event("resolved", **data)) == "applied"

    incident.refresh_from_db()
    assert (incident.status, pagerduty.actions) == ("resolved", ["trigger"])


def test_our_own_resolve_and_late_or_repeated_answers_change_nothing(pagerduty, incident):
    first, late = pagerduty.event("acknowledged"), pagerduty.event("resolved")
    assert [deliver(first), deliver(first)] == ["applied", "ignored"]
    change(incident, severity="critical")
    assert pagerduty.actions == ["trigger", "resolve", "trigger"]

    echo = pagerduty.event("resolved", INTEGRATION)
    others = [pagerduty.event("resolved", incident_key="other"), pagerduty.event("annotated")]
    assert {deliver(body) for body in (echo, first, late, *others)} == {"ignored"}

    incident.refresh_from_db()
    assert (incident.status, incident.acknowledged_at) == ("investigating", None)


def test_a_late_resolve_does_not_undo_a_reopening(pagerduty, incident):
    late = pagerduty.event("resolved")
    actions.resolve(incident.pk, actor=SYSTEM)
    actions.reopen(incident.pk, actor=SYSTEM)

    assert deliver(late) == "ignored"


def test_only_a_signed_and_well_formed_request_is_taken(pagerduty, incident):
    make_channel("unsigned", "pagerduty", address=pagerduty.url, routing_key="k" * 32)
    body = pagerduty.event("resolved")

    assert deliver(body, "another secret") == 403
    assert deliver(body, "", "unsigned") == deliver(body, channel="unknown") == 403
    assert deliver(b"[") == deliver(b"{}") == 400
    incident.refresh_from_db()
    assert incident.status == "investigating"
