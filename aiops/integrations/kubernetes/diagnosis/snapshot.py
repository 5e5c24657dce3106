"""What was read of a cluster at one moment, with the links between its objects."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, TypeVar

from aiops.core.types import JsonObject
from aiops.integrations.kubernetes import workloads
from aiops.integrations.kubernetes.workloads import Revision, controller_of, dig, is_ready
from incidents.evidence.log_templates import Line

WORKLOAD_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job", "ReplicaSet")
BATCH_KINDS = ("CronJob", "Job")
SYSTEM = "kube-system"

T = TypeVar("T")
logger = logging.getLogger(__name__)


class Ref(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {'/'.join(filter(None, self[1:]))}"


class LogKey(NamedTuple):
    pod: Ref
    container: str
    previous: bool = False


@dataclass(frozen=True, slots=True)
class Event:
    reason: str
    message: str
    first: float
    last: float
    count: int
    uid: str = ""
    # Empty if it does not say which.
    container: str = ""


def ref_of(thing: JsonObject) -> Ref:
    metadata = thing["metadata"]
    return Ref(thing["kind"], metadata.get("namespace", ""), metadata["name"])


def name_of(thing: JsonObject) -> str:
    return thing["metadata"]["name"]


def labels_of(thing: JsonObject) -> dict[str, str]:
    return dig(thing, "metadata", "labels", default={})


def seconds(time: str | None) -> float | None:
    return datetime.fromisoformat(time).timestamp() if time else None


def created(thing: JsonObject) -> float:
    return seconds(thing["metadata"].get("creationTimestamp")) or 0


def containers_of(pod: JsonObject) -> list[JsonObject]:
    """Of a pod or a template, in the order in which they start."""
    return [*pod["spec"].get("initContainers", []), *pod["spec"].get("containers", [])]


def is_live(pod: JsonObject) -> bool:
    ended = dig(pod, "status", "phase") in ("Succeeded", "Failed")
    return not (ended or pod["metadata"].get("deletionTimestamp"))


@dataclass(eq=False)
class Workload:
    """What makes pods. A pod that nothing makes, or that an operator does, stands for its own."""

    ref: Ref
    thing: JsonObject
    pods: list[JsonObject] = field(default_factory=list)
    # Its ReplicaSets, ControllerRevisions or Jobs.
    parts: list[JsonObject] = field(default_factory=list)

    @property
    def template(self) -> JsonObject:
        spec = dig(self.thing, "spec", "jobTemplate", "spec") or self.thing["spec"]
        return spec.get("template") or self.thing

    @property
    def desired(self) -> int:
        if self.thing["kind"] == "Pod":
            return sum(dig(pod, "status", "phase") != "Succeeded" for pod in self.pods)
        return 0 if self.ref.kind in BATCH_KINDS else workloads.desired_pods(self.thing)

    @property
    def ready(self) -> int:
        return sum(is_ready(pod) for pod in self.pods if is_live(pod))

    @cached_property
    def revisions(self) -> list[Revision]:
        has_history = self.ref.kind in workloads.HISTORY_KINDS
        return workloads.read_revisions(self.thing, self.parts) if has_history else []

    @cached_property
    def job(self) -> JsonObject | None:
        """Itself, or a CronJob's latest."""
        if self.ref.kind == "CronJob":
            return max(self.parts, key=created, default=None)
        return self.thing if self.thing["kind"] == "Job" else None

    def is_newest(self, pod: JsonObject) -> bool:
        if self.job:
            return controller_of(pod).get("name") == name_of(self.job)
        mark = labels_of(pod).get("controller-revision-hash") or controller_of(pod).get("name", "")
        return not self.revisions or self.revisions[-1].name.endswith(mark)

    def written(self, pod: JsonObject, container: str) -> JsonObject:
        """The container as its author wrote it, before a mesh rewrote its probes."""
        sources = [self.template, pod] if self.is_newest(pod) else [pod]
        return next(it for each in sources for it in containers_of(each) if it["name"] == container)


