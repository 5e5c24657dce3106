"""Finds the replica that a registered target, a probed address or an alert stands for."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from ipaddress import ip_address
from urllib.parse import urlsplit

import re2

from aiops.connectors.prometheus_setup import LOOPBACK
from incidents.catalog.resource import Resource
from incidents.evidence.probes.base import Signal
from incidents.investigation.look.conditions import Clock
from incidents.investigation.look.question import Alarm, Question, Source, State
from incidents.investigation.look.replicas import Replica
from incidents.investigation.look.signs import Tier, knowledge

Address = tuple[str, int]
_DEFAULT_PORTS = {"http": 80, "https": 443}
# Kinds of target that a service has once, however many replicas it has.
_OF_ALL_REPLICAS = ("folder", "logs")
# Seconds. A client library works its start time out from a boot time in whole seconds.
_SAME_START = 1.5
# So many names do not lose their records at once.
_TOO_MANY_TO_BE_GONE = 3


def address_in(text: str) -> Address | None:
    """Of a URL, or of host:port."""
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"//{text}")
        if url.hostname:
            return url.hostname, url.port or _DEFAULT_PORTS.get(url.scheme, 0)
    return None


def technology_of(names: Iterable[str], machines: bool = True) -> str:
    for name in names:
        for technology, known in knowledge().items():
            pattern = known.recognised_by.programs
            counts = not known.everywhere or (machines and known.tier == Tier.MACHINE)
            if pattern and counts and re2.search(pattern, name):
                return technology
    return ""


def narrowed(replicas: Sequence[Replica], *tests: Callable[[Replica], object]) -> list[Replica]:
    """Each test in turn drops those that fail it, unless all do."""
    found = list(replicas)
    for test in tests:
        found = [replica for replica in found if test(replica)] or found
    return found


def attach(source: Source, state: State, replicas: list[Replica], clock: Clock) -> Replica:
    """Adds a replica if Prometheus has none for it."""
    names = [*state.programs, source.name]
    if source.kind == "process" and any("exporter" in name for name in names):
        return _attach_exporter(source, state, replicas, clock)
    technology = source.technology
    if source.kind == "process":
        technology = technology_of(state.programs, machines=False)
    found, named = _fitting(source, state, technology, replicas), source.resource.named_parts()
    if found and "service" in named and found[0].name != named["service"]:
        _rename(found[0], named["service"], replicas)
    if found and (len(found) == 1 or _any_will_do(source, found)):
        replica = found[0]
    else:
        # A guess would aim the fix for one replica's series at another's process.
        replicas.append(replica := Replica(source.resource, unmatched=bool(found)))
    replica.resource = replace(replica.resource, **named)
    if technology and not replica.technology:
        replica.technologies.add(technology)
    replica.targets.setdefault(source.kind, source.name)
    replica.addresses |= {(replica.host, port) for port in state.ports}
    replica.addresses |= {source.address} if source.address else set()
    replica.words |= state.words
    replica.listens |= set(state.ports)
    if state.ports:
        replica.words["ports"] = ", ".join(map(str, sorted(state.ports)))
    replica.logs += state.logs
    replica.release_files += state.release_files
    for it in state.figures:
        signal = (
            Signal.CHANGE if it.figure.endswith(("released_at", "changed_at")) else Signal.STATE
        )
        replica.set_now(it.figure, it.value, it.labels, clock, signal, source.name)
    return replica


def _any_will_do(source: Source, found: Sequence[Replica]) -> bool:
    if source.kind == "process":
        return all(_value(it, "scraped") == 0 for it in found)
    return source.kind == "logs" or (source.kind == "folder" and bool(source.resource.host))


def is_unmistakable(source: Source, state: State, replicas: Sequence[Replica]) -> bool:
    """These choose first, so that a target which is not scraped takes no other's series."""
    its = source.resource
    return any(
        it.instance == its.instance != ""
        or _listens_as(it, source, state)
        or (it.is_called(its.service) and it.host == its.host not in LOOPBACK)
        for it in replicas
    )


