"""Which function runs each kind of job."""

from collections.abc import Callable
from functools import cache
from importlib import import_module

from aiops.jobs.queue import JobKind

# Takes the job's key.
Handler = Callable[[str], object]

# Each names a module of this package that has a `HANDLERS`.
_STAGES = [
    "housekeeping",
    "intake",
    "inspections",
    "discovery",
    "paging",
    "ladder",
    "looks",
    "agent",
    "fixing",
    "memory",
    "retention",
    "reporting",
    "evaluation",
]


@cache
def handlers() -> dict[str, tuple[JobKind, Handler]]:
    return {
        kind.name: (kind, handler)
        for stage in _STAGES
        for kind, handler in import_module(f"aiops.workflows.{stage}").HANDLERS.items()
    }
