"""Backups, and restoring them into an empty database."""

import io
import zipfile
from contextlib import redirect_stdout

import pytest
from django.db import connection

from aiops.accounts.tokens import find_token
from aiops.audit import chain
from aiops.audit.models import AuditEntry
from aiops.cli import backup
from aiops.connectors.models import Connection
from aiops.core.errors import ConflictError
from incidents.models import Incident
from remediation import approvals
from remediation.models import ApprovalRequest, Reservation
from remediation.policy import controls
from tests.release.files import backup_of
from tests.support.jobs import run_jobs
from tests.support.sites import READ_SECRET, WRITE_SECRET, aiops, live_through, store_secrets


def contents():
    with connection.cursor() as cursor:
        tables = {}
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT row::text FROM "{table}" row')
            tables[table] = {row for (row,) in cursor}
    return tables


def test_a_restored_installation_has_everything_and_goes_on_with_nothing(
    transactional_db, estate, phones, empty_database, tmp_path
):
    token = store_secrets(phones)
    fixed, waiting = live_through(estate)
    asked = approvals.pending_request(waiting.pk)
    log = estate.fill("orders")
    approved = estate.alert("DiskFull", "orders", group="orders")
    approvals.approve(approvals.pending_request(approved.pk).pk, actor=estate.person)
    (tmp_path / "old.csv").write_text("title,status\nLeft open in another system,open\n")
    aiops("import", tmp_path / "old.csv")
    file = tmp_path / "backup.zip"
    aiops("backup", file)
    before, head = contents(), str(chain.head())
    # After the backup the step runs, and the folder fills up again.
    run_jobs()
    assert not log.exists()
    estate.fill("orders")
    assert "not empty" in aiops("restore", file, fails=True)

    with empty_database(migrated=True):
        assert f"#{waiting.pk}, #{approved.pk}." in aiops("restore", file)

        after = contents()
        lost = {table: len(rows - after[table]) for table, rows in before.items()}
        # These rows are changed, as what was under way is handed to people.
        assert {table: count for table, count in lost.items() if count} == {
            "incidents_incident": 2,
            # Their deadlines.
            "core_job": 2,
            "core_configurationstamp": 1,
            "notify_escalation": 1,
            "remediation_approvalrequest": 1,
            "remediation_execution": 1,
        }
        assert Incident.objects.get(pk=fixed.pk).status == "resolved"
        assert [c.secrets() for c in Connection.objects.filter(kind="http")] == [
            READ_SECRET,
            WRITE_SECRET,
        ]
        assert find_token(token)
        aiops("audit", "verify", "--head", head)
        assert AuditEntry.objects.filter(event="restored").exists()

        assert "Restored" in str(controls.current_pause())
        controls.resume(actor=estate.person)
        with pytest.raises(ConflictError, match="closed"):
            approvals.approve(asked.pk, actor=estate.person)
        run_jobs()
        assert log.exists()
        assert (estate.logs_of("search") / log.name).exists()
        assert Reservation.objects.get().target.name == "orders-logs"
        assert Incident.objects.open().exclude(status="escalated").get().origin == "import"

        # A card that was sent after the backup must not come to mean another request.
        estate.fill("billing")
        later = estate.alert("DiskFull", "billing", group="billing")
        assert approvals.pending_request(later.pk).pk > asked.pk + 10_000
        assert ApprovalRequest.objects.filter(state="pending").count() == 1
    assert file.stat().st_mode & 0o077 == 0


def test_a_backup_to_standard_output_is_as_private(transactional_db, tmp_path):
    file = tmp_path / "backup.zip"
    file.touch()
    file.chmod(0o644)

    with file.open("w") as redirected, redirect_stdout(redirected):
        backup.command.main(["-"], standalone_mode=False)

    assert (zipfile.is_zipfile(file), file.stat().st_mode & 0o077) == (True, 0)


def rewritten(change):
    copy = io.BytesIO()
    with zipfile.ZipFile(backup_of("0.1.0")) as original, zipfile.ZipFile(copy, "w") as archive:
        for name in original.namelist():
            archive.writestr(name, change(original.read(name)))
    return copy.getvalue()


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (lambda: backup_of("0.1.0").read_bytes()[:-2000], "not a whole backup"),
        (lambda: rewritten(lambda b: b.replace(b"core.0001", b"core.9999")), "later release"),
        (lambda: rewritten(lambda b: b.replace(b'print": "', b'print": "0')), "not the backup's"),
        (lambda: rewritten(bytes).replace(b"dump complete", b"dump compleat"), "damaged"),
    ],
    ids=["cut short", "later release", "other key", "one wrong byte"],
)
def test_a_backup_that_cannot_be_used_changes_nothing(
    empty_database, tmp_path, monkeypatch, content, complaint
):
    monkeypatch.setenv(
        "AIOPS_SECRET_KEY", zipfile.ZipFile(backup_of("0.1.0")).read("secret_key").decode()
    )
    (tmp_path / "backup.zip").write_bytes(content())

    with empty_database():
        assert complaint in aiops("restore", tmp_path / "backup.zip", fails=True)
        assert connection.introspection.table_names() == []


def test_a_restore_that_postgresql_refuses_starts_with_the_cause_and_changes_nothing(
    transactional_db, empty_database, tmp_path, monkeypatch
):
    monkeypatch.setenv(
        "AIOPS_SECRET_KEY", zipfile.ZipFile(backup_of("0.1.0")).read("secret_key").decode()
    )
    file = tmp_path / "backup.zip"
    file.write_bytes(rewritten(lambda b: b.replace(b"EXISTS vector", b"EXISTS absent")))

    with empty_database(migrated=True):
        before = contents()

        first_line = aiops("restore", file, fails=True).splitlines()[0]

        assert "psql failed" in first_line
        assert "absent" in first_line
        assert contents() == before
