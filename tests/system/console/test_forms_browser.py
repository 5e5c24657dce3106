"""Double clicks, reloads, stale pages and the admin's warnings, in Chromium."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from aiops.accounts.access import actor_for
from aiops.accounts.models import ApiToken
from aiops.audit.models import AuditEntry
from aiops.core import clock
from aiops.core.roles import Role
from incidents import actions
from incidents.alerts.models import Source
from incidents.catalog.models import Dependency, Service
from incidents.notify.models import Channel, Level
from incidents.states import Status
from remediation.models import FreezeWindow
from tests.support.browser import log_in
from tests.support.incidents import incident_in
from tests.support.jobs import run_jobs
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
    page.locator("#result_list").get_by_role("link", name="main").click()
    page.get_by_role("link", name="History").click()
    expect(page.locator(".entries")).to_contain_text("Changed level main")
    page.goto(f"{live_server.url}/admin/notify/channel/{Channel.objects.get().pk}/delete/")
    expect(page.get_by_text("Nobody would be paged by the route main, level 2.")).to_be_visible()


def test_an_admin_tries_things_before_relying_on_them(page, live_server, awaiting_approval):
    make_user("root", Role.ADMIN)
    now = clock.now()
    FreezeWindow.objects.create(name="sale", starts_at=now, ends_at=now + timedelta(days=1))
    orders, cart = Service.objects.get(), Service.objects.create(name="cart")
    Dependency.objects.create(caller=orders, callee=cart)
    log_in(page, live_server.url, "root", PASSWORD)

    page.goto(f"{live_server.url}/admin/remediation/policysettings/")
    page.get_by_role("link", name="what would happen if").click()
    page.locator("#id_target").select_option(index=1)
    page.locator("#id_runbook").select_option("disk-full")
    page.get_by_role("button", name="Ask").click()
    expect(page.locator("#answer")).to_contain_text("sale")

    page.goto(f"{live_server.url}/admin/catalog/service/{orders.pk}/change/")
    page.locator("#calls-group .add-row").click()
    page.locator("#id_calls-1-callee + .select2").click()
    page.locator(".select2-results").get_by_text("cart").click()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("This is there already.")).to_be_visible()

    page.goto(f"{live_server.url}/admin/connectors/connection/add/")
    page.locator("#id_name").fill("near")
    page.locator("#id_kind").select_option("local")
    page.get_by_role("button", name="Save and test").click()
    expect(page.get_by_text("Being tested")).to_be_visible()
    run_jobs()
    expect(page.get_by_text("Works", exact=True)).to_be_visible()

    page.goto(f"{live_server.url}/profile/")
    expect(page.locator("a[href='/api/docs']")).to_be_visible()
    page.get_by_label("Language").select_option("zh-hans")
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_role("link", name="管理", exact=True).click()
    expect(page.locator(".sections")).to_contain_text("审计")
