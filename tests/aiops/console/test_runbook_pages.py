"""The runbook pages and the review, in the console and in the admin."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from aiops.audit.models import AuditEntry
from aiops.core import clock
from aiops.core.roles import SYSTEM, Role
from aiops.workflows.paging import contents
from aiops.workflows.paging.cards import draw_card
from aiops.workflows.runbook_links import version_url
from learning.models import KnowledgeDocument
from remediation.actions import catalogue
from remediation.models import Execution
from runbooks import records, review
from runbooks.models import AllowedRunbook, Runbook, RunbookVersion
from runbooks.schema import read_definitions
from runbooks.versions import active_version, install_library, library, publish
from tests.support.console import logged_in
from tests.support.jobs import run_jobs
from tests.support.library import install_shipped
from tests.support.people import make_user
from tests.support.runbook_pages import BRANCHING, LOGS_PILE_UP, draft, queries_for
from tests.support.runbooks import awaiting_review, definition

pytestmark = pytest.mark.django_db
PAGE = "/runbooks/logs-pile-up/"
STRICTER = LOGS_PILE_UP.replace("85", "95")


def in_admin(version):
    return reverse("admin:runbooks_runbookversion_change", args=[version.pk])


def upload(client, **files):
    sent = [SimpleUploadedFile(name.replace("_", "."), content) for name, content in files.items()]
    return client.post("/runbooks/-/import/", {"files": sent})


def test_a_review_shows_the_incident_the_diff_and_the_backtest(console, root, awaiting_approval):
    review.approve(draft(text=STRICTER).pk, actor=SYSTEM)
    version = draft(source_incident_id=awaiting_approval.pk, note="<b>Sooner</b>")
    console.post(f"/incidents/{awaiting_approval.pk}/confirm-cause/")
    in_console = console.get(f"{PAGE}v2/").text + console.get(f"{PAGE}v2/backtest/").text

    for text in (in_console, root.get(in_admin(version)).text):
        assert awaiting_approval.title in text
        assert "&lt;b&gt;Sooner" in text
        assert "<del>-    value: 95</del><ins>+    value: 85</ins>" in text
        assert "agrees with the confirmed cause" in text
    assert f"{PAGE}v2/" in console.get("/").text
    assert f"{PAGE}v2/" in console.get("/reviews/").text


def test_evidence_that_was_never_recorded_is_said_to_be_so(console, awaiting_approval):
    draft(text=LOGS_PILE_UP.replace("disk_usage", "deleted_open_files"))

    assert "Evidence was never recorded" in console.get(f"{PAGE}v1/backtest/").text


def test_each_person_is_offered_only_what_they_may_do(console):
    draft()
    author, viewer = logged_in(make_user("rene", Role.APPROVER)), make_user("vi", Role.VIEWER)

    def offered(client):
        return set(client.get(f"{PAGE}v1/").context["offers"])

    assert offered(console) == {"approve", "request_changes", "reject"}
    assert offered(author) == {"request_changes", "reject"}
    assert offered(logged_in(viewer)) == set()
    assert "another reviewer must approve" in author.get(f"{PAGE}v1/").text

    console.post(f"{PAGE}v1/approve/")
    assert offered(console) == {"retire"}
    late = console.post(f"{PAGE}v1/reject/", {"note": "Too broad"})
    assert late.status_code == 409
    assert "Too broad" in late.text


def test_the_admin_changes_a_runbook_only_through_a_review(root):
    version = draft()
    own = review.save_draft(
        read_definitions(STRICTER.encode(), "")[0], actor=root.get("/").context["actor"]
    )
    make_user("ada", Role.APPROVER)

    root.post(in_admin(version), {"status": "active", "body": "{}", "_save": "1"})
    root.post(in_admin(own), {"action": "approve"})
    assert (
        root.post(in_admin(version).replace("change", "delete"), {"post": "yes"}).status_code == 403
    )
    assert active_version("logs-pile-up") is None

    root.post(in_admin(version), {"action": "approve", "note": "Fine"})
    assert active_version("logs-pile-up") == version
    assert AuditEntry.objects.get(event="runbook_approved").actor == "root"


def test_a_good_record_is_offered_to_an_admin_and_a_flag_takes_it_back(
    console, root, awaiting_approval, monkeypatch
):
    monkeypatch.setattr(records, "FIXES_FOR_A_SUGGESTION", 1)
    console.post(f"/approvals/{awaiting_approval.plans.get().request.pk}/approve/")
    run_jobs()
    Execution.objects.update(state=Execution.State.VERIFIED)

    assert "Could run unattended" in root.get("/").text
    assert "allow-unattended" in root.get("/runbooks/disk-full/").text
    assert "allow-unattended" not in console.get("/runbooks/disk-full/").text
    root.post("/runbooks/disk-full/allow-unattended/")
    assert AllowedRunbook.objects.get(runbook__name="disk-full").targets == ["orders-logs"]

    Runbook.objects.get(name="disk-full").flags.create(
        reason="It failed on Monday.", at=clock.now()
    )
    flagged = console.get("/runbooks/disk-full/").text
    assert "It failed on Monday." in flagged
    assert "May run unattended" not in flagged
    root.post("/runbooks/disk-full/clear-flag/")
    assert "May run unattended" in console.get("/runbooks/disk-full/").text


def test_a_reviewer_is_told_that_a_draft_would_run_unattended(root):
    version = draft()
    assert "can run unattended" not in root.get(version_url(version)).text

    AllowedRunbook.objects.create(runbook=version.runbook)
    for page in (version_url(version), in_admin(version)):
        assert "can run unattended" in root.get(page).text


def test_a_runbook_whose_action_is_gone_stops_no_other_and_can_be_edited(root, estate, monkeypatch):
    stale = publish(definition("a-stale", action=[{"action": "cordon_node"}]), actor=SYSTEM)
    publish(definition(), actor=SYSTEM)
    monkeypatch.delitem(catalogue(), "cordon_node")
    estate.fill("cart")

    assert estate.alert("WritesFailing", "cart").plans.get().runbook == "logs-full"
    for page in ("/runbooks/a-stale/", version_url(stale), in_admin(stale)):
        assert "a-stale v1 is no longer valid" in root.get(page).text
    assert "action: cordon_node" in root.get(version_url(stale, "edit_runbook")).text


def test_an_export_comes_back_unchanged_and_an_edited_one_as_a_draft(console):
    install_library()
    exported = console.get("/runbooks/-/export/").content
    assert len(read_definitions(exported, "export")) == len(library())

    assert "Nothing differs" in upload(console, all_yaml=exported).text
    assert not awaiting_review()

    from_windows = b"\xef\xbb\xbf" + LOGS_PILE_UP.replace("\n", "\r\n").encode()
    upload(console, mine_YML=from_windows, notes_md=b"# Disk full\n\nDelete old logs.")
    assert [(str(it), it.origin) for it in awaiting_review()] == [("logs-pile-up v1", "file")]
    assert KnowledgeDocument.objects.get().name == "notes.md"
    upload(console, mine_yml=STRICTER.encode())
    assert [str(it) for it in awaiting_review()] == ["logs-pile-up v2"]


def test_a_wrong_file_names_its_line_and_leaves_nothing(console):
    wrong = f"{LOGS_PILE_UP}---\n{LOGS_PILE_UP.replace('clean_disk', 'wipe')}"

    text = upload(console, two_yaml=wrong.encode(), scan_pdf=b"%PDF").text

    assert "two.yaml:30: action[0]" in text
    assert "The name of scan.pdf must end in" in text
    assert not RunbookVersion.objects.exists()


def test_a_plan_shows_its_branches_and_a_person_answers_its_task(console, awaiting_approval):
    review.approve(draft(text=BRANCHING).pk, actor=SYSTEM)
    incident, page = awaiting_approval, awaiting_approval.get_absolute_url()
    console.post(f"{page}take-over/")
    console.post(f"{page}retry/")
    run_jobs()
    console.post(f"/approvals/{incident.plans.last().request.pk}/approve/")
    run_jobs()
    learned = draft("learned", source_incident_id=incident.pk)

    waiting = console.get(page)
    done = waiting.context["choices"][0]
    assert "Tell the owners" in console.get("/").text
    for shown in (f'href="{PAGE}v1/"', "depth-2", "It runs only after a failure", str(learned)):
        assert shown in waiting.text
    incident.refresh_from_db()
    for link in (f"{PAGE}v1/", "/runbooks/learned/v1/"):
        assert link in draw_card(contents.of(incident)).as_text()

    url, task = done.url.split("?task=")
    assert console.post(url, {"task": task, "note": "Told Bo"}).status_code == 302
    assert console.post(url, {"task": task}).status_code == 409
    run_jobs()
    assert "Done by ada. Told Bo" in console.get(page).text
    assert "Not needed" in console.get(page).text


def test_a_runbook_is_found_by_its_alert(console):
    draft()

    assert PAGE in console.get("/runbooks/?q=diskfull").text
    assert PAGE not in console.get("/runbooks/?q=replica").text


def test_a_runbook_that_names_no_alert_is_listed_by_finding_and_matchers(console):
    install_shipped("redis-memory-limit")

    assert "memory limit reached · technology=" in console.get("/runbooks/").text


def test_pages_take_as_many_queries_for_many_rows(root):
    urls = ["/", "/runbooks/", "/reviews/", PAGE, f"{PAGE}v2/"]
    urls += ["/admin/runbooks/runbook/", "/admin/runbooks/runbookversion/"]

    def add(number):
        review.approve(draft(text=LOGS_PILE_UP.replace("85", f"1{number}")).pk, actor=SYSTEM)
        draft(text=LOGS_PILE_UP.replace("85", f"2{number}"))
        review.request_changes(draft(f"other-{number}").pk, actor=SYSTEM, note="No")

    add(0)
    few = [queries_for(root, url) for url in urls]
    for number in range(1, 4):
        add(number)

    assert [queries_for(root, url) for url in urls] == few
