"""The caller's half of a request's path: the name, the address, and what its log says of them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import takewhile

from aiops.core.registry import integrations
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.diagnosis import admission, resolvers
from aiops.integrations.kubernetes.diagnosis.addresses import (
    Address,
    addresses_in,
    behind,
    service_at,
    service_named,
    squeezed,
    workloads_at,
)
from aiops.integrations.kubernetes.diagnosis.faults import Fault, fault
from aiops.integrations.kubernetes.diagnosis.log_errors import (
    LogError,
    current_errors,
    last_words,
    technology_of,
)
from aiops.integrations.kubernetes.diagnosis.snapshot import (
    SYSTEM,
    WORKLOAD_KINDS,
    LogKey,
    Ref,
    Snapshot,
    Workload,
    created,
    labels_of,
    listed,
    name_of,
    ref_of,
)
from aiops.integrations.kubernetes.workloads import dig, is_ready, statuses_of
from incidents.investigation.look.question import Logged
from incidents.investigation.look.signs import Harm, Tier, knowledge

UNRESOLVED = "name does not resolve"
_NO_ANSWER = ("service down", "not responding", "cannot reach a dependency")
# So many lines of a running pod are no accident.
_REPEATED = 3
# Among more names, one is close to any other by chance.
_FEW_SERVICES = 100
_IP_ADDRESS = re.compile(r"\b\d+\.\d+\.\d+\.\d+\b")


@dataclass(frozen=True)
class Call:
    caller: Workload
    address: Address
    # None if there is no such Service.
    service: JsonObject | None


class Calls:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.of: dict[Ref, list[Call]] = {}
        self.to: dict[Ref, list[Call]] = defaultdict(list)
        # By pod and container, what its last run said as it ended.
        self.last_words: dict[tuple[Ref, str], list[LogError]] = {}
        self.errors: dict[Ref, list[LogError]] = defaultdict(list)
        for ref, workload in snapshot.workloads.items():
            self.of[ref] = []
            with snapshot.examining(ref):
                for address in addresses_in(workload.template):
                    service = service_at(address.host, ref.namespace, snapshot)
                    self.of[ref].append(call := Call(workload, address, service))
                    if service:
                        self.to[ref_of(service)].append(call)
                for pod in workload.pods:
                    self._read_logs(pod, workload)

    def _read_logs(self, pod: JsonObject, workload: Workload) -> None:
        for status in statuses_of(pod) if self.snapshot.log_keys(pod) else ():
            key = LogKey(ref_of(pod), status["name"])
            if "running" in status.get("state", {}):
                self.errors[workload.ref] += current_errors(key, workload, self.snapshot)
            said = self.last_words[key[:2]] = last_words(key, status, workload, self.snapshot)
            self.errors[workload.ref] += [] if status.get("ready") else said

    def callees(self, caller: Ref) -> list[Workload]:
        services = (call.service for call in self.of[caller] if call.service)
        return [it for each in services for it in behind(each, self.snapshot) if it.ref != caller]

    def complaint(self, call: Call) -> Logged | None:
        """A line in which the caller fails at this very address."""
        if not (errors := self.errors[call.caller.ref]):
            return None
        names = {call.address.host, dig(call.service or {}, "spec", "clusterIP")} - {None, "None"}
        pattern = re.compile(rf"(?<![\w.-])({'|'.join(map(re.escape, names))})(?![\w-])")
        return next((it.logged for it in errors if pattern.search(it.line)), None)

    def logged_faults(self, workload: Workload) -> Iterator[Fault]:
        """What a pod that passes its probes keeps saying of the servers that it calls."""
        for error in self.errors[workload.ref] if any(map(is_ready, workload.pods)) else ():
            if error.logged.count >= _REPEATED and (found := self.failed_call(workload, error)):
                found.hearsay, found.since = True, error.logged.first
                yield found.likely()

    def failed_call(self, caller: Workload, error: LogError) -> Fault | None:
        """None if the line is about no call."""
        if not (known := error.known):
            return None
        mode, technology = known.sign.failure_mode, error.server_technology
        if mode == UNRESOLVED:
            return self._unresolved(caller, error).quoting(error.logged)
        # A server logs what it refuses its own clients in the words that they do.
        if (known.own and mode not in _NO_ANSWER) or self._is_server(caller, known.technology):
            return None
        servers = self._servers(caller, error)
        technology = technology or next(map(technology_of, servers), "")
        title = technology and str(integrations()[technology].title)
        well = servers and all(it.ready == it.desired > 0 for it in servers)
        names = {"server": servers[0].ref.name if well else "", "technology": title}
        # Many a client does not say that it was the name which failed.
        by_name = mode in _NO_ANSWER and well and not _IP_ADDRESS.search(error.line)
        if by_name and (found := resolvers.own_resolver(caller, self.snapshot)):
            return found.likely().quoting(error.logged)
        if mode in _NO_ANSWER or not servers:
            host, port = error.address or ("", 0)
            sign = "cannot_connect" if mode in _NO_ANSWER else "refused_by_outsider"
            address = f"{host}:{port}" if port else host
            found = fault(sign, caller.ref, address=address, mode=mode, **names)
            service = service_at(host, caller.ref.namespace, self.snapshot) if port else None
            offered = [it["port"] for it in service["spec"].get("ports", [])] if service else []
            found.words["ports"] = "" if port in offered else listed(offered)
            found.because_of(*(it.ref for it in servers or self.callees(caller.ref)))
            # Its server runs and serves others, so the mistake is its own.
            return found.likely(unless=well and mode != "not responding").quoting(error.logged)
        if mode == "authentication fails" and not self._also_refused(caller, error):
            return fault("login_refused", caller.ref, **names).quoting(error.logged)
        if known.sign.harm != Harm.BREAKS:
            return None
        words = error.words | {"caller": caller.ref.name}
        found = Fault(known.sign, servers[0].ref, words, technology=known.technology)
        found.likely(unless=len(servers) == 1 and known.sign.confirms != "never")
        return found.breaking(caller.ref).quoting(error.logged)

    def _is_server(self, workload: Workload, technology: str) -> bool:
        return (
            technology_of(workload) == technology and knowledge()[technology].tier == Tier.BACKEND
        )

    def _also_refused(self, caller: Workload, error: LogError) -> bool:
        return any(
            other.known == error.known and other.address == error.address
            for ref, errors in self.errors.items()
            if errors and ref != caller.ref and not technology_of(self.snapshot.workloads[ref])
            for other in errors
        )

    def _servers(self, caller: Workload, error: LogError) -> list[Workload]:
        """Whom the line is about, the likeliest first."""
        namespace, technology = caller.ref.namespace, error.server_technology
        at = workloads_at(error.address[0], namespace, self.snapshot) if error.address else []
        named = [it for it in self.of[caller.ref] if it.service and it.address.host in error.line]
        at = at or [it for call in named for it in behind(call.service or {}, self.snapshot)]
        if at := [it for it in at if it is not caller]:
            return at
        outside = error.address and not service_named(error.address[0], namespace, self.snapshot)
        if not technology or outside:
            return []
        alike = [it for it in self._backends[technology] if it.ref.namespace == namespace]
        if called := [it for it in self.callees(caller.ref) if it in self._backends[technology]]:
            return called
        # Its address is in a Secret. A server's log names its clients, and a chart's parts have
        # names that begin alike.
        return sorted(
            [it for it in alike if caller.ref in self._clients_of(it)] or alike,
            key=lambda it: (-_alike_for(it.ref.name, caller.ref.name), it.ref),
        )

    def _clients_of(self, server: Workload) -> set[Ref]:
        keys = [key for pod in server.pods for key in self.snapshot.log_keys(pod)]
        lines = (line for key in keys for _, line in self.snapshot.logs[key])
        things = (
            self.snapshot.by_address.get(it) for each in lines for it in _IP_ADDRESS.findall(each)
        )
        return {self.snapshot.top_of(ref_of(thing)) for thing in things if thing}

    @cached_property
    def _backends(self) -> dict[str, list[Workload]]:
        found = defaultdict(list)
        for workload in self.snapshot.workloads.values():
            found[technology_of(workload)].append(workload)
        return found

    def _unresolved(self, caller: Workload, error: LogError) -> Fault:
        if found := resolvers.own_resolver(caller, self.snapshot):
            return found
        system = self.snapshot.workloads_in(SYSTEM)
        dns = [it.ref for it in system if labels_of(it.template).get("k8s-app") == "kube-dns"]
        words = re.findall(r"[a-z0-9][a-z0-9.-]*[a-z0-9]", error.line)
        namespace = caller.ref.namespace
        known = (it for it in words if "." not in it or ".svc" in it or not it[0].isdigit())
        exists = next((it for it in known if service_at(it, namespace, self.snapshot)), "")
        found = fault("unresolved", caller.ref, name=exists).because_of(*dns)
        lacking = (it.address.host for it in self.of[caller.ref] if not it.service)
        meant = (self._namesake(namespace, host) for host in lacking if host in words)
        return found.likely(unless=exists).because_of(*(it.ref for it in meant if it))

    def _namesake(self, namespace: str, name: str) -> Workload | None:
        named = (self.snapshot.workloads.get(Ref(it, namespace, name)) for it in WORKLOAD_KINDS)
        return next(filter(None, named), None)

    def wrong_addresses(self, workload: Workload) -> Iterator[Fault]:
        calls = self.of[workload.ref] if workload.pods else []
        for call in calls:
            found = self._wrong_port(call, call.service) if call.service else self._no_service(call)
            if found := found or self._other_service(call):
                found.words |= {"variable": call.address.variable, "address": str(call.address)}
                found.since = found.since or max(map(created, workload.pods))
                complaint = self.complaint(call)
                yield found.likely(unless=found.sure or complaint).quoting(complaint)
        inside = [it for it in calls if it.service and not _IP_ADDRESS.fullmatch(it.address.host)]
        found = resolvers.own_resolver(workload, self.snapshot) if workload.pods else None
        if found and (inside or resolvers.fails_unlike_its_neighbours(workload, self.snapshot)):
            found.words["example"] = listed(it.address.host for it in inside[:1])
            found.since = created(workload.pods[0])
            yield found.likely()

    def _wrong_port(self, call: Call, service: JsonObject) -> Fault | None:
        spec, port = service["spec"], call.address.port
        offered = [it["port"] for it in spec.get("ports", [])]
        # A headless Service or an alias passes any port on.
        if not port or port in offered or spec.get("clusterIP", "None") == "None":
            return None
        others = [it for it in self.to[ref_of(service)] if it.caller is not call.caller]
        words = {"name": name_of(service), "ports": listed(offered)}
        if others and {it.address.port for it in others} == {port}:
            for callee in behind(service, self.snapshot):
                found = fault(
                    "service_port_moved", callee.ref, created(service), port=port, **words
                )
                return found.breaking(call.caller.ref)
        found = fault("address_port", call.caller.ref, **words)
        return found.likely(
            unless=self._changed(call) or any(it.address.port in offered for it in others)
        )

    def _no_service(self, call: Call) -> Fault | None:
        """An address that is never used is no fault, so something must show that this one is."""
        caller, snapshot = call.caller.ref, self.snapshot
        named = service_named(call.address.host, caller.namespace, snapshot)
        if not named or not snapshot.lacks("Service", *named):
            return None
        namespace, name = named
        if callee := self._namesake(namespace, name):
            if callee is call.caller:
                return None
            found = admission.full_quota(snapshot, namespace, "services", "count/services")
            found = found or fault("service_missing", callee.ref, name=name)
            found.words["refused"] = f"Service {name}"
            return found.breaking(callee.ref, caller)
        services = snapshot.within("Service", caller.namespace)
        # A bare word that has changed may be any setting, such as LOG_TARGET.
        changed = self._changed(call)
        shown = (changed and call.address.port) or self.complaint(call)
        meant = self._by_stem.get((caller.namespace, call.address.stem))
        near = [name_of(meant)] if meant else []
        if not near and (shown or len(services) <= _FEW_SERVICES):
            near = get_close_matches(name, list(map(name_of, services)), n=1, cutoff=0.85)
        if not (near or shown):
            return None
        found = fault("address_unknown", caller, near=listed(near))
        return found.likely(unless=near and (changed or self._siblings_differ(call)))

    def _other_service(self, call: Call) -> Fault | None:
        """The variable is named after one Service, its siblings use that one, and it does not."""
        caller = call.caller.ref
        meant = self._by_stem.get((caller.namespace, call.address.stem))
        if not meant or meant is call.service or not self.errors[caller]:
            return None
        if call.service and set(behind(call.service, self.snapshot)) & set(
            behind(meant, self.snapshot)
        ):
            return None
        if self._siblings_differ(call) or not self.to[ref_of(meant)]:
            return fault("address_other", caller, near=name_of(meant)).likely()
        return None

    def _siblings_differ(self, call: Call) -> bool:
        """Other workloads have this variable too, and give the Service that it is named after."""
        meant = self._by_stem.get((call.caller.ref.namespace, call.address.stem))
        others = self.to[ref_of(meant)] if meant else []
        return any(it.address.variable == call.address.variable for it in others)

    @cached_property
    def _by_stem(self) -> dict[tuple[str, str], JsonObject]:
        services = self.snapshot.objects.get("Service", ())
        return {(ref_of(it).namespace, squeezed(name_of(it))): it for it in services}

    def _changed(self, call: Call) -> bool:
        earlier = call.caller.revisions[-2:-1]
        return any(
            address.variable == call.address.variable and address != call.address
            for revision in earlier
            for address in addresses_in(revision.template)
        )


def _alike_for(one: str, other: str) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))
