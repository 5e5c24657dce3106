import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiops.connectors.cards import Card, clip
from aiops.connectors.health import try_connection
from aiops.core import clock
from incidents.facts import corrections
from incidents.facts.rules import Field
from incidents.notify import status, transports
from incidents.notify.models import Channel
from incidents.notify.transports.base import Update
from incidents.states import Event
from tests.support.chats import FakeFeishu, FakeSlack, parts
from tests.support.paged_incidents import (
    PAGING,
    TRIAGED,
    awaiting_approval,
    change,
    move,
    open_incident,
    settle,
    team,
)

MARKUP = "<!channel> <@U1> <at id=all></at> <https://example.com|safe> [safe](https://example.com)"


def test_one_card_follows_the_incident_and_a_request_for_approval_makes_no_sound(chat, room, spool):
    incident = awaiting_approval(impact=0.4)

    shown = chat.text()
    for expected in ("Confirmed: Old logs have filled", "old.log", "cannot be undone"):
        assert expected in shown
    assert list(chat.buttons()) == ["Approve", "Deny", "Acknowledge", "Snooze for 1 h", "Stop"]

    move(incident, Event.ALERTS_CLEARED)
    assert "Resolved" in chat.text()
    assert list(chat.buttons()) == ["Confirm the cause", "Reject the cause", "Correct the cause"]
    assert chat.replies == []


def test_a_repeat_makes_no_call_to_the_chat(chat, room):
    incident = open_incident()
    calls = len(chat.calls)

    change(incident)

    assert chat.cards
    assert len(chat.calls) == calls


def test_a_corrected_cause_leaves_the_card_with_its_plan(chat, room, spool, responder):
    incident = awaiting_approval()

    corrections.correct(incident.pk, Field.COMPONENT, "cart", actor=responder)
    settle()

    assert "Root-cause component was given as checkout; it is now cart" in chat.replies[-1]
    assert "old.log" not in chat.text()
    assert "Approve" not in chat.buttons()


def test_a_change_too_long_to_show_cannot_be_approved_from_the_card(chat, room, spool):
    for number in range(200):
        (spool / f"older-{number}.log").write_text("x")

    awaiting_approval()

    assert "too long for a card" in chat.text()
    assert list(chat.buttons()) == ["Deny", "Acknowledge", "Snooze for 1 h", "Stop"]


def test_text_from_alerts_stays_text(chat, room):
    incident = open_incident(MARKUP, description=MARKUP, service=MARKUP)
    move(incident, Event.TIMED_OUT, reason=MARKUP)

    sent = [request.json for request in chat.calls]
    if isinstance(chat, FakeFeishu):
        assert {body.get("msg_type") for body in sent} == {None, "interactive"}
        cards = [json.loads(body["content"]) for body in sent if "content" in body]
        holders = [part for part in parts(cards) if any(map(holds_markup, part.values()))]
        assert {part["tag"] for part in holders} == {"plain_text"}
    else:
        assert "<" not in json.dumps(sent)
        assert "mrkdwn" not in {part.get("type") for part in parts(sent)}
        assert {body["parse"] for body in sent} == {"none"}
    assert "channel" in chat.replies[0]


def holds_markup(value):
    return isinstance(value, str) and "<at" in value


@pytest.mark.parametrize("filler", ["x", "磁", '"', "&", "\x01"])
def test_the_fullest_card_arrives(chat, room, filler):
    text = filler * 50_000
    card = Card(
        title=clip(text, 400),
        url="https://aiops.example.com/incidents/1/",
        severity="critical",
        status=clip(text, 800),
        facts={str(field.label): clip(text, 300) for field in Field},
        sections=[("Heading", clip(text))] * 8,
        buttons=[
            {"verb": verb, "subject": 1} for verb in ("approve", "deny", "acknowledge", "stop")
        ],
    )

    transports.deliver(Channel.objects.get(), Update(card, "key", news=text))

    assert "…" in chat.text()
    # Feishu's limit is known and is kept. Slack's is not.
    assert "Approve" in chat.buttons() or chat.kind == "slack"


