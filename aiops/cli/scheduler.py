import signal
import threading

import click

from aiops.pipeline.scheduler import run_scheduler


@click.command()
def command() -> None:
    """Run the scheduler alone."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    run_scheduler(stop)
