from datetime import timedelta

from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop
from pydantic import Field

from aiops.core.durations import Duration, format_duration
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.hosts.calls import change_host, on_host, shown_path
from aiops.integrations.hosts.folders import Mountpoint, find_folder, mountpoint_of, require_on
from aiops.integrations.hosts.onhost import files
from aiops.integrations.hosts.targets import FolderConfig, NamePattern
from incidents.catalog.models import Target
from incidents.evidence.probes.base import Scope
from remediation.actions.base import (
    Action,
    Attempt,
    Effect,
    NotAppliedError,
    Preview,
    Result,
    Risk,
    Snapshot,
)

MAX_FILES = 1000


class CleanDisk(Action):
    """Deletes old files from a registered folder. A deletion cannot be undone."""

    name = "clean_disk"
    target_kinds = (Target.Kind.FOLDER,)
    base_risk = Risk.MEDIUM

    pattern: NamePattern = Field("*", description="Narrows what the target allows, as *.gz.")
    older_than: Duration = Field(
        timedelta(0), description="Since the last write. The target's own minimum also applies."
    )
    mountpoint: Mountpoint = ""

    def find(self, name: str, scope: Scope) -> Target:
        return find_folder(name, self.mountpoint, scope)

    def defaults(self, scope: Scope) -> JsonObject:
        alerting = mountpoint_of(scope)
        return {"mountpoint": alerting} if alerting and not self.mountpoint else {}

    def snapshot(self, target: Target) -> Snapshot:
        if self.mountpoint:
            require_on(target, self.mountpoint)
        config = FolderConfig.model_validate(target.config)
        if not config.deletable:
            raise RefusedError(
                _("%(target)s lists no deletable files in its configuration.") % {"target": target}
            )
        age, patterns = max(self.older_than, config.min_age), [config.deletable, [self.pattern]]
        found = on_host(
            target.connection,
            files.candidates,
            config.path,
            patterns,
            age.total_seconds(),
            MAX_FILES,
        )
        if not found["files"]:
            raise RefusedError(
                _(
                    "%(path)s has no deletable file that matches %(pattern)s, is older than "
                    "%(age)s and is not open."
                )
                % {"path": config.path, "pattern": self.pattern, "age": format_duration(age)}
            )
        # The list itself is not bound: files come and go, and only the approved ones are deleted.
        bound = {
            "path": config.path,
            "folder's inode": found["folder"],
            "deletable": config.deletable,
            "age": format_duration(age),
        }
        return Snapshot(bound, found)

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        found = snapshot.detail
        size = filesizeformat(sum(file["size"] for file in found["files"]))
        warnings = []
        if found["open"]:
            warnings.append(
                recorded(
                    "%(open)s more files match, but are open and will stay.", open=found["open"]
                )
            )
        if found["more"]:
            warnings.append(
                recorded("More files match than one step deletes; these are the largest seen.")
            )
        if found["hidden_processes"]:
            warnings.append(
                recorded(
                    "The connection's user cannot look into other users' processes, so a file that "
                    "one of them has open is spared only if the write connection's user owns it."
                )
            )
        return Preview(
            recorded(
                gettext_noop("Delete 1 file (%(size)s) older than %(age)s from %(path)s.")
                if len(found["files"]) == 1
                else gettext_noop(
                    "Delete %(count)s files (%(size)s) older than %(age)s from %(path)s."
                ),
                count=len(found["files"]),
                size=size,
                age=snapshot.bound["age"],
                path=snapshot.bound["path"],
            ),
            items=[
                f"{shown_path(file['path'])} ({filesizeformat(file['size'])})"
                for file in found["files"]
            ],
            warnings=warnings,
        )

    def apply(self, attempt: Attempt) -> Result:
        done = change_host(attempt.target, files.delete, *_approved(attempt), seconds=120)
        kept = "; ".join(f"{shown_path(path)}: {why}" for path, why in done["kept"][:5])
        if not done["deleted"]:
            raise NotAppliedError(_("No file could be deleted. %(kept)s") % {"kept": kept})
        summary = recorded(
            gettext_noop("Deleted 1 file (%(bytes)s).")
            if done["deleted"] == 1
            else gettext_noop("Deleted %(deleted)s files (%(bytes)s)."),
            deleted=done["deleted"],
            bytes=filesizeformat(done["bytes"]),
        )
        if kept:
            summary += recorded(
                " Left %(count)s alone: %(kept)s", count=len(done["kept"]), kept=kept
            )
        return Result(summary, {"deleted": done["deleted"], "bytes": done["bytes"]})

    def effect(self, attempt: Attempt) -> tuple[Effect, Result]:
        listed = len(attempt.approved.detail["files"])
        left = len(on_host(attempt.target.connection, files.remaining, *_approved(attempt)))
        effect = {0: Effect.APPLIED, listed: Effect.NOT_APPLIED}.get(left, Effect.UNKNOWN)
        return effect, Result(
            recorded(
                "%(gone)s of the %(total)s approved files are gone.",
                gone=listed - left,
                total=listed,
            )
        )


def _approved(attempt: Attempt) -> tuple[str, int, list[object]]:
    approved = attempt.approved
    return approved.bound["path"], approved.detail["folder"], approved.detail["files"]
