"""What an integration declares, so that the coverage page can ask for access to its technology."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django_stubs_ext import StrOrPromise

from aiops.connectors.models import Connection
from aiops.core.types import JsonObject
from incidents.catalog.models import Target


@dataclass(frozen=True)
class Grant:
    # Ends the sentence "Give a read account on db1 to ...".
    gain: StrOrPromise
    # What makes the account aiops_read or aiops_write, with the least privileges that will do.
    lines: str = ""


@dataclass(frozen=True)
class Account:
    """How a server is read and changed. Its connections take a `host` and a `port`."""

    connection: str
    read: Grant
    write: Grant | None = None
    target_kind: str = Target.Kind.DATABASE
    # Raises ConnectorError if a connection that can log in still lacks a privilege to read.
    test: Callable[[Connection], object] | None = None


@dataclass(frozen=True)
class Program:
    """A unit, a container or the like, as it runs on a host."""

    name: str
    # The kind and the config of a target for it.
    kind: str
    config: JsonObject
    # The names of its processes.
    processes: Sequence[str] = ()
    ports: Sequence[int] = ()
    # The Unix sockets on which it listens, and the configuration that its command line names.
    sockets: Sequence[str] = ()
    config_files: Sequence[str] = ()
    # (address, port): what it is connected to, or its configuration names.
    peers: Sequence[tuple[str, int]] = ()


@dataclass(frozen=True)
class Found:
    programs: list[Program] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class HostAccess:
    """How one login reaches a group of hosts, and finds what runs on them."""

    # Its connections take a `host`.
    connection: str
    read: Grant
    # The setting that differs from host to host, such as its key.
    identity: str
    # A command that prints what `identities` reads, once the hosts are appended to it.
    identity_command: str
    # Takes the pasted text, a host's address and its port. Gives that setting, or "".
    identities: Callable[[str, str, int], str]
    # Takes a host target, with any of the integration's connections. Raises ConnectorError.
    search: Callable[[Target], Found]


# By kind of target: its config, or what to add to that of the program's own target.
Suggests = Callable[[Program], Mapping[str, Mapping[str, Any]]]
