"""Edits the audit log as someone with the database's password could."""

import pgtrigger
from django.db import connection


def tamper(*statements):
    with pgtrigger.ignore(), connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
