"""A pod's path: scheduled, given its volumes and its image, started, ready. Where does it stop?"""

from collections.abc import Iterator

from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.diagnosis import (
    crashes,
    health_probes,
    nodes,
    scheduling,
    starting,
)
from aiops.integrations.kubernetes.diagnosis.calls import Calls
from aiops.integrations.kubernetes.diagnosis.faults import Fault, fault
from aiops.integrations.kubernetes.diagnosis.snapshot import (
    Ref,
    Snapshot,
    Workload,
    containers_of,
    created,
    listed,
    name_of,
    seconds,
)
from aiops.integrations.kubernetes.workloads import condition, dig, is_ready, statuses_of

# Of a workload's unwell pods. The others are taken to have the same faults.
_MOST_PODS = 5
# The kubelet's longest wait between two starts, and how long a container runs before it forgets.
_BACK_OFF_SECONDS, _STABLE_SECONDS = 310, 600
_STARTING_SECONDS = 300
_EVICTED_SECONDS = 3600
# A Job is made to be tried again. So many failures are no accident.
_TRIES = 3


def pod_faults(workload: Workload, calls: Calls) -> Iterator[Fault]:
    snapshot, told = calls.snapshot, 0
    pods = [it for it in workload.pods if not workload.job or workload.is_newest(it)]
    if workload.job and condition(workload.job, "Complete"):
        return
    failed = [it for it in pods if dig(it, "status", "phase") == "Failed"]
    if workload.job and not condition(workload.job, "Failed") and len(failed) < _TRIES:
        pods = [it for it in pods if it not in failed]
    for pod in sorted(pods, key=lambda it: (not workload.is_newest(it), -created(it))):
        found = list(_stops(pod, workload, calls, snapshot))
        for each in found:
            each.pod = pod
            each.words.setdefault("pod", name_of(pod))
        yield from found
        if (told := told + bool(found)) >= _MOST_PODS:
            return


def _stops(
    pod: JsonObject, workload: Workload, calls: Calls, snapshot: Snapshot
) -> Iterator[Fault]:
    subject, status = workload.ref, pod["status"]
    node = snapshot.get("Node", "", pod["spec"].get("nodeName", ""))
    place = Ref("Node", "", pod["spec"].get("nodeName", ""))
    if status.get("phase") == "Succeeded" or (node and nodes.comes_or_goes(node, snapshot.now)):
        return
    if status.get("phase") == "Failed" and status.get("reason"):
        yield from _ended_by_kubelet(pod, workload, place, snapshot)
    elif node and not is_ready(node):
        since = seconds(condition(node, "Ready").get("lastTransitionTime"))
        yield fault("on_lost_node", subject, since, node=place.name).likely().because_of(place)
    elif deleted := seconds(pod["metadata"].get("deletionTimestamp")):
        if snapshot.now - deleted > _STARTING_SECONDS:
            finalizers = listed(pod["metadata"].get("finalizers", []))
            yield fault("stuck_terminating", subject, deleted, finalizers=finalizers).because_of(
                place
            )
    elif not place.name:
        yield from scheduling.unscheduled(pod, subject, snapshot)
    elif found := _first_container(pod, workload, calls):
        yield found
    elif not is_ready(pod) and snapshot.now - created(pod) > _STARTING_SECONDS:
        yield from _held_back(pod, subject, place)


def _held_back(pod: JsonObject, subject: Ref, node: Ref) -> Iterator[Fault]:
    gates = [it["conditionType"] for it in pod["spec"].get("readinessGates", [])]
    if closed := [it for it in gates if condition(pod, it).get("status") != "True"]:
        yield fault("readiness_gate", subject, created(pod), gates=listed(closed))
    elif not statuses_of(pod):
        yield (
            fault("stuck_creating", subject, created(pod), node=node.name).likely().because_of(node)
        )


def _ended_by_kubelet(
    pod: JsonObject, workload: Workload, node: Ref, snapshot: Snapshot
) -> Iterator[Fault]:
    """Such a pod stays for days after it has been replaced."""
    ends = (seconds(crashes.last_end(it).get("finishedAt")) for it in statuses_of(pod))
    disrupted = seconds(condition(pod, "DisruptionTarget").get("lastTransitionTime"))
    at = max(filter(None, (*ends, disrupted)), default=created(pod))
    reason, message = pod["status"]["reason"], pod["status"].get("message", "")
    short = workload.ready < workload.desired or workload.job
    if reason == "Evicted" and "exceed" in message and "node was low" not in message:
        if short or snapshot.now - at < _EVICTED_SECONDS:
            yield fault("evicted_for_storage", workload.ref, at, message=message)
    elif short and (snapshot.now - at < _EVICTED_SECONDS or workload.thing is pod):
        found = fault("ended_by_kubelet", workload.ref, at, reason=reason, message=message)
        yield found.likely().because_of(node)


