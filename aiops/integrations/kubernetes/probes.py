from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import ClassVar

from pydantic import Field

from aiops.core.durations import Duration, format_duration
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes import workloads
from aiops.integrations.kubernetes.client import Cluster
from aiops.integrations.kubernetes.objects import find_node, opened
from aiops.integrations.kubernetes.workloads import (
    condition,
    dig,
    is_ready,
    last_seen,
    statuses_of,
    title,
)
from incidents.catalog.models import Target
from incidents.evidence.probes.base import Reading, Scope, Signal, Value, table
from incidents.evidence.probes.targets import TargetProbe

_SHOWN = 50
_PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable")


class ClusterProbe(TargetProbe):
    signal = Signal.STATE
    target_kinds: ClassVar[tuple[str, ...]] = (Target.Kind.WORKLOAD,)

    def read(self, target: Target, scope: Scope) -> Reading:
        with opened(target) as (cluster, thing):
            return self.look(cluster, thing, scope)

    def look(self, cluster: Cluster, thing: JsonObject, scope: Scope) -> Reading:
        raise NotImplementedError


class WindowProbe(ClusterProbe):
    window: Duration = Field(
        timedelta(hours=1),
        gt=timedelta(0),
        le=timedelta(days=7),
        description="How far before the incident to look.",
    )

    def start(self, scope: Scope) -> datetime:
        return scope.not_before or scope.since - self.window


class KubernetesWorkload(ClusterProbe):
    """A Kubernetes workload's pods, how far its rollout is, and who else controls it."""

    name = "kubernetes_workload"
    gives = {
        "rolled_out": "Whether all its pods are up to date and available.",
        "desired": "How many pods it should have.",
        "available": "How many are available.",
        "restarts": "How often the containers of its present pods have restarted.",
        "problems": "Why pods do not run, as CrashLoopBackOff, ImagePullBackOff or Unschedulable.",
        "stalled": "Whether its rollout has passed its deadline.",
        "autoscaled": "Whether a HorizontalPodAutoscaler sets its replicas.",
        "reconciler": "The GitOps tool or operator that owns it; empty if none does.",
    }

    def look(self, cluster: Cluster, thing: JsonObject, scope: Scope) -> Reading:
        pods = workloads.pods_of(cluster, thing)
        desired, available = workloads.desired_pods(thing), workloads.available_pods(thing)
        problems = ", ".join(sorted({problem for pod in pods for problem in _problems(pod)}))
        rows: list[list[Value]] = [
            [
                pod["metadata"]["name"],
                pod["spec"].get("nodeName", ""),
                is_ready(pod),
                _restarts(pod),
                ", ".join(_problems(pod)) or pod["status"]["phase"],
            ]
            for pod in pods
        ]
        return Reading(
            recorded(
                "%(thing)s has %(available)s of %(desired)s pods available",
                thing=title(thing),
                available=available,
                desired=desired,
            )
            + (f": {problems}." if problems else "."),
            {
                "rolled_out": workloads.rolled_out(thing),
                "desired": desired,
                "available": available,
                "restarts": sum(map(_restarts, pods)),
                "problems": problems,
                "stalled": condition(thing, "Progressing").get("reason")
                == "ProgressDeadlineExceeded",
                "autoscaled": bool(workloads.autoscaler(cluster, thing)),
                "reconciler": workloads.reconciler(thing),
            },
            title(thing),
            data=_table(["pod", "node", "ready", "restarts", "state"], rows)
            | {"at_fault": [{"pod": row[0]} for row in rows if not row[2]][:10]},
        )


class KubernetesEvents(WindowProbe):
    """The warnings that Kubernetes has recorded about a workload and its pods, or a node."""

    name = "kubernetes_events"
    target_kinds = (Target.Kind.WORKLOAD, Target.Kind.NODE)
    gives = {
        "warnings": "How many different warnings there are.",
        "reasons": "Their reasons, as BackOff, Unhealthy or FailedScheduling.",
        "text": "Their messages, for `contains`.",
    }

    def look(self, cluster: Cluster, thing: JsonObject, scope: Scope) -> Reading:
        events = [e for e in _warnings(cluster, thing) if last_seen(e) >= self.start(scope)]
        events.sort(key=last_seen, reverse=True)
        reasons = ", ".join(sorted({event.get("reason", "") for event in events}))
        messages = dict.fromkeys(event.get("message", "") for event in events[:_SHOWN])
        rows: list[list[Value]] = [
            [str(last_seen(e)), e["involvedObject"]["name"], e.get("reason"), e.get("message")]
            for e in events
        ]
        return Reading(
            recorded("%(count)s warnings about %(thing)s", count=len(events), thing=title(thing))
            + (f": {reasons}." if events else "."),
            {"warnings": len(events), "reasons": reasons, "text": "\n".join(messages)},
            recorded("events of %(thing)s", thing=title(thing)),
            data=_table(["last seen", "object", "reason", "message"], rows),
        )


