from importlib import import_module

import pytest
from django.db import connection as database

from aiops.connectors.models import Connection
from aiops.jobs import queue
from incidents.alerts.ingest import inspections
from incidents.alerts.models import Alert, Inspection
from incidents.catalog.models import Target
from incidents.evidence.models import Evidence
from incidents.models import Incident
from tests.support.jobs import run_jobs
from tests.support.webserver import web_server


@pytest.fixture
def shop(db):
    """The statuses that a server has answered with; the last is what it answers next."""
    statuses = [200]

    def answer(_):
        statuses.append(statuses[-1])
        return statuses[-1], {}

    with web_server(answer) as server:
        connection = Connection.objects.create(name="shop", kind="http", config={"url": server.url})
        Target.objects.create(name="shop", kind="endpoint", service="shop", connection=connection)
        inspection = Inspection(
            name="Shop answers",
            schedule="0 * * * *",
            service="shop",
            definition={"probe": "http", "value": 200},
        )
        inspection.full_clean()
        inspection.save()
        yield statuses


def inspect():
    queue.enqueue(inspections.FIND_DUE)
    run_jobs(inspections.FIND_DUE, inspections.INSPECT)


def test_inspection_runs_once_each_time_it_is_due_and_a_pass_raises_nothing(shop, wait):
    inspect()
    inspect()
    wait(hours=5)
    inspect()
    inspect()

    assert len(shop) == 3
    assert Inspection.objects.get().last_outcome == "holds"
    assert (Alert.objects.count(), Evidence.objects.count()) == (0, 1)


def test_only_the_latest_reading_is_kept_across_an_upgrade_and_a_new_name(shop, wait):
    inspect()
    # As 0.1.0 stored it.
    Inspection.objects.update(last_reading=None)
    with database.cursor() as cursor:
        cursor.execute(import_module("incidents.alerts.migrations.0007_last_reading").READ_ASKERS)
    Inspection.objects.update(name="Shop is up")
    wait(hours=1)
    inspect()

    assert Evidence.objects.get().asked_by == "inspection Shop is up"


def test_failing_inspection_is_one_incident_with_its_evidence_until_it_holds(shop, wait):
    shop.append(500)
    for _ in range(3):
        inspect()
        wait(hours=1)
    incident = Incident.objects.get()
    assert (incident.origin, incident.title, incident.service) == (
        "inspection",
        "Shop answers",
        "shop",
    )
    assert incident.evidence.get().values["status"] == 500

    shop.append(200)
    inspect()
    wait(minutes=6)
    assert Incident.objects.get().last_event == "alerts_cleared"


def test_inspection_that_cannot_read_is_no_pass(shop, wait):
    shop.append(500)
    inspect()
    Target.objects.all().delete()
    wait(hours=1)
    inspect()

    firing = Alert.objects.filter(status="firing").order_by("pk")
    assert [(alert.name, alert.about_monitoring) for alert in firing] == [
        ("Shop answers", False),
        ("Shop answers cannot be checked", True),
    ]
