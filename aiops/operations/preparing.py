"""Readies a database for this release."""

import secrets

from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

from aiops.audit import keyring
from aiops.audit.receipts import KEY_LOCK
from aiops.core.errors import RefusedError
from aiops.core.locks import lock_name
from aiops.operations.historical_models import rebuilt_one_by_one

# Any number that nothing else locks: installations may share an outside database.
_MIGRATION_LOCK = 0x4149_4F50


def pending_migrations() -> int:
    executor = MigrationExecutor(connection)
    return len(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def require_ready() -> None:
    if pending_migrations():
        raise RefusedError("The database is not migrated to this release. Run `aiops migrate`.")
    keyring.audit_keys()


def migrate() -> None:
    """Any number of processes may call this at once."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'")
        if not cursor.fetchone():
            raise RefusedError(
                "The PostgreSQL that DATABASE_URL names needs the pgvector extension."
            )
        cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
        try:
            # Also with nothing to migrate: the runbook library and permissions are updated.
            with rebuilt_one_by_one():
                call_command("migrate", verbosity=0, skip_checks=True)
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_MIGRATION_LOCK])
    with transaction.atomic():
        lock_name(KEY_LOCK)
        keyring.bind(keyring.audit_keys().retired)


@transaction.atomic
def make_first_admin(password: str = "") -> str | None:
    """The password of the new user `admin`; None if there are users already."""
    lock_name("first admin")
    if User.objects.exists():
        return None
    password = password or secrets.token_urlsafe(12)
    User.objects.create_superuser("admin", password=password)
    return password