class KubernetesRollouts(WindowProbe):
    """A workload's revisions, and whether a new one came shortly before the incident."""

    name = "kubernetes_rollouts"
    signal = Signal.CHANGE
    gives = {
        "recent": "How many came in the window before the incident; restarts do not count.",
        "minutes_before": "How long before it the last of those came.",
        "revision": "The present revision.",
        "images": "Its images.",
    }

    def look(self, cluster: Cluster, thing: JsonObject, scope: Scope) -> Reading:
        revisions = workloads.revisions_of(cluster, thing)
        times = [
            revision.at
            for before, revision in zip([None, *revisions], revisions, strict=False)
            if revision.at
            and scope.since - self.window <= revision.at <= scope.since
            and not (before and revision.same_but_for_restarts(before))
        ]
        lead = (scope.since - max(times)) / timedelta(minutes=1) if times else None
        window = format_duration(self.window)
        return Reading(
            recorded(
                "%(thing)s had %(count)s rollouts in the %(window)s before the incident.",
                thing=title(thing),
                count=len(times),
                window=window,
            ),
            {
                "recent": len(times),
                "minutes_before": lead,
                "revision": revisions[-1].number if revisions else None,
                "images": revisions[-1].images if revisions else None,
            },
            recorded("revisions of %(thing)s", thing=title(thing)),
            data=_table(
                ["revision", "time", "images"],
                [[each.number, str(each.at or ""), each.images] for each in reversed(revisions)],
            ),
        )


class KubernetesLastTermination(WindowProbe):
    """Why a workload's containers last ended, as OOMKilled or Error."""

    name = "kubernetes_last_termination"
    gives = {
        "reason": "That of the latest failure; empty if there was none.",
        "exit_code": "Its exit code.",
        "container": "Its container.",
        "oom_killed": "How many containers last ended for lack of memory.",
    }

    def look(self, cluster: Cluster, thing: JsonObject, scope: Scope) -> Reading:
        ends = [
            end | {"pod": pod["metadata"]["name"], "container": status["name"]}
            for pod in workloads.pods_of(cluster, thing)
            for status in statuses_of(pod)
            if (end := dig(status, "state", "terminated") or dig(status, "lastState", "terminated"))
            and (end["exitCode"] or end.get("reason") == "OOMKilled")
            and end.get("finishedAt")
            and datetime.fromisoformat(end["finishedAt"]) >= self.start(scope)
        ]
        ends.sort(key=lambda end: end["finishedAt"], reverse=True)
        last = ends[0] if ends else {}
        keys = ["finishedAt", "pod", "container", "reason", "exitCode"]
        return Reading(
            recorded(
                "%(container)s in %(pod)s ended with %(reason)s.",
                container=last["container"],
                pod=last["pod"],
                reason=last.get("reason", recorded("an error")),
            )
            if last
            else recorded("No container of %(thing)s has failed lately.", thing=title(thing)),
            {
                "reason": last.get("reason", ""),
                "exit_code": last.get("exitCode"),
                "container": last.get("container"),
                "oom_killed": sum(end.get("reason") == "OOMKilled" for end in ends),
            },
            recorded("containers of %(thing)s", thing=title(thing)),
            data=_table(
                ["time", "pod", "container", "reason", "exit code"],
                [[end.get(key) for key in keys] for end in ends],
            ),
        )


class KubernetesNode(ClusterProbe):
    """Whether a Kubernetes node is ready, under pressure or cordoned."""

    name = "kubernetes_node"
    target_kinds = (Target.Kind.NODE,)
    gives = {
        "ready": "Whether it reports that it is ready.",
        "schedulable": "Whether new pods may be put on it.",
        "pressure": "Its bad conditions, as MemoryPressure or DiskPressure.",
    }

    def find(self, scope: Scope) -> Target:
        return find_node(self.target, scope)

    def look(self, cluster: Cluster, thing: JsonObject, scope: Scope) -> Reading:
        bad = [kind for kind in _PRESSURES if condition(thing, kind).get("status") == "True"]
        ready, cordoned = is_ready(thing), dig(thing, "spec", "unschedulable", default=False)
        states = [
            recorded("ready") if ready else recorded("not ready"),
            *([recorded("cordoned")] if cordoned else []),
            *bad,
        ]
        keys = ["type", "status", "reason", "message"]
        conditions = dig(thing, "status", "conditions", default=[])
        return Reading(
            recorded("%(thing)s is %(states)s.", thing=title(thing), states=", ".join(states)),
            {"ready": ready, "schedulable": not cordoned, "pressure": ", ".join(bad)},
            title(thing),
            data=_table(keys, [[each.get(key) for key in keys] for each in conditions]),
        )


def _table(columns: list[str], rows: list[list[Value]]) -> JsonObject:
    return table(columns, rows[:_SHOWN]) | {"left_out": len(rows[_SHOWN:])}


def _restarts(pod: JsonObject) -> int:
    return sum(status["restartCount"] for status in statuses_of(pod))


def _problems(pod: JsonObject) -> list[str]:
    reasons = [dig(status, "state", "waiting", "reason") for status in statuses_of(pod)]
    reasons += [condition(pod, "PodScheduled").get("reason"), pod["status"].get("reason")]
    return list(filter(None, reasons))


def _warnings(cluster: Cluster, thing: JsonObject) -> Iterator[JsonObject]:
    kind, name = thing["kind"], thing["metadata"]["name"]
    if kind == "Node":
        about = f"type=Warning,involvedObject.kind=Node,involvedObject.name={name}"
        yield from cluster.each("Event", fields=about)
        return
    parents = {name}
    if kind == "Deployment":
        parents = {revision.name for revision in workloads.revisions_of(cluster, thing)}
    family = {(kind, name), *(("ReplicaSet", parent) for parent in parents)}
    for event in cluster.each("Event", thing["metadata"]["namespace"], fields="type=Warning"):
        its_kind, its_name = (event["involvedObject"].get(key, "") for key in ("kind", "name"))
        # Pods go by name, since the telling ones may be gone.
        if (its_kind, its_name) in family or (
            its_kind == "Pod" and its_name.rpartition("-")[0] in parents
        ):
            yield event
