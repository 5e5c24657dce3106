"""The reviewer's and the author's path, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from aiops.core.roles import Role
from aiops.workflows import live_trials
from runbooks.versions import active_version
from tests.support.browser import leave, log_in
from tests.support.jobs import run_jobs
from tests.support.people import PASSWORD, make_user
from tests.support.runbook_pages import LOGS_PILE_UP, draft

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_draft_is_sent_back_reworked_in_the_editor_and_approved(
    live_server, page, awaiting_approval, tmp_path
):
    draft(source_incident_id=awaiting_approval.pk)
    make_user("ada", Role.APPROVER)
    make_user("rene", Role.RESPONDER)

    log_in(page, live_server.url, "ada", PASSWORD)
    page.get_by_role("link", name="Rotated logs pile up").click()
    expect(page.locator("#backtest")).to_contain_text("used_percent is 90%; expected > 85%")
    decide(page, "Request changes", "Tell them only if it is still full")
    leave(page)

    log_in(page, live_server.url, "rene", PASSWORD)
    page.goto(f"{live_server.url}/runbooks/logs-pile-up/v1/edit/")
    expect(page.get_by_text("Tell them only if it is still full")).to_be_visible()
    build_a_branch(page)
    break_and_mend_the_yaml(page)
    lose_the_connection(page)
    page.get_by_role("button", name="Try it").click()
    page.get_by_role("button", name="Try the checks on this incident").click()
    expect(page.locator("#results")).to_contain_text("used_percent is 90%; expected > 88%")
    page.get_by_label("Note for the reviewer").fill("Only if it is still full now")
    expect(page.locator("#results")).to_contain_text("It would match")
    try_with_live_probes(page)
    page.get_by_label("Title").fill("Typed while offline, then tried")
    expect(page.locator("#results")).to_have_text(re.compile("^That has changed"))
    page.get_by_role("button", name="Send for review").first.click()
    expect(page.get_by_text("logs-pile-up v2 is waiting for review")).to_be_visible()
    assert page.evaluate("Object.keys(localStorage).filter(key => key.startsWith('runbook'))") == []
    leave(page)

    log_in(page, live_server.url, "ada", PASSWORD)
    page.get_by_role("link", name="Typed while offline").click()
    expect(page.get_by_text("Only if it is still full now")).to_be_visible()
    expect(page.locator("#asked-for")).to_contain_text("Tell them only if it is still full")
    decide(page, "Approve", "Better")
    assert active_version("logs-pile-up").body["action"] == [
        {"action": "clean_disk"},
        {
            "condition": {"probe": "disk_usage", "op": ">", "value": 80},
            "then": [{"human": "Tell the owners"}],
        },
    ]
    rename_and_retire(page)
    import_beside_a_colleague(page, live_server.url, tmp_path / "spool.yaml")


def rename_and_retire(page):
    page.get_by_role("link", name="Edit").click()
    page.get_by_role("button", name="YAML").click()
    text = page.get_by_role("textbox", name="YAML")
    renamed = text.input_value().replace("name: logs-pile-up", "name: old-logs")
    text.fill(renamed.replace("action: clean_disk", "{action: clean_disk, target: lgos}"))
    expect(page.locator("#problems")).to_contain_text("renames logs-pile-up to old-logs")
    expect(page.locator("#problems")).to_contain_text("is registered as 'lgos'")
    page.get_by_role("button", name="Send for review").first.click()
    expect(page.get_by_text("the runbook logs-pile-up is called old-logs")).to_be_visible()
    expect(page.get_by_text("is registered as 'lgos'")).to_be_visible()
    decide(page, "Approve", "A better name")
    assert (active_version("logs-pile-up"), active_version("old-logs").number) == (None, 3)
    decide(page, "Retire", "Not needed")
    expect(page.locator("#verdicts")).to_contain_text(re.compile(r"Not needed[\s\S]*A better name"))


def import_beside_a_colleague(page, site, file):
    draft("spool")
    file.write_text(LOGS_PILE_UP.replace("logs-pile-up", "spool").replace("85", "95"))
    page.goto(f"{site}/runbooks/-/import/")
    page.get_by_label("Files").set_input_files(file)
    page.get_by_role("button", name="Import").dblclick()
    expect(page.get_by_text("The draft spool v1 by rene is open too")).to_be_visible()
    page.reload()
    expect(page.locator("main .items")).to_contain_text("v2")


def decide(page, verdict, note):
    page.get_by_role("link", name=verdict).click()
    page.get_by_role("dialog").get_by_role("textbox").fill(note)
    page.get_by_role("dialog").get_by_role("button", name=verdict).click()
    expect(page.get_by_text(f"Done: {verdict}")).to_be_visible()


def item(page, path):
    return page.locator(f'[id="at-{path}"]')


def drag(page, step, branch):
    """The drag begins before the page scrolls to where it ends."""
    step.locator(".grip").hover()
    page.mouse.down()
    step.hover()
    branch.hover()
    branch.hover()
    page.mouse.up()


def build_a_branch(page):
    item(page, "action").get_by_role("button", name="Add: Condition").click()
    condition = item(page, "action.2")
    expect(condition.get_by_label("Probe")).to_be_focused()
    condition.get_by_label("Probe").select_option("disk_usage")
    condition.get_by_label("Comparison").select_option(">")
    condition.get_by_label("Value").press_sequentially("80")
    expect(page.locator("#pane-flow")).to_contain_text("disk_usage.used_percent > 80")
    expect(condition.get_by_label("Value")).to_be_focused()

    drag(page, item(page, "action.1"), item(page, "action.2.otherwise"))
    moved = item(page, "action.1.otherwise.0")
    expect(moved).to_contain_text("Tell the owners")

    # The same without a mouse.
    moved.get_by_label("Move to").press("Enter")
    moved.get_by_role("button", name="If it holds").press("Enter")
    expect(item(page, "action.1.then.0").get_by_label("Move to")).to_be_focused()
    item(page, "action.0").get_by_role("button", name="Move down").press("Enter")
    expect(item(page, "action.1")).to_contain_text("clean_disk")
    page.get_by_role("button", name="Undo").click()
    expect(item(page, "action.0")).to_contain_text("clean_disk")
    expect(page.locator("#problems")).to_contain_text("The runbook is complete")


def break_and_mend_the_yaml(page):
    page.get_by_role("button", name="YAML").click()
    source = page.get_by_role("textbox", name="YAML")
    text = source.input_value()
    source.fill(text.replace("value: 85", "value: 85: 3"))
    expect(page.locator("#gutter mark")).to_have_text("13")
    source.fill(text.replace("value: 85", "value: 88"))
    expect(item(page, "diagnose.checks.0").get_by_label("Value")).to_have_value("88")


def try_with_live_probes(page):
    page.get_by_label("Run the probes now").check()
    page.get_by_role("button", name="Try the checks on this incident").click()
    expect(page.locator("#results")).to_contain_text("The probes are waiting for a worker")
    run_jobs(live_trials.RUN)
    expect(page.locator("#results")).to_contain_text("It would")


def lose_the_connection(page):
    page.context.set_offline(True)
    page.get_by_label("Title").fill("Typed while offline")
    expect(page.get_by_text("Your work is kept in this browser")).to_be_visible()
    page.context.set_offline(False)
    page.reload()
    expect(page.get_by_label("Title")).to_have_value("Typed while offline")
    expect(page.locator("[name=yaml]")).to_have_value(re.compile("title: Typed while offline"))
