"""Ways around a transition, a review or the audit log that an admin might try."""

from datetime import timedelta

import pytest
from django.contrib import admin
from django.contrib.auth.models import User
from django.urls import reverse

from aiops.accounts.models import ApiToken
from aiops.accounts.tokens import issue_token
from aiops.audit.admin_base import AuditedAdmin, ReadOnlyAdmin
from aiops.audit.models import AuditEntry
from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.roles import SYSTEM, Role
from incidents.alerts.models import Delivery, Source
from incidents.catalog.models import Team
from incidents.models import LifecycleSettings
from incidents.notify.models import Escalation, Level, Route
from incidents.states import Status
from tests.support.incidents import incident_in
from tests.support.people import PASSWORD, make_user

pytestmark = pytest.mark.django_db


def page_of(row, view):
    name = f"admin:{row._meta.app_label}_{row._meta.model_name}_{view}"
    return reverse(name, args=[] if view in ("changelist", "add") else [row.pk])


def delete_both_ways(client, row):
    """One by one and as a selection. Says whether it is gone."""
    client.post(page_of(row, "delete"), {"post": "yes"})
    selection = {"action": "delete_selected", "_selected_action": row.pk, "post": "yes"}
    client.post(page_of(row, "changelist"), selection)
    return not type(row)._base_manager.filter(pk=row.pk).exists()


def test_every_page_is_either_audited_or_read_only():
    pages = admin.site._registry.values()

    assert [page for page in pages if not isinstance(page, AuditedAdmin | ReadOnlyAdmin)] == []
    assert [page for page in pages if isinstance(page, ReadOnlyAdmin) and page.inlines] == []


def test_no_record_can_be_changed_deleted_or_added_in_a_pop_up(root, awaiting_approval):
    pages = [page for page in admin.site._registry.values() if isinstance(page, ReadOnlyAdmin)]
    rows = list(filter(None, (page.model._default_manager.first() for page in pages)))

    for row in rows:
        for view in ("change", "add"):
            assert root.post(page_of(row, view), {"_popup": 1}).status_code == 403, row
        assert not delete_both_ways(root, row), row
    assert len(rows) >= 5


def test_what_a_deletion_takes_with_it_is_on_the_record(root):
    team = Team.objects.create(name="shop")
    Level.objects.create(route=Route.objects.create(name="shop-nights", team=team))
    incident_in(Status.RESOLVED, team=team)
    selection = {"action": "delete_selected", "_selected_action": team.pk, "post": "yes"}

    root.post(page_of(team, "changelist"), selection)

    entries = {entry.object_type: entry for entry in AuditEntry.objects.filter(event="deleted")}
    assert entries.keys() == {"catalog.team", "notify.route", "notify.level"}
    assert entries["notify.route"].before["team"] == "shop"
    assert entries["catalog.team"].context == {"cleared incidents.incident.team": 1}


def test_a_deletion_cannot_orphan_an_incident_stop_its_pages_or_lose_an_alert(root, source):
    owner, paged = Team.objects.create(name="shop"), Team.objects.create(name="search")
    route = Route.objects.create(name="nights", team=paged)
    Escalation.objects.create(incident=incident_in(team=owner), route=route, next_at=clock.now())
    Delivery.objects.create(source=source, received_at=clock.now(), outcome="pending")

    assert not any(delete_both_ways(root, row) for row in (owner, paged, route, source))
    assert "is still open" in root.get(page_of(owner, "delete")).text
    Delivery.objects.update(outcome="refused")
    assert delete_both_ways(root, Source.objects.get())


def test_a_name_that_has_been_used_is_neither_changed_nor_freed(root):
    """Else the author of a runbook could review it under another name."""
    user, unused = make_user("sam"), make_user("typo")
    User.objects.filter(pk=user.pk).update(last_login=clock.now())
    issue_token("ci", Role.VIEWER, actor=SYSTEM, user=unused)

    root.post(page_of(user, "change"), {"username": "pat", "role": "approver", "is_active": "on"})

    assert User.objects.get(profile__role="approver").username == "sam"
    assert not delete_both_ways(root, user)
    assert not delete_both_ways(root, User.objects.get(username="root"))
    assert delete_both_ways(root, unused)
    assert AuditEntry.objects.get(event="deleted", object_type="core.apitoken").actor == "root"


def test_a_first_change_of_settings_shows_the_defaults_as_before(root):
    form = dict.fromkeys(
        root.get("/admin/incidents/lifecyclesettings/1/change/").context["adminform"].form.fields,
        "1h",
    )

    root.post("/admin/incidents/lifecyclesettings/1/change/", form | {"max_pullbacks": 3})

    assert LifecycleSettings.load().diagnosis_deadline == timedelta(hours=1)
    history = root.get("/admin/incidents/lifecyclesettings/1/history/", follow=True)
    assert AuditEntry.objects.latest("pk").summary == "Changed lifecycle settings"
    assert "diagnosis_deadline: <del>15m</del> → <ins>1h</ins>" in history.text


def test_a_pop_up_and_ones_own_password_are_audited(root):
    root.post("/admin/catalog/team/add/?_popup=1", {"name": "shop", "_popup": 1})
    new = dict.fromkeys(["new_password1", "new_password2"], "blue-kettle-91")
    root.post(root.get("/admin/password_change/").url, new | {"old_password": PASSWORD})

    changes = AuditEntry.objects.filter(kind="configuration", actor="root").order_by("pk")
    assert [entry.event for entry in changes] == ["created", "password_changed"]


def test_a_stored_secret_cannot_be_sent_elsewhere_or_guessed_through_a_filter(root):
    connection = Connection(name="api", kind="http", config={"url": "http://one.invalid"})
    connection.set_secrets({"token": "abc123"})
    connection.save()
    form = {"name": "api", "config": '{"url": "http://two.invalid"}'}

    assert "Enter the secrets again" in root.post(page_of(connection, "change"), form).text
    assert root.post(page_of(connection, "change"), form | {"new_secrets": "token: x"}).url
    assert root.get(page_of(ApiToken(), "changelist") + "?digest__startswith=a").status_code == 400


def test_a_nul_in_a_search_is_a_bad_request(root):
    assert root.get("/admin/incidents/incident/?q=%00").status_code == 400


def test_no_inline_script_or_style_is_allowed(root):
    policy = root.get("/admin/").headers["Content-Security-Policy"]

    assert "default-src 'self'" in policy
    assert "unsafe-inline" not in policy
