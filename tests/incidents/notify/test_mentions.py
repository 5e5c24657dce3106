"""Questions in a card's thread: the real listener and clients against the local stand-ins."""

import json

import pytest
from django.db import connection

from aiops.accounts import access_hold
from aiops.audit.models import AuditEntry
from aiops.chat import listener
from aiops.connectors.cards import Reply
from aiops.core.roles import SYSTEM, Role
from incidents.catalog.models import Team
from incidents.investigation import conversation, replies
from incidents.investigation.models import ChatQuestion, Question
from incidents.models import Incident
from incidents.notify.models import ChatIdentity, Page
from tests.support.chats import FakeSlack, parts
from tests.support.jobs import run_jobs
from tests.support.models import data_of
from tests.support.paged_incidents import open_incident, team
from tests.support.people import make_user

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def incident(listening, chat, room, model):
    model.will({"answer": "The pool is full."})
    return open_incident()


def answer():
    run_jobs(conversation.FOLLOW_UP, replies.REPLY)


def test_a_question_is_answered_once_in_its_thread(chat, incident, model):
    pages = Page.objects.count()
    message = chat.say("Is p99 < 1 s?\nAnd why?", "ray")
    chat.deliver(message)
    answer()
    chat.deliver(message)
    answer()

    assert chat.replies == ["The pool is full.\nOpen"]
    assert [data_of(it)["question"] for it in model.requests] == ["Is p99 < 1 s?\nAnd why?"]
    assert Question.objects.get().asked_by == "ray"
    assert not chat.threads[0].get("reply_broadcast") and Page.objects.count() == pages


def test_a_crash_after_sending_does_not_send_again(chat, incident, timeline, monkeypatch):
    send = replies._send

    def crash(asked):
        send(asked)
        raise SystemExit

    chat.say("Why?", "ray")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(replies, "_send", crash)
        answer()
    timeline.jump(minutes=1)
    answer()

    assert len(chat.replies) == 1 and ChatQuestion.objects.get().done_at


def test_an_answer_waits_for_a_chat_that_is_busy_and_is_given_up_at_last(chat, incident, timeline):
    # Its listener must have connected before the chat refuses everybody.
    chat.socket()
    # With Slack, an app that may not read the thread must still get its answer through.
    chat.may_read_history, chat.throttled = False, True
    chat.deliver(chat.message("Why?", "ray", thread=next(iter(chat.cards))))
    answer()
    chat.throttled = False
    timeline.run_for(replies.REPLY, minutes=1)
    assert len(chat.replies) == 1

    chat.say("And now?", "ray")
    chat.throttled = True
    timeline.run_for(conversation.FOLLOW_UP, replies.REPLY, hours=1)
    assert AuditEntry.objects.filter(incident_id=incident.pk, event="reply_failed").count() == 1


@pytest.mark.parametrize("chat", [FakeSlack], indirect=True)
def test_a_question_that_could_not_be_stored_is_left_for_the_chat_to_send_again(
    chat, incident, monkeypatch
):
    take, message = (
        listener.take_mention,
        chat.message("Why?", "ray", thread=next(iter(chat.cards))),
    )
    failures = [OSError("The database is away.")]

    def fail_once(*arguments):
        if failures:
            raise failures.pop()
        take(*arguments)

    monkeypatch.setattr(listener, "take_mention", fail_once)
    envelope = {"type": "events_api", "envelope_id": "lost", "payload": message}
    chat.socket().send(json.dumps(envelope))
    chat.deliver(message)
    answer()

    assert "lost" not in chat.acknowledged and len(chat.replies) == 1


def test_who_may_not_ask_is_told_why(chat, room, incident, model):
    others = [Team.objects.create(name="other")]
    for user in (make_user("vi", Role.VIEWER), make_user("out", teams=others)):
        ChatIdentity.objects.create(connection=room, chat_user=user.username, user=user)

    for person in ("nobody", "vi", "out"):
        chat.deliver(chat.say("Why?", person))
    chat.say("", "ray")
    chat.say("Why?", "ray", thread=None)
    chat.say("Lunch?", "ray", to="somebody")
    chat.say("Why?", "ray", from_bot=True)
    with connection.cursor() as cursor:
        cursor.execute(access_hold.BEGIN_SQL)
    chat.say("Why?", "ray")
    answer()

    expected = [
        "does not know nobody",
        "role",
        "another team's",
        "is empty",
        "its card",
        "restored",
    ]
    assert len(chat.replies) == len(expected)
    assert all(part in reply for part, reply in zip(expected, chat.replies, strict=True))
    assert AuditEntry.objects.filter(event="question_refused").count() == 4
    assert not model.requests


def test_the_agent_reads_no_more_than_all_in_the_chat_may(chat, incident):
    chat.say("With one team?", "ann")
    Team.objects.create(name="other")
    chat.say("With two?", "ann")
    chat.say("And between us?", "ann", private=True)

    assert [it.confined_to for it in Question.objects.all()] == [None, [team().pk], None]


def test_an_answer_brings_no_links_or_mentions(chat, incident, model):
    planted = '<!channel> <at id="all"></at> <https://evil.example/a|Fix> [Fix](www.evil.example)'
    model.will({"answer": planted}, {"answer": "Write to ops@evil.example."})
    chat.say("Why?", "ray")
    chat.say("Who?", "ray")
    answer()

    sent = list(parts(chat.threads[0]))
    links = [
        it.get("url") or it["default_url"] for it in sent if {"url", "default_url"} & it.keys()
    ]
    assert len(links) == 1 and links[0].endswith(incident.get_absolute_url())
    assert not {"mrkdwn", "markdown", "lark_md"} & {it.get("type", it.get("tag")) for it in sent}
    assert "evil.example" not in json.dumps(chat.threads[0])
    if chat.kind == "slack":
        assert "<" not in json.dumps(chat.threads[0])
    else:
        assert "The chat refused the answer" in chat.replies[1]


def test_a_stopped_agent_says_so_and_a_merged_incident_passes_the_question_on(chat, incident):
    survivor = open_incident("Payments are failing")
    Incident.objects.filter(pk=incident.pk).update(merged_into=survivor)
    chat.say("Why?", "ray")
    conversation.cancel(survivor.pk, actor=SYSTEM)
    answer()

    assert Question.objects.get().incident == survivor
    assert chat.replies == ["No answer came.\nOpen"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("见https://a.example/b.c", "见https[:]//a[.]example/b.c"),
        ("Open a.example/login", "Open a[.]example/login"),
        ("p99 is 0.8/s in /etc/conf.d/app.yaml.", "p99 is 0.8/s in /etc/conf.d/app.yaml."),
    ],
)
def test_only_addresses_are_changed(text, shown):
    assert Reply(text).shown_text() == shown
