"""One SSH login for a group of hosts, and the search for what runs on each."""

from django.utils.translation import gettext_lazy

from aiops.core.types import JsonObject
from aiops.integrations.hosts.calls import on_host
from aiops.integrations.hosts.onhost import inventory
from aiops.integrations.hosts.targets import MachineTargetConfig
from incidents.catalog.models import Target
from incidents.coverage.declarations import Found, Grant, HostAccess, Program

_SECONDS = 120
_GRANT = """\
useradd --create-home --groups adm,systemd-journal aiops_read
install -d -o aiops_read -m 700 ~aiops_read/.ssh
echo 'restrict ssh-ed25519 ...' > ~aiops_read/.ssh/authorized_keys"""


def search_host(target: Target) -> Found:
    given = MachineTargetConfig.model_validate(target.config).managers
    parts = (text.partition(":") for text in given)
    managers = [{"manager": manager, "socket": socket} for manager, _, socket in parts]
    found = on_host(target.connection, inventory.programs, managers, seconds=_SECONDS)
    return Found([_program(it) for it in found["programs"]], found["problems"])


def _program(found: JsonObject) -> Program:
    keys = ("manager", "name", "socket", "log_files", "config_files")
    config = {
        key: found[key] for key in (*keys, "release_link", "releases_folder") if found.get(key)
    }
    seen = ("processes", "ports", "sockets", "config_files", "peers")
    lists = (found.get(key, []) for key in seen)
    return Program(found["name"], Target.Kind.PROCESS, config, *lists)


def host_key_in(known_hosts: str, address: str, port: int) -> str:
    """Of several for one host, the Ed25519 key."""
    names = {address, f"[{address}]:{port}"}
    rows = (line.split() for line in known_hosts.splitlines())
    keys = [" ".join(row[1:3]) for row in rows if len(row) > 2 and names & {*row[0].split(",")}]
    return min(keys, key=lambda key: not key.startswith("ssh-ed25519"), default="")


HOST_ACCESS = HostAccess(
    connection="ssh",
    read=Grant(gettext_lazy("see its processes, logs and disks"), _GRANT),
    identity="host_key",
    identity_command="ssh-keyscan -t ed25519 --",
    identities=host_key_in,
    search=search_host,
)