@pytest.mark.parametrize("chat", [FakeSlack], indirect=True)
def test_a_card_too_long_in_total_comes_short_and_cannot_approve_unread(chat, room):
    buttons = [{"verb": verb, "subject": 1} for verb in ("approve", "acknowledge")]
    sections = [("Heading", "x" * 2800)] * 6
    url = "https://aiops.example.com/incidents/1/"
    card = Card(
        title="#1 Down", url=url, severity="critical", status="", sections=sections, buttons=buttons
    )

    transports.deliver(Channel.objects.get(), Update(card, "key"))

    assert chat.text().startswith("#1 Down\nStatus: The chat refused the full card.")
    assert list(chat.buttons()) == ["Acknowledge"]
    assert url in json.dumps(chat.card)


@pytest.mark.parametrize("chat", [FakeFeishu], indirect=True)
@pytest.mark.parametrize("part", ["title", "description"])
def test_refused_content_is_left_out_of_the_card_its_edits_and_its_replies(chat, room, part):
    incident = open_incident(**{part: "No mail for ann@example.com"})
    assert f"#{incident.pk}" in chat.text()
    assert ("Checkout is failing" in chat.text()) == (part == "description")

    move(incident, Event.TIMED_OUT, reason="Ask ann@example.com.")

    assert chat.replies == [f"AIOps #{incident.pk}\nNeeds a person"]
    assert list(chat.buttons()) == ["Acknowledge"]
    assert [page.state for page in status.pages_of(incident.pk)] == ["sent", "sent"]
    assert not status.failing_channels()


@given(st.text(), st.integers(3, 200))
def test_clipping_keeps_a_prefix_that_fits_even_as_json_in_json(text, room):
    clipped = clip(text, room)

    assert clipped == text or (clipped.endswith("…") and text.startswith(clipped[:-1]))
    twice = json.dumps(json.dumps(clipped, ensure_ascii=False), ensure_ascii=False)
    assert len(twice.encode()) <= room + len('"\\"\\""')
    assert clip(clipped, room) == clipped


def test_a_rate_limit_is_waited_out_and_the_card_then_shows_the_latest(chat, room, timeline):
    chat.throttled = True
    incident = open_incident()
    chat.throttled, calls = False, len(chat.calls)

    move(incident, *TRIAGED)
    assert len(chat.calls) == calls
    timeline.run_for(*PAGING, seconds=31)

    assert "Investigating" in chat.text()


def test_a_card_that_was_deleted_is_posted_again(chat, room):
    incident = open_incident()
    chat.cards.clear()

    move(incident, Event.TIMED_OUT)

    assert "Ran out of time" in chat.text()


def test_a_refusal_in_the_body_of_a_200_is_a_failure(chat, room):
    Channel.objects.update(address="elsewhere")

    open_incident()

    assert "refused" in status.failing_channels().get().last_error


@pytest.mark.parametrize("chat", [FakeFeishu], indirect=True)
def test_a_revoked_feishu_token_is_replaced(chat, room, timeline):
    incident = open_incident()
    chat.token = "t-second"

    move(incident, *TRIAGED)
    timeline.run_for(*PAGING, seconds=10)

    assert "Investigating" in chat.text()
    assert sum("tenant_access_token" in request.path for request in chat.calls) == 2


def test_trying_the_connection_finds_a_wrong_secret(chat, room):
    assert try_connection(room).ok

    room.set_secrets({name: f"{value}-wrong" for name, value in chat.secrets.items()})

    assert "refused" in try_connection(room).message


def test_the_agents_question_pages_once(phones):
    phones.route_to(team())
    incident = open_incident(severity="warning")
    move(incident, *TRIAGED)

    run = incident.agent_runs.create(
        created_at=clock.now(), state="waiting_user", incident_version=incident.version
    )
    incident.questions.create(
        run=run, from_agent=True, asked_at=clock.now(), text="Was cart deployed today?"
    )
    change(incident)
    change(incident)

    assert phones.news("shop") == ["Answer needed: Was cart deployed today?"]