def _fitting(
    source: Source, state: State, technology: str, replicas: Sequence[Replica]
) -> list[Replica]:
    """Several, if nothing tells them apart."""
    its = source.resource
    host = its.node or its.host
    if not its.service:
        return [it for it in replicas if it.tier == Tier.MACHINE and it.host == host][:1]
    free = [it for it in replicas if it.tier not in (Tier.MACHINE, Tier.PROBER)]
    if source.kind not in _OF_ALL_REPLICAS:
        free = [it for it in free if source.kind not in it.targets]
    found = [it for it in free if it.is_called(its.service) or it.instance == its.instance != ""]
    if not found and source.kind != "endpoint":
        # The job is called one thing, and the service another.
        alike = [it for it in free if it.technology == technology and not it.targets]
        found = [it for it in alike if _listens_as(it, source, state)]
        if not found and technology:
            found = [it for it in alike if it.host == host] or alike
        found = found if len({it.name for it in found}) == 1 else []
    answers = _stated(state, "running") if _stated(state, "frozen") <= 0 else 0
    return narrowed(
        found,
        lambda it: it.instance == its.instance != "",
        lambda it: it.host == host != "",
        lambda it: it.technology == technology != "",
        lambda it: _ports(source, state) & {port for _, port in it.addresses},
        lambda it: abs(_value(it, "started_at") - _stated(state, "started_at")) < _SAME_START,
        lambda it: _value(it, "is_replica") == _stated(state, "is_replica"),
        # With nothing else to go by, a stopped process is the replica that does not answer.
        lambda it: _value(it, "scraped") == answers,
    )


def _ports(source: Source, state: State) -> set[int]:
    return {*state.ports, *([source.address[1]] if source.address else [])}


def _listens_as(replica: Replica, source: Source, state: State) -> bool:
    """On the same port, of a machine that is not known to be another."""
    names = {source.resource.host, source.address[0] if source.address else ""} - {""}
    return any(
        port in _ports(source, state)
        and (not names or host in LOOPBACK or bool(names & {host, replica.host}))
        for host, port in replica.addresses
    )


def _value(replica: Replica, figure: str) -> float:
    row = replica.figures.get(figure, {}).get(frozenset())
    return float(row.values[-1]) if row else math.nan


def _stated(state: State, figure: str) -> float:
    return next((it.value for it in state.figures if it.figure == figure), -1)


def _rename(replica: Replica, service: str, replicas: Sequence[Replica]) -> None:
    old = replica.name
    for other in replicas:
        if other.name == old and (other is replica or not other.targets):
            other.resource = replace(other.resource, service=service)


def _attach_exporter(
    source: Source, state: State, replicas: list[Replica], clock: Clock
) -> Replica:
    """Its state is not that of what it exports."""
    its, names = source.resource, " ".join([*state.programs, source.name])
    # Debian calls them prometheus-redis-exporter and so on.
    technology = technology_of(re2.findall(r"[A-Za-z]+", names.replace("prometheus", "")))
    found = [
        it
        for it in replicas
        if it.exported
        and (
            it.instance == its.instance
            or it.is_called(its.service)
            or it.technology == technology != ""
        )
    ]
    found = narrowed(found, lambda it: it.instance == its.instance, lambda it: it.host == its.host)
    if not found:
        replicas.append(Replica(its, exported=True, targets={"process": source.name}))
    replica = found[0] if found else replicas[-1]
    replica.targets["exporter"] = source.name
    for ours, theirs in (("exporter_runs", "running"), ("exporter_frozen", "frozen")):
        if (value := _stated(state, theirs)) >= 0:
            replica.set_now(ours, value, {}, clock, Signal.STATE, source.name)
    return replica


def note_addresses(replicas: Sequence[Replica]) -> None:
    """A service that is scraped directly listens where it is scraped."""
    for replica in replicas:
        if not replica.exported and (address := address_in(replica.instance)):
            replica.addresses.add(address)
        for labels in replica.figures.get("listens_at", {}):
            for _, text in labels:
                if address := address_in(f"{replica.host}:{text}" if text.isdigit() else text):
                    replica.addresses.add(address)


