"""Records the fixtures of a release, by using the product. Only run when it is named:

python -m pytest tests/release/record.py
"""

import json
import shutil
import tempfile
import zipfile
from datetime import timedelta
from pathlib import Path

from django.apps import apps

from aiops.core import clock
from aiops.core.roles import SYSTEM
from aiops.operations import preparing
from learning.knowledge import add_document
from tests.release.files import VERSION, backup_of, openapi_of
from tests.support.alerts import fire, make_source
from tests.support.console import ApiClient
from tests.support.estate import Estate
from tests.support.investigation import CONFIRMATION, OPENING
from tests.support.jobs import run_jobs
from tests.support.sites import aiops, apply, live_through, store_secrets

BACKUP, OPENAPI = backup_of(VERSION), openapi_of(VERSION)
SITE = """
teams: [{name: shop, members: [approver]}]
hosts: [{name: db-1, aliases: [db-1.example], team: shop}]
services: [{name: cart, team: shop, hosts: [db-1], depends_on: [payments]}]
inhibit_rules:
  - {name: down, source_matchers: 'alertname="NodeDown"', target_matchers: 'severity="info"'}
maintenance_windows:
  - {name: nightly, schedule: "0 2 * * sat", duration: 2h, matchers: 'service="batch"'}
inspections:
  - name: room
    schedule: "* * * * *"
    definition: {probe: disk_usage, args: {target: cart-logs}, op: "<", value: 90}
ranker_queries: [{name: waiting, metric: waiting, query: jobs_waiting, service: catalog}]
commands: [{name: flush, argv: [/usr/local/bin/flush-cache], targets: [cart-logs]}]
allowed_runbooks: [{name: service-down}]
freeze_windows: [{name: sale, starts_at: "2020-11-11T00:00Z", ends_at: "2020-11-12T00:00Z"}]
schedules:
  - {name: primary, rotations: [{users: [approver], starts_at: "2027-01-04T09:00Z"}]}
settings:
  lifecycle: {max_pullbacks: 4}
  paging: {chronic_occurrences: 6}
  investigation: {max_rounds: 7}
  models: {retries: 1}
  policy: {breaker_failures: 4}
  retention: {incidents: 730d}
"""


def test_record_the_api(client):
    assert not OPENAPI.exists(), "What a release left is never written again."
    OPENAPI.parent.mkdir(exist_ok=True)
    document = client.get("/api/schema?format=json").json()
    OPENAPI.write_text(json.dumps(document, separators=(",", ":"), ensure_ascii=False) + "\n")


def test_record_a_database(slow_shop, model, phones, timeline, approver, request, settings):
    assert not BACKUP.exists(), "What a release left is never written again."
    settings.SECRET_KEY = "the-key-of-a-test-fixture"
    preparing.migrate()
    store_secrets(phones)
    apply("settings: {policy: {longest_watch: 30s}}")
    add_document("latency.md", "# HighLatency\n支付变慢时，先看连接池。".encode(), actor=SYSTEM)
    model.will(OPENING, CONFIRMATION)
    slow = slow_shop.investigate()
    run_jobs()

    # Its path is stored, so it must say nothing of this machine.
    folder = Path(tempfile.mkdtemp(prefix="shop-", dir="/tmp"))
    request.addfinalizer(lambda: shutil.rmtree(folder))
    estate = Estate(folder, make_source("disks"), timeline, approver)
    estate.solve_by_hand("WritesFailing", "billing", group="billing")
    fixed, _ = live_through(estate)
    apply(SITE)
    noisy = fire(estate.source, alertname="Noisy", service="mail", group="mail").incident
    api, until = ApiClient(user=None), (clock.now() + timedelta(days=9)).date()
    for path, body in {
        "changes": {"summary": "Deployed cart 2.1", "service": "cart"},
        "incidents": {"title": "结账很慢", "service": "checkout"},
        f"incidents/{slow.pk}/comment": {"text": "Looking."},
        f"incidents/{slow.pk}/ask": {"text": "Why?"},
        f"incidents/{slow.pk}/known-issue": {"owner": "ada", "until": until},
        f"incidents/{noisy.pk}/silence": {},
        f"incidents/{slow.pk}/add-follow-up": {
            "title": "Size the pool",
            "owner": "approver",
            "due_on": until,
        },
        "schedules/primary/overrides": {
            "user": "approver",
            "starts_at": clock.now() + timedelta(days=1),
            "ends_at": clock.now() + timedelta(days=2),
        },
    }.items():
        response = api.post(f"/api/v1/{path}", body)
        assert response.status_code < 300, response.content

    report = f"/api/v1/incidents/{fixed.pk}"
    assert api.get(f"{report}/report").status_code == 200
    words = {"section": "summary", "text": "Old logs filled the disk."}
    assert api.post(f"{report}/edit-report", words).status_code < 300

    BACKUP.parent.mkdir(exist_ok=True)
    aiops("backup", BACKUP)
    BACKUP.chmod(0o644)

    dump = zipfile.ZipFile(BACKUP).read("database.sql").decode()
    assert str(Path(__file__).parents[2]) not in dump
    assert "pytest-of-" not in dump
    empty = [
        model._meta.label for model in apps.get_models() if not model._default_manager.exists()
    ]
    print("Tables without rows:", *empty)
    assert len(empty) < len(apps.get_models()) / 2, empty
