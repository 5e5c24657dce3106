import re

import pytest
from django.contrib.auth.models import User

from aiops.accounts.access import actor_for
from aiops.accounts.tokens import find_token, issue_token
from aiops.audit.models import AuditEntry
from aiops.audit.usernames import is_reserved
from aiops.core.roles import SYSTEM, Role
from tests.support.console import logged_in
from tests.support.paths import ROOT
from tests.support.people import PASSWORD, make_user
from tests.support.sites import aiops

pytestmark = pytest.mark.django_db


def set_active(root, user, active):
    form = {"role": "responder"} | ({"is_active": "on"} if active else {})
    assert root.post(f"/admin/auth/user/{user.pk}/change/", form).status_code == 302


@pytest.mark.parametrize("deactivated_in_the_admin", [True, False])
def test_activating_a_user_again_revives_no_session_or_token(root, deactivated_in_the_admin):
    sam = make_user("sam")
    stolen, other = logged_in(sam), logged_in(make_user("kim"))
    token = issue_token("laptop", Role.VIEWER, actor=SYSTEM, user=sam)
    set_active(root, sam, True)
    assert stolen.get("/incidents/").status_code == 200

    if deactivated_in_the_admin:
        set_active(root, sam, False)
    else:
        User.objects.filter(pk=sam.pk).update(is_active=False)
    set_active(root, sam, True)

    assert stolen.get("/incidents/").status_code == 302
    assert find_token(token) is None
    assert other.get("/incidents/").status_code == 200
    assert logged_in(sam).get("/incidents/").status_code == 200


@pytest.mark.parametrize(
    "name",
    [
        *("system", "System", "syst3m", "system.", "systern", "sýstem", "\uff53ystem"),
        *(
            "s\u0443st\u0435m",
            "s\u028fstem",
            "AGENT",
            "command-line",
            "single_sign_on",
            "p1anner",
            "系统",
        ),
    ],
)
def test_no_user_can_be_named_as_a_part_of_the_product(root, name):
    form = {"username": name, "password1": PASSWORD, "password2": PASSWORD, "role": "viewer"}

    assert "would pass for" in root.post("/admin/auth/user/add/", form).content.decode()
    assert "would pass for" in aiops("admin", name, fails=True)
    assert User.objects.count() == 1


def test_ordinary_names_are_free():
    names = ["admin", "sysadmin", "agatha", "system-ops", "luke", "Иванов", "张伟", "alan"]

    assert list(filter(is_reserved, names)) == []


def test_a_user_who_has_such_a_name_already_is_marked_in_the_log(client):
    user = make_user("system")

    client.post("/login/", {"username": "system", "password": PASSWORD})

    assert AuditEntry.objects.get(event="logged_in").actor == actor_for(user).name == "user system"


def test_every_actor_of_the_product_has_a_reserved_name():
    names = {
        name
        for package in ("aiops", "incidents", "learning", "remediation", "runbooks")
        for file in (ROOT / package).rglob("*.py")
        for name in re.findall(r'\bActor\("([^"]+)"', file.read_text())
    }

    assert "system" in names
    assert [name for name in names if not is_reserved(name)] == []
