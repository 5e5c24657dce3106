"""Double clicks, reloads, stale pages and the admin's warnings, in Chromium."""

import pytest
from playwright.sync_api import expect

from aiops.accounts.access import actor_for
from aiops.accounts.models import ApiToken
from aiops.audit.models import AuditEntry
from aiops.core.roles import Role
from incidents import actions
from incidents.alerts.models import Source
from incidents.notify.models import Channel, Level
from incidents.states import Status
from tests.support.browser import log_in
from tests.support.incidents import incident_in
from tests.support.oncall import configure, route
from tests.support.people import PASSWORD, make_user

pytestmark = pytest.mark.django_db(transaction=True)


def test_no_form_traps_a_hurried_admin(page, live_server, source):
    make_user("root", Role.ADMIN)
    bo, incident = actor_for(make_user("bo", Role.ADMIN)), incident_in(Status.ESCALATED)
    log_in(page, live_server.url, "root", PASSWORD)

    def button(name):
        return page.get_by_role("button", name=name, exact=True)

    page.goto(live_server.url + incident.get_absolute_url())
    page.get_by_role("textbox", name="Comment").fill("Looking")
    button("Comment").dblclick()
    expect(page.locator("#toast")).to_have_text("Done: Comment")
    page.locator("a[href$='/resolve/']").first.dispatch_event("click")
    page.locator("dialog textarea").fill("It was the cache")
    actions.resolve(incident.pk, actor=bo, conclusion="It was DNS")
    page.locator("dialog button.primary").click()
    expect(page.locator("dialog")).to_contain_text("Resolved by a person: It was DNS")
    expect(page.locator("dialog textarea")).to_have_value("It was the cache")
    assert AuditEntry.objects.filter(event="commented").count() == 1

    page.goto(f"{live_server.url}/profile/")
    page.get_by_role("link", name="Change your password").click()
    page.get_by_label("Old password").fill(PASSWORD)
    for field in page.get_by_label("New password").all():
        field.fill("blue-kettle-91")
    button("Change your password").dblclick()
    expect(page.get_by_text("Your password is changed.")).to_be_visible()

    page.goto(f"{live_server.url}/admin/core/apitoken/add/")
    page.locator("#id_name").fill("ci")
    button("Save").dblclick()
    token = page.locator("#token").inner_text()
    page.reload()
    expect(page.locator("#token")).to_have_text(token)
    assert ApiToken.objects.count() == 1

    page.goto(f"{live_server.url}/admin/alerts/source/{source.pk}/change/")
    page.locator("#id_name").fill("renamed")
    Source.objects.update(environment="staging")
    button("Save").click()
    expect(page.get_by_text("This changed after you opened the form")).to_be_visible()
    button("Save").click()
    page.get_by_label("Save anyway").check()
    button("Save").click()
    page.wait_for_url("**/admin/alerts/source/")
    assert list(Source.objects.values_list("name", "environment")) == [("renamed", "staging")]

    page.goto(f"{live_server.url}/admin/notify/channel/add/")
    expect(button("Save and send a test page")).to_be_visible()
    page.locator("#id_kind").select_option("apprise")
    page.locator("#id_url").fill("ntfy://hush-hush")
    page.locator("#id_name").fill("not a name")
    button("Save").click()
    expect(page.locator("#id_url[data-kept]")).to_be_visible()
    assert "hush" not in page.content()
    page.locator("#id_name").fill("phone")
    button("Save").click()
    page.wait_for_url("**/admin/notify/channel/")
    assert Channel.objects.get().secrets() == {"url": "ntfy://hush-hush"}

    configure(routes=[route("main", {"channels": ["phone"]}, {"users": ["bo"]})])
    page.goto(f"{live_server.url}/admin/notify/route/{Level.objects.first().route_id}/change/")
    page.locator("#id_levels-0-number").fill("2")
    page.locator("#id_levels-1-number").fill("1")
    button("Save").click()
    page.wait_for_url("**/admin/notify/route/")
    assert [level.names() for level in Level.objects.all()] == [["bo"], ["phone"]]
    page.goto(f"{live_server.url}/admin/notify/channel/{Channel.objects.get().pk}/delete/")
    expect(page.get_by_text("Nobody would be paged by the route main, level 2.")).to_be_visible()
