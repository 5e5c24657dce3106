"""Loads a backup into an empty installation.

The world has gone on since the backup: steps may have run, requests been denied, and access been
revoked. So nothing that was under way goes on by itself, and nobody is let in unconfirmed.
"""

from pathlib import Path

from django.apps import apps
from django.contrib.contenttypes.models import ContentType
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader

from aiops.accounts import access_hold
from aiops.audit import chain, trail
from aiops.core.errors import ConflictError, RefusedError
from aiops.core.language import recorded, site_time
from aiops.core.roles import Actor, Role
from aiops.operations import change_counter, preparing
from aiops.operations.archive import Backup, server_version
from incidents import lifecycle
from incidents.models import Incident
from incidents.states import WORKING, Event
from remediation import approvals
from remediation.execution import executions
from remediation.models import Execution, Reservation
from remediation.policy.decisions import targets_of

# What someone has put there. A first start makes only the admin, the library and jobs.
_SIGNS_OF_USE = {
    "incidents_incident": "",
    "alerts_alert": "",
    "alerts_source": "WHERE NOT built_in",
    "connectors_connection": "",
    "notify_channel": "",
    "catalog_service": "",
    "catalog_team": "",
    "core_apitoken": "",
    "learning_knowledgedocument": "",
    "runbooks_runbookversion": "WHERE origin <> 'library'",
    "auth_user": "OFFSET 1",
}
# It commits with the data, so no crash can leave a restored installation that acts. It runs on
# the schema of the backup's release.
_DISARM = """
SET search_path = public;
INSERT INTO remediation_pause (at, by, reason)
SELECT now(), 'restore', 'Restored from a backup.' WHERE NOT EXISTS (SELECT FROM remediation_pause);
-- A new version voids the incident's approval request and stops its execution.
UPDATE incidents_incident SET version = version + 1 WHERE deadline_at IS NOT NULL;
-- Cards and pages that were sent after the backup still carry their numbers.
SELECT setval(counter, greatest(nextval(counter), extract(epoch FROM now())::bigint))
FROM pg_get_serial_sequence('remediation_approvalrequest', 'id') counter;
SELECT setval(counter, nextval(counter) + 10000)
FROM pg_get_serial_sequence('incidents_incident', 'id') counter;
"""


def require_restorable(backup: Backup) -> None:
    known = MigrationLoader(None).disk_migrations
    names = {f"{app}.{name}" for app, name in known}
    names |= {".".join(old) for migration in known.values() for old in migration.replaces}
    if unknown := sorted(set(backup.manifest.migrations) - names):
        raise RefusedError(
            f"The backup is of a later release (it has {unknown[0]}). Upgrade first."
        )
    if backup.manifest.postgresql > server_version():
        raise RefusedError(f"The backup needs PostgreSQL {backup.manifest.postgresql} or later.")
    _require_empty()
    _require_alone()


def restore(backup: Backup, programs: Path, *, actor: Actor) -> list[int]:
    """Return the incidents that were handed to people. It takes the backup's secret key."""
    actor.require(Role.ADMIN)
    require_restorable(backup)
    backup.load(programs, before=_clearing(), after=_DISARM + access_hold.BEGIN_SQL)
    connection.close()
    ContentType.objects.clear_cache()
    preparing.migrate()
    reason = recorded(
        "Restored from a backup of %(time)s. What was done after it is not known.",
        time=site_time(backup.manifest.taken_at),
    )
    trail.record(trail.Kind.CONFIGURATION, "restored", actor, reason)
    for execution in Execution.objects.filter(settled_at=None).select_related("plan"):
        _abandon(execution, reason)
    # An imported incident that is open has no deadline: nothing was working on it.
    under_way = Incident.objects.filter(status__in=WORKING).exclude(deadline_at=None)
    working = list(under_way.values_list("pk", flat=True))
    for incident_id in working:
        lifecycle.transition(incident_id, Event.TIMED_OUT, actor=actor, reason=reason)
        approvals.withdraw_overtaken(incident_id)
    chain.seal(whole_log=True)
    return working


@transaction.atomic
def _abandon(execution: Execution, reason: str) -> None:
    """Its targets stay reserved until a person has looked, even if it had not begun."""
    incident = lifecycle.lock_one(execution.plan.incident_id)
    Reservation.objects.bulk_create(
        [Reservation(target=target, execution=execution) for target in targets_of(execution.plan)],
        ignore_conflicts=True,
    )
    executions.settle(execution, incident, Execution.State.UNCERTAIN, reason)


def _require_empty() -> None:
    tables = set(connection.introspection.table_names())
    ours = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
    used = sorted(tables - ours - {"django_migrations"})
    with connection.cursor() as cursor:
        for table in sorted(tables & _SIGNS_OF_USE.keys()):
            cursor.execute(f"SELECT EXISTS (SELECT FROM {table} {_SIGNS_OF_USE[table]})")
            used += [table] if cursor.fetchone()[0] else []
    if used:
        raise ConflictError(
            f"This installation is not empty ({', '.join(used[:5])}), so nothing was changed. "
            "Restore into a new AIOPS_DATA_DIR, or a new database."
        )


def _require_alone() -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database()"
            " AND application_name LIKE 'aiops %' AND pid <> pg_backend_pid()"
        )
        if cursor.fetchone():
            raise ConflictError("AIOps is running on this database. Stop every process first.")


def _clearing() -> str:
    """SQL that removes what a first start has made."""
    tables = map(connection.ops.quote_name, connection.introspection.table_names())
    with connection.cursor() as cursor:
        # Like its tables, an app's functions begin with its label.
        cursor.execute(
            "SELECT oid::regprocedure::text FROM pg_proc "
            "WHERE pronamespace = 'public'::regnamespace AND proname ~ %s",
            [f"^({'|'.join(['_?pgtrigger', *apps.app_configs])})_"],
        )
        functions = [name for (name,) in cursor]
    # A function that returns a table's rows goes with that table.
    drops = [f"FUNCTION {name}" for name in functions] + [f"TABLE {name}" for name in tables]
    return "\n".join(f"DROP {thing} CASCADE;" for thing in drops) + change_counter.REMOVAL
