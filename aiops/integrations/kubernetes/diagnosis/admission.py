"""Why the API server does not admit a workload's pods."""

import re
from collections.abc import Iterator

from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.diagnosis.faults import Fault, fault
from aiops.integrations.kubernetes.diagnosis.snapshot import (
    Ref,
    Snapshot,
    Workload,
    created,
    is_live,
    name_of,
    seconds,
)
from aiops.integrations.kubernetes.workloads import condition, dig, quantity

_QUOTA = re.compile(r"exceeded quota: (\S+), requested: (\S+), used: (\S+), limited: (\S+)")
_ACCOUNT = re.compile(r'serviceaccount "([^"]+)" not found')
# As the admission plugins word their refusals.
_REFUSALS = {
    "quota_needs_resources": r"failed quota: (?P<quota>\S+): (?P<message>must specify .*)",
    "outside_limit_range": r"(?P<message>(?:m..imum \S+ usage|\S+ max limit to request ratio) .*)",
    "pod_security": r'violates PodSecurity "(?P<level>[^"]+)": (?P<message>.*)',
    "webhook_unreachable": r'failed calling webhook "(?P<webhook>[^"]+)": (?P<message>.*)',
    "admission_denied": r"""(?:admission webhook|Policy) ["'](?P<webhook>[^"']+).*?"""
    r"denied (?:the )?request:? *(?P<message>.*)",
    "class_missing": r'(?P<kind>PriorityClass|RuntimeClass) (?:with name |")(?P<name>[^" ]+)',
}
_WEBHOOK_SERVICE = re.compile(r"https://([\w-]+)\.([\w-]+)\.svc")


def refused_pods(workload: Workload, snapshot: Snapshot) -> Iterator[Fault]:
    if not _lacks_pods(workload):
        return
    spec, namespace = workload.template["spec"], workload.ref.namespace
    message, since = next(_refusals(workload, snapshot), ("", None))
    account = spec.get("serviceAccountName") or "default"
    named = "serviceAccountName" in spec
    if _ACCOUNT.search(message) or (named and snapshot.lacks("ServiceAccount", namespace, account)):
        yield fault("account_missing", workload.ref, since, account=account)
    elif exceeded := _QUOTA.search(message):
        yield _over_quota(namespace, exceeded, since).breaking(workload.ref)
    elif message:
        yield _refused(workload, message, since, snapshot)
    elif full := full_quota(snapshot, namespace, "pods", "count/pods"):
        yield full.breaking(workload.ref)


def _lacks_pods(workload: Workload) -> bool:
    if workload.job:
        ended = any(condition(workload.job, it) for it in ("Complete", "Failed"))
        ended |= bool(workload.job["spec"].get("suspend"))
        return not ended and not any(map(workload.is_newest, workload.pods))
    newest = [pod for pod in workload.pods if is_live(pod) and workload.is_newest(pod)]
    return len(newest) < workload.desired


def _refusals(workload: Workload, snapshot: Snapshot) -> Iterator[tuple[str, float | None]]:
    """Those since its last pod was made, with when each began. The one that stands comes first."""
    makers = [workload.thing, *sorted(workload.parts, key=created, reverse=True)]
    said: list[tuple[str, float | None]] = [
        (failure["message"], seconds(failure.get("lastTransitionTime")) or created(maker))
        for maker in makers
        if (failure := condition(maker, "ReplicaFailure")).get("message")
    ]
    last_made = max(map(created, workload.pods), default=0)
    events = (it for maker in makers for it in snapshot.events_of(maker, "FailedCreate"))
    said += [(it.message, it.first) for it in events if it.last >= last_made]
    for message, since in said:
        # The controller backs off, and has not yet seen that the account is there now.
        account = _ACCOUNT.search(message)
        if not (account and snapshot.get("ServiceAccount", workload.ref.namespace, account[1])):
            yield message, since


def _over_quota(namespace: str, exceeded: re.Match[str], since: float | None) -> Fault:
    asked, used, limits = (
        dict(pair.split("=") for pair in part.split(",")) for part in exceeded.groups()[1:]
    )

    def overshoot(name: str) -> float:
        return float((quantity(asked[name]) + quantity(used[name])) / (quantity(limits[name]) or 1))

    resource = max(limits, key=overshoot)
    figures = {"asked": asked[resource], "used": used[resource], "limit": limits[resource]}
    subject = Ref("Namespace", "", namespace)
    return fault("over_quota", subject, since, quota=exceeded[1], resource=resource, **figures)


def _refused(workload: Workload, message: str, since: float | None, snapshot: Snapshot) -> Fault:
    for sign, pattern in _REFUSALS.items():
        if not (found := re.search(pattern, message)):
            continue
        refusal = fault(sign, workload.ref, since, **found.groupdict())
        if sign == "webhook_unreachable" and (address := _WEBHOOK_SERVICE.search(message)):
            service = snapshot.get("Service", address[2], address[1])
            refusal.because_of(*(it.ref for it in snapshot.selected_by(service)) if service else ())
        if sign == "outside_limit_range":
            ranges = snapshot.within("LimitRange", workload.ref.namespace)
            refusal.words["range"] = ", ".join(map(name_of, ranges))
        return refusal
    return fault("pods_refused", workload.ref, since, message=message)


def full_quota(snapshot: Snapshot, namespace: str, *resources: str) -> Fault | None:
    """A client's own request that a quota refuses leaves no event, so only the quota tells."""
    for quota, resource, used, limit in limits_on(snapshot, namespace, *resources):
        if quantity(used) >= quantity(limit):
            return quota_fault(quota, resource, used, limit)
    return None


def limits_on(
    snapshot: Snapshot, namespace: str, *resources: str
) -> Iterator[tuple[JsonObject, str, str, str]]:
    """Each quota that limits one of `resources`: the resource, its use and its limit."""
    for quota in snapshot.within("ResourceQuota", namespace):
        for resource, used, limit in limits_of(quota):
            if resource.rpartition(".k8s.io/")[2] in resources:
                yield quota, resource, used, limit


def limits_of(quota: JsonObject) -> Iterator[tuple[str, str, str]]:
    for resource, limit in dig(quota, "spec", "hard", default={}).items():
        yield resource, dig(quota, "status", "used", resource, default="0"), limit


def quota_fault(
    quota: JsonObject, resource: str, used: str, limit: str, sign: str = "over_quota"
) -> Fault:
    subject = Ref("Namespace", "", quota["metadata"]["namespace"])
    return fault(sign, subject, quota=name_of(quota), resource=resource, used=used, limit=limit)
