import os

import click
from django.db import Error, OperationalError

from aiops.core.memory import settle_heap
from aiops.local.database import reachable_database


@click.command()
@click.option("--check", is_flag=True, help="Change nothing; exit with 1 unless it is ready.")
def command(check: bool) -> None:
    """Bring the database up to this release, and make the first admin if there is no user."""
    with reachable_database(create=not check):
        from aiops.operations import preparing

        if check:
            preparing.require_ready()
            return
        if preparing.pending_migrations():
            click.echo("Migrating the database ...")
        settle_heap()
        try:
            preparing.migrate()
        except OperationalError:
            raise
        except Error as error:
            raise click.ClickException(f"The database could not be migrated: {error}") from error
        given = os.environ.get("AIOPS_ADMIN_PASSWORD", "")
        if password := preparing.make_first_admin(given):
            shown = "in AIOPS_ADMIN_PASSWORD" if given else f"{password} (shown only now)"
            click.echo(f"Log in as admin with the password {shown}.")
