import zipfile

import pytest
from django.test import Client

from aiops.audit.models import AuditEntry
from tests.release.files import backup_of
from tests.support.alerts import fire, make_source
from tests.support.console import logged_in
from tests.support.installation import Installation
from tests.support.people import PASSWORD, make_user
from tests.support.sites import aiops


def test_after_a_restore_nobody_gets_in_unconfirmed_and_alerts_are_taken(
    transactional_db, empty_database, tmp_path
):
    def status(token):
        return Client().get("/api/v1/incidents", headers={"Authorization": f"Bearer {token}"})

    def log_in(name, password=PASSWORD):
        return Client().post("/login/", {"username": name, "password": password})

    def add_token(name, *more):
        return aiops("token", "add", name, "--role", "viewer", *more).splitlines()[-1]

    browser, source = logged_in(make_user("kim")), make_source("monitoring")
    make_user("leaver"), make_user("root", "admin")
    kept, leaked, leavers = (
        add_token("ci"),
        add_token("leaked"),
        add_token("own", "--user", "leaver"),
    )
    aiops("backup", tmp_path / "backup.zip")

    with empty_database():
        aiops("restore", tmp_path / "backup.zip")

        assert browser.get("/").status_code == 302
        for refused in (status(kept), status(leaked), log_in("kim"), log_in("root")):
            assert "aiops access confirm" in refused.content.decode()
        assert "aiops access confirm" in aiops("doctor", fails=True)
        assert fire(source, service="cart", severity="critical").incident
        assert status(add_token("new")).status_code == 200
        assert log_in("root", aiops("admin", "root").strip()).status_code == 302

        assert "token   own: viewer, of leaver" in aiops("access", "list")
        assert "Aborted" in aiops("access", "confirm", fails=True)
        assert "no user" in aiops("access", "confirm", "--yes", "--without-user", "x", fails=True)
        assert status(kept).status_code == 401

        aiops("access", "confirm", "--yes", "--without-user=leaver", "--without-token=leaked")

        assert [status(t).status_code for t in (kept, leaked, leavers)] == [200, 401, 401]
        assert [log_in(name).status_code for name in ("kim", "leaver")] == [302, 200]
        assert browser.get("/").status_code == 302
        assert AuditEntry.objects.get(event="access_confirmed").context["users"] == ["kim", "root"]


@pytest.mark.long
def test_on_one_machine_the_key_travels_with_the_backup_and_can_be_rotated(tmp_path):
    site, key = Installation(tmp_path / "data"), tmp_path / "data" / "secret_key"

    assert "paused" in site.last_line("restore", backup_of("0.1.0"))
    assert key.read_bytes() == zipfile.ZipFile(backup_of("0.1.0")).read("secret_key")

    site.last_line("rotate", "secret-key")
    # It refuses a key that is not the database's.
    assert site.aiops("backup", tmp_path / "next.zip").returncode == 0
    assert key.read_bytes() == zipfile.ZipFile(tmp_path / "next.zip").read("secret_key")
    assert key.read_bytes() != zipfile.ZipFile(backup_of("0.1.0")).read("secret_key")
    assert key.stat().st_mode & 0o077 == 0
