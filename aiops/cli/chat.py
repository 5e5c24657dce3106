import click

from aiops.chat.listener import run_listener
from aiops.cli.stopping import stop_on_signal


@click.command()
def command() -> None:
    """Run the listener for taps and questions in Feishu and Slack alone."""
    run_listener(stop_on_signal())
