"""Drafts and their review. The console, the admin and the API all come through here."""

import difflib
from collections.abc import Callable, Iterator

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _
from django_fsm import can_proceed

from aiops.audit import trail
from aiops.core.errors import ConflictError, ForbiddenError, RefusedError
from aiops.core.language import recorded
from aiops.core.locks import lock_name
from aiops.core.redaction import redact
from aiops.core.roles import Actor, Role
from incidents.actions import require_access
from runbooks import versions
from runbooks.lint import lint
from runbooks.models import Runbook, RunbookVersion
from runbooks.schema import Definition

Origin, Status = RunbookVersion.Origin, RunbookVersion.Status


@transaction.atomic
def save_draft(
    definition: Definition,
    *,
    actor: Actor,
    note: str = "",
    source_incident_id: int | None = None,
    replaces: int | None = None,
    origin: RunbookVersion.Origin = Origin.EDITOR,
) -> RunbookVersion:
    """Put a new version up for review. Saving the same one twice gives the same draft.

    `replaces` is the id of the version that was edited. If that is an open draft, it is closed.
    Under another name, the draft renames a runbook that has been in use.
    """
    actor.require(Role.RESPONDER)
    if source_incident_id:
        require_access(source_incident_id, actor)
    lock_name(versions.LOCK)
    note, edited = redact(note.strip()), RunbookVersion.objects.filter(pk=replaces or 0).first()
    runbook = renamed_by(edited, definition.name)
    if runbook:
        versions.require_free(definition.name)
    elif edited and edited.runbook.name != definition.name and not wrote(actor, edited):
        # It is a copy, which must not close somebody else's draft.
        edited = None
    name = runbook.name if runbook else definition.name
    same = RunbookVersion.objects.filter(runbook__name=name, body=definition.compact())
    if active := same.filter(status=Status.ACTIVE).first():
        raise ConflictError(_("Nothing differs from the active version, %s.") % active)
    reworked = edited if edited and edited.is_open else None
    if version := same.filter(status=Status.DRAFT).first():
        _add_note(version, note, actor)
    else:
        version = versions.add_version(
            definition,
            actor,
            runbook,
            origin=origin,
            note=note,
            edited_from=edited,
            source_incident_id=source_incident_id or (reworked and reworked.source_incident_id),
        )
    if reworked and reworked != version:
        why = recorded("%(version)s took its place.", version=version)
        versions.move(reworked, "replace", actor, why)
    return version


def renamed_by(edited: RunbookVersion | None, name: str) -> Runbook | None:
    """The runbook that editing this version renames. One that was never active needs no rename."""
    if edited is None or edited.runbook.name == name:
        return None
    in_use = edited.runbook.versions.filter(status__in=RunbookVersion.APPROVED).exists()
    return edited.runbook if in_use else None


def _add_note(draft: RunbookVersion, note: str, actor: Actor) -> None:
    """It was sent again unchanged, with more to say."""
    signed = note if wrote(actor, draft) else f"{actor.name}: {note}"
    if not note or f"\n\n{draft.note}".endswith(f"\n\n{signed}"):
        return
    draft.note = f"{draft.note}\n\n{signed}".strip()
    draft.save(update_fields=["note"])
    summary = recorded("Added a note to the draft %(version)s", version=draft)
    kind = trail.Kind.CONFIGURATION
    trail.record(kind, "runbook_noted", actor, summary, subject=draft, context={"note": note})


def approve(version_id: int, *, actor: Actor, note: str = "") -> RunbookVersion:
    """Make a draft the active version. Plans that have been made keep the one that they have."""
    return _review(version_id, "approve", actor, note)


def request_changes(version_id: int, *, actor: Actor, note: str = "") -> RunbookVersion:
    if not note.strip():
        raise RefusedError(_("Say what should change."))
    return _review(version_id, "request_changes", actor, note)


def reject(version_id: int, *, actor: Actor, note: str = "") -> RunbookVersion:
    """Its author may do so too, to withdraw it."""
    return _review(version_id, "reject", actor, note)


