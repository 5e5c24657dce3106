"""The database of each test process: made from a cached dump, and emptied without TRUNCATE."""

import fcntl
import hashlib
import os
import re
import subprocess
import threading
import warnings
from contextlib import suppress
from pathlib import Path

import pytest
from django.apps import apps
from django.core.management import call_command
from django.core.management.sql import emit_post_migrate_signal
from django.db import connection, transaction
from django.db.backends.signals import connection_created
from django.test import TransactionTestCase
from psycopg.conninfo import make_conninfo

from aiops.local import programs
from tests.support.paths import ROOT

KEPT_DUMPS = 20
# What `migrate` fills, and no test changes.
CONSTANT_TABLES = {"django_migrations", "django_content_type", "auth_permission"}


def use_database(name):
    connection.close()
    connection.settings_dict["NAME"] = name
    apps.get_model("contenttypes.ContentType").objects.clear_cache()


def execute(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)


def delete_all_rows(_=None):
    """Django's flush takes half a second, since TRUNCATE makes new files for every table."""
    tables = set(connection.introspection.table_names()) - CONSTANT_TABLES
    with transaction.atomic():
        # Neither foreign keys nor the triggers of append-only tables then object.
        execute("SET LOCAL session_replication_role = replica")
        execute("".join(f'DELETE FROM "{table}";' for table in sorted(tables)))


def _client(program, *arguments):
    settings = connection.get_connection_params()
    named = ("dbname", "user", "password", "host", "port", "sslmode")
    address = make_conninfo(**{key: settings[key] for key in named if key in settings})
    folder = programs.postgres_folder(connection.pg_version // 10_000)
    return subprocess.check_output([folder / program, *arguments, address], text=True)


def schema():
    """The statements that would make the database's tables, functions and triggers."""
    dump = _client("pg_dump", "--schema-only", "--no-comments", "--no-owner", "--no-privileges")
    # A list in a condition is cast in another way once it has been through a dump.
    dump = re.sub(r"::(character varying|text(\[\])?)|[()]", "", dump)
    return [line for line in dump.splitlines() if line and not line.startswith(("--", "\\"))]


def _fingerprint():
    digest = hashlib.sha256(str(connection.pg_version).encode())
    for app in apps.get_app_configs():
        for path in sorted(Path(app.path).glob("migrations/*.py")):
            digest.update(f"{app.label}/{path.name}".encode() + path.read_bytes())
    digest.update((ROOT / "requirements.txt").read_bytes())
    return digest.hexdigest()[:16]


def _make_tables():
    """Django's own way to migrate takes half a minute, so once for each set of migrations."""
    folder = programs.cache_dir() / "test-databases"
    folder.mkdir(parents=True, exist_ok=True)
    dump = folder / f"{_fingerprint()}.sql"
    with dump.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not dump.exists():
            call_command("migrate", verbosity=0, skip_checks=True)
            _client("pg_dump", "--no-owner", "--no-privileges", f"--file={dump}.new")
            Path(f"{dump}.new").rename(dump)
            _forget_old_dumps(folder)
            return
    _client("psql", "--no-psqlrc", "--single-transaction", "-vON_ERROR_STOP=1", f"--file={dump}")
    # Content types and permissions follow the models, which may be ahead of the migrations.
    emit_post_migrate_signal(0, False, connection.alias)


def _forget_old_dumps(folder):
    with suppress(FileNotFoundError):
        for dump in sorted(folder.glob("*.sql"), key=lambda it: -it.stat().st_mtime)[KEPT_DUMPS:]:
            dump.unlink()
            dump.with_suffix(".lock").unlink()


# The server's process id of each session, and who opened it.
_openers = {}


def _note_opener(connection, **_):
    test, thread = os.environ.get("PYTEST_CURRENT_TEST"), threading.current_thread().name
    _openers[connection.connection.info.backend_pid] = f"thread {thread} in {test}"


def _warn_of_open_sessions():
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT pid, left(query, 200) FROM pg_stat_activity WHERE datname = current_database()"
            " AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
        )
        for pid, query in cursor:
            opener = _openers.get(pid, "something other than this process's Django")
            warnings.warn(f"A database session was left open by {opener}: {query}", stacklevel=1)


@pytest.fixture(scope="session")
def django_db_setup(django_test_environment, django_db_blocker, worker_id):
    """Takes the place of pytest-django's fixture."""
    name = f"test_{connection.settings_dict['NAME']}_{worker_id}"
    with django_db_blocker.unblock():
        use_database("postgres")
        execute(f'DROP DATABASE IF EXISTS "{name}"')
        execute(f'CREATE DATABASE "{name}"')
        use_database(name)
        _make_tables()
    connection_created.connect(_note_opener)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", delete_all_rows)
        yield
    with django_db_blocker.unblock():
        _warn_of_open_sessions()
        use_database("postgres")
        execute(f'DROP DATABASE "{name}" WITH (FORCE)')
        connection.close()
