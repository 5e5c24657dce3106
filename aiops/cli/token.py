from datetime import timedelta

import click
from django.contrib.auth.models import User

from aiops.accounts.scopes import TokenScope
from aiops.accounts.tokens import issue_token, revoke_token
from aiops.core import clock
from aiops.core.durations import parse_duration
from aiops.core.roles import COMMAND_LINE, Role


@click.group()
def command() -> None:
    """Manage API tokens."""


@command.command()
@click.argument("name")
@click.option("--role", type=click.Choice(Role.values, case_sensitive=False), required=True)
@click.option(
    "--scope",
    "scopes",
    type=click.Choice(TokenScope.values, case_sensitive=False),
    multiple=True,
    help="Narrow it to this part of the API. May be repeated.",
)
@click.option("--user", "username", help="It acts as this user, within their role and teams.")
@click.option("--expires-in", type=parse_duration, metavar="DURATION", help="Such as 12h or 90d.")
def add(
    name: str,
    role: str,
    scopes: tuple[str, ...],
    username: str | None,
    expires_in: timedelta | None,
) -> None:
    """Make an API token and print it. It cannot be shown again."""
    user = User.objects.filter(username=username).first()
    if username is not None and user is None:
        raise click.ClickException(f"There is no user called {username!r}.")
    if expires_in is not None and not timedelta(0) < expires_in < timedelta(days=36_500):
        raise click.ClickException("--expires-in must be above zero, and under a hundred years.")
    expires_at = clock.now() + expires_in if expires_in else None
    click.echo(
        issue_token(
            name, Role(role), actor=COMMAND_LINE, user=user, expires_at=expires_at, scopes=scopes
        )
    )


@command.command()
@click.argument("name")
def remove(name: str) -> None:
    """Make a token stop working, at once."""
    revoke_token(name, actor=COMMAND_LINE)
    click.echo(f"Removed the token {name}.")
