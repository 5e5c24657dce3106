"""The callee's half of a request's path: Ingress, Service, port, endpoints and policy."""

import re
from collections import defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher

from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.diagnosis import admission, listening
from aiops.integrations.kubernetes.diagnosis.addresses import behind, squeezed, without_values
from aiops.integrations.kubernetes.diagnosis.calls import Calls
from aiops.integrations.kubernetes.diagnosis.controllers import scaled_by
from aiops.integrations.kubernetes.diagnosis.faults import Fault, fault
from aiops.integrations.kubernetes.diagnosis.log_errors import time_of
from aiops.integrations.kubernetes.diagnosis.snapshot import (
    BATCH_KINDS,
    Ref,
    Snapshot,
    Workload,
    containers_of,
    created,
    is_live,
    labels_of,
    listed,
    name_of,
    pairs,
    ref_of,
    seconds,
)
from aiops.integrations.kubernetes.workloads import controller_of, dig, is_ready
from incidents.investigation.look.lines import quoted
from incidents.investigation.look.question import Logged

_DAY = 86400
# KEDA's and Knative's objects, which wake a workload when it is needed.
_PARKING = ("ScaledObject", "Revision")
_ACCESS = re.compile(r'"[A-Z]+ (?P<path>/[^ ?"]*)\S* HTTP/[\d.]+" (?P<status>\d{3}) ')
_NO_ROUTE, _ALL_FAIL = ("404", "502", "503"), 8


def service_faults(snapshot: Snapshot, calls: Calls) -> Iterator[Fault]:
    every = snapshot.objects.get("Service", ())
    # An alias is only a name in DNS, whatever else it says.
    services = [it for it in every if it["spec"].get("type") != "ExternalName"]
    served = {it.ref for service in services for it in snapshot.selected_by(service)}
    routed = {(it.namespace, name) for it, name, _ in snapshot.each("Ingress", _routes)}
    answering = set(snapshot.each("EndpointSlice", _answering))
    parked = set(snapshot.each("HorizontalPodAutoscaler", _parked))
    for service in services:
        ref, callers = ref_of(service), calls.to[ref_of(service)]
        used, asked = bool(callers) or ref[1:] in routed, {it.address.port for it in callers}
        with snapshot.examining(ref):
            if not service["spec"].get("selector"):
                found = _no_endpoints(service, snapshot) if used and ref not in answering else None
            else:
                found = (
                    _wrong_selector(service, served, snapshot, used=used)
                    or _wrong_port(service, asked, snapshot)
                    or _scaled_to_zero(service, parked, snapshot, used=used)
                )
            if found:
                found.words["name"] = ref.name
                found.since = found.since or created(service)
                yield found.breaking(*(it.caller.ref for it in callers))
    for namespace in {it.namespace for it in snapshot.workloads}:
        yield from _refused_services(namespace, served, snapshot)


def _answering(part: JsonObject, _snapshot: Snapshot) -> Iterator[Ref]:
    """The Service of an EndpointSlice that has a ready endpoint."""
    if any(dig(it, "conditions", "ready", default=True) for it in part.get("endpoints") or ()):
        name = labels_of(part).get("kubernetes.io/service-name", "")
        yield Ref("Service", ref_of(part).namespace, name)


def _no_endpoints(service: JsonObject, snapshot: Snapshot) -> Fault | None:
    if not snapshot.covers("EndpointSlice", ref_of(service).namespace):
        return None
    return fault(
        "no_endpoints", next((it.ref for it in behind(service, snapshot)), ref_of(service))
    )


def _wrong_selector(
    service: JsonObject, served: set[Ref], snapshot: Snapshot, *, used: bool
) -> Fault | None:
    ref, selector = ref_of(service), service["spec"]["selector"]
    selected = snapshot.selected_by(service)
    if selected and all(_offers(it.template, service) for it in selected):
        return None

    def likeness(workload: Workload) -> float:
        own = pairs(dict(sorted(labels_of(workload.template).items())))
        overlap = len({*selector.values()} & {*labels_of(workload.template).values()})
        alike = SequenceMatcher(None, pairs(dict(sorted(selector.items()))), own).quick_ratio()
        return 2 * (workload.ref.name == ref.name) + overlap / len(selector) + alike

    others = (it for it in snapshot.workloads_in(ref.namespace) if it.ref.kind not in BATCH_KINDS)
    unserved = [it for it in others if it.ref not in served or it.ref.name == ref.name]
    meant = max((it for it in unserved if it not in selected), key=likeness, default=None)
    if meant and (likeness(meant) >= 2 or (not selected and likeness(meant) > 0.9)):
        labels = labels_of(meant.template)
        relevant = {k: v for k, v in labels.items() if k in selector or v in selector.values()}
        found = fault(
            "selector_mismatch",
            meant.ref,
            selector=pairs(selector),
            labels=pairs(relevant or labels),
            selected=listed(it.ref for it in selected),
        )
        return found.likely(unless=likeness(meant) >= 1.5)
    if used and not selected and snapshot.covers("Deployment", ref.namespace):
        return fault("selects_nothing", ref, selector=pairs(selector))
    return None


