"""What the revision with which a fault began has changed."""

from collections.abc import Iterator
from typing import Any

from aiops.integrations.kubernetes.diagnosis.faults import Fault
from aiops.integrations.kubernetes.diagnosis.snapshot import Workload, is_live, listed
from aiops.integrations.kubernetes.workloads import RESTARTED_AT, Revision, is_ready

# A fault that begins later than this after a rollout is not known to be the rollout's.
_SOON_SECONDS = 900
# Their values may be passwords, so only that they changed is told.
_UNSHOWN = ("env", "args", "command", "annotations", "httpHeaders", "options", "volumeAttributes")


def began_with(found: Fault, workload: Workload) -> tuple[Revision, str] | None:
    """The newest revision and its changes, if its pods have the fault and older ones do not."""
    if len(workload.revisions) < 2 or (found.pod and not workload.is_newest(found.pod)):
        return None
    before, revision = workload.revisions[-2:]
    old = [pod for pod in workload.pods if is_live(pod) and not workload.is_newest(pod)]
    soon = (
        revision.at and found.since and abs(found.since - revision.at.timestamp()) < _SOON_SECONDS
    )
    if not (all(map(is_ready, old)) if old else soon):
        return None
    changes = listed(_changes(before.template, revision.template, ()), most=3)
    return (revision, changes) if changes else None


def _changes(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[str]:
    old, new = _by_name(old), _by_name(new)
    if old == new or RESTARTED_AT in path:
        return
    if all(isinstance(it, dict | None) for it in (old, new)):
        for key in (old or {}) | (new or {}):
            yield from _changes((old or {}).get(key), (new or {}).get(key), (*path, key))
        return
    name = ".".join(path[3:] if path[1:2] == ("containers",) else path[1:])
    if set(path) & set(_UNSHOWN) or any(isinstance(it, list) for it in (old, new)):
        yield name.removesuffix(".value")
    else:
        yield f"{name} ({'–' if old is None else old} → {'–' if new is None else new})"


def _by_name(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(it, dict) and "name" in it for it in value):
        return {it["name"]: {k: v for k, v in it.items() if k != "name"} or it for it in value}
    return value
