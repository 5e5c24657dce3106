import json
from contextlib import contextmanager

import pytest
from django.conf import settings

from aiops.connectors.kinds import connection_kind
from aiops.connectors.models import Connection
from aiops.core.roles import SYSTEM
from aiops.workflows.investigation.merging import merge_by_hand
from incidents import stages
from incidents.followups import tickets
from incidents.followups.models import FollowUp
from tests.support import trackers
from tests.support.jobs import race, run_jobs
from tests.support.oncall import configure
from tests.support.paged_incidents import TRIAGED, move, open_incident
from tests.support.webserver import web_server

ITEM = {"title": "/close @all {noformat} the pool " + "x" * 300, "owner": "ada"}
KINDS = [trackers.JiraCloud, trackers.JiraDataCenter, trackers.GitHub, trackers.GitLab]


@contextmanager
def serving(fake):
    with web_server(fake.answer) as server:
        fake.url = server.url
        configure(connections=[fake.connection()])
        yield fake


@pytest.fixture(params=KINDS)
def tracker(request, db):
    with serving(request.param()) as fake:
        yield fake


@pytest.fixture
def gitlab(db):
    with serving(trackers.GitLab()) as fake:
        yield fake


@pytest.fixture
def item(console):
    url = f"{open_incident().get_absolute_url()}add-follow-up/"
    for _ in range(2):
        assert console.post(url, ITEM | {"due_on": "2031-05-01"}).status_code == 302
    return FollowUp.objects.get()


@pytest.fixture
def click(console, item):
    def make_ticket():
        reply = console.post(f"/incidents/{item.incident_id}/make-ticket/", {"follow_up": item.pk})
        assert reply.status_code == 302, reply.text

    return make_ticket


def state_of(item):
    run_jobs(tickets.MAKE)
    item.refresh_from_db()
    return item.ticket_state


def test_clicks_make_one_ticket_with_links_both_ways(tracker, item, click, console):
    connection = Connection.objects.get()
    assert "knows the project" in connection_kind(connection.kind).test(connection)
    click(), click()
    assert state_of(item) == "made"
    click()
    run_jobs(tickets.MAKE, stages.REPORT)

    (issue,) = tracker.issues
    assert settings.PUBLIC_URL + item.get_absolute_url() in json.dumps(issue)
    assert item.ticket_url.startswith(tracker.url)
    assert f'href="{item.ticket_url}"' in console.get(f"/incidents/{item.incident_id}/").text
    report = console.get(f"/incidents/{item.incident_id}/report/markdown/").text
    assert f"]({item.ticket_url}) (ada, due 2031-05-01)" in report.partition("## Action items")[2]


@pytest.mark.parametrize("mishap", [None, (502, "Bad gateway")])
def test_a_ticket_whose_answer_was_lost_is_found(tracker, item, click, timeline, mishap):
    tracker.mishaps, tracker.lags = [mishap], True
    click()
    timeline.run_for(tickets.MAKE, seconds=40)
    click()
    assert state_of(item) == "sent"

    tracker.lags = False
    timeline.jump(seconds=31)

    assert (state_of(item), len(tracker.issues), item.ticket_error) == ("made", 1, "")


def test_a_crash_before_the_ticket_is_noted_makes_no_second(gitlab, item, click, monkeypatch):
    click()
    with monkeypatch.context() as crashing, pytest.raises(ZeroDivisionError):
        crashing.setattr(tickets, "_settle", lambda *_: 1 / 0)
        tickets.make(item.pk)

    assert (state_of(item), len(gitlab.issues)) == ("made", 1)


@pytest.mark.parametrize("arrived", [True, False])
def test_an_unknown_outcome_waits_for_a_person(gitlab, item, click, timeline, arrived):
    gitlab.mishaps, gitlab.lags = [None], True
    gitlab.refusal = None if arrived else (503, "Down")
    click()
    timeline.run_for(tickets.MAKE, minutes=11)
    assert (state_of(item), len(gitlab.issues)) == ("failed", arrived)

    gitlab.refusal, gitlab.mishaps, gitlab.lags = None, [], False
    click()

    assert (state_of(item), len(gitlab.issues)) == ("made", 1)


def test_a_refusal_is_shown_without_the_token(gitlab, item, click, console):
    gitlab.refusal = 403, {"message": f"{trackers.TOKEN} may not"}
    click()

    assert state_of(item) == "failed"
    page = console.get(f"/incidents/{item.incident_id}/").text
    assert ("may not" in page, trackers.TOKEN in page, "Ticket in gitlab" in page) == (1, 0, 1)


@pytest.mark.django_db(transaction=True)
def test_racing_clicks_and_workers_make_one_ticket(gitlab, item):
    def click_and_work():
        tickets.request(item.incident_id, item.pk, "", actor=SYSTEM)
        tickets.make(item.pk)

    assert race(*[click_and_work] * 4) == [None] * 4
    assert (state_of(item), len(gitlab.issues)) == ("made", 1)


def test_a_follow_up_is_changed_and_done_also_after_a_merge(item, api, console):
    survivor, other = open_incident("Survivor"), open_incident("Other")
    for incident in (item.incident, survivor):
        move(incident, *TRIAGED)
    merge_by_hand(item.incident_id, survivor.pk, actor=SYSTEM)
    url, this = f"/api/v1/incidents/{survivor.pk}", {"follow_up": item.pk}
    assert "2031-05-01" in console.get(f"/incidents/{survivor.pk}/edit-follow-up/", this).text

    changed = this | {"title": "Cap the pool", "owner": "ada", "due_on": "2020-01-01"}
    assert api.post(f"{url}/edit-follow-up", changed).json()["follow_ups"][0]["owner"] == "ada"
    assert "Overdue" in console.get(survivor.get_absolute_url()).text
    assert "No tracker" in api.post(f"{url}/make-ticket", this).text
    assert api.post(f"/api/v1/incidents/{other.pk}/complete-follow-up", this).status_code == 404
    for command, left in (("complete", []), ("reopen", ["Cap the pool"])):
        api.post(f"{url}/{command}-follow-up", this)
        assert [row["title"] for row in api.get("/api/v1/follow-ups").json()["results"]] == left


@pytest.mark.parametrize("tracker", [trackers.GitHub, trackers.GitLab], indirect=True)
def test_a_ticket_mentions_nobody_and_links_no_other_issue(tracker, item, click):
    click()
    assert state_of(item) == "made"

    (issue,) = tracker.issues
    _link, *lines = (issue.get("body") or issue["description"]).splitlines()
    marked = [line for line in lines if "@" in line or "#" in line]
    assert [line[:4] for line in marked] == ["    "] * 2
    assert tracker.kind == "github" or "@" not in issue["title"]
