"""Tells in one cheap query whether anything that a page could show has changed.

Each written row advances a sequence. That makes no writer wait for another, and no code can forget
to do it.
"""

from collections.abc import Hashable

from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, connection, connections, transaction

_JOBS = "core_job"
_SET_UP = """
CREATE SEQUENCE IF NOT EXISTS row_changes;
SELECT nextval('row_changes');
CREATE OR REPLACE FUNCTION count_row_change() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN RETURN NULL; END';
"""
REMOVAL = """
DROP FUNCTION IF EXISTS count_row_change CASCADE;
DROP SEQUENCE IF EXISTS row_changes CASCADE;
"""
# The condition does the counting and never holds, so no call is queued for each row.
_TRIGGER = """
CREATE TRIGGER count_changes AFTER {events} ON {table} FOR EACH ROW
WHEN ({matters} AND nextval('row_changes') < 0) EXECUTE FUNCTION count_row_change()
"""
_UNCOUNTED = """
SELECT name FROM unnest(%s::text[]) name WHERE to_regclass(quote_ident(name)) IS NOT NULL
  AND NOT EXISTS (SELECT FROM pg_trigger
                  WHERE tgrelid = to_regclass(quote_ident(name)) AND tgname = 'count_changes')
"""
# A sequence moves before its writer commits. Until then the writer holds a lock on it.
_VERSION = """
SELECT last_value, ARRAY(
    SELECT virtualtransaction FROM pg_locks
    WHERE relation = 'row_changes'::regclass AND mode = 'RowExclusiveLock'
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    ORDER BY 1)
FROM row_changes
"""


def install(using: str = DEFAULT_DB_ALIAS, **_: object) -> None:
    """After each migration, on the tables that are new."""
    database = connections[using]
    tables = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
    with transaction.atomic(using), database.cursor() as cursor:
        cursor.execute(_SET_UP)
        cursor.execute(_UNCOUNTED, [sorted(tables)])
        for (table,) in cursor.fetchall():
            events, matters = "INSERT OR UPDATE OR DELETE", "true"
            if table == _JOBS:
                # Jobs come and go on an idle site too. Pages show only those that keep failing.
                events, matters = "UPDATE OR DELETE", "OLD.last_error <> ''"
            name = database.ops.quote_name(table)
            cursor.execute(_TRIGGER.format(events=events, table=name, matters=matters))


def version() -> Hashable:
    """Read it before the data. While it stays the same, so does the data."""
    with connection.cursor() as cursor:
        cursor.execute(_VERSION)
        count, writers = cursor.fetchone()
    return count, *writers
