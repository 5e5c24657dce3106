"""Which machine a target is on."""

from collections.abc import Callable, Iterator, Sequence
from ipaddress import ip_address

from django_stubs_ext import StrOrPromise

from aiops.core.types import Schema
from aiops.integrations.hosts.calls import on_host
from aiops.integrations.hosts.onhost import system
from incidents.catalog.models import Host, Target
from incidents.catalog.target_identity import THIS_MACHINE, address_of, machine_name
from incidents.catalog.target_kinds import TargetKind


def on_a_host(
    kind: str, title: StrOrPromise, config: type[Schema], thing: Callable[[Target], Sequence[str]]
) -> TargetKind:
    """A kind of target whose identity is what `thing` names within its machine."""

    def identity(target: Target) -> Iterator[Sequence[str]]:
        return (("machine", name, *thing(target)) for name in _names(target))

    def recognise(target: Target) -> Sequence[str]:
        here = target.connection.kind == "local"
        name = system.machine() if here else on_host(target.connection, system.machine)
        return "machine", name, *thing(target)

    return TargetKind(kind, title, config, ("local", "ssh"), identity=identity, recognise=recognise)


def socket_path(path: str) -> str:
    return path.removeprefix("/var") if path.startswith("/var/run/") else path


def other_machine(target: Target, named: str) -> str:
    """The target's machine, if that is known not to be the one that is `named`."""
    named = machine_name(named)
    if registered := target.host or target.node:
        return "" if _alike(machine_name(registered), named) else registered
    reached = machine_name(target.connection.config.get("host") or THIS_MACHINE)
    if THIS_MACHINE in (reached, named) or _alike(reached, named):
        return ""
    # A name and an address may be one machine, unless the catalogue has both.
    both_known = Host.known_as(reached) and Host.known_as(named)
    return reached if both_known or _is_address(reached) == _is_address(named) else ""


def _names(target: Target) -> set[str]:
    connections = filter(None, (target.connection, target.write_connection))
    # On another port there may be another machine, behind a gateway.
    names = {
        THIS_MACHINE if each.kind == "local" else address_of(each).removesuffix(":22")
        for each in connections
    }
    return names | ({machine_name(target.host)} if target.host else set())


def _alike(one: str, other: str) -> bool:
    """A short name stands for the full one."""
    return one == other or one.startswith(f"{other}.") or other.startswith(f"{one}.")


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
