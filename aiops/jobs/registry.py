"""Which function runs each kind of job. The setting JOB_HANDLERS names the table."""

from collections.abc import Callable
from functools import cache

from django.conf import settings
from django.utils.module_loading import import_string

from aiops.jobs.queue import JobKind

# Takes the job's key.
Handler = Callable[[str], object]


@cache
def handlers() -> dict[str, tuple[JobKind, Handler]]:
    table: dict[JobKind, Handler] = import_string(settings.JOB_HANDLERS)
    return {kind.name: (kind, handler) for kind, handler in table.items()}
