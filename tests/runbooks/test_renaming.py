import pytest
from django.urls import reverse

from aiops.config.apply import apply_document
from aiops.config.export import export_configuration
from aiops.core import clock, yamlfile
from aiops.core.errors import ConflictError
from aiops.core.roles import SYSTEM, Role
from runbooks import records, review, versions
from runbooks.models import AllowedRunbook, Runbook
from tests.support.fixes import FIXING, RUNBOOK, allow_unattended, diagnosed, turn
from tests.support.jobs import run_jobs
from tests.support.people import make_user
from tests.support.runbooks import definition

pytestmark = pytest.mark.django_db


def active():
    return [str(version) for version in versions.active_versions()]


def rename(version, name, responder, approver):
    draft = review.save_draft(definition(name), actor=responder, replaces=version.pk)
    return review.approve(draft.pk, actor=approver)


def apply(**sections):
    return apply_document(yamlfile.load(yamlfile.dump(sections).encode(), "f"), actor=SYSTEM)


def test_a_rename_takes_effect_on_approval_and_a_restore_takes_it_back(responder, approver, client):
    old = versions.publish(definition("old"), actor=SYSTEM)
    old.runbook.flags.create(reason="It failed.", at=clock.now())
    draft = review.save_draft(definition("new"), actor=responder, replaces=old.pk)
    assert active() == ["old v1"]

    review.approve(draft.pk, actor=approver)
    assert active() == ["new v2"]
    assert records.records()["new"].flag_reason == "It failed."
    client.force_login(make_user("vera", Role.VIEWER))
    assert "new v1" in client.get(reverse("console:runbook_version", args=["old", 1])).text

    review.restore(old.pk, actor=approver)
    assert active() == ["old v1"]


def test_a_fix_that_was_proposed_before_a_rename_is_still_that_runbooks(dials, responder, approver):
    dials.add("cart")
    old = versions.publish(definition(RUNBOOK), actor=SYSTEM)
    allow_unattended()
    incident = diagnosed(turn("cart"))
    rename(old, "new", responder, approver)
    run_jobs(*FIXING)

    plan = incident.plans.get()
    assert (plan.made_from, plan.runbook, plan.decisions.first().mode) == (old, "new", "auto")


def test_a_name_that_is_taken_is_refused_also_at_the_approval(responder, approver):
    old = versions.publish(definition("old"), actor=SYSTEM)
    draft = review.save_draft(definition("new"), actor=responder, replaces=old.pk)
    versions.publish(definition("new", title="Another"), actor=SYSTEM)

    with pytest.raises(ConflictError, match="Another runbook is called new"):
        review.approve(draft.pk, actor=approver)
    with pytest.raises(ConflictError, match="Another runbook is called new"):
        review.save_draft(definition("new", title="Again"), actor=responder, replaces=old.pk)
    assert active() == ["new v1", "old v1"]


def test_neither_the_library_nor_a_file_brings_the_old_name_back(responder, approver, monkeypatch):
    monkeypatch.setattr(versions, "library", lambda: [definition("old")])
    versions.install_library()
    apply(allowed_runbooks=[{"name": "old"}])
    rename(versions.active_version("old"), "new", responder, approver)

    versions.install_library()
    applied = apply(
        runbooks=[definition("old").compact()],
        allowed_runbooks=[{"name": "old", "include_discovered": True}],
    )

    assert active() == ["new v2"]
    assert "has been renamed to new" in applied.skipped[0]
    entries = export_configuration()["allowed_runbooks"]
    assert entries == [{"name": "new", "include_discovered": True}]


@pytest.mark.parametrize("listed", [["new"], ["new", "old"]])
def test_the_allow_list_may_be_ahead_of_a_rename(responder, approver, listed):
    old = versions.publish(definition("old"), actor=SYSTEM)
    apply(allowed_runbooks=[{"name": name} for name in listed])
    rename(old, "new", responder, approver)

    assert AllowedRunbook.objects.get().runbook == Runbook.objects.get() == old.runbook


def test_the_allow_list_may_be_ahead_of_a_runbook(client):
    assert apply(allowed_runbooks=[{"name": "later"}, {"name": "gone", "delete": True}]).changes
    assert not apply(allowed_runbooks=[{"name": "later"}]).changes
    client.force_login(make_user("root", Role.ADMIN))
    for route in ("console:runbooks", "admin:runbooks_runbook_changelist"):
        assert ">later<" not in client.get(reverse(route)).text
    listed = client.get(reverse("admin:remediation_allowedrunbook_changelist")).context["cl"]
    assert [(str(entry), entry.active) for entry in listed.result_list] == [("later", False)]

    assert versions.publish(definition("later"), actor=SYSTEM).number == 1
    assert records.records()["later"].allow_listed
