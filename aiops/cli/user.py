import click

from aiops.console.people import reset_admin
from aiops.core.roles import COMMAND_LINE


@click.group()
def command() -> None:
    """Get back in when no admin can."""


@command.command()
@click.argument("name")
def rescue(name: str) -> None:
    """Make NAME an active local admin, and print their new password."""
    click.echo(reset_admin(name, actor=COMMAND_LINE))
