import re

import pytest
from django.contrib import admin
from django.contrib.auth.models import User
from django.test import Client
from django.urls import reverse

from aiops.accounts.access import actor_for
from aiops.accounts.models import Profile
from aiops.audit import chain
from aiops.audit.models import AuditEntry
from aiops.console.empty_lists import NEXT_STEPS
from aiops.core.roles import Role
from incidents.catalog.models import Team
from incidents.investigation.models import AgentRun, Exchange
from tests.support.console import logged_in
from tests.support.incidents import incident_in
from tests.support.people import PASSWORD, make_user

pytestmark = pytest.mark.django_db


@pytest.fixture
def root():
    """An admin by role alone, without Django's staff and superuser flags."""
    user = make_user("root")
    Profile.objects.update(role=Role.ADMIN)
    return logged_in(user)


def test_every_list_and_form_opens_for_an_admin(root, awaiting_approval):
    failed = []
    for model in admin.site._registry:
        name = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        urls = [reverse(f"{name}_changelist") + query for query in ("", "?q=disk")]
        if row := model._default_manager.first():
            urls.append(reverse(f"{name}_change", args=[row.pk]))
        failed += [url for url in urls if root.get(url, follow=True).status_code != 200]
        assert root.get(reverse(f"{name}_add")).status_code in (200, 302, 403)

    assert failed == []
    assert "Audit entries" in root.get("/admin/").text


def test_every_empty_list_says_what_to_do_next(root):
    said = {}
    for model in admin.site._registry:
        page = root.get(
            reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        )
        if found := re.search(r"Nothing here yet</h2>\s*<p>(.*)</p>", page.text):
            said[model._meta.label_lower] = found[1]
            assert "Show all" not in page.text

    assert said.keys() == NEXT_STEPS.keys()
    assert "Begin with Prometheus" in said["connectors.connection"]


def test_a_search_that_finds_nothing_offers_to_reset_it(root):
    page = root.get("/admin/incidents/incident/?q=disk").text

    assert "Reset filters" in page
    assert "Nothing here yet" not in page


def test_a_heading_names_the_list_and_the_record_once_each(root):
    def heading(url):
        return re.findall(r'class="crumb"[^>]*>(.*?)<', root.get(url, follow=True).text)

    team = Team.objects.create(name="shop")

    assert heading(f"/admin/catalog/team/{team.pk}/change/") == ["Teams", "shop"]
    assert heading("/admin/notify/pagingsettings/") == ["Paging settings"]
    assert heading("/admin/verify-audit/") == ["Verify the audit log"]


def test_a_record_s_json_is_shown_as_text_that_can_be_read(root, awaiting_approval):
    exchange = Exchange.objects.create(
        incident=awaiting_approval,
        at=awaiting_approval.created_at,
        request=["<b>磁盘满了"],
        input_tokens=1,
        output_tokens=1,
    )

    page = root.get(f"/admin/investigation/exchange/{exchange.pk}/change/").text

    assert "&lt;b&gt;磁盘满了" in page
    assert ' style="' not in page


def test_the_history_of_an_incident_and_of_its_parts_is_its_trail(root, awaiting_approval):
    run = AgentRun.objects.create(
        incident=awaiting_approval, incident_version=1, created_at=awaiting_approval.created_at
    )

    for record in f"incidents/incident/{awaiting_approval.pk}", f"investigation/agentrun/{run.pk}":
        assert "Investigation started" in root.get(f"/admin/{record}/history/", follow=True).text


def test_a_new_user_gets_a_role_and_teams_on_the_record(root):
    team = Team.objects.create(name="shop")
    form = {"username": "sam", "password1": "blue-kettle-91", "password2": "blue-kettle-91"}

    root.post(
        "/admin/auth/user/add/", form | {"role": "approver", "teams": [team.pk], "confined": "on"}
    )

    actor = actor_for(User.objects.get(username="sam"))
    assert (actor.role, actor.team_ids) == (Role.APPROVER, {team.pk})
    entry = AuditEntry.objects.get(event="access_changed")
    assert (entry.actor, entry.before["role"], entry.after["teams"]) == ("root", "viewer", ["shop"])
    assert "kettle" not in str(list(AuditEntry.objects.values()))


def test_an_admin_can_demote_another_but_not_themselves(root):
    other, me = make_user("other", Role.ADMIN), User.objects.get(username="root")

    for user in (other, me):
        form = {"username": user.username, "role": "viewer", "is_active": "on"}
        root.post(f"/admin/auth/user/{user.pk}/change/", form)
        user.refresh_from_db()

    assert (actor_for(other).role, actor_for(me).role) == (Role.VIEWER, Role.ADMIN)


def test_a_changed_password_is_audited(root):
    user = make_user("sam")
    form = {"password1": "blue-kettle-91", "password2": "blue-kettle-91", "usable_password": "true"}

    root.post(f"/admin/auth/user/{user.pk}/password/", form)

    assert AuditEntry.objects.get(event="password_changed").object_id == str(user.pk)


def test_a_token_is_shown_once_and_works_until_it_is_deleted(root):
    issued = root.post("/admin/core/apitoken/add/", {"name": "ci", "role": "viewer"})
    token = re.search(r'id="token"[^>]*>(\w+)<', issued.text)[1]
    holder = Client(headers={"Authorization": f"Bearer {token}"})
    page = f"/admin/core/apitoken/{issued.context['token'].pk}"

    assert holder.get("/api/v1/incidents").status_code == 200
    assert token not in root.get(f"{page}/change/").text + str(list(AuditEntry.objects.values()))
    root.post(f"{page}/delete/", {"post": "yes"})
    assert holder.get("/api/v1/incidents").status_code == 401


def test_incidents_and_audit_entries_cannot_be_changed(root):
    rows = {"incidents/incident": incident_in(), "core/auditentry": AuditEntry.objects.first()}

    for model, row in rows.items():
        for page in (f"{row.pk}/change", f"{row.pk}/delete", "add"):
            assert root.post(f"/admin/{model}/{page}/", {"post": "yes"}).status_code == 403


def test_the_verify_page_finds_a_cut_tail_and_a_state_with_no_history(root):
    chain.seal()
    url = "/admin/verify-audit/"
    assert "is whole" in root.post(url, {"head": str(root.get(url).context["head"])}).text

    incident = incident_in()
    page = root.post(url, {"head": "99:" + "a" * 64}).text

    assert "tail was cut" in page
    assert f"Incident #{incident.pk} is detected" in page


def test_logins_are_audited_without_what_a_stranger_typed(client):
    make_user("sam")

    for name, password in ((PASSWORD, "sam"), ("sam", "wrong"), ("sam", PASSWORD)):
        client.post("/login/", {"username": name, "password": password})
    client.post("/logout/")

    assert list(AuditEntry.objects.order_by("pk").values_list("actor", "event")) == [
        ("unknown name", "login_failed"),
        ("sam", "login_failed"),
        ("sam", "logged_in"),
        ("sam", "logged_out"),
    ]


def test_repeated_wrong_passwords_lock_out_that_address_only(client, settings):
    make_user("sam")
    right = {"username": "sam", "password": PASSWORD}

    for _ in range(settings.AXES_FAILURE_LIMIT):
        client.post("/login/", right | {"password": "wrong"})

    assert client.post("/login/", right).status_code == 429
    assert client.post("/login/", right, REMOTE_ADDR="127.0.0.2").status_code == 302
