import pytest
from django.db import connection, transaction

from aiops.core import disk
from incidents.alerts.ingest import webhook

pytestmark = pytest.mark.django_db(transaction=True)


def test_an_outside_database_that_is_full_is_named_as_the_cause(client, monkeypatch):
    def write(_request):
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("DO 'BEGIN RAISE disk_full; END'")

    monkeypatch.setattr(disk, "write_failures", disk.WriteFailures())
    monkeypatch.setattr(webhook, "receive", write)

    refused = client.post("/api/v1/ingest/any", [], content_type="application/json")

    for answer in refused, client.get("/readyz"):
        assert (answer.status_code, "disk is full" in answer.text) == (503, True)