def _offers(pod: JsonObject, service: JsonObject) -> bool:
    """One of the ports that the Service sends to, as far as the pod says."""
    declared = listening.declared_ports(pod)
    known = {*declared, *(it.get("name") for it in declared.values())}
    targets = {it.get("targetPort", it["port"]) for it in service["spec"].get("ports", [])}
    return not declared or not targets or bool(known & targets)


def _wrong_port(service: JsonObject, asked: set[int | None], snapshot: Snapshot) -> Fault | None:
    """Of a port that is known to be called, or else of all of them."""
    ports, selected = service["spec"].get("ports", []), snapshot.selected_by(service)
    # A headless Service only lends its name.
    if not selected or service["spec"].get("clusterIP") == "None":
        return None
    wrong = {}
    for place, port in enumerate(ports):
        found = [_port_fault(port, workload, snapshot) for workload in selected]
        if all(found):
            wrong[place] = found[0]
    called = [found for place, found in wrong.items() if ports[place]["port"] in asked]
    return next(iter(called or (wrong.values() if len(wrong) == len(ports) else ())), None)


def _port_fault(port: JsonObject, workload: Workload, snapshot: Snapshot) -> Fault | None:
    pod = next((it for it in workload.pods if is_live(it)), workload.template)
    target, protocol = port.get("targetPort", port["port"]), port.get("protocol", "TCP")
    declared = [it for each in containers_of(pod) for it in each.get("ports", [])]
    matching = [it for it in declared if target in (it["containerPort"], it.get("name"))]
    probed = listening.probed_ports(workload.template) if is_ready(pod) else set()
    logged = listening.logged_ports(pod, snapshot) if "kind" in pod else set()
    if matching:
        if (serves := {it.get("protocol", "TCP") for it in matching}) >= {protocol}:
            return None
        return fault(
            "service_protocol", workload.ref, port=target, protocol=protocol, serves=min(serves)
        )
    own = sorted(listening.declared_ports(workload.template))
    if isinstance(target, str):
        names = listed(it["name"] for it in declared if "name" in it)
        return fault("target_port_name", workload.ref, port=target, names=names)
    if not own or target in probed | logged:
        return None
    found = fault("target_port", workload.ref, port=target, ports=listed(own))
    # A manifest need not declare a port, so something must show where it does listen.
    return found.likely(unless=probed | logged)


def _parked(scaler: JsonObject, _snapshot: Snapshot) -> Iterator[Ref]:
    if scaler["spec"].get("minReplicas") == 0 or controller_of(scaler).get("kind") in _PARKING:
        yield scaled_by(scaler)


def _scaled_to_zero(
    service: JsonObject, parked: set[Ref], snapshot: Snapshot, *, used: bool
) -> Fault | None:
    """What an autoscaler has parked, or what nobody calls and has long been so, is meant."""
    selected = snapshot.selected_by(service)
    if not selected or any(it.thing["spec"].get("replicas") != 0 for it in selected):
        return None
    workload = selected[0]
    if workload.ref in parked or controller_of(workload.thing).get("kind") in _PARKING:
        return None
    events = snapshot.events_of(workload.thing, "ScalingReplicaSet")
    writes = [it for it in workload.thing["metadata"].get("managedFields", []) if it["replicas"]]
    times = [*(it.last for it in events[:1]), *(seconds(it.get("time")) or 0 for it in writes)]
    since = max(times, default=0) or created(workload.thing)
    if not used and snapshot.now - since > _DAY:
        return None
    by = listed(it["manager"] for it in writes if it.get("subresource") == "scale")
    return fault("scaled_to_zero", workload.ref, since, by=by)


