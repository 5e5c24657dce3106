"""`aiops up` takes over from 0.1.0, which was stopped in the middle of its work.

Its site has an action package and a configuration file that were written from 0.1.0's manual.
"""

import json
import os
import shutil
import tarfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx2
import psycopg
import pytest

from aiops.local import postgres
from aiops.local.supervisor import short_path
from incidents.states import Status
from tests.database import running_postgres
from tests.support.released_site import IN_USE, PASSWORD, ReleasedSite, surroundings
from tests.support.servers import wait_until

pytestmark = pytest.mark.xdist_group("upgrade")

NOTES = json.loads((IN_USE / "notes.json").read_text())
BEFORE = NOTES["incidents"]
STOPPED_AT = datetime.fromisoformat(NOTES["stopped_at"])


@pytest.fixture
def around():
    with surroundings() as found:
        # The logs of cart and billing were deleted before 0.1.0 stopped.
        found.fill("search", "orders")
        yield found


@pytest.fixture
def site(tmp_path, around):
    return ReleasedSite(
        tmp_path / "data", api_token=NOTES["api_token"], source_token=NOTES["source_token"]
    )


def set_clock(site, offset):
    """AIOps takes the time from its database. On the real one, all deadlines have long passed."""
    ahead = f"interval '{offset.total_seconds()} seconds'"
    with (
        short_path(site.folder) as folder,
        psycopg.connect(postgres.url(folder / "postgres")) as database,
    ):
        database.execute("CREATE SCHEMA IF NOT EXISTS clock")
        database.execute("ALTER DATABASE aiops SET search_path = public, clock, pg_catalog")
        for name in "clock_timestamp", "statement_timestamp":
            database.execute(
                f"CREATE OR REPLACE FUNCTION clock.{name}() RETURNS timestamptz"
                f" RETURN pg_catalog.{name}() + {ahead}"
            )


def go_back_to_when_it_stopped(site):
    """Return the offset of its clock."""
    with running_postgres(site.folder):
        set_clock(site, offset := STOPPED_AT - datetime.now(UTC))
    return offset


@contextmanager
def started(site):
    try:
        site.start()
        yield
    finally:
        site.stop()
    logs = {log.name: log.read_text() for log in site.folder.glob("logs/*.log")}
    assert {name: text for name, text in logs.items() if "Traceback" in text} == {}


def configure(site):
    site.last_line("apply", IN_USE / "site.yaml")
    # Otherwise each fix is watched for minutes.
    (file := site.folder.with_suffix(".yaml")).write_text("settings: {policy: {longest_watch: 0s}}")
    site.last_line("apply", file)


def fix_is_verified(site, **alerts):
    site.wait_for(**dict.fromkeys(alerts, "verifying"))
    for service, name in alerts.items():
        site.send(name, service, NOTES["alerts_began"], "resolved")
    site.wait_for(**dict.fromkeys(alerts, "resolved"))
    for service in alerts:
        assert site.incident(service)["plan"]["execution"]["state"] == "verified"


def assert_nothing_is_lost(site):
    with httpx2.Client(base_url=site.url, trust_env=False, timeout=60) as browser:
        browser.get("/login/")
        form = {"username": "admin", "password": PASSWORD}
        browser.post("/login/", data=form | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]})
        for page in "/", "/admin/", *(f"/incidents/{it['id']}/" for it in BEFORE.values()):
            assert browser.get(page).status_code == 200, page
    for service, before in BEFORE.items():
        now, path = site.incident(service), f"incidents/{before['id']}"
        for field in "id", "title", "severity", "team", "created_at", "alert_count":
            assert now[field] == before[field]
        timeline = {it["id"]: it for it in site.api(f"{path}/timeline?page_size=1000")["results"]}
        for entry in NOTES["timelines"][service]:
            assert timeline[entry["id"]].items() >= entry.items()
        for part in "evidence", "pages", "feedback", "reports":
            site.api(f"{path}/{part}")
    for part in "diagnosis", "plan":
        now, before = site.incident("cart")[part], BEFORE["cart"][part]
        for field in before.keys() & {"id", "summary", "reference", "runbook", "runbook_version"}:
            assert now[field] == before[field]
    site.last_line("audit", "verify", "--head", NOTES["audit_head"])


def test_the_recording_has_every_state_and_requests_that_wait():
    assert {incident["status"] for incident in BEFORE.values()} == set(Status.values)
    assert {name for name, it in BEFORE.items() if it["approval"]} == {"search", "gateway"}


def test_from_its_data_folder_the_waiting_work_finishes(site, around):
    with tarfile.open(IN_USE / "data.tar.xz") as packed:
        packed.extractall(site.folder.parent, filter="tar")
    if os.geteuid() == 0:
        for path in site.folder.glob("postgres/**/*"):
            shutil.chown(path, "nobody")
        shutil.chown(site.folder / "postgres", "nobody")
    offset = go_back_to_when_it_stopped(site)

    with started(site):
        for service in "search", "gateway":
            site.api(f"approvals/{BEFORE[service]['approval']['id']}/approve", {})
        configure(site)
        # Their folders were made anew for this test, which the approved plans must notice.
        for service in "search", "orders":
            site.approve(service, after=BEFORE[service]["plan"]["request"]["id"])
        disks = dict.fromkeys(["search", "orders", "billing"], "DiskFull")
        fix_is_verified(site, gateway="GatewayOverloaded", **disks)
        assert around.limit == 100
        assert not [service for service in disks if around.old_log(service).exists()]

        # The group wait of images ends. Stock's alert was acknowledged, but not yet read.
        set_clock(site, offset + timedelta(minutes=5))
        site.wait_for(**dict.fromkeys(["checkout", "images", "reviews", "stock"], "escalated"))
        wait_until(lambda: "结账很慢" in str(around.pages), "the page that was not yet sent")
        assert_nothing_is_lost(site)


def test_from_its_backup_people_get_the_waiting_work_and_can_finish_it(site, around):
    site.folder.mkdir()
    go_back_to_when_it_stopped(site)
    site.last_line("restore", IN_USE / "backup.zip")

    with started(site):
        site.last_line("access", "confirm", "--yes")
        open_ones = [*BEFORE.keys() - {"cart"}, "stock"]
        site.wait_for(cart="resolved", **dict.fromkeys(open_ones, "escalated"))
        assert (around.limit, around.old_log("orders").exists()) == (5000, True)
        assert site.incident("gateway")["approval"] is None

        configure(site)
        site.api("remediation/resume", {})
        site.api(f"incidents/{BEFORE['gateway']['id']}/retry", {})
        site.approve("gateway")
        fix_is_verified(site, gateway="GatewayOverloaded")
        assert around.limit == 100
        assert_nothing_is_lost(site)
