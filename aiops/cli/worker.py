import logging
import os
import threading
import warnings
from functools import partial

import click
from celery.exceptions import SecurityWarning

from aiops import environment
from aiops.core.memory import give_back_large_blocks, settle_heap
from aiops.jobs.queue import Queue
from aiops.jobs.registry import handlers
from aiops.jobs.runner import run_next
from aiops.jobs.spare_threads import SpareThreads
from aiops.jobs.worker import app

logger = logging.getLogger(__name__)


@click.command()
@click.argument("queue", type=click.Choice([queue.value for queue in Queue]))
@click.option("--concurrency", type=click.IntRange(min=1), default=4, show_default=True)
def command(queue: str, concurrency: int) -> None:
    """Run the worker of one queue alone."""
    environment.require_broker()
    # Celery's advises an option that we lack, and takes any group without a name for root's.
    warnings.simplefilter("ignore", SecurityWarning)
    if os.geteuid() == 0:
        logger.warning("This worker runs as root, and so does all that a `local` connection runs.")
    handlers()
    settle_heap()
    if queue == Queue.INVESTIGATION:
        # Where cores are short, alerts, pages and fixes go before looks and reports.
        os.nice(5)
        give_back_large_blocks()
        spare = SpareThreads(partial(run_next, Queue.INVESTIGATION))
        threading.Thread(target=spare.watch, daemon=True).start()
    # Threads, because jobs mostly wait for the network and a process costs over 100 MB.
    app.worker_main(
        [
            "--quiet",
            "worker",
            f"--queues={queue}",
            f"--hostname={queue}@%h",
            "--pool=threads",
            f"--concurrency={concurrency}",
            "--without-gossip",
            "--without-mingle",
            "--without-heartbeat",
        ]
    )