def _refused_services(namespace: str, served: set[Ref], snapshot: Snapshot) -> Iterator[Fault]:
    """A workload that has ports and no Service, where no more Services are allowed."""
    limits = ("services", "count/services", "services.loadbalancers", "services.nodeports")
    found = admission.full_quota(snapshot, namespace, *limits)
    lacking = [
        it
        for it in snapshot.workloads_in(namespace)
        if found and it.ref not in served and listening.declared_ports(it.template)
        if snapshot.lacks("Service", namespace, it.ref.name)
    ]
    if found and lacking:
        found.words["refused"] = f"Service {listed(it.ref.name for it in lacking)}"
        found.since = max(created(it.thing) for it in lacking)
        yield found.likely().breaking(*(it.ref for it in lacking))


def _routes(ingress: JsonObject, _snapshot: Snapshot) -> Iterator[tuple[Ref, str, object]]:
    """The Ingress with each Service's name, and its port's number or name."""
    rules = ingress["spec"].get("rules", [])
    paths = [path for rule in rules for path in dig(rule, "http", "paths", default=[])]
    for backend in [ingress["spec"].get("defaultBackend", {}), *(it["backend"] for it in paths)]:
        port = dig(backend, "service", "port", default={})
        # With this name, a controller takes the backend from an annotation.
        if port and port.get("name") != "use-annotation":
            yield ref_of(ingress), backend["service"]["name"], port.get("number") or port["name"]


def ingress_faults(ingress: JsonObject, snapshot: Snapshot) -> Iterator[Fault]:
    since = created(ingress)
    for ref, name, port in _routes(ingress, snapshot):
        service = snapshot.get("Service", ref.namespace, name)
        ports = service["spec"].get("ports", []) if service else []
        if snapshot.lacks("Service", ref.namespace, name):
            yield fault("ingress_service", ref, since, name=name)
        elif ports and not any(port in (it["port"], it.get("name")) for it in ports):
            offered = listed(it["port"] for it in ports)
            yield fault("ingress_port", ref, since, name=name, port=port, ports=offered)
    kind = ingress["spec"].get("ingressClassName")
    served = dig(ingress, "status", "loadBalancer", "ingress")
    if kind and not served and snapshot.lacks("IngressClass", "", kind):
        classes = listed(map(name_of, snapshot.within("IngressClass")))
        yield fault("ingress_class", ref_of(ingress), since, name=kind, classes=classes)


def misrouted(snapshot: Snapshot) -> Iterator[Fault]:
    """A proxy fails each request for a path that is named after a workload, which is well."""
    for key, lines in snapshot.logs.items():
        answers: dict[str, list[tuple[str, int]]] = defaultdict(list)
        for index, (_, line) in enumerate(() if key.previous else lines):
            if found := _ACCESS.search(line):
                for segment in {squeezed(it) for it in found["path"].split("/")[:4]}:
                    answers[segment].append((found["status"], index))
        for segment, seen in answers.items():
            last = seen[-_ALL_FAIL:]
            if len(last) < _ALL_FAIL or any(status not in _NO_ROUTE for status, _ in last):
                continue
            others = snapshot.workloads_in(key.pod.namespace)
            named = (
                it for it in others if len(segment) > 4 and squeezed(it.ref.name).endswith(segment)
            )
            meant, proxy = (
                min(named, key=lambda it: len(it.ref.name), default=None),
                snapshot.top_of(key.pod),
            )
            if meant and meant.ref != proxy and meant.ready == meant.desired > 0:
                first, end = (time_of(key, it[1], snapshot) for it in (last[0], last[-1]))
                line = without_values(lines[last[-1][1]][1], snapshot.workloads[proxy])
                logged = Logged(proxy.name, len(last), first, end, quoted(line))
                wrong = fault("misrouted", meant.ref, first, proxy=proxy, status=last[-1][0])
                wrong.hearsay = True
                yield wrong.likely().quoting(logged).because_of(meant.ref)


def led_to(ingress: JsonObject, snapshot: Snapshot) -> Iterator[tuple[Ref, Ref]]:
    """The Ingress with each workload that it leads to."""
    for ref, name, _ in _routes(ingress, snapshot):
        if service := snapshot.get("Service", ref.namespace, name):
            yield from ((ref, it.ref) for it in behind(service, snapshot))
