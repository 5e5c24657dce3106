from copy import deepcopy
from zlib import crc32

from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.actions.gitops import refuse_if_reconciled
from aiops.integrations.kubernetes.actions.patching import MARK, digest_of, reading, writing
from aiops.integrations.kubernetes.client import open_cluster
from aiops.integrations.kubernetes.objects import address_of, opened
from aiops.integrations.kubernetes.targets import JOB
from aiops.integrations.kubernetes.workloads import RERUN_OF, dig, outcome_of, runs_of, title
from incidents.catalog.models import Target
from incidents.evidence.checks import Check
from remediation.actions.base import (
    Action,
    Attempt,
    Effect,
    FailedError,
    NotAppliedError,
    Preview,
    Result,
    Risk,
    Snapshot,
)

# The labels by which the API server ties pods to one Job.
_GENERATED = ("controller-uid", "job-name")


class RerunJob(Action):
    """Runs a failed Kubernetes Job again, and deletes the failed run. It cannot be undone."""

    name = "rerun_job"
    target_kinds = (JOB,)
    base_risk = Risk.MEDIUM

    def snapshot(self, target: Target) -> Snapshot:
        with opened(target) as (cluster, thing):
            runs, words = runs_of(cluster, thing), {"thing": title(thing)}
        if not all(map(outcome_of, runs)):
            raise RefusedError(_("A run of %(thing)s has not ended yet.") % words)
        if not runs or outcome_of(runs[0]) != "Failed":
            raise RefusedError(_("The latest run of %(thing)s has not failed.") % words)
        if thing["spec"].get("suspend"):
            raise RefusedError(_("%(thing)s is suspended.") % words)
        if thing["kind"] == "Job":
            # Its owner would make the deleted one again, and so run it twice.
            refuse_if_reconciled(thing)
        failed = runs[0]["metadata"]
        bound = {"failed run": failed["name"], "uid": failed["uid"]}
        return Snapshot(bound | {"template": digest_of(_job_of(thing))}, {"of": title(thing)})

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        return Preview(
            recorded(
                "Run %(thing)s again as the Job %(new)s, and delete the failed Job %(old)s.",
                thing=snapshot.detail["of"],
                new=_new_name(target, snapshot),
                old=snapshot.bound["failed run"],
            ),
            warnings=[
                recorded("What the failed run had done before it failed is done again."),
                recorded("The pods of the failed run are deleted with it, and so are their logs."),
            ],
        )

    def apply(self, attempt: Attempt) -> Result:
        target, bound = attempt.target, attempt.before.bound
        with reading(target) as (_cluster, thing):
            job = _job_of(thing)
        if digest_of(job) != bound["template"]:
            raise NotAppliedError(
                _("%(thing)s was changed a moment ago.") % {"thing": title(thing)}
            )
        # The name follows from the failed run, so the server refuses a second copy.
        job["metadata"]["name"] = name = _new_name(target, attempt.before)
        job["metadata"]["annotations"][MARK] = attempt.key
        if thing["kind"] == "Job":
            job["metadata"]["labels"][RERUN_OF] = address_of(target)[2]
        with writing(target) as cluster:
            cluster.create(job)
        # KubeJobFailed fires for as long as the failed Job is there.
        try:
            with writing(target) as cluster:
                cluster.delete("Job", target.namespace, bound["failed run"], bound["uid"])
        except (ConnectorError, NotAppliedError) as error:
            why = _("The Job %(name)s runs, but the failed one was not deleted: %(error)s")
            raise FailedError(why % {"name": name, "error": error}, {"run": name}) from None
        return _started(name)

    def effect(self, attempt: Attempt) -> tuple[Effect, Result]:
        name = _new_name(attempt.target, attempt.before)
        with open_cluster(attempt.target.connection) as cluster:
            jobs = {
                it["metadata"]["name"]: dig(it, "metadata", "annotations", MARK)
                for it in cluster.each("Job", attempt.target.namespace)
            }
        failed = attempt.before.bound["failed run"]
        if jobs.get(name) == attempt.key and failed in jobs:
            left = recorded(
                "Started the Job %(name)s. The failed Job %(old)s is still there, and alerts until "
                "you delete it.",
                name=name,
                old=failed,
            )
            return Effect.APPLIED, Result(left)
        if jobs.get(name) == attempt.key:
            return Effect.APPLIED, _started(name)
        if name not in jobs and failed in jobs:
            return Effect.NOT_APPLIED, Result(recorded("There is no Job %(name)s.", name=name))
        return super().effect(attempt)

    def health_checks(self, target: Target) -> list[Check]:
        name = recorded("The latest run of %(target)s has completed", target=target)
        return [Check.on(target, "kubernetes_job", name)]


def _started(name: str) -> Result:
    return Result(recorded("Started the Job %(name)s.", name=name))


def _new_name(target: Target, snapshot: Snapshot) -> str:
    """It ends in digits, as a CronJob's own runs do, so alerts about it name the same service."""
    stem = address_of(target)[2][:52].rstrip(".-")
    return f"{stem}-{crc32(snapshot.bound['uid'].encode())}"


def _job_of(thing: JsonObject) -> JsonObject:
    """A run of a CronJob as it is now, or a copy of a Job. It has no name yet."""
    model = deepcopy(thing["spec"].get("jobTemplate", thing))
    spec, labels = model["spec"], dig(model, "metadata", "labels", default={})
    metadata = {"namespace": thing["metadata"]["namespace"], "labels": labels, "annotations": {}}
    if thing["kind"] == "CronJob":
        notes = dig(model, "metadata", "annotations", default={})
        metadata["annotations"] = notes | {"cronjob.kubernetes.io/instantiate": "manual"}
        owner = {"apiVersion": "batch/v1", "kind": "CronJob", "controller": True}
        metadata["ownerReferences"] = [owner | {k: thing["metadata"][k] for k in ("name", "uid")}]
    for key in ("selector", "manualSelector"):
        spec.pop(key, None)
    for given in labels, dig(spec, "template", "metadata", "labels", default={}):
        for key in [it for it in given if it.removeprefix("batch.kubernetes.io/") in _GENERATED]:
            del given[key]
    return {"kind": "Job", "metadata": metadata, "spec": spec}
