from datetime import timedelta
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import AfterValidator, ByteSize, Field, model_validator

from aiops.core.durations import Duration
from aiops.core.errors import RefusedError
from aiops.core.types import Schema
from aiops.integrations.hosts.machines import on_a_host, socket_path
from incidents.catalog.models import Target
from incidents.catalog.target_kinds import AbsolutePath
from remediation.actions.base import Risk
from remediation.scripts import gate


def _file_name_pattern(text: str) -> str:
    if not text or "/" in text:
        raise ValueError(_("a pattern matches a file's name, as *.log.gz, and has no '/'"))
    return text


def _plain_command(argv: list[str]) -> list[str]:
    """Held to the gate for scripts, but its program may be one of the connection's search path."""
    count = 3 if argv[1:2] == ["-n"] and argv[0].endswith("sudo") else 1
    program = [word if "/" in word or word == "-n" else f"/{word}" for word in argv[:count]]
    try:
        gate.check(program + argv[count:])
    except RefusedError as error:
        raise ValueError(str(error)) from None
    if gate.least_danger(program) == Risk.HIGH:
        raise ValueError(_("probes run this test unasked, so it must change nothing"))
    return argv


TestCommand = Annotated[list[str], Field(min_length=1), AfterValidator(_plain_command)]
Manager = Annotated[str, Field(pattern=r"^(systemd|(docker|supervisor):/[^\x00\n]+)$")]
NamePattern = Annotated[str, Field(max_length=200), AfterValidator(_file_name_pattern)]


class HostConfig(Schema):
    log_files: list[AbsolutePath] = Field([], description="What probes may read; * is allowed.")
    config_files: list[AbsolutePath] = Field(
        [], description="Configuration that probes may read, redacted; * is allowed."
    )


class MachineTargetConfig(HostConfig):
    managers: list[Manager] = Field(
        ["systemd", "docker:/run/docker.sock", "supervisor:/run/supervisor.sock"],
        description="Those that a search for programs asks, each with its socket.",
    )


class ProcessConfig(HostConfig):
    manager: Literal["supervisor", "systemd", "docker"]
    name: str = Field(
        pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.:@\\-]*$",
        description="The supervisor program, systemd unit or Docker container.",
    )
    socket: AbsolutePath | None = Field(None, description="Of supervisord or the Docker daemon.")
    sudo: bool = Field(False, description="Restart a systemd unit through `sudo -n`.")
    config_test: TestCommand | None = Field(
        None, description='Exits with 0 if the configuration loads, as ["nginx", "-t"].'
    )
    reload_signal: Literal["HUP", "USR1", "USR2"] | None = Field(
        None, description="What makes it reload. A systemd unit needs none."
    )
    release_link: AbsolutePath | None = Field(None, description="The symlink to its release.")
    releases_folder: AbsolutePath | None = Field(None, description="Has a folder for each release.")
    rollback_script: str = Field("", description="A registered script, in place of those two.")

    @model_validator(mode="after")
    def _has_one_way_back(self) -> Self:
        if bool(self.release_link) != bool(self.releases_folder):
            raise ValueError(_("give both release_link and releases_folder, or neither"))
        if self.release_link and self.rollback_script:
            raise ValueError(_("give either release_link or rollback_script"))
        return self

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


def _process(target: Target) -> tuple[str, ...]:
    config = ProcessConfig.model_validate(target.config)
    # systemd takes `cart` for `cart.service`, and supervisord `cart` for `cart:cart`.
    name = config.name.removesuffix(".service") if config.manager == "systemd" else config.name
    parts = name.split(":") if config.manager == "supervisor" else [name]
    return config.manager, socket_path(config.socket or ""), *parts


def _folder(target: Target) -> tuple[str, ...]:
    return "folder", *PurePosixPath(FolderConfig.model_validate(target.config).path).parts[1:]


TARGET_KINDS = [
    on_a_host("process", gettext_lazy("Service on a host"), ProcessConfig, _process),
    on_a_host("folder", gettext_lazy("Folder on a host"), FolderConfig, _folder),
    on_a_host("host", gettext_lazy("Host"), MachineTargetConfig, lambda target: ["host"]),
]
