import pytest
from django.db import DatabaseError, transaction

from aiops.audit.models import AuditEntry
from aiops.commands.runbook_import import import_file
from aiops.core.errors import ConflictError, ForbiddenError, RefusedError
from aiops.core.roles import SYSTEM, Actor, Role
from remediation import approvals
from runbooks import review, versions
from runbooks.models import RunbookVersion
from tests.support.people import make_user
from tests.support.runbooks import definition, full


def statuses(name="logs-full"):
    found = RunbookVersion.objects.filter(runbook__name=name).order_by("number")
    return list(found.values_list("status", flat=True))


def test_a_draft_goes_back_and_forth_and_every_move_is_audited(responder, approver):
    first = review.save_draft(definition(), actor=responder)
    assert review.save_draft(definition(), actor=responder) == first
    with pytest.raises(RefusedError, match="what should change"):
        review.request_changes(first.pk, actor=approver)
    review.request_changes(first.pk, actor=approver, note="Too eager.")
    second = review.save_draft(definition(checks=[full(95)]), actor=responder, replaces=first.pk)
    assert versions.active_version("logs-full") is None
    review.approve(second.pk, actor=approver)
    third = review.save_draft(definition(checks=[full(99)]), actor=responder, replaces=second.pk)
    assert [line for line in review.diff(third)[2:] if line[0] in "+-"] == [
        "-    value: 95",
        "+    value: 99",
    ]
    review.approve(third.pk, actor=approver)
    review.restore(second.pk, actor=approver)

    assert statuses() == ["replaced", "active", "retired"]
    told = AuditEntry.objects.filter(object_type="runbooks.runbookversion", object_id=second.pk)
    assert list(told.order_by("pk").values_list("event", "actor")) == [
        ("runbook_drafted", "responder"),
        ("runbook_approved", "approver"),
        ("runbook_retired", "approver"),
        ("runbook_restored", "approver"),
    ]


def test_what_was_never_approved_cannot_become_active_by_another_way(responder, approver):
    draft = review.save_draft(definition(), actor=responder)
    assert review.actions_for(draft, responder) == ["reject"]
    confined = Actor("tess", Role.APPROVER, 999, frozenset({1}))
    for actor in (responder, confined):
        with pytest.raises(ForbiddenError):
            review.approve(draft.pk, actor=actor)
    with pytest.raises(ConflictError):
        review.restore(draft.pk, actor=approver)
    review.reject(draft.pk, actor=approver)
    for action in (review.approve, review.restore):
        with pytest.raises(ConflictError):
            action(draft.pk, actor=approver)


def test_an_author_approves_their_own_draft_only_as_the_sites_one_reviewer(approver):
    own = review.save_draft(definition(), actor=approver)
    other = make_user("olga", Role.APPROVER)
    by_token = Actor("approver (token ci)", Role.APPROVER, approver.user_id)
    for actor in (approver, by_token):
        with pytest.raises(ForbiddenError, match="another reviewer"):
            review.approve(own.pk, actor=actor)

    other.is_active = False
    other.save()
    assert review.approve(own.pk, actor=approver).status == "active"


def test_the_database_refuses_a_change_to_a_version(responder):
    draft = review.save_draft(definition(), actor=responder)

    with pytest.raises(DatabaseError), transaction.atomic():
        RunbookVersion.objects.filter(pk=draft.pk).update(body={})


def test_the_library_leaves_alone_what_the_site_has_decided(approver, monkeypatch):
    shipped = [definition(name) for name in ("kept", "retired", "own", "restored")]
    monkeypatch.setattr(versions, "library", lambda: shipped)
    versions.install_library()
    versions.retire("retired", actor=SYSTEM)
    versions.publish(definition("own", title="Ours"), actor=SYSTEM)
    old = versions.active_version("restored")
    shipped[:] = [definition(each.name, title="Better") for each in shipped]
    versions.install_library()
    review.restore(old.pk, actor=approver)
    versions.install_library()

    assert {v.runbook.name: v.definition.title for v in versions.active_versions()} == {
        "kept": "Better",
        "own": "Ours",
        "restored": "Logs fill the disk",
    }


def test_a_plan_keeps_the_version_that_it_started_with(estate):
    versions.publish(definition(verify=[full(50, op="<")]), actor=SYSTEM)
    log = estate.fill("cart")
    incident = estate.alert("WritesFailing", "cart")
    narrower = [{"action": "clean_disk", "args": {"pattern": "*.gz"}}]
    versions.publish(definition(action=narrower), actor=SYSTEM)

    assert approvals.pending_request(incident.pk).plan.runbook_version == 1
    assert estate.approve(incident).last_event == "verify_passed"
    assert not log.exists()


def test_the_choice_among_several_runbooks_is_explained(estate):
    only_cart = {"alerts": ["WritesFailing"], "matchers": 'service="cart"'}
    shipped = definition("a-shipped", [full(), full(80)], failure_mode="logs pile up")
    versions.publish(shipped, actor=SYSTEM, from_library=True)
    for each in (
        definition("e-plain"),
        definition("d-plain"),
        definition("c-more-checks", [full(), full(80)]),
        definition("z-narrow", [full(100)], detect=only_cart),
    ):
        versions.publish(each, actor=SYSTEM)
    estate.fill("cart")

    diagnosis = estate.alert("WritesFailing", "cart").diagnoses.get()

    assert diagnosis.reasons[0] == (
        "Runbook c-more-checks v1 matches WritesFailing. "
        "Tried before it, and not confirmed: z-narrow. "
        "It goes before d-plain, because it has more checks. "
        "It goes before e-plain, because it has more checks. "
        "It goes before a-shipped, because it is the site's own."
    )


def test_retiring_restoring_and_replacing_keep_the_verdict(responder, approver):
    first = review.save_draft(definition(), actor=responder)
    review.request_changes(first.pk, actor=approver, note="Too eager.")
    second = review.save_draft(definition(checks=[full(95)]), actor=responder, replaces=first.pk)
    review.approve(second.pk, actor=approver, note="Good.")
    review.retire(second.pk, actor=SYSTEM, note="Unsure.")
    review.restore(second.pk, actor=SYSTEM, note="It was right.")

    said = RunbookVersion.objects.order_by("pk")
    assert list(said.values_list("reviewed_by", "review_note", "status_by", "status_note")) == [
        ("approver", "Too eager.", "responder", "logs-full v2 took its place."),
        ("approver", "Good.", "system", "It was right."),
    ]


def test_a_draft_that_is_sent_again_keeps_each_note_once(responder, approver):
    for actor, note in [(responder, "One."), *[(responder, "Two.")] * 2, (approver, "Mine too.")]:
        review.save_draft(definition(), actor=actor, note=note)

    assert RunbookVersion.objects.get().note == "One.\n\nTwo.\n\napprover: Mine too."


def test_an_import_closes_only_ones_own_draft_and_says_what_it_did(responder, approver):
    def imported(actor, percent):
        text = definition(checks=[full(percent)]).as_yaml()
        return " ".join(import_file("mine.yaml", text.encode(), actor).warnings)

    imported(responder, 91)
    assert "The draft logs-full v1 by responder is open too" in imported(approver, 92)
    assert "It takes the place of your draft logs-full v2." in imported(approver, 93)
    assert statuses() == ["draft", "replaced", "draft"]


def test_a_file_that_only_changes_the_name_is_said_to_be_no_rename(responder):
    versions.publish(definition("old"), actor=SYSTEM)
    imported = import_file("mine.yaml", definition("new").as_yaml().encode(), responder)

    assert "old v1 says the same under another name" in imported.warnings[0]
