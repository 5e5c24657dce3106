"""Writing a post-mortem and finding a document, in Chromium."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections
from playwright.sync_api import expect

from aiops.core.roles import SYSTEM
from learning.knowledge import add_document
from learning.models import KnowledgeDocument
from learning.reports.content import SectionName
from learning.reports.drafts import DRAFT
from learning.reports.versions import edit_section
from tests.support.browser import log_in
from tests.support.jobs import run_jobs
from tests.support.people import PASSWORD, make_user
from tests.support.postmortems import SYMPTOM

pytestmark = pytest.mark.django_db(transaction=True)

GUIDE = b"""# Cart
<img src="a.png"> ![graph](b.png)

## When checkout is failing
Check the **provider's key**.

| Key | Days |
|---|--:|
| live | 90 |
"""


def test_a_post_mortem_is_edited_drafted_exported_and_printed(live_server, page, stories, request):
    incident, ada = stories.fixed(), make_user("ada")
    page.set_viewport_size({"width": 390, "height": 844})
    log_in(page, live_server.url, ada.username, PASSWORD)
    dialog, summary = page.get_by_role("dialog"), page.locator("#summary")

    page.goto(f"{live_server.url}{incident.get_absolute_url()}report/")
    expect(summary).to_contain_text(SYMPTOM)
    assert page.locator("#cause .plot path").bounding_box()["width"] > 200
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.get_by_role("link", name="Edit Summary").click()
    dialog.get_by_label("Summary").fill("Carts were **down**.")
    seen = incident.reports.last()
    edit_section(incident.pk, SectionName.SUMMARY, "Logs did it.", actor=stories.person, seen=seen)
    dialog.get_by_role("button", name="Edit the report").click()
    expect(dialog).to_contain_text("approver has rewritten this section")
    expect(dialog.get_by_label("What it says now")).to_have_value("Logs did it.")
    expect(dialog.get_by_label("Summary")).to_have_value("Carts were **down**.")
    dialog.get_by_label("Summary").fill("Carts were **down**. Logs did it.")
    dialog.get_by_role("button", name="Edit the report").click()
    expect(summary.locator("strong")).to_have_text("down")

    request.getfixturevalue("model").will({"summary": "A disk.", "lessons": "Nobody was paged."})
    page.reload()
    page.get_by_role("button", name="Draft with the model").click()
    expect(page.get_by_text("The model is writing a draft.")).to_be_visible()
    # A model is called in an event loop of its own, and this thread has Playwright's.
    with ThreadPoolExecutor(1) as worker:
        worker.submit(run_jobs, DRAFT).result()
        worker.submit(connections.close_all)
    page.locator("#lessons").get_by_role("link", name="Use this draft").click()
    dialog.get_by_role("button", name="Edit the report").click()
    expect(page.locator("#lessons")).to_contain_text("Drafted by a model, and reviewed by ada.")

    with page.expect_download() as download:
        page.get_by_role("link", name="HTML").click()
    exported = download.value.path().read_text()
    assert "Logs did it." in exported and "A disk." not in exported
    page.emulate_media(media="print")
    printed = page.locator("body").inner_text()
    assert "Logs did it." in printed and "Debug logging" in printed
    assert [text for text in ("A disk.", "Edit", "Versions") if text in printed] == []


def test_a_document_is_found_read_cited_and_removed(live_server, page, stories):
    add_document("cart notes.md", GUIDE, actor=SYSTEM)
    incident = stories.escalated()
    log_in(page, live_server.url, make_user("ada").username, PASSWORD)

    page.goto(f"{live_server.url}/knowledge/")
    page.get_by_role("searchbox").fill("provider")
    page.keyboard.press("Enter")
    expect(page.locator("mark")).to_have_text("provider")
    page.get_by_role("link", name="cart notes.md").click()
    expect(page.get_by_role("cell", name="90")).to_be_visible()

    page.get_by_role("link", name=str(incident)).click()
    expect(page.locator("#documents")).to_contain_text("Check the provider's key.")
    page.get_by_role("link", name="cart notes.md#2").click()
    expect(page.locator(":target + h3")).to_have_text("When checkout is failing")
    expect(page.locator("article img")).to_have_count(0)

    page.get_by_role("link", name="Remove").click()
    expect(page.get_by_role("dialog")).to_contain_text("This cannot be undone.")
    assert KnowledgeDocument.objects.exists()
    page.get_by_role("button", name="Remove the document").click()
    expect(page.get_by_text("No documents yet")).to_be_visible()
