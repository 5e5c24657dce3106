"""The Celery application. A message only says "this queue has work"; the work is in PostgreSQL."""

import logging
import os

import django
from celery import Celery, signals
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "aiops.settings")
django.setup()

# These load models, which has to wait for `django.setup`.
from aiops.core.outages import UNREACHABLE, renew_if_broken  # noqa: E402
from aiops.jobs import queue  # noqa: E402
from aiops.jobs.runner import run_due  # noqa: E402

logger = logging.getLogger(__name__)

app = Celery("aiops", broker=settings.BROKER_URL)
app.conf.update(
    task_ignore_result=True,
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=1,
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_transport_options={
        "socket_timeout": 5,
        "socket_connect_timeout": 1,
        # An acknowledgement that fails on a lost broker would keep its place among the prefetched
        # for ever, and a worker with no place left takes nothing more.
        "ack_emulation": False,
    },
    # Otherwise Celery opens a new database connection for every wake-up.
    CELERY_DB_REUSE_MAX=1000,
)


@signals.worker_shutting_down.connect
def _stop_claiming(**_: object) -> None:
    queue.stopping.set()


@app.task(name="aiops.work")
def work(name: str) -> None:
    renew_if_broken(connections[DEFAULT_DB_ALIAS])
    try:
        run_due(queue.Queue(name), detach=True)
    except UNREACHABLE as error:
        logger.warning("The worker cannot reach the database, and will be woken again: %s", error)
