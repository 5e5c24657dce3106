from concurrent.futures import ThreadPoolExecutor

import click

from aiops import environment
from aiops.chat.listener import run_listener
from aiops.cli.stopping import stop_on_signal
from aiops.core.memory import settle_heap
from aiops.jobs.registry import handlers
from aiops.jobs.scheduler import run_scheduler


@click.command()
@click.option("--with-chat", is_flag=True, help="Also do the work of `aiops chat`.")
def command(with_chat: bool) -> None:
    """Run the scheduler alone."""
    environment.require_broker()
    handlers()
    settle_heap()
    stop = stop_on_signal()
    with ThreadPoolExecutor(1) as beside:
        if with_chat:
            listening = beside.submit(run_listener, stop)
            # If either half ends, so does the process, and its supervisor starts both again.
            listening.add_done_callback(lambda _: stop.set())
        run_scheduler(stop)
    if with_chat:
        listening.result()
