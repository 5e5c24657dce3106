"""The real listener and clients, over HTTP and a WebSocket, against the local stand-ins."""

from types import SimpleNamespace

import pytest
from django.contrib.auth.models import User
from django.db import connection

from aiops.accounts import access_hold
from aiops.audit.models import AuditEntry
from aiops.chat import taps
from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.roles import COMMAND_LINE, SYSTEM
from aiops.workflows.investigation.responding import diagnose
from incidents import stages
from incidents.catalog.models import Service
from incidents.notify.models import ChatIdentity, Message
from incidents.states import Event
from remediation.models import ApprovalRequest
from tests.support.chats import FakeFeishu, FakeSlack
from tests.support.jobs import run_jobs
from tests.support.paged_incidents import (
    awaiting_approval,
    move,
    open_incident,
    propose_cleaning,
    settle,
    team,
)
from tests.support.people import make_user
from tests.support.servers import wait_until
from tests.support.webserver import web_server

pytestmark = pytest.mark.django_db(transaction=True)


def events(incident, name):
    return list(
        AuditEntry.objects.filter(incident_id=incident.pk, event=name).values_list(
            "actor", flat=True
        )
    )


def test_after_a_restore_a_tap_only_acknowledges(listening, chat, room, spool):
    awaiting_approval()
    with connection.cursor() as cursor:
        cursor.execute(access_hold.BEGIN_SQL)

    assert "aiops access confirm" in chat.tap("Approve", "ann")
    assert chat.tap("Acknowledge", "ann") == "Acknowledged."

    access_hold.confirm(without_users=[], without_tokens=[], actor=COMMAND_LINE)
    assert chat.tap("Approve", "ann") == "Approved."


def test_one_tap_approves_the_fix_and_no_other_tap_changes_anything(listening, chat, room, spool):
    outsider = make_user("olga", "approver", teams=[team("search")])
    ChatIdentity.objects.create(connection=room, chat_user="olga", user=outsider)
    User.objects.filter(username="bo").update(is_active=False)
    incident = awaiting_approval()
    card = chat.card

    assert "does not know stranger" in chat.tap("Approve", "stranger")
    assert "does not know bo" in chat.tap("Approve", "bo")
    assert "needs the approver role" in chat.tap("Approve", "ray")
    assert "another team's" in chat.tap("Approve", "olga")
    assert "out of date" in chat.press("another-message", chat.buttons()["Approve"], "ann", None)
    assert ApprovalRequest.objects.get().state == "pending"
    assert len(events(incident, "tap_refused")) == 4

    assert chat.tap("Approve", "ann") == "Approved."
    assert "nothing was changed" in chat.tap("Approve", "ann")
    late = chat.tap("Deny", "ray", "Too late", card)
    assert "nothing was changed.\nann, " in late
    assert "Fix approved" in late
    run_jobs(stages.EXECUTE)
    settle()

    assert events(incident, "autonomy_approval") == ["ann"]
    assert not (spool / "old.log").exists()
    assert "Verifying" in chat.text()
    assert list(chat.buttons()) == ["Stop"]


def test_denying_takes_a_reason_and_the_old_card_cannot_approve_the_next_plan(
    listening, chat, room, spool
):
    incident = awaiting_approval()
    old = chat.card

    assert "Type a reason" in chat.tap("Deny", "ray")
    assert chat.tap("Deny", "ray", "审计 needs these logs") == "Denied."
    settle()
    assert "审计 needs these logs" in chat.text()

    move(incident, Event.HUMAN_RETRIED)
    propose_cleaning(incident)
    assert "nothing was changed" in chat.tap("Approve", "ann", card=old)
    assert "nothing was changed" in chat.tap("Acknowledge", "ann", card=old)
    assert [r.state for r in ApprovalRequest.objects.order_by("pk")] == ["denied", "pending"]


