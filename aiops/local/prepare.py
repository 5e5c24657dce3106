"""Readies the database for a start. It is a process of its own, so `aiops up` stays small."""

import os
import secrets
import sys

import django
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor

# Any number that nothing else locks: installations may share an outside database.
_MIGRATION_LOCK = 0x4149_4F50


def _migrate() -> None:
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        print("Migrating the database ...", flush=True)
    # Also with nothing to migrate: the runbook library and permissions are brought up to date.
    call_command("migrate", verbosity=0, skip_checks=True)


def _make_first_admin() -> None:
    users = get_user_model().objects
    if not users.exists():
        password = secrets.token_urlsafe(12)
        users.create_superuser("admin", password=password)
        print(f"Log in as admin with the password {password} (shown only now).", flush=True)


def _prepare() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'")
        if not cursor.fetchone():
            sys.exit("Error: the PostgreSQL that DATABASE_URL names needs the pgvector extension.")
        cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
    _migrate()
    _make_first_admin()


if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "aiops.settings")
    django.setup()
    try:
        _prepare()
    except Error as error:
        sys.exit(f"Error: {error}")
