"""Logs in through a local OpenID Connect provider."""

from datetime import timedelta

import pytest
from click.testing import CliRunner
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.test import Client

from aiops.accounts.access import actor_for
from aiops.accounts.models import AccessHold
from aiops.audit.models import AuditEntry
from aiops.cli import main
from aiops.core import clock
from aiops.core.roles import Role
from aiops.sso.configuration import providers
from aiops.sso.models import GroupRule
from incidents.catalog.models import Team
from tests.support.console import ApiClient
from tests.support.oidc_provider import running_provider
from tests.support.people import PASSWORD, make_user
from tests.support.webserver import web_server

pytestmark = pytest.mark.django_db


def use(settings, issuer):
    settings.SOCIALACCOUNT_PROVIDERS = providers(
        {
            "AIOPS_OIDC_ISSUER": issuer,
            "AIOPS_OIDC_CLIENT_ID": "aiops",
            "AIOPS_OIDC_CLIENT_SECRET": "only-for-tests",
            "AIOPS_OIDC_NAME": "Okapi",
        }
    )


@pytest.fixture(scope="module")
def provider():
    with running_provider() as running:
        yield running


@pytest.fixture
def visit(provider, settings):
    """Returns the browser, and the address to which the provider sends it back."""
    use(settings, provider.url)
    GroupRule.objects.create(group="staff", role=Role.VIEWER)

    def visit(subject, *, query="", browser=None, id_token=None, **claims):
        browser = browser or Client()
        there = browser.get(f"/login/oidc/{query}").url
        return browser, provider.authorize(there, claims | {"sub": subject}, id_token or {})

    return visit


@pytest.fixture
def log_in(visit):
    def log_in(subject, **options):
        browser, back = visit(subject, **options)
        response = browser.get(back)
        return response, User.objects.filter(pk=browser.session.get("_auth_user_id")).first()

    return log_in


def test_groups_give_the_highest_role_and_only_its_teams(log_in):
    shop = Team.objects.create(name="shop")
    GroupRule.objects.create(group="shop-sre", role=Role.APPROVER, confined=True).teams.add(shop)

    response, user = log_in(
        "u1", query="?next=/insights/", preferred_username="mei", groups=["staff", "shop-sre"]
    )

    actor = actor_for(user)
    assert (actor.name, actor.role, actor.team_ids) == ("mei", Role.APPROVER, {shop.pk})
    assert response.url == "/insights/"
    assert not user.has_usable_password()
    assert AuditEntry.objects.get(event="logged_in").context["by"] == "single sign-on"
    assert AuditEntry.objects.get(event="access_changed").after["teams"] == ["shop"]


def test_the_same_person_comes_back_under_another_name(log_in):
    first = log_in("u1", preferred_username="mei", groups=["staff"])[1]

    assert log_in("u1", preferred_username="mei.chen", groups="staff")[1] == first


def test_groups_may_lie_deep_in_a_claim(log_in, settings):
    settings.OIDC_GROUPS_CLAIM = "realm_access.roles"

    assert log_in("u1", realm_access={"roles": ["staff"]})[1]


def test_a_person_in_no_known_group_gets_no_account(log_in):
    response, user = log_in("u1", preferred_username="eve", groups=["Staff", "guests"])

    assert (response.status_code, user, User.objects.count()) == (403, None, 0)
    assert "None of your groups" in response.text
    assert AuditEntry.objects.get(event="login_refused").context["groups"] == ["Staff", "guests"]


def test_leaving_a_group_takes_the_rights_of_ones_tokens_too(log_in):
    GroupRule.objects.create(group="admins", role=Role.ADMIN)
    token = ApiClient(user=log_in("u1", groups=["admins"])[1])
    assert token.get("/api/v1/audit").status_code == 200

    assert log_in("u1", groups=[])[1] is None
    assert token.get("/api/v1/audit").status_code == 403


