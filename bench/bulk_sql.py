"""Makes millions of rows in one statement."""

from contextlib import contextmanager

from django.apps import apps
from django.db import connection


def spread(key, size, salt=0):
    """SQL for a number below `size` that looks random, but depends only on `key`."""
    return f"(abs(hashint8extended(({key})::bigint, {salt}) % {size}))::int"


def one_of(choices, key, salt=0):
    choices = choices.split() if isinstance(choices, str) else choices
    quoted = ", ".join(f"'{choice}'" for choice in choices)
    return f"(ARRAY[{quoted}])[1 + {spread(key, len(choices), salt)}]"


def insert(label, source, /, **columns):
    """`columns` are SQL over `source`; those left out get the model's defaults."""
    model, values = apps.get_model(label), []
    for field in model._meta.concrete_fields:
        left_out = field.column not in columns and not field.primary_key
        if left_out and not field.generated and not field.has_db_default():
            values.append((field.column, field.get_db_prep_save(field.get_default(), connection)))
    names = ", ".join(f'"{name}"' for name in [*columns, *(name for name, _ in values)])
    given = ", ".join(map(str, columns.values())).replace("%", "%%")
    execute(
        f"INSERT INTO {model._meta.db_table} ({names}) "
        f"SELECT {given}{', %s' * len(values)} FROM {source.replace('%', '%%')}",
        [value for _, value in values],
    )


def execute(sql, parameters=None):
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def indexed_afterwards(table):
    indexes = execute(
        "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = %s "
        "AND indexname NOT IN (SELECT conname FROM pg_constraint)",
        [table],
    )
    for name, _ in indexes:
        execute(f"DROP INDEX {name}")
    yield
    for _, definition in indexes:
        execute(definition)