def _first_container(pod: JsonObject, workload: Workload, calls: Calls) -> Fault | None:
    """A container that ends or cannot start says more than one that is merely not ready."""
    known = {it["name"] for it in containers_of(pod)}
    statuses = [it for it in statuses_of(pod) if it["name"] in known]
    for stage in (_ends_or_waits, _runs_unready):
        for status in statuses:
            if found := stage(pod, status, workload, calls):
                found.words.setdefault("container", status["name"])
                return found
    return None


def _ends_or_waits(
    pod: JsonObject, status: JsonObject, workload: Workload, calls: Calls
) -> Fault | None:
    snapshot, state, end = calls.snapshot, status.get("state", {}), crashes.last_end(status)
    restarts, reason = status.get("restartCount", 0), dig(state, "waiting", "reason")
    if (
        "waiting" in state
        and reason != "CrashLoopBackOff"
        and not (end and reason == "RunContainerError")
    ):
        container = workload.written(pod, status["name"])
        return starting.not_started(pod, status, container, workload.ref, snapshot)
    once = _is_init(pod, status) or pod["spec"].get("restartPolicy", "Always") != "Always"
    if not end or (once and not end.get("exitCode") and end.get("reason") != "OOMKilled"):
        return None
    if "running" in state and _has_recovered(pod, status, snapshot):
        return None
    found = crashes.crash(pod, status, workload, calls)
    found.words["restarts"] = str(restarts or "")
    found.since = max(created(pod), snapshot.now - (restarts + 1) * _BACK_OFF_SECONDS)
    return found.likely(unless=found.sure and not (status.get("ready") and found.logged))


def _has_recovered(pod: JsonObject, status: JsonObject, snapshot: Snapshot) -> bool:
    end = crashes.last_end(status)
    began, ended = (seconds(end.get(key)) or 0 for key in ("startedAt", "finishedAt"))
    if snapshot.now - ended >= _STABLE_SECONDS:
        return True
    if end.get("reason") == "OOMKilled" or crashes.killed_again(pod, status, snapshot):
        return False
    # Many a program ends a few times while what it needs is still starting.
    outlasts = snapshot.now - ended > max(120, 3 * (ended - began))
    return status.get("ready", False) and (
        status["restartCount"] < 2 or not end.get("exitCode") or outlasts
    )


def _runs_unready(
    pod: JsonObject, status: JsonObject, workload: Workload, calls: Calls
) -> Fault | None:
    snapshot, started = calls.snapshot, seconds(dig(status, "state", "running", "startedAt"))
    if not started or status.get("ready"):
        return None
    container, age = workload.written(pod, status["name"]), snapshot.now - started
    kind = "startup" if "startupProbe" in container and not status.get("started") else "readiness"
    probe = container.get(f"{kind}Probe", {})
    tries = probe.get("failureThreshold", 3) * probe.get("periodSeconds", 10)
    found = health_probes.failing_probe(kind, pod, status, workload, snapshot) if probe else None
    # It may still be starting, as its author allowed for. Waiting mends no mistake in a probe.
    if age < (probe.get("initialDelaySeconds", 0) + tries if probe else _STARTING_SECONDS):
        mistaken = found and found.sure and kind == "readiness" and "message" in found.words
        return found.likely() if found and mistaken else None
    if not (found and found.sure):
        errors = calls.errors[workload.ref]
        if logged := crashes.explained_by_log(errors, pod, container, workload, calls):
            found = logged.likely(unless=logged.sure and logged.logged[0].count > 1)
        elif not found:
            # Failed readiness probes cost nothing, so few authors allow for a slow start.
            if age < _STARTING_SECONDS and not status.get("restartCount"):
                return None
            message = health_probes.last_failure(kind, pod, status["name"], snapshot)
            sign = "init_waits" if _is_init(pod, status) else "never_ready"
            found = fault(sign, workload.ref, probe=kind, message=message).likely()
            found.because_of(*(it.ref for it in calls.callees(workload.ref)))
            found.quoting(*(it.logged for it in errors[:1]))
    found.since = seconds(condition(pod, "Ready").get("lastTransitionTime")) or started
    return found


def _is_init(pod: JsonObject, status: JsonObject) -> bool:
    """One that has a restart policy is a sidecar, and runs on."""
    first = pod["spec"].get("initContainers", [])
    return any(it["name"] == status["name"] and "restartPolicy" not in it for it in first)
