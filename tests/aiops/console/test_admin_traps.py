"""Everyday jobs that must not fail, lose what was typed or cut something off unsaid."""

import re

import pytest
from django.test import Client
from django.urls import reverse

from aiops.audit.models import AuditEntry
from aiops.connectors.models import Connection
from aiops.console.submissions.kept_secrets import DOTS
from aiops.core import clock
from aiops.core.roles import Role
from incidents.alerts.models import Source
from incidents.catalog.models import Dependency, Replica, Service, Target, Team
from incidents.notify.models import Channel, Level, Route
from runbooks.models import AllowedRunbook, Runbook
from tests.support.console import logged_in
from tests.support.forms import form_in, open_form
from tests.support.jobs import run_jobs
from tests.support.oncall import configure, rota, route
from tests.support.people import PASSWORD, make_user

pytestmark = pytest.mark.django_db


def page_of(row, view="change"):
    return reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_{view}", args=[row.pk])


def channel(name, user=None):
    made = Channel(name=name, kind="apprise", user=user)
    made.set_secrets({"url": "ntfy://secret-topic"})
    made.save()
    return made


def levels():
    return [(level.number, *level.names()) for level in Level.objects.all()]


@pytest.fixture
def main(db):
    channel("first"), channel("second"), channel("third")
    configure(routes=[route("main", {"channels": ["first"]}, {"channels": ["second"]})])
    return Route.objects.get()


def test_levels_can_change_places_and_the_route_s_history_has_them(root, main):
    open_form(root, page_of(main)).send(root, {"levels-0-number": 2, "levels-1-number": 1})
    assert levels() == [(1, "second"), (2, "first")]

    open_form(root, page_of(main)).send(root, {"levels-0-number": 2, "levels-1-DELETE": "on"})
    assert levels() == [(2, "second")]

    last = open_form(root, page_of(main)).send(root, {"levels-0-DELETE": "on"})
    assert "needs at least one level" in last.text
    history = root.get(page_of(main, "history"), follow=True).text
    assert (history.count("Changed level main"), history.count("Deleted level main")) == (3, 1)


def test_a_row_that_is_there_already_is_a_mistake_in_the_form(root):
    shop, cart = (Service.objects.create(name=name) for name in ("shop", "cart"))
    Dependency.objects.create(caller=shop, callee=cart)
    Replica.objects.create(service=shop, instance="old:80", retired_at=clock.now())
    form = open_form(root, page_of(shop))
    twice = {"replicas-TOTAL_FORMS": 2, "replicas-0-instance": "a", "replicas-1-instance": "a"}

    for rows in (
        {"calls-TOTAL_FORMS": 2, "calls-1-callee": cart.pk},
        {"replicas-TOTAL_FORMS": 1, "replicas-0-instance": "old:80"},
        twice,
    ):
        assert "This is there already." in form.send(root, rows).text


def test_what_only_the_database_refuses_is_a_mistake_in_the_form(root):
    Source.with_built_in.create(name="hidden", kind="generic", built_in=True)

    taken = open_form(root, "/admin/alerts/source/add/").send(
        root, {"name": "hidden", "kind": "generic"}
    )
    odd = open_form(root, "/admin/catalog/host/add/").send(
        root, {"name": "db", "aliases": r'["\u0000"]'}
    )

    assert (taken.status_code, form_in(taken)["name"]) == (200, "hidden")
    assert "cannot be stored" in odd.text


def test_a_source_is_renamed_only_after_a_warning(root, source):
    warned = open_form(root, page_of(source)).send(root, {"name": "other"})
    assert f"from {source.webhook_path} to /api/v1/ingest/other" in warned.text
    form = form_in(warned)
    tick = {"save_anyway": form.inputs["save_anyway"]["options"][0]}

    assert (
        form.send(root).status_code == form.send(root, tick | {"name": "third"}).status_code == 200
    )
    assert Source.objects.get().name == source.name
    form.send(root, tick)
    assert Source.objects.get().name == "other"


def test_whatever_leaves_somebody_unpaged_says_so_first(root, main):
    ada = make_user("ada")
    phone, shop = channel("phone", ada), Team.objects.create(name="shop")
    Level.objects.create(route=main, number=3).users.add(ada)
    configure(schedules=[rota("primary", "ada")])

    def deleting(row):
        return root.get(page_of(row, "delete")).text

    first, second, third = Channel.objects.filter(user=None)
    assert "Nobody would be paged by the route main, level 1." in deleting(first)
    assert "Nobody would" not in deleting(third)
    assert "ada would have no channel" in deleting(phone)
    assert "(Critical) of: shop, no team." in deleting(main)
    selected = {"action": "delete_selected", "_selected_action": [second.pk, third.pk]}
    assert "main, level 2." in root.post("/admin/notify/channel/", selected).text
    narrowed = open_form(root, page_of(main)).send(root, {"team": shop.pk})
    assert "(Critical) of: no team." in narrowed.text
    leaving = open_form(root, page_of(ada)).send(root, {"is_active": []}).text
    assert "main, level 3." in leaving
    assert "ada has turns on call in: primary." in leaving


