"""Adds versions and moves them from status to status. `review` says who may."""

from datetime import timedelta
from functools import cache
from typing import Any

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop
from django_fsm import can_proceed

from aiops.audit import trail
from aiops.core import clock
from aiops.core.errors import ConflictError
from aiops.core.language import recorded
from aiops.core.locks import lock_name
from aiops.core.redaction import redact
from aiops.core.registry import runbook_files
from aiops.core.roles import SYSTEM, Actor, Role
from aiops.jobs.queue import JobKind, Queue
from runbooks import flags
from runbooks.models import AllowedRunbook, Runbook, RunbookVersion
from runbooks.schema import Definition, read_definitions

INSTALL_LIBRARY = JobKind("runbooks.install_library", Queue.TRIAGE, every=timedelta(minutes=10))
LOCK = "runbooks"
_LIBRARY = Actor("starter library")

Origin, Status = RunbookVersion.Origin, RunbookVersion.Status

# The audit event and its sentence, for each transition.
_TOLD = {
    "approve": ("runbook_approved", gettext_noop("Approved %(version)s")),
    "request_changes": (
        "runbook_changes_requested",
        gettext_noop("Sent back %(version)s"),
    ),
    "reject": ("runbook_rejected", gettext_noop("Rejected %(version)s")),
    "replace": ("runbook_replaced", gettext_noop("Replaced the draft %(version)s")),
    "retire": ("runbook_retired", gettext_noop("Retired %(version)s")),
    "restore": ("runbook_restored", gettext_noop("Restored %(version)s")),
}
_VERDICTS = ("approve", "request_changes", "reject")
_STATUS_FIELDS = [
    *("status_by", "status_at", "status_note"),
    *("reviewed_by", "reviewed_at", "review_note"),
]


class OutdatedFileError(ConflictError):
    """A file says what it said before, and a reviewer has decided otherwise since."""


def active_versions() -> QuerySet[RunbookVersion]:
    active = RunbookVersion.objects.filter(status=Status.ACTIVE)
    return active.select_related("runbook").order_by("runbook__name")


def active_version(name: str) -> RunbookVersion | None:
    return active_versions().filter(runbook__name=name).first()


def add_version(
    definition: Definition, actor: Actor, runbook: Runbook | None = None, **fields: Any
) -> RunbookVersion:
    """A new draft, by default of the runbook that it names. Call it under the lock."""
    runbook = runbook or Runbook.objects.get_or_create(name=definition.name)[0]
    version = RunbookVersion.objects.create(
        runbook=runbook,
        number=runbook.versions.aggregate(last=Max("number", default=0))["last"] + 1,
        body=definition.compact(),
        author=actor.name,
        author_user_id=actor.user_id,
        created_at=clock.now(),
        **fields,
    )
    trail.record(
        trail.Kind.CONFIGURATION,
        "runbook_drafted",
        actor,
        recorded("Drafted the runbook %(version)s", version=version),
        incident_id=version.source_incident_id,
        subject=version,
        after=version.body,
        context={"note": version.note} if version.note else None,
    )
    return version


def move(version: RunbookVersion, transition: str, actor: Actor, note: str = "") -> RunbookVersion:
    """One that becomes active retires the one that was. Call it under the lock."""
    step, before = getattr(version, transition), version.status
    if not can_proceed(step):
        raise ConflictError(
            _("That cannot be done to %(version)s, whose status is: %(status)s.")
            % {"version": version, "status": version.get_status_display()}
        )
    step()
    if version.status == Status.ACTIVE and (former := active_version(version.runbook.name)):
        why = recorded("Version %(number)d took its place.", number=version.number)
        move(former, "retire", actor, why)
    if version.status == Status.ACTIVE and version.new_name:
        _rename(version.runbook, version.new_name, actor)
    said = actor.name, clock.now(), redact(note.strip())
    version.status_by, version.status_at, version.status_note = said
    if transition in _VERDICTS:
        version.reviewed_by, version.reviewed_at, version.review_note = said
    version.save(update_fields=["status", *_STATUS_FIELDS])
    event, sentence = _TOLD[transition]
    summary = f"{recorded(sentence, version=version)}: {version.status_note}".removesuffix(": ")
    kind = trail.Kind.CONFIGURATION
    trail.record(kind, event, actor, summary, subject=version, before=before, after=version.status)
    return version


def require_free(name: str) -> None:
    if Runbook.objects.written().filter(name=name).exists():
        raise ConflictError(_("Another runbook is called %s. Choose another name.") % name)


def _rename(runbook: Runbook, name: str, actor: Actor) -> None:
    """Its versions, its record, its flags and its place on the allow-list stay with it."""
    require_free(name)
    if waiting := AllowedRunbook.objects.filter(runbook__name=name).first():
        # A file allowed the new name ahead of the review. The entry that is in force goes first.
        if AllowedRunbook.objects.filter(runbook=runbook).exists():
            trail.record_change(waiting, actor, trail.snapshot(waiting), None)
            waiting.delete()
        else:
            AllowedRunbook.objects.filter(pk=waiting.pk).update(runbook=runbook)
    Runbook.objects.filter(name=name).delete()
    before, runbook.name = runbook.name, name
    runbook.save(update_fields=["name"])
    summary = recorded("Renamed the runbook %(old)s to %(new)s", old=before, new=name)
    kind = trail.Kind.CONFIGURATION
    trail.record(
        kind, "runbook_renamed", actor, summary, subject=runbook, before=before, after=name
    )


