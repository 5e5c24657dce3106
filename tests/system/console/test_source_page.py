import json

from playwright.sync_api import expect

from incidents.alerts.models import Source

SOURCES = "/admin/alerts/source/"


def test_the_preview_follows_the_mapping_as_it_is_typed(live_server, page, root):
    source = Source.objects.create(name="checks", kind="generic")
    page.context.add_cookies(
        [{"name": c.key, "value": c.value, "url": live_server.url} for c in root.cookies.values()]
    )
    page.goto(f"{live_server.url}{SOURCES}{source.pk}/change/")

    page.fill("#sample_body", json.dumps({"check": {"title": "<b>Slow</b>", "app": "cart"}}))
    expect(page.locator("#preview")).to_contain_text("name is required")
    mapping = {"name": "check.title", "labels": {"service": "check.app"}}
    page.fill("#id_field_mapping", json.dumps(mapping))

    expect(page.locator("#preview")).to_contain_text("<b>Slow</b>")
    expect(page.locator("#preview")).to_contain_text("service cart")

    page.fill("#id_field_mapping", json.dumps(mapping | {"status": "check.sate"}))
    expect(page.locator("#preview")).to_contain_text("no status at 'check.sate'")
    page.locator("[name=_save]").click()
    expect(page.get_by_text("Mend the mapping")).to_be_visible()
    assert Source.objects.get().field_mapping == {}
    page.fill("#sample_body", "")
    page.locator("[name=_save]").click()
    expect(page.get_by_text("have not been tried on a body")).to_be_visible()
