"""Why a container keeps ending."""

import json
import re

from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.diagnosis import health_probes, listening, starting
from aiops.integrations.kubernetes.diagnosis.calls import Calls
from aiops.integrations.kubernetes.diagnosis.faults import Fault, fault
from aiops.integrations.kubernetes.diagnosis.log_errors import LogError
from aiops.integrations.kubernetes.diagnosis.snapshot import (
    Ref,
    Snapshot,
    Workload,
    containers_of,
    listed,
    ref_of,
    seconds,
)
from aiops.integrations.kubernetes.workloads import dig
from incidents.investigation.look.signs import Harm

_KILLED_BY_PROBE = re.compile(r"Container (\S+) failed (liveness|startup) probe")
_NO_COMMAND = (126, 127)
# The kubelet's events trail the end that they tell of.
_EVENT_SLACK = 120


def last_end(status: JsonObject) -> JsonObject:
    return dig(status, "state", "terminated") or dig(status, "lastState", "terminated", default={})


def crash(pod: JsonObject, status: JsonObject, workload: Workload, calls: Calls) -> Fault:
    snapshot, subject, end = calls.snapshot, workload.ref, last_end(status)
    container = workload.written(pod, status["name"])
    if end.get("reason") == "OOMKilled":
        limit = dig(container, "resources", "limits", "memory")
        if limit:
            return fault("out_of_memory", subject, limit=limit)
        node = Ref("Node", "", pod["spec"]["nodeName"])
        return fault("node_out_of_memory", subject, node=node.name).because_of(node)
    said = [it.message for it in snapshot.events_of(pod, "Failed", container=status["name"])]
    if end.get("reason") in ("StartError", "ContainerCannotRun"):
        found = starting.start_error([end.get("message", ""), *said], container, subject)
        return found or fault(
            "cannot_start", subject, reason=end["reason"], message=end.get("message")
        )
    errors = calls.last_words.get((ref_of(pod), status["name"]), [])
    if kind := _killed_by(pod, status, snapshot):
        found = health_probes.failing_probe(kind, pod, status, workload, snapshot)
        if found and found.sure:
            return found
        message = health_probes.last_failure(kind, pod, status["name"], snapshot)
        found = found or fault("probe_kills", subject, probe=kind, message=message).likely()
    else:
        found = _ends_by_itself(end, errors, container, subject, calls)
    return explained_by_log(errors, pod, container, workload, calls) or found


def _ends_by_itself(
    end: JsonObject, errors: list[LogError], container: JsonObject, subject: Ref, calls: Calls
) -> Fault:
    last = errors[0].logged if errors else None
    if last and "exec format error" in last.line:
        return fault("image_platform", subject, image=container["image"]).quoting(last)
    if end.get("exitCode") in _NO_COMMAND:
        return fault("command_missing", subject, command=listed(container.get("command", [])[:1]))
    if end.get("exitCode") == 0:
        return fault("exits_at_once", subject).likely()
    found = fault("crash_loop", subject, exit_code=end.get("exitCode")).likely().quoting(last)
    named = (
        it for it in calls.callees(subject) if any(it.ref.name in each.line for each in errors)
    )
    return found.because_of(*(it.ref for it in named))


def _killed_by(pod: JsonObject, status: JsonObject, snapshot: Snapshot) -> str:
    ended = seconds(last_end(status).get("finishedAt")) or 0
    for event in snapshot.events_of(pod, "Killing"):
        found = _KILLED_BY_PROBE.search(event.message)
        if found and found[1] == status["name"] and event.last >= ended - _EVENT_SLACK:
            return found[2]
    return ""


def explained_by_log(
    errors: list[LogError], pod: JsonObject, container: JsonObject, workload: Workload, calls: Calls
) -> Fault | None:
    for error in errors:
        if found := calls.failed_call(workload, error):
            return found
        if not (known := error.known) or not known.own or known.sign.harm != Harm.BREAKS:
            continue
        mode = known.sign.failure_mode
        if mode == "port in use":
            found = _port_taken(error, pod, container, workload)
        elif mode in ("permission denied", "file system read-only", "data folder unusable"):
            found = _volume_denied(error, pod, container, workload)
        if not found and known.sign.confirms != "never":
            found = Fault(known.sign, workload.ref, error.words, technology=known.technology)
        if found:
            return found.quoting(error.logged)
    return None


def _port_taken(
    error: LogError, pod: JsonObject, container: JsonObject, workload: Workload
) -> Fault | None:
    """The containers of a pod share their ports, and a pod on the host's network the node's."""
    declared = map(str, listening.declared_ports(pod))
    port = next((it for it in declared if re.search(rf"\b{it}\b", error.line)), "")
    if pod["spec"].get("hostNetwork"):
        return fault("host_port_in_use", workload.ref, port=port, node=pod["spec"]["nodeName"])
    running = [
        it for it in containers_of(pod) if it in pod["spec"]["containers"] or "restartPolicy" in it
    ]
    if not (others := [it for it in running if it["name"] != container["name"]]):
        return None
    asking = [it for it in others if port and re.search(rf"\b{port}\b", json.dumps(it))]
    names = listed(it["name"] for it in asking or others)
    return fault("sidecar_port", workload.ref, port=port, sidecar=names)


def _volume_denied(
    error: LogError, pod: JsonObject, container: JsonObject, workload: Workload
) -> Fault | None:
    mounts = [
        it for it in container.get("volumeMounts", []) if "/serviceaccount" not in it["mountPath"]
    ]
    named = [it for it in mounts if it["mountPath"] in error.line]
    context = pod["spec"].get("securityContext", {}) | container.get("securityContext", {})
    if "Read-only" in error.line and not named and context.get("readOnlyRootFilesystem"):
        return fault("root_read_only", workload.ref)
    # A path that the line names, and that no volume holds, is the image's own.
    if not named and (not mounts or re.search(r"(?<![\w:/])/\w+/", error.line)):
        return None
    paths = listed(it["mountPath"] for it in named or mounts)
    found = fault("volume_denied", workload.ref, path=paths, user=context.get("runAsUser"))
    return found.likely(unless=named or len(mounts) == 1)


def killed_again(pod: JsonObject, status: JsonObject, snapshot: Snapshot) -> bool:
    """A probe has ended it more than once, however cleanly it went."""
    killings = snapshot.events_of(pod, "Killing")
    own = (
        it
        for it in killings
        if (found := _KILLED_BY_PROBE.search(it.message)) and found[1] == status["name"]
    )
    return sum(it.count for it in own) > 1
