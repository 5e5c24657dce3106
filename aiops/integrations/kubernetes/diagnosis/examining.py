"""The look's examination of a cluster: what to read for a question, and what to report."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError
from aiops.connectors.models import Connection
from aiops.core.language import recorded
from aiops.core.redaction import redact
from aiops.integrations.kubernetes.client import ApiError, Cluster, KubernetesConfig, open_cluster
from aiops.integrations.kubernetes.diagnosis import blame, controllers, reading
from aiops.integrations.kubernetes.diagnosis.addresses import (
    addresses_in,
    behind,
    service_named,
    without_values,
)
from aiops.integrations.kubernetes.diagnosis.calls import Calls
from aiops.integrations.kubernetes.diagnosis.faults import TECHNOLOGY, Fault, fault
from aiops.integrations.kubernetes.diagnosis.log_errors import technology_of
from aiops.integrations.kubernetes.diagnosis.snapshot import SYSTEM, Ref, Snapshot, listed, name_of
from aiops.integrations.kubernetes.diagnosis.storage import CLAIM
from aiops.integrations.kubernetes.workloads import HISTORY_KINDS, dig
from incidents.alerts.senders.reporters import is_reporters_own
from incidents.catalog.environments import canonical, crosses
from incidents.catalog.resource import Resource
from incidents.investigation.look.question import Alarm, Examination, Question, Reported
from incidents.investigation.look.signs import Harm, Tier

_MOST_NAMESPACES = 6
# The labels by which kube-state-metrics and the kubelet name an object. The exporter's own pod
# stands in `pod` wherever a series has none, so that one comes last.
_LABELLED_KINDS = {
    "persistentvolumeclaim": CLAIM,
    "horizontalpodautoscaler": "HorizontalPodAutoscaler",
    "poddisruptionbudget": "PodDisruptionBudget",
    "resourcequota": "ResourceQuota",
    "ingress": "Ingress",
    "deployment": "Deployment",
    "statefulset": "StatefulSet",
    "daemonset": "DaemonSet",
    "cronjob": "CronJob",
    "job_name": "Job",
    "exported_pod": "Pod",
    "pod": "Pod",
}
# What a runbook may match on, or fill in.
_STEERING = {"container": "container", "claim": "persistentvolumeclaim", "job": "job_name"}
# The words that are another program's.
_QUOTED = ("message", "command")
_OF_ONE_POD = ("sandbox_fails", "no_pod_address")


def examine(connection: Connection, question: Question) -> Examination:
    """Raises ConnectorError."""
    config = KubernetesConfig.model_validate(connection.config)
    here = question.alarms[0].resource if question.alarms else Resource()
    place = Resource(config.cluster or here.cluster, environment=canonical(config.environment))
    if place.cluster != (here.cluster or place.cluster) or crosses(
        place.environment, here.environment
    ):
        return Examination()
    with open_cluster(connection) as cluster:
        return examine_cluster(cluster, question, config.namespaces, place)


def examine_cluster(
    cluster: Cluster, question: Question, allowed: Collection[str], place: Resource
) -> Examination:
    """`allowed` are the namespaces that may be read. With none, all may."""
    asked = _namespaces(cluster, question, allowed)
    if (
        asked is not None
        and not asked
        and not any(it.resource.node or it.resource.host for it in question.alarms)
    ):
        return Examination()
    snapshot = reading.read_objects(cluster, asked, question.now)
    if not question.alarms and (
        unknown := [it for it in allowed if snapshot.lacks("Namespace", "", it)]
    ):
        names = listed(map(name_of, snapshot.within("Namespace")), most=20)
        why = _("There is no namespace %(name)s. There are: %(names)s.")
        raise ConnectorError(why % {"name": unknown[0], "names": names})
    if asked and (called := _called_namespaces(snapshot, allowed) - asked):
        with suppress(ApiError):
            wider = [*asked, *sorted(called)][: max(_MOST_NAMESPACES, len(asked))]
            snapshot = reading.read_objects(cluster, wider, question.now)
    if question.prometheus:
        reading.read_metrics(question.prometheus, snapshot)
    wanted = {*question.suspects, *(str(it.resource) for it in question.alarms)}
    reading.read_logs(cluster, snapshot, {it for it in snapshot.workloads if it.name in wanted})
    return report(snapshot, place, asked)


def _namespaces(cluster: Cluster, question: Question, allowed: Collection[str]) -> set[str] | None:
    if not question.alarms:
        return set(allowed) or None
    named = {it.resource.namespace for it in question.alarms} - {""}
    if not named and (service := question.alarms[0].resource.service):
        # A field selector has no quoting, and an object's name has none of its signs.
        fields = (
            f"metadata.name={service}"
            if service.replace("-", "").replace(".", "").isalnum()
            else ""
        )
        named = {
            it["metadata"]["namespace"]
            for namespace in (allowed or [""] if fields else ())
            for kind in HISTORY_KINDS
            for it in cluster.each(kind, namespace, fields=fields)
        }
    return set(sorted(it for it in named if it in (allowed or named))[:_MOST_NAMESPACES])


def _called_namespaces(snapshot: Snapshot, allowed: Collection[str]) -> set[str]:
    called = {
        named[0]
        for ref, workload in snapshot.workloads.items()
        if ref.namespace != SYSTEM
        for address in addresses_in(workload.template)
        if (named := service_named(address.host, ref.namespace, snapshot))
    }
    return called & set(allowed or called)


def report(snapshot: Snapshot, place: Resource, asked: Collection[str] | None) -> Examination:
    """Of what lies outside the namespaces asked for, only what breaks something inside."""

    def is_asked(ref: Ref) -> bool:
        return asked is None or (ref.name if ref.kind == "Namespace" else ref.namespace) in (
            "",
            *asked,
        )

    calls, resource = Calls(snapshot), partial(_resource, place)
    causes = [it for it in blame.causes(calls) if any(map(is_asked, (it.subject, *it.victims)))]
    unwell = {ref for it in causes for ref in (it.subject, *it.victims)}
    if snapshot.skipped:
        unwell |= snapshot.skipped
        names = listed(sorted(snapshot.skipped), most=10)
        snapshot.unread.append(
            recorded("These could not be examined in full: %(names)s", names=names)
        )
    workloads = [it for ref, it in snapshot.workloads.items() if is_asked(ref)]
    nodes = [Ref("Node", "", name_of(it)) for it in snapshot.within("Node")]
    return Examination(
        causes=[_reported(it, snapshot, place) for it in causes],
        calls=frozenset(
            (it.ref.name, b.ref.name) for it in workloads for b in calls.callees(it.ref)
        ),
        read=[*map(resource, (*(it.ref for it in workloads), *nodes))],
        healthy={
            resource(it.ref): recorded(
                "%(name)s has all its %(count)s pods ready", name=it.ref, count=it.ready
            )
            for it in workloads
            if it.ref not in unwell and it.ready >= it.desired > 0
        },
        unread=snapshot.unread,
        subject_of=lambda alarm: (ref := _subject_of(alarm, snapshot)) and resource(ref),
        technology=TECHNOLOGY,
    )


def _resource(place: Resource, ref: Ref) -> Resource:
    if ref.kind in ("Node", "Namespace"):
        return replace(place, **{ref.kind.casefold(): ref.name})
    return replace(place, namespace=ref.namespace, service=ref.name)


def _reported(found: Fault, snapshot: Snapshot, place: Resource) -> Reported:
    subject, workload = found.subject, snapshot.workloads.get(found.subject)
    words = {"object": str(subject), "namespace": subject.namespace or subject.name}
    words["ref"] = f"{subject.kind.casefold()}/{subject.name}"
    for name in found.words.keys() & _QUOTED:
        text = found.words[name].rstrip(". \n")
        found.words[name] = without_values(text, workload) if workload else redact(text)
    sequel = ""
    if "revision" in found.words and found.sign.reported_as != "bad_release":
        sequel = recorded(
            "it began with revision %(revision)s, which changed %(changes)s", **found.words
        )
    labels = {label: found.words[name] for name, label in _STEERING.items() if name in found.words}
    labels |= {"pod": found.words["pod"]} if found.sign.reported_as in _OF_ONE_POD else {}
    labels |= {"rollout": "new"} if "revision" in found.words else {}
    labels |= {"node": found.words["node"]} if found.sign.reported_as == "nodes_cordoned" else {}
    node = subject.name if subject.kind == "Node" else dig(found.pod or {}, "spec", "nodeName")
    return Reported(
        resource=_resource(place, subject),
        technology=found.technology,
        sign=found.sign,
        words=words,
        evidence={name: text for name, text in found.words.items() if text},
        sequel=sequel,
        labels=labels,
        since=found.since,
        sure=found.sure,
        hearsay=found.hearsay,
        logged=tuple(found.logged),
        runs=technology_of(workload) if workload else "",
        tier=Tier.MACHINE if subject.kind == "Node" else Tier.SERVICE,
        hosts=frozenset(filter(None, [node])),
        effects=tuple(_effects(found, snapshot, place)) if found.sign.harm == Harm.BREAKS else (),
    )


def _effects(found: Fault, snapshot: Snapshot, place: Resource) -> Iterator[Reported]:
    for ref in dict.fromkeys((found.subject, *found.victims)):
        workload = snapshot.workloads.get(ref)
        if workload and workload.ready < workload.desired:
            effect = fault("unavailable", ref, ready=workload.ready, desired=workload.desired)
        elif ref != found.subject:
            effect = fault("job_held_up" if workload and workload.job else "calls_fail", ref)
        else:
            continue
        words = effect.words | {"object": str(ref)}
        yield Reported(_resource(place, ref), TECHNOLOGY, effect.sign, words, since=found.since)


def _subject_of(alarm: Alarm, snapshot: Snapshot) -> Ref | None:
    """The workload, or else the node or the namespace, that an alert is about."""
    namespace = alarm.resource.namespace or alarm.labels.get("namespace", "")
    if not alarm.resource.service and snapshot.get(
        "Node", "", alarm.resource.node or alarm.resource.host
    ):
        return Ref("Node", "", alarm.resource.node or alarm.resource.host)
    for label, kind in _LABELLED_KINDS.items():
        ref = Ref(kind, namespace, alarm.labels.get(label, ""))
        is_reporter = label == "pod" and is_reporters_own(alarm.labels)
        if is_reporter or not (thing := snapshot.get(*ref)):
            continue
        match kind:
            case "ResourceQuota":
                return Ref("Namespace", "", namespace)
            case "HorizontalPodAutoscaler":
                return controllers.scaled_by(thing)
            case "PodDisruptionBudget":
                return next((it.ref for it in controllers.covered_by(thing, snapshot)), ref)
            case "PersistentVolumeClaim":
                return next((it.ref for it in controllers.users_of(ref, snapshot)), ref)
        return snapshot.top_of(ref)
    named = [
        it
        for it in snapshot.workloads
        if it.name == alarm.resource.service and namespace in ("", it.namespace)
    ]
    service = snapshot.get("Service", namespace, alarm.resource.service)
    return next(
        iter(named or [it.ref for it in (behind(service, snapshot) if service else ())]), None
    )
