import click
from django.conf import settings

from aiops.core.roles import COMMAND_LINE
from incidents.alerts.ingest.sources import add_source, rotate_token
from incidents.alerts.models import Source
from incidents.alerts.senders import SENDERS


@click.group()
def command() -> None:
    """Manage the sources that send alerts."""


@command.command()
@click.argument("name")
@click.option("--kind", type=click.Choice(sorted(SENDERS), case_sensitive=False), required=True)
@click.option("--environment", default="production", show_default=True)
@click.option("--allow-url-token", is_flag=True, help="Also take the token as ?token=.")
def add(name: str, kind: str, environment: str, allow_url_token: bool) -> None:
    """Make a source and print its token. It cannot be shown again."""
    source = Source(name=name, kind=kind, environment=environment, allow_url_token=allow_url_token)
    token = add_source(source, actor=COMMAND_LINE)
    click.echo(source.sender.configuration_for(settings.PUBLIC_URL + source.webhook_path, token))
    click.echo("\nThe source's token, which cannot be shown again:")
    click.echo(token)


@command.command()
@click.argument("name")
def rotate(name: str) -> None:
    """Print a new token for a source. The old one stops working."""
    source = Source.objects.filter(name=name).first()
    if source is None:
        raise click.ClickException(f"No source is named {name!r}.")
    click.echo(rotate_token(source, actor=COMMAND_LINE))
