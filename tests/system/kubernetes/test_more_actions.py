"""The actions on nodes, Jobs, claims and StatefulSets."""

from unittest.mock import Mock

import pytest

from aiops.core.errors import RefusedError
from aiops.integrations.kubernetes.client import Cluster
from remediation.actions.base import Effect, NotAppliedError
from tests.support.kubernetes import CLAIM, container, job_spec
from tests.support.probing import prepared, probed
from tests.support.servers import wait_until

pytestmark = pytest.mark.xdist_group("kubernetes")


def jobs(cluster):
    return {it["metadata"]["name"]: it for it in cluster.get("Job")["items"]}


def test_a_node_is_uncordoned_unless_it_is_on_its_way_out(cluster):
    cluster.add_node("one")
    target = cluster.target("one", "node", node="one")
    with pytest.raises(RefusedError, match="not cordoned"):
        prepared("uncordon_node", target)
    cluster.change("Node", "one", spec={"unschedulable": True})

    action, attempt = prepared("uncordon_node", target)
    result = action.apply(attempt)
    assert "unschedulable" not in cluster.get("Node", "one")["spec"]
    action.undo(attempt, result)
    assert cluster.get("Node", "one")["spec"]["unschedulable"]

    leaving = {"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}
    cluster.change("Node", "one", spec={"taints": [leaving]})
    with pytest.raises(RefusedError, match="taken out"):
        prepared("uncordon_node", target)


def test_a_failed_job_is_replaced_by_a_copy_once(cluster):
    cluster.fail_job("migrate")
    target = cluster.target("migrate", "job", config={"kind": "Job", "name": "migrate"})
    action, attempt = prepared("rerun_job", target)
    assert action.effect(attempt)[0] is Effect.NOT_APPLIED

    result = action.apply(attempt)

    (name,) = jobs(cluster)
    assert name in action.preview(target, attempt.approved).change
    assert action.effect(attempt) == (Effect.APPLIED, result)
    with pytest.raises(NotAppliedError):
        action.apply(attempt)
    assert list(jobs(cluster)) == [name] != ["migrate"]
    assert name in probed("kubernetes_job", target="migrate").summary


def test_a_rerun_that_is_cut_short_loses_nothing_and_says_what_is_left(cluster, monkeypatch):
    cluster.fail_job("migrate")
    target = cluster.target("migrate", "job", config={"kind": "Job", "name": "migrate"})
    action, attempt = prepared("rerun_job", target)
    monkeypatch.setattr(Cluster, "delete", Mock(side_effect=SystemExit))
    with pytest.raises(SystemExit):
        action.apply(attempt)

    effect, result = action.effect(attempt)

    assert (effect, len(jobs(cluster))) == (Effect.APPLIED, 2)
    assert "migrate is still there" in result.summary


def test_a_cronjob_is_run_as_it_is_now_and_verified_by_that_run(cluster):
    schedule = {"schedule": "0 3 * * *", "jobTemplate": {"spec": job_spec()}}
    made = cluster.create("CronJob", "backup", spec=schedule)
    target = cluster.target("backup", "job", config={"name": "backup"})
    with pytest.raises(RefusedError, match="has not failed"):
        prepared("rerun_job", target)
    owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": "backup", "controller": True}
    cluster.fail_job("backup-1", {"ownerReferences": [owner | {"uid": made["metadata"]["uid"]}]})
    assert probed("kubernetes_job", target="backup").values["reason"] == "DeadlineExceeded"

    action, attempt = prepared("rerun_job", target)
    action.apply(attempt)

    def succeeded():
        return probed("kubernetes_job", target="backup").values["succeeded"]

    assert succeeded() is None
    with pytest.raises(RefusedError, match="not ended"):
        prepared("rerun_job", target)
    (name,) = jobs(cluster)
    its = {"labelSelector": f"job-name={name}"}
    wait_until(lambda: cluster.call("GET", "Pod", params=its)["items"], "its pod")
    pod = cluster.call("GET", "Pod", params=its)["items"][0]["metadata"]["name"]
    cluster.change("Pod", f"{pod}/status", status={"phase": "Succeeded"})
    wait_until(succeeded, "the run to complete")


def test_a_claim_grows_only_where_its_class_allows_and_within_bounds(cluster):
    cluster.add_claim("data")
    cluster.add_claim("fixed", growable=False)
    data, fixed = (cluster.target(it, "claim", config={"name": it}) for it in ("data", "fixed"))
    for target, args, reason in [
        (fixed, {"factor": 2}, "does not let it grow"),
        (data, {"size": "5Gi"}, "cannot shrink"),
        (data, {"size": "1Ti"}, "4 times"),
    ]:
        with pytest.raises(RefusedError, match=reason):
            prepared("grow_claim", target, **args)

    action, attempt = prepared("grow_claim", data, factor=1.1)
    action.apply(attempt)

    assert cluster.get(CLAIM, "data")["spec"]["resources"]["requests"] == {"storage": "11Gi"}
    assert action.effect(attempt)[0] is Effect.APPLIED
    assert probed("kubernetes_claim", target="data").values["satisfied"] is False
    with pytest.raises(RefusedError, match="still waits"):
        prepared("grow_claim", data, factor=2)
    cluster.change(CLAIM, "data/status", status={"capacity": {"storage": "11Gi"}})
    assert probed("kubernetes_claim", target="data").values["satisfied"] is True


def test_a_statefulset_is_rolled_back(cluster):
    target = cluster.deploy(kind="StatefulSet", replicas=1)
    first = cluster.get("StatefulSet", "cart")["spec"]["template"]
    released = {"template": {"spec": {"containers": [container("cart:2")]}}}
    cluster.change("StatefulSet", "cart", spec=released)
    wait_until(lambda: probed("kubernetes_rollouts", target="cart").values["revision"] == 2, "it")

    action, attempt = prepared("rollback_deployment", target)
    action.apply(attempt)

    assert cluster.get("StatefulSet", "cart")["spec"]["template"] == first
