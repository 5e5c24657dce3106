from django.db import connection


def lock_name(name: str) -> None:
    """Wait for a site-wide lock, which is held until the present transaction ends."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [name])
