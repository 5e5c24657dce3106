"""Two clicks at the same moment, and two people at the same form. See also `test_every_form`."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections
from django.test import Client

from aiops.accounts.access import actor_for
from aiops.accounts.models import ApiToken, Submission
from aiops.audit.models import AuditEntry
from aiops.commands.causes import Diagnose
from aiops.commands.oncall import delete_schedule
from aiops.commands.paging import Assign
from aiops.core.roles import Role
from incidents import actions
from incidents.catalog.models import Team
from incidents.notify.models import Level, Route
from incidents.oncall.models import Schedule
from incidents.states import Status
from tests.support.console import logged_in
from tests.support.forms import form_in, open_form
from tests.support.incidents import incident_in
from tests.support.oncall import configure, rota, route
from tests.support.people import PASSWORD, make_user

pytestmark = pytest.mark.django_db


@pytest.fixture
def bo():
    return make_user("bo", Role.ADMIN)


def at_once(*calls):
    start = threading.Barrier(len(calls))

    def run(call):
        start.wait()
        try:
            return call()
        finally:
            connections.close_all()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


@pytest.mark.django_db(transaction=True)
def test_requests_at_the_same_moment_issue_one_token_and_overwrite_nothing(root, bo):
    form, twin = open_form(root, "/admin/core/apitoken/add/"), Client()
    twin.cookies = root.cookies
    first, second = at_once(*(lambda it=it: form.send(it, {"name": "ci"}) for it in (root, twin)))

    assert (first.status_code, first.text) == (200, second.text)
    assert ApiToken.objects.count() == 1

    url = f"/admin/catalog/team/{Team.objects.create(name='shop').pk}/change/"
    colleague = logged_in(bo)
    mine, theirs = open_form(root, url), open_form(colleague, url)
    answers = at_once(
        lambda: mine.send(root, {"name": "mine"}),
        lambda: theirs.send(colleague, {"name": "theirs"}),
    )

    assert sorted(answer.status_code for answer in answers) == [302, 409]


def test_a_new_token_is_not_stored_and_not_shown_after_a_logout(root):
    form = open_form(root, "/admin/core/apitoken/add/")
    token = form.send(root, {"name": "ci"}).context["token"].secret

    assert token in form.send(root, {"name": "ci"}).text
    assert token not in str(list(Submission.objects.values()))
    root.post("/logout/")
    assert "/login/" in form.send(root, {"name": "ci"}).url


def test_a_second_click_on_log_in_leads_in(bo):
    browser = Client(enforce_csrf_checks=True)
    form = open_form(browser, "/login/")
    other_tab = open_form(browser, "/login/")

    for each in form, form, other_tab:
        assert each.send(browser, {"username": "bo", "password": PASSWORD})["Location"] == "/"

    assert AuditEntry.objects.filter(event="logged_in").count() == 1


def test_a_page_that_stays_open_can_mean_the_same_thing_again(console):
    incident = incident_in()
    form = open_form(console, f"/incidents/{incident.pk}/comment/")

    for text, round_ in ("up", 0), ("up", 0), ("down", 0), ("up", 0), ("up", 1):
        form.send(console, {"text": text}, headers={"HX-Request": "true", "X-Round": str(round_)})

    said = AuditEntry.objects.filter(event="commented").order_by("pk")
    assert [entry.summary for entry in said] == ["up", "down", "up", "up"]


def test_two_people_s_edits_of_a_route_are_brought_together(root, bo):
    configure(routes=[route("main", {"users": ["bo"]}, {"users": ["root"]})])
    url, colleague = f"/admin/notify/route/{Route.objects.get().pk}/change/", logged_in(bo)
    mine = open_form(root, url)
    added = {"levels-TOTAL_FORMS": 3, "levels-2-users": bo.pk, "levels-2-wait": "3m"}
    theirs = {"name": "theirs", "min_severity": "info", "levels-0-DELETE": "on"}
    open_form(colleague, url).send(colleague, added | theirs | {"levels-2-number": 3})

    typed = added | {"name": "mine", "levels-1-wait": "7m", "levels-2-number": 4}
    stale = mine.send(root, typed)

    assert (stale.status_code, Route.objects.get().name) == (409, "theirs")
    assert "Name is now “theirs”" in stale.text
    assert "bo, " in stale.text
    form_in(stale).send(root)
    assert list(Route.objects.values_list("name", "min_severity")) == [("mine", "info")]
    waits = [(level.number, level.wait.seconds // 60) for level in Level.objects.all()]
    assert waits == [(2, 7), (3, 3), (4, 3)]


def test_a_mistake_does_not_make_an_old_form_new(root):
    team = Team.objects.create(name="shop")
    mistaken = open_form(root, f"/admin/catalog/team/{team.pk}/change/").send(root, {"name": ""})
    Team.objects.update(name="store")

    assert form_in(mistaken).send(root, {"name": "shop"}).status_code == 409


def test_a_command_asks_again_before_it_replaces_a_colleague_s_word(root, bo):
    incident = incident_in(Status.ESCALATED)
    assigning = open_form(root, f"/incidents/{incident.pk}/assign/")
    naming = open_form(root, f"/incidents/{incident.pk}/diagnose/")
    Assign(user="bo").run(incident.pk, actor_for(bo))

    stale = assigning.send(root, {"note": "Mine"})
    assert (stale.status_code, form_in(stale)["note"]) == (409, "Mine")
    assert "Assigned to bo" in stale.text
    assert form_in(stale).send(root).status_code == 302

    Diagnose(summary="The disk").run(incident.pk, actor_for(bo))
    stale = naming.send(root, {"summary": "The cache", "step1": "restart_service"})
    assert stale.status_code == 409
    assert (form_in(stale)["summary"], form_in(stale)["step1"]) == ("The cache", "restart_service")


def test_a_button_that_has_been_overtaken_says_by_whom(console, bo):
    incident = incident_in(Status.ESCALATED)
    forms = [
        open_form(console, f"/incidents/{incident.pk}/{it}/") for it in ("verify", "acknowledge")
    ]
    actions.resolve(incident.pk, actor=actor_for(bo), conclusion="It was DNS")

    pages = [form.send(console) for form in forms]
    pages.append(console.post("/incidents/resolve/", {"incident": incident.pk}, follow=True))

    for page in pages:
        assert "bo, " in page.text
        assert "Resolved by a person: It was DNS" in page.text
        assert "illegal" not in page.text


def test_a_form_about_something_that_is_gone_says_who_deleted_it(root, bo):
    configure(schedules=[rota("primary", "bo")])
    team = f"/admin/catalog/team/{Team.objects.create(name='shop').pk}"
    forms = [
        open_form(root, url) for url in ("/on-call/schedules/primary/edit/", f"{team}/change/")
    ]
    delete_schedule("primary", actor_for(bo))
    logged_in(bo).post(f"{team}/delete/", {"post": "yes"})

    for form in forms:
        assert "bo deleted this at" in form.send(root, follow=True).text
    assert not Schedule.objects.exists()