def test_the_cause_is_confirmed_rejected_or_corrected_with_one_tap(listening, chat, room, spool):
    Service.objects.create(name="payments")
    incident = awaiting_approval()
    chat.tap("Deny", "ray", "Not now")
    settle()
    first = chat.card

    assert chat.tap("Reject the cause", "ray") == "The cause is rejected."
    assert "nothing was changed" in chat.tap("Confirm the cause", "ann")
    settle()
    assert "Rejected by ray" in chat.text()
    assert "Type the real cause" in chat.tap("Correct the cause", "ray")
    assert "lies with payments" in chat.tap("Correct the cause", "ray", "Payments：logs too much")
    settle()
    assert "Confirmed by ray: logs too much" in chat.text()
    assert not chat.buttons()

    diagnose(incident.pk, actor=SYSTEM, summary="A loop")
    settle()
    assert "nothing was changed" in chat.tap("Confirm the cause", "ann", card=first)
    assert chat.tap("Confirm the cause", "ann") == "The cause is confirmed."
    assert events(incident, "cause_confirmed") == ["ann"]


def test_two_people_approve_from_one_card(listening, chat, room, spool):
    incident = awaiting_approval()
    ApprovalRequest.objects.update(people_needed=2)

    assert "needs a second person" in chat.tap("Approve", "ann")
    assert "approved this already" in chat.tap("Approve", "ann")
    settle()
    assert "So far: ann" in chat.text()
    assert chat.tap("Approve", "bo") == "Approved."

    assert events(incident, "autonomy_approval") == ["bo"]


def test_a_tap_snoozes(listening, chat, room):
    incident = open_incident()

    assert chat.tap("Snooze for 1 h", "ray") == "Snoozed for an hour."

    incident.refresh_from_db()
    assert (incident.is_snoozed, incident.acknowledged_by) == (True, "ray")


def test_acknowledge_and_stop_each_count_once_also_across_a_reconnection(listening, chat, room):
    incident = open_incident()
    assert chat.tap("Acknowledge", "ray") == "Acknowledged."
    assert "nothing was changed" in chat.tap("Acknowledge", "ann")

    first = chat.socket()
    chat.hang_up()
    wait_until(lambda: chat.sockets and first not in chat.sockets, "a new socket")
    chat.send_event({"type": "something that the app also subscribes to"})
    assert "Stopped" in chat.tap("Stop", "ray")
    assert "nothing was changed" in chat.tap("Stop", "ann")

    move(incident)
    assert (incident.status, incident.held_by.username) == ("escalated", "ray")
    assert events(incident, "acknowledged") == ["ray"]


@pytest.mark.parametrize("chat", [FakeFeishu], indirect=True)
def test_a_tap_counts_even_if_it_comes_before_the_card_is_recorded(
    listening, chat, room, monkeypatch
):
    open_incident()
    reference = Message.objects.get().reference
    Message.objects.update(reference="", due_at=clock.now())
    recording = SimpleNamespace(
        monotonic=lambda: 0, sleep=lambda _: Message.objects.update(reference=reference)
    )
    monkeypatch.setattr(taps, "time", recording)

    assert chat.tap("Acknowledge", "ray") == "Acknowledged."


def test_the_listener_follows_a_connection_that_is_mended_and_then_removed(listening, chat):
    connection = chat.connect(**{name: f"{value}-old" for name, value in chat.secrets.items()})
    error = wait_until(lambda: Connection.objects.get().last_error, "the failure to be shown")
    assert error.startswith("Taps do not arrive.")

    connection.set_secrets(chat.secrets)
    connection.save(update_fields=["encrypted_secrets"])
    wait_until(lambda: chat.sockets and not Connection.objects.get().last_error, "it to connect")

    connection.delete()
    wait_until(lambda: not chat.sockets, "the socket to close")


def test_a_socket_that_cannot_be_opened_is_shown_without_its_ticket(listening, chat):
    with web_server(lambda request: (403, {})) as refusing:
        chat.socket_url = refusing.url.replace("http:", "ws:")
        chat.connect()
        error = wait_until(lambda: Connection.objects.get().last_error, "the failure to be shown")

    assert "The WebSocket failed" in error
    assert "ticket" not in error


def test_a_socket_that_the_chat_closes_is_opened_again(listening, chat):
    chat.connect()
    first = chat.socket()

    first.close()

    wait_until(lambda: chat.sockets and first not in chat.sockets, "a new socket")


@pytest.mark.parametrize("chat", [FakeSlack], indirect=True)
def test_a_host_in_no_proxy_is_reached_directly(listening, chat, monkeypatch):
    with web_server(lambda request: (403, {})) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        chat.connect()

        assert chat.socket()
