import os
import shutil
import tempfile
from contextlib import ExitStack
from typing import IO, TYPE_CHECKING

import click

from aiops import environment
from aiops.core.roles import COMMAND_LINE
from aiops.local.database import client_programs, reachable_database

if TYPE_CHECKING:
    from aiops.operations.archive import Backup


@click.command()
@click.argument("file", type=click.File("rb"))
def command(file: IO[bytes]) -> None:
    """Load a backup into an empty installation that is stopped. Remediation is then paused."""
    with ExitStack() as held:
        if not file.seekable():
            copy = held.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, copy)
            file = copy
        held.enter_context(reachable_database(create=True))
        from aiops.operations import archive, restoring, rotation

        backup = archive.Backup(file)
        restoring.require_restorable(backup)
        programs = client_programs(archive.server_version())
        with rotation.secret_key(_adopt_key(backup)):
            escalated = restoring.restore(backup, programs, actor=COMMAND_LINE)

    click.echo(f"Restored the backup of {backup.manifest.taken_at:%Y-%m-%d %H:%M:%S %Z}.")
    if escalated:
        click.echo(f"Escalated what was under way: {', '.join(f'#{pk}' for pk in escalated)}.")
    if public_key := backup.manifest.write_public_key:
        click.echo(f"Write credentials need the write key pair whose public key is {public_key}.")
    click.echo("Logins and API tokens are held until you run `aiops access confirm`.")
    click.echo("Remediation is paused. Start AIOps, and resume it in the console.")


def _adopt_key(backup: "Backup") -> str:
    from aiops.operations.archive import fingerprint

    own = environment.secret_key()
    if fingerprint(own) == backup.manifest.key_fingerprint:
        return own
    if backup.secret_key is None:
        raise click.ClickException("This backup has no key in it. Set AIOPS_SECRET_KEY to its key.")
    if os.environ.get("AIOPS_SECRET_KEY"):
        raise click.ClickException(
            "AIOPS_SECRET_KEY is not the backup's key. Set it to what `unzip -p FILE secret_key` "
            "prints; `aiops rotate secret-key` can change it afterwards."
        )
    if os.environ.get("DATABASE_URL") and (environment.data_dir() / "postgres").exists():
        raise click.ClickException(
            f"The key in {environment.data_dir()} belongs to the database there. "
            "Set AIOPS_DATA_DIR to another folder."
        )
    environment.replace_secret_key(backup.secret_key)
    return backup.secret_key
