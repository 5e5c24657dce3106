"""The demo's scenarios, with every part real. Those in this process share one shop."""

import json
import re
import time

import pytest

from aiops.demo.installation import running_demo
from aiops.demo.responder import Responder, UnexpectedError, api_client
from aiops.demo.scenarios import RELAPSE_SECONDS, SCENARIOS
from aiops.demo.shop.carts import MAXMEMORY
from tests.support.browser import log_in
from tests.support.installation import Installation
from tests.support.people import PASSWORD

shared_shop = pytest.mark.xdist_group("demo")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with pytest.MonkeyPatch.context() as environment:
        environment.delenv("AIOPS_LLM_MODEL", raising=False)
        with running_demo(tmp_path_factory.mktemp("demo")) as demo:
            yield demo
            demo.aiops("audit", "verify")


@pytest.fixture(scope="module")
def api(demo):
    token = demo.aiops("token", "add", "tests", "--role", "approver")
    with api_client(demo.stack.url, token) as client:
        yield client


@pytest.fixture
def on_call(demo, api):
    responder = Responder(api, print)
    yield responder
    demo.shop.mend()
    responder.close_all()


@shared_shop
def test_fault_made_on_the_shops_page_is_fixed_by_an_approval_in_the_browser(demo, on_call, page):
    from playwright.sync_api import expect

    make_user = f"User.objects.create_superuser('sam', password={PASSWORD!r})"
    demo.stack.run("django", "shell", "--command", make_user, check=True)

    page.goto(demo.panel.url)
    page.get_by_role("button", name="Crash the storefront").click()
    expect(page.locator("li.down")).to_contain_text("storefront")
    log_in(page, demo.stack.url, "sam", PASSWORD)
    page.get_by_role("link", name=re.compile("ServiceDown|does not answer")).first.click()
    approve = page.get_by_role("button", name="Approve")
    expect(approve).to_be_visible()
    assert demo.shop.visit() == 0
    approve.click()

    expect(page.get_by_text("The gates passed").first).to_be_visible()
    incident = on_call.look()
    assert (incident["status"], incident["tier"], incident["model_calls"]) == ("resolved", 1, 0)
    assert incident["plan"]["request"]["approved_by"] == ["sam"]
    assert demo.shop.visit() == 200


@shared_shop
def test_full_valkey_is_found_behind_an_error_rate_alert_and_given_room(demo, on_call):
    SCENARIOS["cache-full"](demo, on_call)

    outcome = [on_call.incident[key] for key in ("status", "tier", "model_calls")]
    assert outcome == ["resolved", 1, 0]
    assert "8 MB memory limit" in on_call.incident["diagnosis"]["summary"]
    assert 'action="/break/cache-full"' in demo.panel.render().decode()
    demo.shop.mend()
    mended = demo.shop.carts.memory()
    assert mended.used < mended.limit == MAXMEMORY


# `unattended` is last: its restart can fire ServiceDown, which `relapse` would count as its first.
@shared_shop
@pytest.mark.parametrize(
    "name", ["disk-full", "slow-dependency", "wrong-fix", "relapse", "cascade", "unattended"]
)
def test_scenario_ends_as_it_should(demo, on_call, name):
    SCENARIOS[name](demo, on_call)

    fixed = name in {"disk-full", "unattended"}
    assert on_call.incident["status"] == ("resolved" if fixed else "escalated")


@pytest.mark.long
def test_check_plays_a_scenario_and_ends_with_its_outcome(tmp_path):
    done = Installation(tmp_path / "data").aiops("demo", "--check", "service-down")

    assert done.returncode == 0, done.stdout + done.stderr
    outcome = json.loads(done.stdout.splitlines()[-1])
    assert (outcome["status"], outcome["tier"], outcome["model_calls"]) == ("resolved", 1, 0)
    assert outcome["seconds"] > 0
    assert not (tmp_path / "data").exists()


@shared_shop
def test_scenario_fails_when_the_fix_is_not_made(demo, on_call, monkeypatch):
    def deny(incident):
        on_call.post(f"approvals/{incident['approval']['id']}/deny", reason="Not now.")

    monkeypatch.setattr(on_call, "approve", deny)

    with pytest.raises(UnexpectedError, match="is escalated, not resolved"):
        SCENARIOS["service-down"](demo, on_call)
    assert demo.shop.visit() == 0


@shared_shop
@pytest.mark.parametrize(("name", "tier"), [("seen-before", 2), ("flywheel", 1)])
def test_fault_that_was_solved_by_hand_is_recognised_next_time(demo, on_call, name, tier):
    """These come last, since they shorten the shop's relapse window."""
    SCENARIOS[name](demo, on_call)

    outcome = [on_call.incident[key] for key in ("status", "tier", "model_calls")]
    assert outcome == ["resolved", tier, 0]
    if name == "seen-before":
        # The next scenario needs the fault to be unknown again. This also withdraws the draft.
        on_call.post(f"incidents/{on_call.incident['previous']}/reject-cause")
        time.sleep(RELAPSE_SECONDS)
