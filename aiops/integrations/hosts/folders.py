"""Finds the registered folder that lies on the file system which an alert is about."""

import re
from typing import Annotated

from django.utils.translation import gettext as _
from pydantic import AfterValidator, Field

from aiops.connectors.errors import ConnectorError
from aiops.integrations.hosts.calls import on_host
from aiops.integrations.hosts.machines import other_machine
from aiops.integrations.hosts.onhost import files
from aiops.integrations.hosts.targets import FolderConfig
from incidents.catalog.models import Target
from incidents.catalog.target_kinds import absolute_path
from incidents.catalog.targets import NoTargetError, closest_targets, find_target, targets_for
from incidents.evidence.probes.base import Scope

Mountpoint = Annotated[
    str,
    AfterValidator(lambda text: text and absolute_path(text)),
    Field(description="The file system that the folder must lie on. By default, the alert's."),
]

_FOLDER = [Target.Kind.FOLDER]
_LABELS = ("exportedmountpoint", "mountpoint", "mountpath", "mount", "filesystem", "fsname")
# These hold other things as well, so they count only with a path that is no device's.
_LOOSE_LABELS = ("device", "volume", "partition", "disk", "path")
_FILES_COMPARED = 1000


def mountpoint_of(scope: Scope) -> str:
    labels = {re.sub(r"[\W_]", "", name).lower(): value for name, value in scope.labels.items()}
    if named := next(filter(None, map(labels.get, _LABELS)), ""):
        return named
    # Telegraf and the CloudWatch agent call it `path`, and send the type or the device with it.
    if labels.keys().isdisjoint(("fstype", "device")):
        labels.pop("path", None)
    values = (labels.get(name, "") for name in _LOOSE_LABELS)
    return next((it for it in values if re.match(r"/(?!/|dev/(?!shm))", it)), "")


def find_folder(name: str, mountpoint: str, scope: Scope) -> Target:
    """Raises NoTargetError, with the reason, if no folder is on that machine and file system."""
    alerting = mountpoint_of(scope)
    if not (mountpoint := mountpoint or alerting):
        return _on_the_volume(find_target(name, scope.resource, _FOLDER), name, scope)
    fitting = [] if name else targets_for(scope.resource, _FOLDER)
    # Whoever names both a target and another file system does not mean the alert's machine.
    machine = "" if name and mountpoint != alerting else scope.resource.host or scope.resource.node
    objections = {
        target: _objection(target, mountpoint, machine)
        for target in fitting or [find_target(name, scope.resource, _FOLDER)]
    }
    if not (there := [target for target, why in objections.items() if not why]):
        raise NoTargetError(" ".join(list(objections.values())[:5]))
    cleanable = [each for each in there if each.write_connection_id and _config(each).deletable]
    closest = closest_targets(cleanable or there, scope.resource)
    return max(closest, key=_deletable_bytes) if cleanable and closest[1:] else closest[0]


def require_on(target: Target, mountpoint: str) -> None:
    path = _config(target).path
    found = on_host(target.connection, files.file_system, path, mountpoint)
    if not found["same"]:
        raise NoTargetError(
            _("%(path)s of %(target)s is on the file system at %(its)s, not on %(mountpoint)s.")
            % {"path": path, "target": target, "its": found["mountpoint"], "mountpoint": mountpoint}
        )


def _objection(target: Target, mountpoint: str, machine: str) -> str:
    if machine and (its := other_machine(target, machine)):
        return _("%(target)s is on %(its)s, and the alert is about %(machine)s.") % {
            "target": target,
            "its": its,
            "machine": machine,
        }
    try:
        require_on(target, mountpoint)
    except (NoTargetError, ConnectorError) as error:
        return f"{str(error).rstrip('.。')}."
    return ""


def _on_the_volume(target: Target, name: str, scope: Scope) -> Target:
    """An alert about a Kubernetes volume names the node too, whose own folders are not on it."""
    claim = scope.labels.get("persistentvolumeclaim")
    if claim and not name and not (target.service and target.service == scope.resource.service):
        raise NoTargetError(
            _("Nothing shows that %(target)s is on the volume %(claim)s.")
            % {"target": target, "claim": claim}
        )
    return target


def _deletable_bytes(target: Target) -> int:
    config = _config(target)
    arguments = config.path, [config.deletable], config.min_age.total_seconds(), _FILES_COMPARED
    found = on_host(target.connection, files.candidates, *arguments)
    return sum(file["size"] for file in found["files"])


def _config(target: Target) -> FolderConfig:
    return FolderConfig.model_validate(target.config)
