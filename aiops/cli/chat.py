import click

from aiops.chat.listener import run_listener
from aiops.cli.stopping import stop_on_signal


@click.command()
def command() -> None:
    """Run the listener for taps on Feishu and Slack cards alone."""
    run_listener(stop_on_signal())
