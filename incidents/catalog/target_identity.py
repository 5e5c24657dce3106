"""Which real thing a target stands for, however many times it is registered.

An identity is a list of paths, each from a system down to a thing in it, as
`machine/db1/folder/var/log/`. Two targets are one thing if a path of one begins with a path of the
other.
"""

import json
import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from ipaddress import ip_address
from urllib.parse import quote, urlsplit

from django.utils.translation import gettext_lazy

from aiops.connectors.errors import ConnectorError
from aiops.connectors.kinds import connection_kind
from aiops.connectors.models import Connection
from aiops.core.errors import RefusedError
from aiops.core.types import Schema
from incidents.catalog.models import Host, Target
from incidents.catalog.target_kinds import TargetKind, target_kinds

logger = logging.getLogger(__name__)

THIS_MACHINE = "localhost"


def registered_identity(target: Target) -> list[str]:
    """What its registration shows. No system is asked."""
    kind = _kind_of(target)
    if kind and kind.identity:
        paths = list(kind.identity(target))
    else:
        thing = target.kind, json.dumps(target.config, sort_keys=True)
        paths = [(address, *thing) for address in addresses(target)]
    return _spelt([("target", target.pk), *paths])


def read_identity(target: Target) -> list[str]:
    """With what its system says of itself, which no second address can disguise."""
    identity, kind = registered_identity(target), _kind_of(target)
    if kind and kind.recognise:
        try:
            identity += _spelt([kind.recognise(target)])
        except (ConnectorError, RefusedError) as error:
            # A server that is down may well be what has to be fixed.
            logger.info("%s did not say what it is (%s).", target, type(error).__name__)
    return identity


def overlap(one: Collection[str], other: Collection[str]) -> bool:
    return any(a.startswith(b) or b.startswith(a) for a in one for b in other)


def whole_server(target: Target) -> list[tuple[str, str]]:
    """A `TargetKind.identity` for the server itself, whichever account or database is named."""
    return [("server", address) for address in addresses(target)]


def database_kind(
    config: type[Schema],
    connections: tuple[str, ...],
    recognise: Callable[[Target], Sequence[str]] | None = None,
) -> TargetKind:
    title = gettext_lazy("Database")
    return TargetKind("database", title, config, connections, "", whole_server, recognise)


def addresses(target: Target) -> set[str]:
    return {address_of(each) for each in (target.connection, target.write_connection) if each}


def address_of(connection: Connection) -> str:
    """Where it leads, without the account and the other settings."""
    config = connection_kind(connection.kind).config.model_validate(connection.config).model_dump()
    if url := config.get("url"):
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
        return f"{machine_name(parts.hostname or '')}:{port}{parts.path.rstrip('/')}"
    if host := config.get("host"):
        return f"{machine_name(host)}:{config.get('port', '')}"
    return f"{connection.kind}:{config.get('socket') or ''}"


def machine_name(address: str) -> str:
    """One spelling for a machine: the catalogue's, if that knows the address."""
    known = Host.known_as(address)
    name = (known.name if known else address).lower().rstrip(".")
    try:
        name = str(ip_address(name))
    except ValueError:
        return name
    return THIS_MACHINE if name in ("127.0.0.1", "::1") else name


def _kind_of(target: Target) -> TargetKind | None:
    named = (kind for kind in target_kinds() if kind.name == target.kind)
    return next((kind for kind in named if target.connection.kind in kind.connections), None)


def _spelt(paths: Iterable[Iterable[object]]) -> list[str]:
    return sorted({"".join(quote(str(part), safe=":") + "/" for part in path) for path in paths})
