"""The Celery application. A message only says "this queue has work"; the work is in PostgreSQL."""

import os
import threading

import django
from celery import Celery, signals
from django.conf import settings
from django.db import close_old_connections

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "aiops.settings")
django.setup()

app = Celery("aiops", broker=settings.BROKER_URL)
app.conf.update(
    task_ignore_result=True,
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=1,
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_transport_options={"socket_timeout": 5, "socket_connect_timeout": 1},
)

_stopping = threading.Event()


@signals.worker_shutting_down.connect
def _stop_claiming(**_: object) -> None:
    _stopping.set()


@app.task(name="aiops.work")
def work(queue: str) -> None:
    # These load models, which has to wait for `django.setup`.
    from aiops.core.jobs import Queue
    from aiops.pipeline.runner import run_next

    close_old_connections()
    while not _stopping.is_set() and run_next(Queue(queue)):
        pass
