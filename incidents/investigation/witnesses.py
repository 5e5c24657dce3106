"""Whether a caller's log speaks of a server: a client's error names the server and the reason."""

import re
from collections.abc import Iterator, Sequence

from incidents.catalog.models import Target
from incidents.catalog.topology import Topology
from incidents.evidence.log_templates import is_trouble
from incidents.evidence.models import CheckResult
from incidents.evidence.probes.base import Signal
from incidents.investigation.look.joining import address_in


def witnesses(server: str, held: Sequence[CheckResult], topology: Topology) -> list[CheckResult]:
    """The checks that found, in the log of one of its callers, an error that names `server`."""
    theirs = [
        result
        for result in held
        if result.evidence.signal == Signal.LOG
        and result.evidence.component in topology.callers.get(server, ())
    ]
    names = list(_names_of(server, topology)) if theirs else []
    return [
        result
        for result in theirs
        if any(all(_has(line, word) for word in name) for line in _errors(result) for name in names)
    ]


def _errors(result: CheckResult) -> list[str]:
    """Those of the lines since the alert that the check was looking for."""
    check = result.definition
    sought = str(check["value"]).casefold() if check.get("op") == "contains" else ""
    lines = str(result.evidence.values.get("text") or "").split("\n")
    return [line for line in lines if sought in line.casefold() and is_trouble(line)]


def _names_of(server: str, topology: Topology) -> Iterator[tuple[str, ...]]:
    """Each is the words that a line must have. A shared machine names it only with the port."""
    yield (server,)
    shared = {host for service, host in topology.placements if service != server}
    own = topology.hosts_of.get(server, set()) - shared
    yield from ((host,) for host in own)
    yield from ((alias,) for alias, host in topology.host_aliases.items() if host in own)
    for target in Target.objects.filter(service=server).select_related("connection"):
        config = target.connection.config
        if target.kind in (Target.Kind.DATABASE, Target.Kind.ENDPOINT) and (
            address := address_in(config.get("url") or f"{config.get('host')}:{config.get('port')}")
        ):
            yield address[0], str(address[1])


def _has(line: str, word: str) -> bool:
    """As a name of its own, and not as a part of a path, a module or another address."""
    pattern = rf"(?:(?<=//)|(?<![\w./-])){re.escape(word)}(?![\w-]|\.\d)"
    return bool(re.search(pattern, line, re.IGNORECASE))
