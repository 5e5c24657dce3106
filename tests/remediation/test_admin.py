from datetime import timedelta

import pytest
from django.urls import reverse

from aiops.audit.models import AuditEntry
from aiops.connectors.errors import ConnectorError
from aiops.core import clock
from aiops.core.roles import SYSTEM, Role
from incidents.catalog.models import Target
from remediation.models import Decision, FreezeWindow, PolicySettings, Reservation, Strike
from runbooks import versions
from runbooks.models import AllowedRunbook, Runbook
from tests.support.fixes import FIXING, RUNBOOK, allow_unattended, diagnosed, turn
from tests.support.jobs import run_jobs
from tests.support.people import make_user
from tests.support.runbooks import definition

WHAT_IF = "admin:remediation_what_if"


@pytest.fixture
def site(client, db):
    client.force_login(make_user("root", Role.ADMIN))
    return client


def ask(site, target, **more):
    question = {"target": target and target.pk, "author": "runbook", "runbook": RUNBOOK}
    question |= {"risk": "low", "confidence": 0.95, "blast_radius": 1} | more
    return site.get(reverse(WHAT_IF), {key: it for key, it in question.items() if it})


def freeze(**fields):
    FreezeWindow.objects.create(
        name="sale", starts_at=clock.now(), ends_at=clock.now() + timedelta(days=1), **fields
    )


def flag():
    Runbook.objects.get().flags.create(reason="It failed.", at=clock.now())


@pytest.mark.parametrize(
    ("prepare", "mode"),
    [
        (lambda: AllowedRunbook.objects.all().delete(), "approval"),
        (lambda: None, "auto"),
        (flag, "approval"),
        (freeze, "manual"),
        (lambda: freeze(allows_approved=True), "approval"),
        (lambda: freeze(environment="staging"), "auto"),
    ],
)
def test_what_if_gives_the_answer_that_a_real_plan_then_gets(site, dials, prepare, mode):
    cart = dials.add("cart").target
    versions.publish(definition(RUNBOOK), actor=SYSTEM)
    allow_unattended()
    prepare()

    page = ask(site, cart)
    incident = diagnosed(turn("cart"))
    run_jobs(*FIXING)

    real = incident.plans.get().decisions.first()
    assert (str(page.context["decision"]), real.mode) == (str(real), mode)
    assert real.reasons[0] in page.text


def test_what_if_promises_no_fix_where_none_could_be_planned(site, dials):
    cart = dials.add("cart").target
    versions.publish(definition(RUNBOOK), actor=SYSTEM)
    versions.publish(definition("advice", action=[]), actor=SYSTEM)
    for name in (RUNBOOK, "advice", "misspelt"):
        allow_unattended(name)
    assert ask(site, cart, runbook="advice").context["decision"].mode == "manual"
    assert "No active runbook is called misspelt." in ask(site, cart, runbook="misspelt").text
    assert "Choose the runbook" in ask(site, cart, runbook="").text
    # With no target, no freeze would seem to apply.
    assert ask(site, None).context["decision"] is None

    Target.objects.update(write_connection=None)
    decision = ask(site, cart).context["decision"]
    incident = diagnosed(turn("cart"))
    run_jobs(*FIXING)
    incident.refresh_from_db()
    assert (decision.mode, decision.reasons) == ("manual", [incident.status_reason])


def test_what_if_names_a_bad_figure_and_is_for_admins(site):
    page = site.get(reverse(WHAT_IF), {"confidence": "90"})
    assert "less than or equal to 1" in page.text
    site.force_login(make_user("li", Role.APPROVER))
    assert site.get(reverse(WHAT_IF)).status_code == 302


def test_an_edit_of_the_matrix_is_audited_and_shown(site):
    url = reverse("admin:remediation_policysettings_change", args=[1])
    form = site.get(url).context["adminform"].form
    values = {field.name: field.value() for field in form if field.value() not in (None, False)}
    assert site.post(url, values | {"high_auto_from": 0.97}).status_code == 302

    assert PolicySettings.load().high_auto_from == 0.97
    assert AuditEntry.objects.get(kind="configuration").after["high_auto_from"] == 0.97
    top, second = site.get(reverse(WHAT_IF)).context["matrix"][:2]
    assert (top.confidence_from, top.cells[2]) == (0.97, ("auto", "approval"))
    assert second.cells[2] == ("approval", "approval")


def test_an_admin_can_release_a_target_and_reset_a_breaker(site, dials):
    def lose_the_answer():
        raise ConnectorError("Timed out.")

    allow_unattended()
    dials.add("cart")
    dials.at("after", "turn cart 1", lose_the_answer)
    incident = diagnosed(turn("cart", provable=False))
    run_jobs(*FIXING)

    for model, action in ((Decision, None), (Reservation, "release"), (Strike, "reset")):
        url = reverse(f"admin:remediation_{model._meta.model_name}_changelist")
        assert incident.title in site.get(url).text
        if action:
            site.post(url, {"action": action, "_selected_action": model.objects.get().pk})
            assert not model.objects.exists()