def test_what_names_or_uses_a_record_is_told_before_it_is_lost(root, source):
    here = Connection.objects.create(name="here", kind="local")
    target = Target.objects.create(
        name="logs", kind="folder", connection=here, config={"path": "/tmp"}
    )
    AllowedRunbook.objects.create(
        runbook=Runbook.objects.create(name="disk-full"), targets=["logs"]
    )
    source.prometheus = Connection.objects.create(name="metrics", kind="prometheus")
    source.save()

    renamed = open_form(root, page_of(target)).send(root, {"name": "files", "service": "shop"})

    for page in renamed, root.get(page_of(target, "delete")):
        assert re.search("These name logs, .* disk-full", page.text)
    assert f"of source: {source.name}." in root.get(page_of(source.prometheus, "delete")).text


@pytest.mark.parametrize(
    ("model", "typed", "field", "secret"),
    [
        (
            Connection,
            {"kind": "http", "config": '{"url": "http://one.invalid"}'},
            "new_secrets",
            "token: hush-hush",
        ),
        (Channel, {"kind": "apprise"}, "url", "ntfy://hush-hush"),
    ],
)
def test_a_secret_outlives_mistakes_and_is_never_in_the_page(root, model, typed, field, secret):
    url = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_add")
    first = open_form(root, url).send(root, typed | {"name": "not a name", field: secret})
    second = form_in(first).send(root, {"name": "still none"})

    assert "hush" not in first.text + second.text
    assert form_in(second)[field] == DOTS
    form_in(second).send(root, {"name": "good"})
    assert [*model.objects.get().secrets().values()] == [secret.removeprefix("token: ")]


def test_a_kept_secret_is_of_no_use_in_another_session(root):
    typed = {"name": "not a name", "kind": "apprise", "url": "ntfy://hush-hush"}
    form = form_in(open_form(root, "/admin/notify/channel/add/").send(root, typed))

    form.send(logged_in(make_user("other", Role.ADMIN)), {"name": "good"})

    assert not Channel.objects.exists()


def test_a_connection_is_tested_as_it_is_added(root):
    for kind in "notify/channel", "connectors/connection":
        page = root.get(f"/admin/{kind}/add/")
        [button], form = re.findall(r'name="(\w+_save_and_test)"', page.text), form_in(page)

    answer = form.send(root, {"name": "here", "kind": "local", button: ""})

    run_jobs()

    assert Connection.objects.get().checked_at
    assert answer.url == reverse("console:connection_tests", query={"of": "here"})


def test_a_viewer_changes_their_password_once_and_stays_logged_in():
    user = make_user("sam", Role.VIEWER)
    here, elsewhere = logged_in(user), logged_in(user)
    assert "/profile/password/" in here.get("/profile/").text
    form = open_form(here, "/profile/password/")
    new = dict.fromkeys(["new_password1", "new_password2"], "blue-kettle-91")
    assert form.send(here, new | {"old_password": "wrong"}).status_code == 400
    # The browser drops the answer to the first click, and so its new cookie.
    first_click = Client()
    first_click.cookies["sessionid"] = here.cookies["sessionid"].value

    for client in first_click, here:
        assert form.send(client, new | {"old_password": PASSWORD})["Location"] == "/profile/"

    assert (here.get("/profile/").status_code, elsewhere.get("/profile/").status_code) == (200, 302)
    assert AuditEntry.objects.get(event="password_changed").actor == "sam"


def test_the_docs_of_the_api_are_linked(root):
    for url in "/admin/", "/profile/":
        assert f'href="{reverse("api-docs")}"' in root.get(url).text


def test_an_own_channel_s_address_outlives_a_mistake_too(console):
    typed = {"address": "ntfy://hush-hush", "after": "soon"}
    mistaken = open_form(console, "/profile/channels/new/").send(console, typed)

    assert "hush" not in mistaken.text
    form_in(mistaken).send(console, {"after": "5m"})
    assert Channel.objects.get().secrets() == {"url": "ntfy://hush-hush"}