def retire(version_id: int, *, actor: Actor, note: str = "") -> RunbookVersion:
    return _review(version_id, "retire", actor, note)


def restore(version_id: int, *, actor: Actor, note: str = "") -> RunbookVersion:
    """Make a version active again that once was."""
    return _review(version_id, "restore", actor, note)


ACTIONS: dict[str, Callable[..., RunbookVersion]] = {
    each.__name__: each for each in (approve, request_changes, reject, retire, restore)
}


def actions_for(version: RunbookVersion, actor: Actor) -> list[str]:
    """The keys of `ACTIONS` that `actor` may use on it now."""
    possible = [name for name in ACTIONS if can_proceed(getattr(version, name))]
    return [name for name in possible if not objection(version, name, actor)]


def objection(version: RunbookVersion, action: str, actor: Actor) -> str:
    """Why `actor` may not do that; empty if they may."""
    if action == "reject" and wrote(actor, version) and actor.can(Role.RESPONDER):
        return ""
    if not actor.can(Role.APPROVER):
        return _("Reviewing a runbook needs the approver role.")
    if actor.team_ids is not None:
        return _("Runbooks apply to the whole site, and %s is confined to teams.") % actor.name
    others = reviewers().exclude(pk=actor.user_id or 0)
    if action == "approve" and wrote(actor, version) and others.exists():
        return _("You wrote this version, so another reviewer must approve it.")
    return ""


def reviewers() -> QuerySet[User]:
    admin = Q(is_superuser=True) | Q(profile__role=Role.ADMIN)
    approver = Q(profile__role=Role.APPROVER, profile__confined=False)
    return User.objects.filter(admin | approver, is_active=True)


def warnings_about(version: RunbookVersion) -> list[str]:
    """What to know before making it active, or while it is."""
    if version.problem or version.status in (Status.REJECTED, Status.REPLACED):
        return []
    return [
        *(() if version.status == Status.ACTIVE else _effects(version)),
        *lint(version.definition),
    ]


def _effects(version: RunbookVersion) -> Iterator[str]:
    runbook = version.runbook
    if version.new_name:
        yield _("Once it is active, the runbook %(old)s is called %(new)s.") % {
            "old": runbook,
            "new": version.new_name,
        }
    elif renamed := Runbook.objects.exclude(pk=runbook.pk).named(runbook.name):
        yield _("This is the old name of %s, which stays as it is.") % renamed
    rest = {key: part for key, part in version.body.items() if key not in ("name", "title")}
    for twin in versions.active_versions().filter(body__contains=rest).exclude(runbook=runbook):
        yield (
            _("%s says the same under another name, and stays active. To rename it, edit it.")
            % twin
        )
    for other in runbook.versions.filter(status__in=RunbookVersion.OPEN).exclude(pk=version.pk):
        yield _("The draft %(version)s by %(author)s is open too, and stays so.") % {
            "version": other,
            "author": other.author,
        }


def diff(version: RunbookVersion, base: RunbookVersion | None = None) -> list[str]:
    """The lines of a unified diff of the YAML, from `base` or else from the active version."""
    base = base or versions.active_version(version.runbook.name)
    before = base.as_yaml().splitlines() if base else []
    after = version.as_yaml().splitlines()
    return list(difflib.unified_diff(before, after, str(base or ""), str(version), lineterm=""))


@transaction.atomic
def _review(version_id: int, action: str, actor: Actor, note: str) -> RunbookVersion:
    lock_name(versions.LOCK)
    version = RunbookVersion.objects.filter(pk=version_id).first()
    if version is None:
        raise ForbiddenError(_("Runbook version %s does not exist.") % version_id)
    if reason := objection(version, action, actor):
        raise ForbiddenError(reason)
    if action in ("approve", "retire", "restore"):
        Runbook.objects.filter(pk=version.runbook_id).update(settled_in_review=True)
    return versions.move(version, action, actor, note)


def wrote(actor: Actor, version: RunbookVersion) -> bool:
    if actor.user_id is not None and version.author_user_id is not None:
        return actor.user_id == version.author_user_id
    return actor.name == version.author
