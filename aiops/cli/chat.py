import signal
import threading

import click

from aiops.chat.listener import run_listener


@click.command()
def command() -> None:
    """Run the listener for taps on Feishu and Slack cards alone."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    run_listener(stop)
