"""What `Target.config` holds for each kind of target, and which connections can reach it."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from django.utils.translation import gettext as _
from pydantic import AfterValidator, ByteSize, Field, model_validator

from aiops.connectors.http import UrlPath
from aiops.core.durations import Duration
from aiops.core.types import Schema


def _absolute(text: str) -> str:
    path = PurePosixPath(text)
    if not path.is_absolute() or ".." in path.parts or "\0" in text:
        raise ValueError(_("give an absolute path without '..'"))
    return str(path)


def _file_name_pattern(text: str) -> str:
    if not text or "/" in text:
        raise ValueError(_("a pattern matches a file's name, as *.log.gz, and has no '/'"))
    return text


AbsolutePath = Annotated[str, AfterValidator(_absolute)]
NamePattern = Annotated[str, Field(max_length=200), AfterValidator(_file_name_pattern)]


class HostConfig(Schema):
    log_files: list[AbsolutePath] = Field([], description="What probes may read; * is allowed.")


class ProcessConfig(HostConfig):
    manager: Literal["supervisor", "systemd", "docker"]
    name: str = Field(
        pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.:@\\-]*$",
        description="The supervisor program, systemd unit or Docker container.",
    )
    socket: AbsolutePath | None = Field(None, description="Of supervisord or the Docker daemon.")
    sudo: bool = Field(False, description="Restart a systemd unit through `sudo -n`.")

    @model_validator(mode="after")
    def _fits_its_manager(self) -> Self:
        if self.manager == "systemd" and self.socket:
            raise ValueError(_("systemd takes no socket"))
        if self.manager != "systemd" and not self.socket:
            raise ValueError(
                _("%(manager)s needs the path of its socket") % {"manager": self.manager}
            )
        if self.manager != "systemd" and self.sudo:
            raise ValueError(_("sudo is only for systemd; give the user access to the socket"))
        return self


class FolderConfig(Schema):
    path: AbsolutePath
    quota_bytes: Annotated[ByteSize, Field(gt=0)] | None = Field(
        None, description="Measure the folder against this, and not its file system."
    )
    deletable: list[NamePattern] = Field([], description="The only files that may be deleted.")
    min_age: Duration = Field(timedelta(hours=1), description="Newer files are never deleted.")

    @model_validator(mode="after")
    def _spares_the_root(self) -> Self:
        if self.deletable and not self.path.strip("/"):
            raise ValueError(_("files cannot be deletable in all of /; register a folder below it"))
        return self


class WorkloadConfig(Schema):
    kind: Literal["Deployment", "StatefulSet", "DaemonSet"] = "Deployment"
    name: str = Field(pattern=r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$", max_length=253)
    min_replicas: int = Field(1, ge=0)
    max_replicas: int = Field(20, ge=1)

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.min_replicas > self.max_replicas:
            raise ValueError(_("min_replicas is above max_replicas"))
        return self


class NodeConfig(Schema):
    pass


class DatabaseConfig(Schema):
    protected_users: list[str] = Field([], description="Their statements are never killed.")


class EndpointConfig(Schema):
    path: UrlPath = Field("", description="What the http probe gets, below the connection's URL.")
    other_paths: list[UrlPath] = Field([], description="What else the http probe may get.")
    webhook_path: UrlPath | None = Field(None, description="Where call_webhook posts.")
    operations: list[str] = Field([], description="What call_webhook may ask for.")


@dataclass(frozen=True)
class TargetKind:
    config: type[Schema]
    connections: tuple[str, ...]
    # The part of its resource without which the target cannot be found in its system.
    needs: str = ""


_HOSTS = ("local", "ssh")

TARGET_KINDS = {
    "process": TargetKind(ProcessConfig, _HOSTS),
    "folder": TargetKind(FolderConfig, _HOSTS),
    "host": TargetKind(HostConfig, _HOSTS),
    "workload": TargetKind(WorkloadConfig, ("kubernetes",), needs="namespace"),
    "node": TargetKind(NodeConfig, ("kubernetes",), needs="node"),
    "database": TargetKind(DatabaseConfig, ("postgresql", "mysql")),
    "endpoint": TargetKind(EndpointConfig, ("http",)),
}