def renamed_from(name: str) -> Runbook | None:
    """The runbook that had this name, unless another has it now."""
    runbook = Runbook.objects.written().named(name)
    return runbook if runbook and runbook.name != name else None


@transaction.atomic
def publish(definition: Definition, *, actor: Actor, from_library: bool = False) -> RunbookVersion:
    """Make `definition` the active version, unless it already is. Its review was elsewhere."""
    actor.require(Role.ADMIN)
    lock_name(LOCK)
    if not from_library:
        _refuse_old_name(definition.name)
    active = active_version(definition.name)
    runbook = Runbook.objects.filter(name=definition.name)
    if active and active.body == definition.compact():
        runbook.update(deleted_by_file=False)
        return active
    retired = RunbookVersion.objects.filter(runbook__name=definition.name, status=Status.RETIRED)
    if retired.filter(runbook__settled_in_review=True, body=definition.compact()).exists():
        raise _outdated(definition.name)
    origin = Origin.LIBRARY if from_library else Origin.FILE
    waiting = RunbookVersion.objects.filter(status=Status.DRAFT, origin=origin)
    same = waiting.filter(runbook__name=definition.name, body=definition.compact()).first()
    version = move(same or add_version(definition, actor, origin=origin), "approve", actor)
    runbook.update(settled_in_review=False, deleted_by_file=False)
    if from_library and active and _fix_of(active) != _fix_of(version):
        flags.note_unreviewed(version.runbook)
    return version


@transaction.atomic
def retire(name: str, *, actor: Actor) -> None:
    actor.require(Role.ADMIN)
    lock_name(LOCK)
    runbook = Runbook.objects.filter(name=name)
    if version := active_version(name):
        if version.runbook.settled_in_review and version.runbook.deleted_by_file:
            raise _outdated(name)
        move(version, "retire", actor)
        runbook.update(settled_in_review=False)
    runbook.update(deleted_by_file=True)


def withdrawn(version: RunbookVersion) -> bool:
    """It was active once, and the runbook no longer has its fix."""
    active = active_version(version.runbook.name)
    return version.status == Status.RETIRED and not (active and _fix_of(active) == _fix_of(version))


def _fix_of(version: RunbookVersion) -> list[Any]:
    return [version.body.get(part) for part in ("action", "rollback", "parameters")]


def _refuse_old_name(name: str) -> None:
    """Or a file that is behind would make the runbook active under both names."""
    if runbook := renamed_from(name):
        raise OutdatedFileError(
            _(
                "The runbook %(old)s is left as it is: it has been renamed to %(new)s. Export it "
                "to bring the file up to date."
            )
            % {"old": name, "new": runbook.name}
        )


def _outdated(name: str) -> OutdatedFileError:
    ever_active = RunbookVersion.objects.filter(status__in=RunbookVersion.APPROVED)
    last = active_version(name) or ever_active.filter(runbook__name=name).latest("status_at")
    return OutdatedFileError(
        _(
            "The runbook %(name)s is left as it is: the file is older than the review by "
            "%(reviewer)s, since which %(version)s is %(status)s. Export it to bring the file up "
            "to date, or change it in the console."
        )
        % {"name": name, "reviewer": last.status_by, "version": last, "status": last.status}
    )


@cache
def library() -> list[Definition]:
    paths = runbook_files()
    return [each for path in paths for each in read_definitions(path.read_bytes(), path.name)]


@transaction.atomic
def install_library() -> None:
    """Add, update and retire the shipped runbooks, but for those that the site has decided on."""
    lock_name(LOCK)
    active = {version.runbook.name: version for version in active_versions()}
    ever_active = RunbookVersion.objects.filter(status__in=RunbookVersion.APPROVED)
    installed = list(ever_active.values_list("body", flat=True))
    # The package that brings one may only have been missing for a while.
    last = ever_active.order_by("runbook_id", "-status_at", "-number").distinct("runbook_id")
    dropped = {
        name
        for name, by in last.values_list("runbook__name", "status_by")
        if name not in active and by == _LIBRARY.name
    }
    for definition in library():
        bodies = [body for body in installed if body["name"] == definition.name]
        current = active.pop(definition.name, None)
        is_outdated = current and current.from_library and definition.compact() not in bodies
        # One that was installed once and is not active now has been retired or renamed by a person.
        if not bodies or is_outdated or definition.name in dropped:
            publish(definition, actor=SYSTEM, from_library=True)
    for version in active.values():
        if version.from_library and not version.runbook.settled_in_review:
            move(version, "retire", _LIBRARY, recorded("It is no longer a starter runbook."))
