"""Why a container fails its liveness, start-up or readiness probe."""

import re

from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.diagnosis import listening
from aiops.integrations.kubernetes.diagnosis.faults import Fault, fault
from aiops.integrations.kubernetes.diagnosis.snapshot import Snapshot, Workload, listed, seconds
from aiops.integrations.kubernetes.workloads import dig

_HANDLERS = {"httpGet": "HTTP", "grpc": "gRPC", "tcpSocket": "TCP"}
_OTHER_PROTOCOL = re.compile(
    r"malformed HTTP|HTTP response to HTTPS|not look like a TLS handshake|server preface|"
    r"not implement the grpc health|frame too large|HTTP request (?:was sent )?to (?:an )?HTTPS"
)
_NO_ANSWER = re.compile(r"(?i)refused|timeout|timed out|deadline|failed to connect|reset|EOF")
_STATUS = re.compile(r"statuscode: (\d+)")
_BUSY = ("408", "429")
# A container that has lived so long has got over its start.
_STARTED_SECONDS = 300
# Few programs start, or get over a pause, in less.
_PATIENT_SECONDS = 15


def failing_probe(
    kind: str, pod: JsonObject, status: JsonObject, workload: Workload, snapshot: Snapshot
) -> Fault | None:
    """`kind` is liveness, startup or readiness. None if the probe itself is sound."""
    container = workload.written(pod, status["name"])
    probe = container.get(f"{kind}Probe", {})
    failing = _failures(pod, status["name"], snapshot)
    handler, port = _asks(probe, container)
    said = next((it for it in failing.get(kind, []) if f":{port}" in it), "") or next(
        iter(failing.get(kind, [])), ""
    )
    # What the container's other probes ask.
    passing = {
        _asks(container[f"{other}Probe"], container)
        for other in ("liveness", "readiness", "startup")
        if other != kind and f"{other}Probe" in container
    } - {(handler, port)}
    words = {"probe": kind, "port": port, "message": said.partition("probe failed: ")[2] or said}

    def wrong(sign: str, **more: object) -> Fault:
        return fault(f"probe_{sign}", workload.ref, **words, **more)

    if re.search("executable file not found|no such file or directory", said):
        return wrong("command")
    declared = listening.declared_ports(pod)
    logged = listening.logged_ports(pod, snapshot)
    answered = _STATUS.search(said) or _OTHER_PROTOCOL.search(said)
    if handler and declared and port not in {*declared, *logged} and not answered:
        # A manifest need not declare a port, so something must show where it does listen.
        shown = {its for _, its in passing} | logged
        found = wrong("port", ports=listed(sorted(declared)))
        return found.likely(unless=shown & set(declared))
    others = {its for its, at in passing if at == port} - {handler, "TCP"}
    named = _protocol_named(declared.get(port or 0, {}))
    if _OTHER_PROTOCOL.search(said) or (
        handler in ("HTTP", "HTTPS", "gRPC") and (others or named not in ("", handler)) and said
    ):
        found = wrong("protocol", speaks=handler, serves=min(others, default=named))
        return found.likely(unless=_OTHER_PROTOCOL.search(said) or others)
    if (code := _STATUS.search(said)) and code[1][0] == "4" and code[1] not in _BUSY:
        return wrong("path", path=dig(probe, "httpGet", "path"), status=code[1])
    if kind == "readiness" or not _NO_ANSWER.search(said):
        return None
    return _impatient(probe, status, wrong("timing"))


def _impatient(probe: JsonObject, status: JsonObject, found: Fault) -> Fault | None:
    """It is killed each time as soon as the probe allows, so it never got to serve."""
    delay, period = probe.get("initialDelaySeconds", 0), probe.get("periodSeconds", 10)
    failures = probe.get("failureThreshold", 3)
    allowed = delay + period * (failures - 1) + probe.get("timeoutSeconds", 1)
    found.words |= {"allowed": str(allowed), "failures": str(failures)}
    ended = dig(status, "lastState", "terminated", default={})
    lived = (seconds(ended.get("finishedAt")) or 0) - (seconds(ended.get("startedAt")) or 0)
    if lived > allowed + _STARTED_SECONDS:
        return found.likely() if failures == 1 else None
    if allowed < _PATIENT_SECONDS or failures == 1:
        return found
    # With the time that a program is given to end.
    return found.likely() if lived < allowed + 2 * period + 30 else None


def last_failure(kind: str, pod: JsonObject, container: str, snapshot: Snapshot) -> str:
    said = _failures(pod, container, snapshot).get(kind, [""])[0]
    return said.partition("probe failed: ")[2] or said


def _failures(pod: JsonObject, container: str, snapshot: Snapshot) -> dict[str, list[str]]:
    """By kind of probe, the most frequent first."""
    found: dict[str, list[str]] = {}
    events = snapshot.events_of(pod, "Unhealthy", container=container)
    for event in sorted(events, key=lambda it: -it.count):
        if kind := re.search("(Liveness|Readiness|Startup) probe", event.message):
            found.setdefault(kind[1].casefold(), []).append(event.message)
    return found


def _asks(probe: JsonObject, container: JsonObject) -> tuple[str, int | None]:
    """Its protocol and its port. A command has neither."""
    for key, protocol in _HANDLERS.items():
        if key in probe:
            named = {it.get("name"): it["containerPort"] for it in container.get("ports", [])}
            port = probe[key]["port"]
            return probe[key].get("scheme", protocol), named.get(port, port)
    return "", None


def _protocol_named(port: JsonObject) -> str:
    name = port.get("name", "").partition("-")[0]
    return {"grpc": "gRPC", "redis": "Redis", "mysql": "MySQL", "amqp": "AMQP"}.get(name, "")
