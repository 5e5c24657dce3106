import click
from django.contrib.auth.models import User

from aiops.accounts import access_hold
from aiops.accounts.access import actor_for
from aiops.accounts.models import ApiToken
from aiops.core.roles import COMMAND_LINE
from incidents.alerts.models import Source


@click.group()
def command() -> None:
    """See who has access, and confirm it after a restore."""


@command.command("list")
def show() -> None:
    """Print the active users, the API tokens and the sources."""
    _print_access()
    if access_hold.is_held():
        click.echo("Logins and API tokens are held until `aiops access confirm`.")


@command.command()
@click.option("--without-user", "users", multiple=True, metavar="NAME", help="Deactivate them.")
@click.option("--without-token", "tokens", multiple=True, metavar="NAME", help="Remove it.")
@click.option("--yes", is_flag=True, help="Do not ask.")
def confirm(users: tuple[str, ...], tokens: tuple[str, ...], yes: bool) -> None:
    """Let the users and API tokens of a restored backup in again. Options may be repeated."""
    if access_hold.is_held():
        _print_access(users, tokens)
        if not yes:
            click.confirm("Should all of these have access?", abort=True)
    access_hold.confirm(without_users=users, without_tokens=tokens, actor=COMMAND_LINE)
    click.echo("Logins and API tokens work again.")


def _print_access(no_users: tuple[str, ...] = (), no_tokens: tuple[str, ...] = ()) -> None:
    users = User.objects.filter(is_active=True).exclude(username__in=no_users)
    for user in users.order_by("username"):
        actor = actor_for(user)
        teams = ", ".join(team.name for team in user.teams.all()) or "no team"
        confined = "" if actor.team_ids is None else f", confined to {teams}"
        click.echo(f"user    {user.username}: {actor.role}{confined}")
    for token in ApiToken.objects.exclude(name__in=no_tokens).order_by("name"):
        if token.user is None or token.user in users:
            owner = f", of {token.user}" if token.user else ""
            click.echo(f"token   {token.name}: {token.role}{owner}")
    for source in Source.objects.filter(built_in=False).order_by("name"):
        click.echo(f"source  {source.name}: may send alerts")
