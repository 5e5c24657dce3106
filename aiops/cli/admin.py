import click

from aiops.accounts.recovery import make_admin
from aiops.core.roles import COMMAND_LINE


@click.command()
@click.argument("name")
def command(name: str) -> None:
    """Make NAME an admin, and print a new password. The user is added if need be."""
    click.echo(make_admin(name.strip(), actor=COMMAND_LINE))
