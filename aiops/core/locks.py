from django.db import connection


def lock_name(name: str, *, shared: bool = False) -> None:
    """Wait for a site-wide lock, which is held until the present transaction ends."""
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(hashtextextended(%s, 0))", [name])