def is_at(replica: Replica, name: str, question: Question) -> bool:
    host = question.host_aliases.get(name, name)
    names = {replica.host, *(known for known, _ in replica.addresses)}
    return bool(names & {host, name}) or replica.is_called(host.partition(".")[0])


def listening_at(
    address: Address, replicas: Sequence[Replica], question: Question
) -> list[Replica]:
    """One machine goes by many names, so the port tells more than the name does."""
    host, port = address
    host = question.host_aliases.get(host, host)
    servers = [it for it in replicas if it.tier not in (Tier.MACHINE, Tier.PROBER)]

    def is_there(replica: Replica) -> bool:
        return is_at(replica, address[0], question)

    found = narrowed([it for it in servers if port in {p for _, p in it.addresses}], is_there)
    if port in _DEFAULT_PORTS.values():
        found = list(filter(is_there, found))
    if found or host in LOOPBACK:
        return found
    # It may serve on another port than the one that is known of it.
    there = [it for it in servers if is_there(it) and (it.exported or not it.addresses or not port)]
    there = narrowed(
        there, lambda it: it.technology and port in knowledge()[it.technology].recognised_by.ports
    )
    return there if len({it.name for it in there}) == 1 else []


def name_probed(replicas: Sequence[Replica], question: Question, clock: Clock) -> None:
    """A prober's target is about what answers at its address, never about the prober."""
    probes = {it: address_in(it.instance) for it in replicas if it.tier == Tier.PROBER}
    resolves = {
        address[0]: _value(it, "resolved") != 0
        for it, address in probes.items()
        if address and it.job and not _is_number(address[0])
    }
    none_resolves = len(resolves) >= _TOO_MANY_TO_BE_GONE and not any(resolves.values())
    for replica, address in probes.items():
        if not address:
            continue
        by_number = _is_number(address[0])
        if blind := _value(replica, "resolved") == 0 and (by_number or none_resolves):
            replica.set_now("wrong_ip_version", by_number, {}, clock, Signal.METRIC)
            replica.set_now("nothing_resolves", not by_number, {}, clock, Signal.METRIC)
        if blind or not _value(replica, "scraped") > 0:
            # Then nothing is known of the address, and the trouble is the prober's.
            replica.resource = replace(replica.resource, service=replica.job, host="")
            continue
        found = listening_at(address, replicas, question)
        here = [it for it in replicas if it.host == replica.host and it.tier == Tier.PROXY]
        names = {it.name for it in found or here}
        service = names.pop() if len(names) == 1 else ""
        if replica.resource.service != replica.job and not service:
            service = replica.resource.service
        replica.outside = not any(
            it.is_called(service) for it in replicas if it.tier != Tier.PROBER
        )
        replica.resource = replace(replica.resource, service=service)


def _is_number(host: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(host))
    return False


def form_families(replicas: Sequence[Replica]) -> None:
    families: dict[object, list[Replica]] = defaultdict(list)
    for replica in replicas:
        # A folder or a load balancer's address is a target of the service, and no replica.
        runs = bool(replica.instance or replica.targets.keys() - {"folder", "endpoint"})
        kind = replica.name, replica.tier, replica.unmatched
        replica.family = families[kind if runs and replica.tier != Tier.PROBER else replica]
        replica.family.append(replica)


def alerting(alarm: Alarm, replicas: Sequence[Replica]) -> list[Replica]:
    """Those that an alert is about. None, if it names nothing."""
    where = alarm.labels.get("job"), alarm.labels.get("instance")
    if exact := [it for it in replicas if (it.job, it.instance) == where]:
        return exact
    its: Resource = alarm.resource
    if its.service:
        found = [it for it in replicas if it.is_called(its.service)]
        found = found or [it for it in replicas if it.job == its.service]
    else:
        found = [it for it in replicas if it.instance == its.instance != ""]
        found = found or [it for it in replicas if it.host == (its.node or its.host) != ""]
    return narrowed(
        found,
        lambda it: its.instance and its.instance in (it.instance, it.resource.instance),
        lambda it: its.host and it.host == its.host,
        lambda it: its.service or it.tier == Tier.MACHINE,
    )
