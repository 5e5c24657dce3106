import os

import click

from aiops import environment
from aiops.core.roles import COMMAND_LINE
from aiops.local.database import reachable_database

_RESTART = "Restart every process now."


@click.group()
def command() -> None:
    """Change a key. Stored secrets, tokens and the audit log go on working."""


@command.command("secret-key")
@click.option("--lost", is_flag=True, help="The old key is gone: go on with the one that is set.")
def secret_key(lost: bool) -> None:
    """Change the secret key. If AIOPS_SECRET_KEY is set, AIOPS_NEW_SECRET_KEY names the next."""
    with reachable_database():
        from aiops.operations import rotation

        if lost:
            rotation.replace_lost_key(actor=COMMAND_LINE)
            click.echo(f"Enter the secrets of connections, channels and sources again. {_RESTART}")
            return
        given = bool(os.environ.get("AIOPS_SECRET_KEY"))
        new_key = os.environ.get("AIOPS_NEW_SECRET_KEY", "") if given else environment.next_key()
        if not new_key:
            raise click.ClickException(
                "Make a key with `openssl rand -hex 32`, store it safely, and give it as "
                "AIOPS_NEW_SECRET_KEY."
            )
        # An earlier run may have been cut short after its commit.
        if rotation.belongs_to(environment.secret_key()) or not rotation.belongs_to(new_key):
            count = rotation.rotate_secret_key(new_key, actor=COMMAND_LINE)
            click.echo(f"Stored secrets that were encrypted anew: {count}.")
        if given:
            click.echo(f"Set AIOPS_SECRET_KEY to the new key. {_RESTART}")
        else:
            environment.replace_secret_key(new_key)
            click.echo(f"The new key is in {environment.data_dir()}. {_RESTART}")


@command.command("write-key")
@click.argument("new_public_key")
def write_key(new_public_key: str) -> None:
    """Seal write credentials to the public key of a new pair from `aiops write-key`.

    Run it where the present private key is set, if there is one.
    """
    with reachable_database():
        from aiops.operations import rotation

        count = rotation.rotate_write_key(new_public_key, actor=COMMAND_LINE)
    click.echo(f"Write credentials that were sealed anew: {count}. Set the new pair. {_RESTART}")
