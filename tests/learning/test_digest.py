from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from aiops.cli import main
from aiops.core import clock
from incidents.catalog.models import Team
from incidents.investigation.models import Exchange
from learning.digest.weekly import last_due, make_due_digest
from learning.feedback import confirm_cause
from learning.models import Digest
from tests.support.alerts import fire
from tests.support.console import logged_in
from tests.support.jobs import run_jobs
from tests.support.paging import make_channel
from tests.support.people import make_user


def configure(folder, digest, locale="{}"):
    (folder / "site.yaml").write_text(f"settings: {{digest: {digest}, locale: {locale}}}")
    return CliRunner().invoke(main, ["apply", str(folder / "site.yaml")])


def go_to(timeline, weekday, hour):
    """The next such time in UTC."""
    now = clock.now()
    timeline.offset += last_due(now, weekday, hour, UTC) + timedelta(weeks=1) - now


def look_for_a_digest():
    make_due_digest()
    run_jobs()


def test_the_digest_tells_the_week_and_is_sent_once(estate, phones, console, api):
    phones.route_to(None)
    phones.channel("team")
    assert configure(estate.folder, "{channels: [team], weekday: Friday, hour: 8}").exit_code == 0
    go_to(estate.timeline, 5, 3)
    at_night = estate.solve_by_hand("WritesFailing", "cart")
    confirm_cause(at_night.pk, actor=estate.person)
    go_to(estate.timeline, 0, 14)
    run_jobs()
    estate.clog("cart")
    for pod in "ab":
        fire(estate.source, alertname="WritesFailing", service="cart", pod=pod)
    estate.approve(estate.alert("WritesFailing", "cart"))
    spent = {"input_tokens": 900, "output_tokens": 100, "cost": 0.25}
    Exchange.objects.create(at=clock.now(), model="big", request={}, **spent)
    go_to(estate.timeline, 4, 9)

    phones.refusing["team"] = 503, {}
    look_for_a_digest()
    del phones.refusing["team"]
    estate.timeline.run_for(minutes=30)
    look_for_a_digest()
    configure(estate.folder, "{weekday: saturday}")
    go_to(estate.timeline, 5, 9)
    look_for_a_digest()

    (sent,) = (request.json for request in phones.taken["team"])
    assert sent["id"] == phones.refused[0].json["id"]
    assert not sent["page"]
    told = sent["incident"]["sections"]
    assert told["Pages at night"].splitlines() == [
        "- Between 22:00 and 7:00: 1 of 2.",
        f"- #{at_night.pk} WritesFailing on cart: 1 page",
    ]
    assert told["Noisiest rules"] == "- WritesFailing: alerts: 4; incidents: 2"
    assert told["Noise reduction"] == "- 50%: alerts: 4; incidents: 2; pages: 2"
    assert told["Fixes that keep being needed"] == "- clean_disk on cart-logs: 2 times"
    assert told["Reviews waiting"] == f"- {at_night.runbook_drafts.get()}"
    assert told["Model spend"] == "- big: calls: 1; tokens: 1000; cost: 0.25"
    digest = Digest.objects.get()
    assert "clean_disk on cart-logs" in console.get(digest.get_absolute_url()).text
    assert api.get(f"/api/v1/digests/{digest.pk}").json()["figures"]["night_pages"] == 1
    outsider = logged_in(make_user("olga", teams=[Team.objects.create(name="elsewhere")]))
    assert "WritesFailing" not in outsider.get(digest.get_absolute_url()).text

    go_to(estate.timeline, 5, 9)
    look_for_a_digest()
    assert len(phones.taken["team"]) == 2
    assert Digest.objects.latest("pk").starts_at == digest.ends_at


def test_a_new_site_gets_no_digest_and_pagerduty_never_does(db, tmp_path):
    make_channel("pd", "pagerduty", address="http://127.0.0.1:9", routing_key="k" * 32)

    make_due_digest()

    assert not Digest.objects.exists()
    for wrong in ("{channels: [pd]}", "{hour: 24}", "{weekday: someday}"):
        assert configure(tmp_path, wrong).exit_code == 1, wrong


@given(
    st.datetimes(datetime(2024, 1, 1), datetime(2032, 1, 1), timezones=st.just(UTC)),  # noqa: DTZ001
    st.integers(0, 6),
    st.integers(0, 23),
    st.sampled_from(["UTC", "Asia/Shanghai", "America/New_York", "Pacific/Auckland"]).map(ZoneInfo),
)
def test_it_is_due_at_the_local_hour_within_the_last_week(now, weekday, hour, zone):
    due = last_due(now, weekday, hour, zone)

    assert (due.weekday(), due.hour, due.tzinfo) == (weekday, hour, zone)
    assert timedelta(0) <= now - due <= timedelta(weeks=1, hours=1)
