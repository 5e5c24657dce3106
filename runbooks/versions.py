"""Publishing, retiring and flagging runbooks."""

from datetime import timedelta
from importlib.resources import files

from django.db import transaction

from aiops.core import audit, clock
from aiops.core.jobs import JobKind, Queue
from aiops.core.locks import lock_name
from aiops.core.roles import SYSTEM, Actor, Role
from aiops.core.types import JsonObject
from runbooks.models import Runbook, RunbookVersion
from runbooks.schema import Definition, read_definitions

INSTALL_LIBRARY = JobKind("runbooks.install_library", Queue.TRIAGE, every=timedelta(minutes=10))


def active_version(name: str) -> RunbookVersion | None:
    return RunbookVersion.objects.filter(runbook__name=name, status="active").first()


@transaction.atomic
def publish(definition: Definition, *, actor: Actor, from_library: bool = False) -> RunbookVersion:
    """Make `definition` the active version, unless it already is."""
    actor.require(Role.ADMIN)
    lock_name("runbooks")
    active, body = active_version(definition.name), definition.compact()
    if active and active.body == body:
        return active
    retire(definition.name, actor=actor)
    runbook, _ = Runbook.objects.get_or_create(name=definition.name)
    version = RunbookVersion(
        runbook=runbook,
        number=runbook.versions.count() + 1,
        body=body,
        author=actor.name,
        from_library=from_library,
        created_at=clock.now(),
    )
    version.activate()
    version.save()
    _audit("runbook_published", actor, f"Published {version}", runbook, after=body)
    return version


@transaction.atomic
def retire(name: str, *, actor: Actor) -> None:
    actor.require(Role.ADMIN)
    lock_name("runbooks")
    if version := active_version(name):
        version.retire()
        version.save(update_fields=["status"])
        _audit("runbook_retired", actor, f"Retired {version}", version.runbook, before=version.body)


@transaction.atomic
def flag(name: str, reason: str, *, execution_id: int) -> None:
    """A failure flags once: an admin who has cleared the flag is not overruled by the same one."""
    unflagged = Runbook.objects.filter(name=name).exclude(flagged_for=execution_id)
    if runbook := unflagged.select_for_update().first():
        runbook.flag_reason, runbook.flagged_for = reason, execution_id
        runbook.save(update_fields=["flag_reason", "flagged_for"])
        _audit("runbook_flagged", SYSTEM, f"Flagged {runbook}: {reason}", runbook)


@transaction.atomic
def clear_flag(runbook: Runbook, *, actor: Actor) -> None:
    actor.require(Role.ADMIN)
    if Runbook.objects.filter(pk=runbook.pk).exclude(flag_reason="").update(flag_reason=""):
        _audit("runbook_unflagged", actor, f"Cleared the flag on {runbook}", runbook)


def library() -> list[Definition]:
    paths = sorted(files("runbooks").joinpath("library").iterdir(), key=lambda path: path.name)
    return [each for path in paths for each in read_definitions(path.read_bytes(), path.name)]


@transaction.atomic
def install_library() -> None:
    """Add and update the shipped runbooks, but for those that the site has replaced or retired."""
    lock_name("runbooks")
    for definition in library():
        active = active_version(definition.name)
        if active.from_library if active else not Runbook.objects.filter(name=definition.name):
            publish(definition, actor=SYSTEM, from_library=True)


def _audit(
    event: str,
    actor: Actor,
    summary: str,
    runbook: Runbook,
    before: JsonObject | None = None,
    after: JsonObject | None = None,
) -> None:
    kind = audit.Kind.CONFIGURATION
    audit.record(kind, event, actor, summary, subject=runbook, before=before, after=after)
