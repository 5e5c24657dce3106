"""Why a pod's claim has no volume."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.diagnosis import admission
from aiops.integrations.kubernetes.diagnosis.faults import Fault, fault
from aiops.integrations.kubernetes.diagnosis.snapshot import (
    Ref,
    Snapshot,
    created,
    labels_of,
    listed,
    name_of,
    pairs,
    ref_of,
)
from aiops.integrations.kubernetes.selectors import selector_text, selects
from aiops.integrations.kubernetes.workloads import dig, quantity

CLAIM = "PersistentVolumeClaim"
_BY_HAND = "kubernetes.io/no-provisioner"
_PROVISIONING_SECONDS = 60
_STORAGE_QUOTAS = ("requests.storage", "persistentvolumeclaims", "count/persistentvolumeclaims")


def claims_of(pod: JsonObject) -> list[str]:
    """Of a pod or a template."""
    volumes = pod["spec"].get("volumes", [])
    return [name for it in volumes if (name := dig(it, "persistentVolumeClaim", "claimName"))]


def is_being_provisioned(pod: JsonObject, snapshot: Snapshot) -> bool:
    claims = (snapshot.get(CLAIM, ref_of(pod).namespace, name) for name in claims_of(pod))
    return any(
        snapshot.now - created(claim) < _PROVISIONING_SECONDS
        and snapshot.events_of(claim, "ExternalProvisioning")
        and not snapshot.events_of(claim, "ProvisioningFailed")
        for claim in claims
        if claim
    )


def unbound_claims(pod: JsonObject, subject: Ref, snapshot: Snapshot, said: str) -> Iterator[Fault]:
    """`said` is the scheduler's message: a claim may only be waiting for its pod to get a node."""
    if "volume" not in said.casefold() or not snapshot.covers(CLAIM, subject.namespace):
        return
    for name in claims_of(pod):
        claim = snapshot.get(CLAIM, subject.namespace, name)
        if claim is None:
            yield _missing(name, subject, created(pod), snapshot)
        elif claim["metadata"].get("deletionTimestamp"):
            yield fault("claim_deleted", subject, created(pod), claim=name)
        elif dig(claim, "status", "phase") != "Bound":
            found = _why_unbound(claim, subject, snapshot)
            found.words["claim"], found.since = name, max(created(claim), created(pod))
            yield found


def _missing(name: str, subject: Ref, since: float, snapshot: Snapshot) -> Fault:
    found = admission.full_quota(snapshot, subject.namespace, *_STORAGE_QUOTAS)
    # How much the claim asked for is lost with it. A quota as new as the gap is likely why.
    for limit in admission.limits_on(snapshot, subject.namespace, *_STORAGE_QUOTAS):
        if not found and since - created(limit[0]) < 3600:
            found = admission.quota_fault(*limit).likely()
    if not found:
        return fault("claim_missing", subject, since, claim=name)
    found.words["refused"], found.since = f"{CLAIM} {name}", since
    return found.breaking(subject)


def _why_unbound(claim: JsonObject, subject: Ref, snapshot: Snapshot) -> Fault:
    spec = claim["spec"]
    wanted, pinned = spec.get("storageClassName") or "", spec.get("volumeName")
    kind = snapshot.get("StorageClass", "", wanted)
    events = snapshot.events_of(claim, "ProvisioningFailed") or snapshot.events_of(
        claim, "FailedBinding", "VolumeMismatch", "ClaimLost", "ExternalProvisioning"
    )
    message = events[0].message if events else ""
    if kind and kind["provisioner"] != _BY_HAND and not pinned:
        found = fault("not_provisioned", subject, provisioner=kind["provisioner"], message=message)
        return found.likely(unless=events)
    volumes = [it for it in snapshot.within("PersistentVolume") if pinned in (None, name_of(it))]
    alike = [it for it in volumes if pinned or (it["spec"].get("storageClassName") or "") == wanted]
    if wanted and not alike and snapshot.lacks("StorageClass", "", wanted):
        classes = listed(map(name_of, snapshot.within("StorageClass")))
        return fault("class_unknown", subject, storage_class=wanted, classes=classes)

    def distance(volume: JsonObject) -> tuple[int, float, float]:
        likeness = SequenceMatcher(None, name_of(volume), name_of(claim)).ratio()
        return len(list(_misfits(claim, volume, subject))), -likeness, -created(volume)

    nearest = min(alike or volumes, key=distance, default=None)
    if nearest and (misfits := list(_misfits(claim, nearest, subject))):
        misfits[0].words["volume"] = name_of(nearest)
        return misfits[0].likely(unless=len(misfits) == 1)
    return fault("no_volume", subject, volume=pinned, message=message).likely(
        unless=snapshot.covers("PersistentVolume") and not volumes
    )


def _misfits(claim: JsonObject, volume: JsonObject, subject: Ref) -> Iterator[Fault]:
    """What the volume controller compares, in its own order."""
    asks, has = claim["spec"], volume["spec"]
    holder = has.get("claimRef")
    if holder and dig(volume, "status", "phase") == "Released":
        yield fault("volume_released", subject, holder=holder["name"])
    elif holder and (holder.get("namespace"), holder["name"]) != (
        subject.namespace,
        name_of(claim),
    ):
        yield fault("volume_taken", subject, holder=f"{holder.get('namespace')}/{holder['name']}")
    wanted, offered = (it.get("storageClassName") or '""' for it in (asks, has))
    if wanted != offered:
        yield fault("volume_class", subject, asked=wanted, offered=offered)
    wanted, offered = dig(asks, "resources", "requests", "storage"), dig(has, "capacity", "storage")
    if quantity(wanted or "0") > quantity(offered or "0"):
        yield fault("volume_too_small", subject, asked=wanted, offered=offered)
    modes = [{*it.get("accessModes", []), it.get("volumeMode", "Filesystem")} for it in (asks, has)]
    if lacking := modes[0] - modes[1]:
        offered = listed(sorted(modes[1] - modes[0]))
        yield fault("volume_modes", subject, asked=listed(sorted(lacking)), offered=offered)
    if not selects(selector := asks.get("selector", {}), labels_of(volume)):
        yield fault(
            "volume_labels",
            subject,
            asked=selector_text(selector),
            offered=pairs(labels_of(volume)),
        )
