import pytest
from django.urls import reverse

from aiops.audit.models import AuditEntry
from aiops.connectors.errors import ConnectorError
from aiops.core.roles import Role
from remediation.models import Decision, PolicySettings, Reservation, Strike
from tests.support.fixes import FIXING, RUNBOOK, allow_unattended, diagnosed, turn
from tests.support.jobs import run_jobs
from tests.support.people import make_user

WHAT_IF = "admin:remediation_what_if"


@pytest.fixture
def site(client, db):
    client.force_login(make_user("root", Role.ADMIN))
    return client


def test_what_if_gives_the_answer_that_a_real_plan_then_gets(site, dials):
    cart = dials.add("cart").target
    question = {"target": cart.pk, "author": "runbook", "runbook": RUNBOOK, "risk": "low"}
    question |= {"confidence": 0.95, "blast_radius": 1}
    modes = []
    for prepare in (lambda: None, allow_unattended, lambda: None):
        prepare()
        page = site.get(reverse(WHAT_IF), question)
        incident = diagnosed(turn("cart"))
        run_jobs(*FIXING)
        real = incident.plans.get().decisions.first()
        assert str(page.context["decision"]) == str(real)
        assert real.reasons[0] in page.text
        modes.append(real.mode)
    assert modes == ["approval", "auto", "approval"]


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
