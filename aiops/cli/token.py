import click

from aiops.core.roles import COMMAND_LINE, Role
from aiops.core.tokens import issue_token


@click.group()
def command() -> None:
    """Manage API tokens."""


@command.command()
@click.argument("name")
@click.option("--role", type=click.Choice(Role.values, case_sensitive=False), required=True)
def add(name: str, role: str) -> None:
    """Make an API token and print it. It cannot be shown again."""
    click.echo(issue_token(name, Role(role), actor=COMMAND_LINE))