@dataclass
class Snapshot:
    now: float
    # By kind. A kind that could not be read is absent, which is not the same as having none.
    objects: dict[str, list[JsonObject]] = field(default_factory=dict)
    events: dict[Ref, list[Event]] = field(default_factory=lambda: defaultdict(list))
    logs: dict[LogKey, list[Line]] = field(default_factory=dict)
    # None for the whole cluster.
    namespaces: frozenset[str] | None = None
    # From Prometheus: whether each node's systemd units are active, and how full each claim is.
    units: dict[str, dict[str, bool]] = field(default_factory=dict)
    fullness: dict[Ref, float] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)
    # Those that a rule has tripped over.
    skipped: set[Ref] = field(default_factory=set)

    @contextmanager
    def examining(self, ref: Ref) -> Iterator[None]:
        """An object of a shape that no rule expects costs only its own faults."""
        try:
            yield
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            logger.debug("%s could not be examined", ref, exc_info=True)
            self.skipped.add(ref)

    def each(self, kind: str, rule: Callable[[JsonObject, "Snapshot"], Iterable[T]]) -> list[T]:
        """What `rule` finds in each object of a kind."""
        found: list[T] = []
        for thing in self.objects.get(kind, ()):
            with self.examining(ref_of(thing)):
                found += rule(thing, self)
        return found

    def covers(self, kind: str, namespace: str = "") -> bool:
        """If so, one that is not here does not exist."""
        within = not namespace or self.namespaces is None or namespace in self.namespaces
        return within and kind in self.objects

    def get(self, kind: str, namespace: str, name: str) -> JsonObject | None:
        return self._by_ref.get(Ref(kind, namespace, name))

    def lacks(self, kind: str, namespace: str, name: str) -> bool:
        return self.covers(kind, namespace) and not self.get(kind, namespace, name)

    def within(self, kind: str, namespace: str = "") -> list[JsonObject]:
        return self._by_namespace.get((kind, namespace), [])

    def events_of(self, thing: JsonObject, *reasons: str, container: str = "") -> list[Event]:
        """The latest first. A StatefulSet's pod does not inherit those of its namesake."""
        found = (
            event
            for event in self.events.get(ref_of(thing), ())
            if event.reason in reasons
            and (thing["kind"] != "Pod" or event.uid in ("", thing["metadata"].get("uid")))
            and event.container in ("", container or event.container)
        )
        return sorted(found, key=lambda event: -event.last)

    def log_keys(self, pod: JsonObject) -> list[LogKey]:
        ref, names = ref_of(pod), [it["name"] for it in containers_of(pod)]
        keys = (LogKey(ref, name, previous) for name in names for previous in (False, True))
        return [key for key in keys if key in self.logs]

    def workloads_in(self, namespace: str) -> list[Workload]:
        return self._workloads_by_namespace.get(namespace, [])

    def selected_by(self, service: JsonObject) -> list[Workload]:
        """Those with a pod that a Service selects, or whose next pod it would."""
        selector = service["spec"].get("selector") or {}
        return self.labelled(service["metadata"]["namespace"], selector) if selector else []

    def labelled(self, namespace: str, labels: Mapping[str, str]) -> list[Workload]:
        fewest = min(
            (self._by_label.get((namespace, *pair), []) for pair in labels.items()),
            key=len,
            default=self.workloads_in(namespace),
        )
        return [
            workload
            for workload in fewest
            if any(labels.items() <= labels_of(it).items() for it in _labelled(workload))
        ]

    def policies_near(self, namespace: str, labels: Mapping[str, str]) -> list[JsonObject]:
        """The NetworkPolicies that select such a pod are among these."""
        keys = ((namespace, *pair) for pair in (("", ""), *labels.items()))
        return [it for key in keys for it in self._policies_by_label.get(key, ())]

    @cached_property
    def workloads(self) -> dict[Ref, Workload]:
        found: dict[Ref, Workload] = {}
        for kind in (*WORKLOAD_KINDS, "ControllerRevision", "Pod"):
            for thing in self.objects.get(kind, ()):
                top = self.top_of(ref_of(thing))
                if top not in found and kind != "ControllerRevision":
                    found[top] = Workload(top, self.get(*top) or thing)
                if kind == "Pod":
                    found[top].pods.append(thing)
                elif top in found and top != ref_of(thing):
                    found[top].parts.append(thing)
        for workload in found.values():
            if not self.get(*workload.ref):
                makers = [it for it in workload.parts if it["kind"] in WORKLOAD_KINDS]
                workload.thing = max(workload.pods or makers, key=created)
        return found

    def top_of(self, ref: Ref) -> Ref:
        """A Deployment that an operator owns is still what people speak of."""
        thing = self.get(*ref)
        owner = controller_of(thing) if thing else {}
        if not owner or owner["kind"] == "Node" or ref.kind in WORKLOAD_KINDS[:4]:
            return ref
        if ref.kind == "Job" and owner["kind"] != "CronJob":
            return ref
        return self.top_of(Ref(owner["kind"], ref.namespace, owner["name"]))

    @cached_property
    def by_address(self) -> dict[str, JsonObject]:
        """Services and pods, by IP address."""
        pods = (it for it in self.objects.get("Pod", ()) if not it["spec"].get("hostNetwork"))
        found = {dig(pod, "status", "podIP"): pod for pod in pods if is_live(pod)}
        return found | {it["spec"].get("clusterIP"): it for it in self.objects.get("Service", ())}

    @cached_property
    def _by_ref(self) -> dict[Ref, JsonObject]:
        return {ref_of(thing): thing for things in self.objects.values() for thing in things}

    @cached_property
    def _by_namespace(self) -> dict[tuple[str, str], list[JsonObject]]:
        found = defaultdict(list)
        for ref, thing in self._by_ref.items():
            found[ref.kind, ref.namespace].append(thing)
        return found

    @cached_property
    def _workloads_by_namespace(self) -> dict[str, list[Workload]]:
        found = defaultdict(list)
        for ref, workload in self.workloads.items():
            found[ref.namespace].append(workload)
        return found

    @cached_property
    def _policies_by_label(self) -> dict[tuple[str, ...], list[JsonObject]]:
        found = defaultdict(list)
        for policy in self.objects.get("NetworkPolicy", ()):
            labels = dig(policy, "spec", "podSelector", "matchLabels", default={})
            found[ref_of(policy).namespace, *max(labels.items(), default=("", ""))].append(policy)
        return found

    @cached_property
    def _by_label(self) -> dict[tuple[str, str, str], list[Workload]]:
        found = defaultdict(list)
        for ref, workload in self.workloads.items():
            for key, value in {p for it in _labelled(workload) for p in labels_of(it).items()}:
                found[ref.namespace, key, value].append(workload)
        return found


def _labelled(workload: Workload) -> Iterator[JsonObject]:
    yield workload.template
    yield from filter(is_live, workload.pods)


def event_of(event: JsonObject) -> Event:
    last = workloads.last_seen(event).timestamp()
    about = event["involvedObject"]
    container = re.search(r"\{(.+)\}", about.get("fieldPath", ""))
    return Event(
        event.get("reason", ""),
        event.get("message", ""),
        seconds(event.get("firstTimestamp") or event.get("eventTime")) or last,
        last,
        dig(event, "series", "count") or event.get("count") or 1,
        about.get("uid", ""),
        container[1] if container else "",
    )


def listed(names: Iterable[object], most: int = 4) -> str:
    every = list(dict.fromkeys(map(str, names)))
    return ", ".join(every[:most] + ["…"] * (len(every) > most))


def pairs(labels: dict[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in labels.items())