def test_after_a_restore_the_provider_lets_nobody_in(log_in):
    AccessHold.objects.create(id=1, user_ids=[], token_ids=[])

    response, user = log_in("u1", groups=["staff"])

    assert (response.status_code, user) == (403, None)


def test_a_deactivated_user_stays_out(log_in):
    log_in("u1", groups=["staff"])
    User.objects.update(is_active=False)

    response, user = log_in("u1", groups=["staff"])

    assert (response.status_code, user) == (403, None)


@pytest.mark.parametrize("query", ["", "?process=connect"])
def test_a_local_account_is_never_taken_over(log_in, root, query):
    User.objects.update(email="root@example.com")
    same = {"preferred_username": "Root", "email": "root@example.com", "email_verified": True}

    user = log_in("u1", query=query, browser=root if query else None, groups=["staff"], **same)[1]

    assert (user.username, actor_for(user).role) == ("Root-2", Role.VIEWER)
    assert not hasattr(User.objects.get(username="root"), "identity")


def test_an_answer_counts_once_and_only_in_the_browser_that_asked(visit):
    browser, back = visit("u1", query="?next=https://elsewhere.example/", groups=["staff"])

    assert Client().get(back).status_code == 401
    assert browser.get(back).url == "/"
    browser.logout()
    assert browser.get(back).status_code == 401


def test_using_a_session_does_not_make_it_last_longer(visit):
    browser, back = visit("u1", groups=["staff"])
    browser.get(back)
    ends_at = Session.objects.get().expire_date

    browser.session.save()

    assert Session.objects.get().expire_date == ends_at


def test_an_admin_cannot_give_such_a_user_a_password(log_in, root):
    user = log_in("u1", groups=["staff"])[1]
    form = {"password1": "blue-kettle-91", "password2": "blue-kettle-91", "usable_password": "true"}

    assert root.post(f"/admin/auth/user/{user.pk}/password/", form).status_code == 403
    assert "through the provider" in CliRunner().invoke(main, ["admin", "u1"]).output


def test_a_password_works_while_the_provider_is_down(client, settings):
    make_user("sam")
    with web_server(lambda request: (502, "Bad gateway")) as provider:
        use(settings, provider.url)
        assert "Log in with Okapi" in client.get("/login/").text
        failed = client.get("/login/oidc/")

    assert (failed.status_code, "does not answer" in failed.text) == (503, True)
    assert client.post("/login/", {"username": "sam", "password": PASSWORD}).url == "/"


def test_without_a_provider_there_is_no_way_in_but_a_password(client):
    assert "Log in with" not in client.get("/login/").text
    for url in ("/login/oidc/", "/login/oidc/callback/", "/accounts/signup/"):
        assert client.get(url).status_code == 404


@pytest.mark.parametrize(
    "flaw", [{"aud": "another"}, {"iss": "https://another.example"}, {"exp": 1}, {"sub": "u2"}]
)
def test_an_id_token_that_is_not_for_this_login_is_refused(log_in, flaw):
    response, user = log_in("u1", groups=["staff"], id_token=flaw)

    assert (response.status_code, user) == (401, None)


def test_groups_may_be_in_the_id_token_alone(log_in):
    assert log_in("u1", id_token={"groups": ["staff"]})[1]


def test_tokens_work_only_while_the_provider_vouches_for_their_owner(log_in):
    token = ApiClient(user=log_in("u1", groups=["staff"])[1])
    local = ApiClient(user=make_user("local"))
    assert token.get("/api/v1/incidents").status_code == 200

    User.objects.update(last_login=clock.now() - timedelta(days=8))
    refused = token.get("/api/v1/incidents")
    assert refused.status_code == 401 and "single sign-on for 7 days" in refused.text
    assert local.get("/api/v1/incidents").status_code == 200

    log_in("u1", groups=["staff"])
    assert token.get("/api/v1/incidents").status_code == 200
