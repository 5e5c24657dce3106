"""A database of each release is migrated, and everything in it is read back."""

import re
import zipfile

import pytest
from django.apps import apps
from django.contrib import admin
from django.db import connection
from django.urls import reverse

from aiops.connectors.models import Connection
from aiops.core.roles import Role
from aiops.operations.preparing import migrate, pending_migrations
from aiops.workflows.paging.calls import announce
from incidents import lifecycle
from incidents.alerts.models import Alert
from incidents.catalog.models import Target
from incidents.facts.models import FactEvent, FactSnapshot
from incidents.models import Incident
from incidents.notify.models import Channel, Page, Route
from remediation.models import Plan
from remediation.planning.proposals import Proposal
from tests.release.files import RELEASES, backup_of
from tests.support.alerts import fire, make_source
from tests.support.console import ApiClient, logged_in
from tests.support.own_database import schema
from tests.support.people import make_user
from tests.support.sites import READ_SECRET, WRITE_SECRET, aiops

RENAMED_TABLES = {"alerts_clue": "alerts_correlationkey", "notify_climb": "notify_escalation"}


def rows_in(dump):
    blocks = re.findall(r"^COPY public\.(\w+) [^\n]*\n(.*?)^\\\.$", dump, re.M | re.S)
    return {RENAMED_TABLES.get(table, table): rows.count("\n") for table, rows in blocks}


def count(table):
    with connection.cursor() as cursor:
        cursor.execute(f'SELECT count(*) FROM "{table}"')
        return cursor.fetchone()[0]


@pytest.mark.parametrize("release", RELEASES)
def test_a_releases_database_is_migrated_and_read_back(
    release, empty_database, settings, monkeypatch
):
    with zipfile.ZipFile(backup_of(release)) as backup:
        settings.SECRET_KEY = backup.read("secret_key").decode()
        had = rows_in(backup.read("database.sql").decode())
    monkeypatch.setenv("AIOPS_SECRET_KEY", settings.SECRET_KEY)
    djangos = schema()

    with empty_database():
        aiops("restore", backup_of(release))

        assert pending_migrations() == 0
        assert schema() == djangos
        assert had["incidents_incident"] >= 5
        assert [table for table, rows in had.items() if rows and count(table) < rows] == []
        for model in apps.get_models():
            assert None not in map(str, model._default_manager.all())
        assert all(row.event for row in FactEvent.objects.all())
        assert all(row.state.facts for row in FactSnapshot.objects.exclude(body={}))
        assert all(Proposal.model_validate(plan.proposal) for plan in Plan.objects.all())
        assert Connection.objects.get(name="reader").secrets() == READ_SECRET
        assert Connection.objects.get(name="writer").secrets() == WRITE_SECRET
        assert Channel.objects.get().secrets()["signing_secret"]
        assert all(t.catalog_service.name == t.service for t in Target.objects.all())
        assert set(Alert.objects.values_list("environment", flat=True)) == {"production"}
        paged = Page.objects.ringing().filter(message__incident__in=Incident.objects.open())
        assert {bool(page.message.rung_as) for page in paged} == {True}
        aiops("audit", "verify")
        assert "name: cart-logs" in aiops("export")

        api, console = ApiClient(), logged_in(make_user("upgrader", Role.ADMIN))
        for incident in Incident.objects.all():
            path = f"/api/v1/incidents/{incident.pk}"
            assert api.get(path).json()["title"] == incident.title
            for part in "timeline", "evidence", "exchanges":
                assert api.get(f"{path}/{part}").status_code == 200
            assert console.get(incident.get_absolute_url()).status_code == 200
        for model in admin.site._registry:
            if model._default_manager.exists():
                page = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
                assert console.get(page, follow=True).status_code == 200, page

        route = Route.objects.get()
        opened = lifecycle.open_incident("New", severity="critical", team=route.team)
        announce(opened.pk)
        rung = Page.objects.ringing().filter(message__incident=opened)
        assert [page.message.channel for page in rung] == [Channel.objects.get()]

        assert fire(make_source("after-the-upgrade"), service="new").incident


def test_a_first_start_makes_the_schema_that_djangos_own_migrate_makes(empty_database):
    djangos = schema()

    with empty_database():
        migrate()

        assert schema() == djangos
    assert "CREATE TABLE public.incidents_incident " in djangos
